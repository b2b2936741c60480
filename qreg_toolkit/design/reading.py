"""Tables from CSV, Excel and Parquet files, as people save them."""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import check_choice, check_count
from ..errors import InputError, import_extra, warn
from ..wording import suggest
from .cells import Conventions, clean, is_value
from .tidying import refuse_swallowed_rows, tidy_cells

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A table has too few words to tell one code page from another, so only the commonest is offered.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SEPARATORS = ",;\t|"
_HEAD_ROWS = 200
_SNIFFED_CHARACTERS = 300_000
MAX_COLUMNS = 16_384
_ONE_SEPARATOR = re.compile(r'(?!["\r\n])[\x01-\x7f]')
_SEPARATOR_LINE = re.compile(rf'"?sep=({_ONE_SEPARATOR.pattern})"?\n'.encode(), re.IGNORECASE)
_BYTE_ORDER_MARKS = re.compile("(?:\ufeff)+".encode())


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
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file into a frame.

    The encoding, the separator, the header row and the spelling of numbers and dates are found
    from the file. Where it can be read in two ways, the error names the option that settles it.

    Parameters
    ----------
    path : str or path
        Its extension tells Excel and Parquet files from text.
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

    Returns
    -------
    DataFrame
    """
    if decimal is not None:
        check_choice(decimal, "decimal", (".", ","))
    if header is not None:
        check_count(header, "header")
    if sep is not None and not (isinstance(sep, str) and _ONE_SEPARATOR.fullmatch(sep)):
        raise InputError(f"sep must be one ASCII character, such as ';' or '\\t', not {sep!r}.")
    skip = [check_count(row, "skip") for row in np.ravel(list(skip) if np.iterable(skip) else skip)]
    file = Path(path).expanduser()
    content = file.read_bytes()
    if file.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(content, file)
    if file.suffix.lower() in _SPREADSHEETS:
        names, body = _spreadsheet_cells(content, file, sheet, header)
        mark = "."
    else:
        text = _recode(content, file, encoding)
        # pandas' own parser would lose the spelling of missing values and of codes.
        marks = "" if na_values or codes else decimal or ".,"
        names, body, sep, mark = _text_cells(text, sep, header, marks)
    listed = [na_values] if isinstance(na_values, str) else na_values
    body = body.drop(index=skip, errors="ignore")
    given = Conventions(decimal, dayfirst, listed, sep == ",", mark)
    return tidy_cells(names, body, given, [codes] if isinstance(codes, str) else codes)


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
    content: bytes, file: Path, sheet: str | int | None, header: int | None
) -> tuple[list[str], pd.DataFrame]:
    calamine = import_extra("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = book.sheet_names
        if sheet is not None and sheet not in (*sheets, *range(len(sheets))):
            raise InputError(
                f"{file} has no sheet {sheet!r}, only {sheets}.{suggest(sheet, sheets)}"
            )
        names = sheets if sheet is None else [sheet if isinstance(sheet, str) else sheets[sheet]]
        grids = (_sheet_grid(book, name, merges=file.suffix.lower() != ".ods") for name in names)
        first: list[list[Any]] = next(grids, [])
        grid = next(filter(_holds_values, itertools.chain([first], grids)), first)
    except calamine.CalamineError as error:
        raise InputError(f"{file} is damaged, or is not a spreadsheet: {error}") from None
    rows = [list(map(_as_cell, row)) for row in grid]
    top = _find_header(rows[: _HEAD_ROWS + (header or 0)], header)
    below = pd.RangeIndex(top + 2, len(rows) + 1)
    body = pd.DataFrame(rows[top + 1 :], below, range(len(rows[top])), dtype=object)
    return [str(cell) for cell in rows[top]], body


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
    return sum(any(is_value(_as_cell(cell)) for cell in row) for row in grid[:_HEAD_ROWS]) > 2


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


def _text_cells(
    text: bytes, sep: str | None, header: int | None, marks: str
) -> tuple[list[str], pd.DataFrame, str, str]:
    """Return the header's cells, the cells below it by row number, and the separator.

    Last comes the decimal mark, one of `marks`, of any columns that are already numbers.
    """
    import clevercsv

    if marked := _BYTE_ORDER_MARKS.match(text):
        text = text[marked.end() :]
    text = text.replace(b"\0", b"")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if declared := _SEPARATOR_LINE.match(text):
        sep, text = sep or declared[1].decode(), text[declared.end() - 1 :]
    stream = io.BytesIO(text)
    lines = (line.decode() for line in stream)
    if sep is None:
        first = (header or 1) - 1
        sample = "".join(itertools.islice(lines, first, first + _HEAD_ROWS))[:_SNIFFED_CHARACTERS]
        dialect = clevercsv.Sniffer().sniff(sample, _SEPARATORS) if sample.strip() else None
        if dialect is None and sample.strip():
            raise InputError("Cannot tell what separates the fields. Pass sep=, such as sep=';'.")
        # A single column has no separator, so take one that text does not use.
        sep = getattr(dialect, "delimiter", "") or "\x1f"
        stream.seek(0)
        lines = (line.decode() for line in stream)
    try:
        reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
        head = [
            (row, stream.tell()) for row in itertools.islice(reader, _HEAD_ROWS + (header or 0))
        ]
        rows = [row for row, _ in head]
        top = _find_header(rows, header)
        # One spare column takes a trailing separator that first appears further down.
        width = max(map(len, rows[top:])) + 1
        columns = [set(cells) for cells in itertools.zip_longest(*rows[top + 1 :], fillvalue="")]
        mark, plain = _plain_decimals(columns, marks.replace(sep, ""))
        stream.seek(head[top][1])
        body = pd.read_csv(
            stream,
            sep=sep,
            decimal=mark,
            names=range(width),
            dtype={j: object for j in range(width) if j not in plain},
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"The rows below the header cannot be split at {sep!r}: {str(error).strip()}. "
            "Look there for a stray separator or quote, or pass sep=."
        ) from None
    body.index = pd.RangeIndex(top + 2, top + 2 + len(body))
    if b'"' in text and len(body) < text.count(b"\n", head[top][1]):
        refuse_swallowed_rows(body, sep, len(rows[top]), f"{sep} ".encode() in text[: head[top][1]])
    return rows[top], body, sep, mark


def _plain_decimals(columns: list[set[str]], marks: str) -> tuple[str, set[int]]:
    """Return a decimal mark and the columns that plainly use it, for pandas' faster parser."""
    for mark in marks:
        is_plain = re.compile(rf"-?(\d+[{mark}](\d{{1,2}}|\d{{4,}})|0[{mark}]\d+)").fullmatch
        if plain := {j for j, cells in enumerate(columns) if any(map(is_plain, cells))}:
            return mark, plain
    return ".", set()


