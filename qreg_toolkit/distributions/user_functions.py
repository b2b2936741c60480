"""Distributions with no fit, from the user's own quantile function or distribution function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from ..arguments import Floats, check_choice
from ..errors import InputError
from .base import Distribution, SupportKind
from .checks import as_floats
from .inversion import LARGEST, first_true

_PROBES = special.ndtr(np.linspace(-4, 4, 41))


def call_vectorised(function: Callable[..., Any], name: str, values: Floats, *rest: Any) -> Floats:
    """Call the user's function on a vector, and insist on one number for each entry."""
    try:
        with np.errstate(all="ignore"):
            answer = as_floats(function(values.copy(), *rest), f"What {name} returns")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} failed on an array: {error} If it takes one number at a time, wrap it in "
            "numpy.vectorize."
        ) from error
    if answer.shape != values.shape:
        raise InputError(
            f"{name} was given {len(values)} values but returned shape {answer.shape}."
        )
    if (undefined := np.isnan(answer)).any():
        raise InputError(f"{name} returned NaN at {values[undefined][0]:g}.")
    return answer


class _UserFunction(Distribution):
    _per_row = ("positions",)
    name: str

    def __init__(self, function: Callable[..., Any], x: Any, support_kind: SupportKind) -> None:
        if not callable(function):
            raise InputError(f"{self.name} must be a function, not a {type(function).__name__}.")
        check_choice(support_kind, "support_kind", ("continuous", "discrete", "mixed"))
        self.function, self.support_kind = function, support_kind
        self.x: Any = (
            x if x is None else x.copy() if hasattr(x, "columns") else np.array(x, ndmin=1)
        )
        self.positions = np.arange(1 if self.x is None else len(self.x))
        self._n_rows = len(self.positions)

    def _call(self, values: Floats) -> Floats:
        shape = (len(values), len(self))
        values = np.broadcast_to(values, shape).ravel()
        rows = np.broadcast_to(self.positions, shape).ravel()
        rest = () if self.x is None else (self.x.take(rows, axis=0),)
        return call_vectorised(self.function, self.name, values, *rest).reshape(shape)

    def _check_rises(self, values: Floats) -> None:
        if np.any(np.diff(values, axis=0) < -1e-12 * np.abs(values[1:])):
            raise InputError(
                f"{self.name} must never fall as its first argument rises, but it does."
            )

    def _some_rows(self) -> Any:
        return self[:: max(1, len(self) // 100)]

    def _mass(self, y: Floats) -> Floats:
        jump = self._cdf(y) - self._cdf_below(y)
        return np.where(jump > 1e-12, jump, 0.0)

    def _density(self, y: Floats) -> Floats:
        raise NotImplementedError

    def _log_likelihood(self, y: Floats) -> Floats:
        if self.support_kind == "continuous":
            return np.log(self._density(y))
        mass = self._mass(y)
        return np.log(
            mass if self.support_kind == "discrete" else np.where(mass, mass, self._density(y))
        )

    def _cdf_below(self, y: Floats) -> Floats:
        return self._cdf(np.nextafter(y, -np.inf))


class _FromQuantiles(_UserFunction):
    name = "The quantile function"

    def _ppf(self, u: Floats) -> Floats:
        return self._call(u)

    def _support(self) -> tuple[Any, Any]:
        try:
            low, high = self._call(np.array([[0.0], [1.0]]))
        except InputError:
            low, high = self._call(np.array([[1e-300], [1 - 2**-53]]))
        return low, high

    def _cdf(self, y: Floats) -> Floats:
        # F(y) is the last level whose quantile is at most y.
        least = np.full((len(y), len(self)), 1e-300)
        beyond = first_true(lambda u: self._call(np.minimum(u, 1 - 2**-53)) > y, least, 1.0)
        return np.select([beyond == least, beyond == 1], [0.0, 1.0], np.nextafter(beyond, 0))

    def _density(self, y: Floats) -> Floats:
        u = self._cdf(y)
        inside = (u > 0) & (u < 1 - 1e-15)
        u = np.where(inside, u, 0.5)
        step = np.maximum(1e-5 * np.minimum(u, 1 - u), np.spacing(u))
        low, high = u - step, u + step
        return np.where(inside, (high - low) / (self._call(high) - self._call(low)), 0.0)


class _FromProbabilities(_UserFunction):
    name = "The distribution function"
    support: tuple[float, float]

    def _support(self) -> tuple[Any, Any]:
        return self.support

    def _cdf(self, y: Floats) -> Floats:
        low, high = self.support
        return np.where(y < low, 0.0, np.clip(self._call(np.clip(y, low, high)), 0, 1))

    def _ppf(self, u: Floats) -> Floats:
        # Step outwards from 0, so that the function is never asked about needlessly wild values.
        start = float(np.clip(0.0, *self.support))
        falling = self._cdf(np.full((1, 1), start)) >= u
        near = far = np.full(falling.shape, start)
        for power in [*range(64), *range(64, 1024, 16), 1023]:
            passed = (self._cdf(far) >= u) != falling
            if passed.all():
                break
            step = np.clip(start + np.where(falling, -1, 1) * 2.0**power, -LARGEST, LARGEST)
            near, far = np.where(passed, near, far), np.where(passed, far, step)
        else:
            raise InputError(
                f"{self.name} must rise from 0 to 1, but never crosses "
                f"{np.broadcast_to(u, passed.shape)[~passed][0]:g}. If its formula holds only "
                "within a range, give that as support=(low, high)."
            )
        return first_true(lambda y: self._cdf(y) >= u, np.minimum(near, far), np.maximum(near, far))

    def _density(self, y: Floats) -> Floats:
        low, high = self._ppf(np.array([[0.01], [0.99]]))
        step = 1e-7 * (high - low) + 1e-10 * np.abs(y)
        left, right = np.clip(y - step, *self.support), np.clip(y + step, *self.support)
        slope = (self._cdf(right) - self._cdf(left)) / (right - left)
        return np.where((y >= self.support[0]) & (y <= self.support[1]), np.maximum(slope, 0), 0.0)


def from_quantile_function(
    function: Callable[..., Any], x: Any = None, *, support_kind: SupportKind = "continuous"
) -> Distribution:
    """Return the distribution whose quantile function is Q(u), or Q(u | x) for each row of `x`.

    Parameters
    ----------
    function : callable
        ``function(u)`` or ``function(u, x)``. It gets a vector of levels and as many rows of `x`.
    x : array_like or DataFrame, optional
        One entry or row for each distribution.
    support_kind : {"continuous", "discrete", "mixed"}
        Say "discrete" or "mixed" if Q has flat stretches.

    Notes
    -----
    The moments come from quadrature, which cannot tell that one does not exist.
    """
    distribution = _FromQuantiles(function, x, support_kind)
    distribution._check_rises(distribution._some_rows().quantile(_PROBES).T)
    return distribution


def from_cdf(
    function: Callable[..., Any],
    x: Any = None,
    *,
    support: tuple[float, float] = (-np.inf, np.inf),
    support_kind: SupportKind = "continuous",
) -> Distribution:
    """Return the distribution with this distribution function, F(y) or F(y | x).

    Its quantile function is the numerical generalised inverse, inf{y : F(y) ≥ u}, which is exact to
    the last bit, at jumps and flat stretches too.

    Parameters
    ----------
    function : callable
        ``function(y)`` or ``function(y, x)``. It gets a vector of values and as many rows of `x`.
    x : array_like or DataFrame, optional
        One entry or row for each distribution.
    support : pair of float
        The function is called only within these ends.
    support_kind : {"continuous", "discrete", "mixed"}
        Say "discrete" or "mixed" if F has jumps.
    """
    ends = as_floats(support, "support")
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise InputError(f"support must be a pair (low, high) with low < high, not {support!r}.")
    distribution = _FromProbabilities(function, x, support_kind)
    distribution.support = (ends[0], ends[1])
    if len(some := distribution._some_rows()):
        low, high = some.quantile(_PROBES[[0, -1]]).T
        some._check_rises(some.cdf(np.linspace(low, high, 101)))
    return distribution
