"""Look-ups in tables that have one sorted line per row, or one line for all."""

from __future__ import annotations

import numpy as np

from ..arguments import Floats, Integers
from ..compiled import kernel


def spread(values: Floats, n_rows: int) -> Floats:
    """Return a new (k × rows) array of values that rows may share, as the kernels take it."""
    copy = np.empty((len(values), n_rows))
    copy[:] = values
    return copy


def count_up_to(table: Floats, values: Floats) -> Integers:
    """Count the entries of each row's line that are at most each of (k × rows) values."""
    if len(table) == 1:
        return np.searchsorted(table[0], values, side="right")
    counts = np.empty((len(values), len(table)), dtype=np.int64)
    _count_up_to(np.ascontiguousarray(table), spread(values, len(table)), counts)
    return counts


def count_below(table: Floats, values: Floats) -> Integers:
    """Count the entries of each row's line that are less than each of (k × rows) values."""
    return count_up_to(table, np.nextafter(values, -np.inf))


def pick(table: Floats, places: Integers) -> Floats:
    """Return the entry of each row's line at each of (k × rows) places."""
    return table[np.arange(len(table)), places]


def running_total(terms: Floats) -> Floats:
    """Return the sums of the first 0, 1, 2, ... entries of each line."""
    totals = np.zeros((len(terms), terms.shape[1] + 1))
    np.cumsum(terms, axis=1, out=totals[:, 1:])
    return totals


@kernel
def _count_up_to(table: Floats, values: Floats, counts: Integers) -> None:
    for i in range(table.shape[0]):
        for j in range(values.shape[0]):
            low, high = 0, table.shape[1]
            while low < high:
                middle = (low + high) // 2
                if table[i, middle] <= values[j, i]:
                    low = middle + 1
                else:
                    high = middle
            counts[j, i] = low
