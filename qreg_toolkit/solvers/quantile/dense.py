"""Exact fits to rows that are all in memory: a small data set, or the band of a large one."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ...arguments import Floats, Integers
from ...errors import EstimationError
from ..gram import is_sparse
from .basis import FREE
from .interior import near_basis
from .simplex import COSTLY_INVERSE, OPTIMAL, OUT_OF_PIVOTS, UNBOUNDED, walk

# Compiled code cannot be interrupted, so it returns after about this many multiplications.
_WORK_PER_CALL = 1 << 30
# Far more pivots per level and column than any problem is known to need.
_PIVOT_LIMIT = 500


@dataclass(frozen=True)
class DenseProblem:
    """The check loss of some rows, in roughly orthonormal coordinates.

    Attributes
    ----------
    columns : ndarray, p × n
        The transposed design, C-contiguous.
    flat, noise : float
        Rounding errors; see `walk`.
    outside : ndarray, p
        The gradient of a linear term in the loss, such as that of rows whose sides are fixed.
    low : ndarray, p, optional
        Breaks ties between optima; by default `lowest_fit`.
    is_wide : bool
        Without a basis to start from, find one by interior-point steps; see `is_wide`.
    """

    columns: Floats
    endog: Floats
    weights: Floats
    outside: Floats
    flat: float
    noise: float = 0.0
    low: Floats | None = None
    is_wide: bool = False

    def solve(
        self,
        levels: Floats,
        start: Floats | None = None,
        basis: Integers | None = None,
        sides: Floats | None = None,
    ) -> tuple[Floats, Integers] | None:
        """Return each level's optimal point and basis, or None if the loss has no minimum.

        `sides` is read and overwritten as in `walk`; with the basis, it gives the dual values.
        """
        p, n = self.columns.shape
        points, bases = np.zeros((len(levels), p)), np.full((len(levels), p), FREE)
        if start is not None:
            points[0] = start
        if basis is None and self.is_wide and p <= n:
            residuals = self.endog - points[0] @ self.columns
            step, basis = near_basis(self.columns, residuals, self.weights, levels[0], self.outside)
            points[0] += step
        basis, edges = self._inverted(basis)
        if basis is not None:
            bases[0, : len(basis)] = basis
        sides, gaps, done, paused = np.zeros(n) if sides is None else sides, np.empty(n), 0, -1
        limit = _PIVOT_LIMIT * (p + 10) * len(levels)
        pivots = min(limit, max(_WORK_PER_CALL // ((p + 10) * n + 3 * p * p), p // 2, 4))
        for _ in range(-(-limit // pivots)):
            status, finished, paused = walk(
                self.columns,
                self.endog,
                self.weights,
                levels[done:],
                self.outside,
                lowest_fit(p) if self.low is None else self.low,
                self.flat,
                self.noise,
                pivots,
                paused,
                sides,
                gaps,
                edges,
                bases[done:],
                points[done:],
            )
            done += finished
            if status == OPTIMAL:
                return points, bases
            if status == UNBOUNDED:
                return None
            if status != OUT_OF_PIVOTS:
                break
        raise uncertified(levels[done])

    def _inverted(self, basis: Integers | None) -> tuple[Integers | None, Floats]:
        """Return a starting basis, unless it is singular, and its inverse if LAPACK is quicker."""
        p = len(self.columns)
        if basis is None or not COSTLY_INVERSE < p == len(basis) or is_sparse(self.columns.T):
            return basis, np.zeros((p, p))
        square, probe = self.columns[:, basis], lowest_fit(p)
        edges = lapack.dgetri(*lapack.dgetrf(square.T)[:2], lwork=64 * p)[0].T
        with np.errstate(all="ignore"):
            error = np.abs(square @ (edges @ probe) - probe).max()
        return basis if error < 1e-7 else None, edges


@functools.cache
def lowest_fit(p: int) -> Floats:
    """Return the direction, in orthonormal coordinates, along which ties between optima are broken.

    After an intercept the first coordinate is the mean fit. Taking the lowest gives each group its
    inf{y : F(y) ≥ q}, whatever the path. Small irregular weights on the rest settle any other tie.
    """
    low = 1e-5 * (1 + np.sqrt(np.arange(p) * np.pi) % 1)
    low[0] = 1
    return low


def uncertified(q: float) -> EstimationError:
    """Return the error for a level at which rounding defeated the solver."""
    return EstimationError(
        f"No fit at q={q:g} could be certified as optimal: rounding errors swamp these data. "
        "Look for values or weights that differ from the rest by a factor of 1e12 or more."
    )
