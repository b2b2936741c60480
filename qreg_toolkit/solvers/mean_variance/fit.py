"""A fit from start to finish: the two stages, then the likelihood where one is asked for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...arguments import Floats, Integers
from ...errors import EstimationError
from ...parallel import single_threaded_blas
from ..blocks import Block, total, weighted_totals
from .designs import ByPart, Designs, View, predictor
from .laws import LAWS
from .likelihood import maximise
from .stages import (
    Stage,
    fit_spread,
    huber,
    least_squares,
    raw_residuals,
    reached,
    rounding_floor,
    rows_below,
    with_residuals,
)

# With more degrees of freedom than this, no sample tells t from the normal.
_MOST_DF = 1e6
# Beyond this many, the likelihood can be too flat for the iteration to settle.
_FLAT_DF = 1e3
# A log variance this far below the average has run off to minus infinity: the first if the
# iteration has not converged, and the second if it has come to rest on rounding errors. Many such
# rows drag the average down with them, so any variance that is only rounding counts too.
_COLLAPSING, _COLLAPSED = 14.0, 50.0


def _no_rows() -> Integers:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Fit:
    """What was found. Coefficients are on each part's whitened design.

    Attributes
    ----------
    law : str
        A key of `LAWS`. It is "normal" for t errors whose degrees of freedom are infinite.
    joint : bool
        Whether all parts maximise the likelihood together, rather than stage by stage.
    first : ndarray or None
        The mean of the first stage, if that has coefficients.
    corner : float or None
        The residual at which Huber's loss turns linear, if that was used.
    free, hidden, unknown
        As for `Spread`.
    flat : ndarray of int
        The rows whose variance is 0, or tends to 0 as the likelihood grows without bound.
    penalties : mapping
        For each part, and for the "first" stage, the penalty of each of its curves.
    floor : float
        A variance that is 0 but for rounding.
    """

    point: ByPart
    law: str
    joint: bool
    first: Floats | None
    corner: float | None
    free: Floats
    hidden: Floats
    converged: bool
    iterations: int
    unknown: Integers = field(default_factory=_no_rows)
    flat: Integers = field(default_factory=_no_rows)
    penalties: ByPart = field(default_factory=dict)
    floor: float = 0.0

    def directions(self) -> dict[str, Floats]:
        """Return the directions in which each part was estimated."""
        everything = {part: np.eye(len(values)) for part, values in self.point.items()}
        return everything | {"variance": self.free}


class FirstStage(NamedTuple):
    """The rows with their residuals, a variance that is 0 but for rounding, and the mean."""

    rows: Designs
    floor: float
    stage: Stage | None = None
    corner: float | None = None


@single_threaded_blas()
def fit_first_stage(designs: Designs, robust: bool) -> FirstStage:
    """Fit the mean if it has coefficients, by Huber's loss if `robust`."""
    stage = least_squares(designs) if "mean" in designs.parts else None
    if stage is None:
        rows = with_residuals(designs, None)
        return FirstStage(rows, rounding_floor(rows))
    rows = with_residuals(designs, stage.point, stage.penalties)
    floor = rounding_floor(rows)
    if not robust:
        return FirstStage(rows, floor, stage._replace(converged=True))
    stage, corner = huber(designs, stage)
    rows = with_residuals(designs, stage.point, stage.penalties)
    return FirstStage(rows, rounding_floor(rows), stage, corner)


@single_threaded_blas()
def fit_mean_variance(
    designs: Designs, *, law: str, robust: bool = False, joint: bool = False, maxiter: int = 200
) -> Fit:
    """Fit the mean and then the variance, and go on to the maximum likelihood if `joint`.

    Without a "mean" part, the offset is the mean. The t law needs a "shape" part that is a
    constant, and the Box–Cox law has a joint fit only.
    """
    rows, floor, first, corner = fit_first_stage(designs, robust)
    point = {} if first is None else {"mean": first.point}
    penalties = {} if first is None else {"first": first.penalties, "mean": first.penalties}
    if law == "box-cox":
        point["mean"] = _positive_median(rows, point["mean"])
        floor /= _average_response(rows) ** 2
        spread = fit_spread(rows.derive(_log_ratios, rows.on_source(point)), floor)
    else:
        spread = fit_spread(rows, floor)
    staged = Fit(
        point | {"variance": spread.stage.point},
        "normal",
        False,
        None if first is None else first.point,
        corner,
        spread.free,
        spread.hidden,
        (first is None or first.converged) and spread.stage.converged,
        spread.stage.iterations,
        spread.unknown,
        spread.flat,
        penalties | {"variance": spread.stage.penalties},
        floor,
    )
    if law == "box-cox":
        return _fit_box_cox(rows, staged, maxiter)
    if len(staged.flat):
        return replace(staged, converged=staged.converged and not joint)
    if law == "t":
        return _fit_t(rows, staged, joint, maxiter)
    return _improve(rows, staged, "normal", True, maxiter) if joint else staged


