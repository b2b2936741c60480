"""The results of a quantile regression for counts."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Booleans, Floats
from ...design import Rows
from ...distributions import Blockwise, Distribution, QuantileGrid
from ...distributions.whole_part import WholePart, whole_part
from ...errors import warn
from ...inference.quantile.jittered import covariance, unsupported
from ...solvers.blocks import ArrayRows
from ...solvers.quantile.jittered import excess
from ...solvers.quantile.quality import FitQuality, fit_quality
from ..base import Results
from ..derived import derived
from ..quantreg.coefficients import QuantileCoefficients


class QuantRegCountsResults(QuantileCoefficients):
    """A fitted quantile regression for counts, at one level or several.

    A coefficient is the effect on log(Q − q), where Q is the quantile of the jittered count.
    `predict` gives the count at each fitted level.
    """

    @property
    def title(self) -> str:
        return "Quantile regression for counts"

    def _solve(self, levels: Floats) -> Floats:
        return self.model.solve(levels, self.fit_options["n_jitters"], self.fit_options["rng"])

    def _jittered(self, rows: Rows, levels: Floats) -> Floats:
        """Return rows × levels quantiles of the jittered count, which may cross."""
        eta = rows.exog["mean"] @ self._coefficients_at(levels).T
        return levels + excess(eta + self.model.offset(rows)[:, None])

    def _fitted_jittered(self, rows: Rows) -> Floats:
        values = self._jittered(rows, self.levels)
        return values if self._several else values[:, 0]

    def _predict(self, rows: Rows) -> Floats:
        return whole_part(self._fitted_jittered(rows))

    def predict_jittered(self, data: Any = None) -> Any:
        """Predict q + exposure·exp(x·γ(q)), the smooth curve whose whole part `predict` gives."""
        return self._by_row(data, self.prediction_roles, self._fitted_jittered, self._columns)

    def _quantiles(self, rows: Rows, levels: Floats) -> Floats:
        rising = np.sort(whole_part(self._jittered(rows, levels)), axis=1)
        return rising[:, levels.argsort().argsort()]

    def _distribution(self, rows: Rows) -> Distribution:
        grid = self._grid
        self._coefficients_at(grid)  # Solved once, before threads ask for it.

        def build(part: Any) -> Distribution:
            return WholePart(QuantileGrid(grid, self._jittered(rows.take(part), grid)))

        return Blockwise(len(rows), build, support_kind="discrete", whole_numbers=True)

    def _residuals(self, rows: Rows) -> Floats:
        return Results._residuals(self, rows)  # Counts are not the lines that our parent takes off.

    @derived
    def _quality(self) -> FitQuality:
        # As columns of a design, the predicted counts are scored like any other fit.
        rows = self.sample.rows
        counts = whole_part(self._jittered(rows, self.levels))
        source = ArrayRows(counts, endog=rows.y, weights=rows.roles.get("weights"))
        return fit_quality(source, self.levels, np.eye(len(self.levels)))

    @property
    def cov_type(self) -> str:
        """The method behind the standard errors."""
        return "cluster" if "groups" in self.sample.role_columns else "robust"

    @property
    def df_resid(self) -> int:
        """The number of rows less the number of coefficients at a level."""
        return self.nobs - int(self.estimates["kept"].sum())

    @property
    def _reference_df(self) -> float:
        return self.sample.n_groups - 1 if self.cov_type == "cluster" else self.df_resid

    @derived
    def _covariance(self) -> Floats:
        problem, groups = self.model.problem, self.sample.rows.roles.get("groups")
        points = problem.whitened.from_original(self.estimates["coefficients"].T).T
        found = covariance(problem, self.levels, points, self.fit_options["n_jitters"], groups)
        for message in self._lone_note():
            warn(message)
        missing = np.tile(self.estimates["unbounded"] | self._lone, len(self.levels))
        found[missing, missing] = np.nan
        return found

    @derived
    def _lone(self) -> Booleans:
        """The coefficients that rest on a row which every fit passes through."""
        problem = self.model.problem
        leverage = np.einsum("ji,ji,i->i", problem.columns, problem.columns, problem.weights)
        return unsupported(problem, leverage > (1 - 1e-8) * problem.weights.sum())

    def _about(self, marked: Booleans, sentence: str) -> list[str]:
        return [sentence.format(", ".join(map(repr, self._terms[marked])))] * bool(marked.any())

    def _lone_note(self) -> list[str]:
        return self._about(
            self._lone, "There is no standard error for {}: a single row decides it."
        )

    def _unbounded_note(self) -> list[str]:
        return self._about(
            self.estimates["unbounded"],
            "There is no finite estimate for {}: it sets apart rows whose counts are all 0. Their "
            "predicted quantiles are 0; the coefficient is arbitrary and has no standard error.",
        )

    def _facts(self) -> list[tuple[str, Any]]:
        return [
            ("Jitters", self.fit_options["n_jitters"] or "all, in closed form"),
            ("Covariance", self.cov_type),
            ("Df of t", self._reference_df),
        ]

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        return self._coefficient_tables() + super()._tables()

    def _notes(self) -> list[str]:
        notes = [
            "Coefficients act on log(Q − q), where Q is the quantile of the count plus a uniform "
            "jitter. The quality of the fit is that of the predicted whole numbers."
        ]
        notes += self._few_beyond_note(self.nobs - self.df_resid)
        return notes + self._unbounded_note() + self._lone_note() + super()._notes()
