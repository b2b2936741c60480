"""Fits that pass through a heap of tied responses, such as the median of small counts.

The heap stalls Newton's method, and a band would have to hold all of it. Jitter spreads the heap,
and a basis that is optimal with it stays optimal if taking it away moves no row across the fit.
"""

from __future__ import annotations

import numpy as np

from ...arguments import Floats, Integers
from ..blocks import Block, total
from .band import BandSolver
from .metric import count_crossed

_ATTEMPTS = 4


def solve_tied(solver: BandSolver, q: float, point: Floats) -> tuple[Floats, Integers] | None:
    """Return the optimal point and its basis, or None if jitter does not find them."""
    counts = np.unique(solver.pilot_endog, return_counts=True)[1]
    if counts.max() < max(5, counts.sum() / 100):
        return None
    spread = np.abs(solver.pilot_endog - solver.pilot_exog @ point).mean() / 2
    spread = max(spread, 1e-6 * np.abs(solver.pilot_endog).max()) or 1.0
    before = np.empty(0)
    for _ in range(_ATTEMPTS):
        smooth = solver.on(solver.source.derive(_jitter, spread))
        jittered, ids = smooth.finish(
            q, *smooth.approach(q, smooth.shifted(point, q), persist=True)
        )
        exact = solver.through(ids)
        rounding = 1e-14 * solver.metric.length(exact)
        crossed = total(smooth.source, count_crossed, "unjittered", exact, jittered, rounding)
        if not crossed:
            return exact, ids
        # Once the vertex has settled, the rows that cross are in proportion to the jitter.
        shrink = 10 * crossed if np.array_equal(exact, before) else 10
        point, spread, before = exact + (jittered - exact) / shrink, spread / shrink, exact
    return None


def _jitter(block: Block, spread: float) -> dict[str, Floats]:
    noise = np.random.default_rng(block.origin + block.start).uniform(-0.5, 0.5, len(block))
    return {"endog": block["endog"] + spread * noise, "unjittered": block["endog"]}
