"""The default estimate of H and of the scores' covariance, calibrated for small samples.

Two fits on either side of q enclose a window of rows. A row's density is the chance that it falls
in the window, over the window's height at that row. Where rows are plentiful the chance is read
from the data, as in Powell's sandwich, so the model need not be right. Where they are scarce, as
leverage tells, it is the chance that the model states, as in Hendricks and Koenker's.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ...arguments import Floats
from ...solvers.blocks import Block
from ...solvers.gram import weighted_gram
from .densities import normal_density
from .rows import Process, sum_pieces

# These five were set by simulation, on designs and seeds apart from those of the coverage study.
_HALF_WIDTH = 1.3  # of the window in normal scores, times (n·φ(z))^(−1/5)
_ROWS_BEYOND = 0.6  # the window leaves this many rows per coefficient beyond it
_STRETCH = 1.5  # per unit of leverage: fits lean towards the median, and their distance is noisy
_BORROWED = 0.55  # of the typical height, where the window expects one like row or less
_SCARCE = 4  # with fewer rows than this per coefficient in the window, the model alone counts
# Less reliance on the model than this is none, so that large data need only the window's rows.
_NEGLIGIBLE = 0.02


class Window(NamedTuple):
    """The fits below, at and above the level `q`, and what turns their distance into a sparsity."""

    q: float
    points: Floats
    rounding: float
    chance: float
    per_height: float
    typical_height: float
    stretch: float


def adaptive_parts(process: Process) -> tuple[Floats, Floats]:
    """Return each level's H, and its scores' covariance over q(1 − q), both whitened."""
    source, rank = process.with_leverage, process.whitened.rank
    hessians, meats = np.zeros((2, len(process.levels), rank, rank))
    for k, window in enumerate(_windows(process)):
        if window.typical_height:
            hessians[k], excess = process.whiten(sum_pieces(source, _window_sums, window))
            tail = min(window.q, 1 - window.q)
            meats[k] = (tail**2 * process.score_gram + excess) / (tail * (1 - tail))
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
        for k, *sides in zip(waiting, low, high, below, above, strict=True):
            windows[k] = _window(process, k, *sides)
        waiting = waiting[[not windows[k].typical_height for k in waiting] & (half < 2 * reach)]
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
        stretch=_STRETCH * (leans[1] - leans[0]) / (high - low),
    )


def _window_sums(block: Block, window: Window) -> Floats:
    """Return these rows' part of H, and of the squared scores' excess over their least value."""
    fits, leverage = window.points @ block.exog.T, block["leverage"]
    gaps, heights = block["endog"] - fits, fits[2] - fits[0]
    sides = (gaps > window.rounding).astype(np.int8) - (gaps < -window.rounding)
    # One over the number of rows like this one that the window is expected to hold.
    scarcity = np.minimum(leverage / window.chance, 1)
    reliance = np.clip(_SCARCE * scarcity - _NEGLIGIBLE, 0, 1)
    # Both fits pass through a lone row or a tied group, which then borrows the others' height.
    flat = np.abs(heights) <= window.rounding
    heights[flat], reliance[flat] = window.typical_height, 1
    inside = np.maximum(sides[0] - sides[2], 0) / (2 * window.chance)
    # Borrowing also keeps a height positive where the fits cross. Heights are in typical ones.
    squares = (np.maximum(heights, 0) / window.typical_height) ** 2 + (_BORROWED * scarcity) ** 2
    sparsity = np.sqrt(squares * (1 + window.stretch * leverage))
    sparsity *= window.typical_height * window.per_height
    densities = (reliance + (1 - reliance) * inside) / sparsity
    # The squared score is tail² on the near side and (1 − tail)² beyond.
    weights, tail = block.get("weights", 1.0), min(window.q, 1 - window.q)
    beyond = np.where(sides[1] == 0, tail, sides[1] == (1 if window.q > 0.5 else -1))
    excess = (reliance * tail + (1 - reliance) * beyond) * (1 - 2 * tail)
    return np.array([_gram(block, weights * densities), _gram(block, weights**2 * excess)])


def _gram(block: Block, weights: Floats) -> Floats:
    """Return Σ weight·xxᵀ, reading only the rows that count if they are few."""
    rows = np.flatnonzero(weights)
    if 4 * len(rows) > len(block):
        return weighted_gram(block, weights)
    columns = block.columns.take(rows + block.start, axis=1)
    return (columns * weights[rows]) @ columns.T
