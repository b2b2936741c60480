"""Cole and Green's Box–Cox normal distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .base import Distribution
from .checks import parameter
from .inversion import LARGEST
from .special import LOG_ROOT_TWO_PI


class BoxCox(Distribution):
    """The LMS distribution of growth references, which gamlss calls BCCG.

    ``((Y / median)**nu - 1) / (nu * sigma)`` is standard normal, truncated so that Y is positive.

    Parameters
    ----------
    median, sigma, nu : float or array_like
        M, S and L: one value, or one per row. `nu` = 0 gives the log-normal distribution.

    Notes
    -----
    With a negative `nu`, moments of order ``-nu`` and above diverge at the point of truncation.
    They are reported as infinite if that point is within six standard deviations. Otherwise they
    leave out the outermost 1e-15 of the probability.
    """

    _per_row = ("median", "sigma", "nu")
    median: Floats
    sigma: Floats
    nu: Floats

    def __init__(self, median: ArrayLike, sigma: ArrayLike, nu: ArrayLike) -> None:
        self._set_rows(
            median=parameter(median, "median", "positive"),
            sigma=parameter(sigma, "sigma", "positive"),
            nu=parameter(nu, "nu"),
        )

    def _truncation(self) -> tuple[Floats, Floats, Floats]:
        """Return the normal probability that is lost below, lost above, and kept."""
        lost = special.ndtr(-1 / (self.sigma * np.abs(self.nu)))
        return lost * (self.nu > 0), lost * (self.nu < 0), 1 - lost

    def _score(self, y: Floats) -> Floats:
        return special.boxcox(y / self.median, self.nu) / self.sigma

    def _cdf(self, y: Floats) -> Floats:
        below, _, kept = self._truncation()
        return np.where(y > 0, np.clip((special.ndtr(self._score(y)) - below) / kept, 0, 1), 0.0)

    def _sf(self, y: Floats) -> Floats:
        _, above, kept = self._truncation()
        return np.where(y > 0, np.clip((special.ndtr(-self._score(y)) - above) / kept, 0, 1), 1.0)

    def _ppf(self, u: Floats) -> Floats:
        below, above, kept = self._truncation()
        z = special.ndtri(np.where(u <= 0.5, below + u * kept, above + (1 - u) * kept))
        scaled = self.sigma * np.where(u <= 0.5, z, -z)
        log_ratio = np.log1p(np.maximum(self.nu * scaled, 2.0**-53 - 1)) / self.nu
        return self.median * np.exp(np.where(self.nu == 0, scaled, log_ratio))

    def _support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def _log_likelihood(self, y: Floats) -> Floats:
        slope = self.nu * np.log(y / self.median) - np.log(y * self.sigma * self._truncation()[2])
        return np.where(y > 0, slope - self._score(y) ** 2 / 2 - LOG_ROOT_TWO_PI, -np.inf)

    def _tail_index(self) -> Any:
        return np.where(self.sigma * self.nu < -1 / 6, -self.nu, np.inf)

    def _unless_divergent(self, values: Floats, order: float) -> Floats:
        return np.where(self._tail_index() > order, values, np.inf)

    def _mean(self) -> Floats:
        return self._unless_divergent(super()._mean(), 1)

    def _var(self) -> Floats:
        return self._unless_divergent(super()._var(), 2)

    def _crps(self, y: Floats) -> Floats:
        return self._unless_divergent(super()._crps(y), 0.5)

    def _mgf(self, t: Floats) -> Floats:
        return self._unless_divergent(super()._mgf(t), LARGEST)
