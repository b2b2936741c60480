"""Tables on standard output."""

from __future__ import annotations

import json
import math
import sys
from typing import Any

import pandas as pd

from ..display.text import escape_csv


def print_frame(frame: pd.DataFrame, format: str) -> None:
    """Print a frame's columns as aligned text, or with numbers in full as CSV or JSON."""
    if format == "csv":
        _as_spreadsheet_text(frame).to_csv(sys.stdout, index=False, lineterminator="\n")
    elif format == "json":
        names = list(map(str, frame.columns))
        rows = frame.itertuples(index=False, name=None)
        records = (dict(zip(names, map(_plain, row), strict=True)) for row in rows)
        lines = (json.dumps(record, ensure_ascii=False, default=str) for record in records)
        print("[" + ",\n ".join(lines) + "]")
    else:
        from ..display.summary import frame_grid

        numeric = frame.dtypes.iloc[0].kind in "iuf"
        print(frame_grid(frame if numeric else frame.set_index(frame.columns[0])).as_text())


def _as_spreadsheet_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a copy in which a spreadsheet finds no formula."""
    safe = frame.set_axis([escape_csv(str(name)) for name in frame.columns], axis=1)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "iufbmM":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(escape_csv))
    return safe


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: the first becomes null, and the second text."""
    if pd.isna(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value.item() if hasattr(value, "item") else value
