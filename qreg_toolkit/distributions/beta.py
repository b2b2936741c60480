"""The beta distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .base import Distribution
from .checks import parameter, shared
from .interpolation import log_quantiles
from .special import half_step_ratio


class Beta(Distribution):
    """Beta distributions with variance ``mean * (1 - mean) / (1 + precision)``.

    Parameters
    ----------
    mean, precision : float or array_like
        One value, or one per row. The shapes are ``mean * precision`` and the rest of `precision`.
    """

    _per_row = ("mu", "precision", "a", "b")
    mu: Floats
    precision: Floats

    def __init__(self, mean: ArrayLike, precision: ArrayLike) -> None:
        self._set_rows(
            mu=parameter(mean, "mean", "strictly between 0 and 1"),
            precision=parameter(precision, "precision", "positive"),
        )
        self.precision = shared(self.precision)
        self.a, self.b = self.mu * self.precision, (1 - self.mu) * self.precision

    def _cdf(self, y: Floats) -> Floats:
        return special.betainc(self.a, self.b, np.clip(y, 0, 1))

    def _sf(self, y: Floats) -> Floats:
        # scipy's betaincc is fifteen times slower than the mirror image, whose argument is rounded.
        a, b, y = np.broadcast_arrays(self.a, self.b, np.clip(y, 0, 1))
        answer, rounding = special.betainc(b, a, 1 - y), (1 - (1 - y)) - y
        answer += np.where(rounding == 0, 0, rounding * np.exp(self._log_likelihood(y)))
        tiny = y < 1e-5
        answer[tiny] = special.betaincc(a[tiny], b[tiny], y[tiny])
        return answer

    def _ppf(self, u: Floats) -> Floats:
        if len(self.precision) > 1 or u.shape[1] > 1:
            return special.betaincinv(self.a, self.b, u)

        def solve(u: Floats, logit: Floats) -> Floats:
            a, b = self.precision * special.expit(logit), self.precision * special.expit(-logit)
            return np.log(special.betaincinv(a, b, u))

        return np.minimum(np.exp(log_quantiles(solve, u, special.logit(self.mu))), 1)

    def _support(self) -> tuple[Any, Any]:
        return 0.0, 1.0

    def _log_likelihood(self, y: Floats) -> Floats:
        powers = special.xlogy(self.a - 1, y) + special.xlog1py(self.b - 1, -y)
        return np.where((y >= 0) & (y <= 1), powers - special.betaln(self.a, self.b), -np.inf)

    def _mean(self) -> Floats:
        return self.mu

    def _var(self) -> Floats:
        return self.mu * (1 - self.mu) / (1 + self.precision)

    def _crps(self, y: Floats) -> Floats:
        a, b, inside = self.a, self.b, np.clip(y, 0, 1)
        shortfall = np.exp(a * np.log(inside) + b * np.log1p(-inside) - special.betaln(a, b))
        spread = half_step_ratio(a) * half_step_ratio(b) / half_step_ratio(self.precision)
        rest = (2 * shortfall - spread / np.sqrt(np.pi)) / self.precision
        return (y - self.mu) * (2 * self._cdf(y) - 1) + rest
