"""Cells along one variable, and the table of counts that two such axes make."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from ...arguments import Floats, Integers
from ...compiled import kernel
from ...parallel import parallel_map, row_slices

Kind = Literal["linear", "rank", "discrete", "category"]

# A number is discrete if it has at most this many values, each seen this often on average.
MOST_VALUES, LEAST_REPEATS = 32, 5
# A range this many times that of a normal sample with the same quartiles would crush the bulk.
LONG_TAILS = 2


@dataclass(frozen=True)
class Cells:
    """A partition of one variable.

    Attributes
    ----------
    cuts : ndarray
        The largest value that each cell but the last takes, in the variable's own units.
    values : ndarray
        A value that stands for each cell, in the same units.
    edges, centres : ndarray
        Where the cells lie on the scale used for smoothing and plotting.
    """

    kind: Kind
    cuts: Floats
    values: Floats
    edges: Floats
    centres: Floats

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    def kernel(self, bandwidth: float) -> Floats:
        """Return the Gaussian weight, 1 at its peak, that each cell gives to each other."""
        if self.kind == "category" or bandwidth == 0:
            return np.eye(len(self))
        squares = (np.subtract.outer(self.centres, self.centres) / bandwidth) ** 2
        # Cutting the tails off keeps subnormal numbers, which are slow, out of the products.
        return np.where(squares < 64, np.exp(-0.5 * np.minimum(squares, 64)), 0)


def category_cells(n_levels: int) -> Cells:
    """Return one cell for each of the codes 0, 1, ..."""
    codes = np.arange(n_levels, dtype=np.float64)
    return Cells("category", codes[:-1], codes, np.append(-0.5, codes + 0.5), codes)


def number_cells(ordered: Floats, size: int, scale: str) -> Cells:
    """Return about `size` cells for sorted numbers, on a "linear", "rank" or "auto" scale."""
    n, low, high = len(ordered), ordered[0], ordered[-1]
    rises = ordered[1:] > ordered[:-1]
    few = np.count_nonzero(rises) < min(MOST_VALUES, n // LEAST_REPEATS)
    usual = (ordered[3 * n // 4] - ordered[n // 4]) * ndtri(1 - 0.5 / n) / ndtri(0.75)
    if few:
        distinct = np.append(low, ordered[1:][rises])
        usual = 2 * np.median(np.diff(distinct)) * len(distinct)
    if scale == "rank" or (scale == "auto" and high - low > LONG_TAILS * usual):
        return rank_cells(ordered, size)
    if few:
        padded = np.pad(distinct, 1, mode="reflect", reflect_type="odd")
        return Cells("discrete", distinct[:-1], distinct, _midpoints(padded), distinct)
    edges: Floats
    if low.is_integer() and high.is_integer() and (ordered == np.rint(ordered)).all():
        # Each cell spans equally many whole numbers, or the counts would ripple.
        step = np.ceil((high - low + 1) / size)
        edges = low - 0.5 + step * np.arange((high - low) // step + 2)
    else:
        edges = np.linspace(low, high, size + 1)
    return Cells("linear", edges[1:-1], _midpoints(edges), edges, _midpoints(edges))


def rank_cells(ordered: Floats, size: int) -> Cells:
    """Return cells of equal probability for sorted numbers. Tied values are never parted."""
    n = len(ordered)
    marks = ordered[-(-np.arange(1, size + 1) * n // size) - 1]
    first, past = np.searchsorted(ordered, marks), np.searchsorted(ordered, marks, side="right")
    # A value that fills half a cell gets one of its own.
    ranks = np.unique(np.concatenate([[0], past, first[past - first > max(1, n / size / 2)]]))
    middles = ordered[(ranks[:-1] + ranks[1:] - 1) // 2]
    return Cells("rank", ordered[ranks[1:-1] - 1], middles, ranks / n, _midpoints(ranks / n))


def cross_tabulate(x: Floats, y: Floats, x_cells: Cells, y_cells: Cells) -> Integers:
    """Count the rows in each pair of cells; y runs down the table and x across it."""
    x_cuts, y_cuts = _padded(x_cells.cuts), _padded(y_cells.cuts)
    shape = len(y_cells), len(x_cells)

    def count(rows: slice) -> Integers:
        cells = _bisect_all(y[rows], y_cuts) * shape[1] + _bisect_all(x[rows], x_cuts)
        return np.bincount(cells, minlength=shape[0] * shape[1])

    blocks = row_slices(len(x), max(1 << 16, 4 * shape[0] * shape[1]))
    return np.sum(parallel_map(count, blocks), axis=0).reshape(shape)


def _midpoints(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2


def _padded(cuts: Floats) -> Floats:
    """Lengthen `cuts` to a power of two, so that bisection needs no branch."""
    return np.append(cuts, np.full((1 << len(cuts).bit_length()) - len(cuts), np.inf))


@kernel
def _bisect_all(values: Floats, cuts: Floats) -> Integers:
    """Count the cuts below each value, one halving for all values at a time so that none waits."""
    cells, step = np.zeros(len(values), np.int64), len(cuts) >> 1
    while step:
        for i in range(len(values)):
            cells[i] += step * (cuts[np.uint64(cells[i] + step - 1)] < values[i])
        step >>= 1
    return cells
