"""The report: its arguments, its sections and its file."""

import functools
import logging
import numbers
import os
import platform
import warnings
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import __version__
from ...arguments import (
    Seed,
    as_generator,
    check_choice,
    check_count,
    check_levels,
    check_probability,
)
from ...design.frames import select_columns
from ...display.comparison import draw_estimates
from ...display.style import label_axes
from ...display.summary import frame_grid
from ...display.text import escape_html, format_percent
from ...errors import InputError
from ...models.saving import _replacing as replacing
from ..candidates import SUITED, split_formula
from ..compare.run import FIT_ERRORS
from ..compare.scores import RANKING
from ..dependence import dependence_map
from ..destination import check_destination
from ..table import table
from . import reading
from .figures import Image, axes_image, figure_image
from .study import Source, Study

_LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels", "patsy", "numba", "matplotlib")
_MOST_MAPS = 4
_MOST_TERMS = 12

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
    exposure: str | None = None,
    trials: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    title: str | None = None,
    read_options: Mapping[str, Any] | None = None,
) -> "Report":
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
    roles = {"exposure": exposure, "trials": trials, "groups": groups}
    for name, column in {**roles, "time": time}.items():
        if not isinstance(column, str | None):
            raise InputError(f"{name} must be a column's name, so that the page can state it.")
    generator = as_generator(rng)
    seed = int(rng if isinstance(rng, numbers.Integral) else generator.integers(2**32))  # type: ignore[arg-type]
    settings = {
        "cv": check_count(cv, "cv", least=2),
        "coverage": check_probability(coverage, "coverage"),
        "rng": seed,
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
    comparison = study.comparison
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
        score_plots=_score_plots(study),
        maps=_maps(study),
        bands=[_bands(study, name) for name in study.fits],
        coefficients=_coefficients(study),
        summaries={name: _summary(fit) for name, fit in study.fits.items()},
        diagnostics={name: _diagnostics(study, name) for name in _ranked(study)[:3]},
        versions=versions | {name: metadata.version(name) for name in _LIBRARIES},
        digest=study.source.digest(study.sample),
    )


def _ranked(study: Study) -> list[str]:
    return study.comparison.table["difference"].dropna().sort_values(kind="stable").index.tolist()


def _scores(study: Study) -> Any:
    comparison, binary = study.comparison, study.kind == "binary"
    headings = {"crps": "Brier score"} if binary else {"pinball": "Pinball loss", "crps": "CRPS"}
    headings |= {"difference": "Behind the best", "difference_se": "Its std. error"}
    if not binary:
        headings |= {"coverage": "Coverage", "width": "Width", "interval_score": "Interval score"}
        headings["mse"] = "Squared error"
    headings["log_score"] = "Log score"
    order = dict.fromkeys([comparison.score, "difference", "difference_se", *headings])
    shown = comparison.table.loc[_ranked(study)].filter(list(order))
    return shown.rename(columns=headings).rename_axis("Model")


def _score_plots(study: Study) -> list[Image]:
    comparison = study.comparison
    plots = {"Each model's distance from the best": comparison.plot_differences}
    if study.kind != "binary":
        plots["Pinball loss by level"] = comparison.plot_levels
        if study.x is not None:
            plots["Coverage along a predictor"] = comparison.plot_coverage
    return [axes_image(text, functools.partial(_on_axes, plot)) for text, plot in plots.items()]


def _on_axes(plot: Any, ax: Any) -> None:
    plot(ax=ax)


def _maps(study: Study) -> list[Image]:
    sample, left = study.sample, split_formula(study.formula)[0]
    frame = sample.frame
    names = sorted(sample.predictors, key=lambda name: name != study.x)[:_MOST_MAPS]

    def draw(name: str, ax: Any) -> None:
        term = f"Q({name!r})" if "`" in name else f"`{name}`"
        coded = sample.predictors[name].kind == "category" and frame[name].dtype.kind in "iuf"
        data = frame.astype({name: "category"}) if coded else frame
        dependence_map(f"{left} ~ {term}", data, rng=study.seed).plot(ax)

    return [
        axes_image(f"Dependence map for {name}", functools.partial(draw, name), (6.0, 4.6))
        for name in names
    ]


def _bands(study: Study, name: str) -> Image:
    def draw(ax: Any) -> None:
        fan = [0.5] * (study.kind != "binary") + [study.coverage]
        study.on_common_scale(name).plot_bands(study.x, coverage=fan, ax=ax)
        # The same limits for every model, so that the bands can be compared by eye.
        low, high = np.quantile(study.sample.rows.y, [0.0005, 0.9995], method="nearest")
        if high > low:
            ax.set_ylim(low - 0.12 * (high - low), high + 0.12 * (high - low))
        label_axes(ax, title=name)

    return axes_image(f"Bands of {name}", draw)


def _coefficients(study: Study) -> dict[str, Any] | None:
    """Return the quantile regression's table and plot, or else those of the best that has any."""
    named = [name for name in _ranked(study) if study.fits[name].model.kind != "local"]
    if not named:
        return None
    by_level = [name for name in named if study.fits[name].model.kind == "quantreg"]
    name = (by_level if by_level and study.kind != "count" else named)[0]
    fit, terms = study.fits[name], list(study.sample.parts["mean"].names)[:_MOST_TERMS]
    try:
        grid, estimates = table({name: fit}).as_html(), fit.tidy()
    except FIT_ERRORS:
        return None
    estimates = estimates[estimates["term"].isin(terms)]
    images = [
        axes_image(
            f"The coefficient of {term}",
            functools.partial(draw_estimates, rows=rows),
            (4.6, 3.0 if "q" in rows else 1.5),
        )
        for term, rows in estimates.groupby("term", sort=False)
    ]
    return {"name": name, "table": grid, "images": images, "by_level": "q" in estimates}


def _summary(fit: Any) -> str:
    try:
        return fit.summary().as_html()
    except FIT_ERRORS as error:
        return f"<p>There is no summary. {escape_html(error)}</p>"


def _diagnostics(study: Study, name: str) -> Image:
    fit = study.fits[name]
    counts = fit._predicts_counts and not fit._has_binary_response
    return figure_image(
        f"Diagnostics of {name}",
        (8.4, 3.1 * (2 + counts)),
        lambda figure: fit.plot_diagnostics(study.part, x=study.x, rng=study.seed, figure=figure),
    )
