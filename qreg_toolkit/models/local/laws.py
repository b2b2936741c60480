"""The empirical distributions of neighbourhoods, evaluated without holding them all."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ...arguments import Floats, Integers
from ...distributions import Blockwise, Distribution, Empirical
from ...distributions.quadrature import Rule
from ...solvers.neighbours import Batch, Neighbours, Places, SortedRows, Window


class SlidingWindows(Distribution):
    """Equal weights on runs of sorted rows, none of them empty."""

    support_kind = "discrete"
    _per_row = ("queries",)

    def __init__(self, line: SortedRows, queries: Places, window: Window) -> None:
        self.line, self.queries, self.window, self._n_rows = line, queries, window, len(queries)

    def _answer(self, question: str, values: Floats) -> Floats:
        arguments = np.broadcast_to(values, (len(values), len(self))).T
        shared = len(self.queries) != len(self)
        queries = self.queries[np.zeros(len(self), np.int64)] if shared else self.queries
        return self.line.answer(question, queries, self.window, arguments).T

    def _cdf(self, y: Floats) -> Floats:
        return self._answer("cdf", y)

    def _cdf_below(self, y: Floats) -> Floats:
        return self._answer("cdf_below", y)

    def _ppf(self, u: Floats) -> Floats:
        return self._answer("ppf", u)

    def _crps(self, y: Floats) -> Floats:
        return self._answer("crps", y)

    def _mass(self, y: Floats) -> Floats:
        return self._cdf(y) - self._cdf_below(y)

    def _log_likelihood(self, y: Floats) -> Floats:
        return np.log(self._mass(y))

    def _support(self) -> tuple[Any, Any]:
        low, high = self._ppf(np.array([[0.0], [1.0]]))
        return low, high

    def _mean(self) -> Floats:
        return self.line.moments(self.queries, self.window)[:, 0]

    def _var(self) -> Floats:
        return self.line.moments(self.queries, self.window)[:, 1]

    def _rule(self, *cuts: Floats) -> Rule:
        first, past, skip = self.line.runs(self.queries, self.window).T[:, :, None]
        places = first + np.arange((past - first).max())
        weights = (places < past) & (places != skip)
        return Empirical(self.line.y[np.minimum(places, past - 1)], weights)._rule(*cuts)

    def _block_shape(self) -> tuple[int, int]:
        # A sweep passes over the fitted rows once, however many queries it serves.
        rows = max(1 << 20, len(self.line.y))
        return rows, 4 * rows


class Neighbourhoods(Blockwise):
    """Kernel weights on the rows near each query, none of them empty."""

    def __init__(self, neighbours: Neighbours, y: Floats, queries: Places, window: Window) -> None:
        self.neighbours, self.y, self.queries, self.window = neighbours, y, queries, window
        super().__init__(len(queries), self._padded, block_rows=1 << 17, support_kind="discrete")

    def _ready(self) -> Distribution:
        return self

    def _queries(self) -> Places:
        return self.queries[np.broadcast_to(self.positions, len(self))]

    def _empirical(self, batch: Batch) -> Empirical:
        equal = (batch.weights == 1).all()
        return Empirical(self.y[batch.rows], None if equal else batch.weights)

    def _padded(self, positions: Integers) -> Empirical:
        queries = self.queries[positions]
        batches = list(self.neighbours.batches(queries, self.window, slice(0, len(queries))))
        values, weights = np.zeros((2, len(queries), max(b.rows.shape[1] for b in batches)))
        for batch in batches:
            values[batch.queries] = self.y[batch.rows[:, :1]]
            cells = batch.queries, slice(batch.rows.shape[1])
            values[cells], weights[cells] = self.y[batch.rows], batch.weights
        return Empirical(values, weights)

    def _apply(self, work: Callable[[Distribution, Any], Any], n_lines: int) -> Floats:
        """Put a question that all rows share, once for each different query."""
        queries, inverse = self._queries().distinct()

        def answer(batch: Batch) -> Floats:
            with np.errstate(all="ignore"):
                lines = work(self._empirical(batch), batch.queries)
            return np.broadcast_to(lines, (n_lines, len(batch.queries))).T

        return self.neighbours.map(answer, queries, self.window, (n_lines,))[inverse].T

    def _guarded(self, method: str, values: Floats) -> Floats:
        """Give each different query one distribution, and the values of its rows as extra lines."""
        if values.shape[-1] == 1:
            return super()._guarded(method, values)
        queries, inverse = self._queries().distinct()
        sharers, counts = np.argsort(inverse), np.bincount(inverse)
        firsts, answers = np.cumsum(counts) - counts, np.full(values.shape, np.nan)
        by_count = np.argsort(counts, kind="stable")

        def answer(batch: Batch) -> None:
            laws, asked = self._empirical(batch), by_count[batch.queries]
            ends = np.flatnonzero(np.diff(counts[asked], prepend=0, append=0))
            for start, stop in pairwise(ends):
                rows = sharers[firsts[asked[start:stop]] + np.arange(counts[asked[start]])[:, None]]
                lines = values[:, rows].reshape(-1, stop - start)
                with np.errstate(all="ignore"):
                    lines = laws._take(slice(start, stop))._guarded(method, lines)
                answers[:, rows] = lines.reshape(len(values), *rows.shape)

        self.neighbours.visit(answer, queries[by_count], self.window)
        return answers