def _improve(rows: Designs, fit: Fit, law: str, joint: bool, maxiter: int, **start: Any) -> Fit:
    """Maximise a likelihood from `fit`, which stands if the likelihood has no maximum."""
    trial = replace(fit, point={**fit.point, **start}, law=law, joint=joint)
    working, moving = likelihood_rows(rows, trial)
    found = maximise(working, LAWS[law], moving, trial.directions(), maxiter)
    coefficients = working.on_source(found.point)
    level, weight = total(working.source, _sum_log_variance, coefficients)
    lowest = level / weight - (_COLLAPSED if found.converged else _COLLAPSING)
    lowest = max(lowest, np.log(100 * fit.floor))
    if len(flat := np.concatenate(working.source.map(rows_below, coefficients, lowest))):
        return replace(fit, converged=False, flat=flat)
    converged = found.converged and (joint or fit.converged)
    return replace(
        trial,
        point={**trial.point, **found.point},
        penalties={**trial.penalties, **found.penalties},
        converged=converged,
        iterations=found.iterations,
    )


def likelihood_rows(rows: Designs, fit: Fit) -> tuple[Designs, ByPart]:
    """Return the rows of the last stage's likelihood, and the parts that it moves."""
    if not fit.joint:
        names = {"endog": "residual", "weights": "credit", "offset": "no offset"}
        moving = {part: values for part, values in fit.point.items() if part != "mean"}
        return replace(rows, source=View(rows.source, names)), moving
    if fit.hidden.size:
        squares, credit = total(rows.source, _sum_squares)
        rows = rows.derive(_pin, rows.parts["variance"].transform @ fit.hidden, credit / squares)
    return rows, fit.point


def _fit_t(rows: Designs, staged: Fit, joint: bool, maxiter: int) -> Fit:
    """Estimate the scale and the degrees of freedom, which are infinite if the tails are light."""

    def with_tails(fit: Fit) -> Fit | None:
        working, moving = likelihood_rows(rows, fit)
        weight, second, fourth = total(working.source, _sum_moments, working.on_source(moving))
        if not (excess := fourth * weight / second**2 - 3) > 0:
            return None
        log_df = rows.parts["shape"].from_original(np.log([4 + 6 / excess]))
        found = _improve(rows, fit, "t", joint, maxiter, shape=log_df)
        most = _MOST_DF if found.converged else _FLAT_DF
        if found.law == "t" and degrees_of_freedom(rows, found) > most:
            return None
        return found

    if (found := with_tails(staged)) is not None or not joint:
        return found or staged
    normal = _improve(rows, staged, "normal", True, maxiter)
    return (normal.joint and with_tails(normal)) or normal


def degrees_of_freedom(designs: Designs, fit: Fit) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(designs.parts["shape"].to_original @ fit.point["shape"])[0])


def _positive_median(rows: Designs, point: Floats) -> Floats:
    """Move a mean towards a constant until it is well above 0 in every row."""
    whitened = rows.parts["mean"]
    moment, response = total(rows.source, weighted_totals)
    level = response / whitened.total_weight
    constant = moment @ whitened.transform * (level / whitened.total_weight)
    for share in (1.0, 0.9, 0.75, 0.5, 0.25, 0.0):
        mixed = constant + share * (point - constant)
        if min(rows.source.map(_least_ratio, rows.on_source({"mean": mixed}))) > 0.2 * (share > 0):
            return mixed
    raise EstimationError(
        "Found no coefficients that give every row a positive median, which Box–Cox errors need. "
        "Add an intercept to the formula."
    )


def _average_response(rows: Designs) -> float:
    return total(rows.source, weighted_totals)[1] / rows.parts["mean"].total_weight


def _fit_box_cox(rows: Designs, staged: Fit, maxiter: int) -> Fit:
    """Start from the log-normal distribution, whose spread the first stages have estimated."""
    found, shape = staged, np.zeros(rows.parts["shape"].rank)
    if not len(staged.flat):
        found = _improve(rows, staged, "box-cox", True, maxiter, shape=shape)
    if not found.joint:
        raise EstimationError(
            f"The Box–Cox likelihood has no maximum: the variance of {len(found.flat):,} rows "
            "tends to 0. Use fewer terms in the variance formula."
        )
    return found


def _least_ratio(block: Block, coefficients: ByPart) -> float:
    return np.min(predictor(block, "mean", coefficients)) / block["endog"].min()


def _log_ratios(block: Block, coefficients: ByPart) -> dict[str, Floats]:
    ratios = np.log(block["endog"] / predictor(block, "mean", coefficients))
    return {"residual": ratios / np.sqrt(np.where(block["freedom"] > 0, block["freedom"], np.inf))}


def _sum_squares(block: Block) -> tuple[float, float]:
    return block["credit"] @ block["residual"] ** 2, block["credit"].sum()


def _pin(block: Block, directions: Floats, precision: float) -> dict[str, Floats]:
    return {"pinned": precision * reached(block, directions)}


def _informative_weights(block: Block) -> Floats:
    return block.weights * (block.get("pinned", 0.0) == 0)


def _sum_log_variance(block: Block, coefficients: ByPart) -> tuple[float, float]:
    weights = _informative_weights(block)
    return weights @ predictor(block, "variance", coefficients), weights.sum()


def standardised(block: Block, coefficients: ByPart) -> Floats:
    """Return the residuals over their scale, and in a second row the weight that each deserves."""
    scale = np.exp(predictor(block, "variance", coefficients) / 2)
    return np.stack([raw_residuals(block, coefficients) / scale, _informative_weights(block)])


def _sum_moments(block: Block, coefficients: ByPart) -> Floats:
    errors, weights = standardised(block, coefficients)
    squares = errors * errors
    return np.array([weights.sum(), weights @ squares, weights @ (squares * squares)])
