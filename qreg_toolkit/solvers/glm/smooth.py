"""A GLM whose curves choose their own penalties."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...arguments import Floats
from ..blocks import total
from ..smooth.curves import Curve
from ..smooth.reml import Quadratic, choose_penalties, roughness_rows, starting_penalties
from ..whitening import Whitened
from .base import Family
from .fit import GLMFit, fit_glm, sum_response


def fit_smooth_glm(
    whitened: Whitened,
    family: Family,
    curves: Sequence[Curve],
    n_obs: float,
    maxiter: int,
    fit: Callable[..., GLMFit] = fit_glm,
) -> tuple[GLMFit, Floats]:
    """Return the fit and the penalty of each of `curves`, which are on the original coefficients.

    `fit` takes the arguments of `fit_glm`.
    """
    if not curves:
        return fit(whitened, family, maxiter=maxiter), np.zeros(0)
    start = None

    def refit(penalties: Floats) -> tuple[GLMFit, Quadratic | None]:
        nonlocal start, family
        rows = roughness_rows(curves, penalties)
        found = fit(whitened, family, roughness=rows, start=start, maxiter=maxiter)
        if not found.converged or all(curve.fixed is not None for curve in curves):
            return found, None
        start, family = found.coefficients, replace(family, parameter=found.family.parameter)
        sums, dispersion = found.sums, None if family.has_dispersion else 1.0
        point = found.point[: whitened.rank]
        return found, Quadratic(point, sums.score, sums.curvature, dispersion, sums.pearson, n_obs)

    on_whitened = [curve.on(whitened.to_original) for curve in curves]
    information = _typical_information(whitened, family) * np.eye(whitened.rank)
    return choose_penalties(on_whitened, starting_penalties(on_whitened, information), refit)


def _typical_information(whitened: Whitened, family: Family) -> float:
    """Return the information on a whitened coefficient if every mean were the average."""
    weight, weighted_sum = total(whitened.source, sum_response)
    mean = np.array([weighted_sum / weight])
    if family.parameter is None:
        # Any α, power or precision gives the order of magnitude, which is all that a start needs.
        family = replace(family, parameter=1.5)
    with np.errstate(all="ignore"):
        terms = replace(family, free=False).terms(mean, family.link(mean), None, "expected")
    return weight * (float(terms.curvature[0]) if 0 < terms.curvature[0] < np.inf else 1.0)
