"""The long-step simplex that finds an optimal vertex of the check loss.

A pivot follows the steepest edge of the basis downhill, past as many rows as still lower the loss,
and the row at which it stops joins the basis (Barrodale and Roberts 1973; Koenker and d'Orey 1987).
A vertex is optimal when no edge descends, which says that its dual values lie in [q − 1, q].
"""

from __future__ import annotations

import numpy as np

from ...arguments import Floats, Integers
from ...compiled import kernel, vector_kernel
from .basis import (
    FREE,
    dot_row,
    exchange,
    find_lifts,
    invert_basis,
    inverts,
    missed_by,
    move_to_basis,
)
from .kernels import add_weighted_rows, subtract_product

OPTIMAL, UNBOUNDED, OUT_OF_PIVOTS, UNSETTLED = range(4)

# Beyond this many columns an inversion costs enough to be avoided, or left to LAPACK.
COSTLY_INVERSE = 32

_ROUNDS = 16
_ROUNDING = 4e-16


@kernel
def walk(
    columns: Floats,
    endog: Floats,
    weights: Floats,
    levels: Floats,
    outside: Floats,
    low: Floats,
    flat: float,
    noise: float,
    pivots: int,
    paused: int,
    sides: Floats,
    gaps: Floats,
    edges: Floats,
    bases: Integers,
    points: Floats,
) -> tuple[int, int, int]:
    """Minimise the check loss plus ``outside @ point`` at each level in turn.

    Each round inverts the basis afresh, or checks the inverse that it has. It recomputes the true
    residuals and pushes them away from zero by tiny random amounts, so that ties cannot stall the
    pivots that follow. Only a round that needs no pivot ends a level, so no answer rests on the
    push or on accumulated rounding.

    Parameters
    ----------
    columns : ndarray, p × n
        The transposed design, roughly orthonormal.
    low : ndarray, p
        Among equal optima, the one with the least ``low @ point`` is taken.
    flat : float
        The rounding error of the gradient: an edge that is less steep counts as level.
    noise : float
        The size of any fit that was subtracted from `endog`, which sets its rounding error.
    pivots : int
        The most pivots to make in this call.
    paused : int
        The round in which the last call ran out of pivots, or −1. It goes on with the same push,
        because a new one would undo its progress among ties.
    sides : ndarray, n
        In and out: +1 for a row above the fit, −1 below, 0 in the basis or unknown. This settles
        the dual value of a row that lies on the fit without being in the basis.
    gaps : ndarray, n
        Out, and in after a pause: each row's pushed distance from the fit.
    edges : ndarray, p × p
        In and out: the inverse of the basis, which is checked before use.
    bases, points : ndarray, levels × p
        Out: each level's basis and coefficients. In: the first row of each is the start.

    Returns
    -------
    status, finished, round : int
        Why the walk ended, the number of levels that are optimal, and the last round begun.
    """
    p, n = columns.shape
    gradient, dither = np.empty(p), _dither(n)
    for level in range(len(levels)):
        basis, point = bases[level], points[level]
        for j in range(p if level else 0):
            basis[j], point[j] = bases[level - 1, j], points[level - 1, j]
        for attempt in range(max(paused, 0), _ROUNDS + 1):
            if attempt == _ROUNDS:
                return UNSETTLED, level, attempt
            kept = p > COSTLY_INVERSE and attempt < 2 and inverts(columns, basis, edges, dither)
            if not kept:
                invert_basis(columns, basis, edges)
            if paused < 0:
                move_to_basis(columns, endog, basis, edges, point)
                _measure_gaps(columns, endog, basis, point, dither, attempt, noise, sides, gaps)
            _set_gradient(columns, weights, sides, levels[level], outside, gradient)
            if kept:
                # Refining the dual values stops a worn inverse from tilting a level edge.
                missed = missed_by(columns, basis, edges, gradient)
                for k in range(p):
                    gradient[k] += missed[k]
            # Late rounds accept any optimum, in case rounding has the tie-break going in circles.
            prefer = low if attempt < _ROUNDS // 2 else np.zeros(p)
            status, made = _descend(
                columns, weights, prefer, flat, pivots, basis, edges, point, gradient, sides, gaps
            )
            if status != OPTIMAL:
                return status, level, attempt
            if made == 0 and paused < 0:
                break
            pivots, paused = pivots - made, -1
    return OPTIMAL, len(levels), -1


