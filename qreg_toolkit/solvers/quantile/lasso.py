"""Quantile regression with an L1 penalty, as extra rows for the exact solver.

A row with response 0 and a 1 in column j, at level ½ and with weight 2c, costs c·|βⱼ|. While it is
in the basis, βⱼ is exactly 0.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arguments import Floats, Integers
from ...parallel import single_threaded_blas
from .dense import DenseProblem, uncertified
from .interior import near_basis
from .polish import interpolate

_FEWEST_ADDED = 16
_DROPPING_ATTEMPTS = 30
# An interior-point start on all columns costs as much as this many steps of a like size.
_LEAP_COST = 25


@dataclass(frozen=True)
class _Vertex:
    """A fit through as many `rows` as it has `active` columns; `duals` prove it optimal."""

    active: Integers
    rows: Integers
    sides: Floats
    duals: Floats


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
        self.columns = columns[self.used]

    def largest_penalty(self, q: float) -> float:
        """Return a penalty that leaves only the intercept; the least such, unless y has ties."""
        slopes = np.abs(self.columns @ self._null_fit(q).duals)[self.n_free :]
        largest = (slopes / self.prices[self.n_free :]).max(initial=0)
        return float(largest * (1 + 1e-6)) if slopes.max(initial=0) > self._flat else 1.0

    def solve(self, problems: Iterable[tuple[float, float]]) -> Floats:
        """Return the coefficients for each (level, penalty), each started from the one before."""
        found, vertex = [], None
        with single_threaded_blas():
            for q, penalty in problems:
                # No gradient reaches n, so a dearer column is held at 0 just as firmly.
                costs = np.minimum(penalty * self.prices, 2.0 * len(self.endog))
                vertex = self._on_working_set(q, costs, vertex or self._null_fit(q))
                found.append(self._through(np.sort(vertex.rows), np.sort(self.used[vertex.active])))
        return np.array(found)

    def _through(self, rows: Integers, active: Integers) -> Floats:
        coefficients = np.zeros(self.exog.shape[1])
        if len(rows):
            square = self.exog[np.ix_(rows, active)]
            coefficients[active] = interpolate(square[None], self.endog[None, rows])[0]
        return coefficients

    @property
    def _flat(self) -> float:
        return 1e-14 * len(self.endog)

    @cached_property
    def _order(self) -> Integers:
        return self.endog.argsort(kind="stable")

    def _null_fit(self, q: float) -> _Vertex:
        """Return the fit with no slopes. Tied rows share their dual value equally."""
        weights, rows = self.weights, np.arange(0)
        if self.n_free:
            running = weights[self._order].cumsum()
            rows = self._order[running.searchsorted([q * running[-1]])]
        sides = np.sign(self.endog - self.endog[rows].sum())
        duals, tied = weights * (q - (sides < 0)) * (sides != 0), sides == 0
        if self.n_free:
            duals[tied] = -duals.sum() * weights[tied] / weights[tied].sum()
        return _Vertex(np.arange(self.n_free), rows, sides, duals)

    def _on_working_set(self, q: float, costs: Floats, vertex: _Vertex) -> _Vertex:
        """Solve on a few columns, and add any whose gradient exceeds its cost until none does."""
        working, may_leap = vertex.active, True
        for attempt in itertools.count():
            excess = np.abs(self.columns @ vertex.duals) - self._flat - costs
            excess[working] = -np.inf
            if (excess <= 0).all() and (attempt or not len(working)):
                break
            n_active, n_wanted = len(vertex.active), int(np.count_nonzero(excess > 0))
            if may_leap and self._is_worth_leaping(n_active, n_wanted):
                vertex, may_leap = self._leap(q, costs), False
                working = vertex.active
                continue
            count = min(max(_FEWEST_ADDED, n_active // 2), n_wanted)
            wanted = np.argsort(-excess, kind="stable")[:count]
            # Late attempts drop no column, so that ties cannot send them in circles.
            working = np.r_[vertex.active if attempt < _DROPPING_ATTEMPTS else working, wanted]
            vertex = self._solve_columns(q, costs, working, vertex)
        return vertex

    def _is_worth_leaping(self, n_active: int, n_wanted: int) -> bool:
        """Tell whether so many slopes are entering that all columns are best taken at once."""
        fewer, more = sorted(self.columns.shape)
        step = n_active**2 * (len(self.endog) + 4 * n_active)
        return n_wanted > n_active >= 2 * _FEWEST_ADDED and fewer**2 * more < _LEAP_COST * step

    def _leap(self, q: float, costs: Floats) -> _Vertex:
        """Solve on the columns that interior-point steps select."""
        p, n = self.columns.shape
        residuals = np.r_[self.endog - self.n_free * np.median(self.endog), np.zeros(p)]
        levels = np.repeat([q, 0.5], [n, p])
        basis = near_basis(self.columns, residuals, np.r_[self.weights, 2 * costs], levels, 0)[1]
        active = np.delete(np.arange(p), basis[basis >= n] - n)
        start = _Vertex(active, basis[basis < n], np.zeros(n), np.zeros(n))
        return self._solve_columns(q, costs, active, start) if len(active) else self._null_fit(q)

    def _solve_columns(self, q: float, costs: Floats, working: Integers, start: _Vertex) -> _Vertex:
        n, m, weights = len(self.endog), len(working), self.weights
        columns, costs = np.hstack([self.columns[working], np.eye(m)]), costs[working]
        problem = DenseProblem(
            columns,
            np.r_[self.endog, np.zeros(m)],
            np.r_[weights, 2 * costs],
            (2 * q - 1) * costs,
            self._flat,
        )
        held = np.isin(working, start.active, invert=True)
        sides = np.r_[start.sides, np.zeros(m)]
        basis = np.r_[n + np.flatnonzero(held), start.rows]
        if (found := problem.solve(np.array([q]), basis=basis, sides=sides)) is None:
            raise uncertified(q)
        basis = found[1][0]
        rows, active = basis[basis < n], np.delete(np.arange(m), basis[basis >= n] - n)
        # The rows on the fit take the dual values that balance each active column's cost.
        duals = weights * (q - (sides[:n] < 0))
        duals[rows] = 0
        unbalanced = (-costs * sides[n:] - columns[:, :n] @ duals)[active]
        duals[rows] = np.linalg.solve(columns[np.ix_(active, rows)], unbalanced)
        return _Vertex(working[active], rows, sides[:n], duals)
