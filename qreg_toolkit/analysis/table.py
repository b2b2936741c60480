"""Several fits side by side, as a table for a paper."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import check_count
from ..display.grid import Grid, csv_text, html_notes
from ..display.text import (
    Number,
    escape_markdown,
    format_number,
    format_statistic,
    one_line,
)
from ..errors import InputError
from ..wording import suggest

STARS = (0.05, 0.01, 0.001)
_SMOOTH = "smooth"
_STATISTICS = {"prsquared": "Pseudo-R¹", "llf": "Log-likelihood", "aic": "AIC", "bic": "BIC"}


@dataclass(frozen=True)
class _Column:
    model: str
    label: str
    terms: pd.DataFrame
    statistics: Mapping[str, Any]


def table(
    results: Any,
    *,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    digits: int = 4,
    stars: bool = False,
) -> Table:
    """Set models and quantile levels side by side, with standard errors under the estimates.

    Parameters
    ----------
    results : result, list of results, or mapping from names to results
        Each level of a quantile regression, and each part of a mean-variance model, gets a column.
    terms : sequence or mapping, optional
        The coefficients to show, in order; a mapping renames them too. By default all.
    digits : int
        Significant digits.
    stars : bool
        Mark p-values under 0.05, 0.01 and 0.001.

    Returns
    -------
    Table
        Prints as text, and has ``as_markdown``, ``as_html``, ``as_latex``, ``as_csv`` and
        ``to_frame``.
    """
    digits = check_count(digits, "digits")
    columns = [column for name, result in _named(results) for column in _columns(name, result)]
    labels = _term_labels(columns, terms)
    estimates = []
    for term, label in labels.items():
        pairs = [_estimate(column, term, digits, stars) for column in columns]
        estimates += [[label, *(pair[0] for pair in pairs)], ["", *(pair[1] for pair in pairs)]]
    names = dict.fromkeys(name for column in columns for name in column.statistics)
    smooths = {name for c in columns for name, v in c.statistics.items() if v is _SMOOTH}
    statistics = [
        [name, *(format_statistic(c.statistics.get(name), digits, trim=False) for c in columns)]
        for name in sorted(names, key=lambda name: name not in smooths)
    ]
    headings = [["", *(c.model for c in columns)], ["", *(c.label for c in columns)]]
    notes = ["Standard errors in parentheses."]
    if stars:
        notes.append(", ".join(f"{'*' * n} p < {p}" for n, p in enumerate(STARS, 1)) + ".")
    return Table(Grid(headings, estimates, statistics, aligned=False), " ".join(notes))


class Table:
    """A regression table, in any format."""

    def __init__(self, grid: Grid, note: str) -> None:
        self._grid, self._note = grid, note

    def as_text(self) -> str:
        """Return the table as plain text."""
        return f"{self._grid.as_text()}\n{self._note}"

    def as_markdown(self) -> str:
        """Return the table as Markdown."""
        return f"{self._grid.as_markdown()}\n\n{escape_markdown(self._note)}"

    def as_html(self) -> str:
        """Return the table as HTML."""
        return "\n".join([self._grid.as_html(), *html_notes([self._note])])

    def as_latex(self) -> str:
        """Return a ``tabular`` that needs no package, and uses booktabs if it is loaded."""
        return self._grid.as_latex_tabular(center=True, note=self._note)

    def as_csv(self) -> str:
        """Return the rows of `to_frame` as CSV, with numbers in full."""
        headings = [["", *row] for row in self._grid.headings]
        return csv_text([*headings, *([*key, *cells] for key, cells in self._rows())])

    def to_frame(self) -> pd.DataFrame:
        """Return the unrounded numbers.

        The columns are (model, column). The rows are (term, "estimate"), (term, "std_error") and
        (statistic, "fit").
        """
        rows = [
            (key, cells)
            for key, cells in self._rows()
            if key[1] != "fit" or any(isinstance(cell, Number) for cell in cells)
        ]
        return pd.DataFrame(
            [[getattr(cell, "value", np.nan) for cell in cells] for _, cells in rows],
            pd.MultiIndex.from_tuples([key for key, _ in rows], names=["term", "kind"]),
            pd.MultiIndex.from_arrays(
                [row[1:] for row in self._grid.headings], names=["model", "column"]
            ),
            dtype=float,
        )

    def _rows(self) -> Iterator[tuple[tuple[str, str], Sequence[str]]]:
        *upper_section, statistics = self._grid.sections
        estimates = [row for section in upper_section for row in section]
        for upper, lower in zip(estimates[::2], estimates[1::2], strict=True):
            yield (upper[0], "estimate"), upper[1:]
            yield (upper[0], "std_error"), lower[1:]
        for row in statistics:
            yield (row[0], "fit"), row[1:]

    __repr__ = as_text
    _repr_html_ = as_html


def _named(results: Any) -> list[tuple[str, Any]]:
    """Pair each result with the heading over its columns."""
    if isinstance(results, Mapping):
        names, fits = [one_line(name) for name in results], list(results.values())
    else:
        fits = list(results) if isinstance(results, list | tuple) else [results]
        names = []
    fits = [getattr(fit, "transformed", fit) for fit in fits]
    if not fits:
        raise InputError("There are no results to tabulate.")
    for fit in fits:
        if not hasattr(fit, "tidy"):
            hint = " Call .fit() first." if hasattr(fit, "fit") else ""
            raise InputError(
                f"A table needs fitted results with coefficients, not a {type(fit).__name__}.{hint}"
            )
    names = names or [fit.title for fit in fits]
    if len(set(names)) < len(names):
        names = [f"({number}) {name}" for number, name in enumerate(names, 1)]
    return list(zip(names, fits, strict=True))


def _columns(name: str, result: Any) -> Iterator[_Column]:
    tidy, designs = result.tidy(), result.sample.parts
    if tidy.empty and "part" in tidy:
        raise InputError(f"{name!r} has no coefficients: its mean and variance are both flexible.")
    key = next((key for key in ("q", "part") if key in tidy), None)
    parts = list(tidy.groupby(key, sort=False)) if key else [("mean", tidy)]
    statistics = {
        label: value
        for attribute, label in _STATISTICS.items()
        if (value := getattr(result, attribute, None)) is not None
    }
    for number, (value, rows) in enumerate(parts):
        design = designs.get(value, designs["mean"])

        own = {one_line(smooth.name): _SMOOTH for smooth in design.smooths}
        own |= {"Response": one_line(result.sample.response.name), "Rows": result.nobs}
        if covariance := getattr(result, "cov_type", None):
            own["Covariance"] = one_line(covariance)
        for label, values in statistics.items():
            # A statistic belongs to each level, or else stands once under the whole model.
            if number < np.size(values):
                own[label] = np.ravel(values)[number]
        label = f"q = {value:.10g}" if key == "q" else str(value)
        yield _Column(
            name, label, rows[~rows["term"].isin(design.basis_names)].set_index("term"), own
        )


def _term_labels(columns: list[_Column], terms: Any) -> dict[str, str]:
    known = dict.fromkeys(term for column in columns for term in column.terms.index)
    chosen = known if terms is None else [terms] if isinstance(terms, str) else terms
    if terms is not None and len(chosen) == 0:
        raise InputError("terms is empty; name at least one coefficient.")
    for term in chosen:
        if term not in known:
            raise InputError(f"No model has the term {term!r}.{suggest(term, known)}")
    return {term: one_line(terms[term] if isinstance(terms, Mapping) else term) for term in chosen}


def _estimate(column: _Column, term: str, digits: int, stars: bool) -> tuple[str, str]:
    """Return the cell of an estimate and the cell under it."""
    if term not in column.terms.index:
        return "", ""
    estimate, error, p_value = column.terms.loc[term, ["estimate", "std_error", "p_value"]]
    marks = "*" * sum(p_value < threshold for threshold in STARS) if stars else ""
    upper = Number(format_number(estimate, digits) + marks, estimate)
    return upper, "" if np.isnan(error) else Number(f"({format_number(error, digits)})", error)
