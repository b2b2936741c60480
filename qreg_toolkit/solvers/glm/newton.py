"""Newton's method with step halving, which keeps its second derivatives while they serve."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ...arguments import Floats
from .passes import Problem, Sums

# Step sizes are root-mean-square changes of the linear predictor, relative to its scale.
TOLERANCE = 1e-12
_SMALL_STEP = 1e-3
_KEEP_CURVATURE_BELOW = 0.02
_MOST_HALVINGS = 50
# The gain, relative to the objective's scale, below which the objective counts as flat.
_FLAT = 1e-11


class Outcome(NamedTuple):
    """Where the iteration stopped; "diverged" if the optimum lies at infinity along `step`."""

    point: Floats
    status: Literal["converged", "diverged", "stalled", "maxiter", "invalid"]
    iterations: int
    sums: Sums
    curvature: Floats
    step: Floats


def newton(
    problem: Problem,
    point: Floats,
    *,
    weight: float,
    maxiter: int,
    curvature: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> Outcome:
    """Minimise the objective from `point`, given the total weight and maybe a rough curvature."""
    family, fresh = problem.family, curvature is None
    quadratic = family.name == "gaussian" and family.link.name == "identity"
    sums = problem.penalised_sums(point, "observed" if fresh else None)
    curvature = sums.curvature if curvature is None else curvature
    step, last_size = np.zeros_like(point), math.nan
    if not _is_finite(sums):
        return Outcome(point, "invalid", 0, sums, curvature, step)

    for iteration in range(1, maxiter + 1):
        solved = _solve_definite(curvature, sums.score)
        if solved is None:
            curvature = problem.penalised_sums(point, "expected").curvature
        step = solve_semidefinite(curvature, sums.score) if solved is None else solved
        gain, scale = step @ sums.score, _scale(problem, point, sums, curvature)
        size = _norm(step / scale)
        rate = size / last_size
        if size <= tolerance or (size <= math.sqrt(tolerance) / 10 and size * rate <= tolerance):
            return Outcome(point + step, "converged", iteration, sums, curvature, step)
        flat = gain <= _FLAT * (abs(sums.objective) if family.has_dispersion else weight)
        if flat and fresh and rate > 0.5:
            # Nothing is gained, yet the steps do not shrink: they are rounding, or never end.
            if size * math.sqrt(problem.source.n_rows) > _SMALL_STEP:
                return Outcome(point, "diverged", iteration, sums, curvature, step)
            return Outcome(point, "converged", iteration, sums, curvature, step)

        borrowed = iteration == 1 and not fresh
        fresh = rate > 0.1 or (not quadratic and (borrowed or size > _KEEP_CURVATURE_BELOW))
        # Far out on an exponential the curvature vanishes, and the full step means nothing.
        reach = max(4.0, _norm(point / scale))
        length = min(1.0, reach / size) if family.link.unitless or family.has_shape else 1.0
        for _ in range(_MOST_HALVINGS):
            trial = problem.penalised_sums(point + length * step, "observed" if fresh else None)
            if _is_finite(trial) and (
                trial.objective <= sums.objective
                # Near the optimum, rounding hides the gain, but the score still shows it.
                or (size < _SMALL_STEP and _gain(curvature, trial.score) < gain)
                or (flat and trial.objective <= sums.objective + 1e-13 * abs(sums.objective))
            ):
                break
            length /= 2
            if length * size < tolerance:
                return Outcome(
                    point, "converged" if flat else "stalled", iteration, sums, curvature, step
                )
        else:
            return Outcome(point, "stalled", iteration, sums, curvature, step)
        point, sums, last_size = point + length * step, trial, size
        curvature = trial.curvature if fresh else curvature
    return Outcome(point, "maxiter", maxiter, sums, curvature, step)


def solve_semidefinite(matrix: Floats, right: Floats) -> Floats:
    """Solve a positive semi-definite system, lifting the eigenvalues that rounding has erased."""
    if (solved := _solve_definite(matrix, right)) is not None:
        return solved
    values, vectors = np.linalg.eigh(matrix)
    return (vectors / np.maximum(values, max(values[-1] * 1e-15, 1e-300))) @ (vectors.T @ right)


def _solve_definite(matrix: Floats, right: Floats) -> Floats | None:
    if not len(right):
        return right
    _, solved, failed = lapack.dposv(matrix, right)
    return None if failed else solved


def _gain(curvature: Floats, score: Floats) -> float:
    return float(score @ solve_semidefinite(curvature, score))


def _scale(problem: Problem, point: Floats, sums: Sums, curvature: Floats) -> Floats | float:
    """Return the size of a large change in each parameter."""
    if problem.family.link.unitless or not (rank := problem.rank):
        return 1.0
    residual = math.sqrt(sums.pearson * rank / max(curvature.diagonal()[:rank].sum(), 1e-300))
    scale = np.ones_like(point)
    scale[:rank] = _norm(point[:rank]) + residual or 1.0
    return scale


def _norm(vector: Floats) -> float:
    return math.hypot(*vector.tolist())


def _is_finite(sums: Sums) -> bool:
    second = 0.0 if sums.curvature is None else sums.curvature.sum()
    return math.isfinite(sums.objective + sums.score.sum() + second)
