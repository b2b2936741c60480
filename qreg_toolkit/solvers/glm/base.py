"""What a family is: a variance function and a link, and what they give each row."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ...arguments import Floats
from .links import SMALLEST_MEAN, Link

# Which second derivatives to compute: none, Fisher's, or the actual ones.
Curvature: TypeAlias = Literal["expected", "observed"] | None

EPSILON = float(np.finfo(float).eps)


class RowTerms(NamedTuple):
    """One value per row, for a dispersion of 1.

    `objective` is the deviance, or −2 log-likelihood up to a constant while a shape is estimated.
    Scores are derivatives of the log-likelihood, and curvatures are minus its second derivatives,
    in the linear predictor and in the logarithm of the shape.
    """

    objective: Floats
    pearson: Floats
    score: Floats
    curvature: Any = None
    shape_score: Any = None
    shape_curvature: Any = None
    cross_curvature: Any = None

    def times(self, weights: Floats | None) -> RowTerms:
        if weights is None:
            return self
        return RowTerms._make(None if term is None else term * weights for term in self)


@dataclass(frozen=True)
class Family:
    """A variance function and a link.

    Attributes
    ----------
    parameter : float or None
        The negative binomial's α, the Tweedie power or the beta precision.
    free : bool
        Whether `parameter` is estimated beside the coefficients.
    averaged : bool
        For counts: whether a row of variance weight w is the average of w counts. If not, the
        weight multiplies its log-likelihood.
    """

    link: Link
    parameter: Any = None
    free: bool = False
    averaged: bool = False

    name: ClassVar[str]
    parameter_name: ClassVar[str | None] = None
    default_link: ClassVar[str] = "log"
    # Whether the variance has a free factor. If not, the objective is on the χ² scale.
    has_dispersion: ClassVar[bool] = True
    discrete: ClassVar[bool] = False
    mean_range: ClassVar[tuple[float, float]] = (0.0, math.inf)

    @property
    def has_shape(self) -> bool:
        """Whether Newton's method moves the logarithm of a shape along with the coefficients."""
        return False

    @property
    def log_shape(self) -> float:
        raise NotImplementedError

    def with_log_shape(self, log_shape: float) -> Self:
        raise NotImplementedError

    def variance(self, mean: Floats) -> Any:
        raise NotImplementedError

    def variance_growth(self, mean: Floats) -> Any:
        """Return V′(μ) / V(μ)."""
        raise NotImplementedError

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        raise NotImplementedError

    def mean(self, eta: Floats) -> Floats:
        """Return the mean, or NaN where the link puts it outside the family's range."""
        mean, (low, high) = self.link.mean(eta), self.mean_range
        if self.link.name == "log" and high == math.inf:
            return mean
        if high == 1:
            inside = (mean >= 0) & (mean <= 1)
            return np.where(inside, np.clip(mean, SMALLEST_MEAN, 1 - EPSILON), np.nan)
        return mean if low < 0 else np.where(mean > 0, mean, np.nan)

    def terms(
        self, y: Floats, eta: Floats, var_weights: Floats | None, curvature: Curvature
    ) -> RowTerms:
        return self._terms_at(y, eta, self.mean(eta), curvature).times(var_weights)

    def _terms_at(
        self, y: Floats, eta: Floats, mean: Floats, curvature: Curvature, deviance: Any = None
    ) -> RowTerms:
        slope, residual = self.link.slope(eta, mean), y - mean
        variance = self.variance(mean)
        scaled = residual / variance
        score, weight = scaled * slope, None
        if curvature:
            weight = slope / variance * slope + np.zeros_like(y)
        if curvature == "observed":
            weight -= score * (self.link.bend(eta, mean) - slope * self.variance_growth(mean))
        deviance = self.deviance(y, mean) if deviance is None else deviance
        return RowTerms(deviance, scaled * residual, score, weight)
