"""The count that is left when the jitter is taken off a continuous variable."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arguments import Floats
from .base import Distribution
from .inversion import first_count

_BELOW_ONE = 1 - 2.0**-53


def whole_part(z: Floats) -> Floats:
    """Return ⌈z − 1⌉, and 0 in place of a negative number."""
    return np.maximum(np.ceil(z) - 1, 0)


class WholePart(Distribution):
    """The distribution of Y = max(⌈Z − 1⌉, 0), so that P(Y ≤ k) = P(Z ≤ k + 1).

    Parameters
    ----------
    jittered : Distribution
        The distribution of Z.
    """

    support_kind = "discrete"
    _whole_numbers = True
    _per_row = ("jittered",)
    jittered: Distribution

    def __init__(self, jittered: Distribution) -> None:
        self._set_rows(jittered=jittered)

    def _cdf(self, y: Floats) -> Floats:
        # A level that merely rounds to 1 would have the end of the support as its quantile.
        most = np.where(y >= self._support()[1], 1.0, _BELOW_ONE)
        return np.where(y < 0, 0.0, np.minimum(self.jittered._cdf(np.floor(y) + 1), most))

    def _sf(self, y: Floats) -> Floats:
        return np.where(y < 0, 1.0, self.jittered._sf(np.floor(y) + 1))

    def _ppf(self, u: Floats) -> Floats:
        # Rounding can put Z's quantile on the wrong side of a whole number, so F settles it.
        low, high = (whole_part(self.jittered._ppf(v)) for v in (u * (1 - 1e-15), u))
        return first_count(self._cdf, u, np.maximum(low - 1, 0), high + 1)

    def _support(self) -> tuple[Any, Any]:
        low, high = self.jittered._support()
        return whole_part(low), whole_part(high)

    def _mass(self, y: Floats) -> Floats:
        below = self._cdf(y - 1)
        mass = np.where(below < 0.5, self._cdf(y) - below, self._sf(y - 1) - self._sf(y))
        return np.where(y == np.floor(y), np.maximum(mass, 0), 0.0)

    def _log_likelihood(self, y: Floats) -> Floats:
        return np.log(self._mass(y))

    def _block_shape(self) -> tuple[int, int]:
        return self.jittered._block_shape()
