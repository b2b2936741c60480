"""The summary of a fit: facts, tables and notes, as a statsmodels `Summary`."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd
from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from .grid import GAP, Grid, csv_text, html_notes
from .text import (
    escape_latex,
    format_column,
    format_decimals,
    format_pvalue,
    format_statistic,
    format_value,
    one_line,
    text_width,
)

WIDTH = 78


def make_summary(
    title: str,
    facts: Iterable[tuple[str, Any]],
    tables: Iterable[tuple[str, pd.DataFrame]] = (),
    notes: Iterable[str] = (),
) -> FitSummary:
    """Lay out a summary from raw values and unescaped text.

    Parameters
    ----------
    title : str
    facts : pairs of (label, value)
        A value is text, a number, a date or a list of those.
    tables : pairs of (title, DataFrame)
        The index labels the rows. Columns headed ``t``, ``z``, ``P>|t|``, ``p_value`` and the like
        get three decimals, other numbers five significant digits.
    notes : sentences
    """
    rows = [[one_line(label), format_statistic(value)] for label, value in facts]
    head = Grid([], rows or [["", ""]], n_labels=2, title=one_line(title))
    return FitSummary([head, *(frame_grid(frame, name) for name, frame in tables)], notes)


def frame_grid(frame: pd.DataFrame, title: str = "") -> Grid:
    """Format a frame, whose index labels the rows, for any kind of output."""
    index, columns = frame.index, frame.columns
    labels = [_labels(index, level) for level in range(index.nlevels)]
    headings = [[""] * len(labels) + _labels(columns, level) for level in range(columns.nlevels)]
    headings[-1][: len(labels)] = [format_value(name) for name in index.names]
    cells = [_cells(name, frame.iloc[:, j]) for j, name in enumerate(headings[-1][len(labels) :])]
    rows = list(zip(*labels, *cells, strict=True))
    return Grid(headings, rows, n_labels=len(labels), title=one_line(title or ""))


def fit_terminal(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """Cut a frame's columns into the fewest even runs that each print within 80 characters."""
    n_columns = frame.shape[1]
    for count in range(1, n_columns + 1):
        size = -(-n_columns // count)
        parts = [frame.iloc[:, j : j + size] for j in range(0, n_columns, size)]
        if all(text_width(line) <= 80 for part in parts for line in frame_grid(part).text_lines()):
            return parts
    return [frame]


def _labels(index: pd.Index, level: int) -> list[str]:
    return [format_value(label, 10) for label in index.get_level_values(level)]


def _cells(heading: str, values: pd.Series) -> list[str]:
    if values.dtype == float and re.fullmatch(r"P>.*|p([-_ ]?value)?", heading, re.IGNORECASE):
        return list(map(format_pvalue, values))
    if values.dtype == float and heading in ("t", "z"):
        return [format_decimals(value, 3) for value in values]
    return format_column(values)


class SummaryTable(Grid, SimpleTable):
    """A grid that is also a statsmodels table, whose cells are too costly for long output."""

    def __init__(self, grid: Grid) -> None:
        SimpleTable.__init__(self, [*grid.headings, *grid.body])
        self.__dict__.update(vars(grid))


class FitSummary(Summary):
    """A statsmodels `Summary`. ``tables[0]`` holds the facts, and ``extra_txt`` the notes."""

    def __init__(self, tables: list[Grid], notes: Iterable[str]) -> None:
        super().__init__()
        self.tables = list(map(SummaryTable, tables))
        self.extra_txt = "\n".join(map(one_line, notes)) or None

    @property
    def notes(self) -> list[str]:
        """The sentences at the foot."""
        return (self.extra_txt or "").splitlines()

    def __repr__(self) -> str:
        return self.as_text()

    def as_text(self) -> str:
        """Return the summary as plain text."""
        head, *tables = self.tables
        width = max([WIDTH, *(text_width(line) for table in tables for line in table.text_lines())])
        lines = [head.title.center(width), "=" * width, *_fact_lines(head.body, width), "=" * width]
        for table in tables:
            lines += [*textwrap.wrap(table.title, width), *table.text_lines(width), "=" * width]
        for note in self.notes:
            lines += textwrap.wrap(note, width, subsequent_indent="  ")
        return "\n".join(line.rstrip() for line in lines)

    def as_html(self) -> str:
        """Return the summary as HTML."""
        return "\n".join([*(table.as_html() for table in self.tables), *html_notes(self.notes)])

    def as_latex(self) -> str:
        """Return the summary as LaTeX that needs no package, and uses booktabs if it is loaded."""
        tables = [table.as_latex_tabular(center=True) for table in self.tables]
        return "\n\n".join(tables + [rf"\noindent {escape_latex(note)}" for note in self.notes])

    def as_csv(self) -> str:
        """Return the summary as CSV, with numbers in full and a blank line after each table."""
        tables = [table.as_csv() for table in self.tables]
        return "\n".join([*tables, csv_text([[note] for note in self.notes])])


def _fact_lines(facts: list[Any], width: int) -> list[str]:
    """Set short facts two to a line, and give each long one its own lines."""
    half = (width - GAP) // 2
    indent = min(half - 12, max(text_width(label) for label, _ in facts) + 2)
    lines: list[str] = []
    has_room = False
    for label, value in facts:
        start = f"{label}: ".ljust(indent) if label else ""
        short = text_width(start + value) <= half and "formula" not in label.lower()
        if short and has_room:
            lines[-1] += " " * (width - half - text_width(lines[-1])) + start + value
        else:
            lines += textwrap.wrap(start + value, width, subsequent_indent=" " * indent)
        has_room = short and not has_room
    return lines
