"""A distribution shifted and stretched, row by row."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats
from .base import Distribution
from .checks import NON_NEGATIVE, parameter
from .increasing import Increasing
from .interpolation import interpolated


class LocationScale(Increasing):
    """The distribution of ``location + scale * Z``, whose quantiles are ``location + scale * Q``.

    Parameters
    ----------
    standard : Distribution
        The distribution of Z: one row that all share, or one per row.
    location, scale : float or array_like
        One value, or one per row. A scale of 0 puts all the mass at the location.
    """

    _per_row = ("standard", "location", "scale")
    location: Floats
    scale: Floats

    def __init__(
        self, standard: Distribution, location: ArrayLike = 0.0, scale: ArrayLike = 1.0
    ) -> None:
        super().__init__(
            standard,
            location=parameter(location, "location"),
            scale=parameter(scale, "scale", NON_NEGATIVE),
        )
        self._has_points = not self.scale.all()
        if self._has_points and self.support_kind == "continuous":
            self.support_kind = "mixed"

    def _forward(self, z: Floats) -> Floats:
        return self._or_point(self.location + self.scale * z, self.location)

    def _backward(self, y: Floats, side: int) -> Floats:
        gap = y - self.location
        if side and self.standard.support_kind != "continuous":
            # An atom must be found again, although location + scale * z was rounded.
            gap = gap + side * 2.0**-51 * (np.abs(y) + np.abs(self.location))
        if not self._has_points:
            return gap / self.scale
        passed = y >= self.location if side >= 0 else y > self.location
        return self._or_point(gap / self.scale, np.where(passed, np.inf, -np.inf))

    def _log_slope(self, y: Floats) -> Floats:
        return np.log(self.scale)

    def _or_point(self, values: Floats, at_point: Any) -> Floats:
        return np.where(self.scale == 0, at_point, values) if self._has_points else values

    def _mean(self) -> Floats:
        return self._forward(self.standard._mean())

    def _var(self) -> Floats:
        return self._or_point(self.scale**2 * self.standard._var(), 0.0)

    def _tail_index(self) -> Any:
        return self._or_point(self.standard._tail_index(), np.inf)

    def _mgf(self, t: Floats) -> Floats:
        scaled = t * self.scale
        if len(self.standard) == 1:
            inner = interpolated(lambda t: self._ask("_mgf", t[None])[0], scaled.ravel())
        else:
            inner = self._ask("_mgf", scaled)
        return t * self.location + self._or_point(inner.reshape(len(t), -1), 0.0)

    def _crps(self, y: Floats) -> Floats:
        scaled = self.scale * self._ask("_crps", self._backward(y, 0))
        return self._or_point(scaled, np.abs(y - self.location))
