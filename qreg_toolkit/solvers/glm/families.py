"""What each family contributes, row by row, to the objective and its derivatives."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...arguments import Floats, check_choice
from ..stirling import stirling_remainder
from .base import EPSILON, Curvature, Family, RowTerms
from .links import make_link

_TINY = 1e-140


def _y_log_ratio(y: Any, mean: Any) -> Floats:
    return y * np.log(np.maximum(y / mean, _TINY))


class Gaussian(Family):
    name = "gaussian"
    default_link = "identity"
    mean_range = (-math.inf, math.inf)

    def variance(self, mean: Floats) -> float:
        return 1.0

    def variance_growth(self, mean: Floats) -> float:
        return 0.0

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2


class Poisson(Family):
    name = "poisson"
    has_dispersion = False
    discrete = True

    def variance(self, mean: Floats) -> Floats:
        return mean

    def variance_growth(self, mean: Floats) -> Floats:
        return 1 / mean

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * (_y_log_ratio(y, mean) - (y - mean))

    def terms(
        self, y: Floats, eta: Floats, var_weights: Floats | None, curvature: Curvature
    ) -> RowTerms:
        if self.link.name != "log":
            return super().terms(y, eta, var_weights, curvature)
        mean = self.mean(eta)
        score = y - mean
        terms = RowTerms(self.deviance(y, mean), score * score / mean, score, curvature and mean)
        return terms.times(var_weights)


class Binomial(Family):
    """The response is a share, and the number of trials is its variance weight."""

    name = "binomial"
    default_link = "logit"
    has_dispersion = False
    discrete = True
    mean_range = (0.0, 1.0)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def variance_growth(self, mean: Floats) -> Floats:
        return (1 - 2 * mean) / self.variance(mean)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * (_y_log_ratio(y, mean) + _y_log_ratio(1 - y, 1 - mean))

    def terms(
        self, y: Floats, eta: Floats, var_weights: Floats | None, curvature: Curvature
    ) -> RowTerms:
        if self.link.name != "logit":
            return super().terms(y, eta, var_weights, curvature)
        # Written in the odds of the rarer outcome, since 1 − μ has no digits left beyond η = 37.
        size = np.abs(eta)
        odds = np.exp(-np.minimum(size, 300.0))
        total = 1 + odds
        rare = odds / total
        surprise = np.abs(y - (eta > 0))
        score = np.copysign(1.0, 0.5 - (eta > 0)) * (surprise - rare)
        half_deviance = np.log(total) + surprise * size
        if (y * (1 - y)).any():
            half_deviance += _y_log_ratio(y, 1.0) + _y_log_ratio(1.0 - y, 1.0)
        variance = rare / total
        terms = RowTerms(2 * half_deviance, score * score / variance, score, curvature and variance)
        return terms.times(var_weights)


class Gamma(Family):
    """Zeros are allowed, as in squared residuals: their deviance omits its infinite constant."""

    name = "gamma"

    def variance(self, mean: Floats) -> Floats:
        return mean * mean

    def variance_growth(self, mean: Floats) -> Floats:
        return 2 / mean

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * ((y - mean) / mean - np.log((y + (y == 0)) / mean))


class InverseGaussian(Family):
    name = "inverse_gaussian"

    def variance(self, mean: Floats) -> Floats:
        return mean * mean * mean

    def variance_growth(self, mean: Floats) -> Floats:
        return 3 / mean

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return ((y - mean) / mean) ** 2 / y


class Tweedie(Family):
    """Compound Poisson-gamma, at a given power between 1 and 2."""

    name = "tweedie"
    parameter_name = "power"

    def variance(self, mean: Floats) -> Floats:
        return mean**self.parameter

    def variance_growth(self, mean: Floats) -> Floats:
        return self.parameter / mean

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        a, b = 2 - self.parameter, 1 - self.parameter
        return 2 * (y**a / (a * b) + mean**a * (1 / a - y / (b * mean)))


class NegativeBinomial(Family):
    """Variance μ + αμ². The shape is θ = 1/α, and α = 0 is the Poisson."""

    name = "negative_binomial"
    parameter_name = "alpha"
    has_dispersion = False
    discrete = True

    @property
    def has_shape(self) -> bool:
        return self.free and self.parameter != 0

    @property
    def log_shape(self) -> float:
        return -math.log(self.parameter)

    def with_log_shape(self, log_shape: float) -> Self:
        return replace(self, parameter=float(np.exp(-log_shape)))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 + self.parameter * mean)

    def variance_growth(self, mean: Floats) -> Floats:
        return (1 + 2 * self.parameter * mean) / self.variance(mean)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        if (alpha := self.parameter) == 0:
            return Poisson(self.link).deviance(y, mean)
        return self._deviance(y, mean, np.log1p(alpha * y) - np.log1p(alpha * mean))

    def _deviance(self, y: Floats, mean: Floats, log_ratio: Floats) -> Floats:
        """Take log((y + θ) / (μ + θ)); the usual form would cancel for large counts."""
        excess = (y - mean) / (mean * (1 + self.parameter * y))
        return 2 * (y * np.log1p(np.maximum(excess, EPSILON - 1)) - log_ratio / self.parameter)

    def terms(
        self, y: Floats, eta: Floats, var_weights: Floats | None, curvature: Curvature
    ) -> RowTerms:
        if not self.has_shape:
            return super().terms(y, eta, var_weights, curvature)
        if var_weights is not None and not self.averaged:
            return self.terms(y, eta, None, curvature).times(var_weights)
        mean, theta = self.mean(eta), 1 / self.parameter
        # A row of weight w is the average of w counts, whose sum has shape wθ.
        w: Any = 1.0 if var_weights is None else var_weights
        log_count, value, slope, bend = _count_terms(y, theta, var_weights)
        log_ratio, inverse = log_count - np.log1p(mean / theta), 1 / (mean + theta)
        gap, size = (y - mean) * inverse, y + theta
        deviance = self._deviance(y, mean, log_ratio)
        terms = self._terms_at(y, eta, mean, curvature, deviance).times(var_weights)
        score = (w * theta) * (log_ratio - gap) + slope
        terms = terms._replace(objective=terms.objective - 2 * value, shape_score=score)
        if curvature == "expected":
            # The shape's expected curvature is an infinite sum; the squared score estimates it.
            return terms._replace(shape_curvature=score**2, cross_curvature=np.zeros_like(y))
        if curvature == "observed":
            return terms._replace(
                shape_curvature=-((w * theta**2) * gap * gap / size + bend + score),
                cross_curvature=(-w * theta) * gap * inverse * self.link.slope(eta, mean),
            )
        return terms


def _count_terms(y: Floats, theta: float, var_weights: Floats | None) -> Any:
    """Return log(1 + y/θ), and the log-likelihood's part without μ with θ·∂/∂θ and θ²·∂²/∂θ²."""
    if var_weights is None and (largest := y.max()) < len(y) // 4:
        counts = y.astype(np.intp)
        if (counts == y).all():
            return [part.take(counts) for part in _count_terms(np.arange(largest + 1), theta, None)]
    w: Any = np.ones(1) if var_weights is None else var_weights
    log_count, share, shape = np.log1p(y / theta), y / (y + theta), w * theta
    value, slope, bend = stirling_remainder(w * (y + theta)) - stirling_remainder(shape)
    return (
        log_count,
        value - log_count / 2,
        shape * slope + share / 2,
        shape**2 * bend + share * (share / 2 - 1),
    )


