"""An approach to the optimum that, unlike Newton's method, sees the kinks of penalty rows.

Each step solves a sample exactly. It holds every near or heavy row and ever fewer of the distant
ones, with a linear term that gives it the gradient of all rows.
"""

from __future__ import annotations

import numpy as np

from ...arguments import Floats
from ..blocks import Block
from .band import BandSolver
from .dense import DenseProblem
from .subsample import draw_rows

_MOST_STEPS = 24
# A step no longer than this many band widths usually leaves the optimum within the band.
_CLOSE = 10


def descend(solver: BandSolver, q: float, point: Floats) -> Floats:
    """Return a point that is usually within a band's width of the optimum."""
    transform, size = solver.whitened.transform, solver.size
    unit = solver.whitened.total_weight / solver.source.n_rows
    best, least = point, np.inf
    for _ in range(_MOST_STEPS):
        width = solver.width(point, size)
        losses, gradients, parts = zip(
            *solver.source.map(_sample_block, point, q, width / unit), strict=True
        )
        if not (loss := float(sum(losses) + solver.tilt @ point)) < least:
            # The last sample misled, so go back and take a larger one.
            point, least, size = best, np.inf, 2 * size
            continue
        best, least, rows = point, loss, np.concatenate(parts, axis=1)
        columns, noise = transform.T @ rows[:-2], solver.metric.length(point)
        # Far from the optimum, the linear term can outweigh the sample.
        for outside in (sum(gradients, solver.tilt), solver.tilt):
            problem = DenseProblem(
                columns, rows[-2], rows[-1], outside @ transform, solver.flat, noise
            )
            if found := problem.solve(np.array([q])):
                break
        if not found:
            break
        step = transform @ found[0][0]
        point = point + step
        if solver.metric.length(step) <= _CLOSE * width:
            return point
    return best


def _sample_block(
    block: Block, point: Floats, q: float, width: float
) -> tuple[float, Floats, Floats]:
    """Return the loss, the gradient that the sample lacks, and the sample's rows."""
    weights, residuals = block.weights, block["endog"] - block.exog @ point
    with np.errstate(all="ignore"):
        chances = np.fmin(width * weights * block["reach"] / np.abs(residuals), 1)
    rows, sample = draw_rows(block, chances, residuals)
    slopes = weights * ((residuals < 0) - q)
    loss = -slopes @ residuals
    slopes[rows] *= 1 - 1 / chances[rows]
    return loss, slopes @ block.exog, sample
