"""Special functions in forms that lose no digits when their arguments are large."""

from __future__ import annotations

import numpy as np
from scipy import special

from ..arguments import Floats
from ..solvers.stirling import stirling_remainder

LOG_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)


def log_poisson(k: Floats, mean: Floats) -> Floats:
    """Return log(meanᵏ exp(−mean) / Γ(k + 1)); for large k, in the form of Loader (2000)."""
    if np.max(k, initial=0) < 100:
        return np.where(k == 0, 0.0, k * np.log(mean)) - mean - special.gammaln(k + 1)
    gap = k - mean
    log_ratio = np.where(np.abs(gap) < mean / 2, np.log1p(gap / mean), np.log(k) - np.log(mean))
    inner = gap - k * log_ratio - stirling_remainder(k)[0] - np.log(k) / 2 - LOG_ROOT_TWO_PI
    return np.where(k == 0, -mean, inner)


def half_step_ratio(x: Floats) -> Floats:
    """Return Γ(x + ½) / Γ(x)."""
    return special.poch(x, 0.5)


def poisson_tail(k: Floats, mean: Floats, upper: bool) -> Floats:
    """Return P(Y > k) if `upper`, else P(Y ≤ k), for whole k ≥ 0."""
    answer = (special.pdtrc if upper else special.pdtr)(k, mean)
    if np.max(mean, initial=0) < 1e5:
        return answer
    # This far above a large mean, scipy cuts its series short and can be out by half. Two terms
    # of Temme's (1979) uniform expansion are exact there.
    a = k + 1
    gap = mean / a - 1
    eta = -np.sqrt(2 * (gap - np.log1p(gap)))
    terms = -1 / 3 + eta * (1 / 12 - eta * (2 / 135 - eta / 864)) - (1 / 540 + eta / 288) / a
    tail = special.ndtr(eta * np.sqrt(a)) - np.exp(-a * eta**2 / 2) / np.sqrt(2 * np.pi * a) * terms
    return np.where((mean >= 1e5) & (gap * np.sqrt(a) < -4.4), tail if upper else 1 - tail, answer)
