"""From cells to a table: which row is the header, and which rows and columns are data."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, warn
from ..wording import suggest
from .cells import MISSING_UNLESS_TEXT, Conventions, Text, clean, convert_columns, is_value

HEAD_ROWS = 200
MAX_COLUMNS = 16_384
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d(\.0)?")

# Each column by its position: `Text`, or an array of the numbers that pandas has parsed.
Columns = dict[int, Any]


class Cells(NamedTuple):
    """A file's header, and the columns below it, which begin in the row numbered `first_row`."""

    header: list[str]
    body: Columns
    first_row: int
    sep: str | None = None
    mark: str = "."  # The decimal mark of the columns that are already numbers.
    prose: bool = False  # Whether the header, unlike the next row, has a space after a separator.


def find_header(rows: list[list[Any]], header: int | None) -> int:
    """Return the position of the row that names the columns, below any title."""
    if (width := max(map(len, rows), default=0)) > MAX_COLUMNS:
        raise InputError(f"A row has {width:,} fields, and the limit is {MAX_COLUMNS:,} columns.")
    filled = [i for i, row in enumerate(rows) if any(map(clean, row))]
    if not filled:
        raise InputError("The file is empty.")
    if header is not None:
        if header - 1 not in filled:
            raise InputError(f"header={header} is an empty row. Rows are counted from 1.")
        return header - 1
    lower_half = itertools.zip_longest(*(rows[i] for i in filled[len(filled) // 2 :]))
    used = {j for j, cells in enumerate(lower_half) if any(map(clean, cells))}
    # The first column may be an index, which has no name.
    named = used - {min(used)} if len(used) > 1 else used
    wide = []
    for i in filled:
        columns = {j for j, cell in enumerate(rows[i]) if clean(cell)}
        if named <= columns or 2 * len(columns & used) > len(used):
            wide.append(i)
        if named <= columns:
            # A row that alone reaches so far has a stray separator, and what is above is no title.
            alone = len(wide) > 2 and all(len(row) <= max(used) for row in rows[i + 1 :])
            if not alone and not any(is_value(clean(rows[i][j])) for j in columns):
                wide = [i]
            break
    top = (wide or filled)[0]
    cells = list(filter(None, map(clean, rows[top])))
    values = [str(cell) for cell in cells if is_value(cell)]
    if len(values) == len(cells) or any(re.search(r"\d[.,]\d", value) for value in values):
        raise InputError(
            f"Row {top + 1} should name the columns, but it holds values such as {values[0]!r}. "
            f"Add a header, pass sep= if the fields are split wrongly, or pass header={top + 1} "
            "if these are the names."
        )
    return top


def filled_cells(cells: Any) -> Any:
    """Return whether each cell of a column holds anything."""
    return cells.filled if isinstance(cells, Text) else ~np.isnan(cells)


def tidy_cells(
    file: Cells,
    skip: Collection[int],
    given: Conventions,
    codes: Collection[str],
    guessed_header: bool,
) -> pd.DataFrame:
    """Return the table without its empty rows, empty unnamed columns and footer, converted."""
    header, body, first_row = file[:3]
    filled = np.array([filled_cells(cells) for cells in body.values()])
    skipped = [row - first_row for row in skip if 0 <= row - first_row < filled.shape[1]]
    filled[:, skipped] = False
    used: Any = filled.any(axis=1)
    for j in range(len(header), len(body)):
        if used[j]:
            raise InputError(
                f"Row {first_row + filled[j].argmax()} has more fields than the header's "
                f"{len(header)}. Put quotes around a cell that holds the separator, or pass sep= "
                "or header=."
            )
    names = {j: re.sub(r"\s*\n\s*", " ", clean(cell)) for j, cell in enumerate(header)}
    names = {j: name or f"column{j + 1}" for j, name in names.items() if name or used[j]}
    for code in codes:
        if code not in (known := list(names.values())):
            raise InputError(f"The file has no column {code!r}.{suggest(code, known)}")
    body = {j: body[j] for j in names}
    rows = _without_footer(body, filled.sum(axis=0, dtype=np.uint16), first_row, skipped)
    if len(names) == 1 and len(rows):
        # In a lone column, an empty row is how a missing value is written.
        rows = np.setdiff1d(np.arange(rows[0], rows[-1] + 1), skipped)
    if len(rows) < filled.shape[1]:
        body = {j: cells[rows] for j, cells in body.items()}
    top_rows = first_row + rows[: 10 if guessed_header else 1]
    _refuse_second_header(body, top_rows.tolist(), first_row - 1)
    if guessed_header and len(rows) > 1 and not skipped:
        set_off = file.prose or (rows[0] > 0 and rows[1] == rows[0] + 1)
        _warn_of_title(body, first_row - 1, first_row + rows[0], set_off)
    columns = convert_columns(body, names, given)
    for j, name in names.items():
        if name in codes and columns[j].dtype.kind in "iuf":
            cells = pd.Series(body[j].tolist()).astype(str).str.strip().where(pd.notna(columns[j]))
            if cells.str.match(r"0\d", na=False).any():
                columns[j] = cells
    table = pd.DataFrame(columns, copy=False)
    table.columns = pd.Index(names.values())
    return table


def _without_footer(body: Columns, counts: Any, first_row: int, skipped: list[int]) -> Any:
    """Return the positions of the rows of data, given how many cells each row has."""
    rows = np.flatnonzero(counts)
    if len(rows) and counts[rows[-1]] == 1 < counts.max():
        # Notes are single cells, set off from the table by an empty row.
        last = np.flatnonzero(counts > 1)[-1]
        note = rows[rows > last][0]
        if note > last + 1 and not any(map(is_value, _cells(body, note))):
            rows = rows[rows <= last]
    if len(rows) > 2:
        label = next((cell for cell in _cells(body, rows[-1]) if _TOTAL.fullmatch(str(cell))), None)
        texts = (cells for cells in body.values() if isinstance(cells, Text))
        uses = (np.isin(text.codes, np.flatnonzero(text.distinct == label)) for text in texts)
        if label and sum(np.delete(use, skipped).sum() for use in uses) <= 1:
            row = first_row + rows[-1]
            warn(f"Row {row} is labelled {label!r}, so it was left out as a row of totals.")
            return rows[:-1]
    return rows


def _cells(body: Columns, row: int) -> list[Any]:
    """Return the cells of a row that hold anything."""
    cells = (clean(column[row : row + 1].tolist()[0]) for column in body.values())
    return [cell for cell in cells if cell != "" and not pd.isna(cell)]


def _refuse_second_header(body: Columns, top_rows: list[int], header: int) -> None:
    """Refuse a row near the top that has words in most of the columns that hold numbers."""
    words: dict[int, list[str]] = {}
    n_numeric = 0
    for column in body.values():
        if not isinstance(column, Text):
            n_numeric += filled_cells(column[:30]).any()
            continue
        cells = dict(enumerate(map(clean, column[:30].tolist())))
        cells = {i: c for i, c in cells.items() if str(c).lower() not in MISSING_UNLESS_TEXT}
        distinct = set(cells.values())
        values = distinct if is_value(*distinct) else set(filter(is_value, distinct))
        odd = {i: cell for i, cell in cells.items() if cell not in values}
        if 2 * len(odd) < len(cells):
            n_numeric += 1
            for i, cell in odd.items():
                # A word that recurs, as J does among playing cards, is neither a name nor a unit.
                if [*odd.values()].count(cell) == 1:
                    words.setdefault(i, []).append(cell)
    for i, row in enumerate(top_rows):
        if 2 * len(words.get(i, ())) > n_numeric:
            keep = f" If it is data, pass header={header} to keep it." if i else ""
            raise InputError(
                f"Row {row} has words, such as {words[i][0]!r}, where other rows have numbers. "
                f"Pass header={row} if it names the columns below a title, or skip=[{row}] to "
                f"leave it out.{keep}"
            )


def _warn_of_title(body: Columns, header: int, row: int, set_off: bool) -> None:
    """Warn if the first row of data could be the names, below a title that spans the table.

    `set_off` is whether the layout parts the header from that row, as it would a title.
    """
    if any(float(column[0]) % 1 > 0 for column in body.values() if not isinstance(column, Text)):
        return
    first = [str(cell) for cell in _cells(body, 0) if str(cell).lower() not in MISSING_UNLESS_TEXT]
    # A year can name a column, unless it is one of a column of years.
    dated = any(_YEAR.fullmatch(str(cell)) for cell in _cells(body, 1))
    values = (cell for cell in first if _is_datum(cell) and (dated or not _YEAR.fullmatch(cell)))
    if len(first) < max(1, len(body) - 1) or any(values):
        return
    tops = [column[:30].tolist() for column in body.values() if isinstance(column, Text)]
    # A label that recurs in its column is no name.
    if any(clean(name) in first and name in below for name, *below in tops):
        return
    words = (below[:5] for name, *below in tops if clean(name) in first and not _is_datum(name))
    if set_off or any(all(map(_is_datum, below)) for below in words):
        warn(
            f"Row {header} was taken for the names of the columns, but may be a title. If row "
            f"{row} has the names, pass header={row}; if not, header={header} ends this warning."
        )


def _is_datum(cell: Any) -> bool:
    return is_value(clean(cell)) or str(cell).lower() in ("true", "false")


def refuse_swallowed_rows(
    body: Columns, first_row: int, sep: str, width: int, spaced: bool
) -> None:
    """Refuse a cell of several lines that are really rows, caught between two stray quotes.

    `spaced` is whether the header has a space after a separator, as prose and addresses do.
    """
    top = {j: cells[:30] for j, cells in body.items()}
    seen = {j: list(map(is_value, top[j][filled_cells(top[j])].tolist())) for j in top}
    numeric = {j for j, values in seen.items() if 2 * sum(values) >= len(values) > 0}
    for j, column in body.items():
        for row, cell in enumerate(column.tolist() if isinstance(column, Text) else ()):
            if "\n" not in cell:
                continue
            lines = [line.split(sep) for line in (sep * j + cell).split("\n")]
            prose = not spaced and cell.count(sep) == cell.count(f"{sep} ")
            if prose or {*map(len, lines[:-1])} != {width} or not j < len(lines[-1]) <= width:
                continue
            # Rows would leave just enough cells after the closing quote to fill the last of them.
            spare = {k: cells for k, cells in body.items() if k > j + width - len(lines[-1])}
            numbers = [clean(c) for line in lines for k, c in enumerate(line) if k in numeric and c]
            if numbers and all(map(is_value, numbers)) and not _cells(spare, row):
                raise InputError(
                    f"Row {first_row + row} opens a quote that runs on through what look like "
                    f"further rows: {cell[:40]!r}. Remove that quote, or close it. If the cell "
                    "is meant to have these lines, pass multiline=True."
                )
