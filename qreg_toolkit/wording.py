"""Phrases that messages and summaries share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from typing import Any


def suggest(misspelt: Any, names: Iterable[Any]) -> str:
    """Return a sentence that offers the closest name, or nothing when none is close."""
    by_folded = {str(name).casefold(): name for name in names}
    closest = difflib.get_close_matches(str(misspelt).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[closest[0]]!r}?" if closest else ""


def quote(values: Sequence[Any], most: int = 8) -> str:
    """List the first few values, as Python writes them."""
    return ", ".join(map(repr, values[:most])) + (", ..." if len(values) > most else "")


def name_some(names: Sequence[str], most: int = 5) -> str:
    """Write "a, b and 3 more"."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def count_rows(count: int) -> str:
    """Write "1 row" or "1,200 rows"."""
    return "1 row" if count == 1 else f"{count:,} rows"


def list_levels(levels: Iterable[float]) -> str:
    """Write quantile levels as they were typed."""
    return ", ".join(f"{q:.10g}" for q in levels)
