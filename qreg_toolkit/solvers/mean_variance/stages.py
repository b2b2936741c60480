"""The two stages: the mean by least squares or Huber's loss, then a gamma regression of squares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...arguments import Floats, Integers
from ...errors import EstimationError
from ..blocks import Block, total
from ..glm import make_family
from ..glm.smooth import fit_smooth_glm
from ..gram import quadratic_forms, weighted_gram
from ..order import order_statistics
from ..smooth.curves import Curve
from ..smooth.reml import Quadratic, choose_penalties, starting_penalties
from .designs import ByPart, Designs, design, positions, predictor

# Huber's loss turns from square to linear at this many scales: 95% efficient for normal errors.
HUBER_CORNER = 1.345
_HUBER_ITERATIONS = 300
# A residual that keeps less than this share of its error's variance is rounding alone.
_NO_FREEDOM = 1e-9
# Squares are raised by the square of these shares of the typical response and residual.
_RESPONSE_ROUNDING, _RESIDUAL_ROUNDING = 1e-15, 1e-11


class Stage(NamedTuple):
    """One part's whitened coefficients, and the penalties of its curves."""

    point: Floats
    converged: bool
    iterations: int
    penalties: Floats


def least_squares(designs: Designs) -> Stage:
    return _regress(designs.alone("mean"), "gaussian", designs.curves.get("mean", ()))


def huber(designs: Designs, start: Stage) -> tuple[Stage, float]:
    """Return Huber's fit, and the size of residual at which its loss turns linear."""
    if not (curves := designs.curves.get("mean")):
        return _reweight(designs, start.point, start.penalties)
    transform, point = designs.parts["mean"].transform, start.point

    def refit(penalties: Floats) -> tuple[tuple[Stage, float], Quadratic | None]:
        nonlocal point
        stage, corner = found = _reweight(designs, point, penalties)
        point, coefficients = stage.point, designs.on_source({"mean": stage.point})
        score, inside, squares = total(designs.source, _sum_clipped, coefficients, corner)
        # Only the rows inside the corner bend the loss, and they are a like share everywhere.
        whitened, n_rows = designs.parts["mean"], designs.source.n_rows
        information = inside * transform.T @ whitened.gram @ transform
        pearson = squares * whitened.total_weight / inside
        local = Quadratic(point, score @ transform, information, None, pearson, n_rows)
        return found, local if stage.converged else None

    # Least squares may have flattened the curves for the sake of a few outliers.
    information = designs.parts["mean"].total_weight * np.eye(len(point))
    return choose_penalties(curves, starting_penalties(curves, information), refit)[0]


def _reweight(designs: Designs, point: Floats, penalties: Floats) -> tuple[Stage, float]:
    """Reweight least squares, taking the scale from the median absolute residual each time."""
    whitened, rows, corner = designs.parts["mean"], designs.roughness("mean", penalties), np.inf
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
        gram = whitened.transform.T @ gram @ whitened.transform + rows.T @ rows
        step = np.linalg.solve(gram, score @ whitened.transform - (rows @ point) @ rows)
        point = point + step
        if np.abs(step).max() <= 1e-10 * corner + 1e-14 * np.abs(point).max():
            return Stage(point, True, iteration, penalties), corner
    return Stage(point, False, _HUBER_ITERATIONS, penalties), corner


def _weighted_median(values: Floats, weights: Floats) -> float:
    middle = weights.sum() / 2 * np.array([1 - 1e-12, 1 + 1e-12])
    return float(order_statistics(values, middle, weights).mean())


def _absolute_residuals(block: Block, coefficients: ByPart) -> Floats:
    return np.stack([np.abs(raw_residuals(block, coefficients)), block.weights])


def _sum_huber(block: Block, coefficients: ByPart, corner: float) -> tuple[Floats, Floats]:
    residuals = raw_residuals(block, coefficients)
    weights = block.weights * (corner / np.maximum(np.abs(residuals), corner))
    return weighted_gram(block, weights), (weights * residuals) @ block.exog


def _sum_clipped(block: Block, coefficients: ByPart, corner: float) -> tuple[Floats, float, float]:
    residuals, weights = raw_residuals(block, coefficients), block.weights
    clipped = residuals.clip(-corner, corner)
    return (weights * clipped) @ block.exog, weights @ (clipped == residuals), weights @ clipped**2