def _find_header(rows: list[list[Any]], header: int | None) -> int:
    """Return the position of the row that names the columns, below any title."""
    if (width := max(map(len, rows), default=0)) > MAX_COLUMNS:
        raise InputError(f"A row has {width:,} fields, and the limit is {MAX_COLUMNS:,} columns.")
    filled = {i: {j for j, c in enumerate(row) if clean(c) != ""} for i, row in enumerate(rows)}
    filled = {i: columns for i, columns in filled.items() if columns}
    if not filled:
        raise InputError("The file is empty.")
    if header is not None:
        if header - 1 not in filled:
            raise InputError(f"header={header} is an empty row. Rows are counted from 1.")
        return header - 1
    lower_half = list(filled.values())[len(filled) // 2 :]
    used = set().union(*lower_half)
    # The first column may be an index, which has no name.
    named = used - {min(used)} if len(used) > 1 else used
    wide = [i for i in filled if 2 * len(filled[i] & used) > len(used) or named <= filled[i]]
    top = wide[0] if wide else next(iter(filled))
    for i in wide:
        if named <= filled[i]:
            top = top if any(is_value(clean(rows[i][j])) for j in filled[i]) else i
            break
    cells = [clean(rows[top][j]) for j in filled[top]]
    values = [str(cell) for cell in cells if is_value(cell)]
    if len(values) == len(cells) or any(re.search(r"\d[.,]\d", value) for value in values):
        raise InputError(
            f"Row {top + 1} should name the columns, but it holds values such as {values[0]!r}. "
            f"Add a header, pass sep= if the fields are split wrongly, or pass header={top + 1} "
            "if these are the names."
        )
    return top
