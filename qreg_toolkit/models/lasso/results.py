"""The results of a lasso quantile regression."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arguments import Floats, check_probability
from ...errors import InputError
from ...parallel import parallel_map
from ..quantreg.curves import QuantileCurves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNKNOWN = ("std_error", "statistic", "p_value", "conf_low", "conf_high")
_INFERENCE = {"bse", "tvalues", "pvalues", "conf_int", "cov_params", "t_test", "wald_test"}
_INFERENCE |= {"predict_confidence", "test_equal_slopes", "to_statsmodels"}
_NO_ERRORS = (
    "The lasso has no standard errors: its slopes are shrunk and were selected with these same "
    "rows, so the usual intervals would be off centre and too narrow. For inference, select on "
    "some rows and fit quantreg to the others."
)


class NoInferenceError(InputError, AttributeError):
    """Standard errors were asked of a fit that has none; ``hasattr`` reads it as absence."""


def check_penalties(penalty: Any) -> Floats:
    """Return one or more positive penalties, distinct and falling."""
    try:
        values = np.array(penalty, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not values.size or not ((values > 0) & (values < np.inf)).all():
        hint = " For no penalty, use quantreg." if (values == 0).any() else ""
        raise InputError(
            f"penalty must be a positive number or a list of them, not {penalty!r}.{hint}"
        )
    if len(distinct := np.unique(values)) < len(values):
        raise InputError(f"penalty lists a value more than once: {values.tolist()}.")
    return distinct[::-1]


class QuantRegLassoResults(QuantileCurves):
    """A fitted lasso quantile regression, at one level or several. It has no standard errors."""

    @property
    def title(self) -> str:
        return "Lasso quantile regression"

    def __getattr__(self, name: str) -> Any:
        if name in _INFERENCE:
            raise NoInferenceError(_NO_ERRORS)
        return super().__getattribute__(name)

    @property
    def params(self) -> Any:
        """The estimates, in the columns' own units; exactly 0 for those that were left out."""
        table = pd.DataFrame(self.estimates["coefficients"].T, self._terms, self.levels, copy=True)
        return table if self._several else table.iloc[:, 0].rename(None)

    @property
    def penalty(self) -> Any:
        """The penalty that was used at each level."""
        return self._by_level(self.estimates["penalties"])

    @property
    def _slopes(self) -> Any:
        return np.arange(len(self._terms)) != self.model.intercept

    @property
    def selected(self) -> list[str]:
        """The columns, the intercept apart, whose coefficient is not 0 at some fitted level."""
        return self._terms[self.estimates["coefficients"].any(axis=0) & self._slopes].tolist()

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return ``q``, ``term`` and ``estimate``; those of inference hold NaN at any `alpha`."""
        labels = pd.MultiIndex.from_product([self.levels, self._terms], names=["q", "term"])
        table = labels.to_frame(index=False).assign(estimate=self.estimates["coefficients"].ravel())
        return table.assign(**dict.fromkeys(_UNKNOWN, np.nan))

    def _penalties_at(self, levels: Floats) -> Floats:
        if "grids" not in self.estimates:
            return np.full(len(levels), self.fit_options["penalty"])
        # The noise that a penalty must outweigh goes with √(q(1 − q)).
        order = self.levels.argsort()
        ratios = self.estimates["penalties"] / np.sqrt(self.levels * (1 - self.levels))
        logs = np.interp(levels, self.levels[order], np.log(ratios[order]))
        return np.exp(logs) * np.sqrt(levels * (1 - levels))

    def _solve(self, levels: Floats) -> Floats:
        problems = np.c_[levels, self._penalties_at(levels)]
        halves = np.array_split(problems, min(2, len(levels)))
        return np.concatenate(parallel_map(self.model.solver.solve, halves))

    def _position(self, q: float | None) -> int:
        """Return the place of a fitted level, which may go unnamed if it is the only one."""
        fitted = self.levels.tolist()
        level = fitted[0] if q is None else check_probability(q, "q")
        if level not in fitted or (q is None and len(fitted) > 1):
            raise InputError(f"Name one of the fitted levels with q=: {fitted}.")
        return fitted.index(level)

    def cv_scores(self, q: float | None = None) -> pd.DataFrame:
        """Return the held-out mean check ``loss`` by penalty, and its ``std_error`` over folds.

        Parameters
        ----------
        q : float, optional
            A fitted level; needed if there are several.
        """
        if "grids" not in self.estimates:
            raise InputError("The penalty was given, so nothing was cross-validated.")
        k, estimates = self._position(q), self.estimates
        columns = {"loss": estimates["losses"][k], "std_error": estimates["loss_errors"][k]}
        return pd.DataFrame(columns, pd.Index(estimates["grids"][k], name="penalty", copy=True))

    def path(self, q: float | None = None, penalties: ArrayLike | None = None) -> pd.DataFrame:
        """Solve at falling penalties, each started from the one before.

        Parameters
        ----------
        q : float, optional
            A fitted level; needed if there are several.
        penalties : sequence of float, optional
            By default those that were cross-validated, or else the default path and this fit's.

        Returns
        -------
        DataFrame
            Penalties × terms.
        """
        k = self._position(q)
        level = self.levels[k]
        if penalties is None and "grids" in self.estimates:
            penalties = self.estimates["grids"][k]
        elif penalties is None:
            penalties = np.union1d(self.model.default_penalties(level), self.estimates["penalties"])
        grid = check_penalties(penalties)
        solved = self.model.solver.solve((level, penalty) for penalty in grid)
        return pd.DataFrame(solved, pd.Index(grid, name="penalty"), self._terms)

    def plot_path(self, q: float | None = None, *, figure: Figure | None = None) -> Figure:
        """Plot the slopes along the path, over the cross-validated loss if there is one.

        Parameters
        ----------
        q : float, optional
            A fitted level; needed if there are several.
        figure : Figure, optional
            An empty figure to draw in.

        Returns
        -------
        Figure
        """
        from ...display.lasso import plot_path

        k, standardized = self._position(q), self.model.options["standardize"]
        path = self.path(q) * (self.model.solver.scales if standardized else 1)
        scores = self.cv_scores(q) if "grids" in self.estimates else None
        chosen = self.estimates["penalties"][k]
        slopes = path.loc[:, self._slopes]
        return plot_path(slopes, scores, chosen, self.levels[k], standardized, figure)

    def _facts(self) -> list[tuple[str, Any]]:
        chosen = f"{self.fit_options['cv']}-fold cross-validation"
        return [
            ("Penalty", chosen if "grids" in self.estimates else "given"),
            ("Standardised", "yes" if self.model.options["standardize"] else "no"),
            ("Slopes selected", f"{len(self.selected):,} of {self._slopes.sum():,}"),
        ]

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        coefficients, penalties = self.estimates["coefficients"], self.estimates["penalties"]
        table = pd.DataFrame(coefficients.T, self._terms, [f"q = {q:.10g}" for q in self.levels])
        quality = self._quality_table()
        quality.insert(0, "penalty", penalties)
        quality.insert(1, "slopes", np.count_nonzero(coefficients[:, self._slopes], axis=1))
        shown = table[coefficients.any(axis=0) | ~self._slopes]
        tables = [("Coefficients that are not 0", shown)] if len(shown) else []
        return [*tables, ("Quality of the fit", quality)]

    def _notes(self) -> list[str]:
        notes = [_NO_ERRORS]
        if 10 * self._slopes.sum() > self.nobs:
            notes.append(
                "With so many columns for so few rows, bands hold fewer new outcomes than they "
                "state. Calibrate them with conformalize."
            )
        if "grids" in self.estimates:
            last = self.levels[self.estimates["penalties"] == self.estimates["grids"][:, -1]]
            notes += [
                f"At q = {q:.10g} the least penalty that was tried won; a lower one may do better."
                for q in last
            ]
        return notes + super()._notes()
