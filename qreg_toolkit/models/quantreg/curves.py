"""Predictions from a quantile regression, at the fitted levels and at any other."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Floats
from ...design import Rows
from ...distributions import Blockwise, Distribution, QuantileGrid
from ...solvers.blocks import ArrayRows
from ...solvers.quantile.quality import FitQuality, exact_residuals, fit_quality
from ..base import Results
from ..derived import derived
from ..model import response_less_offset, total_offset

_LOWER_GRID = np.array([0.001, 0.002, 0.005, *np.arange(1, 50) / 100])
# Sets of levels whose coefficients are remembered.
_REMEMBERED = 32


class QuantileCurves(Results):
    """A fit whose quantile at level q is X·β(q), with ``estimates["coefficients"]`` by level.

    A level that was not fitted is solved on demand, by `_solve`.
    """

    @property
    def levels(self) -> Floats:
        """The fitted levels, always as a vector."""
        return np.array(self.fit_options["q"], ndmin=1)

    @property
    def q(self) -> Any:
        """The fitted level, or the list of them if a sequence was given."""
        return self.levels.tolist() if self._several else float(self.levels[0])

    @cached_property
    def _terms(self) -> pd.Index:
        return self.sample.parts["mean"].labels

    @property
    def _several(self) -> bool:
        return not isinstance(self.fit_options["q"], float)

    @property
    def _columns(self) -> Floats | None:
        return self.levels if self._several else None

    def _solve(self, levels: Floats) -> Floats:
        """Return levels × columns coefficients for levels that were not fitted."""
        return self.model.solve(levels, self.fit_options["method"])

    @cached_property
    def _solved(self) -> dict[tuple[float, ...], Floats]:
        return {}

    def _coefficients_at(self, levels: Floats) -> Floats:
        known = dict(zip(self.levels.tolist(), self.estimates["coefficients"], strict=True))
        # Remembered as a set, so that no answer depends on what was asked before.
        if others := tuple(sorted(set(levels.tolist()) - set(known))):
            if (solved := self._solved.get(others)) is None:
                if len(self._solved) >= _REMEMBERED:
                    self._solved.clear()
                solved = self._solved[others] = self._solve(np.array(others))
            known.update(zip(others, solved, strict=True))
        return np.array([known[q] for q in levels.tolist()])

    def _lines(self, rows: Rows, coefficients: Floats) -> Floats:
        """Return rows × levels values of X·β, which may cross."""
        lines, offset = rows.exog["mean"] @ coefficients.T, total_offset(rows)
        return lines if offset is None else lines + offset[:, None]

    def _predict(self, rows: Rows) -> Floats:
        lines = self._lines(rows, self.estimates["coefficients"])
        return lines if self._several else lines[:, 0]

    def _quantiles(self, rows: Rows, levels: Floats) -> Floats:
        order = levels.argsort()
        lines = self._lines(rows, self._coefficients_at(levels[order]))
        crossed = np.flatnonzero((lines[:, 1:] < lines[:, :-1]).any(axis=1))
        lines[crossed] = np.sort(lines[crossed], axis=1)
        return lines if (np.diff(order) > 0).all() else lines[:, order.argsort()]

    @property
    def _grid(self) -> Floats:
        """The levels of the distribution: as far out as one row is expected beyond them."""
        lower = _LOWER_GRID[min(1 / self.nobs, 0.1) <= _LOWER_GRID]
        return np.r_[lower, 0.5, 1 - lower[::-1]].round(3)

    def _distribution(self, rows: Rows) -> Distribution:
        grid = self._grid
        coefficients = self._coefficients_at(grid)
        return Blockwise(
            len(rows), lambda part: QuantileGrid(grid, self._lines(rows.take(part), coefficients))
        )

    def _residuals(self, rows: Rows) -> Floats:
        """Return the response minus the fit, exactly 0 for the rows that it passes through."""
        source = ArrayRows(rows.exog["mean"], endog=response_less_offset(rows))
        values = np.concatenate(source.map(exact_residuals, self.estimates["coefficients"]))
        return values if self._several else values[:, 0]

    @property
    def fittedvalues(self) -> Any:
        """`predict` at the fitted rows, exactly the response where the fit passes through it."""

        def fitted(rows: Rows) -> Floats:
            return np.where(self._residuals(rows).T == 0, rows.y, self._predict(rows).T).T

        return self._by_row(None, (), fitted, self._columns)

    @derived
    def _quality(self) -> FitQuality:
        return fit_quality(self.model.source(), self.levels, self.estimates["coefficients"])

    def _by_level(self, values: Floats) -> Any:
        if self._several:
            return pd.Series(values, index=pd.Index(self.levels, name="q"), copy=True)
        return float(values[0])

    @property
    def check_loss(self) -> Any:
        """The weighted sum of ρ_q(residual) at each level."""
        return self._by_level(self._quality.loss)

    @property
    def prsquared(self) -> Any:
        """Koenker and Machado's pseudo-R¹: 1 − the check loss over that of a constant."""
        return self._by_level(self._quality.explained)

    def _quality_table(self) -> pd.DataFrame:
        quality = self._quality
        columns = {
            "check loss": quality.loss,
            "pseudo-R¹": quality.explained,
            "share below": quality.below,
            "share on the fit": quality.on,
        }
        return pd.DataFrame(columns, index=pd.Index(self.levels, name="q"))

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        return [("Quality of the fit", self._quality_table())]

    def _notes(self) -> list[str]:
        if len(self.levels) == 1:
            return []
        if not self._quality.crossings:
            return ["The fitted lines cross at none of the fitted rows."]
        return [
            f"The fitted lines cross at {self._quality.crossings:,} of the {self.nobs:,} fitted "
            "rows. Predicted quantiles and bands are sorted within each row, so they never cross."
        ]
