"""The two stages: the mean by least squares or Huber's loss, then a gamma regression of squares."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...arguments import Floats, Integers
from ...errors import EstimationError
from ..blocks import Block, total
from ..glm import fit_glm, make_family
from ..gram import weighted_gram
from .designs import ByPart, Designs, case_weights, design, positions, predictor

# Huber's loss turns from square to linear at this many scales: 95% efficient for normal errors.
HUBER_CORNER = 1.345
_HUBER_ITERATIONS = 300
# A residual that keeps less than this share of its error's variance is rounding alone.
_NO_FREEDOM = 1e-9
# Squares are raised by the square of these shares of the typical response and residual.
_RESPONSE_ROUNDING, _RESIDUAL_ROUNDING = 1e-15, 1e-11


class Stage(NamedTuple):
    """One part's whitened coefficients."""

    point: Floats
    converged: bool
    iterations: int


def least_squares(designs: Designs, penalty: Floats | None = None) -> Stage:
    return _regress(designs.alone("mean"), "gaussian", penalty)


def huber(designs: Designs, start: Floats, penalty: Floats | None = None) -> tuple[Stage, float]:
    """Reweight least squares, taking the scale from the median absolute residual each time.

    Returns the fit, and the size of residual at which its loss turns linear.
    """
    whitened, point, corner = designs.parts["mean"], start, np.inf
    roughness = np.zeros((whitened.rank,) * 2) if penalty is None else penalty
    for iteration in range(1, _HUBER_ITERATIONS + 1):
        coefficients = designs.on_source({"mean": point})
        sizes, weights = np.hstack(designs.source.map(_absolute_residuals, coefficients))
        median = _weighted_median(sizes, weights)
        if median <= _RESIDUAL_ROUNDING * sizes.mean():
            raise EstimationError(
                "Huber's mean passes through half of the rows or more, so its scale is 0. "
                "Use the default least-squares mean."
            )
        corner = HUBER_CORNER * median / special.ndtri(0.75)
        gram, score = total(designs.source, _sum_huber, coefficients, corner)
        gram = whitened.transform.T @ gram @ whitened.transform + roughness
        step = np.linalg.solve(gram, score @ whitened.transform - roughness @ point)
        point = point + step
        if np.abs(step).max() <= 1e-10 * corner + 1e-14 * np.abs(point).max():
            return Stage(point, True, iteration), corner
    return Stage(point, False, _HUBER_ITERATIONS), corner


def _weighted_median(values: Floats, weights: Floats) -> float:
    if (weights == weights[0]).all():
        return float(np.median(values))
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    ends = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[ends]].mean())


def _absolute_residuals(block: Block, coefficients: ByPart) -> Floats:
    return np.stack([np.abs(raw_residuals(block, coefficients)), case_weights(block)])


def _sum_huber(block: Block, coefficients: ByPart, corner: float) -> tuple[Floats, Floats]:
    residuals = raw_residuals(block, coefficients)
    weights = case_weights(block) * (corner / np.maximum(np.abs(residuals), corner))
    return weighted_gram(block, weights), (weights * residuals) @ block.exog


def raw_residuals(block: Block, coefficients: ByPart) -> Floats:
    return block["endog"] - predictor(block, "mean", coefficients)


def with_residuals(
    designs: Designs, point: Floats | None, penalty: Floats | None = None
) -> Designs:
    """Add each row's residual, corrected for leverage.

    The new arrays are ``"freedom"``, the share of an error's variance that its residual keeps
    (1 − h for plain least squares); ``"residual"``, divided by the root of that; and ``"credit"``,
    the row's weight times its freedom. With these weights a constant variance is RSS / (n − p).
    """
    hat = spill = None
    if point is not None:
        whitened = designs.parts["mean"]
        gram = whitened.total_weight * np.eye(whitened.rank)
        inverse = np.linalg.inv(gram if penalty is None else gram + penalty)
        hat = whitened.transform @ inverse @ whitened.transform.T
        squared = total(designs.source, _sum_squared_weights, penalty is not None)
        spill = None if np.ndim(squared) == 0 else hat @ squared @ hat
    mean = {} if point is None else {"mean": point}
    return designs.derive(_corrected_residuals, designs.on_source(mean), hat, spill)


def _sum_squared_weights(block: Block, penalised: bool) -> Any:
    plain = "weights" not in block.arrays and not penalised
    return 0.0 if plain else weighted_gram(block, case_weights(block) ** 2)


def quadratic_forms(exog: Floats, matrix: Floats) -> Floats:
    return np.einsum("ji,ji->i", matrix @ exog.T, exog.T)


