"""Confidence intervals by inverting the rank-score test (Koenker 1994).

The statistic for βⱼ = ξ is the slope at ξ of the check loss, minimised over the other coefficients.
So the place where it passes a critical value is the optimum of the loss tilted by that value: one
more exact fit. The statistic is a step function, and the limit is interpolated within the step.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...arguments import Floats
from ...errors import EstimationError
from ...solvers.blocks import Block
from ...solvers.quantile import QuantileSolver
from ...solvers.quantile.quality import check_loss
from .covariance import variances
from .rows import Process

# Times that a tilt is halved or doubled in search of the next vertex.
_SEARCHES = 30


def rank_limits(process: Process, breads: Floats, alpha: float) -> Floats:
    """Return levels × columns × 2 limits, infinite where the test rejects no value on that side.

    `breads` holds each level's H⁻¹ up to a factor, which decides how the score is standardised.
    """
    whitened, levels = process.whitened, process.levels
    kept, columns = np.flatnonzero(whitened.kept), whitened.to_original[whitened.kept]
    spreads = np.sqrt(variances(columns, breads @ process.score_gram @ breads))
    spreads *= np.sqrt(levels * (1 - levels))[:, None] / variances(columns, breads)
    critical = stdtrit(process.n_rows - whitened.rank, 1 - alpha / 2) * spreads
    limits = np.full((len(levels), len(whitened.kept), 2), np.nan)
    for k, j, side in np.ndindex(len(levels), len(kept), 2):
        profile = _Profile(process, float(levels[k]), int(kept[j]), 2 * side - 1)
        limits[k, kept[j], side] = profile.sign * profile.limit(critical[k, j])
    return limits


class _Vertex(NamedTuple):
    place: float
    loss: float


@dataclass(frozen=True)
class _Profile:
    """The least check loss as a convex function of `sign` × the coefficient of `column`."""

    process: Process
    q: float
    column: int
    sign: int

    def vertex(self, slope: float) -> _Vertex | None:
        """Return the corner at which the profile's slope passes `slope`, if it ever does."""
        process, tilt = self.process, np.zeros(len(self.process.whitened.kept))
        tilt[self.column] = -self.sign * slope
        try:
            found = QuantileSolver(process.whitened, tilt).solve([self.q]).coefficients
        except EstimationError:
            return None
        loss = process.sum(_sum_loss, process.on_source(found)[0], self.q)
        return _Vertex(self.sign * found[0, self.column], loss)

    def limit(self, critical: float) -> float:
        """Return the place at which the interpolated slope is `critical`."""
        centre, corner = self.vertex(0), self.vertex(critical)
        if centre is None or corner is None:
            return np.inf
        if _same(centre, corner):
            return corner.place
        inner = self._neighbour(corner, centre)
        before = _slope(inner, corner)
        share = (critical - before) / (self._slope_after(corner, critical) - before or np.inf)
        return inner.place + min(max(share, 0), 1) * (corner.place - inner.place)

    def _slope_after(self, corner: _Vertex, slope: float) -> float:
        """Return the slope just beyond a corner, by bisection if no other corner follows."""
        step, bounded = slope / 4, False
        for _ in range(_SEARCHES):
            found = self.vertex(slope + step)
            if found is not None and not _same(found, corner):
                return _slope(corner, self._neighbour(corner, found))
            bounded = bounded or found is None
            slope += 0 if found is None else step
            step *= 0.5 if bounded else 2
        return slope

    def _neighbour(self, corner: _Vertex, other: _Vertex) -> _Vertex:
        """Move `other` along the profile until no corner lies between it and `corner`."""
        while True:
            found = self.vertex(_slope(corner, other))
            if found is None or _same(found, corner) or _same(found, other):
                return other
            if (found.place > corner.place) == (found.place > other.place):
                return other
            other = found


def _same(first: _Vertex, second: _Vertex) -> bool:
    return abs(first.place - second.place) <= 1e-12 * abs(first.place)


def _slope(first: _Vertex, second: _Vertex) -> float:
    return (second.loss - first.loss) / (second.place - first.place)


def _sum_loss(block: Block, point: Floats, q: float) -> float:
    values = block["endog"] - block.exog @ point
    return float((check_loss(values, q) * block.get("weights", 1.0)).sum())
