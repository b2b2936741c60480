"""Loess and nearest-neighbour regression, with a neighbourhood chosen from the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from ...arguments import Floats, Integers
from ...compiled import kernel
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
        return type(self)(self.method, k, self.points.take(rows, axis=0), y[rows], weights)

    def predict(self, queries: Floats | None) -> Floats:
        """Predict at `queries`. An `exact` smoother takes None for each row from all the others."""
        k, points, y, weights = self.k, self.points, self.y, self.weights
        if not self.exact:
            points, y, weights = _centres(points, y, weights, k // _CELLS_IN_REACH)
            k = round(k * len(y) / len(self.y))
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


def _centres(
    points: Floats, y: Floats, weights: Floats | None, size: int
) -> tuple[Floats, Floats, Floats]:
    """Return the average point and response, and the weight, of cells of about `size` rows.

    Each axis in turn cuts the cells into slabs. That is quickest if the rows are in its order.
    """
    n_rows, width = points.shape
    starts, order = np.zeros(1, np.int64), slice(None)
    # Axes with few values go first, and leave to the others the cuts that they cannot use.
    few = points[:: n_rows // 5000 + 1]
    axes = sorted(range(width), key=lambda axis: len(np.unique(few[:, axis])) if width > 1 else 0)
    for done, axis in enumerate(axes):
        values, counts = np.ascontiguousarray(points[order, axis]), np.diff(starts, append=n_rows)
        if not (values[1:] >= values[:-1]).all():
            within = [
                i + np.argsort(values[i : i + n]) for i, n in zip(starts, counts, strict=True)
            ]
            moves = np.concatenate(within)
            values, order = values[moves], np.arange(n_rows)[order][moves]
        slabs = np.ceil((counts / size) ** (1 / (width - done))).astype(np.int64)
        starts = _cut(values, counts, slabs)
    rows = [row[order] if weights is None else (weights * row)[order] for row in (*points.T, y)]
    totals = np.diff(starts, append=n_rows) * 1.0
    if weights is not None:
        totals = np.add.reduceat(weights[order], starts)
    *columns, y = (np.add.reduceat(row, starts) / totals for row in rows)
    return np.column_stack(columns), y, totals


@kernel
def _cut(values: Floats, counts: Integers, slabs: Integers) -> Integers:
    """Cut runs of `counts` sorted values into equal `slabs`, and return where each starts."""
    starts, start, made = np.empty(len(values), np.int64), 0, 0
    for cell in range(len(counts)):
        first, stop, next_cut = start, start + counts[cell], 0
        for past in range(start + 1, stop + 1):
            # Tied rows stay together, so that no cell mixes the levels of a category by chance.
            if past == stop or values[past] != values[first]:
                place = (((first + past - 1) >> 1) - start) * slabs[cell]
                if place >= next_cut:
                    starts[made], made = first, made + 1
                    next_cut = (place // counts[cell] + 1) * counts[cell]
                first = past
        start = stop
    return starts[:made].copy()
