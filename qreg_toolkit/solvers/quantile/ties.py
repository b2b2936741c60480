"""Fits that pass through a heap of tied responses, such as the median of small counts.

The heap stalls Newton's method, and a band would have to hold all of it. Jitter spreads the heap,
and a basis that is optimal with it stays optimal if taking it away moves no row across the fit.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...arguments import Floats, Integers
from ..blocks import Block, total
from .band import BandSolver
from .descent import descend
from .metric import count_crossed

_ATTEMPTS = 4


class Vertex(NamedTuple):
    """An optimal point and its basis.

    If jitter found it, `jittered` is the solver with that jitter and its own optimum. A
    neighbouring level probably lies in the same heap, and starts from there.
    """

    point: Floats
    ids: Integers
    jittered: tuple[BandSolver, Floats] | None = None


def is_tied(solver: BandSolver, point: Floats) -> bool:
    """Tell whether one response is common, or this fit passes through a band's worth of rows."""
    counts = np.unique(solver.pilot_endog, return_counts=True)[1]
    return counts.max() >= max(5, counts.sum() / 100) or solver.is_in_heap(point)


def solve_tied(solver: BandSolver, q: float, point: Floats) -> Vertex:
    """Return the optimal vertex. Jitter finds it, or else a point from which to finish."""
    spread = np.abs(solver.pilot_endog - solver.pilot_exog @ point).mean() / 2
    spread = max(spread, 1e-6 * np.abs(solver.pilot_endog).max()) or 1.0
    before = np.empty(0)
    for _ in range(_ATTEMPTS):
        smooth = solver.on(solver.source.derive(_jitter, spread))
        jittered, exact, ids, crossed = _through_jitter(solver, smooth, q, point)
        if not crossed:
            return Vertex(exact, ids, (smooth, jittered))
        if not is_tied(solver, exact):
            point = jittered
            break
        # Once the vertex has settled, the rows that cross are in proportion to the jitter.
        shrink = 10 * crossed if np.array_equal(exact, before) else 10
        point, spread, before = exact + (jittered - exact) / shrink, spread / shrink, exact
    return Vertex(*solver.finish(q, solver.scan(point, q, solver.size), None))


def solve_beside(solver: BandSolver, q: float, neighbour: Vertex | None) -> Vertex | None:
    """Return the optimal vertex, if the jitter that served a neighbouring level serves this one."""
    if neighbour is None or neighbour.jittered is None:
        return None
    smooth, point = neighbour.jittered
    jittered, exact, ids, crossed = _through_jitter(solver, smooth, q, point)
    return None if crossed else Vertex(exact, ids, (smooth, jittered))


def _through_jitter(
    solver: BandSolver, smooth: BandSolver, q: float, point: Floats
) -> tuple[Floats, Floats, Integers, int]:
    """Return the optimum with jitter, its basis's point without, that basis, and who crossed."""
    point, step = smooth.shifted(point, q), None
    if solver.is_penalised:
        scan = smooth.scan(descend(smooth, q, point), q, smooth.size)
    else:
        scan, step = smooth.approach(q, point, persist=True)
    jittered, ids = smooth.finish(q, scan, step)
    exact = solver.through(ids)
    rounding = 1e-14 * solver.metric.length(exact)
    crossed = total(smooth.source, count_crossed, "unjittered", exact, jittered, rounding)
    return jittered, exact, ids, crossed


def _jitter(block: Block, spread: float) -> dict[str, Floats]:
    noise = np.random.default_rng(block.origin + block.start).uniform(-0.5, 0.5, len(block))
    return {"endog": block["endog"] + spread * noise, "unjittered": block["endog"]}