def raw_residuals(block: Block, coefficients: ByPart) -> Floats:
    return block["endog"] - predictor(block, "mean", coefficients)


def with_residuals(
    designs: Designs, point: Floats | None, penalties: Floats | None = None
) -> Designs:
    """Add each row's residual, corrected for leverage.

    The new arrays are ``"freedom"``, the share of an error's variance that its residual keeps
    (1 − h for plain least squares); ``"residual"``, divided by the root of that; and ``"credit"``,
    the row's weight times its freedom. With these weights a constant variance is RSS / (n − p).
    """
    hat = spill = None
    if point is not None:
        whitened = designs.parts["mean"]
        rows, gram = designs.roughness("mean", penalties), np.eye(whitened.rank)
        if len(rows):
            gram = whitened.transform.T @ whitened.gram @ whitened.transform
        inverse = np.linalg.inv(whitened.total_weight * gram + rows.T @ rows)
        hat = whitened.transform @ inverse @ whitened.transform.T
        squared = total(designs.source, _sum_squared_weights, len(rows) > 0)
        spill = None if np.ndim(squared) == 0 else hat @ squared @ hat
    mean = {} if point is None else {"mean": point}
    return designs.derive(_corrected_residuals, designs.on_source(mean), hat, spill)


def _sum_squared_weights(block: Block, penalised: bool) -> Any:
    plain = "weights" not in block.arrays and not penalised
    return 0.0 if plain else weighted_gram(block, block.weights**2)


def _corrected_residuals(
    block: Block, coefficients: ByPart, hat: Floats | None, spill: Floats | None
) -> dict[str, Floats]:
    weights, freedom = block.weights, np.ones(len(block))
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


def fit_spread(designs: Designs, floor: float) -> Spread:
    """Regress the squared residuals with a log link, in the directions that they can tell."""
    whitened = designs.parts["variance"]
    transform, rank = whitened.transform, whitened.rank
    lost = transform.T @ total(designs.source, _sum_exact_rows) @ transform / whitened.total_weight
    free, hidden = np.eye(rank), np.zeros((rank, 0))
    if lost.any():
        shares, directions = np.linalg.eigh(np.eye(rank) - lost)
        if (unseen := shares < _NO_FREEDOM).any():
            free, hidden = directions[:, ~unseen], directions[:, unseen]

    squares = designs.derive(_squares, floor).alone("variance", endog="square", weights="credit")
    # The gamma deviance of a normal error's square is twice its −2 log-likelihood.
    doubled = [curve.on(2**0.5 * free) for curve in designs.curves.get("variance", ())]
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


def _regress(whitened: Any, family: str, curves: Sequence[Curve]) -> Stage:
    """Fit a GLM whose curves and answer are on the whitened coefficients."""
    whitened = replace(
        whitened, to_original=np.eye(whitened.rank), kept=np.ones(whitened.rank, bool)
    )
    n_rows = whitened.source.n_rows
    fit, penalties = fit_smooth_glm(whitened, make_family(family), curves, n_rows, 200)
    return Stage(fit.point, fit.converged, fit.iterations, penalties)


def _squares(block: Block, floor: float) -> dict[str, Floats]:
    return {"square": block["residual"] ** 2 + floor}


def _sum_exact_rows(block: Block) -> Floats:
    exact = block["freedom"] == 0
    exog = design(block, "variance")[exact]
    return (exog.T * block.weights[exact]) @ exog


def _sum_levels(block: Block, coefficients: ByPart) -> tuple[Floats, Floats]:
    exog, credit = design(block, "variance"), block["credit"]
    level = np.array([credit @ (exog @ coefficients["variance"]), credit.sum()])
    return level, block.weights @ exog


def reached(block: Block, directions: Floats) -> Any:
    """Say which rows the mean fits exactly while these directions move their variance."""
    moves = np.abs(design(block, "variance") @ directions).max(axis=1)
    return (block["freedom"] == 0) & (moves > 1e-4)


def _reached_rows(block: Block, directions: Floats) -> Integers:
    return positions(block, reached(block, directions))


def rows_below(block: Block, coefficients: ByPart, log_variance: float) -> Integers:
    return positions(block, predictor(block, "variance", coefficients) < log_variance)
