"""The default estimate of H and of the scores' covariance, calibrated for small samples.

Two fits on either side of q enclose a window of rows. A row's density is the chance that it falls
in the window, over the window's height at that row. Where rows are plentiful the chance is read
from the data, as in Powell's sandwich, so the model need not be right. Where they are scarce, as
leverage tells, it is the chance that the model states, as in Hendricks and Koenker's, unless the
row lies so many heights from the fit that the model is plainly wrong about it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ...arguments import Floats, Integers
from ...distributions.quadrature import normal_density
from ...solvers.blocks import Block
from ...solvers.gram import quadratic_forms
from .rows import Process, sum_pieces

# These seven were set by simulation, with other seeds than the coverage study's.
_HALF_WIDTH = 1.3  # of the window in normal scores, times (n·φ(z))^(−1/5)
_ROWS_BEYOND = 0.6  # the window leaves this many rows per coefficient beyond it
_STRETCH = 1.2  # per unit of leverage, as fits lean towards the median
_NOISE = 1.5  # times a height's variance is added to its square, at rows of high leverage
_BORROWED = 0.55  # of the typical height, where the window expects one like row or less
_SCARCE = 4  # with fewer rows than this per coefficient in the window, the model alone counts
_PLAUSIBLE = 2  # a row this many local standard deviations away counts half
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
    spread: float
    stretch: float


def adaptive_parts(process: Process) -> tuple[Floats, Floats]:
    """Return each level's H, and its scores' covariance over q(1 − q), both whitened."""
    whitened, source = process.whitened, process.with_leverage
    hessians, meats = np.zeros((2, len(process.levels), whitened.rank, whitened.rank))
    mean_leverage = whitened.rank / process.n_rows
    for k, window in enumerate(_windows(process)):
        if not window.typical_height:
            continue
        *grams, plausible = sum_pieces(source, _first_sums, window)
        squares, excess = process.whiten(np.array(grams))
        # The sampling variance of the window's height, as least squares would have it: no density
        # is divided by, so it is safe where the two fits touch.
        noise = whitened.transform @ squares @ whitened.transform.T
        noise *= _NOISE * (1 - window.chance) / window.chance / whitened.total_weight**2
        usual = plausible / process.n_rows
        gram = sum_pieces(source, _density_gram, window, noise, mean_leverage, usual)
        hessians[k] = process.whiten(gram) / (window.typical_height * window.per_height)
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
        spread=height / (high - low),
        stretch=_STRETCH * (leans[1] - leans[0]) / (high - low),
    )


class _Measures(NamedTuple):
    """For each row; `seen` is the part of its presence in the window that the data decide."""

    side: Floats
    reliance: Floats
    seen: Floats
    height: Floats
    squared_height: Floats
    plausibility: Floats


def _measure(block: Block, window: Window) -> _Measures:
    fits = window.points @ block.exog.T
    gaps = block["endog"] - fits
    sides = (gaps > window.rounding).astype(np.int8) - (gaps < -window.rounding)
    reliance = np.clip(block["leverage"] * (_SCARCE / window.chance) - _NEGLIGIBLE, 0, 1)
    # Both fits pass through a lone row or a tied group, which then borrows the others' height.
    heights = fits[2] - fits[0]
    flat = np.abs(heights) <= window.rounding
    heights[flat], reliance[flat] = window.typical_height, 1
    inside = np.maximum(sides[0] - sides[2], 0) / (2 * window.chance)
    heights /= window.typical_height
    borrowed = _BORROWED * np.minimum(block["leverage"] / window.chance, 1)
    squares = np.maximum(heights, 0) ** 2 + borrowed**2
    # Under a wrong model the fits pinch together far from some rows. Their heights are tiny, and
    # taking their presence on trust would shrink the errors by half.
    scores = gaps[1] / (window.spread * np.sqrt(squares + 1e-20))
    distances = np.minimum(scores**2, (scores + ndtri(window.q)) ** 2) / _PLAUSIBLE**2
    plausibility = 1 / (1 + distances**2)
    return _Measures(sides[1], reliance, (1 - reliance) * inside, heights, squares, plausibility)


def _chosen(block: Block, values: Floats) -> tuple[Integers | slice, Floats]:
    """Return the rows whose value is positive, and their columns; all rows if most are."""
    rows = np.flatnonzero(values > 0)
    if 2 * len(rows) > len(block):
        return slice(None), block.exog.T
    return rows, block.columns.take(rows + block.start, axis=1)


def _gram(block: Block, weights: Floats) -> Floats:
    rows, columns = _chosen(block, weights)
    return (columns * weights[rows]) @ columns.T


def _first_sums(block: Block, window: Window) -> tuple[Floats, Floats, float]:
    sides, reliance, seen, heights, _, plausibility = _measure(block, window)
    squared, tail = block.get("weights", 1.0) ** 2, min(window.q, 1 - window.q)
    # The squared score is tail² on the near side and (1 − tail)² beyond; this sums the excess.
    beyond = np.where(sides == 0, tail, sides == (1 if window.q > 0.5 else -1))
    excess = (reliance * tail + (1 - reliance) * beyond) * (1 - 2 * tail)
    spreads = _gram(block, squared * (reliance + seen) * heights**2)
    return spreads, _gram(block, squared * excess), plausibility.sum()


def _density_gram(
    block: Block, window: Window, noise: Floats, mean_leverage: float, usual: float
) -> Floats:
    sides, reliance, seen, _, squares, plausibility = _measure(block, window)
    # Against the usual plausibility, so that long tails cost nothing. Rows on the fit say nothing.
    trust = np.where(sides == 0, 1, plausibility / usual)
    weights = (reliance * trust + seen) * block.get("weights", 1.0)
    rows, columns = _chosen(block, weights)
    leverage = block["leverage"][rows]
    # Fits touch or cross at remote rows, above all if the model is wrong. Without the variance of
    # their heights, a few such rows would swamp H.
    remoteness = 1 - mean_leverage / np.maximum(leverage, mean_leverage)
    squares = squares[rows] + remoteness * quadratic_forms(columns.T, noise)
    squares *= 1 + window.stretch * leverage
    return (columns * (weights[rows] / np.sqrt(squares.clip(1e-20)))) @ columns.T
