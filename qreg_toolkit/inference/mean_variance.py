"""The joint covariance of a mean and its variance, and a test for constant variance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..arguments import Floats
from ..errors import EstimationError
from ..solvers.blocks import Block, total
from ..solvers.glm.base import Curvature
from ..solvers.mean_variance import Designs, Fit
from ..solvers.mean_variance.designs import PARTS, ByPart, block_diagonal, part_blocks, predictor
from ..solvers.mean_variance.fit import likelihood_rows
from ..solvers.mean_variance.laws import LAWS, LawTerms
from ..solvers.mean_variance.likelihood import (
    curvature_matrix,
    row_terms,
    split_parts,
    stacked_roughness,
)
from ..solvers.smooth.reml import bias_meat, lost_df
from .hypotheses import HypothesisTest
from .sandwich import ScoreSums, leverage_factors, leverages


class Covariance(NamedTuple):
    """A matrix over the whitened coefficients of all parts, end to end."""

    matrix: Floats
    n_clusters: int | None


@dataclass(frozen=True)
class _Equations:
    """The estimating equations of all parts, small enough to send to every block."""

    coefficients: ByPart
    law: str
    joint: bool
    corner: float | None
    curvature: Curvature = "observed"

    def terms(self, block: Block) -> LawTerms:
        """Return each row's terms. In stages, the mean's score is that of its own loss."""
        if self.joint:
            return row_terms(block, LAWS[self.law], self.coefficients, self.curvature)
        freedom, residual = block["freedom"], block["residual"]
        spread, shape = (predictor(block, part, self.coefficients) for part in PARTS[1:])
        terms = LAWS[self.law](residual, 0.0, spread, shape, self.curvature)
        scores = [score * freedom for score in terms.scores]
        curvatures = {pair: values * freedom for pair, values in terms.curvatures.items()}
        raw, corner = residual * np.sqrt(freedom), self.corner or np.inf
        scores[0], curvatures[0, 0] = np.clip(raw, -corner, corner), 1.0 * (np.abs(raw) <= corner)
        return LawTerms(terms.objective, scores, curvatures)


def covariance(residual_rows: Designs, fit: Fit, cov_type: str) -> Covariance:
    """Return the sandwich of the stacked equations, or the inverse information for "nonrobust".

    The rows must have the first stage's residuals.
    """
    rows = likelihood_rows(residual_rows, fit)[0] if fit.joint else residual_rows
    equations = _Equations(rows.on_source(fit.point), fit.law, fit.joint, fit.corner)
    transform = block_diagonal(rows.parts[part].transform for part in fit.point)
    directions, roughness = fit.directions(), stacked_roughness(rows, fit.point, fit.penalties)
    penalty = roughness.T @ roughness
    free = block_diagonal(directions.values())

    def curvature(bends_only: bool) -> Floats:
        return transform.T @ total(rows.source, _sum_curvature, equations, bends_only) @ transform

    information = curvature(False)
    observed = free.T @ (information + penalty) @ free
    if not fit.joint and "mean" in directions:
        # The later stages depend on the mean, but the mean does not depend on them.
        observed[: len(fit.point["mean"]), len(fit.point["mean"]) :] = 0
    bread = free @ _inverse(observed) @ free.T
    if cov_type == "nonrobust":
        return Covariance(bread, None)

    hats = None
    if cov_type in ("HC2", "HC3"):
        # With observed curvatures, a large squared residual has a large leverage. HC3 is then close
        # to the jackknife, and keeps its coverage under heavy tails where expected ones lose it.
        basis = transform @ free
        whole = basis @ _inverse(free.T @ (curvature(True) + penalty) @ free) @ basis.T
        hats = [whole[own, own] for own in split_parts(equations.coefficients).values()]
    sums = total(rows.source, _sum_scores, equations, cov_type, hats)
    meat = transform.T @ sums.meat() @ transform
    for own in split_parts(fit.point).values():
        meat[own, own] += bias_meat(meat[own, own], information[own, own], penalty[own, own])
    matrix, n_rows = bread @ meat @ bread.T, rows.source.n_rows
    if cov_type == "HC1":
        lost = penalised_df(residual_rows, fit)
        sizes = [directions[part].shape[1] - lost[part].sum() for part in fit.point]
        widths = [len(values) for values in fit.point.values()]
        factors = np.sqrt(n_rows / np.maximum(n_rows - np.repeat(sizes, widths), 1))
        matrix *= np.outer(factors, factors)
    return Covariance(matrix, sums.n_clusters)


def penalised_df(residual_rows: Designs, fit: Fit) -> dict[str, Floats]:
    """Return the degrees of freedom that the penalty of each curve of each part takes."""
    lost = {part: np.zeros(0) for part in fit.point}
    if not any(residual_rows.curves.values()):
        return lost
    rows = likelihood_rows(residual_rows, fit)[0] if fit.joint else residual_rows
    equations = _Equations(rows.on_source(fit.point), fit.law, fit.joint, fit.corner, "expected")
    information = total(rows.source, _sum_curvature, equations, True)
    for part, own in split_parts(equations.coefficients).items():
        if curves := rows.curves.get(part):
            free = fit.directions()[part]
            basis = rows.parts[part].transform @ free
            bends = rows.roughness(part, fit.penalties[part]) @ free
            inverse = _inverse(basis.T @ information[own, own] @ basis + bends.T @ bends)
            lost[part] = lost_df(curves, fit.penalties[part], free @ inverse @ free.T)
    return lost


def _inverse(matrix: Floats) -> Floats:
    """Invert a matrix whose rows and columns have different units."""
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    scale = np.outer(*[np.where(sizes > 0, sizes, 1.0)] * 2)
    try:
        return np.linalg.inv(matrix / scale) / scale
    except np.linalg.LinAlgError:
        raise EstimationError(
            "These rows do not determine every coefficient, so there are no standard errors. "
            "Use fewer terms for the variance or the skewness."
        ) from None


def _sum_curvature(block: Block, equations: _Equations, bends_only: bool) -> Floats:
    """Sum the curvatures, or only the positive ones within each part, which give the leverages."""
    weights, curvatures = block.weights, equations.terms(block).curvatures
    if bends_only:
        curvatures = {(i, j): np.maximum(c, 0) for (i, j), c in curvatures.items() if i == j}
    return curvature_matrix(part_blocks(block, equations.coefficients), curvatures, weights)


def _sum_scores(block: Block, equations: _Equations, cov_type: str, hats: Any) -> ScoreSums:
    weights, terms = block.weights, equations.terms(block)
    columns = []
    for place, (i, own) in enumerate(part_blocks(block, equations.coefficients).items()):
        score, curvature = terms.scores[i], np.maximum(terms.curvatures[i, i], 0)
        if hats is not None:
            leverage = leverages(own.exog, hats[place], weights * curvature)
            score = score * leverage_factors(leverage, cov_type)
        if i == 0 and (exact := block["freedom"] == 0).any():
            # A row that the mean fits exactly shows no error, so the model's variance stands in.
            scale = np.exp(predictor(block, "variance", equations.coefficients) / 2)
            score = np.where(exact, np.sqrt(curvature) if equations.joint else scale, score)
        columns.append(own.exog.T * (weights * score))
    groups = block.get("groups") if cov_type == "cluster" else None
    return ScoreSums.of(np.concatenate(columns).T, groups)


def constant_variance_test(rows: Designs, part: str, clustered: bool) -> HypothesisTest | None:
    """Return Koenker's (1981) test of the array ``"square"`` against the columns of a part.

    There is none if those columns are constant.
    """
    whitened = rows.parts[part]
    rows = replace(rows, source=rows.alone(part).source)
    weight, square, columns = total(rows.source, _sum_centres)
    centre = columns / weight
    score, gram, fourth = total(rows.source, _sum_centred, centre, square / weight)
    shares, directions = np.linalg.eigh(whitened.transform.T @ gram[0] @ whitened.transform)
    basis = whitened.transform @ directions[:, shares > 1e-9 * whitened.total_weight]
    if not basis.size or not fourth > 0:
        return None
    meat = gram[1] * (fourth / weight)
    if clustered:
        meat = total(rows.source, _sum_clusters, centre, square / weight).meat()
    score, meat = score @ basis, basis.T @ meat @ basis
    statistic = float(score @ np.linalg.pinv(meat, 1e-12, hermitian=True) @ score)
    df = basis.shape[1]
    hypothesis = "Constant variance (Breusch–Pagan, Koenker's form)"
    return HypothesisTest(hypothesis, statistic, float(special.chdtrc(df, statistic)), df)


def _tested_weights(block: Block) -> Floats:
    return block.weights * (block["freedom"] > 0)


def _sum_centres(block: Block) -> tuple[float, float, Floats]:
    weights = _tested_weights(block)
    return weights.sum(), weights @ block["square"], weights @ block.exog


def _sum_centred(block: Block, centre: Floats, square: float) -> tuple[Floats, Floats, float]:
    weights, exog = _tested_weights(block), block.exog - centre
    excess = block["square"] / square - 1
    grams = np.stack([(exog.T * weights) @ exog, (exog.T * weights**2) @ exog])
    return (weights * excess) @ exog, grams, weights @ excess**2


def _sum_clusters(block: Block, centre: Floats, square: float) -> ScoreSums:
    excess = _tested_weights(block) * (block["square"] / square - 1)
    return ScoreSums.of((block.exog - centre) * excess[:, None], block["groups"])
