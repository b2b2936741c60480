"""What is common to every non-decreasing function of a random variable."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from ..arguments import Floats
from ..errors import InputError
from .base import Distribution
from .quadrature import Rule


class Increasing(Distribution):
    """The distribution of g(Z), whose quantiles are g(Q) because g never falls."""

    standard: Distribution

    def __init__(self, standard: Distribution, **fields: Floats) -> None:
        if not isinstance(standard, Distribution):
            raise InputError(
                f"Expected one of qreg_toolkit's distributions, not a {type(standard).__name__}. "
                "from_scipy and from_quantile_function make one."
            )
        self._set_rows(standard=standard, **fields)
        self.support_kind = standard.support_kind

    def _forward(self, z: Floats) -> Floats:
        """Return g(z)."""
        raise NotImplementedError

    def _backward(self, y: Floats, side: int) -> Floats:
        """Return the last z with g(z) ≤ y for side 1, the first with g(z) ≥ y for −1, any for 0."""
        raise NotImplementedError

    def _log_slope(self, y: Floats) -> Floats:
        """Return log g′ at the place where g is y."""
        raise NotImplementedError

    def _ask(self, method: str, values: Floats) -> Floats:
        """Call a method of Z, which may have a single row where this distribution has many."""
        if len(self.standard) == 1 and values.shape[1] > 1:
            return self.standard._guarded(method, values.reshape(-1, 1)).reshape(values.shape)
        return self.standard._guarded(method, values)

    def _cdf(self, y: Floats) -> Floats:
        return self._ask("_cdf", self._backward(y, 1))

    def _cdf_below(self, y: Floats) -> Floats:
        return self._ask("_cdf_below", self._backward(y, -1))

    def _sf(self, y: Floats) -> Floats:
        return self._ask("_sf", self._backward(y, 1))

    def _ppf(self, u: Floats) -> Floats:
        return self._forward(self._ask("_ppf", u))

    def _at_scores(self, z: Floats) -> Floats:
        return self._forward(self._spread()._at_scores(z))

    def _support(self) -> tuple[Any, Any]:
        low, high = self.standard._support()
        return self._forward(np.asarray(low)), self._forward(np.asarray(high))

    def _mass(self, y: Floats) -> Floats:
        mass = self._cdf(y) - self._cdf_below(y)
        if self.support_kind == "discrete":
            return mass
        # A smaller difference may come from the allowance that `_backward` makes for rounding.
        return np.where(mass > 1e-9, mass, np.fmin(mass, self._ask("_mass", self._backward(y, 0))))

    def _log_likelihood(self, y: Floats) -> Floats:
        if self.support_kind == "discrete":
            return np.log(self._mass(y))
        inner = self._ask("_log_likelihood", self._backward(y, 0))
        density = np.where(inner == -np.inf, inner, inner - self._log_slope(y))
        if self.support_kind == "continuous":
            return density
        return np.where((mass := self._mass(y)) > 0, np.log(mass), density)

    def _rule(self, *cuts: Floats) -> Rule:
        rule = self._spread()._rule(*cuts)
        return rule._replace(values=self._forward(rule.values))

    def _spread(self) -> Distribution:
        """Return Z with as many rows as this distribution."""
        if len(self.standard) == len(self):
            return self.standard
        return self.standard._take(np.zeros(len(self), dtype=np.int64))

    def _ready(self) -> Distribution:
        if (standard := self.standard._ready()) is self.standard:
            return self
        ready = copy.copy(self)
        ready.standard = standard
        if self.support_kind == "continuous":
            ready.support_kind = ready.standard.support_kind
        return ready

    def _block_shape(self) -> tuple[int, int]:
        return self.standard._block_shape()
