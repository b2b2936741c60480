"""Quantile regression with an L1 penalty: standardised columns in, exact coefficients out."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...arguments import Floats, Integers
from ...parallel import single_threaded_blas
from .polish import interpolate
from .working_sets import WorkingSets


class Lasso:
    """Minimises Σ wᵢ·ρ_q(yᵢ − xᵢ·β) / Σ wᵢ + penalty·Σ sⱼ·|βⱼ| exactly.

    Parameters
    ----------
    exog : ndarray, rows × columns
    endog, weights : ndarray
    intercept : int or None
        The column of ones, for which sⱼ is 0.
    standardize : bool
        Take sⱼ as the column's entry in `scales`, and not as 1.

    Attributes
    ----------
    scales : ndarray
        Each column's weighted standard deviation; without an intercept, its root mean square.
    """

    def __init__(
        self, exog: Floats, endog: Floats, weights: Floats, intercept: int | None, standardize: bool
    ) -> None:
        self.exog, self.endog, self.weights = exog, endog, weights / weights.mean()
        self.n_free = int(intercept is not None)
        shares = weights / weights.sum()
        # Taking off a row first leaves a constant column exactly 0.
        columns = np.subtract(exog.T, self.n_free * exog[0, :, None], order="C")
        sizes = np.maximum(columns.max(axis=1), -columns.min(axis=1))
        columns /= np.where(sizes > 0, sizes, 1)[:, None]
        columns -= self.n_free * np.einsum("ji,i->j", columns, shares)[:, None]
        spreads = np.sqrt(np.einsum("ji,ji,i->j", columns, columns, shares))
        columns /= np.where(sizes > 0, spreads, 1)[:, None]
        self.scales, self.used = sizes * spreads, np.flatnonzero(sizes > 0)
        # What a unit of penalty costs for a unit of each standardised coefficient.
        self.prices = len(endog) / np.where(standardize, 1.0, self.scales[self.used])
        if intercept is not None:
            columns[intercept] = 1
            self.used, self.prices = np.r_[intercept, self.used], np.r_[0, self.prices]
        in_place = np.array_equal(self.used, np.arange(len(columns)))
        self.columns = columns if in_place else columns[self.used]

    @single_threaded_blas()
    def largest_penalty(self, q: float) -> float:
        """Return a penalty that leaves only the intercept; the least such, unless y has ties."""
        problem = self._at(q)
        slopes = np.abs(problem.null_fit().slopes)[self.n_free :]
        largest = (slopes / self.prices[self.n_free :]).max(initial=0)
        return float(largest * (1 + 1e-6)) if slopes.max(initial=0) > problem.flat else 1.0

    def solve(self, problems: Iterable[tuple[float, float]]) -> Floats:
        """Return the coefficients for each (level, penalty), each started from the one before."""
        found, vertex = [], None
        with single_threaded_blas():
            for q, penalty in problems:
                # No slope reaches n, so a dearer column is held at 0 just as firmly.
                costs = np.minimum(penalty * self.prices, 2.0 * len(self.endog))
                vertex = self._at(q).solve(costs, vertex)
                found.append(self._through(np.sort(vertex.rows), np.sort(self.used[vertex.active])))
        return np.array(found)

    def _at(self, q: float) -> WorkingSets:
        return WorkingSets(self.columns, self.endog, self.weights, self.n_free, q)

    def _through(self, rows: Integers, active: Integers) -> Floats:
        coefficients = np.zeros(self.exog.shape[1])
        if len(rows):
            square = self.exog[np.ix_(rows, active)]
            coefficients[active] = interpolate(square[None], self.endog[None, rows])[0]
        return coefficients
