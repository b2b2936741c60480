"""The passes over the rows that a GLM needs. Each returns sums."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...arguments import Floats
from ..blocks import ArrayRows, Block, RowSource, total
from ..gram import weighted_gram
from .base import Curvature, Family, RowTerms

_ARRAYS = ("endog", "offset", "weights", "freq_weights", "var_weights")


class Sums(NamedTuple):
    """Totals of `RowTerms`, on the whitened coefficients followed by the log shape, if any."""

    objective: float
    pearson: float
    score: Floats
    curvature: Any

    def penalised(self, roughness: Floats, point: Floats) -> Sums:
        """Add ‖roughness·point‖² to the objective."""
        bends = roughness @ point
        second = None if self.curvature is None else self.curvature + roughness.T @ roughness
        score = self.score - bends @ roughness
        return Sums(self.objective + float(bends @ bends), self.pearson, score, second)


@dataclass(frozen=True)
class Problem:
    """Rows, the whitening `transform` of their design, a family, and any `roughness`.

    That is a matrix R, whose ‖Rγ‖² on the whitened coefficients is added to the deviance.
    """

    source: RowSource
    transform: Floats
    family: Family
    roughness: Floats | None = None

    @property
    def penalty(self) -> Floats | None:
        return None if self.roughness is None else self.roughness.T @ self.roughness

    @property
    def rank(self) -> int:
        return self.transform.shape[1]

    def family_at(self, point: Floats) -> Family:
        return self.family.with_log_shape(point[-1]) if self.family.has_shape else self.family

    def sums(self, point: Floats, curvature: Curvature = None) -> Sums:
        """Return the totals at these whitened coefficients and log shape, without the penalty."""
        coefficients = self.transform @ point[: self.rank]
        objective, pearson, score, second = total(
            self.source, _sum_terms, self.family_at(point), coefficients, curvature
        )
        basis = with_shape(self.transform) if self.family.has_shape else self.transform
        return Sums(objective, pearson, score @ basis, curvature and basis.T @ second @ basis)

    def penalised_sums(self, point: Floats, curvature: Curvature = None) -> Sums:
        sums = self.sums(point, curvature)
        if (rows := self.roughness) is None:
            return sums
        shape = np.zeros((len(rows), len(point) - self.rank))
        return sums.penalised(np.hstack([rows, shape]), point)

    def thinned(self, step: int) -> Problem:
        """Return the problem on every `step`-th row, in memory."""
        pieces = self.source.map(_thin, step)
        arrays = {name: np.concatenate([p[name] for p in pieces], axis=-1) for name in pieces[0]}
        rows = None if self.roughness is None else self.roughness / step**0.5
        return replace(self, source=ArrayRows(arrays.pop("columns").T, **arrays), roughness=rows)


def with_shape(transform: Floats) -> Floats:
    """Extend a map of coefficients so that it passes one more parameter through."""
    extended = np.zeros((transform.shape[0] + 1, transform.shape[1] + 1))
    extended[:-1, :-1], extended[-1, -1] = transform, 1.0
    return extended


def linear_predictor(block: Block, coefficients: Floats) -> Floats:
    eta = block.exog @ coefficients
    return eta + block["offset"] if "offset" in block.arrays else eta


def variance_weights(block: Block) -> Floats | None:
    """Return the part of the weights that divides the variance, rather than counts rows."""
    weights, counts = block.get("weights"), block.get("freq_weights")
    return weights if weights is None or counts is None else weights / counts


def row_terms(block: Block, family: Family, coefficients: Floats, curvature: Curvature) -> RowTerms:
    """Return what one copy of each row contributes, so frequency weights are not applied."""
    # A trial step may leave the family's range; the caller sees NaN and takes a shorter one.
    with np.errstate(all="ignore"):
        eta = linear_predictor(block, coefficients)
        return family.terms(block["endog"], eta, variance_weights(block), curvature)


def _sum_terms(block: Block, family: Family, coefficients: Floats, curvature: Curvature) -> tuple:
    terms, exog = row_terms(block, family, coefficients, curvature), block.exog
    with np.errstate(all="ignore"):
        terms = terms.times(block.get("freq_weights"))
        score = terms.score @ exog
        second = weighted_gram(block, terms.curvature) if curvature else np.zeros(())
        if family.has_shape:
            score = np.append(score, terms.shape_score.sum())
            if curvature:
                second = with_shape(second)
                second[-1] = np.append(terms.cross_curvature @ exog, terms.shape_curvature.sum())
                second[:, -1] = second[-1]
        return terms.objective.sum(), terms.pearson.sum(), score, second


def _thin(block: Block, step: int) -> dict[str, Floats]:
    arrays = {name: block[name][::step] for name in _ARRAYS if name in block.arrays}
    return {"columns": block.exog[::step].T.copy(), **arrays}
