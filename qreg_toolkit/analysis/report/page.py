"""The report: its arguments, its sections and its file."""

from __future__ import annotations

import logging
import os
import platform
import warnings
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import __version__
from ...arguments import (
    Seed,
    check_choice,
    check_count,
    check_levels,
    check_probability,
    fixed_seed,
)
from ...design.frames import select_columns
from ...display.grid import Grid
from ...display.summary import frame_grid
from ...display.text import Number, escape_html, format_number, format_percent
from ...errors import InputError
from ...files import check_destination, replacing
from ..candidates import SUITED
from ..compare.run import FIT_ERRORS
from ..compare.scores import RANKING
from ..table import table
from . import reading
from .figures import draw_all
from .study import Source, Study

_LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels", "patsy", "numba", "matplotlib")
_GAP = {"difference": "Behind", "difference_se": "Std. error"}
_BINARY_HEADINGS = {**_GAP, "crps": "Brier score", "log_score": "Log score"}
_HEADINGS = {
    **_GAP,
    "pinball": "Pinball loss",
    "crps": "CRPS",
    "coverage": "Coverage",
    "width": "Width",
    "interval_score": "Interval score",
    "mse": "Squared error",
    "log_score": "Log score",
}

_log = logging.getLogger(__name__)


def report(
    formula: str,
    data: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    kind: str | None = None,
    x: str | None = None,
    q: ArrayLike = (0.1, 0.25, 0.5, 0.75, 0.9),
    coverage: float = 0.9,
    cv: int = 5,
    rng: Seed = 0,
    weights: str | None = None,
    exposure: str | None = None,
    trials: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    title: str | None = None,
    read_options: Mapping[str, Any] | None = None,
) -> Report:
    """Fit the models that suit a response, compare them, and write it all up as one HTML page.

    Parameters
    ----------
    formula : str
    data : frame, or the path of a file for `read_table`
    path : str or path, optional
        Where to write the page.
    kind : str, optional
        "continuous", "positive", "non-negative", "count", "binary", "proportion" or "successes".
        It picks the candidates. By default it is read from the response's values.
    x : str, optional
        The predictor to draw along; by default the first continuous one.
    q : sequence of float
        The levels whose coefficients the quantile regression shows.
    coverage, cv, rng
        As for `compare`.
    weights : column name, optional
        Sampling weights, for the fits, scores and diagnostics.
    exposure, trials, groups : column name, optional
        As for `glm`. Groups also stay together in the folds.
    time : column name, optional
        Makes the folds follow time.
    title : str, optional
        By default the formula.
    read_options : mapping, optional
        Keywords for `read_table`.

    Returns
    -------
    Report
    """
    if kind is not None:
        check_choice(kind, "kind", SUITED)
    roles = {"weights": weights, "exposure": exposure, "trials": trials, "groups": groups}
    for name, column in {**roles, "time": time}.items():
        if not isinstance(column, str | None):
            raise InputError(f"{name} must be a column's name, so that the page can state it.")

    settings = {
        "cv": check_count(cv, "cv", least=2),
        "coverage": check_probability(coverage, "coverage"),
        "rng": fixed_seed(rng, 2**32),
        "time": time,
    }
    levels = np.sort(check_levels(q)).tolist()
    source = Source.read(data, read_options or {})
    select_columns(source.frame, [time] if time else [])
    if path is not None:
        check_destination(path, source.path)
    # Reservations belong on the page, where the reader will see them.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        study = Study(formula, source, kind, x, roles, levels, settings)
        _log.info("Drawing the page")
        made = Report(study, _render(study, formula if title is None else title))
    if path is not None:
        made.save(path)
    return made


class Report:
    """A finished page, and the analysis behind it.

    Attributes
    ----------
    html : str
    kind : str
        The kind of response.
    models : dict
        The candidates that were fitted.
    failures : dict
        Why each other one was not.
    comparison : Comparison
    code : str
        A script that gives the same fits and scores.
    """

    def __init__(self, study: Study, html: str) -> None:
        self.html, self.kind, self.code = html, study.kind, study.code()
        self.models, self.failures = study.fits, study.fitted.failures
        self.comparison, self._source = study.comparison, study.source.path

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. An earlier file stays as it was unless all of this one is written."""
        check_destination(path, self._source)
        with replacing(path) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<Report of {len(self.models)} models. {self.comparison.verdict}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        style = "width:100%;height:80vh;border:0"
        return f'<iframe title="Report" style="{style}" srcdoc="{escape_html(self.html)}"></iframe>'


def _render(study: Study, title: str) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "grid": lambda frame: frame_grid(frame).as_html(),
        "percent": format_percent,
        "thousands": "{:,}".format,
    }
    comparison, featured = study.comparison, study.featured or ""
    versions = {"qreg_toolkit": __version__, "Python": platform.python_version()}
    return environment.get_template("report.html.jinja").render(
        title=title,
        study=study,
        comparison=comparison,
        file=study.source.path and Path(study.source.path).name,
        kind=reading.KINDS[study.kind],
        score=RANKING[comparison.score],
        reading=reading.read(study),
        scores=_scores(study),
        images=draw_all(study),
        coefficients=featured and _html(lambda: table({featured: study.fits[featured]})),
        summaries={name: _html(fit.summary) for name, fit in study.fits.items()},
        versions=versions | {name: metadata.version(name) for name in _LIBRARIES},
        digest=study.source.digest(study.sample),
    )


def _scores(study: Study) -> str:
    """Return the table of scores, with the best model and the ranking score first."""
    comparison = study.comparison
    headings = _BINARY_HEADINGS if study.kind == "binary" else _HEADINGS
    order = dict.fromkeys([comparison.score, *headings])
    shown = comparison.table.loc[study.ranked].filter(list(order))

    def cell(column: str, value: float) -> Number:
        if np.isnan(value):
            return Number("")
        return Number(f"{value:.1%}") if column == "coverage" else format_number(value, 4)

    rows = [[name, *map(cell, shown.columns, values)] for name, values in shown.iterrows()]
    return Grid([["Model", *(headings[column] for column in shown)]], rows).as_html()


def _html(make_table: Callable[[], Any]) -> str:
    """Return a table, or why these data cannot give it, as when there are no standard errors."""
    try:
        return make_table().as_html()
    except FIT_ERRORS as error:
        return f"<p>There is no table. {escape_html(error)}</p>"
