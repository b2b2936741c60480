"""The largest design that is built."""

from __future__ import annotations

import os

from ..errors import InputError

MAX_TERM_COLUMNS = 10_000
MAX_BASIS_COLUMNS = 1_000
# patsy's search for a full-rank coding takes time that is exponential in this.
MAX_CROSSED_CATEGORIES = 7


def memory_limit() -> float:
    """Return the most bytes that a matrix may take: half of the machine's memory."""
    if not hasattr(os, "sysconf"):
        return float("inf")  # Windows refuses at once to allocate what it does not have.
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2


def check_term_width(name: str, n_columns: int) -> None:
    if n_columns > MAX_TERM_COLUMNS:
        raise InputError(
            f"The term {name} would make {n_columns:,} columns, and the limit is "
            f"{MAX_TERM_COLUMNS:,}. If it identifies rows, leave it out or pass it as groups=."
        )


def check_memory(n_rows: int, n_columns: int, widest: str) -> None:
    size = 8 * n_rows * n_columns
    if size > 1 << 24 and size > memory_limit():
        raise InputError(
            f"A design of {n_rows:,} rows × {n_columns:,} columns needs {size / 1e9:,.1f} GB, and "
            f"the limit is half of this machine's memory, {memory_limit() / 1e9:,.1f} GB. "
            f"Its widest term is {widest}."
        )
