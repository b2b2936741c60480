"""Splitting delimited text, such as CSV, into a header and columns of cells."""

from __future__ import annotations

import csv
import io
import itertools
import re
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import Text
from .tidying import HEAD_ROWS, Cells, Columns, filled_cells, find_header, refuse_swallowed_rows

_SEPARATORS = ",;\t|"
_SNIFFED_CHARACTERS = 300_000
ONE_SEPARATOR = re.compile(r'(?!["\r\n])[\x01-\x7f]')
_SEPARATOR_LINE = re.compile(rf'"?sep=({ONE_SEPARATOR.pattern})"?\n'.encode(), re.IGNORECASE)
_BYTE_ORDER_MARKS = re.compile("(?:\ufeff)+".encode())
# How programs write a missing number.
_GAPS = ["", "NA", "NaN", "nan", "NULL", "n/a", "N/A", "."]
# pandas is faster on pieces that fit in the processor's cache.
_CHUNK_CELLS = 2**18


def split_text(
    text: bytes, sep: str | None, header: int | None, marks: str, multiline: bool
) -> Cells:
    """Return the header and the columns. Those with a decimal mark in `marks` may be numbers."""
    if marked := _BYTE_ORDER_MARKS.match(text):
        text = text[marked.end() :]
    text = text.replace(b"\0", b"")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if declared := _SEPARATOR_LINE.match(text):
        sep, text = sep or declared[1].decode(), text[declared.end() - 1 :]
    if sep is None:
        first = (header or 1) - 1
        sep = _sniff(list(itertools.islice(io.BytesIO(text), first, first + HEAD_ROWS)))
    stream = io.BytesIO(text)
    try:
        reader = csv.reader(map(bytes.decode, stream), delimiter=sep, skipinitialspace=True)
        head = [(row, stream.tell()) for row in itertools.islice(reader, HEAD_ROWS + (header or 0))]
        rows = [row for row, _ in head]
        top = find_header(rows, header)
        start = head[top][1]
        # One spare column takes a trailing separator that first appears further down.
        width = max(map(len, rows[top:])) + 1
        columns = list(itertools.zip_longest(*rows[top + 1 :], fillvalue=""))
        mark, plain = _plain_decimals(columns, marks.replace(sep, ""))
        # pandas is a third slower if it has to look for spaces.
        dialect = {"sep": sep, "decimal": mark, "skipinitialspace": b" " in text}
        body = _read_columns(text, start, width, plain, **dialect)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"The rows below the header cannot be split at {sep!r}: {str(error).strip()}. "
            "Look there for a stray separator or quote, or pass sep=."
        ) from None
    if not multiline and b'"' in text and len(filled_cells(body[0])) < text.count(b"\n", start):
        spaced = f"{sep} ".encode() in text[:start]
        refuse_swallowed_rows(body, top + 2, sep, len(rows[top]), spaced)
    ends = [0, *(end for _, end in head), start][top : top + 3]
    above, below = (f"{sep} ".encode() in text[a:b] for a, b in itertools.pairwise(ends))
    quoted = any(sep in name for name in rows[top])
    return Cells(rows[top], body, top + 2, sep, mark, prose=above and not below and not quoted)


def _sniff(lines: list[bytes]) -> str:
    """Return the character that separates the fields of these lines."""
    sample = b"".join(lines).decode()[:_SNIFFED_CHARACTERS]
    table = max(sample.split("\n\n"), key=len).strip("\n")
    present = [sep for sep in _SEPARATORS if sep in table]
    even = [sep for sep in present if _splits_evenly(table, sep)]
    # The sniffer can take a comma in every row for the separator, though the header has none.
    if len(even) == 1 and (even == present or even != [","]):
        return even[0]
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample, _SEPARATORS) if sample.strip() else None
    if dialect is None and sample.strip():
        raise InputError("Cannot tell what separates the fields. Pass sep=, such as sep=';'.")
    # A single column has no separator, so take one that text does not use.
    return getattr(dialect, "delimiter", "") or "\x1f"


def _splits_evenly(table: str, sep: str) -> bool:
    """Tell whether `sep` cuts each of several rows into the same number of fields."""
    try:
        widths = [*map(len, csv.reader(io.StringIO(table), delimiter=sep, skipinitialspace=True))]
    except csv.Error:
        return False
    return len(widths) > 2 and min(widths) == max(widths) > 1


def _plain_decimals(columns: list[tuple[str, ...]], marks: str) -> tuple[str, set[int]]:
    """Return a decimal mark and the columns that plainly use it, for pandas' faster parser."""
    for mark in marks:
        plain = re.compile(rf"-?(\d+[{mark}](\d{{1,2}}|\d{{4,}})|0[{mark}]\d+)([eE][-+]?\d+)?")
        if found := {j for j, cells in enumerate(columns) if any(map(plain.fullmatch, cells))}:
            return mark, found
    return ".", set()


def _read_columns(text: bytes, start: int, width: int, plain: set[int], **dialect: Any) -> Columns:
    """Return the columns from byte `start` on: text, or numbers if all of a `plain` one parses."""

    def read(gaps: list[str], chunksize: int) -> list[dict[Any, Any]]:
        (stream := io.BytesIO(text)).seek(start)
        with pd.read_csv(
            stream,
            names=range(width),
            dtype={j: object for j in range(width) if j not in plain},
            keep_default_na=False,
            na_values={j: gaps if j in plain else [""] for j in range(width)},
            skip_blank_lines=False,
            low_memory=False,
            chunksize=chunksize,
            **dialect,
        ) as reader:
            return [{j: cells.to_numpy() for j, cells in frame.items()} for frame in reader]

    chunks = read(_GAPS, max(_CHUNK_CELLS // width, 1000))
    if all(chunk[j].dtype.kind in "if" for chunk in chunks for j in plain):
        body = _joined(chunks)
        if not plain or np.any([filled_cells(cells) for cells in body.values()], axis=0).all():
            return body
    # A column with words needs each cell's spelling, and a row of NA differs from an empty one.
    return _joined(read([""], len(text)))


def _joined(chunks: list[dict[Any, Any]]) -> Columns:
    columns = {j: np.concatenate([chunk[j] for chunk in chunks]) for j in chunks[0]}
    return {j: cells if cells.dtype.kind == "f" else Text.of(cells) for j, cells in columns.items()}
