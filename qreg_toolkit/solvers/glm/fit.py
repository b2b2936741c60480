"""A GLM fit from start to finish: the start, Newton's method, and what comes back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arguments import Floats
from ...errors import EstimationError
from ...parallel import single_threaded_blas
from ..blocks import Block, total
from ..gram import weighted_gram
from ..whitening import Whitened
from .base import Family
from .families import Binomial, Poisson
from .newton import TOLERANCE, Outcome, newton, solve_semidefinite
from .passes import Problem, Sums, linear_predictor, variance_weights

# A start on a subsample pays once that is at most a sixth of the rows.
_LEAST_THINNING = 6


@dataclass(frozen=True)
class GLMFit:
    """The optimum. Matrices are on the whitened coefficients, where they are well conditioned.

    Attributes
    ----------
    coefficients : ndarray
        On the original design; 0 for an aliased column.
    point : ndarray
        The whitened coefficients, then the log shape if one was estimated.
    family : Family
        With its estimated parameter.
    objective : float
        Without the penalty. It is the deviance unless a shape was estimated.
    pearson : float
        Pearson's χ², to about seven digits.
    status : str
        ``"converged"``; ``"diverged"`` if the optimum lies at infinity along `direction`;
        ``"stalled"`` if it lies on the edge of the means that the family allows; ``"maxiter"``.
    """

    problem: Problem
    coefficients: Floats
    point: Floats
    family: Family
    objective: float
    pearson: float
    status: str
    iterations: int
    direction: Floats

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @cached_property
    def sums(self) -> Sums:
        """The totals without the penalty, with any shape held fixed."""
        fixed = replace(self.problem, family=replace(self.family, free=False))
        return fixed.sums(self.point[: fixed.rank], "expected")

    @property
    def deviance(self) -> float:
        """The deviance; for the beta family, −2 log-likelihood up to a constant."""
        return self.sums.objective if self.family.has_shape else self.objective

    @property
    def information(self) -> Floats:
        """Fisher's information at dispersion 1, without the penalty. It costs one pass."""
        return self.sums.curvature

    @property
    def effective_df(self) -> float:
        """The trace of the hat matrix, which without a penalty is the rank."""
        if (penalty := self.problem.penalty) is None:
            return self.problem.rank
        return float(np.trace(solve_semidefinite(self.information + penalty, self.information)))


@single_threaded_blas()
def fit_glm(
    whitened: Whitened,
    family: Family,
    *,
    roughness: Floats | None = None,
    start: Floats | None = None,
    maxiter: int = 100,
) -> GLMFit:
    """Minimise the deviance plus ‖roughness·β‖².

    Parameters
    ----------
    whitened : Whitened
        The design. Its source may have gained another response, offset or weights since.
    family : Family
        A free α or precision is estimated too, starting from the family's value if it has one.
        A Tweedie power is taken as given.
    roughness, start : ndarray, optional
        On the original coefficients.
    """
    basis = whitened.to_original
    rows = None if roughness is None else roughness @ basis
    problem = Problem(whitened.source, whitened.transform, family, rows)
    point = None if start is None else whitened.from_original(start)
    problem, outcome = _solve(problem, point, maxiter, TOLERANCE)
    if outcome.status == "invalid":
        raise EstimationError(
            f"Found no coefficients for which the {family.link.name} link gives every row a mean "
            f"that the {family.name} family allows. Use the {family.default_link} link."
        )
    gamma, objective = outcome.point[: problem.rank], outcome.sums.objective
    if outcome.status == "converged":
        objective -= float(outcome.step @ outcome.sums.score)
    if rows is not None:
        objective -= float(np.sum((rows @ gamma) ** 2))
    return GLMFit(
        problem,
        basis @ gamma,
        outcome.point,
        problem.family_at(outcome.point),
        float(objective),
        float(outcome.sums.pearson),
        outcome.status,
        outcome.iterations,
        basis @ outcome.step[: problem.rank],
    )


