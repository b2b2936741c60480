"""The Tweedie distribution with a power between 1 and 2."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from ..errors import InputError
from .base import Distribution
from .checks import parameter
from .interpolation import interpolated, log_quantiles
from .inversion import newton
from .special import log_poisson


class Tweedie(Distribution):
    """Compound Poisson–gamma distributions with variance ``dispersion * mean**power``.

    Y is the sum of a Poisson number of gamma amounts, so it has an atom at 0.

    Parameters
    ----------
    mean, dispersion : float or array_like
        One value, or one per row.
    power : float
        Strictly between 1 and 2, and the same for all rows.
    """

    support_kind = "mixed"
    _atom_at_zero = True
    _per_row = ("mu", "rate")
    mu: Floats

    def __init__(self, mean: ArrayLike, dispersion: ArrayLike, power: ArrayLike) -> None:
        powers = np.unique(parameter(power, "power", "strictly between 1 and 2"))
        if len(powers) != 1:
            raise InputError("power must be the same for all rows.")
        self.power = float(powers[0])
        dispersion = parameter(dispersion, "dispersion", "positive")
        self._set_rows(mu=parameter(mean, "mean", "positive"), rate=dispersion)
        # The mean number of amounts, and the shape of each.
        self.rate = self.mu ** (2 - self.power) / (dispersion * (2 - self.power))
        self.shape = (2 - self.power) / (self.power - 1)

    def _standardise(self, y: Floats) -> Floats:
        """Return y in units of the amounts' scale."""
        return np.maximum(y, 0) / self.mu * (self.rate * self.shape)

    def _average(self, term: Callable[[Floats, Floats], Floats], y: Floats, upper: bool) -> Floats:
        """Return Σ P(N = j) term(j · shape, standardised y) over j ≥ 1."""
        x, rate = np.broadcast_arrays(self._standardise(y), self.rate)
        shape, x, rate = x.shape, x.ravel(), rate.ravel()
        # Far in a tail, the terms that matter lie near the likeliest count given y.
        likeliest = _likeliest_count(x, rate, self.shape)
        centre = np.maximum(rate, likeliest) if upper else np.minimum(rate, likeliest)
        centre = np.clip(centre, rate - 40 * np.sqrt(rate), rate + 40 * np.sqrt(rate) + 200)

        def terms(j: Floats, cells: Any) -> Floats:
            return np.exp(log_poisson(j, rate[cells])) * term(j * self.shape, x[cells])

        return _sum_outwards(terms, centre, self.shape).reshape(shape)

    def _cdf(self, y: Floats) -> Floats:
        total = np.exp(-self.rate) + self._average(special.gammainc, y, upper=False)
        return np.where(y < 0, 0.0, np.minimum(total, 1))

    def _cdf_below(self, y: Floats) -> Floats:
        return np.where(y > 0, self._cdf(y), 0.0)

    def _sf(self, y: Floats) -> Floats:
        return np.where(y < 0, 1.0, np.minimum(self._average(special.gammaincc, y, upper=True), 1))

    def _mass(self, y: Floats) -> Floats:
        return np.where(y == 0, np.exp(-self.rate), 0.0)

    def _support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def _ppf(self, u: Floats) -> Floats:
        positive = self.mu * np.exp(log_quantiles(self._solve, u, np.log(self.rate)))
        return np.where(u > np.exp(-self.rate), positive, 0.0)

    def _solve(self, u: Floats, log_rate: Floats) -> Floats:
        """Return the log quantiles for a mean of 1."""
        unit = Tweedie(1.0, np.exp(-log_rate) / (2 - self.power), self.power)
        positive = u > np.exp(-unit.rate)
        answer = np.full(positive.shape, -np.inf)
        if positive.any():
            cells, u = unit._cells(u, positive)
            # Start from the gamma distribution that has the moments of the positive part.
            share, variance = -np.expm1(-cells.rate), cells._var()
            shape = 1 / ((1 + variance) * share - 1)
            start = special.gammainccinv(shape, np.minimum((1 - u) / share, 1)) / (shape * share)
            high = np.log1p(np.sqrt(variance * u / (1 - u)))
            answer[positive] = newton(cells, u[None], np.log(start), -700, high, log_scale=True)[0]
        return answer

    def _log_likelihood(self, y: Floats) -> Floats:
        y, x, rate = np.broadcast_arrays(y, self._standardise(y), self.rate)
        answer, inside = np.where(y == 0, -rate, -np.inf), x > 0
        y, x, rate = y[inside], x[inside], rate[inside]
        # The series of Dunn and Smyth (2005) depends on y, μ and φ through one number only.
        log_peak = (np.log(rate) + self.shape * np.log(x / self.shape)) / (1 + self.shape)
        series = interpolated(lambda values: _log_series(values, self.shape), log_peak)
        # This is (1 + shape) · peak − rate − x, whose terms would cancel at a small dispersion.
        ratio, share = x / (self.shape * rate), self.shape / (1 + self.shape)
        rest = (1 + self.shape) * np.expm1(share * np.log(ratio)) - self.shape * (ratio - 1)
        answer[inside] = series + rate * rest - np.log(y)
        return answer

    def _mean(self) -> Floats:
        return self.mu

    def _var(self) -> Floats:
        return self.mu**2 * (1 + 1 / self.shape) / self.rate

    def _mgf(self, t: Floats) -> Floats:
        room = -np.minimum(t * self.mu / (self.rate * self.shape), 1)
        return self.rate * np.expm1(-self.shape * np.log1p(room))

    def _crps(self, y: Floats) -> Floats:
        def shortfall(shape: Floats, x: Floats) -> Floats:
            return (x - shape) * special.gammainc(shape, x) + shape * np.exp(log_poisson(shape, x))

        below = self._average(shortfall, y, upper=False) * self.mu / (self.rate * self.shape)
        below += np.exp(-self.rate) * np.maximum(y, 0)
        least = interpolated(lambda x: _mean_of_lesser(np.exp(x), self.shape), np.log(self.rate))
        return 2 * below - y + self.mu * least


