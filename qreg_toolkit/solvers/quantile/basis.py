"""The simplex's basis and its inverse.

A vertex is a fit through p rows, the basis. Row j of `edges` is the direction that lifts the fit
by one at the basis row j and leaves it on the others.
"""

from __future__ import annotations

import numpy as np

from ...arguments import Floats, Integers
from ...compiled import kernel, vector_kernel

FREE = -1  # A place in the basis that no row holds yet.


@vector_kernel
def dot_row(matrix: Floats, row: int, vector: Floats) -> float:
    """Return ``matrix[row] @ vector``."""
    total = 0.0
    for k in range(len(vector)):
        total += matrix[row, k] * vector[k]
    return total


@vector_kernel
def find_lifts(columns: Floats, i: int | np.int64, edges: Floats, lifts: Floats) -> float:
    """Set how far each edge lifts the fit at row `i`, and return that row's size."""
    p = len(lifts)
    row, used, count, size = np.empty(p), np.empty(p, np.int64), 0, 0.0
    for k in range(p):
        row[k], used[count] = columns[k, i], k
        count += row[k] != 0
        size += abs(row[k])
    for j in range(p):
        lifts[j] = 0.0 if 8 * count < p else dot_row(edges, j, row)
        for k in range(count if 8 * count < p else 0):
            lifts[j] += edges[j, used[k]] * row[used[k]]
    return size


@vector_kernel
def exchange(edges: Floats, place: int, lifts: Floats) -> None:
    """Update the edges for the row with these lifts taking `place` in the basis."""
    p = len(lifts)
    scale, pivot = 1 / lifts[place], edges[place]
    for k in range(p):
        pivot[k] *= scale
    for j in range(p):
        lift = lifts[j]
        for k in range(p if j != place and lift != 0 else 0):
            edges[j, k] -= lift * pivot[k]


@kernel
def missed_by(columns: Floats, basis: Integers, edges: Floats, vector: Floats) -> Floats:
    """Return what is left of `vector` when `edges` writes it as a sum of the basis rows."""
    p = len(basis)
    duals, missed = np.empty(p), np.empty(p)
    for j in range(p):
        duals[j] = dot_row(edges, j, vector)
    for k in range(p):
        left = vector[k]
        for j in range(p):
            left -= duals[j] * columns[k, basis[j]]
        missed[k] = left
    return missed


@kernel
def inverts(columns: Floats, basis: Integers, edges: Floats, probe: Floats) -> bool:
    """Tell whether `edges` inverts a full basis nearly as well as a fresh inversion would."""
    for i in basis:
        if i == FREE:
            return False
    close = True
    for error in missed_by(columns, basis, edges, probe[: len(basis)]):
        close &= abs(error) < 2e-14 * len(basis)
    return close


@kernel
def invert_basis(columns: Floats, basis: Integers, edges: Floats) -> None:
    """Rebuild the edges with pivoting. A row that the others explain loses its place."""
    p = len(basis)
    given, lifts = np.empty(p, np.int64), np.empty(p)
    for j in range(p):
        given[j], basis[j] = basis[j], FREE
        for k in range(p):
            edges[j, k] = j == k
    for i in given:
        if i == FREE:
            continue
        place, largest = FREE, 1e-14 * find_lifts(columns, i, edges, lifts)
        for j in range(p):
            if basis[j] == FREE and abs(lifts[j]) > largest:
                place, largest = j, abs(lifts[j])
        if place != FREE:
            exchange(edges, place, lifts)
            basis[place] = i


@kernel
def move_to_basis(
    columns: Floats, endog: Floats, basis: Integers, edges: Floats, point: Floats
) -> None:
    """Move `point` until its fit passes through the basis rows."""
    p = len(basis)
    rows, lifts, free = np.empty((p, p)), np.empty(p), 0
    for j in range(p):
        free += basis[j] == FREE
        for k in range(0 if basis[j] == FREE else p):
            rows[j, k] = columns[k, basis[j]]
    # A full basis fixes the point, and starting from zero leaves no trace of the way there.
    for j in range(0 if free else p):
        point[j] = 0.0
    for _ in range(3):
        for j in range(p):
            lifts[j] = 0.0 if basis[j] == FREE else endog[basis[j]] - dot_row(rows, j, point)
        for j in range(p):
            for k in range(p):
                point[k] += lifts[j] * edges[j, k]
