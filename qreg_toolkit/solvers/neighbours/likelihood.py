"""Local likelihood (Tibshirani and Hastie 1987): a weighted fit of a family to each neighbourhood.

The mean is constant or linear on the scale of the family's link, and the dispersion is constant.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arguments import Booleans, Floats
from ..glm import Family
from ..glm.base import RowTerms
from ..glm.dispersion import gamma_dispersion
from ..glm.families import NegativeBinomial
from .means import batch_means
from .search import Batch

_MOST_STEPS, _MOST_HALVINGS = 60, 30
# A fit has settled when Newton's step promises less than this, per unit of weight, or when the step
# is so short that its own error, which is its square, is lost.
_SETTLED, _SHORT = 1e-14, 1e-4
# A settled fit whose coefficients still move by this much is on its way to infinity.
_DRIFT = 0.01
# Bounds that keep the parameters of a degenerate neighbourhood, such as one row, usable.
_LEAST_DISPERSION, _LOG_SHAPE_LIMIT, _LINK_LIMIT = 1e-12, 25.0, 300.0


class _NegativeBinomials(NegativeBinomial):
    """The negative binomial with a positive α for each neighbourhood."""

    @property
    def has_shape(self) -> bool:
        return True


def batch_likelihood(
    batch: Batch, y: Floats, design: tuple[Floats, Floats], family: Family
) -> Floats:
    """Return queries × (mean, dispersion); the second is α or the precision if there is one."""
    (columns, at), values = design, y[batch.rows]
    weights = batch.weights / batch.weights.sum(axis=1, keepdims=True)
    if family.name == "gaussian":
        return np.column_stack([batch_means(batch, y, design), _variance(values, weights, columns)])
    average = batch_means(batch, y, (columns[:, :1], at[:, :1])).clip(*family.mean_range)
    mean, fitted, shape = average.copy(), np.repeat(average[:, None], values.shape[1], axis=1), None
    with np.errstate(all="ignore"):
        if family.free:
            shape = _moment_shape(family, values, weights, average)
        # Where the mean lies at the end of its range, as with counts that are all 0, it stays.
        pending = np.flatnonzero(np.isfinite(family.link(average)))
        # Where the slopes have no finite optimum, as under separation, the constant fit stands in.
        for terms in sorted({1, at.shape[1]} if family.free else {at.shape[1]} - {1}, reverse=True):
            start = np.zeros((len(pending), terms + family.free))
            start[:, 0] = family.link(average[pending])
            if shape is not None:
                start[:, -1] = shape[pending]
            parts = values[pending], weights[pending], columns[pending, :terms]
            point, finite = _newton(family, *parts, start)
            done, point, pending = pending[finite], point[finite], pending[~finite]
            if shape is not None:
                shape[done] = point[:, -1]
            eta = np.einsum("qt,qt->q", point[:, :terms], at[done, :terms])
            mean[done] = family.mean(eta.clip(-_LINK_LIMIT, _LINK_LIMIT))
            fitted[done] = family.mean(_predictor(point, columns[done, :terms]))
        if shape is not None:
            dispersion = np.exp(shape if family.name == "beta" else -shape)
        else:
            dispersion = _dispersion(family, values, weights, fitted, mean)
    return np.column_stack([mean, dispersion])


def _predictor(point: Floats, columns: Floats) -> Floats:
    """Return queries × width, or one column for a constant, which is cheap to transform."""
    if columns.shape[1] == 1:
        return point[:, :1]
    return (point[:, None, : columns.shape[1]] @ columns)[:, 0]


def _variance(values: Floats, weights: Floats, columns: Floats) -> Floats:
    """Return the unbiased residual variance, or 0 if the fit leaves nothing over."""
    values = values - values[:, :1]
    residuals = values - _predictor(np.einsum("qtw,qw->qt", columns, weights * values), columns)
    left = 1 - np.einsum("qtw,qtw,qw->q", columns, columns, weights**2)
    return (weights * residuals**2).sum(axis=1) / np.where(left > 1e-12, left, np.inf)


def _moment_shape(family: Family, values: Floats, weights: Floats, mean: Floats) -> Floats:
    """Return a start for the logarithm of the beta precision, or of 1/α."""
    variance = (weights * (values - mean[:, None]) ** 2).sum(axis=1)
    if family.name == "beta":
        return np.log(np.clip(mean * (1 - mean) / variance - 1, 0.1, np.exp(_LOG_SHAPE_LIMIT)))
    return -np.log(np.fmax((variance - mean) / mean**2, 0.01 / (1 + mean)))


def _dispersion(
    family: Family, values: Floats, weights: Floats, fitted: Floats, mean: Floats
) -> Floats:
    """Return the likeliest dispersion, Pearson's for a Tweedie, or the one that is fixed."""
    if not family.has_dispersion:
        return np.full(len(values), family.parameter or 0.0)
    least = _LEAST_DISPERSION * mean**2 / family.variance(mean)
    if family.name == "tweedie":
        pearson = (weights * (values - fitted) ** 2 / family.variance(fitted)).sum(axis=1)
        return np.nan_to_num(np.fmax(pearson, least), nan=1.0)
    deviance = np.maximum((weights * family.deviance(values, fitted)).sum(axis=1), least)
    return gamma_dispersion(deviance) if family.name == "gamma" else deviance


