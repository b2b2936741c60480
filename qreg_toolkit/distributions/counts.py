"""What the Poisson, binomial and negative binomial distributions share.

All three have variance μ(1 + αμ) and p(k + 1) / p(k) = μ(1 + αk) / ((k + 1)(1 + αμ)), where α is 0,
−1 / trials, or positive.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from ..arguments import Floats
from ..compiled import kernel
from ..parallel import row_slices
from .base import Distribution, columns
from .checks import shared
from .interpolation import interpolated
from .inversion import first_count
from .searching import spread

# Up to this mean, adding masses from 0 is quicker than one call of the distribution function.
_SUM_FROM_ZERO = 250.0
# A double-exponential rule for ∫ f(w) / (2π w²) dw over the positive numbers.
_STEPS = np.arange(-42, 43) / 12
_NODES = np.exp(2 * np.sinh(_STEPS))[:, None]
_WEIGHTS = np.cosh(_STEPS) / _NODES[:, 0] / (12 * np.pi)


class Counts(Distribution):
    """Base class of the three families of counts."""

    support_kind = "discrete"
    _whole_numbers = True
    mu: Floats
    alpha: Floats

    def _tail(self, k: Floats, upper: bool) -> Floats:
        """Return P(Y > k) if `upper`, else P(Y ≤ k), for whole k ≥ 0."""
        raise NotImplementedError

    def _log_mass(self, k: Floats) -> Floats:
        raise NotImplementedError

    def _cdf(self, y: Floats) -> Floats:
        return np.where(y < 0, 0.0, self._tail(np.floor(np.maximum(y, 0)), upper=False))

    def _sf(self, y: Floats) -> Floats:
        return np.where(y < 0, 1.0, self._tail(np.floor(np.maximum(y, 0)), upper=True))

    def _log_likelihood(self, y: Floats) -> Floats:
        return np.where((y >= 0) & (y == np.floor(y)), self._log_mass(np.abs(y)), -np.inf)

    def _support(self) -> tuple[Any, Any]:
        return 0.0, np.where(self.mu > 0, np.inf, 0.0)

    def _mean(self) -> Floats:
        return self.mu

    def _var(self) -> Floats:
        return self.mu * (1 + self.alpha * self.mu)

    def _mgf(self, t: Floats) -> Floats:
        growth = self.mu * np.expm1(t)
        return np.where(self.alpha * growth < 1, -_log1p_over(self.alpha, -growth), np.inf)

    def _ppf(self, u: Floats) -> Floats:
        """Try ever slower ways; each leaves NaN where rounding could have changed its answer."""
        answer = self._ppf_from_zero(u)
        for method in ("_ppf_from_guess", "_ppf_by_halving"):
            if (unsettled := np.isnan(answer)).any():
                cells, levels = self._cells(u, unsettled)
                answer[unsettled] = getattr(cells, method)(levels[None])[0]
        return answer

    def _mass_to_sum_from(self) -> Floats:
        """Return P(Y = 0), or NaN where summing from 0 would be slow or inexact."""
        at_zero = np.exp(-_log1p_over(self.alpha, self.mu))
        return np.where((self.mu <= _SUM_FROM_ZERO) & (at_zero > 1e-200), at_zero, np.nan)

    def _ppf_from_zero(self, u: Floats) -> Floats:
        at_zero = self._mass_to_sum_from()
        return self._walk(u, np.zeros(1), at_zero, at_zero)

    def _ppf_from_guess(self, u: Floats) -> Floats:
        # Wilson and Hilferty's cube, for a gamma distribution with this mean and variance.
        width = np.sqrt(self._var()) / (3 * self.mu)
        guess = self.mu * (1 - width**2 + width * special.ndtri(u)) ** 3
        start = np.clip(np.round(np.nan_to_num(guess)), *self._support())
        return self._walk(u, start[0], self._cdf(start)[0], self._mass(start)[0])

    def _ppf_by_halving(self, u: Floats) -> Floats:
        # Cantelli's inequality bounds every quantile.
        sd, odds = np.sqrt(self._var()), np.sqrt(u / (1 - u))
        low = np.clip(np.floor(self.mu - sd / odds), *self._support())
        high = np.clip(np.ceil(self.mu + sd * odds), *self._support())
        return first_count(self._cdf, u, low, high)

    def _walk(self, u: Floats, start: Floats, below: Floats, mass: Floats) -> Floats:
        return self._run(_walk_to_levels, u, start, below, mass)

    def _run(self, function: Callable[..., None], values: Floats, *by_row: Floats) -> Floats:
        """Let a kernel overwrite a copy of (k × rows) values, given μ, α and more for each row."""
        answer = spread(values, len(self))
        rows = np.empty((2 + len(by_row), len(self)))
        for line, entries in zip(rows, (self.mu, self.alpha, *by_row), strict=True):
            line[:] = entries
        function(answer, rows)
        return answer

    def _crps(self, y: Floats) -> Floats:
        distance = self._run(_sum_distances, y, self._mass_to_sum_from())
        if (far := np.isnan(distance)).any():
            cells, y = self._cells(y, far)
            shortfall = cells.mu * (1 + cells.alpha * np.floor(y)) * cells._mass(np.floor(y))
            distance[far] = (y - cells.mu) * (2 * cells._cdf(y) - 1) + 2 * shortfall
        return np.maximum(distance - self._half_mean_difference(), 0)

    def _half_mean_difference(self) -> Floats:
        """Return E|Y − Y′| / 2."""
        variance, alpha = np.maximum(self._var(), 1e-300), shared(self.alpha)

        def smoothly(variance: Floats, alpha: Floats) -> Floats:
            def logs(x: Floats) -> Floats:
                return np.log(_half_mean_difference(np.exp(x), alpha))

            return np.exp(interpolated(logs, np.log(variance)))

        if len(alpha) == 1:
            return smoothly(variance, alpha)
        if len(kinds := np.unique(alpha)) > 1 + len(variance) // 300:
            return _half_mean_difference(variance, alpha)
        answer = np.empty(len(variance))
        for kind in kinds[:, None]:
            answer[alpha == kind] = smoothly(variance[alpha == kind], kind)
        return answer


def _log1p_over(alpha: Floats, x: Floats) -> Floats:
    """Return log(1 + αx) / α, which is x at α = 0."""
    return (
        np.where(alpha == 0, x, np.log1p(np.maximum(alpha * x, -1)) / alpha) if alpha.any() else x
    )


def _half_mean_difference(variance: Floats, alpha: Floats) -> Floats:
    """Return ∫ (1 − |φ(t)|²) / (2π w²) dw over w = tan(t / 2), φ the characteristic function."""
    scale = 1 / np.sqrt(1 + 4 * variance * (1 + np.maximum(alpha, 0)))
    answer = np.empty(len(variance))
    for rows in row_slices(len(variance), 500):
        w = scale[rows] * _NODES
        squares = w * w
        exponent = _log1p_over(columns(alpha, rows), 4 * variance[rows] * squares / (1 + squares))
        answer[rows] = -_WEIGHTS @ np.expm1(-exponent) / scale[rows]
    return answer


@kernel
def _walk_to_levels(levels: Floats, rows: Floats) -> None:
    """Replace each level by its quantile, stepping from a count whose F and mass are known."""
    for i in range(levels.shape[1]):
        mu, alpha = rows[0, i], rows[1, i]
        start, known, first_mass = rows[2, i], rows[3, i], rows[4, i]
        rate = mu / (1 + alpha * mu)
        for j in range(levels.shape[0]):
            u, k, below, mass = levels[j, i], start, known, first_mass
            while below < u and k < start + 5000 and mass > 0:
                mass *= rate * (1 + alpha * k) / (k + 1)
                below += mass
                k += 1
            while below - mass >= u and k > 0 and k > start - 5000 and mass > 0:
                below -= mass
                k -= 1
                mass *= (k + 1) / (rate * (1 + alpha * k))
            doubt = 1e-11 * max(below, known) + 1e-13 * start * (abs(below - known) + mass)
            levels[j, i] = k if below - mass + doubt < u < below - doubt else np.nan


@kernel
def _sum_distances(values: Floats, rows: Floats) -> None:
    """Replace each y by E|Y − y|, summing the masses up to y; NaN if there are too many."""
    for i in range(values.shape[1]):
        mu, alpha, at_zero = rows[0, i], rows[1, i], rows[2, i]
        rate = mu / (1 + alpha * mu)
        for j in range(values.shape[0]):
            y, k, mass, below = values[j, i], 0.0, at_zero, 0.0
            while k < y < 4 * _SUM_FROM_ZERO and mass > 0:
                below += (y - k) * mass
                mass *= rate * (1 + alpha * k) / (k + 1)
                k += 1
            summed = y < 4 * _SUM_FROM_ZERO and at_zero > 0
            values[j, i] = 2 * below + mu - y if summed else np.nan
