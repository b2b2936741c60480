"""Quantile regression for counts, by jittering (Machado and Santos Silva 2005).

With U uniform on [0, 1), the model is that Y + U has the quantile q + exp(η), η = x·γ + offset.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from ...arguments import Floats
from ...errors import EstimationError
from ...parallel import parallel_map, single_threaded_blas
from ..whitening import Whitened
from . import QuantileSolver
from .solver import gather_rows

# Floats hold every whole number up to about exp(36.7).
LARGEST_LOG = 36.0
# Stands in for a jittered count that is below q, and so has no logarithm.
_FLOOR = 1e-5
_MOST_STEPS = 500
_LONGEST_STEP = 4.0
_GOLDEN = (5**0.5 - 1) / 2


def excess(eta: Floats) -> Floats:
    """Return exp(η), the jittered quantile less its level."""
    return np.exp(np.minimum(eta, LARGEST_LOG))


def share_below(above_q: Floats, counts: Floats, q: float) -> Floats:
    """Return the chance, over U alone, that a jittered count is below q + `above_q`."""
    return np.clip(above_q - (counts - q), 0, 1)


@dataclass(frozen=True)
class Jittered:
    """Counts with their design. Points are coefficients in its orthonormal coordinates."""

    whitened: Whitened
    counts: Floats
    offset: Floats
    weights: Floats

    @cached_property
    def columns(self) -> Floats:
        """The design in orthonormal coordinates, transposed."""
        return gather_rows(self.whitened)[:-3]

    @cached_property
    def _solver(self) -> QuantileSolver:
        return QuantileSolver(self.whitened)

    def _exact(self, levels: Floats, above_q: Floats) -> Floats:
        endog = np.log(np.maximum(above_q, _FLOOR)) - self.offset
        coefficients = self._solver.solve(levels, endog=endog).coefficients
        return self.whitened.from_original(coefficients.T).T

    def average(self, levels: Floats, n_jitters: int, seed: int) -> Floats:
        """Return levels × rank points: the mean of exact fits to jitters that all levels share."""

        def fit(draw: int) -> Floats:
            jittered = self.counts + np.random.default_rng([seed, draw]).random(len(self.counts))
            return np.concatenate([self._exact(q, jittered - q) for q in levels[:, None]])

        return np.mean(parallel_map(fit, range(n_jitters)), axis=0)

    def limit(self, levels: Floats) -> Floats:
        """Return levels × rank points that minimise the check loss averaged over all jitters."""
        spread = (np.arange(1, len(self.counts) + 1) * _GOLDEN) % 1
        starts = self._exact(levels, self.counts + spread)
        with single_threaded_blas():
            tasks = zip(levels, starts, strict=True)
            return np.array(parallel_map(lambda task: self._descend(*task), tasks))

    def _descend(self, q: float, point: Floats) -> Floats:
        """Take Newton steps on a convex loss that only rows with ⌊quantile⌋ = count bend."""
        columns, total = self.columns, self.weights.sum()
        for _ in range(_MOST_STEPS):
            eta = point @ columns + self.offset
            shares = share_below(above_q := excess(eta), self.counts, q)
            gradient = columns @ (self.weights * (shares - q)) / total
            if np.abs(gradient).max() < 1e-12:
                return point
            bent = np.flatnonzero((shares > 0) & (shares < 1))
            near = columns.take(bent, axis=1)
            hessian = (near * (self.weights[bent] * above_q[bent] / total)) @ near.T
            # Too few such rows leave flat directions, along which the search finds another.
            ridge = 1e-14 * hessian.trace() + 1e-6 * np.abs(gradient).max()
            step = -np.linalg.solve(hessian + ridge * np.eye(len(point)), gradient)
            change = step @ columns
            length = self._search(q, eta, change, total * (gradient @ step))
            point = point + length * step
            if length * np.abs(change).max() < 1e-13:
                return point
        raise EstimationError(f"The fit at q={q:g} did not converge. Try n_jitters=50.")

    def _search(self, q: float, eta: Floats, change: Floats, first_slope: float) -> float:
        """Return how much of a step to take: all of it, or as far as the loss falls."""
        weighted, reach = self.weights * change, np.abs(change).max()

        def slope(length: float) -> float:
            shares = share_below(excess(eta + length * change), self.counts, q)
            return float(weighted @ (shares - q))

        longest = min(1.0, _LONGEST_STEP / reach)
        if slope(longest) <= -0.01 * first_slope:
            return longest
        if slope(0) >= 0:
            return 0.0
        return brentq(slope, 0, longest, xtol=1e-15 / reach, maxiter=200, disp=False)