@kernel
def _dither(n: int) -> Floats:
    """Return fixed pseudo-random numbers in [1, 2), by Marsaglia's xorshift."""
    values, state = np.empty(n), np.uint64(88172645463325252)
    for i in range(n):
        state ^= state << np.uint64(13)
        state ^= state >> np.uint64(7)
        state ^= state << np.uint64(17)
        values[i] = 1 + np.int64(state >> np.uint64(12)) * 2.0**-52
    return values


@vector_kernel
def _measure_gaps(
    columns: Floats,
    endog: Floats,
    basis: Integers,
    point: Floats,
    dither: Floats,
    attempt: int,
    noise: float,
    sides: Floats,
    gaps: Floats,
) -> None:
    """Set each row's side and pushed distance. A row within rounding of the fit keeps its side."""
    n, size, push, rounding = len(endog), noise, 1e-9, _ROUNDING
    for _ in range(attempt):
        push, rounding = push * 1e-3, min(rounding * 8, 1e-11)
    for value in point:
        size += abs(value)
    for i in range(n):
        gaps[i] = endog[i]
    subtract_product(columns, 0, point, gaps)
    least = 1e-4 * size if size > 0 else 1e-240
    for i in range(n):
        on_fit = abs(gaps[i]) <= rounding * (abs(endog[i]) + size)
        known = sides[i] if sides[i] != 0 else 1.0
        sides[i] = known if on_fit else (1.0 if gaps[i] > 0 else -1.0)
        gap = 0.0 if on_fit else abs(gaps[i])
        gaps[i] = gap + push * dither[i] * (gap + least)
    for i in basis:
        if i != FREE:
            sides[i], gaps[i] = 0.0, 0.0


@kernel
def _set_gradient(
    columns: Floats, weights: Floats, sides: Floats, q: float, outside: Floats, gradient: Floats
) -> None:
    """Set the gradient of the loss, counting the basis rows as above the fit."""
    slopes = np.empty(len(weights))
    for i in range(len(weights)):
        slopes[i] = weights[i] * (1 - q if sides[i] < 0 else -q)
    for k in range(len(gradient)):
        gradient[k] = outside[k]
    add_weighted_rows(columns, 0, slopes, gradient)


@vector_kernel
def _choose_edge(
    weights: Floats, basis: Integers, edges: Floats, gradient: Floats, flat: float, low: Floats
) -> tuple[int, float, float, float]:
    """Return the place, sign, slope and length of the edge to follow; FREE if there is none.

    Free places go first, then the steepest descent, then level edges that lower ``low @ point``.
    A descent is twice as steep as any level edge, so that rounding cannot call the way back level.
    """
    chosen, best = (FREE, 0.0, 0.0, 0.0), (0, 0.0)
    for j in range(len(basis)):
        rise, length = 0.0, 0.0
        for k in range(len(basis)):
            rise += edges[j, k] * gradient[k]
            length += edges[j, k] * edges[j, k]
        length = np.sqrt(length)
        for sign in (1.0, -1.0):
            slope = sign * rise + (weights[basis[j]] if sign > 0 and basis[j] != FREE else 0.0)
            steepness = -slope / length
            if basis[j] == FREE:
                rank = 3
            elif steepness > 2 * flat:
                rank = 2
            elif steepness >= -flat and sign * dot_row(edges, j, low) < -1e-11 * length:
                rank = 1
            else:
                continue
            if rank > best[0] or (rank == best[0] and steepness > best[1]):
                chosen, best = (j, sign, slope, length), (rank, steepness)
    return chosen


