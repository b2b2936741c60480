"""The default estimate of H and of the scores' covariance: Powell's sandwich in a local window.

Two fits on either side of q enclose a window of rows. A row in it counts in H by one over the
window's height at that row, and every row counts in the meat by its own squared score. Neither
needs the linear model to be right (Angrist, Chernozhukov and Fernández-Val 2006). What remains
are corrections for small samples, which vanish with leverage. The largest is for many
coefficients: an H from the window's rows alone is then too noisy for joint tests, so it leans on
the model, by which every row has the same chance of lying in the window (Hendricks and Koenker).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ...arguments import Floats, Integers
from ...distributions.quadrature import normal_density
from ...solvers.blocks import Block
from ...solvers.gram import weighted_gram
from ..sandwich import leverages
from .rows import Process

# These were set by simulation, with other seeds than the coverage study's.
_HALF_WIDTH = 1.3  # of the window in normal scores, times (n·φ(z))^(−1/5)
_ROWS_BEYOND = 0.6  # the window leaves this many rows per coefficient beyond it
_STRETCH = 5.2  # of a squared height, per unit of the row's leverage and of `lean`
_RELIEF = 3.8  # the same for the mean leverage, taken back, as inverting a noisy H adds that much
_BORROWED = 0.37  # of the typical height, where the window expects one like row or less
_SCARCE = 4  # with fewer rows than this per coefficient in the window, the meat is the model's
_NOISE_RANGE = (0.1, 0.6)  # of p^1.5 over the window's rows, in which H passes to the model's
_MODEL_STRETCH = 1.2  # as `_STRETCH`, for the model's H
_HEIGHT_VARIANCE = 0.4  # in squared typical heights, where the window expects one like row or less
_PLAUSIBLE = 2.5  # a row this many local standard deviations away counts half in the model's H


class Window(NamedTuple):
    """The fits below, at and above the level `q`, and what turns their distance into a sparsity.

    The window should hold the share `chance` of the rows. Fits to few rows lean towards the
    median, which narrows it in proportion to `lean`. The model's share in H is `reliance`.
    """

    q: float
    points: Floats
    rounding: float
    chance: float
    per_height: float
    typical_height: float
    lean: float
    reliance: float


def adaptive_parts(process: Process, penalised: bool = False) -> tuple[Floats, Floats, Floats]:
    """Return each level's H, and its scores' covariance over q(1 − q), both whitened.

    The third array counts the rows on whichever of the window's three fits has the most.
    """
    rank = process.whitened.rank
    hessians, meats = np.zeros((2, len(process.levels), rank, rank))
    heaps, mean_leverage = np.zeros(len(process.levels)), rank / process.n_rows
    # A penalty steadies H and its inverse, and ties each coefficient to its neighbours' rows.
    relief = 0.6 * _RELIEF if penalised else _RELIEF
    for k, window in enumerate(_windows(process)):
        if not window.typical_height:
            continue
        if penalised:
            window = window._replace(reliance=0)
        grams, counts = process.sum(_sum_window, window, process.inverse_gram)
        seen, expected, beyond, hidden = process.whiten(grams)
        seen *= np.sqrt(1 + relief * window.lean * mean_leverage)
        hessians[k] = window.reliance * expected + (1 - window.reliance) * seen
        tail, heaps[k] = min(window.q, 1 - window.q), counts.max()
        if not penalised:  # Of a heap of ties, the fit rests on only `rank` rows.
            beyond += hidden * rank / max(counts[1], rank)
        observed = (tail**2 * process.score_gram + (1 - 2 * tail) * beyond) / (tail * (1 - tail))
        reliance = min(_SCARCE * mean_leverage / window.chance, 1)
        meats[k] = reliance * process.score_gram + (1 - reliance) * observed
    return hessians, meats, heaps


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
    rank, weight = process.whitened.rank, process.whitened.total_weight
    effective_rows = rank * weight / (np.trace(process.score_gram) / weight)
    noise = rank**1.5 / (effective_rows * (chances[1] - chances[0]))
    return Window(
        q,
        np.array([below, process.points[k], above]),
        rounding,
        chance=chances[1] - chances[0],
        # Differences in the normal score have no bias for normal errors, however wide they are.
        per_height=1 / ((high - low) * float(normal_density(ndtri(q)))),
        typical_height=height,
        lean=(leans[1] - leans[0]) / (high - low),
        reliance=float(np.interp(noise, _NOISE_RANGE, (0, 1))),
    )


def _sum_window(block: Block, window: Window, inverse_gram: Floats) -> tuple[Floats, Integers]:
    """Return H as seen and as expected, the two `_beyond_grams`, and the rows on each fit."""
    fits = window.points @ block.exog.T
    gaps = block["endog"] - fits
    sides = (gaps > window.rounding).view(np.int8) - (gaps < -window.rounding)
    # Under a wrong model the fits may cross, and rows between them count on either side of that.
    heights = np.abs(fits[2] - fits[0])
    grams = np.zeros((4, *inverse_gram.shape))
    grams[0] = _seen_gram(block, window, heights, sides, inverse_gram)
    if window.reliance:
        grams[1] = _expected_gram(block, window, heights, gaps[1], inverse_gram)
    if window.q != 0.5:  # At the median, every squared score is the same.
        grams[2:] = _beyond_grams(block, window.q, sides[1], inverse_gram)
    return grams, np.array([len(block) - np.count_nonzero(row) for row in sides])


def _seen_gram(
    block: Block, window: Window, heights: Floats, sides: Integers, inverse_gram: Floats
) -> Floats:
    between = np.abs(sides[0] - sides[2])
    rows = np.flatnonzero((between > 0) | (heights <= window.rounding))
    (columns, weights), heights = _take(block, rows), heights[rows]
    presence = np.where(heights <= window.rounding, 1, between[rows] / (2 * window.chance))
    leverage = leverages(columns.T, inverse_gram, weights)
    squares = _squares(window, heights) + (_BORROWED * np.minimum(leverage / window.chance, 1)) ** 2
    squares *= 1 + _STRETCH * window.lean * leverage
    sparsities = np.sqrt(squares) * (window.typical_height * window.per_height)
    return (columns * (weights * presence / sparsities)) @ columns.T


def _expected_gram(
    block: Block, window: Window, heights: Floats, gaps: Floats, inverse_gram: Floats
) -> Floats:
    weights, centre = block.get("weights", 1.0), ndtri(window.q)
    leverage = leverages(block.exog, inverse_gram, weights)
    squares = _squares(window, heights) + _HEIGHT_VARIANCE * np.minimum(leverage / window.chance, 1)
    sparsities = np.sqrt(squares) * (window.typical_height * window.per_height)
    # A row that is far from both this fit and the median shows that the model is wrong about it.
    scores = gaps / (sparsities * normal_density(centre))
    trust = 1 / (1 + (np.minimum(scores**2, (scores + centre) ** 2) / _PLAUSIBLE**2) ** 2)
    sparsities *= np.sqrt(1 + _MODEL_STRETCH * window.lean * leverage)
    return weighted_gram(block, weights * trust / sparsities)


def _beyond_grams(block: Block, q: float, sides: Integers, inverse_gram: Floats) -> list[Floats]:
    """Return J for the rows beyond the fit, and what the rows on it hide of that.

    A fit rests on rows that would else lie beyond it: in a rare category, the only ones. Each
    hides a whole row, or as much as its category, of one over its leverage, should have beyond.
    """
    tail = min(q, 1 - q)
    rows = np.flatnonzero(sides >= 0 if q > 0.5 else sides <= 0)
    columns, weights = _take(block, rows)
    beyond = (columns * (weights**2 * np.where(sides[rows], 1, tail))) @ columns.T
    columns, weights = _take(block, rows[sides[rows] == 0])
    hidden = tail / np.maximum(leverages(columns.T, inverse_gram, weights), tail) - tail
    return [beyond, (columns * (weights**2 * hidden)) @ columns.T]


def _squares(window: Window, heights: Floats) -> Floats:
    # Both fits pass through a lone row or a tied group, which then borrows the others' height.
    return np.where(heights <= window.rounding, 1, heights / window.typical_height) ** 2


def _take(block: Block, rows: Integers) -> tuple[Floats, Floats | float]:
    """Return these rows of the design, transposed, and their weights."""
    weights = block["weights"][rows] if "weights" in block.arrays else 1.0
    return block.columns.take(rows + block.start, axis=1), weights
