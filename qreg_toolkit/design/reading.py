"""Tables from CSV, Excel and Parquet files, as people save them."""

from __future__ import annotations

import gzip
import io
import itertools
import os
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import check_choice, check_count
from ..errors import InputError, import_extra, warn
from ..wording import suggest
from .cells import Conventions, Text, is_value
from .delimited import ONE_SEPARATOR, split_text
from .tidying import HEAD_ROWS, Cells, find_header, tidy_cells

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A table has too few words to tell one code page from another, so only the commonest is offered.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    header: int | None = None,
    skip: Collection[int] = (),
    na_values: Collection[str] | None = None,
    sheet: str | int | None = None,
    codes: Collection[str] = (),
    multiline: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file into a frame.

    The encoding, the separator, the header row and the spelling of numbers and dates are found
    from the file. Where it can be read in two ways, the error names the option that settles it.

    Parameters
    ----------
    path : str or path
        Its extension tells Excel and Parquet files from text. One that ends in ``.gz`` is unpacked.
    sep : str, optional
        The one character between fields.
    decimal : {".", ","}, optional
        The decimal mark. The other one then separates thousands.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February.
    encoding : str, optional
        Such as ``"cp1250"`` or ``"shift_jis"``.
    header : int, optional
        The row that names the columns, counting from 1 as an editor or a spreadsheet does.
    skip : collection of int
        Rows below the header to leave out, such as a row of units, counted in the same way.
    na_values : collection of str, optional
        More spellings of a missing value. In text columns, only these and empty cells then count.
    sheet : str or int, optional
        A sheet's name, or its position from 0. By default, the first that holds a table.
    codes : collection of str
        Columns that stay text if any cell has a leading zero, as the postcode 02134 has.
    multiline : bool
        Accept a quoted cell whose lines look like whole rows. By default it is refused, because
        two stray quotes give the same text.

    Returns
    -------
    DataFrame
    """
    if decimal is not None:
        check_choice(decimal, "decimal", (".", ","))
    if header is not None:
        check_count(header, "header")
    if sep is not None and not (isinstance(sep, str) and ONE_SEPARATOR.fullmatch(sep)):
        raise InputError(f"sep must be one ASCII character, such as ';' or '\\t', not {sep!r}.")
    skip = [check_count(row, "skip") for row in np.ravel(list(skip) if np.iterable(skip) else skip)]
    file = Path(path).expanduser()
    content = file.read_bytes()
    suffix = file.suffix.lower()
    if suffix == ".gz":
        content, suffix = _unpack(content, file), Path(file.stem).suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _read_parquet(content, file)
    if suffix in _SPREADSHEETS:
        cells = _spreadsheet_cells(content, file, sheet, header, suffix != ".ods")
    else:
        text = _recode(content, file, encoding)
        # pandas' own parser would lose the spelling of missing values and of codes.
        marks = "" if na_values or codes else decimal or ".,"
        cells = split_text(text, sep, header, marks, multiline)
    listed = [na_values] if isinstance(na_values, str) else na_values
    given = Conventions(decimal, dayfirst, listed, cells.sep == ",", cells.mark)
    codes = [codes] if isinstance(codes, str) else codes
    return tidy_cells(cells, skip, given, codes, guessed_header=header is None)


def _unpack(content: bytes, file: Path) -> bytes:
    try:
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file} is damaged, or is not a gzip file: {error}") from None


def _read_parquet(content: bytes, file: Path) -> pd.DataFrame:
    pyarrow = import_extra("pyarrow", "parquet")
    try:
        table = pd.read_parquet(pyarrow.BufferReader(content), engine="pyarrow")
    except (pyarrow.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        # The last three come from damage to the description of the frame that pandas stores.
        raise InputError(f"{file} is damaged, or is not a Parquet file: {error}") from None
    # A formula sees only columns, and pandas stores a frame's dates or keys as its index.
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table


def _spreadsheet_cells(
    content: bytes, file: Path, sheet: str | int | None, header: int | None, merges: bool
) -> Cells:
    calamine = import_extra("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = book.sheet_names
        if sheet is not None and sheet not in (*sheets, *range(len(sheets))):
            raise InputError(
                f"{file} has no sheet {sheet!r}, only {sheets}.{suggest(sheet, sheets)}"
            )
        names = sheets if sheet is None else [sheet if isinstance(sheet, str) else sheets[sheet]]
        grids = (_sheet_grid(book, name, merges) for name in names)
        first: list[list[Any]] = next(grids, [])
        grid = next(filter(_holds_values, itertools.chain([first], grids)), first)
    except calamine.CalamineError as error:
        raise InputError(f"{file} is damaged, or is not a spreadsheet: {error}") from None
    rows = [list(map(_as_cell, row)) for row in grid]
    top = find_header(rows[: HEAD_ROWS + (header or 0)], header)
    columns = np.array(rows[top:], object)[1:].T
    return Cells(list(map(str, rows[top])), dict(enumerate(map(Text.of, columns))), top + 2)


def _sheet_grid(book: Any, name: str, merges: bool) -> list[list[Any]]:
    """Return a sheet's cells. One that is merged down several rows belongs to each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        # A cell that is also merged across is a title or a note.
        for row in grid[top + 1 : bottom + 1] if left == right else ():
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _holds_values(grid: list[list[Any]]) -> bool:
    """Tell a sheet of data from a cover sheet or notes."""
    return sum(any(is_value(_as_cell(cell)) for cell in row) for row in grid[:HEAD_ROWS]) > 2


def _as_cell(value: Any) -> Any:
    """Return a spreadsheet's value as text, except a fraction, which text could make ambiguous."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else value
    return str(value)


def _recode(content: bytes, file: Path, encoding: str | None) -> bytes:
    """Return the text in UTF-8."""
    import charset_normalizer

    if encoding is not None:
        try:
            return content.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{file} cannot be read with encoding={encoding!r}: {error}."
            ) from None
    match = charset_normalizer.from_bytes(
        content, threshold=1.0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(
            f"{file} is not text in a common encoding. Pass encoding=, unpack it if it is "
            "compressed, or give a spreadsheet or Parquet file its usual extension. For another "
            "format, such as Stata's, read it with pandas."
        )
    if match.encoding == "cp1252":
        warn(f"{file} is not Unicode, and was read as Western European. If not, pass encoding=.")
    return content if match.encoding in ("ascii", "utf_8") else str(match).encode()
