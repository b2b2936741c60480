"""The normal distribution."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .base import Distribution
from .checks import NON_NEGATIVE, parameter
from .interpolation import series, sum_series
from .location_scale import LocationScale
from .normal_quantiles import normal_quantiles
from .quadrature import normal_excess
from .special import LOG_ROOT_TWO_PI

# The CRPS of a standard normal is |y| plus a smooth part, constant to the last digit from here on.
_FLAT_FROM = 8.5
_SMOOTH_PART = series(lambda x: 2 * normal_excess((x + 1) * _FLAT_FROM / 2) - 1 / np.sqrt(np.pi))


class _StandardNormal(Distribution):
    def _cdf(self, y: Floats) -> Floats:
        return special.ndtr(y)

    def _sf(self, y: Floats) -> Floats:
        return special.ndtr(-y)

    def _ppf(self, u: Floats) -> Floats:
        return normal_quantiles(u)

    def _at_scores(self, z: Floats) -> Floats:
        return z

    def _log_likelihood(self, y: Floats) -> Floats:
        return -y * y / 2 - LOG_ROOT_TWO_PI

    def _mean(self) -> Floats:
        return np.zeros(1)

    def _var(self) -> Floats:
        return np.ones(1)

    def _mgf(self, t: Floats) -> Floats:
        return t * t / 2

    def _crps(self, y: Floats) -> Floats:
        size = np.abs(y)
        place = np.minimum(size * (2 / _FLAT_FROM) - 1, 1.0)
        return size + sum_series(_SMOOTH_PART, place.ravel()).reshape(y.shape)


class Normal(LocationScale):
    """Normal distributions.

    Parameters
    ----------
    mean, sd : float or array_like
        One value, or one per row. A standard deviation of 0 puts all the mass at the mean.
    """

    def __init__(self, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0) -> None:
        mean, sd = parameter(mean, "mean"), parameter(sd, "sd", NON_NEGATIVE)
        super().__init__(_StandardNormal(), mean, sd)
