"""Local means, constant or linear."""

from __future__ import annotations

import numpy as np

from ...arguments import Floats, Integers
from ...compiled import vector_kernel
from ...parallel import parallel_map, row_slices
from .places import Places, Window
from .search import BATCH_CELLS, Batch, Neighbours
from .tree import ROUNDING
from .windows import SortedRows, run_sizes

# A direction keeps less than this share of its spread if the earlier ones all but determine it.
COLLINEAR = 1e-10


def local_means(
    points: Floats,
    y: Floats,
    queries: Floats | None = None,
    *,
    k: int,
    kernel: str = "uniform",
    degree: int = 0,
    weights: Floats | None = None,
) -> Floats:
    """Average `y` over the `k` rows nearest each query, and those tied with the k-th.

    Parameters
    ----------
    points, queries : ndarray, rows × predictors
        Both are divided by the standard deviations of `points`. Without `queries`, each of
        `points` is predicted from the others, which gives leave-one-out residuals.
    degree : {0, 1}
        1 fits a plane to each neighbourhood; with the "tricube" kernel, that is loess.
    """
    scale = common_scale(points)
    fitted = Places.of(points / scale)
    window, y = Window(k, kernel=kernel), np.ascontiguousarray(y, np.float64)
    if queries is not None:
        return _means_at(Places.of(queries / scale), fitted, y, weights, window, degree)
    # A row with k twins has them alone as its window, and listing them for each is quadratic.
    point, shares = fitted.distinct()[1], np.ones(len(y)) if weights is None else weights
    sizes, total, weighted = (
        np.bincount(point, part)[point] for part in (None, shares, shares * y)
    )
    alone = np.flatnonzero((sizes <= k) | (shares > 0.9 * total))
    with np.errstate(all="ignore"):
        means = (weighted - shares * y) / (total - shares)
    means[alone] = _means_at(fitted.held_out(alone), fitted, y, weights, window, degree)
    return means


