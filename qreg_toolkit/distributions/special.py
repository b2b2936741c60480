"""Special functions in forms that lose no digits when their arguments are large."""

import numpy as np
from scipy import special

from ..arguments import Floats

LOG_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)


def stirling_error(x: Floats) -> Floats:
    """Return log Γ(x + 1) minus Stirling's approximation to it."""
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    direct = special.gammaln(x + 1) - (x + 0.5) * np.log(x) + x - LOG_ROOT_TWO_PI
    return np.where(x > 15, series, direct)


def log_poisson(k: Floats, mean: Floats) -> Floats:
    """Return log(meanᵏ exp(−mean) / Γ(k + 1)), in the saddle-point form of Loader (2000)."""
    gap = k - mean
    log_ratio = np.where(np.abs(gap) < mean / 2, np.log1p(gap / mean), np.log(k) - np.log(mean))
    inner = gap - k * log_ratio - stirling_error(k) - np.log(k) / 2 - LOG_ROOT_TWO_PI
    return np.where(k == 0, -mean, inner)


def half_step_ratio(x: Floats) -> Floats:
    """Return Γ(x + ½) / Γ(x)."""
    return special.poch(x, 0.5)