@kernel
def _first_crossings(
    gaps: Floats,
    speeds: Floats,
    weights: Floats,
    needed: float,
    slowest: float,
    heap: Integers,
    times: Floats,
) -> int:
    """Find the first rows met along an edge whose crossings raise the slope by `needed`.

    They are left in a heap with the last on top. Returns their number, or 0 if all rows together
    are not enough. Once the heap suffices, a row costs one comparison unless it comes sooner.
    """
    size, gained, horizon = 0, 0.0, np.inf
    for i in range(len(gaps)):
        if not (gaps[i] < horizon * speeds[i] and speeds[i] > slowest):
            continue
        time, slot = max(gaps[i], 0.0) / speeds[i], size
        while slot > 0 and times[(slot - 1) >> 1] < time:
            heap[slot], times[slot] = heap[(slot - 1) >> 1], times[(slot - 1) >> 1]
            slot = (slot - 1) >> 1
        heap[slot], times[slot] = i, time
        size += 1
        gained += weights[i] * speeds[i]
        while size > 1 and gained - weights[heap[0]] * speeds[heap[0]] >= needed:
            gained -= weights[heap[0]] * speeds[heap[0]]
            size -= 1
            slot, child = 0, 1
            while child < size:
                child += child + 1 < size and times[child + 1] > times[child]
                if times[child] <= times[size]:
                    break
                heap[slot], times[slot] = heap[child], times[child]
                slot, child = child, 2 * child + 1
            heap[slot], times[slot] = heap[size], times[size]
        if gained >= needed:
            horizon = times[0]
    return size if gained >= needed else 0


@kernel
def _descend(
    columns: Floats,
    weights: Floats,
    low: Floats,
    flat: float,
    pivots: int,
    basis: Integers,
    edges: Floats,
    point: Floats,
    gradient: Floats,
    sides: Floats,
    gaps: Floats,
) -> tuple[int, int]:
    """Pivot until no edge descends; return the status and the number of pivots."""
    p, n = columns.shape
    speeds, heap, times = np.empty(n), np.empty(n, np.int64), np.empty(n)
    backward, lifts = np.empty(p), np.empty(p)
    for made in range(pivots):
        place, sign, slope, length = _choose_edge(weights, basis, edges, gradient, flat, low)
        if place == FREE:
            return OPTIMAL, made
        for k in range(p):
            # Dropping what is only rounding lets the product skip most columns of dummies.
            backward[k] = -sign * edges[place, k] * (abs(edges[place, k]) > 1e-16 * length)
        for i in range(n):
            speeds[i] = 0.0
        subtract_product(columns, 0, backward, speeds)
        for i in range(n):
            speeds[i] *= sides[i]
        needed, slowest = -slope - flat * length, 1e-13 * length
        count = _first_crossings(gaps, speeds, weights, needed, slowest, heap, times)
        if count == 0:
            return UNBOUNDED, made
        entering, leaving, time = heap[0], basis[place], times[0]
        for i in range(n):
            gaps[i] -= time * speeds[i]
        if leaving != FREE:
            # The leaving row counted as above the fit; it has crossed if the fit rose.
            sides[leaving], gaps[leaving], heap[count] = 1.0, -sign * time, leaving
            count += sign > 0
        for i in heap[:count]:
            change = 0.0 if i == entering and sides[i] > 0 else sides[i] * weights[i]
            for k in range(p):
                gradient[k] += change * columns[k, i]
            sides[i], gaps[i] = -sides[i], abs(gaps[i])
        sides[entering], gaps[entering], basis[place] = 0.0, 0.0, entering
        for k in range(p):
            point[k] -= time * backward[k]
        find_lifts(columns, entering, edges, lifts)
        exchange(edges, place, lifts)
    return OUT_OF_PIVOTS, pivots