def _likeliest_count(x: Floats, rate: Floats, shape: float) -> Floats:
    return np.exp((np.log(rate) + shape * np.log(x / shape)) / (1 + shape))


def _stride(centre: Floats, shape: float) -> Floats:
    """Return how many counts one term may stand for.

    The terms follow a smooth bell with a standard deviation of at least √(count / (1 + shape)). On
    such a curve, a coarser trapezoidal rule gives the same sum to double precision.
    """
    return np.maximum(
        np.floor(0.6 * np.sqrt(np.maximum(centre - 6 * np.sqrt(centre), 0) / (1 + shape))), 1
    )


def _sum_outwards(terms: Callable[[Floats, Any], Floats], centre: Floats, shape: float) -> Floats:
    """Sum `terms(j, cells)` over j ≥ 1, from `centre` out to where they no longer count."""
    stride, total = _stride(centre, shape), np.zeros(len(centre))
    first = np.maximum(np.round(centre), 1)
    # Few cells take many terms at a time, so that the loop's own cost stays small.
    batch = np.arange(16 if len(centre) < 500 else 2)[:, None]
    for step, start in ((stride, first), (-stride, first - stride)):
        cells = np.flatnonzero(start >= 1)
        j = start[cells]
        while len(cells):
            counts = j + batch * step[cells]
            values = np.where(counts >= 1, terms(np.maximum(counts, 1), cells), 0.0)
            total[cells] += values.sum(axis=0)
            going = values[-1] > 1e-17 * total[cells]
            cells, j = cells[going], (counts[-1] + step[cells])[going]
    return total * stride


def _log_series(log_peak: Floats, shape: float) -> Floats:
    """Return log Σ Poisson(j; m) · y · gamma(y; j · shape), m = exp(log_peak), y = m · shape."""
    peak = np.exp(np.clip(log_peak, -600, 55))

    def log_terms(j: Floats, m: Floats) -> Floats:
        return log_poisson(j, m) + log_poisson(j * shape, m * shape) + np.log(j * shape)

    top = log_terms(np.maximum(np.round(peak), 1), peak)
    total = _sum_outwards(
        lambda j, cells: np.exp(log_terms(j, peak[cells]) - top[cells]), peak, shape
    )
    # Beyond the clipped range, the first term or the saddle point is exact.
    beyond = (1 + shape) * np.minimum(log_peak + 600, 0) + np.maximum(log_peak - 55, 0) / 2
    return top + np.log(total) + beyond


def _mean_of_lesser(rates: Floats, shape: float) -> Floats:
    """Return E min(Y, Y′) for a mean of 1, summing over both numbers of amounts."""
    answer = np.empty(len(rates))
    for index, (rate, stride) in enumerate(zip(rates, _stride(rates, shape), strict=True)):
        reach = 8 * np.sqrt(rate)
        j = np.arange(max(1, np.floor(rate - reach)), rate + reach + 10, stride)
        mass = np.exp(log_poisson(j, rate)) * stride
        a, b = j[:, None] * shape + 1, j * shape
        answer[index] = 2 * (mass * j / rate) @ special.betainc(a, b, 0.5) @ mass
    return answer
