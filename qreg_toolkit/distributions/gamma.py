"""The gamma distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .base import Distribution
from .checks import parameter, shared
from .interpolation import interpolated, log_quantiles
from .normal_quantiles import MANY_LEVELS, normal_quantiles
from .special import half_step_ratio, log_poisson

# Beyond this shape, the CDF is so steep that rounding log y would show in it.
_WIDE_SHAPE = 1000


class Gamma(Distribution):
    """Gamma distributions with variance ``dispersion * mean**2``.

    Parameters
    ----------
    mean, dispersion : float or array_like
        One value, or one per row. The shape is ``1 / dispersion``.
    """

    _per_row = ("mu", "shape")
    mu: Floats
    shape: Floats

    def __init__(self, mean: ArrayLike, dispersion: ArrayLike) -> None:
        self._set_rows(
            mu=parameter(mean, "mean", "positive"),
            shape=1 / parameter(dispersion, "dispersion", "positive"),
        )
        self.shape = shared(self.shape)

    def _standardise(self, y: Floats) -> Floats:
        return np.maximum(y, 0) / self.mu * self.shape

    def _cdf(self, y: Floats) -> Floats:
        return special.gammainc(self.shape, self._standardise(y))

    def _sf(self, y: Floats) -> Floats:
        return special.gammaincc(self.shape, self._standardise(y))

    def _ppf(self, u: Floats) -> Floats:
        def solve(u: Floats, log_shape: Floats) -> Floats:
            return np.log(special.gammaincinv(np.exp(log_shape), u)) - log_shape

        log_shape = np.log(self.shape)
        if len(log_shape) > 1 or u.size < MANY_LEVELS:
            return self.mu * np.exp(log_quantiles(solve, u, log_shape))
        # As in a simulation: one shape at many levels, which is smooth in their normal scores.
        scores = normal_quantiles(u).ravel()
        logs = interpolated(lambda z: solve(special.ndtr(z), log_shape), scores)
        return self.mu * np.exp(logs.reshape(u.shape))

    def _support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def _log_likelihood(self, y: Floats) -> Floats:
        inside = log_poisson(self.shape, self._standardise(y)) + np.log(self.shape) - np.log(y)
        at_zero = special.xlogy(self.shape - 1, 0) - np.log(self.mu)
        return np.where(y > 0, inside, np.where(y == 0, at_zero, -np.inf))

    def _mean(self) -> Floats:
        return self.mu

    def _var(self) -> Floats:
        return self.mu**2 / self.shape

    def _mgf(self, t: Floats) -> Floats:
        return -self.shape * np.log1p(-np.minimum(t * self.mu / self.shape, 1))

    def _crps(self, y: Floats) -> Floats:
        shape, x = self.shape, self._standardise(y)
        if len(shape) == 1 and shape[0] < _WIDE_SHAPE and x.all():
            below = interpolated(
                lambda logs: special.gammainc(shape, np.exp(logs)), np.log(x).ravel(), 1e-14
            ).reshape(x.shape)
        else:
            below = self._cdf(y)
        shortfall = np.exp(log_poisson(shape, x))
        spread = half_step_ratio(shape) / (shape * np.sqrt(np.pi))
        return (y - self.mu) * (2 * below - 1) + self.mu * (2 * shortfall - spread)
