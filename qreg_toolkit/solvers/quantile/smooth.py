"""Quantile regression with an L1 roughness penalty and monotone curves, as extra rows.

A difference d of a curve adds penalty·|d| to the check loss, which is a row at the level 1/2. One
that must not be negative is a row at the level 1, whose weight is too great ever to be paid.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...arguments import Floats, Integers
from ...parallel import parallel_map, single_threaded_blas
from ..blocks import total, weighted_totals
from ..smooth.curves import Curve, Extended, weight_sums
from ..smooth.reml import damped
from ..whitening import Whitened
from .chains import LEVELS_PER_CHAIN, chains, extrapolated
from .metric import Metric, with_reach
from .repeats import merge_repeats
from .solver import QuantileFit, QuantileSolver

_PILOT_LEVELS = np.array([0.15, 0.5, 0.85])
# Set by simulation, on designs apart from those of the study: the penalty per unit of spread times
# the prior's rate, and the share of it that is used, since a mode is smoother than a mean.
_PER_RATE, _USED = 0.75, 0.7
# The first penalty, and the least, against the noise in the score of one basis function.
_FIRST, _LEAST = 0.1, 1e-3
_MOST_ROUNDS, _SETTLED = 12, 0.1
_FEW_ROWS = 1000


@dataclass(frozen=True)
class SmoothQuantileSolver:
    """Minimises Σ weight·ρ_q(y − x·β) + Σ penalty·|difference| exactly, under any constraints.

    Attributes
    ----------
    whitened : Whitened
        From `whiten_penalised`.
    curves : sequence of Curve
        On the original coefficients.
    at_median : ndarray
        Each curve's penalty at the level 1/2.
    """

    whitened: Whitened
    curves: Sequence[Curve]
    at_median: Floats

    def penalties(self, q: float, at_median: Floats | None = None) -> Floats:
        """Return each curve's penalty at a level: a chosen one follows the noise of the scores."""
        chosen = np.array([curve.fixed is None for curve in self.curves])
        sizes = self.at_median if at_median is None else at_median
        return np.minimum(sizes * np.where(chosen, np.sqrt(4 * q * (1 - q)), 1), self.greatest)

    def sizes(self, rows: Floats, coefficients: Floats) -> Floats:
        """Return the absolute differences that `rows` give, with 0 for those that are rounding."""
        sizes = np.abs(rows @ coefficients.T)
        rounding = 1e-9 * (np.abs(rows) @ np.abs(coefficients.T)).max(axis=0, initial=0)
        rounding += 1e-14 * np.abs(self.whitened.from_original(coefficients.T)).max(axis=0)
        return np.where(sizes > rounding, sizes, 0.0)

    def lost_df(self, coefficients: Floats) -> Floats:
        """Count, for each curve, the independent differences that the fit holds at 0."""
        lost = np.zeros(len(self.curves))
        for j, curve in enumerate(self.curves):
            rows = curve.rows[: len(curve.rows) * (curve.fixed != 0)]
            rows = rows if curve.rises is None else np.vstack([rows, curve.rises])
            held = rows[self.sizes(rows, coefficients) == 0][:, self.whitened.kept]
            lost[j] = np.linalg.matrix_rank(held) if held.size else 0
        return lost

    def solve(self, levels: Floats) -> QuantileFit:
        """Find an optimal vertex at each level."""
        fits: dict[Any, QuantileFit] = {}

        def solve_chain(chain: Integers) -> None:
            start, points = None, []
            for k in chain:
                fit = start = fits[k] = self.solve_level(float(levels[k]), self.at_median, start)
                points.append(fit.coefficients)
                if 1 < len(points) < len(chain):
                    start = replace(fit, coefficients=extrapolated(points, levels[chain]))

        parallel_map(
            solve_chain, chains(levels, split=len(levels) > LEVELS_PER_CHAIN or not self._is_small)
        )
        ordered = [fits[k] for k in range(len(levels))]
        return QuantileFit(
            np.vstack([fit.coefficients for fit in ordered]),
            np.vstack([fit.bases for fit in ordered]),
        )

    def solve_level(
        self, q: float, at_median: Floats, start: QuantileFit | None, tilt: Floats | None = None
    ) -> QuantileFit:
        """Solve one level with other penalties; `start` changes only the time taken."""
        rows, own_levels = self._rows
        if not len(rows):
            return QuantileSolver(self.whitened).solve([q], start=start, tilt=tilt)
        whitened, weights = self._data, self._weights(self.penalties(q, at_median))
        source = original = Extended.of(whitened.original, rows, weights)
        if whitened.source is not whitened.original:
            source = Extended.of(whitened.source, rows @ whitened.to_original, weights)
        extended = replace(whitened, source=source, original=original)
        tilt = (weights * (q - own_levels)) @ rows + (0 if tilt is None else tilt)
        return QuantileSolver(extended).solve([q], start=start, tilt=tilt)

    @property
    def _is_small(self) -> bool:
        """Whether threads and preparation would cost more than they save."""
        return self.whitened.source.n_rows < _FEW_ROWS

    @cached_property
    def _data(self) -> Whitened:
        """The rows as every level and penalty takes them: repeats merged, and reach measured."""
        # These are the cross products, penalty included, that the whitening made the identity.
        inverse = np.linalg.inv(self.whitened.transform)
        whitened = replace(self.whitened, gram=inverse.T @ inverse)
        if self._is_small:
            return whitened
        if merged := merge_repeats(whitened):
            whitened = merged[0]
        source = with_reach(whitened.source, Metric.of(whitened))
        original = source if whitened.source is whitened.original else whitened.original
        return replace(whitened, source=source, original=original)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats]:
        """The extra rows, and the level of each."""
        bends = [curve.rows for curve in self.curves if curve.fixed != 0]
        rises = [curve.rises for curve in self.curves if curve.rises is not None]
        rows = np.vstack([np.zeros((0, len(self.whitened.kept))), *bends, *rises])
        return rows, np.where(np.arange(len(rows)) < sum(map(len, bends)), 0.5, 1.0)

    @cached_property
    def greatest(self) -> Floats:
        """Penalties that straighten each curve whatever the data; more only adds rounding."""
        # The centred basis keeps a curve within twice its largest coefficient.
        reach = [np.abs(np.linalg.pinv(curve.rows)).max(initial=0) for curve in self.curves]
        return 4 * self.whitened.total_weight * np.array(reach)

    @cached_property
    def _bends_per_rise(self) -> list[float]:
        """How much roughness one unit of one difference of a monotone curve can save."""
        return [
            0.0 if c.rises is None else np.abs(c.rows @ np.linalg.pinv(c.rises)).sum(axis=0).max()
            for c in self.curves
        ]

    def _weights(self, penalties: Floats) -> Floats:
        bends, rises = [], []
        for curve, size, saved in zip(self.curves, penalties, self._bends_per_rise, strict=True):
            if curve.fixed != 0:
                bends += [2 * size] * len(curve.rows)
            if curve.rises is not None:
                # A unit of one difference moves no row's fit by more than a unit.
                rises += [2 * (self.whitened.total_weight + size * saved)] * len(curve.rises)
        return np.array(bends + rises)


