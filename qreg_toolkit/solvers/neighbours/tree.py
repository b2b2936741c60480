"""A k-d tree that returns every row within a radius, or as near as the k-th nearest.

Library trees keep a heap of exactly k rows, which is slow for large k and cuts through ties.
This one collects candidates in a buffer and tightens its radius by selection.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...arguments import Floats, Integers
from ...compiled import kernel

LEAF_ROWS = 96
# Distances within this share of the coordinates' size differ by rounding alone, so they tie.
ROUNDING = 4e-15


class Tree(NamedTuple):
    """One tree for each group of rows; node g is the root of group g."""

    columns: Floats  # coordinates × rows, in the tree's order
    rows: Integers  # the caller's row at each place
    caps: Floats  # the most that each coordinate can add to a squared distance
    nodes: Integers  # first place, past the last place, first of two children (0 in a leaf)
    boxes: Floats  # nodes × coordinates × (lowest, highest)


def build_tree(points: Floats, groups: Integers, caps: Floats) -> Tree:
    """Index rows × coordinates, apart for each of the groups 0, 1, ..."""
    rows = np.argsort(groups, kind="stable")
    columns = np.ascontiguousarray(points.T[:, rows])
    sizes = np.bincount(groups)
    nodes = np.zeros((len(sizes) + 8 * len(rows) // LEAF_ROWS, 3), np.int64)
    nodes[: len(sizes), 1] = np.cumsum(sizes)
    nodes[: len(sizes), 0] = np.cumsum(sizes) - sizes
    tree = Tree(columns, rows, caps, nodes, np.zeros((len(nodes), len(columns), 2)))
    done, made = 0, len(sizes)
    scratch, places = np.empty(len(rows)), np.empty(len(rows), np.int64)
    while done < made:
        done, made = made, _split_level(tree, done, made, scratch, places)
    return tree


@kernel
def _select(values: Floats, count: int, rank: int) -> float:
    """Return the `rank`-th smallest (from 0) of the first `count` values, overwriting them."""
    while True:
        a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        below = above = 0
        for i in range(count):
            below += values[i] < pivot
            above += values[i] > pivot
        if below <= rank < count - above:
            return pivot
        sign = 1.0 if rank < below else -1.0
        if rank >= below:
            rank -= count - above
        kept = 0
        for i in range(count):
            value = values[i]
            values[np.uint64(kept)] = value
            kept += sign * value < sign * pivot
        count = kept


@kernel
def _split_level(tree: Tree, first: int, past: int, scratch: Floats, places: Integers) -> int:
    """Bound nodes ``first:past`` and halve the large ones; return the new number of nodes."""
    columns, rows, caps, nodes, boxes = tree
    made = past
    for node in range(first, past):
        start, size = nodes[node, 0], nodes[node, 1] - nodes[node, 0]
        widest, extent = 0, 0.0
        for axis in range(len(columns)):
            low, high, column = np.inf, -np.inf, columns[axis, start:]
            for i in range(size):
                low, high = min(low, column[i]), max(high, column[i])
            boxes[node, axis, 0], boxes[node, axis, 1] = low, high
            if min((high - low) ** 2, caps[axis]) > extent:
                widest, extent = axis, min((high - low) ** 2, caps[axis])
        if size <= LEAF_ROWS or extent == 0 or made + 2 > len(nodes):
            continue
        key = columns[widest, start:]
        for i in range(size):
            scratch[i] = key[i]
        pivot = _select(scratch, size, size // 2)
        if pivot == boxes[node, widest, 0]:
            pivot = np.nextafter(pivot, np.inf)
        left, right = 0, size - 1
        for i in range(size):
            lower = key[i] < pivot
            places[i] = left if lower else right
            left, right = left + lower, right - 1 + lower
        for axis in range(len(columns)):
            _permute(columns[axis, start:], places, size, scratch)
        _permute(rows[start:].view(np.float64), places, size, scratch)
        nodes[node, 2] = made
        nodes[made, 0], nodes[made, 1] = start, start + left
        nodes[made + 1, 0], nodes[made + 1, 1] = start + left, start + size
        made += 2
    return made


@kernel
def _permute(values: Floats, places: Integers, size: int, scratch: Floats) -> None:
    for i in range(size):
        scratch[np.uint64(places[i])] = values[i]
    for i in range(size):
        values[i] = scratch[i]


@kernel
def _box_gap(boxes: Floats, node: int, caps: Floats, query: Floats) -> float:
    """Return the squared distance from `query` to a node's box."""
    total = 0.0
    for axis in range(len(query)):
        gap = max(boxes[node, axis, 0] - query[axis], query[axis] - boxes[node, axis, 1], 0.0)
        total += min(gap * gap, caps[axis])
    return total


