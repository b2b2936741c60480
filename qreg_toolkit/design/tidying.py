"""From the cells below a header to a table: which rows and columns are data."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, warn
from ..wording import suggest
from .cells import MISSING_UNLESS_TEXT, Conventions, clean, convert_columns, is_value

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)


def _filled(cells: pd.Series) -> Any:
    if cells.dtype.kind == "f":
        return cells.notna().to_numpy()
    codes, distinct = pd.factorize(cells.to_numpy())
    return np.array([*map(bool, map(str.strip, map(str, distinct))), False])[codes]


def tidy_cells(
    header: list[str], body: pd.DataFrame, given: Conventions, codes: Collection[str]
) -> pd.DataFrame:
    """Return the table without its empty rows, empty unnamed columns and footer, converted."""
    filled = pd.DataFrame({j: _filled(body[j]) for j in body}, body.index)
    names = {j: re.sub(r"\s*\n\s*", " ", clean(cell)) for j, cell in enumerate(header)}
    for j in body.columns[len(header) :]:
        if filled[j].any():
            raise InputError(
                f"Row {filled[j].idxmax()} has more fields than the header's {len(header)}. "
                "Put quotes around a cell that holds the separator, or pass sep= or header=."
            )
    names = {j: name or f"column{j + 1}" for j, name in names.items() if name or filled[j].any()}
    for code in codes:
        if code not in (known := list(names.values())):
            raise InputError(f"The file has no column {code!r}.{suggest(code, known)}")
    counts = pd.Series(filled.to_numpy().sum(axis=1), body.index)
    rows = _without_footer(body, counts[counts > 0], len(names))
    if len(names) == 1 and len(rows):
        # In a lone column, an empty row is how a missing value is written.
        rows = body.loc[rows[0] : rows[-1]].index
    body = (body if len(rows) == len(body) else body.loc[rows])[list(names)]
    _refuse_second_header(body)
    table = pd.DataFrame(convert_columns({j: body[j] for j in names}, names, given), copy=False)
    for j, name in names.items():
        if name in codes and table[j].dtype.kind in "iuf":
            cells = body[j].astype(str).str.strip().set_axis(table.index).where(table[j].notna())
            if cells.str.match(r"0\d", na=False).any():
                table[j] = cells
    return table.set_axis(list(names.values()), axis=1)


def _without_footer(body: pd.DataFrame, counts: pd.Series, width: int) -> pd.Index:
    """Return the numbers of the rows of data, given how many cells each non-empty row has."""
    rows = counts.index
    if width > 1 and (counts > 1).any():
        # Notes are single cells, set off from the table by an empty row.
        last = counts[counts > 1].index[-1]
        notes = rows[rows > last]
        if len(notes) and notes[0] > last + 1 and not any(map(is_value, _cells(body, notes[0]))):
            rows = rows[rows <= last]
    if len(rows) > 2:
        label = next((cell for cell in _cells(body, rows[-1]) if _TOTAL.fullmatch(str(cell))), None)
        if label and (body == label).to_numpy().sum() <= 1:
            warn(f"Row {rows[-1]} is labelled {label!r}, so it was left out as a row of totals.")
            return rows[:-1]
    return rows


def _cells(body: pd.DataFrame, row: int) -> list[Any]:
    return [cell for cell in map(clean, body.loc[row].dropna()) if cell != ""]


def _refuse_second_header(body: pd.DataFrame) -> None:
    """Refuse a row near the top that has words in most of the columns that hold numbers."""
    words: dict[Any, list[str]] = {}
    n_numeric = 0
    for _, column in body.head(30).items():
        if column.dtype.kind == "f":
            n_numeric += column.notna().any()
            continue
        cells = {row: clean(cell) for row, cell in column.dropna().items()}
        cells = {r: c for r, c in cells.items() if str(c).lower() not in MISSING_UNLESS_TEXT}
        odd = {row: cell for row, cell in cells.items() if not is_value(cell)}
        if 2 * len(odd) < len(cells):
            n_numeric += 1
            for row, cell in odd.items():
                words.setdefault(row, []).append(cell)
    for row in body.index[:10]:
        if 2 * len(words.get(row, ())) > n_numeric:
            raise InputError(
                f"Row {row} has words, such as {words[row][0]!r}, where other rows have numbers. "
                f"Pass header={row} if it names the columns, or skip=[{row}] to leave it out."
            )


def refuse_swallowed_rows(body: pd.DataFrame, sep: str, width: int, spaced: bool) -> None:
    """Refuse a cell of several lines that are really rows, caught between two stray quotes.

    `spaced` is whether the header has a space after a separator, as prose and addresses do.
    """
    seen = {j: [is_value(str(cell)) for cell in body[j].head(30).dropna()] for j in body}
    numeric = {j for j, values in seen.items() if 2 * sum(values) >= len(values) > 0}
    for j in body.columns[body.dtypes == np.dtype(object)]:
        cells = body[j].dropna().astype(str)
        for row, cell in cells[cells.str.contains("\n")].items():
            lines = [line.split(sep) for line in (sep * j + cell).split("\n")]
            prose = not spaced and cell.count(sep) == cell.count(f"{sep} ")
            if prose or {*map(len, lines[:-1])} != {width} or not j < len(lines[-1]) <= width:
                continue
            # Rows would leave just enough cells after the closing quote to fill the last of them.
            spare = body.loc[row].iloc[j + 1 + width - len(lines[-1]) :]
            numbers = [clean(c) for line in lines for k, c in enumerate(line) if k in numeric and c]
            if spare.isna().all() and numbers and all(map(is_value, numbers)):
                raise InputError(
                    f"Row {row} opens a quote that runs on through what look like further rows: "
                    f"{cell[:40]!r}. Remove that quote, or close it."
                )
