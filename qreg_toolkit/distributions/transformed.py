"""A distribution carried back from a transformed scale."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..arguments import Floats, check_choice
from .base import Distribution
from .increasing import Increasing
from .normal import Normal
from .quadrature import Rule


class Transform(NamedTuple):
    """A transform of the response. If it is a logarithm, its inverse is exp(rate · z) + lowest."""

    apply: Callable[[Floats], Floats]
    undo: Callable[[Floats], Floats]
    lowest: float
    rate: float | None

    def undo_exactly(self, z: Floats) -> Floats:
        """Undo the transform so that an observed value comes back as it was: 5, not 4.999..."""
        with np.errstate(all="ignore"):
            y = self.undo(z)
            scale = 10.0 ** np.maximum(11 - np.floor(np.log10(np.abs(y))), 0)
            short = np.round(y * scale) / scale
            return np.where(self.apply(short) == z, short, y)


def _power_of_ten(z: Floats) -> Floats:
    return 10.0**z


def _square(z: Floats) -> Floats:
    return np.maximum(z, 0) ** 2


TRANSFORMS = {
    "log": Transform(np.log, np.exp, 0.0, 1.0),
    "log1p": Transform(np.log1p, np.expm1, -1.0, 1.0),
    "log2": Transform(np.log2, np.exp2, 0.0, np.log(2)),
    "log10": Transform(np.log10, _power_of_ten, 0.0, np.log(10)),
    "sqrt": Transform(np.sqrt, _square, 0.0, None),
}


class Transformed(Increasing):
    """The distribution of Y, given that of a logarithm or the square root of Y.

    A square root cannot be negative, so any probability below 0 becomes an atom at Y = 0. A mean,
    variance or CRPS that does not exist, as when log Y has t tails, is infinite.

    Parameters
    ----------
    distribution : Distribution
        The distribution on the transformed scale.
    inverse_of : {"log", "log1p", "log2", "log10", "sqrt"}
        The transform to undo.
    """

    _per_row = ("standard",)

    def __init__(self, distribution: Distribution, inverse_of: str = "log") -> None:
        super().__init__(distribution)
        self.transform = TRANSFORMS[check_choice(inverse_of, "inverse_of", TRANSFORMS)]
        if inverse_of == "sqrt" and self.support_kind == "continuous":
            self.support_kind = "mixed"

    def _forward(self, z: Floats) -> Floats:
        return self.transform.undo(z)

    def _ppf(self, u: Floats) -> Floats:
        if self.standard.support_kind == "continuous":
            return super()._ppf(u)
        return self.transform.undo_exactly(self._ask("_ppf", u))

    def _backward(self, y: Floats, side: int) -> Floats:
        z = self.transform.apply(y)
        if side and self.standard.support_kind != "continuous":
            # An atom must be found again, although the transform and its inverse both round.
            slack = np.abs(z) + np.abs(y) * np.exp(-self._log_slope(y))
            z = np.where(y > self.transform.lowest, z + side * 2.0**-50 * slack, z)
        return np.where(
            y >= self.transform.lowest if side > 0 else y > self.transform.lowest, z, -np.inf
        )

    def _log_slope(self, y: Floats) -> Floats:
        if self.transform.rate is None:
            return np.log(4 * y) / 2
        return np.log(self.transform.rate * (y - self.transform.lowest))

    def _mass(self, y: Floats) -> Floats:
        if self.standard.support_kind == "continuous":
            return np.where(y == self.transform.lowest, self._cdf(y), 0.0)
        return super()._mass(y)

    def _log_likelihood(self, y: Floats) -> Floats:
        return np.where(
            y == self.transform.lowest, np.log(self._cdf(y)), super()._log_likelihood(y)
        )

    def _log_moment(self, order: float) -> Floats:
        """Return log E (Y − lowest)^order, for a logarithm."""
        return self.standard._mgf(np.full((1, 1), order) * self.transform.rate)[0]

    def _rule(self, *cuts: Floats) -> Rule:
        if self.transform.rate:
            return super()._rule(*cuts)
        at_zero = self._cdf(np.zeros((1, 1)))[0]
        return super()._rule(*cuts, at_zero)

    def _mean(self) -> Floats:
        if self.transform.rate:
            log_mean = self._log_moment(1)
            return np.expm1(log_mean) if self.transform.lowest else np.exp(log_mean)
        return np.where(self._tail_index() <= 1, np.inf, super()._mean())

    def _var(self) -> Floats:
        if self.transform.rate:
            first, second = self._log_moment(1), self._log_moment(2)
            variance = np.exp(2 * first) * np.maximum(np.expm1(second - 2 * first), 0)
            return np.where(second < np.inf, variance, np.inf)
        return np.where(self._tail_index() <= 2, np.inf, super()._var())

    def _tail_index(self) -> Any:
        index = self.standard._tail_index()
        return np.where(index < np.inf, 0.0, index) if self.transform.rate else index / 2

    def _crps(self, y: Floats) -> Floats:
        inner, rate = self.standard, self.transform.rate
        if rate and isinstance(inner, Normal) and inner.scale.all():
            sd, mean = rate * inner.scale, np.exp(self._log_moment(1))
            z = (self._backward(y, 0) - inner.location) / inner.scale
            rest = special.ndtr(z - sd) - special.ndtr(-sd / np.sqrt(2))
            return (y - self.transform.lowest) * (2 * special.ndtr(z) - 1) - 2 * mean * rest
        # The score is finite if ∫ (1 − F)² is, which takes half a moment of Y.
        return np.where(self._tail_index() <= 0.5, np.inf, super()._crps(y))