class Beta(Family):
    """Mean μ and precision φ, as in Ferrari and Cribari-Neto (2004); a weight multiplies φ."""

    name = "beta"
    parameter_name = "precision"
    default_link = "logit"
    has_dispersion = False
    mean_range = (0.0, 1.0)

    @property
    def has_shape(self) -> bool:
        return self.free

    @property
    def log_shape(self) -> float:
        return math.log(self.parameter)

    def with_log_shape(self, log_shape: float) -> Self:
        return replace(self, parameter=float(np.exp(log_shape)))

    def terms(
        self, y: Floats, eta: Floats, var_weights: Floats | None, curvature: Curvature
    ) -> RowTerms:
        mean = self.mean(eta)
        phi = self.parameter * (np.ones(1) if var_weights is None else var_weights)
        rest, slope = 1 - mean, self.link.slope(eta, mean)
        a, b, variance = mean * phi, rest * phi, mean * rest
        of_a, of_b, of_phi = map(stirling_remainder, (a, b, phi))
        log_a, log_b = np.log(y / mean), np.log((1 - y) / rest)
        divergence = a * log_a + b * log_b
        value = divergence + np.log(phi * variance) / 2 + of_phi[0] - of_a[0] - of_b[0]
        by_mean = phi * (log_a - log_b - of_a[1] + of_b[1]) + (0.5 - mean) / variance
        by_shape = divergence + 0.5 + phi * of_phi[1] - a * of_a[1] - b * of_b[1]
        pearson = (y - mean) ** 2 * (1 + phi) / variance
        terms = RowTerms(-2 * value, pearson, by_mean * slope, shape_score=by_shape)
        if not curvature:
            return terms
        # x²ψ′(x) − x, for the trigamma function ψ′.
        bend_a, bend_b = 0.5 + a * a * of_a[2], 0.5 + b * b * of_b[2]
        weight = (phi / variance + bend_a / mean**2 + bend_b / rest**2) * slope * slope
        cross = (bend_a / mean - bend_b / rest) * slope
        shape = bend_a + bend_b - 0.5 - phi * phi * of_phi[2]
        if curvature == "observed":
            weight = weight - terms.score * self.link.bend(eta, mean)
            cross, shape = cross - terms.score, shape - by_shape
        return terms._replace(curvature=weight, shape_curvature=shape, cross_curvature=cross)


FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        Poisson,
        Binomial,
        NegativeBinomial,
        Gamma,
        InverseGaussian,
        Tweedie,
        Beta,
    )
}


def make_family(
    name: str, link: Any = None, parameter: float | None = None, averaged: bool = False
) -> Family:
    """Return a family by name. A parameter that it has and is not given will be estimated."""
    kind = FAMILIES[check_choice(name, "family", FAMILIES)]
    free = kind.parameter_name is not None and parameter is None
    return kind(make_link(kind.default_link if link is None else link), parameter, free, averaged)
