"""The default estimate of H and of the scores' covariance: Powell's sandwich in a local window.

Two fits on either side of q enclose a window of rows. A row in it counts in H by one over the
window's height at that row, and every row counts in the meat by its own squared score. Neither
needs the linear model to be right (Angrist, Chernozhukov and Fernández-Val 2006). What remains
are corrections for small samples, which vanish with leverage.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ...arguments import Floats, Integers
from ...distributions.quadrature import normal_density
from ...solvers.blocks import Block
from ..sandwich import leverages
from .rows import Process

# These six were set by simulation, with other seeds than the coverage study's.
_HALF_WIDTH = 1.3  # of the window in normal scores, times (n·φ(z))^(−1/5)
_ROWS_BEYOND = 0.6  # the window leaves this many rows per coefficient beyond it
_STRETCH = 5.2  # of a squared height, per unit of the row's leverage and of `lean`
_RELIEF = 3.8  # the same for the mean leverage, taken back, as inverting a noisy H adds that much
_BORROWED = 0.37  # of the typical height, where the window expects one like row or less
_SCARCE = 4  # with fewer rows than this per coefficient in the window, the meat is the model's


class Window(NamedTuple):
    """The fits below, at and above the level `q`, and what turns their distance into a sparsity.

    The window should hold the share `chance` of the rows. Fits to few rows lean towards the
    median, which narrows it in proportion to `lean`.
    """

    q: float
    points: Floats
    rounding: float
    chance: float
    per_height: float
    typical_height: float
    lean: float


def adaptive_parts(process: Process, penalised: bool = False) -> tuple[Floats, Floats]:
    """Return each level's H, and its scores' covariance over q(1 − q), both whitened."""
    rank = process.whitened.rank
    hessians, meats = np.zeros((2, len(process.levels), rank, rank))
    mean_leverage = rank / process.n_rows
    relief = 0.6 * _RELIEF if penalised else _RELIEF  # A penalty steadies the inverse.
    for k, window in enumerate(_windows(process)):
        if not window.typical_height:
            continue
        hessian, excess = process.whiten(process.sum(_sum_window, window, process.inverse_gram))
        hessians[k] = hessian * np.sqrt(1 + relief * window.lean * mean_leverage)
        tail = min(window.q, 1 - window.q)
        observed = (tail**2 * process.score_gram + excess) / (tail * (1 - tail))
        reliance = min(_SCARCE * mean_leverage / window.chance, 1)
        meats[k] = reliance * process.score_gram + (1 - reliance) * observed
    return hessians, meats


def _windows(process: Process) -> list[Window]:
    """Fit the sides of each level's window, widening it while tied responses leave it flat."""
    levels, whitened, n = process.levels, process.whitened, process.n_rows
    scores = ndtri(levels)
    reach = -ndtri(min(_ROWS_BEYOND * whitened.rank / n, 0.2))
    halves = np.minimum(_HALF_WIDTH * (n * normal_density(scores)) ** -0.2, reach)
    windows: dict[int, Window] = {}
    waiting = np.arange(len(levels))
    while len(waiting):
        centres, half = scores[waiting], halves[waiting]
        low = np.clip(centres - half, -reach, reach - half)
        high = np.clip(centres + half, half - reach, reach)
        below, above = np.split(process.points_at(ndtr(np.r_[low, high])), 2)
        for k, *sides in zip(waiting.tolist(), low, high, below, above, strict=True):
            windows[k] = _window(process, k, *sides)
        flat = np.array([not windows[k].typical_height for k in waiting.tolist()])
        waiting = waiting[flat & (half < 2 * reach)]
        halves = np.minimum(2 * halves, 2 * reach)
    return list(windows.values())


def _window(
    process: Process, k: int, low: float, high: float, below: Floats, above: Floats
) -> Window:
    q, (height, rounding) = process.levels[k], process.separation(below, above)
    sides = np.array([low, high])
    chances = ndtr(sides)
    leans = (2 * chances - 1) / normal_density(sides)
    return Window(
        q,
        np.array([below, process.points[k], above]),
        rounding,
        chance=chances[1] - chances[0],
        # Differences in the normal score have no bias for normal errors, however wide they are.
        per_height=1 / ((high - low) * float(normal_density(ndtri(q)))),
        typical_height=height,
        lean=(leans[1] - leans[0]) / (high - low),
    )


def _sum_window(block: Block, window: Window, inverse_gram: Floats) -> Floats:
    """Return H, and what the meat has above tail²·J, which at the median is nothing."""
    fits = window.points @ block.exog.T
    gaps = block["endog"] - fits
    sides = (gaps > window.rounding).view(np.int8) - (gaps < -window.rounding)
    hessian = _density_gram(block, window, fits, sides, inverse_gram)
    excess = np.zeros_like(hessian) if window.q == 0.5 else _excess_gram(block, window.q, sides[1])
    return np.array([hessian, excess])


def _density_gram(
    block: Block, window: Window, fits: Floats, sides: Integers, inverse_gram: Floats
) -> Floats:
    # Under a wrong model the fits may cross, and rows between them count on either side of that.
    heights, between = np.abs(fits[2] - fits[0]), np.abs(sides[0] - sides[2])
    rows = np.flatnonzero((between > 0) | (heights <= window.rounding))
    (columns, weights), heights = _take(block, rows), heights[rows]
    # Both fits pass through a lone row or a tied group, which then borrows the others' height.
    flat = heights <= window.rounding
    presence = np.where(flat, 1, between[rows] / (2 * window.chance))
    leverage = leverages(columns.T, inverse_gram, weights)
    squares = np.where(flat, 1, heights / window.typical_height) ** 2
    squares += (_BORROWED * np.minimum(leverage / window.chance, 1)) ** 2
    squares *= 1 + _STRETCH * window.lean * leverage
    sparsities = np.sqrt(squares) * (window.typical_height * window.per_height)
    return (columns * (weights * presence / sparsities)) @ columns.T


def _excess_gram(block: Block, q: float, sides: Integers) -> Floats:
    """A squared score is tail² on the near side, (1 − tail)² beyond, and q(1 − q) on the fit."""
    tail = min(q, 1 - q)
    rows = np.flatnonzero(sides >= 0 if q > 0.5 else sides <= 0)
    columns, weights = _take(block, rows)
    return (columns * (weights**2 * np.where(sides[rows], 1, tail) * (1 - 2 * tail))) @ columns.T


def _take(block: Block, rows: Integers) -> tuple[Floats, Floats | float]:
    """Return these rows of the design, transposed, and their weights."""
    weights = block["weights"][rows] if "weights" in block.arrays else 1.0
    return block.columns.take(rows + block.start, axis=1), weights
