"""What a GLM refuses in its response, and what it warns of in its fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ...arguments import Floats
from ...errors import InputError
from ...inference.glm.likelihood import is_whole
from ...solvers.blocks import Block, RowSource, total
from ...solvers.glm import Family, GLMFit
from ...solvers.glm.passes import linear_predictor
from ...solvers.whitening import Whitened

# At this ratio of variances, a 90% band covers 86%.
_OVERDISPERSED = 1.25
_SIGNIFICANT = 1e-3

_NEEDS = {
    "poisson": "values of at least 0",
    "negative_binomial": "values of at least 0",
    "tweedie": "values of at least 0",
    "gamma": 'values above 0 (family="tweedie" allows zeros)',
    "inverse_gaussian": 'values above 0 (family="tweedie" allows zeros)',
    "beta": 'values strictly between 0 and 1 (family="binomial" allows the ends)',
    "binomial": "0 or 1 (for counts of successes, name the column of trials in trials=)",
}


class ResponseKind(NamedTuple):
    """Whether the responses are whole counts, and whether they are once times their weights."""

    whole: bool
    whole_when_weighted: bool


def check_response(source: RowSource, family: Family, name: str, trials: bool) -> ResponseKind:
    """Refuse responses that the family cannot produce."""
    if family.name == "gaussian":
        return ResponseKind(False, False)
    outside, positive, broken, broken_when_weighted = total(source, _count_responses, family)
    if outside:
        needs = "counts from 0 to each row's trials" if trials else _NEEDS[family.name]
        raise InputError(
            f"The {family.name} family needs {needs}, but the response {name!r} has {outside:,} "
            f"other value{'s' * (outside != 1)}."
        )
    if not positive and family.name != "binomial":
        raise InputError(f"The response {name!r} is 0 in every row, so it has no mean to model.")
    return ResponseKind(not broken, not broken_when_weighted)


def _count_responses(block: Block, family: Family) -> tuple[int, int, int, int]:
    y, high = block["endog"], family.mean_range[1]
    has_ends = family.discrete or family.name == "tweedie"
    outside = (y < 0) | (y > high) if has_ends else (y <= 0) | (y >= high)
    whole = whole_when_weighted = True
    if family.discrete:
        counts = y * block["trials"] if "trials" in block.arrays else y
        whole = whole_when_weighted = is_whole(counts)
        if (weights := block.get("var_weights")) is not None:
            trials_whole = high > 1 or is_whole(weights * block.get("trials", 1.0))
            whole_when_weighted = trials_whole and is_whole(counts * weights)
    return int(np.count_nonzero(outside)), int(y.any()), 1 - whole, 1 - whole_when_weighted


def convergence_message(fit: GLMFit, whitened: Whitened, names: Sequence[str]) -> str:
    """Say why a fit did not converge, and what to do."""
    link, family = fit.family.link.name, fit.family
    if fit.status == "maxiter":
        return "The fit reached maxiter before it converged. Raise maxiter, or simplify the model."
    if fit.status == "stalled":
        other = "" if link == family.default_link else f" Use the {family.default_link} link."
        return (
            f"The fit did not converge: with the {link} link, the likelihood is greatest at the "
            f"edge of the means that the {family.name} family allows.{other}"
        )
    # How far each column moves the linear predictor along the direction of escape.
    spread = np.sqrt(total(whitened.original, _sum_squares) / whitened.original.n_rows)
    moves = np.abs(fit.direction) * spread
    if moves.max() < 1e-6:
        return f"The model fits exactly, so its {family.parameter_name} has no finite estimate."
    moving = (names[int(j)] for j in np.flatnonzero(moves > 1e-3 * moves.max()))
    terms = ", ".join(map(repr, dict.fromkeys(moving)))
    outcome = "all 0 or all 1" if family.name == "binomial" else "all 0"
    cause = f"are {outcome}" if family.name != "gaussian" else "lie beyond the link's range"
    return (
        f"Separation: no finite estimate exists for {terms}, because the responses of the rows "
        f"that they single out {cause}. Their coefficients and errors mean nothing. Drop the "
        "term, or merge its category with another."
    )


def separation_message(fit: GLMFit) -> str | None:
    """Say so if a binary fit is right at every row, which a penalty can hide by converging."""
    coefficients = fit.problem.transform @ fit.point
    if total(fit.problem.source, _count_overlap, fit.family, coefficients):
        return None
    return (
        "Separation: the fitted curves divide the 0s from the 1s without a mistake, so only the "
        "penalty keeps them finite. Their heights, errors and chances near 0 or 1 mean little."
    )


def _count_overlap(block: Block, family: Family, coefficients: Floats) -> int:
    mean = family.mean(linear_predictor(block, coefficients))
    return int(np.count_nonzero(block["endog"] != (mean > 0.5)))


def _sum_squares(block: Block) -> Floats:
    return np.einsum("ij,ij->j", block.exog, block.exog)


def overdispersion_message(fit: GLMFit, df_resid: float, weighted: bool) -> str | None:
    """Say so if Poisson or binomial counts vary clearly more than their family allows."""
    family, problem = fit.family, fit.problem
    if family.name not in ("poisson", "binomial") or df_resid <= 0:
        return None
    if fit.pearson < _OVERDISPERSED * df_resid and not weighted:
        return None
    # Pearson's χ² alone is misled by one count where the mean is tiny, so a score test must agree.
    coefficients = problem.transform @ fit.point
    pearson, score, variance = total(problem.source, _sum_excess, family, coefficients)
    ratio = pearson / df_resid
    if ratio < _OVERDISPERSED or not score > -special.ndtri(_SIGNIFICANT) * math.sqrt(variance) > 0:
        return None
    mend = (
        'Use family="negative_binomial" (a negative binomial model).'
        if family.name == "poisson"
        else 'Use cov_type="HC3" for the errors, and a beta or quantile model for bands.'
    )
    return (
        f"Overdispersion: the counts vary {ratio:.3g} times as much as the {family.name} family "
        f"allows, so its bands and classical standard errors are too narrow. {mend}"
    )


def _sum_excess(block: Block, family: Family, coefficients: Floats) -> tuple[float, float, float]:
    """Sum Pearson's χ², and the score against a random effect with its variance (Dean 1992)."""
    mean = family.mean(linear_predictor(block, coefficients))
    size = block.get("trials", 1.0) * (block.get("var_weights", 1.0) if family.averaged else 1.0)
    variance, counts = family.variance(mean), block.get("freq_weights", 1.0)
    squares = (block["endog"] - mean) ** 2 * size / variance
    skew: Floats | float
    if family.name == "poisson":
        influence, skew, pairs = size * mean, 1.0, 1.0
    else:
        influence, skew, pairs = size * variance, 1 - 2 * mean, 1 - 1 / size
    excess = influence * (squares - 1) - skew * size * (block["endog"] - mean)
    return (
        (counts * squares).sum(),
        (counts * excess).sum(),
        (counts * block.get("sampling_weights", 1.0) * 2 * influence**2 * pairs).sum(),
    )
