"""Observed responses set against their distributions: quantile residuals, and frequencies."""

from __future__ import annotations

import numpy as np
from scipy import special

from ..arguments import Floats, Seed, as_generator
from ..distributions import Distribution

MAX_BARS = 50
MAX_EXPECTED_ROWS = 30_000


def independent_uniforms(size: int, rng: Seed) -> Floats:
    """Draw from a stream of their own, which data simulated from the same seed do not share."""
    return np.random.default_rng(as_generator(rng).integers(2**63)).random(size)


def normal_scores(distribution: Distribution, y: Floats, shares: Floats) -> Floats:
    """Return the normal quantile of P(Y < y) + share · P(Y = y) for each row."""
    at_most = distribution.cdf(y)
    continuous = distribution.support_kind == "continuous"
    mass = np.zeros(len(y)) if continuous else at_most - distribution.cdf_below(y)
    z = special.ndtri(at_most - (1 - shares) * mass)
    # Near 1 the distribution function has lost the digits that the survival function keeps.
    far = np.flatnonzero(z > 5)
    if len(far):
        tail = distribution[far]
        atom = tail.pmf(y[far]) if distribution.support_kind == "discrete" else mass[far]
        z[far] = -special.ndtri(tail.sf(y[far]) + (1 - shares[far]) * atom)
    return z


def count_frequencies(
    distribution: Distribution, y: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the first count of each bar, and the bar's observed and expected frequency."""
    lowest, highest = np.quantile(y, [0.001, 0.995], method="nearest")
    first = 0 if lowest <= highest / 2 else y.min()
    last = y.max() + 1 if y.max() - first < MAX_BARS else highest + 1
    width = np.ceil((last - first) / MAX_BARS)
    starts = np.arange(first, last + width, width)
    low_share = distribution.cdf(np.median(y))
    weights = np.where(np.isnan(low_share), 0, weights)
    observed = np.bincount(np.searchsorted(starts[1:], y, side="right"), weights, len(starts))
    total = weights.sum()
    if len(y) > MAX_EXPECTED_ROWS:
        # Rows evenly spaced from the lowest distribution to the highest stand for all the rest.
        order = np.argsort(low_share)
        weights, ranks = np.full(MAX_EXPECTED_ROWS, total / MAX_EXPECTED_ROWS), weights[order]
        places = np.searchsorted(ranks.cumsum(), weights.cumsum() - weights / 2)
        distribution = distribution[order[places]]
    # Cutting between whole numbers rounds a continuous model to the nearest count.
    below = np.nansum(weights * distribution.cdf(starts[1:, None] - 0.5), axis=1)
    return starts, observed.astype(float), np.maximum(np.diff([0, *below, total]), 0)