def _terms(family: Family, values: Floats, columns: Floats, point: Floats) -> RowTerms:
    if family.name == "beta" and family.free:
        family = replace(family, parameter=np.exp(point[:, -1:]))
    elif family.free:
        family = _NegativeBinomials(family.link, np.exp(-point[:, -1:]), free=True, averaged=True)
    ones = np.ones(1) if isinstance(family, _NegativeBinomials) else None
    return family.terms(values, _predictor(point, columns), ones, "observed")


def _sums(
    family: Family, values: Floats, weights: Floats, columns: Floats, point: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each neighbourhood's objective, Newton step, and the gain that the step promises."""
    terms, p = _terms(family, values, columns, point), columns.shape[1]
    weighted = columns * weights[:, None]

    def moments(term: Floats, n_columns: int = p) -> Floats:
        return np.einsum("qtw,qw->qt", weighted[:, :n_columns], term)

    score, curvature = np.empty_like(point), np.empty((*point.shape, point.shape[1]))
    score[:, :p] = moments(terms.score)
    curvature[:, :p, :p] = (weighted * terms.curvature[:, None]) @ columns.transpose(0, 2, 1)
    if family.free:
        score[:, p:], curvature[:, p, p:] = (
            moments(terms.shape_score, 1),
            moments(terms.shape_curvature, 1),
        )
        curvature[:, p, :p] = curvature[:, :p, p] = moments(terms.cross_curvature)
    # Absolute eigenvalues give a step uphill even where the likelihood is not concave.
    sizes, directions = np.linalg.eigh(np.nan_to_num(curvature, posinf=0, neginf=0))
    sizes = np.maximum(np.abs(sizes), 1e-15 * np.abs(sizes).max(axis=1, keepdims=True) + 1e-300)
    step = np.einsum("qij,qj->qi", directions, np.einsum("qij,qi->qj", directions, score) / sizes)
    return moments(terms.objective, 1)[:, 0], step, np.einsum("qi,qi->q", step, score)


def _newton(
    family: Family, values: Floats, weights: Floats, columns: Floats, point: Floats
) -> tuple[Floats, Booleans]:
    """Maximise all the likelihoods at once; say which optima have finite coefficients."""
    objective, step, gain = _sums(family, values, weights, columns, point)
    scale = np.abs(objective) if family.has_dispersion else np.ones(len(point))
    moving = np.arange(len(point))
    for _ in range(_MOST_STEPS):
        moving = moving[gain[moving] > _SETTLED * scale[moving]]
        moving = moving[np.abs(step[moving]).max(axis=1) >= _SHORT]
        if family.free:
            moving = moving[point[moving, -1] < _LOG_SHAPE_LIMIT]
        trying = moving
        length = np.minimum(1, 3 / np.abs(step[trying]).max(axis=1, keepdims=True))
        for _ in range(_MOST_HALVINGS):
            if not len(trying):
                break
            trial = point[trying] + length * step[trying]
            sums = _sums(family, values[trying], weights[trying], columns[trying], trial)
            better = sums[0] <= objective[trying] + 1e-12 * np.abs(objective[trying])
            for kept, new in zip((objective, step, gain, point), (*sums, trial), strict=True):
                kept[trying[better]] = new[better]
            trying, length = trying[~better], length[~better] / 2
        if not len(moving := np.setdiff1d(moving, trying)):
            break
    point += np.where(np.abs(step).max(axis=1, keepdims=True) < _SHORT, step, 0)
    return point, np.abs(step[:, : columns.shape[1]]).max(axis=1) < _DRIFT
