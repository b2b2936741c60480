"""Predictive quantiles that allow for the error in the estimated parameters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from ...arguments import Floats
from ...distributions import Mixture
from ...inference.glm.likelihood import plug_in, with_parameter
from ...parallel import row_slices
from ...solvers.glm import Family

# The linear predictor's error is integrated out to this many standard errors, on a grid as fine as
# the response's own spread, up to this many halvings of one standard error.
_REACH, _MOST_HALVINGS = 5, 6
# Gauss-Hermite nodes and weights, for the dispersion and for a slight error in η.
_NODES, _NODE_WEIGHTS = np.array([-math.sqrt(3), 0.0, math.sqrt(3)]), np.array([1.0, 4.0, 1.0])
_COMPONENTS_AT_ONCE = 1 << 19


def plausible_spreads(
    family: Family, dispersion: float, parameter_error: float, n_obs: float, df_resid: float
) -> tuple[Floats, Any]:
    """Return dispersions and family parameters at the nodes of their sampling distribution."""
    # Maximum likelihood makes no allowance for the degrees of freedom that the mean has used.
    unbiasing = 1.0 if family.name == "gaussian" else n_obs / max(df_resid, 1.0)
    if family.has_dispersion:
        # Matches the first two moments of log(df / χ²).
        half = df_resid / 2
        shift, spread = math.log(half) - special.digamma(half), special.polygamma(1, half) ** 0.5
        return dispersion * unbiasing * np.exp(shift + spread * _NODES), None
    if not family.has_shape:
        return np.ones(1), None
    if family.name == "beta":
        factors = np.exp(_NODES * parameter_error / family.parameter)
        return np.ones(3), family.parameter * factors / unbiasing
    return np.ones(3), np.maximum(family.parameter * unbiasing + _NODES * parameter_error, 1e-12)


def mixed_quantiles(
    family: Family,
    eta: Floats,
    error: Floats,
    noise: Floats,
    spreads: tuple[Floats, Any],
    roles: dict[str, Any],
    levels: Floats,
) -> Floats:
    """Return rows × levels quantiles of the response when η is normal with this standard error.

    `noise` is the response's standard deviation on the scale of η, and `spreads` is what
    `plausible_spreads` returns.
    """
    dispersions, parameters = spreads
    with np.errstate(all="ignore"):
        halvings = np.clip(np.nan_to_num(np.ceil(np.log2(1.5 * error / noise))), 0, _MOST_HALVINGS)
    # Up to this share of the distance over which the distribution changes, which is shorter far in
    # a tail, three nodes agree with the grid to six digits.
    slight = min(0.1, 0.3 / (1 + np.square(special.ndtri(levels)).max()))
    halvings[error < slight * np.minimum(noise, 1 if family.link.unitless else np.abs(eta))] = -1
    quantiles = np.empty((len(eta), len(levels)))
    for count in np.unique(halvings).astype(int):
        grid, heights = _NODES, _NODE_WEIGHTS
        if count >= 0:
            grid = np.linspace(-_REACH, _REACH, 2 * _REACH * 2**count + 1)
            heights = np.exp(-(grid**2) / 2)
        weights = np.outer(heights, _NODE_WEIGHTS[: len(dispersions)])
        alike = np.flatnonzero(halvings == count)
        for part in row_slices(len(alike), _COMPONENTS_AT_ONCE // weights.size):
            rows = alike[part]
            shape = (len(rows), *weights.shape)

            def flat(values: Any, shape: tuple[int, ...] = shape) -> Floats:
                return np.broadcast_to(values, shape).ravel()

            means = _means_on_grid(family, eta[rows], error[rows, None] * grid)
            components = plug_in(
                family if parameters is None else with_parameter(family, flat(parameters)),
                flat(means[:, :, None]),
                flat(dispersions),
                **{name: flat(values[rows, None, None]) for name, values in roles.items()},
            )
            quantiles[rows] = Mixture(components, weights.ravel()).quantile(levels)
    return quantiles


def _means_on_grid(family: Family, eta: Floats, shifts: Floats) -> Floats:
    """Return rows × grid means; where a link leaves the family's range, the last one inside it."""
    if family.link.unitless:
        shifts = np.clip(shifts, -30, 30)
    with np.errstate(all="ignore"):
        means = family.mean(eta[:, None] + shifts)
    middle = shifts.shape[1] // 2
    for side in (means[:, middle:], means[:, middle::-1]):
        last = np.isfinite(side).cumprod(axis=1).sum(axis=1, keepdims=True) - 1
        side[:] = np.take_along_axis(side, np.minimum(np.arange(middle + 1), last), axis=1)
    return means
