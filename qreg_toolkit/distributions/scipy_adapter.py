"""Any of scipy's distributions as one of ours."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arguments import Floats
from ..errors import InputError
from .base import Distribution
from .checks import common_length, parameter


class _Scipy(Distribution):
    _per_row = ("table",)

    def __init__(self, family: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.family, self.keywords = family, list(keywords)
        given = {f"parameter {i + 1}": value for i, value in enumerate(args)} | keywords
        vectors = {name: parameter(values, name) for name, values in given.items()}
        self._n_rows = common_length(vectors)
        self.table = np.empty((len(self), len(vectors)))
        for column, values in zip(self.table.T, vectors.values(), strict=True):
            column[:] = values
        if hasattr(family, "pmf"):
            self.support_kind = "discrete"
            self._whole_numbers = bool(np.all(self.ppf(0.5) % 1 == 0)) and not hasattr(family, "xk")

    def _ask(self, method: str, *first: Any) -> Any:
        split = self.table.shape[1] - len(self.keywords)
        keywords = dict(zip(self.keywords, self.table.T[split:], strict=True))
        return getattr(self.family, method)(*first, *self.table.T[:split], **keywords)

    def _cdf(self, y: Floats) -> Floats:
        return self._ask("cdf", y)

    def _sf(self, y: Floats) -> Floats:
        return self._ask("sf", y)

    def _ppf(self, u: Floats) -> Floats:
        return self._ask("ppf", u)

    def _log_likelihood(self, y: Floats) -> Floats:
        return self._ask("logpmf" if self.support_kind == "discrete" else "logpdf", y)

    def _support(self) -> tuple[Any, Any]:
        return self._ask("support")

    def _mean(self) -> Floats:
        return np.atleast_1d(self._ask("mean"))

    def _var(self) -> Floats:
        return np.atleast_1d(self._ask("var"))


def from_scipy(frozen: Any) -> Distribution:
    """Return a scipy distribution, such as ``stats.weibull_min(2, scale=[1, 3])``, as one of ours.

    Each parameter is one number, or one per row.
    """
    family = getattr(frozen, "dist", frozen)
    if not hasattr(family, "numargs"):
        raise InputError(
            f"Expected a distribution such as stats.norm(0, 1), not a {type(frozen).__name__}."
        )
    if family is frozen and family.numargs:
        raise InputError(f"Give the distribution its parameters: {family.name}({family.shapes}).")
    distribution = _Scipy(family, getattr(frozen, "args", ()), getattr(frozen, "kwds", {}))
    if np.isnan(distribution.ppf(0.5)).any():
        raise InputError(f"The parameters of this {family.name} distribution are out of range.")
    return distribution
