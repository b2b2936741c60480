"""Classical and sandwich covariances of a GLM, on its whitened coefficients."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arguments import Floats
from ...solvers.blocks import Block, total
from ...solvers.glm import Family
from ...solvers.glm.newton import solve_semidefinite
from ...solvers.glm.passes import Problem, row_terms, with_shape
from ...solvers.smooth.reml import bias_meat
from ..sandwich import ScoreSums, leverage_factors


class Information(NamedTuple):
    """What one pass at the optimum gives. For a beta model, the matrices end with log φ."""

    problem: Problem
    gamma: Floats
    deviance: float
    pearson: float
    fisher: Floats
    bread: Floats

    @property
    def effective_df(self) -> float:
        """The trace of the hat matrix, which without a penalty is the rank."""
        rank = self.problem.rank
        if self.problem.penalty is None:
            return rank
        return rank - float((self.bread[:rank, :rank] * self.problem.penalty).sum())


def information(problem: Problem, gamma: Floats) -> Information:
    """Evaluate Fisher's information, and invert it together with any penalty."""
    # Only the beta precision is not orthogonal to the mean; any other shape is held fixed.
    family = replace(problem.family, free=problem.family.name == "beta")
    problem = replace(problem, family=family)
    sums = problem.sums(np.append(gamma, family.log_shape) if family.free else gamma, "expected")
    matrix = sums.curvature
    if problem.penalty is not None:
        matrix = matrix + np.pad(problem.penalty, (0, int(family.free)))
    bread = solve_semidefinite(matrix, np.eye(len(matrix)))
    return Information(problem, gamma, sums.objective, sums.pearson, sums.curvature, bread)


def sandwich(found: Information, cov_type: str, n_obs: float) -> tuple[Floats, int | None]:
    """Return a robust covariance of the whitened coefficients, and the number of clusters."""
    problem, rank = found.problem, found.problem.rank
    transform = problem.transform
    root = None
    if cov_type in ("HC2", "HC3"):
        penalty = 0.0 if problem.penalty is None else problem.penalty
        inverse_gram = solve_semidefinite(found.fisher[:rank, :rank] + penalty, np.eye(rank))
        # In these coordinates a leverage is a squared length, which takes one product to find.
        values, vectors = np.linalg.eigh(inverse_gram)
        root = transform @ (vectors * np.sqrt(np.maximum(values, 0)))
    sums = total(
        problem.source, _sum_scores, problem.family, transform, found.gamma, cov_type, root
    )
    side = found.bread[:rank] @ (with_shape(transform) if problem.family.free else transform).T
    covariance = side @ sums.meat() @ side.T
    if problem.penalty is not None:
        meat = transform.T @ sums.meat()[: len(transform), : len(transform)] @ transform
        bias = bias_meat(meat, found.fisher[:rank, :rank], problem.penalty)
        covariance += found.bread[:rank, :rank] @ bias @ found.bread[:rank, :rank]
    if cov_type == "HC1":
        df_resid = n_obs - found.effective_df
        covariance *= n_obs / df_resid if df_resid > 0 else np.nan
    return covariance, sums.n_clusters


def shape_error(problem: Problem, gamma: Floats) -> float:
    """Return the standard error of the log shape of a negative binomial, given its means."""
    sums = problem.sums(np.append(gamma, problem.family.log_shape), "observed")
    return float(sums.curvature[-1, -1] ** -0.5)


def _sum_scores(
    block: Block,
    family: Family,
    transform: Floats,
    gamma: Floats,
    cov_type: str,
    root: Floats | None,
) -> ScoreSums:
    curvature = None if root is None else "expected"
    terms = row_terms(block, family, transform @ gamma, curvature)  # type: ignore[arg-type]
    scores = block.exog * terms.score[:, None]
    if family.has_shape:
        scores = np.vstack([scores.T, terms.shape_score]).T
    sampling = block.get("sampling_weights", 1.0)
    if root is not None:
        whitened = root.T @ block.exog.T
        leverage = np.einsum("ji,ji->i", whitened, whitened) * terms.curvature * sampling
        scores *= leverage_factors(leverage, cov_type)[:, None]
    groups = block["groups"] if cov_type == "cluster" else None
    if "sampling_weights" in block.arrays:
        return ScoreSums.of(scores * sampling[:, None], groups)
    return ScoreSums.of(scores, groups, block.get("freq_weights"))
