"""The distribution that a GLM gives each row, its log-likelihood, and its dispersion."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ... import distributions as laws
from ...arguments import Floats
from ...distributions import Distribution
from ...solvers.blocks import Block, RowSource, total
from ...solvers.glm import Family
from ...solvers.glm.dispersion import gamma_dispersion, gamma_equation
from ...solvers.glm.passes import linear_predictor, variance_weights


def plug_in(
    family: Family, mean: Floats, dispersion: Any, var_weights: Any = None, trials: Any = None
) -> Distribution:
    """Return the distribution of the response, where a binomial's `mean` is its probability."""
    if family.discrete:
        if var_weights is None or not family.averaged:
            return _counts(family, mean, 1.0, trials)
        return (1 / var_weights) * _counts(family, mean, var_weights, trials)
    weights = 1.0 if var_weights is None else var_weights
    match family.name:
        case "gaussian":
            return laws.Normal(mean, np.sqrt(dispersion / weights))
        case "gamma":
            return laws.Gamma(mean, dispersion / weights)
        case "inverse_gaussian":
            return laws.InverseGaussian(mean, dispersion / weights)
        case "tweedie":
            return laws.Tweedie(mean, dispersion / weights, family.parameter)
        case "beta":
            return laws.Beta(mean, family.parameter * weights)
    raise NotImplementedError(f"The {family.name} family has no distribution.")


def _counts(family: Family, mean: Floats, copies: Any, trials: Any) -> Distribution:
    """Return the distribution of the sum of `copies` independent counts."""
    if family.name == "binomial":
        return laws.Binomial(np.round(copies * (1.0 if trials is None else trials)), mean)
    if not np.any(family.parameter):
        return laws.Poisson(mean * copies)
    return laws.NegativeBinomial(mean * copies, family.parameter / copies)


def is_whole(values: Floats) -> bool:
    """Whether these are whole numbers, but for the rounding of a division and a product."""
    rounded = np.rint(values)
    return bool((rounded == values).all() or np.allclose(values, rounded, rtol=1e-7, atol=1e-7))


def block_log_likelihood(
    block: Block, family: Family, coefficients: Floats, dispersion: float
) -> float:
    """Sum the log-density over a block, for `coefficients` on the block's own columns."""
    y, mean = block["endog"], family.mean(linear_predictor(block, coefficients))
    weights, trials = block.get("var_weights"), block.get("trials")
    counts = block.get("freq_weights", 1.0)
    if not family.discrete:
        return (plug_in(family, mean, dispersion, weights).log_likelihood(y) * counts).sum()
    weights = 1.0 if weights is None else weights
    copies, counts = (weights, counts) if family.averaged else (1.0, counts * weights)
    y = y * copies * (1.0 if trials is None else trials)
    if not is_whole(y):
        return -math.inf
    return (_counts(family, mean, copies, trials).log_likelihood(np.rint(y)) * counts).sum()


def likeliest_gamma_dispersion(source: RowSource, deviance: float, n_obs: float) -> float:
    """Return the maximum-likelihood dispersion of a gamma fit with this deviance."""

    def equation(dispersion: float) -> Floats:
        return np.array(total(source, _sum_gamma_equation, dispersion)) / n_obs

    return float(gamma_dispersion(deviance / n_obs, equation) if deviance > 0 else deviance / n_obs)


def _sum_gamma_equation(block: Block, dispersion: float) -> tuple[float, float]:
    weights, counts = variance_weights(block), block.get("freq_weights", np.ones(len(block)))
    if weights is None:
        weights, counts = np.ones(1), counts.sum(keepdims=True)
    value, slope = gamma_equation(dispersion, weights) @ counts
    return value, slope


def with_parameter(family: Family, parameter: Any) -> Family:
    """Return the family with its parameter held at this value."""
    return replace(family, parameter=parameter, free=False)