def _corrected_residuals(
    block: Block, coefficients: ByPart, hat: Floats | None, spill: Floats | None
) -> dict[str, Floats]:
    weights, freedom = case_weights(block), np.ones(len(block))
    if hat is not None:
        leverage = weights * quadratic_forms(block.exog, hat)
        freedom -= leverage if spill is None else 2 * leverage - quadratic_forms(block.exog, spill)
    exact = freedom < _NO_FREEDOM
    freedom[exact] = 0
    residuals = raw_residuals(block, coefficients) / np.sqrt(np.where(exact, np.inf, freedom))
    return {"freedom": freedom, "residual": residuals, "credit": weights * freedom}


class Spread(NamedTuple):
    """The variance stage.

    Attributes
    ----------
    free : ndarray
        Orthonormal columns: the directions of the whitened coefficients that residuals inform.
    hidden : ndarray
        The other directions. Along them, the variance is set to the typical one.
    unknown, flat : ndarray of int
        The rows whose variance nothing tells, and those whose variance is 0 but for rounding.
    """

    stage: Stage
    free: Floats
    hidden: Floats
    unknown: Integers
    flat: Integers


def rounding_floor(designs: Designs) -> float:
    """Return a variance too small to tell from 0, refusing residuals that are all that small."""
    response, residual, weight = total(designs.source, _sum_sizes)
    if residual <= 10 * _RESPONSE_ROUNDING * response:
        raise EstimationError(
            "The mean fits every row exactly, so there is no variance to model. "
            "Use fewer terms or more rows, and check that the response varies."
        )
    return float((_RESPONSE_ROUNDING * response + _RESIDUAL_ROUNDING * residual) / weight) ** 2


def _sum_sizes(block: Block) -> Floats:
    credit = block["credit"]
    return np.array([credit @ abs(block["endog"]), credit @ abs(block["residual"]), credit.sum()])


def fit_spread(designs: Designs, floor: float, penalty: Floats | None = None) -> Spread:
    """Regress the squared residuals with a log link, in the directions that they can tell."""
    whitened = designs.parts["variance"]
    transform, rank = whitened.transform, whitened.rank
    lost = transform.T @ total(designs.source, _sum_exact_rows) @ transform / whitened.total_weight
    free, hidden = np.eye(rank), np.zeros((rank, 0))
    if lost.any():
        kept = np.eye(rank) - lost + (0 if penalty is None else penalty / whitened.total_weight)
        shares, directions = np.linalg.eigh(kept)
        if (unseen := shares < _NO_FREEDOM).any():
            free, hidden = directions[:, ~unseen], directions[:, unseen]

    squares = designs.derive(_squares, floor).alone("variance", endog="square", weights="credit")
    # The gamma deviance of a normal error's square is twice its −2 log-likelihood.
    doubled = None if penalty is None else 2 * free.T @ penalty @ free
    stage = _regress(replace(squares, transform=transform @ free), "gamma", doubled)
    point = free @ stage.point
    unknown = np.zeros(0, np.int64)
    if hidden.size:
        coefficients = {"variance": transform @ point}
        level, constant = total(designs.source, _sum_levels, coefficients)
        point = point + hidden @ (constant @ transform @ hidden) * (
            level[0] / level[1] / whitened.total_weight
        )
        unknown = np.concatenate(designs.source.map(_reached_rows, transform @ hidden))
    flat = designs.source.map(rows_below, {"variance": transform @ point}, np.log(100 * floor))
    return Spread(stage._replace(point=point), free, hidden, unknown, np.concatenate(flat))


def _regress(whitened: Any, family: str, penalty: Floats | None) -> Stage:
    """Fit a GLM whose penalty and answer are on the whitened coefficients."""
    whitened = replace(whitened, to_original=np.eye(whitened.rank))
    fit = fit_glm(whitened, make_family(family), penalty=penalty, maxiter=200)
    return Stage(fit.point, fit.converged, fit.iterations)


def _squares(block: Block, floor: float) -> dict[str, Floats]:
    return {"square": block["residual"] ** 2 + floor}


def _sum_exact_rows(block: Block) -> Floats:
    exact = block["freedom"] == 0
    exog = design(block, "variance")[exact]
    return (exog.T * case_weights(block)[exact]) @ exog


def _sum_levels(block: Block, coefficients: ByPart) -> tuple[Floats, Floats]:
    exog, credit = design(block, "variance"), block["credit"]
    level = np.array([credit @ (exog @ coefficients["variance"]), credit.sum()])
    return level, case_weights(block) @ exog


def reached(block: Block, directions: Floats) -> Any:
    """Say which rows the mean fits exactly while these directions move their variance."""
    moves = np.abs(design(block, "variance") @ directions).max(axis=1)
    return (block["freedom"] == 0) & (moves > 1e-4)


def _reached_rows(block: Block, directions: Floats) -> Integers:
    return positions(block, reached(block, directions))


def rows_below(block: Block, coefficients: ByPart, log_variance: float) -> Integers:
    return positions(block, predictor(block, "variance", coefficients) < log_variance)