def _means_at(
    asked: Places, fitted: Places, y: Floats, weights: Floats | None, window: Window, degree: int
) -> Floats:
    width = fitted.points.shape[1]
    if (width, window.kernel, degree) == (1, "uniform", 0) and weights is None:
        return SortedRows.of(fitted, y).moments(asked, window)[:, 0]
    asked, inverse = asked.distinct()
    if (width, window.kernel, degree) == (1, "tricube", 1):
        return _loess(SortedRows.of(fitted, y), weights, asked, window)[inverse]
    neighbours = Neighbours(fitted, np.full(width, np.inf), weights)
    means = neighbours.map(
        lambda batch: batch_means(batch, y, local_design(neighbours, asked, batch, degree)),
        asked,
        window,
        chunk=max(512, BATCH_CELLS // (window.k or 1)),
    )
    return means[inverse]


def _loess(line: SortedRows, weights: Floats | None, queries: Places, window: Window) -> Floats:
    """Fit lines to runs of sorted rows where they lie, at a fifth of the cost of batches."""
    runs, at, means = line.runs(queries, window), queries.points.ravel(), np.empty(len(queries))
    weights = np.ones(len(line.y)) if weights is None else weights[line.order]
    parallel_map(
        lambda part: _fit_lines(line.x, line.y, weights, at[part], runs[part], means[part]),
        row_slices(len(queries), 16 * BATCH_CELLS // run_sizes(runs).max(initial=1) + 1),
    )
    return means


@vector_kernel
def _fit_lines(
    x: Floats, y: Floats, weights: Floats, queries: Floats, runs: Integers, means: Floats
) -> None:
    weight = np.empty(len(x))
    for i in range(len(runs)):
        at, first, size = queries[i], np.uint64(runs[i, 0]), np.uint64(runs[i, 1] - runs[i, 0])
        reach = max(at - x[first], x[runs[i, 1] - 1] - at)
        rim, skip = reach - ROUNDING * (abs(at) + reach), np.uint64(runs[i, 2])
        origin, level = x[first + size // np.uint64(2)], y[first + size // np.uint64(2)]
        total = centre = mean = 0.0
        # When all rows lie on the rim, where the taper is 0, none is nearer than another.
        for steepness in (1 / rim if rim > 0 else 0.0, 0.0):
            for j in range(size):
                u = min(abs(x[first + j] - at) * steepness, 1.0)
                weight[j] = (1 - u * u * u) ** 3 * weights[first + j] * (first + j != skip)
                total += weight[j]
                centre += weight[j] * (x[first + j] - origin)
                mean += weight[j] * (y[first + j] - level)
            if total > 0:
                break
        centre, mean, spread, product = centre / total, mean / total, 0.0, 0.0
        for j in range(size):
            away = x[first + j] - origin - centre
            spread += weight[j] * away * away
            product += weight[j] * away * (y[first + j] - level - mean)
        slope = product / spread if spread > COLLINEAR**2 * total * centre**2 else 0.0
        means[i] = level + mean + slope * (at - origin - centre)


def common_scale(points: Floats) -> Floats:
    """Return each column's standard deviation, or 1 if it is constant."""
    return np.array([column.std() if np.ptp(column) > 0 else 1.0 for column in points.T])


def local_design(
    neighbours: Neighbours, queries: Places, batch: Batch, degree: int
) -> tuple[Floats, Floats]:
    """Return each neighbourhood's polynomial, orthonormal under its weights scaled to sum to 1.

    Returns
    -------
    columns : ndarray, queries × terms × width
        The first term is 1. A slope that the neighbours cannot determine is all zeros.
    at : ndarray, queries × terms
        The same terms at the query.
    """
    axes = np.flatnonzero(np.isinf(neighbours.caps) & (degree > 0))
    columns = np.ones((len(batch.rows), 1 + len(axes), batch.rows.shape[1]))
    at = np.ones(columns.shape[:2])
    if len(axes):
        points, asked = neighbours.places.points, queries.points[batch.queries]
        _orthonormalise(points, axes, asked, batch.rows, batch.weights, columns, at)
    return columns, at


def batch_means(batch: Batch, y: Floats, design: tuple[Floats, Floats]) -> Floats:
    """Return the weighted least-squares fit of each neighbourhood at its query."""
    return _fit_means(y, batch.rows, batch.weights, *map(np.ascontiguousarray, design))


@vector_kernel
def _fit_means(y: Floats, rows: Integers, weights: Floats, columns: Floats, at: Floats) -> Floats:
    means, weighted = np.empty(len(rows)), np.empty(rows.shape[1])
    for i in range(len(rows)):
        level, total, fitted = y[rows[i, 0]], 0.0, 0.0
        for j in range(len(weighted)):
            weighted[j] = weights[i, j] * (y[np.uint64(rows[i, j])] - level)
            total += weights[i, j]
        for term in range(at.shape[1]):
            coefficient = 0.0
            for j in range(len(weighted)):
                coefficient += columns[i, term, j] * weighted[j]
            fitted += coefficient * at[i, term]
        means[i] = level + fitted / total
    return means


@vector_kernel
def _orthonormalise(
    points: Floats,
    axes: Integers,
    queries: Floats,
    rows: Integers,
    weights: Floats,
    columns: Floats,
    at: Floats,
) -> None:
    """Run modified Gram–Schmidt on each neighbourhood, and carry its query along."""
    width = rows.shape[1]
    for i in range(len(rows)):
        weight, heaviest, most, total = weights[i], 0, 0.0, 0.0
        for j in range(width):
            total += weight[j]
        for j in range(width):
            if weight[j] > most:
                heaviest, most = j, weight[j]
        for term in range(1, len(axes) + 1):
            axis, column = axes[term - 1], columns[i, term]
            # Measured from one of the rows, a constant predictor is exactly 0.
            origin, before, after = points[rows[i, heaviest], axis], 0.0, 0.0
            for j in range(width):
                column[j] = points[np.uint64(rows[i, j]), axis] - origin
                before += weight[j] * column[j] ** 2
            at[i, term] = queries[i, axis] - origin
            for earlier in range(term):
                other, overlap = columns[i, earlier], 0.0
                for j in range(width):
                    overlap += weight[j] * column[j] * other[j]
                overlap, after = overlap / total, 0.0
                for j in range(width):
                    column[j] -= overlap * other[j]
                    after += weight[j] * column[j] ** 2
                at[i, term] -= overlap * at[i, earlier]
            factor = np.sqrt(total / after) if after > COLLINEAR * before else 0.0
            at[i, term] *= factor
            for j in range(width):
                column[j] *= factor