@kernel
def _keep_within(found: Integers, squares: Floats, count: int, limit: float) -> int:
    kept = 0
    for i in range(count):
        row, square = found[i], squares[i]
        found[np.uint64(kept)], squares[np.uint64(kept)] = row, square
        kept += square <= limit
    return kept


@kernel
def search(
    tree: Tree,
    queries: Floats,
    roots: Integers,
    skip: Integers,
    k: int,
    radius: float,
    most_cells: int,
    found: Integers,
    squares: Floats,
    ends: Integers,
    rims: Floats,
) -> int:
    """Find the neighbours of the first queries, until queries × neighbours passes `most_cells`.

    The neighbours of query i, other than row ``skip[i]``, go to ``found[ends[i]:ends[i + 1]]``, and
    their squared distances to `squares`. Those beyond ``rims[i]`` lie on the window's very edge.
    A root of −1 has no rows. Returns the number of queries answered, which is 0 if the first
    needs more room.
    """
    columns, rows, caps, nodes, boxes = tree
    scratch, stack = np.empty(len(found)), np.empty(len(nodes) + 1, np.int64)
    gaps, widest = np.empty(len(stack)), 1
    for i in range(len(queries)):
        query, own, extent = queries[i], skip[i], 0.0
        for axis in range(len(query)):
            extent += abs(query[axis])
        near, near_squares = found[ends[i] :], squares[ends[i] :]
        reach, count, full = radius, 0, k
        limit = (reach + ROUNDING * (extent + reach)) ** 2
        stack[0], gaps[0], depth = roots[i], 0.0, int(roots[i] >= 0)
        while depth:
            depth -= 1
            node = stack[depth]
            child = nodes[node, 2]
            inside = gaps[depth] <= limit
            if inside and child:
                left = _box_gap(boxes, child, caps, query)
                right = _box_gap(boxes, child + 1, caps, query)
                stack[depth], stack[depth + 1] = child + (left <= right), child + (left > right)
                gaps[depth], gaps[depth + 1] = max(left, right), min(left, right)
                depth += 2
            elif inside:
                start, size = np.uint64(nodes[node, 0]), np.uint64(nodes[node, 1] - nodes[node, 0])
                if count + np.int64(size) > len(near):
                    return i
                for j in range(size):
                    scratch[j] = 0.0
                for axis in range(len(query)):
                    at, cap = query[axis], caps[axis]
                    for j in range(size):
                        square = (columns[axis, start + j] - at) ** 2
                        scratch[j] += square if square < cap else cap
                for j in range(size):
                    row, square = rows[start + j], scratch[j]
                    near[np.uint64(count)], near_squares[np.uint64(count)] = row, square
                    count += (square <= limit) & (row != own)
            if k and count and (count >= full or depth == 0):
                for j in range(count):
                    scratch[j] = near_squares[j]
                reach = np.sqrt(_select(scratch, count, min(k, count) - 1))
                limit = (reach + ROUNDING * (extent + reach)) ** 2
                count = _keep_within(near, near_squares, count, limit)
                full = 2 * count
        widest = max(widest, count)
        if i and (i + 1) * widest > most_cells:
            return i
        if radius < np.inf:
            reach = radius
        ends[i + 1], rims[i] = ends[i] + count, reach - ROUNDING * (extent + reach)
    return len(queries)
