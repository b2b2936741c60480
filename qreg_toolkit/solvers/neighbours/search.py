"""The rows near each query, with their kernel weights, in batches of bounded size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arguments import Booleans, Floats, Integers
from ...compiled import kernel
from ...parallel import parallel_map, row_slices
from .places import GAUSSIAN_REACH, GAUSSIAN_REACH_OF_K, KERNELS, Places, Window
from .tree import ROUNDING, Tree, build_tree, search
from .windows import SortedRows

BATCH_CELLS = 1 << 16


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
    def index(self) -> Tree | SortedRows:
        """A tree or, on one numeric predictor, the rows in order; their response is not used."""
        if self.caps.tolist() == [np.inf]:
            return SortedRows.of(self.places, self.places.points[:, 0])
        return build_tree(self.places.points, self.places.groups, self.caps)

    @cached_property
    def group_sizes(self) -> Integers:
        """The rows of each group, and last the none of group −1."""
        return np.append(np.bincount(self.places.groups), 0)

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

        def answer(batch: Batch) -> None:
            answers[batch.queries] = function(batch)

        self.visit(answer, queries, window, chunk)
        return answers

    def visit(
        self, function: Callable[[Batch], None], queries: Places, window: Window, chunk: int = 512
    ) -> None:
        """Call `function` on every batch, sharing chunks of the queries among threads."""
        self.index  # noqa: B018  (built once, before the threads need it)

        def work(part: slice) -> None:
            for batch in self.batches(queries, window, part):
                function(batch)

        parallel_map(work, row_slices(len(queries), chunk))

    def filled(self, queries: Places, window: Window) -> Booleans:
        """Say which queries have a neighbour of positive weight; the nearest one settles it."""
        return self.map(lambda batch: batch.weights[:, 0], queries, replace(window, k=1)) >= 0

    def batches(self, queries: Places, window: Window, part: slice) -> Iterator[Batch]:
        """Yield the neighbourhoods of a part of the queries, in order."""
        index, adaptive = self.index, window.bandwidth is None
        k = min(window.k or 0, len(self.places))
        found, squares = np.empty(2 * BATCH_CELLS, np.int64), np.empty(2 * BATCH_CELLS)
        shape = KERNELS.index(window.kernel)
        sds = GAUSSIAN_REACH_OF_K if adaptive else GAUSSIAN_REACH
        start, radius = part.start, float(window.radius)
        if isinstance(index, SortedRows):
            all_runs = index.runs(queries[part], window)
        while start < part.stop:
            rest = queries[start : part.stop]
            ends, rims = np.zeros(len(rest) + 1, np.int64), np.empty(len(rest))
            out = BATCH_CELLS, found, squares, ends, rims
            if isinstance(index, SortedRows):
                runs = all_runs[start - part.start :]
                done = _list_runs(index.x, index.order, rest.points, runs, radius, *out)
            else:
                done = search(index, rest.points, rest.groups, rest.skip, k, radius, *out)
            if not done:
                found, squares = np.empty(4 * len(found), np.int64), np.empty(4 * len(found))
                continue
            width = np.diff(ends[: done + 1]).max()
            rows, weights = np.empty((done, width), np.int64), np.empty((done, width))
            filled = _weigh(found, squares, ends, rims, shape, sds, adaptive, rows, weights)
            if not filled.all():
                rows, weights = rows[filled], weights[filled]
            if self.weights is not None:
                weights *= self.weights[rows]
            if len(rows):
                yield Batch(start + np.flatnonzero(filled), rows, weights)
            start += done


@kernel
def _list_runs(
    x: Floats,
    order: Integers,
    queries: Floats,
    runs: Integers,
    radius: float,
    most_cells: int,
    found: Integers,
    squares: Floats,
    ends: Integers,
    rims: Floats,
) -> int:
    """Answer as the tree's `search` does, for neighbourhoods that are runs of sorted rows."""
    widest = 1
    for i in range(len(runs)):
        first, past, skip, at = runs[i, 0], runs[i, 1], runs[i, 2], queries[i, 0]
        widest = max(widest, past - first - (skip >= 0))
        if (i + 1) * widest > (most_cells if i else len(found)):
            return i
        end = ends[i]
        for low, high in ((first, skip), (max(first, skip + 1), past)):
            for j in range(high - low):
                place, to = np.uint64(low + j), np.uint64(end + j)
                found[to], squares[to] = order[place], (x[place] - at) ** 2
            end += max(high - low, 0)
        reach = radius
        if radius == np.inf and end > ends[i]:
            reach = max(at - x[first], x[past - 1] - at)
        ends[i + 1], rims[i] = end, reach - ROUNDING * (abs(at) + reach)
    return len(runs)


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
        row, weight, rim, positive = rows[i], weights[i], rims[i], 0
        for j in range(count):
            row[j] = near[j]
        for j in range(count, len(row)):
            row[j], weight[j] = near[0], 0.0
        # The Gaussian has its own loop, as a call to exp would stop the other from vectorising.
        if shape == 4 and rim > 0:
            for j in range(count):
                weight[j] = np.exp(-0.5 * (sds * np.sqrt(near_squares[j]) / rim) ** 2)
                positive += weight[j] > 0
        elif shape and rim > 0:
            for j in range(count):
                u = min(np.sqrt(near_squares[j]) / rim, 1.0)
                tricube = (1 - u * u * u) ** 3
                weight[j] = 1 - u if shape == 1 else 1 - u * u if shape == 2 else tricube
                positive += u < 1
        filled[i] = positive > 0
        # When all k rows lie on the rim, where a taper is 0, none is nearer than another.
        if not filled[i] and count and (shape == 0 or never_empty):
            filled[i] = True
            for j in range(count):
                weight[j] = 1.0
    return filled
