"""Residuals of a quantile fit, and how good the fit is, as sums over blocks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...arguments import Floats
from ...parallel import row_slices
from ..blocks import Block, RowSource, constant_design, total
from ..whitening import whiten
from .solver import QuantileSolver

_PIECE_CELLS = 1 << 16


class FitQuality(NamedTuple):
    """Figures by level, weighted, and the number of rows at which any two lines cross."""

    loss: Floats
    explained: Floats
    below: Floats
    on: Floats
    crossings: int


def check_loss(residuals: Floats, q: Floats | float) -> Floats:
    """Return ρ_q of each residual, which is also called the pinball loss."""
    return residuals * (q - (residuals < 0))


def exact_residuals(block: Block, coefficients: Floats) -> Floats:
    """Return rows × levels residuals, with 0 for those that are only rounding."""
    return _residuals(block.exog, block["endog"], coefficients)[0]


def fit_quality(source: RowSource, levels: Floats, coefficients: Floats) -> FitQuality:
    """Compare levels × columns coefficients with the data, and with the best constants."""
    loss, below, on, weight, crossings = total(source, _quality_sums, levels, coefficients)
    constant = source.derive(constant_design)
    quantiles = QuantileSolver(whiten(constant)).solve(levels).coefficients
    null_loss = total(constant, _quality_sums, levels, quantiles)[0]
    # A constant response leaves nothing to explain.
    unexplained = np.divide(loss, null_loss, out=np.full_like(loss, np.nan), where=null_loss > 0)
    return FitQuality(loss, 1 - unexplained, below / weight, on / weight, int(crossings))


def _residuals(exog: Floats, endog: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    residuals = endog - coefficients @ exog.T
    rounding = np.abs(coefficients) @ np.abs(exog).T
    rounding *= 2.0**-52 * (2 + exog.shape[1] ** 0.5)
    residuals[np.abs(residuals) <= rounding] = 0
    return residuals.T, rounding.T


def _quality_sums(block: Block, levels: Floats, coefficients: Floats) -> tuple[Floats, ...]:
    exog, endog, weights = block.exog, block["endog"], block.weights
    sums, crossings, order = np.zeros((3, len(levels))), 0, levels.argsort()
    for rows in row_slices(len(block), max(256, _PIECE_CELLS // max(coefficients.shape))):
        residuals, rounding = (a.T for a in _residuals(exog[rows], endog[rows], coefficients))
        below = residuals < 0
        for row, values in enumerate(
            (residuals * (levels[:, None] - below), below, residuals == 0)
        ):
            sums[row] += np.dot(values, weights[rows])
        crossed = np.diff(residuals[order], axis=0) > 2 * rounding[order[1:]]
        crossings += int(crossed.any(axis=0).sum())
    return (*sums, weights.sum(), np.array(crossings))
