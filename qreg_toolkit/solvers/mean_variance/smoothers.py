"""Loess and nearest-neighbour regression, with a neighbourhood chosen from the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from ...arguments import Floats, Integers
from ..folds import others
from ..neighbours import local_means

SMOOTHERS = ("loess", "knn")

#: The rows to leave out, and the response (one for every row) to learn from without them.
Fold: TypeAlias = tuple[Integers, Floats]

# Up to this many rows, every k is tried on every row, and loess is exact.
_FEW_ROWS = 2000
_SCORED_ROWS = 4000
# Among more rows, loess with a larger k than this runs on the centres of small cells.
_LARGEST_EXACT = 200
_CELLS_IN_REACH = 50
# Nearest neighbours are always exact, so that the search must stop somewhere.
_MOST_NEIGHBOURS = 1000


@dataclass(frozen=True)
class Smoother:
    """A local mean of `y` over `k` rows: plain for "knn", linear and tricube for "loess"."""

    method: str
    k: int
    points: Floats
    y: Floats
    weights: Floats | None

    @property
    def exact(self) -> bool:
        return self.method == "knn" or self.k <= _LARGEST_EXACT or len(self.y) <= _FEW_ROWS

    def take(self, rows: Integers, y: Floats) -> Self:
        """Return the smoother of some rows of `y`, with neighbourhoods of the same reach."""
        k = min(self.k, max(round(self.k * len(rows) / len(self.y)), 8), len(rows))
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(self.method, k, self.points[rows], y[rows], weights)

    def predict(self, queries: Floats | None) -> Floats:
        """Predict at `queries`. An `exact` smoother takes None for each row from all the others."""
        k, points, y, weights = self.k, self.points, self.y, self.weights
        if not self.exact:
            cells = _cells(points, k // _CELLS_IN_REACH)
            shares = np.ones(len(y)) if weights is None else weights
            weights = np.asarray(np.bincount(cells, shares), np.float64)
            *columns, y = (np.bincount(cells, shares * row) / weights for row in (*points.T, y))
            points, k = np.column_stack(columns), round(k * len(y) / len(shares))
        k = min(k, len(y) - (queries is None))
        if self.method == "knn":
            return local_means(points, y, queries, k=k, weights=weights)
        return local_means(points, y, queries, k=k, kernel="tricube", degree=1, weights=weights)


def choose_k(
    method: str, points: Floats, y: Floats, weights: Floats | None, folds: list[Fold] | None
) -> int:
    """Return the k with the least squared error on rows that are left out.

    They are left out one at a time, or else by `folds` until enough rows have been scored.
    """
    n_rows, width = points.shape
    largest = n_rows - 1
    if method == "knn" and (width > 1 or weights is not None):
        largest = min(largest, _MOST_NEIGHBOURS)
    least = min(3 if method == "knn" else 5 * (width + 1), largest)
    ratio = 1.3 if n_rows <= _FEW_ROWS // 4 else 1.6
    count = int(np.ceil(np.log(largest / least) / np.log(ratio))) + 1
    sizes = np.unique(np.geomspace(least, largest, count).round().astype(int)).tolist()
    shares = np.ones(n_rows) if weights is None else weights

    def error(k: int) -> float:
        smoother = Smoother(method, k, points, y, weights)
        if folds is None:
            return float(shares @ (y - smoother.predict(None)) ** 2)
        loss, scored = 0.0, 0
        for fold, taught in folds:
            asked = fold[: _SCORED_ROWS - scored]
            predicted = smoother.take(others(fold, n_rows), taught).predict(points[asked])
            loss += float(shares[asked] @ (y[asked] - predicted) ** 2)
            scored += len(asked)
            if scored == _SCORED_ROWS:
                break
        return loss

    errors: list[float] = []
    for k in sizes:
        errors.append(error(k))
        # Larger neighbourhoods cost more, and only add bias once it has come to dominate.
        if len(errors) > 3 and min(errors[-3:]) > 1.02 * min(errors):
            break
    return sizes[int(np.argmin(errors))]


def has_few_rows(n_rows: int) -> bool:
    """Say whether leaving out one row at a time is cheap for every k."""
    return n_rows <= _FEW_ROWS


def _cells(points: Floats, size: int) -> Integers:
    """Number compact cells of about `size` rows each, by cutting each axis in turn into slabs."""
    n_rows, width = points.shape
    cells = np.zeros(n_rows, np.int64)
    # Axes with few values go first, and leave to the others the cuts that they cannot use.
    axes = np.argsort([len(np.unique(column[:5000])) for column in points.T], kind="stable")
    for done, axis in enumerate(axes):
        counts = np.bincount(cells)
        slabs = np.ceil((counts / size) ** (1 / (width - done))).astype(np.int64)
        order = np.argsort(points[:, axis])
        if done:
            order = order[np.argsort(cells[order], kind="stable")]
        within, values = cells[order], points[order, axis]
        slab = (np.arange(n_rows) - (np.cumsum(counts) - counts)[within]) * slabs[within]
        slab //= counts[within]
        # Tied rows stay together, so that no cell mixes the levels of a category by chance.
        new_cell = np.diff(within) != 0
        new_value = new_cell | (np.diff(values) != 0)
        starts = np.flatnonzero(np.r_[True, new_value])
        middles = (starts + np.r_[starts[1:], n_rows] - 1) // 2
        slab = np.repeat(slab[middles], np.diff(np.r_[starts, n_rows]))
        cells[order] = np.r_[0, np.cumsum(new_cell | (np.diff(slab) != 0))]
    return cells
