"""Student's t distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .base import Distribution
from .checks import parameter
from .interpolation import interpolated
from .normal_quantiles import MANY_LEVELS, normal_quantiles
from .special import half_step_ratio

# From these degrees of freedom on, t and normal agree to double precision.
_AS_NORMAL = 1e17


class StudentT(Distribution):
    """Standard t distributions; ``location + scale * StudentT(df)`` gives the others.

    Parameters
    ----------
    df : float or array_like
        Degrees of freedom. The variance is df / (df − 2), and infinity gives the normal.
    """

    _per_row = ("df",)
    df: Floats

    def __init__(self, df: ArrayLike) -> None:
        self._set_rows(df=np.minimum(parameter(df, "df", "above 0"), _AS_NORMAL))

    def _cdf(self, y: Floats) -> Floats:
        return special.stdtr(self.df, y)

    def _sf(self, y: Floats) -> Floats:
        return special.stdtr(self.df, -y)

    def _ppf(self, u: Floats) -> Floats:
        if len(self.df) > 1 or u.size < MANY_LEVELS:
            return special.stdtrit(self.df, u)

        def stretched(z: Floats) -> Floats:
            return np.arcsinh(special.stdtrit(self.df, special.ndtr(z)))

        # As in a simulation: many levels, in whose normal scores the quantile is smooth and odd.
        scores = normal_quantiles(u)
        lower = interpolated(stretched, -np.abs(scores).ravel()).reshape(u.shape)
        return np.sign(scores) * np.abs(np.sinh(lower))

    def _log_likelihood(self, y: Floats) -> Floats:
        return _log_density(y, self.df)

    def _mean(self) -> Floats:
        return np.where(self.df > 1, 0.0, np.nan)

    def _var(self) -> Floats:
        return np.where(self.df > 2, self.df / (self.df - 2), np.inf + self._mean())

    def _tail_index(self) -> Any:
        return np.where(self.df < _AS_NORMAL, self.df, np.inf)

    def _mgf(self, t: Floats) -> Floats:
        return np.where(self.df < _AS_NORMAL, np.where(t > 0, np.inf, 0.0), t * t / 2)

    def _crps(self, y: Floats) -> Floats:
        # The formula is 0 / 0 at one degree of freedom, but smooth through it.
        near_one = np.abs(self.df - 1) < 1e-6
        if not near_one.any():
            return _crps(y, self.df)
        return (_crps(y, self.df + 1e-5 * near_one) + _crps(y, self.df - 1e-5 * near_one)) / 2


def _log_density(y: Floats, df: Floats) -> Floats:
    constant = np.log(half_step_ratio(df / 2) / np.sqrt(np.pi * df))
    return constant - (df + 1) / 2 * np.log1p(y * y / df)


def _crps(y: Floats, df: Floats) -> Floats:
    spread = np.sqrt(df / np.pi) * half_step_ratio(df / 2) ** 2 / half_step_ratio(df - 0.5)
    tail = np.exp(_log_density(y, df)) * (df + y * y)
    score = y * (2 * special.stdtr(df, y) - 1) + 2 * (tail - spread) / (df - 1)
    return np.where(df > 0.5, score, np.inf)
