"""What a fit found, as it is stored and as it is shown."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from ...arguments import Booleans, Floats
from ...solvers.mean_variance import Designs, Fit
from ...solvers.mean_variance.designs import PARTS
from ...solvers.mean_variance.likelihood import split_parts
from ..coefficients import Coefficients
from ..derived import derived
from .reservations import unidentified

_PLAIN = ("law", "joint", "corner", "free", "hidden", "converged", "iterations")


def to_estimates(designs: Designs, fit: Fit) -> dict[str, Any]:
    """Return a fit as arrays and plain values, with coefficients on the original columns."""
    parts = designs.parts
    estimates = {part: parts[part].to_original @ point for part, point in fit.point.items()}
    if fit.first is not None:
        estimates["first"] = parts["mean"].to_original @ fit.first
    return estimates | {name: getattr(fit, name) for name in (*_PLAIN, "penalties")}


def from_estimates(designs: Designs, estimates: Mapping[str, Any]) -> Fit:
    parts, first = designs.parts, estimates.get("first")
    return Fit(
        point={
            part: parts[part].from_original(estimates[part]) for part in PARTS if part in estimates
        },
        first=None if first is None else parts["mean"].from_original(first),
        penalties=estimates.get("penalties", {}),
        **{name: estimates[name] for name in _PLAIN},
    )


class PartCoefficients(Coefficients):
    """The coefficients of one part of a fit, with the usual tables, intervals and tests."""

    def __init__(self, result: Any, part: str) -> None:
        self._result, self._part = result, part

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self._result.model.names(self._part))

    @property
    def _coefficients(self) -> Floats:
        return self._result.estimates[self._part]

    @cached_property
    def _kept(self) -> Booleans:
        whitened = self._result.model.whitened(self._part)
        if self._part != "variance":
            return whitened.kept
        return whitened.kept & ~unidentified(whitened.to_original, self._result.estimates["hidden"])

    @derived
    def _covariance(self) -> Floats:
        basis = self._result.model.whitened(self._part).to_original
        own = split_parts(self._result._fit.point)[self._part]
        return basis @ self._result._joint_covariance.matrix[own, own] @ basis.T

    @property
    def _reference_df(self) -> float:
        result = self._result
        if result.cov_type == "cluster":
            return result._joint_covariance.n_clusters - 1
        return max(result.nobs - self._effective_df, 1)

    @property
    def _effective_df(self) -> float:
        rank, lost = self._result.model.whitened(self._part).rank, self._result._lost_df[self._part]
        return rank - lost.sum() if len(lost) else rank

    def __repr__(self) -> str:
        return repr(self._coefficient_table())