def choose_l1_penalties(whitened: Whitened, curves: Sequence[Curve]) -> Floats:
    """Return each curve's penalty at the median, by empirical Bayes over three pilot levels.

    An L1 penalty is a Laplace prior on the differences. Its rate is estimated as one over the mean
    size of those that are not 0, and the errors' spread turns that into a penalty. Starting from
    a rough fit, the two are found in turn.
    """
    chosen = np.array([curve.fixed is None and len(curve.rows) > 0 for curve in curves])
    penalties = np.array([curve.fixed or 0.0 for curve in curves])
    if not chosen.any():
        return penalties
    solver = SmoothQuantileSolver(whitened, curves, penalties)
    weight, square = total(whitened.source, weight_sums)
    centre = total(whitened.original, weighted_totals)[0] / weight
    noise = np.sqrt(square / np.array([curve.rank + 1 for curve in curves]))
    penalties = np.where(chosen, _FIRST * noise, penalties)
    fits: list[Any] = [None] * len(_PILOT_LEVELS)
    limits, last = np.full(len(curves), np.log(8)), np.zeros(len(curves))
    with single_threaded_blas():
        for _ in range(_MOST_ROUNDS):
            pilots = zip(_PILOT_LEVELS, fits, strict=True)
            fits = [solver.solve_level(q, penalties, start) for q, start in pilots]
            coefficients = np.vstack([fit.coefficients for fit in fits])
            wanted = _implied_penalties(solver, coefficients, centre) * (square / weight)
            # A curve that is straight at every level has nothing more to tell.
            moving = chosen & ~np.isnan(wanted)
            ratios = np.maximum(wanted, _LEAST * noise) / np.where(moving, penalties, 1)
            last, limits = damped(np.log(np.where(moving, ratios, 1)), last, limits)
            penalties = penalties * np.exp(last)
            if np.abs(last).max() < _SETTLED:
                break
    return np.where(chosen, _USED * penalties, penalties)


def _implied_penalties(solver: SmoothQuantileSolver, pilots: Floats, centre: Floats) -> Floats:
    """Return the errors' spread over the mean size of each curve's bends; NaN if it has none."""
    bends = [solver.sizes(curve.rows, pilots) for curve in solver.curves]
    counts = np.array([np.count_nonzero(sizes) for sizes in bends])
    # The distance between the outer fits ignores outliers, but shrinks as they use up the rows.
    spread = centre @ (pilots[-1] - pilots[0]) / (2 * ndtri(_PILOT_LEVELS[-1]))
    n_rows, n_penalised = solver.whitened.source.n_rows, sum(c.rank for c in solver.curves)
    df = solver.whitened.rank - n_penalised + counts.sum() / len(pilots)
    spread *= n_rows / max(n_rows - df, 1)
    return _PER_RATE * spread * counts / [sizes.sum() or np.nan for sizes in bends]
