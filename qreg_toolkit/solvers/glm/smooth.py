"""A GLM whose curves choose their own penalties."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...arguments import Floats
from ...parallel import single_threaded_blas
from ..blocks import total
from ..smooth.curves import Curve
from ..smooth.reml import Quadratic, choose_penalties, roughness_rows, starting_penalties
from ..whitening import Whitened
from .base import Family
from .fit import GLMFit, fit_glm, sum_response
from .passes import Problem


@single_threaded_blas()
def fit_smooth_glm(
    whitened: Whitened,
    family: Family,
    curves: Sequence[Curve],
    n_obs: float,
    maxiter: int,
    fit: Callable[..., GLMFit] = fit_glm,
) -> tuple[GLMFit, Floats]:
    """Return the fit and the penalty of each of `curves`, which are on the original coefficients.

    `fit` takes the arguments of `fit_glm`. The rows must have the weights that they were
    whitened with, if the family is Gaussian.
    """
    if not curves:
        return fit(whitened, family, maxiter=maxiter), np.zeros(0)
    on_whitened = [curve.on(whitened.to_original) for curve in curves]
    information = _typical_information(whitened, family) * np.eye(whitened.rank)
    penalties = starting_penalties(on_whitened, information)
    searching, local = any(curve.fixed is None for curve in curves), None

    def refit(penalties: Floats) -> tuple[GLMFit, Quadratic | None]:
        nonlocal local, family
        start = None
        if local is not None:
            start = whitened.to_original @ local.best_point(roughness_rows(on_whitened, penalties))
        rows = roughness_rows(curves, penalties)
        found = fit(whitened, family, roughness=rows, start=start, maxiter=maxiter)
        if not (found.converged and searching):
            return found, None
        family = replace(family, parameter=found.family.parameter)
        sums, dispersion = found.sums, None if family.has_dispersion else 1.0
        point = found.point[: whitened.rank]
        local = Quadratic(point, sums.score, sums.curvature, dispersion, sums.pearson, n_obs)
        return found, local

    if searching and (family.name, family.link.name) == ("gaussian", "identity"):
        # One quadratic holds for all penalties, so the search needs no fit.
        local = _least_squares(whitened, family, roughness_rows(on_whitened, penalties), n_obs)
        penalties = choose_penalties(on_whitened, penalties, lambda _: (None, local))[1]
        searching = False
    return choose_penalties(on_whitened, penalties, refit)


def _least_squares(
    whitened: Whitened, family: Family, roughness: Floats, n_obs: float
) -> Quadratic:
    """Return the sum of squares around a close fit, where its differences do not cancel."""
    transform, origin = whitened.transform, np.zeros(whitened.rank)
    problem = Problem(whitened.source, transform, family)
    information = whitened.total_weight * transform.T @ whitened.gram @ transform
    point = Quadratic(origin, problem.sums(origin).score, information, None).best_point(roughness)
    sums = problem.sums(point)
    return Quadratic(point, sums.score, information, None, sums.pearson, n_obs)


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
