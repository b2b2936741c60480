"""The rows near each query, with their kernel weights, in batches of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...arguments import Booleans, Floats, Integers
from ...compiled import kernel
from ...parallel import parallel_map, row_slices
from .tree import Tree, build_tree, search

KERNELS = ("uniform", "triangular", "epanechnikov", "tricube", "gaussian")
# A Gaussian kernel ends this many standard deviations out: at a bandwidth's end, or the k-th row.
GAUSSIAN_REACH, GAUSSIAN_REACH_OF_K = 6.0, 2.5
BATCH_CELLS = 1 << 16


@dataclass(frozen=True)
class Window:
    """How far a neighbourhood reaches, as a number of rows or a distance, and how it tapers."""

    k: int | None = None
    bandwidth: float | None = None
    kernel: str = "uniform"

    @property
    def radius(self) -> float:
        if self.bandwidth is None:
            return np.inf
        return self.bandwidth * (GAUSSIAN_REACH if self.kernel == "gaussian" else 1.0)


@dataclass(frozen=True)
class Places:
    """Points on the common scale.

    Attributes
    ----------
    points : ndarray, rows × coordinates
    groups : ndarray
        Only rows of one group are neighbours. A query of group −1 has none.
    skip : ndarray
        A fitted row that each query must not count as a neighbour, or −1.
    """

    points: Floats
    groups: Integers
    skip: Integers

    @classmethod
    def of(cls, points: Floats, groups: Integers | None = None) -> Self:
        groups = np.zeros(len(points), np.int64) if groups is None else groups
        return cls(np.ascontiguousarray(points, np.float64), groups, np.full(len(points), -1))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Integers) -> Self:
        return type(self)(self.points[rows], self.groups[rows], self.skip[rows])

    def held_out(self, rows: Integers) -> Self:
        """Return these fitted rows as queries that skip themselves."""
        return type(self)(self.points[rows], self.groups[rows], rows)

    def distinct(self) -> tuple[Self, Integers]:
        """Return each different query once, and where each of these queries is among them."""
        keys = np.vstack([self.skip, self.points.T, self.groups])
        order = np.lexsort(keys)
        new = np.ones(len(self), bool)
        new[1:] = (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)
        inverse = np.empty(len(self), np.int64)
        inverse[order] = np.cumsum(new) - 1
        return self[order[new]], inverse


@dataclass(frozen=True)
class Batch:
    """Neighbourhoods that are not empty, padded to one width with rows of weight 0."""

    queries: Integers  # positions among the queries
    rows: Integers  # queries × width
    weights: Floats  # queries × width


@dataclass(frozen=True)
class Neighbours:
    """Fitted rows, ready to be searched.

    Attributes
    ----------
    caps : ndarray
        The most that each coordinate adds to a squared distance: infinite but for a category.
    weights : ndarray, optional
        Positive weights of the rows, which multiply the kernel's.
    """

    places: Places
    caps: Floats
    weights: Floats | None = None

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.places.points, self.places.groups, self.caps)

    def map(
        self,
        function: Callable[[Batch], Floats],
        queries: Places,
        window: Window,
        shape: tuple[int, ...] = (),
        chunk: int = 512,
    ) -> Floats:
        """Stack `function`'s answers, each of this `shape`, with NaN for an empty window."""
        answers = np.full((len(queries), *shape), np.nan)
        self.tree  # noqa: B018  (built once, before the threads need it)

        def answer(part: slice) -> None:
            for batch in self.batches(queries, window, part):
                answers[batch.queries] = function(batch)

        parallel_map(answer, row_slices(len(queries), chunk))
        return answers

    def filled(self, queries: Places, window: Window) -> Booleans:
        """Say which queries have a neighbour of positive weight; the nearest one settles it."""
        return self.map(lambda batch: batch.weights[:, 0], queries, replace(window, k=1)) >= 0

    def batches(self, queries: Places, window: Window, part: slice) -> Iterator[Batch]:
        """Yield the neighbourhoods of a part of the queries, in order."""
        tree, adaptive = self.tree, window.bandwidth is None
        room = BATCH_CELLS + 2 * len(self.places)
        found, squares = np.empty(room, np.int64), np.empty(room)
        k = min(window.k or 0, len(self.places))
        shape = KERNELS.index(window.kernel)
        sds = GAUSSIAN_REACH_OF_K if adaptive else GAUSSIAN_REACH
        start = part.start
        while start < part.stop:
            rest = queries[start : part.stop]
            ends, rims = np.zeros(len(rest) + 1, np.int64), np.empty(len(rest))
            limits = k, float(window.radius), BATCH_CELLS
            done = search(
                tree, rest.points, rest.groups, rest.skip, *limits, found, squares, ends, rims
            )
            width = np.diff(ends[: done + 1]).max()
            rows, weights = np.empty((done, width), np.int64), np.zeros((done, width))
            filled = _weigh(found, squares, ends, rims, shape, sds, adaptive, rows, weights)
            if not filled.all():
                rows, weights = rows[filled], weights[filled]
            if self.weights is not None:
                weights *= self.weights[rows]
            if len(rows):
                yield Batch(start + np.flatnonzero(filled), rows, weights)
            start += done


@kernel
def _weigh(
    found: Integers,
    squares: Floats,
    ends: Integers,
    rims: Floats,
    shape: int,
    sds: float,
    never_empty: bool,
    rows: Integers,
    weights: Floats,
) -> Booleans:
    """Lay ragged neighbourhoods out as rows and weights, and say which have any weight."""
    filled = np.zeros(len(rows), np.bool_)
    for i in range(len(rows)):
        near, near_squares, count = found[ends[i] :], squares[ends[i] :], ends[i + 1] - ends[i]
        for j in range(rows.shape[1]):
            rows[i, j] = near[j if j < count else 0]
        if shape and rims[i] > 0:
            for j in range(count):
                u = np.sqrt(near_squares[j]) / rims[i]
                if shape == 4:
                    weights[i, j] = np.exp(-0.5 * (sds * u) ** 2)
                elif u < 1:
                    weights[i, j] = (1 - u, 1 - u * u, (1 - u * u * u) ** 3)[shape - 1]
                filled[i] |= weights[i, j] > 0
        # When all k rows lie on the rim, where a taper is 0, none is nearer than another.
        if not filled[i] and count and (shape == 0 or never_empty):
            filled[i] = True
            for j in range(count):
                weights[i, j] = 1.0
    return filled