def _solve(
    problem: Problem, start: Floats | None, maxiter: int, tolerance: float
) -> tuple[Problem, Outcome]:
    """Try the given start, then a subsample's optimum, then a start from the responses."""
    family, n_rows = problem.family, problem.source.n_rows
    weight, weighted_sum = total(problem.source, sum_response)
    if family.free and family.parameter == 0:
        problem = replace(problem, family=(family := replace(family, parameter=None)))

    def run(point: Floats, curvature: Floats | None = None, on: Problem = problem) -> Outcome:
        return newton(
            on, point, weight=weight, maxiter=maxiter, curvature=curvature, tolerance=tolerance
        )

    if start is not None and not (family.has_shape and family.parameter is None):
        outcome = run(np.append(start, family.log_shape) if family.has_shape else start)
        if outcome.status == "converged":
            return problem, outcome

    quadratic = family.name == "gaussian" and family.link.name == "identity"
    thinning = n_rows // max(4000, 60 * problem.rank, min(n_rows // 30, 100_000))
    if thinning >= _LEAST_THINNING and not quadratic:
        # An odd step is less likely to fall in with a period of the data.
        few = problem.thinned(thinning | 1)
        solved, rough = _solve(few, None, 15, 1e-4)
        if rough.status == "converged" and solved is few and _is_regular(rough.curvature):
            outcome = run(rough.point, rough.curvature * (n_rows / few.source.n_rows))
            if outcome.status == "converged":
                return problem, outcome

    if not family.has_shape:
        plain = problem
    else:
        simpler = Binomial if family.name == "beta" else Poisson
        plain = replace(problem, family=simpler(family.link))
    # A start near each response is closer; a start at their average is inside the family's range.
    for share in (0.5, 0.0):
        point, curvature = _least_squares_start(plain, weighted_sum / weight, share)
        outcome = run(point, curvature if quadratic else None, plain)
        if outcome.status != "invalid":
            break
    if not family.has_shape or outcome.status == "invalid":
        return problem, outcome

    coefficients = problem.transform @ outcome.point
    if family.name == "beta":
        # Pearson's χ² of the binomial variance estimates the weight over 1 + φ.
        precision = max(weight / max(outcome.sums.pearson, 1e-300) - 1, 0.1)
        return problem, run(np.append(outcome.point, math.log(precision)))
    excess, size = total(problem.source, _sum_excess_variance, family, coefficients)
    if (alpha := max(excess / size)) > 0:
        mixed = run(np.append(outcome.point, -math.log(alpha)))
        if mixed.sums.objective < outcome.sums.objective - 1e-9:
            return problem, mixed
    return replace(problem, family=replace(family, parameter=0.0)), outcome


def _is_regular(curvature: Floats) -> bool:
    """Whether a subsample has seen every direction; it may have missed a rare category."""
    values = np.linalg.eigvalsh(curvature)
    return bool(len(values) and values[0] > 1e-8 * values[-1])


def _least_squares_start(problem: Problem, average: float, share: float) -> tuple[Floats, Floats]:
    """Return one scoring step from means this `share` of the way from the average to each y."""
    low, high = problem.family.mean_range
    if not low < average < high:
        average = 0.5
    gram, moment = total(problem.source, _sum_working_response, problem.family, average, share)
    curvature = problem.transform.T @ gram @ problem.transform
    if problem.penalty is not None:
        curvature = curvature + problem.penalty
    if not np.isfinite(curvature).all():
        return np.full(problem.rank, np.nan), curvature
    return solve_semidefinite(curvature, moment @ problem.transform), curvature


def sum_response(block: Block) -> tuple[float, float]:
    y, weights = block["endog"], block.get("weights")
    return (len(y), y.sum()) if weights is None else (weights.sum(), weights @ y)


def _sum_working_response(
    block: Block, family: Family, average: float, share: float
) -> tuple[Floats, Floats]:
    y = block["endog"]
    with np.errstate(all="ignore"):
        eta = family.link(average + share * (y - average))
        terms = family.terms(y, eta, block.get("weights"), "expected")
        moment = terms.curvature * (eta - block.get("offset", 0.0))
        if share:
            moment += terms.score
        return weighted_gram(block, terms.curvature), moment @ block.exog


def _sum_excess_variance(
    block: Block, family: Family, coefficients: Floats
) -> tuple[Floats, Floats]:
    """Sum two moment equations for α: its score at 0, and one that large counts do not rule."""
    y, mean = block["endog"], family.mean(linear_predictor(block, coefficients))
    spread = variance_weights(block) if family.averaged else None
    counts = block.get("freq_weights" if family.averaged else "weights", 1.0)
    excess = (y - mean) ** 2 * (1.0 if spread is None else spread) - y
    influence = np.stack([np.ones_like(y), (1 + mean) ** -2]) * counts
    return influence @ excess, influence @ mean**2
