"""Confidence intervals by inverting the rank-score test (Koenker 1994).

The statistic for βⱼ = ξ is the slope at ξ of the check loss, minimised over the other coefficients.
So the place where it passes a critical value is the optimum of the loss tilted by that value: one
more exact fit. The statistic is a step function, and the limit is interpolated within the step
if a single edge of the linear program makes that step.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arguments import Floats
from ...errors import EstimationError
from ...parallel import single_threaded_blas
from ...solvers.blocks import Block
from ...solvers.quantile import QuantileFit
from ...solvers.quantile.quality import check_loss
from ..hypotheses import critical_value
from .covariance import variances
from .rows import Process, residuals

# Times that a tilt is halved or doubled in search of the next vertex.
_SEARCHES = 30
_ROUNDING = 1e-14


def rank_limits(process: Process, breads: Floats, alpha: float) -> Floats:
    """Return levels × columns × 2 limits, infinite where the test rejects no value on that side.

    `breads` holds each level's H⁻¹ up to a factor, which decides how the score is standardised.
    """
    whitened, levels = process.whitened, process.levels
    kept, columns = np.flatnonzero(whitened.kept), whitened.to_original[whitened.kept]
    spreads = np.sqrt(variances(columns, breads @ process.score_gram @ breads))
    spreads *= np.sqrt(levels * (1 - levels))[:, None] / variances(columns, breads)
    critical = critical_value(process.n_rows - whitened.rank, alpha) * spreads
    limits = np.full((len(levels), len(whitened.kept), 2), np.nan)
    with single_threaded_blas():
        for k, q in enumerate(levels.tolist()):
            centre = process.solver.solve([q])
            for j, side in np.ndindex(len(kept), 2):
                profile = _Profile(process, q, int(kept[j]), 2 * side - 1)
                limits[k, kept[j], side] = profile.sign * profile.limit(critical[k, j], centre)
    return limits


class _Vertex(NamedTuple):
    place: float
    loss: float
    fit: QuantileFit


@dataclass(frozen=True)
class _Profile:
    """The least check loss as a convex function of `sign` × the coefficient of `column`."""

    process: Process
    q: float
    column: int
    sign: int

    def vertex(self, slope: float, near: _Vertex) -> _Vertex | None:
        """Return the corner at which the profile's slope passes `slope`, if it ever does."""
        process, tilt = self.process, np.zeros(len(self.process.whitened.kept))
        tilt[self.column] = -self.sign * slope
        try:
            return self._vertex_of(process.solver.solve([self.q], start=near.fit, tilt=tilt))
        except EstimationError:
            return None

    def _vertex_of(self, fit: QuantileFit) -> _Vertex:
        loss = self.process.sum(_sum_loss, self.process.on_source(fit.coefficients)[0], self.q)
        return _Vertex(self.sign * fit.coefficients[0, self.column], loss, fit)

    def limit(self, critical: float, optimum: QuantileFit) -> float:
        """Return the place at which the interpolated slope is `critical`."""
        centre = self._vertex_of(optimum)
        if (corner := self.vertex(critical, centre)) is None:
            return np.inf
        if _same(centre, corner):
            return corner.place
        inner = self._neighbour(corner, centre)
        # Where many optima tie, as when n·q is whole, steps merge and would shrink the interval.
        if not self._is_edge(inner, corner):
            return corner.place
        before = _slope(inner, corner)
        share = (critical - before) / (self._slope_after(corner, critical) - before or np.inf)
        return inner.place + min(max(share, 0), 1) * (corner.place - inner.place)

    def _is_edge(self, *ends: _Vertex) -> bool:
        process = self.process
        points = process.on_source(np.vstack([end.fit.coefficients for end in ends]))
        shared = process.sum(_count_on_both, points, process.rounding(points))
        return shared >= process.whitened.rank - 1

    def _slope_after(self, corner: _Vertex, slope: float) -> float:
        """Return the slope just beyond a corner, by bisection if no other corner follows."""
        step, bounded = slope / 4, False
        for _ in range(_SEARCHES):
            found = self.vertex(slope + step, corner)
            if found is not None and not _same(found, corner):
                return _slope(corner, self._neighbour(corner, found))
            bounded = bounded or found is None
            slope += 0 if found is None else step
            step *= 0.5 if bounded else 2
        return slope

    def _neighbour(self, corner: _Vertex, other: _Vertex) -> _Vertex:
        """Move `other` along the profile until no corner lies between it and `corner`."""
        while True:
            slope = _slope(corner, other)
            if (found := self.vertex(slope, corner)) is None:
                return other
            # A vertex that lies on the chord, as among tied optima, is no corner.
            below = corner.loss + slope * (found.place - corner.place) - found.loss
            between = (found.place > corner.place) != (found.place > other.place)
            if below <= _ROUNDING * corner.loss or not between:
                return other
            other = found


def _same(first: _Vertex, second: _Vertex) -> bool:
    return abs(first.place - second.place) <= 1e-12 * abs(first.place)


def _slope(first: _Vertex, second: _Vertex) -> float:
    return (second.loss - first.loss) / (second.place - first.place)


def _count_on_both(block: Block, points: Floats, rounding: Floats) -> int:
    first, second = (residuals(block, *fit) for fit in zip(points, rounding, strict=True))
    return int(np.count_nonzero((first == 0) & (second == 0)))


def _sum_loss(block: Block, point: Floats, q: float) -> float:
    values = block["endog"] - block.exog @ point
    return float(check_loss(values, q) @ block.weights)
