"""The lasso's optimum, found by the simplex on few of its columns and, if many, few of its rows.

A row with response 0 and a 1 in column j, at level ½ and with weight 2c, costs c·|βⱼ|. While it is
in the basis, βⱼ is exactly 0.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arguments import Floats, Integers
from ..order import order_statistics
from .dense import DenseProblem, uncertified
from .interior import near_basis
from .kernels import subtract_product

_FEWEST_ADDED = 16
_DROPPING_ATTEMPTS = 30
# An interior-point start on all columns costs as much as this many steps of a like size.
_LEAP_COST = 25
# From so many rows, and rows a column, it pays to keep most of them from the simplex.
_TALL_ROWS, _TALL_RATIO = 10_000, 200
# Every so many rows tell how far the nearest ones reach.
_THINNING = 8


@dataclass(frozen=True)
class LassoVertex:
    """A fit through as many `rows` as it has `active` columns, whose coefficients are `point`.

    Attributes
    ----------
    sides, duals : ndarray
        For each row, its side as in `walk`, and its dual value at the level `q`.
    slopes : ndarray
        For each column, the sum of its rows times their dual values.
    """

    q: float
    active: Integers
    point: Floats
    rows: Integers
    sides: Floats
    duals: Floats
    slopes: Floats


@dataclass(frozen=True)
class WorkingSets:
    """The check loss at level `q` of standardised `columns`, whose first `n_free` are all ones."""

    columns: Floats
    endog: Floats
    weights: Floats
    n_free: int
    q: float

    @property
    def flat(self) -> float:
        """The rounding error of a slope."""
        return 1e-14 * len(self.endog)

    def null_fit(self) -> LassoVertex:
        """Return the fit with no slopes. Tied rows share their dual value equally."""
        weights, rows = self.weights, np.arange(0)
        if self.n_free:
            level = order_statistics(self.endog, np.array([self.q * weights.sum()]), weights)
            rows = np.flatnonzero(self.endog == level)[:1]
        sides = np.sign(self.endog - self.endog[rows].sum())
        duals, tied = weights * (self.q - (sides < 0)) * (sides != 0), sides == 0
        if self.n_free:
            duals[tied] = -duals.sum() * weights[tied] / weights[tied].sum()
        active, slopes = np.arange(self.n_free), self.columns @ duals
        return LassoVertex(self.q, active, self.endog[rows], rows, sides, duals, slopes)

    def solve(self, costs: Floats, start: LassoVertex | None) -> LassoVertex:
        """Solve on a few columns, and add any whose slope exceeds its cost until none does."""
        vertex = start or self.null_fit()
        if vertex.q != self.q:
            duals = vertex.duals + (self.q - vertex.q) * self.weights
            vertex = replace(vertex, q=self.q, duals=duals, slopes=self.columns @ duals)
        working, may_leap = vertex.active, not self._is_tall
        for attempt in itertools.count():
            excess = np.abs(vertex.slopes) - self.flat - costs
            excess[working] = -np.inf
            if (excess <= 0).all() and (attempt or not len(working)):
                break
            n_active, n_wanted = len(vertex.active), int(np.count_nonzero(excess > 0))
            if may_leap and self._is_worth_leaping(n_active, n_wanted):
                vertex, may_leap = self._leap(costs), False
                working = vertex.active
                continue
            count = min(max(_FEWEST_ADDED, n_active // 2), n_wanted)
            wanted = np.argsort(-excess, kind="stable")[:count]
            # Late attempts drop no column, so that ties cannot send them in circles.
            working = np.r_[vertex.active if attempt < _DROPPING_ATTEMPTS else working, wanted]
            vertex = self._solve_columns(costs, working, vertex)
        return vertex

    @property
    def _is_tall(self) -> bool:
        return len(self.endog) >= max(_TALL_ROWS, _TALL_RATIO * len(self.columns))

    def _on_sides(
        self, active: Integers, point: Floats, rows: Integers, sides: Floats
    ) -> LassoVertex:
        """Return a start, whose rows on the fit count as above it."""
        duals = self.weights * (self.q - (sides < 0))
        return LassoVertex(self.q, active, point, rows, sides, duals, self.columns @ duals)

    def _residuals(self, vertex: LassoVertex) -> Floats:
        point, residuals = np.zeros(len(self.columns)), self.endog.copy()
        point[vertex.active] = vertex.point
        subtract_product(self.columns, 0, point, residuals)
        return residuals

    def _is_worth_leaping(self, n_active: int, n_wanted: int) -> bool:
        """Tell whether so many slopes are entering that all columns are best taken at once."""
        fewer, more = sorted(self.columns.shape)
        step = n_active**2 * (len(self.endog) + 4 * n_active)
        return n_wanted > n_active >= 2 * _FEWEST_ADDED and fewer**2 * more < _LEAP_COST * step

    def _leap(self, costs: Floats) -> LassoVertex:
        """Solve on the columns that interior-point steps select."""
        p, n = self.columns.shape
        residuals = np.r_[self.endog - self.n_free * np.median(self.endog), np.zeros(p)]
        levels = np.repeat([self.q, 0.5], [n, p])
        basis = near_basis(self.columns, residuals, np.r_[self.weights, 2 * costs], levels, 0)[1]
        active = np.delete(np.arange(p), basis[basis >= n] - n)
        start = self._on_sides(active, np.zeros(len(active)), basis[basis < n], np.zeros(n))
        return self._solve_columns(costs, active, start) if len(active) else self.null_fit()

    def _solve_columns(self, costs: Floats, working: Integers, start: LassoVertex) -> LassoVertex:
        """Solve on the rows nearest the fit, and on more of them until no other row crosses it."""
        n = len(self.endog)
        size = int(2 * (n * len(working)) ** 0.5) if self._is_tall else n
        while 3 * size < n:
            distances, rank = np.abs(self._residuals(start)), size // _THINNING
            near = distances <= np.partition(distances[::_THINNING], rank)[rank]
            near[start.rows] = True
            found, crossed = self._solve_rows(costs, working, start, np.flatnonzero(near)), n
            if found:
                residuals = self._residuals(found)
                if not (crossed := int(((found.sides * residuals < 0) & ~near).sum())):
                    return found
            if crossed > size / 4:
                # The optimum is far off. A sample of the other rows tells roughly where.
                shares = near * 1.0
                shares[:: n // size] = np.where(near[:: n // size], 1, n // size)
                rows = np.flatnonzero(shares)
                if found := self._solve_rows(costs, working, start, rows, shares[rows]):
                    residuals = self._residuals(found)
            if found:
                start = self._on_sides(found.active, found.point, found.rows, np.sign(residuals))
            size += size // 2
        if not (found := self._solve_rows(costs, working, start, np.arange(n))):
            raise uncertified(self.q)
        return found

    def _solve_rows(
        self,
        costs: Floats,
        working: Integers,
        start: LassoVertex,
        near: Integers,
        shares: Any = 1.0,
    ) -> LassoVertex | None:
        """Return the optimum of some rows, each counted `shares` times, if they have one.

        A linear term gives them the slopes that all rows have at the start.
        """
        n, m, q, costs = len(near), len(working), self.q, costs[working]
        weights, columns, others = self.weights[near] * shares, self.columns, np.zeros(m)
        if n < len(self.endog):
            columns = columns.take(near, axis=1)
            others = (start.slopes - columns @ (start.duals[near] * shares))[working]
        columns = np.hstack([columns[working], np.eye(m)])
        problem = DenseProblem(
            columns,
            np.concatenate([self.endog[near], np.zeros(m)]),
            np.concatenate([weights, 2 * costs]),
            (2 * q - 1) * costs - others,
            self.flat,
        )
        held = np.isin(working, start.active, invert=True)
        sides = np.concatenate([start.sides[near], np.zeros(m)])
        basis = np.concatenate([n + np.flatnonzero(held), near.searchsorted(start.rows)])
        if (found := problem.solve(np.array([q]), basis=basis, sides=sides)) is None:
            return None
        point, basis = found[0][0], found[1][0]
        rows, active = basis[basis < n], np.delete(np.arange(m), basis[basis >= n] - n)
        # The rows on the fit take the dual values that balance each active column's cost.
        own = weights * (q - (sides[:n] < 0))
        own[rows] = 0
        unbalanced = (-costs * sides[n:] - others - columns[:, :n] @ own)[active]
        own[rows] = np.linalg.solve(columns[np.ix_(active, rows)], unbalanced)
        every_side, duals = start.sides.copy(), start.duals.copy()
        every_side[near], duals[near] = sides[:n], own
        slopes = self.columns @ duals
        return LassoVertex(q, working[active], point[active], near[rows], every_side, duals, slopes)
