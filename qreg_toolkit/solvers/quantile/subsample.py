"""A second start, for data whose spread varies so much that Newton's method loses its way.

An exact fit to a subsample lies inside the data everywhere, whatever their scale. Its residuals
show where the spread is large, and there the band is made wider, so that it still holds rows.
"""

from __future__ import annotations

import numpy as np

from ...arguments import Floats, Integers
from ..blocks import Block, total
from .band import BandSolver
from .dense import DenseProblem

_BANDS_OF_ROWS = 3
_MOST_WIDENING = 1e4


def restart(solver: BandSolver, q: float, point: Floats) -> tuple[BandSolver, Floats]:
    """Return a solver whose band follows the spread, and a point near the optimum."""
    source, transform = solver.source, solver.whitened.transform
    rate = _BANDS_OF_ROWS * solver.size / total(source, _influence)
    rows = np.concatenate(source.map(_draw, rate), axis=1)
    columns, endog, weights = transform.T @ rows[:-2], rows[-2], rows[-1]
    problem = DenseProblem(columns, endog, weights, solver.tilt @ transform, solver.flat)
    if (found := problem.solve(np.array([q]), point @ solver.whitened.gram @ transform)) is None:
        return solver, point
    optimum = found[0][0]
    sizes = np.abs(endog - optimum @ columns)
    off_fit = sizes > 1e-9 * sizes.mean()
    if off_fit.sum() > len(columns):
        logs = np.log(sizes[off_fit])
        logs -= np.average(logs, weights=weights[off_fit])
        spread = transform @ np.linalg.lstsq(columns.T[off_fit], logs, rcond=1e-8)[0]
        solver = solver.on(source.derive(_widen, spread))
    return solver, transform @ optimum


def _influence(block: Block) -> float:
    return block.weights @ block["reach"]


def _draw(block: Block, rate: float) -> Floats:
    """Draw rows by their influence, so that no rare category is lost."""
    chances = np.minimum(rate * block.weights * block["reach"], 1)
    return draw_rows(block, chances, block["endog"])[1]


def draw_rows(block: Block, chances: Floats, endog: Floats) -> tuple[Integers, Floats]:
    """Keep each row with its chance; return their positions, and the rows as columns.

    Below the design come `endog` and the weight, raised to stand for the rows left out.
    """
    rng = np.random.default_rng([block.origin + block.start, len(block)])
    rows = np.flatnonzero(rng.random(len(block)) < chances)
    exog = block.columns.take(rows + block.start, axis=1)
    return rows, np.vstack([exog, endog[rows], block.weights[rows] / chances[rows]])


def _widen(block: Block, spread: Floats) -> dict[str, Floats]:
    # A reach may grow but never shrink, or it would no longer certify anything.
    return {"reach": block["reach"] * np.exp((block.exog @ spread).clip(0, np.log(_MOST_WIDENING)))}
