"""Equal-weight windows along one sorted predictor, at O(log k) a query instead of O(k).

A window is a run of the sorted rows. Means and variances merge a few precomputed runs. For order
statistics the window slides from query to query, and a wide tree counts the ranks inside it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...arguments import Booleans, Floats, Integers
from ...compiled import kernel
from ...parallel import parallel_map, row_slices
from .places import Places, Window
from .tree import ROUNDING

QUESTIONS = ("ppf", "cdf", "cdf_below", "crps")
# One sweep covers about this many rows, so that its tree stays in the cache, or a few windows.
SWEEP_ROWS = 1 << 14
SWEEP_ANSWERS = 1 << 20
# Threads take queries in chunks, and a sweep may begin at every so many.
_CHUNK, _STRIDE = 1 << 13, 16
# Node v of that tree sums nodes 8v to 8v + 7. It is shallow, since rows come and go so often.
_BITS, _FAN_OUT = 3, 8


@dataclass(frozen=True)
class SortedRows:
    """Fitted rows in order of group, then of their one coordinate."""

    x: Floats
    y: Floats
    order: Integers
    group_starts: Integers

    @classmethod
    def of(cls, places: Places, y: Floats) -> Self:
        (ordered, order), sizes = places.sorted, np.bincount(places.groups)
        return cls(ordered.points.ravel(), y.take(order), order, np.append(0, np.cumsum(sizes)))

    def runs(self, queries: Places, window: Window) -> Integers:
        """Return queries × (first place, past the last place, the place to skip or −1)."""
        runs = np.full((len(queries), 3), -1)
        if (own := queries.skip >= 0).any():
            runs[own, 2] = self._place_of_row[queries.skip[own]]
        at = np.ascontiguousarray(queries.points[:, 0])
        limits = min(window.k or 0, len(self.x)), float(window.radius)

        def find(part: slice) -> None:
            asked = at[part], queries.groups[part]
            _find_runs(self.x, self.group_starts, *asked, *limits, runs[part])

        parallel_map(find, row_slices(len(queries), _CHUNK))
        return runs

    def filled(self, queries: Places, window: Window) -> Booleans:
        """Say which queries have any row in their run."""
        queries, order = queries.sorted
        filled = np.empty(len(queries), np.bool_)
        filled[order] = run_sizes(self.runs(queries, window)) > 0
        return filled

    def moments(self, queries: Places, window: Window) -> Floats:
        """Return queries × (mean, variance, size), with NaN for the moments of an empty run."""
        queries, order = queries.sorted
        moments, merged = np.empty((len(queries), 3)), self._merged

        def merge(part: slice) -> None:
            _run_moments(merged, self.runs(queries[part], window), order[part], moments)

        parallel_map(merge, row_slices(len(queries), _CHUNK))
        return moments

    def answer(self, question: str, queries: Places, window: Window, arguments: Floats) -> Floats:
        """Answer one of `QUESTIONS` at queries × arguments, with NaN for an empty run."""
        queries, order = queries.sorted
        answers, some = np.empty(arguments.shape), np.arange(0, len(queries), _STRIDE)
        marks = self.runs(queries[some], window)
        span = max(SWEEP_ROWS, 4 * int(run_sizes(marks).max(initial=0)))
        sweeps = marks[:, 0] // span + some * arguments.shape[1] // SWEEP_ANSWERS
        bounds = np.append(some[np.diff(sweeps, prepend=-1) != 0], len(queries))

        def sweep(part: slice) -> None:
            runs = self.runs(queries[part], window)
            values = _covered(self.y, runs)
            by_value = np.argsort(values)
            asked = np.ascontiguousarray(arguments[order[part]], np.float64)
            _sweep(values[by_value], by_value, runs, QUESTIONS.index(question), asked)
            answers[order[part]] = asked

        parallel_map(sweep, map(slice, bounds[:-1], bounds[1:]))
        return answers

    @cached_property
    def _place_of_row(self) -> Integers:
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return places

    @cached_property
    def _merged(self) -> Floats:
        """Mean and sum of squares of runs of 1, 2, 4, ... rows; running sums would cancel."""
        merged = np.zeros((2 * len(self.y), 2))
        merged[len(self.y) :, 0] = self.y
        _merge_pairs(merged)
        return merged


def run_sizes(runs: Integers) -> Integers:
    return runs[:, 1] - runs[:, 0] - (runs[:, 2] >= 0)


@kernel
def _centre_runs(x: Floats, at: Floats, sizes: Integers, firsts: Integers, lasts: Integers) -> None:
    """Move each of `firsts`, at most to `lasts`, until the run of that size is nearest to `at`.

    A run of size 0 stops at the first x that is not less. All bisect in step, so that none waits
    on the memory or on a mispredicted branch.
    """
    choices, most = np.empty_like(firsts), np.int64(0)
    for i in range(len(at)):
        choices[i] = lasts[i] - firsts[i] + 1
        most = max(most, choices[i])
    while most > 1:
        most -= most >> 1
        for i in range(len(at)):
            half = choices[i] >> 1
            if half:
                left = np.uint64(firsts[i] + half - 1)
                firsts[i] += half * (at[i] - x[left] > x[left + np.uint64(sizes[i])] - at[i])
                choices[i] -= half


@kernel
def _find_runs(
    x: Floats, starts: Integers, at: Floats, groups: Integers, k: int, radius: float, runs: Integers
) -> None:
    n = len(at)
    places, limits = np.zeros((2, n), np.int64), np.zeros((2, n), np.int64)
    sizes, edges = np.zeros(n, np.int64), np.zeros((2, n))
    for i in range(n):
        if groups[i] >= 0:
            start, stop = starts[groups[i]], starts[groups[i] + 1]
            sizes[i] = min(k + (runs[i, 2] >= 0), stop - start) if k else 0
            places[0, i], limits[0, i] = start, stop - sizes[i] if k else start
    _centre_runs(x, at, sizes, places[0], limits[0])
    # Both ends then move out over the rows within reach, which with k are those tied with the last.
    for i in range(n):
        if groups[i] >= 0:
            start, stop = starts[groups[i]], starts[groups[i] + 1]
            first, past, reach = stop, start, radius
            if k:
                first, past = places[0, i], places[0, i] + sizes[i]
                reach = max(at[i] - x[first], x[past - 1] - at[i])
            reach += ROUNDING * (abs(at[i]) + reach)
            low, high = at[i] - reach, at[i] + reach
            places[0, i], limits[0, i] = (
                start if first > start and x[first - 1] >= low else first,
                first,
            )
            places[1, i], limits[1, i] = past, stop if past < stop and x[past] <= high else past
            edges[0, i], edges[1, i], sizes[i] = low, np.nextafter(high, np.inf), 0
    for end in range(2):
        _centre_runs(x, edges[end], sizes, places[end], limits[end])
        for i in range(n):
            runs[i, end] = places[end, i]


@kernel
def _merge_pairs(merged: Floats) -> None:
    sizes = np.ones(len(merged))
    for node in range(len(merged) // 2 - 1, 0, -1):
        left, right = 2 * node, 2 * node + 1
        gap, sizes[node] = merged[right, 0] - merged[left, 0], 2 * sizes[right]
        merged[node, 0] = merged[left, 0] + gap / 2
        merged[node, 1] = merged[left, 1] + merged[right, 1] + gap * gap * sizes[right] / 2


@kernel
def _run_moments(merged: Floats, runs: Integers, rows: Integers, moments: Floats) -> None:
    n = len(merged) // 2
    for i in range(len(runs)):
        first, past, skip = runs[i, 0], runs[i, 1], runs[i, 2]
        count = mean = squares = 0.0
        for low, high in ((first, skip), (max(first, skip + 1), past)):
            low, high, size = low + n, high + n, 1.0
            while low < high:
                for node, used in ((low, low & 1), (high - 1, high & 1)):
                    if used:
                        gap, share = merged[node, 0] - mean, size / (count + size)
                        squares += merged[node, 1] + gap * gap * count * share
                        mean, count = mean + gap * share, count + size
                low, high, size = (low + 1) >> 1, high >> 1, 2 * size
        moments[rows[i], 0] = mean if count else np.nan
        moments[rows[i], 1], moments[rows[i], 2] = squares / count, count


@kernel
def _covered(y: Floats, runs: Integers) -> Floats:
    """Return the responses that lie in any of these rising runs, and renumber the runs to match."""
    # Rounding may start a run a little before an earlier one.
    lowest, least, most = np.empty(len(runs), np.int64), len(y), 0
    for i in range(len(runs) - 1, -1, -1):
        lowest[i] = least = min(least, runs[i, 0])
        most = max(most, runs[i, 1])
    values, count, past = np.empty(most - least), 0, 0
    for i in range(len(runs)):
        for place in range(max(past, lowest[i]), runs[i, 1]):
            values[count] = y[place]
            count += 1
        past = max(past, runs[i, 1])
        for end in range(3):
            runs[i, end] -= past - count
    return values[:count]


@kernel
def _count_below(ordered: Floats, value: float) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@kernel
def _add(tree: Floats, rank: int, amount: float) -> None:
    node = len(tree) // 2 + rank
    while node:
        tree[np.uint64(node)] += amount
        node >>= _BITS


@kernel
def _total_below(tree: Floats, rank: int) -> float:
    node, total = len(tree) // 2 + rank, 0.0
    while node:
        elder = node & (_FAN_OUT - 1)
        for sibling in range(_FAN_OUT):
            total += tree[np.uint64(node - elder + sibling)] * (sibling < elder)
        node >>= _BITS
    return total


@kernel
def _rank_of(counts: Floats, wanted: float) -> int:
    """Return the least rank at which the running count reaches `wanted`."""
    node = 0
    while node < len(counts) // 2:
        node <<= _BITS
        running, passed, below = 0.0, 0, 0.0
        for sibling in range(_FAN_OUT - 1):
            count = counts[np.uint64(node + sibling)]
            running += count
            passed, below = passed + (running < wanted), below + count * (running < wanted)
        node, wanted = node + passed, wanted - below
    return node - len(counts) // 2


@kernel
def _distances(
    counts: Floats, sums: Floats, size: float, whole: float, rank: int, value: float
) -> float:
    """Return Σ|value − y| over `size` values that sum to `whole`; `rank` ranks lie below it."""
    count, total = _total_below(counts, rank), _total_below(sums, rank)
    return value * (2 * count - size) + whole - 2 * total


@kernel
def _sweep(
    ordered: Floats, by_value: Integers, runs: Integers, question: int, asked: Floats
) -> None:
    """Slide through `runs`, and replace each argument in `asked` by its answer."""
    n, nodes = len(ordered), 2 * _FAN_OUT
    while nodes <= 2 * n:
        nodes *= 2
    ranks, counts = np.empty(n, np.int64), np.zeros(nodes)
    sums = np.zeros(nodes if question == 3 else 0)
    for rank in range(n):
        ranks[by_value[rank]] = rank
    centre, size, whole, pair_distances = ordered[n // 2] if n else 0.0, 0.0, 0.0, 0.0
    low = high = 0
    skipped = -1
    for i in range(len(runs)):
        first, past, skip = runs[i, 0], runs[i, 1], runs[i, 2]
        # Put the last skipped row back, move both ends, and take this query's skipped row out.
        for start, stop, change in (
            (max(skipped, 0), skipped + 1, 1.0),
            (high, past, 1.0),
            (first, low, 1.0),
            (past, high, -1.0),
            (low, first, -1.0),
            (max(skip, 0), skip + 1, -1.0),
        ):
            for place in range(start, stop):
                rank = ranks[place]
                if question == 3:
                    value = ordered[rank] - centre
                    pair_distances += change * _distances(counts, sums, size, whole, rank, value)
                    _add(sums, rank, change * value)
                    whole += change * value
                _add(counts, rank, change)
                size += change
        low, high, skipped = first, past, skip
        for j in range(asked.shape[1]):
            argument = asked[i, j]
            if np.isnan(argument) or size == 0:
                asked[i, j] = np.nan
                continue
            if question == 0:
                # The least j with j / size ≥ u, as the CDF itself would round it.
                wanted = np.ceil(argument * size)
                wanted += np.float64(wanted / size < argument) - ((wanted - 1) / size >= argument)
                inside = 0 <= argument <= 1
                asked[i, j] = ordered[_rank_of(counts, max(wanted, 1.0))] if inside else np.nan
                continue
            rank = _count_below(
                ordered, np.nextafter(argument, np.inf) if question == 1 else argument
            )
            if question == 3:
                away = _distances(counts, sums, size, whole, rank, argument - centre)
                asked[i, j] = max(away / size - pair_distances / size**2, 0.0)
            else:
                asked[i, j] = _total_below(counts, rank) / size
