"""The sandwich covariance of quantile regression for counts, jointly over the levels.

It is Machado and Santos Silva's D⁻¹(B + (A − B)/m)D⁻¹ for m jitters. B is the variance of the
score averaged over the jitter, and A − B is what a single jitter adds to it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...arguments import Booleans, Floats
from ...distributions.quadrature import normal_density
from ...parallel import row_slices
from ...solvers.quantile.jittered import Jittered, excess, share_below
from ..sandwich import ScoreSums, leverages

# These were set by simulation, with seeds apart from those of the coverage study.
_HALF_WIDTH = 1.3  # of the density's window in normal scores, times (n·φ(z))^(−1/5)
_NARROWEST = 0.3  # of the median window, for rows where the fits on either side cross
_WIDEST = 3.0  # in the logarithm
_NARROWING, _FEW_COUNTS = 0.4, 10.0
_MOST_LEVERAGE = 0.75
_PIECE_CELLS = 1 << 20


def covariance(
    problem: Jittered, levels: Floats, points: Floats, n_jitters: int | None, groups: Any
) -> Floats:
    """Return the covariance of the coefficients, stacked level after level."""
    columns, weights = problem.columns, problem.weights
    half = _HALF_WIDTH * (len(weights) * normal_density(ndtri(levels))) ** -0.2
    below, above = (problem.limit(ndtr(ndtri(levels) + side * half)) for side in (-1, 1))
    parts = [_at_level(problem, *fit) for fit in zip(levels, points, above - below, strict=True)]
    loadings, shares, scores = (np.array(part) for part in zip(*parts, strict=True))
    count, width = loadings.shape[:2]
    sums, noise = ScoreSums(), np.zeros((count, width, count, width))
    for rows in row_slices(len(weights), max(64, _PIECE_CELLS // (count * width))):
        pulls = loadings @ (columns[:, rows] * weights[rows])
        influence = np.concatenate(pulls * scores[:, None, rows]).T
        sums += ScoreSums.of(influence, None if groups is None else groups[rows])
        for k in range(count if n_jitters else 0):
            own, every = shares[k, rows], shares[:, rows]
            shared = (np.minimum(own, every) - own * every) / n_jitters
            noise[:, :, k] += (pulls * shared[:, None]) @ pulls[k].T
    return sums.meat() + noise.reshape(count * width, -1)


def _at_level(
    problem: Jittered, q: float, point: Floats, window: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return D⁻¹ for the original columns, and each row's chance below the fit and its score."""
    columns, counts = problem.columns, problem.counts
    eta, half = point @ columns + problem.offset, np.abs(window @ columns) / 2
    half = np.clip(np.hypot(half, _NARROWEST * np.median(half)), 1e-9, _WIDEST)
    # The density steps at each count, so a window that spans only a few is narrowed.
    span = 2 * np.sinh(half) * excess(eta)
    half *= 1 - _NARROWING / (1 + span / _FEW_COUNTS)
    low, shares, high = (share_below(excess(eta + side * half), counts, q) for side in (-1, 0, 1))
    density = problem.weights * (high - low) / (2 * np.sinh(half))
    bread = np.linalg.pinv((columns * density) @ columns.T, hermitian=True)
    # A row draws the fit towards itself, which hides some of its score, as in HC3.
    rest = 1 - np.minimum(leverages(columns.T, bread, density), _MOST_LEVERAGE)
    return problem.whitened.to_original @ bread, shares, (shares - q) / rest


def unsupported(problem: Jittered, ignored: Booleans) -> Booleans:
    """Mark the original columns whose coefficients only the `ignored` rows determine."""
    to_original, rows = problem.whitened.to_original, problem.columns[:, ignored]
    share = (rows * problem.weights[ignored]) @ rows.T / problem.weights.sum()
    values, vectors = np.linalg.eigh(share)
    free = to_original @ vectors[:, values > 1 - 1e-9]
    return np.hypot.reduce(free, axis=1, initial=0) > 1e-6 * np.hypot.reduce(np.abs(to_original), 1)
