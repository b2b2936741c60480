"""The inverse Gaussian distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .base import Distribution
from .checks import parameter
from .interpolation import interpolated, log_quantiles
from .inversion import newton
from .special import LOG_ROOT_TWO_PI


class InverseGaussian(Distribution):
    """Inverse Gaussian distributions with variance ``dispersion * mean**3``.

    Parameters
    ----------
    mean, dispersion : float or array_like
        One value, or one per row.
    """

    _per_row = ("mu", "dispersion")
    mu: Floats
    dispersion: Floats

    def __init__(self, mean: ArrayLike, dispersion: ArrayLike) -> None:
        self._set_rows(
            mu=parameter(mean, "mean", "positive"),
            dispersion=parameter(dispersion, "dispersion", "positive"),
        )

    def _terms(self, y: Floats) -> tuple[Floats, Floats]:
        """Return z and r in F = Φ(z) + r, with r free of the usual overflow of exp(2 / φμ)."""
        root = np.sqrt(self.dispersion * np.where(y > 0, y, 0.0))
        z, mirrored = (y / self.mu - 1) / root, (np.abs(y) / self.mu + 1) / root
        return z, np.exp(-z * z / 2) * special.erfcx(mirrored / np.sqrt(2)) / 2

    def _cdf(self, y: Floats) -> Floats:
        z, reflection = self._terms(y)
        return np.minimum(special.ndtr(z) + reflection, 1)

    def _sf(self, y: Floats) -> Floats:
        z, reflection = self._terms(y)
        return np.maximum(special.ndtr(-z) - reflection, 0)

    def _ppf(self, u: Floats) -> Floats:
        return self.mu * np.exp(log_quantiles(_solve, u, np.log(self.mu * self.dispersion)))

    def _support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def _log_likelihood(self, y: Floats) -> Floats:
        deviance = (y / self.mu - 1) ** 2 / (y * self.dispersion)
        inside = -(deviance + np.log(self.dispersion) + 3 * np.log(y)) / 2 - LOG_ROOT_TWO_PI
        return np.where(y > 0, inside, -np.inf)

    def _mean(self) -> Floats:
        return self.mu

    def _var(self) -> Floats:
        return self.dispersion * self.mu**3

    def _mgf(self, t: Floats) -> Floats:
        room = 1 - 2 * t * self.dispersion * self.mu**2
        return np.where(room >= 0, 2 * t * self.mu / (1 + np.sqrt(room)), np.inf)

    def _crps(self, y: Floats) -> Floats:
        z, reflection = self._terms(y)
        distance = (y - self.mu) * special.erf(z / np.sqrt(2)) + 2 * (y + self.mu) * reflection
        spread = interpolated(_log_half_mean_difference, np.log(self.mu * self.dispersion))
        return distance - self.mu * np.exp(spread)


def _solve(u: Floats, log_dispersion: Floats) -> Floats:
    """Return the log quantiles for a mean of 1."""
    unit = InverseGaussian(1.0, np.exp(log_dispersion))
    # Φ(z) ≤ F ≤ 2Φ(z), and z = 2 sinh(½ log y) / √φ is easy to invert.
    low, high = (
        2 * np.arcsinh(special.ndtri(level) * np.sqrt(unit.dispersion) / 2) for level in (u / 2, u)
    )
    start = high - np.log1p(unit.dispersion) / 2
    return newton(unit, u, start, low - 1e-9, high + 1e-9, log_scale=True)


def _log_half_mean_difference(log_dispersion: Floats) -> Floats:
    """Return log ∫ F(1 − F) dy for a mean of 1, by the trapezoidal rule in log y."""
    unit = InverseGaussian(1.0, np.exp(log_dispersion))
    reach = 2 * np.arcsinh(4.5 * np.sqrt(unit.dispersion))
    y = np.exp(np.linspace(-1, 1, 201)[:, None] * reach)
    return np.log((unit._cdf(y) * unit._sf(y) * y).sum(axis=0) * reach / 100)
