"""The outcome of a comparison: tables, a verdict and plots."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...arguments import Floats, Integers, check_choice
from ...display.printing import Summarised
from ...display.text import format_percent, format_value
from ...errors import InputError
from .folds import Split
from .pool import Pool
from .scores import RANKING, Averager
from .subgroups import Subgroups, divide, find_weak_spots, tabulate
from .verdict import far_by_one_row, paired_test, row_gaps, write_verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ...display.residuals import Residuals

_COLUMNS = ("pinball", "crps", "coverage", "width", "interval_score", "mse", "log_score")
_NO_LOG_SCORE = (
    "These models' log scores are not comparable: they must all give a density, or all a "
    'probability to each value. score="crps" also judges the whole distribution.'
)


@dataclass(frozen=True)
class Outcome:
    """All that the folds gave. `values` maps each model to its scores at `rows` of the pool."""

    method: str
    splits: list[Split]
    rows: Integers
    averager: Averager
    weight_names: list[str]
    values: Mapping[str, Mapping[str, Any]]
    by_level: pd.DataFrame
    failures: dict[str, str]
    notes: list[str]


class Comparison(Summarised):
    """Out-of-sample scores of several models on the same rows. Lower scores are better.

    Attributes
    ----------
    table : DataFrame
        By model: ``pinball``, ``crps``, ``coverage``, ``width``, ``interval_score``, ``mse``,
        ``log_score`` for the models whose log scores are comparable, and the ``difference`` from
        the best model in the ranking score with its paired ``difference_se``.
    pinball_by_level : DataFrame
        Models × levels.
    best : str
    models : dict
        The fits, on the scale on which they were scored.
    failures : dict
        Why a model could not be cross-validated. Its scores are NaN.
    notes : list of str
        Rows that were left out, and the warnings of the folds.
    nobs : int
        The number of distinct rows that were scored.
    """

    def __init__(
        self,
        models: dict[str, Any],
        pool: Pool,
        outcome: Outcome,
        levels: Floats,
        coverage: float,
        score: str,
    ) -> None:
        self.models, self.q, self.coverage, self.score = models, levels.tolist(), coverage, score
        self._pool, self._outcome, self._values = pool, outcome, outcome.values
        self.method, self.failures, self.notes = outcome.method, outcome.failures, outcome.notes
        self.nobs = int(np.count_nonzero(np.bincount(outcome.rows)))
        names = pd.Index(list(models), name="model")
        self.pinball_by_level = outcome.by_level.reindex(names)
        means = {
            name: {key: outcome.averager.mean(own[key]) for key in _COLUMNS if key in own}
            for name, own in self._with_coverage().items()
        }
        table = pd.DataFrame(means).T.reindex(names)
        self._means = table[[column for column in _COLUMNS if column in table]]
        if len(self._having(score)) < len(self._values):
            raise InputError(_NO_LOG_SCORE)
        gaps = self.differences()
        self.best = self._best_by(score)
        self.table = self._means.assign(
            difference=gaps["difference"], difference_se=gaps["std_error"]
        )

    def _with_coverage(self) -> dict[str, dict[str, Any]]:
        return {
            name: {**own, "coverage": ~(own["below"] | own["above"])}
            for name, own in self._values.items()
        }

    def _best_by(self, score: str) -> str:
        if not self._having(check_choice(score, "score", RANKING)):
            raise InputError(_NO_LOG_SCORE)
        return self._means.loc[self._having(score), score].fillna(np.inf).idxmin()

    def _having(self, score: str) -> list[str]:
        return [name for name, own in self._values.items() if score in own]

    @property
    def row_scores(self) -> pd.DataFrame:
        """Every scored row's scores, under its own label, with (score, model) as the columns."""
        order, values = np.argsort(self._outcome.rows, kind="stable"), self._with_coverage()
        columns = {
            (key, name): own[key][order]
            for key in self._means
            for name, own in values.items()
            if key in own
        }
        index = self._pool.index[self._outcome.rows[order]]
        return pd.DataFrame(columns, index=index).rename_axis(columns=["score", "model"])

    @property
    def folds(self) -> list[Split]:
        """The (train, test) positions in the caller's table, which ``cv=`` takes back."""
        positions = self._pool.positions
        return [(positions[train], positions[test]) for train, test in self._outcome.splits]

    def differences(self, score: str | None = None) -> pd.DataFrame:
        """Return each model's distance from the best, paired row by row.

        Parameters
        ----------
        score : {"pinball", "crps", "interval_score", "mse", "log_score"}, optional
            By default the one that ranks the models.

        Returns
        -------
        DataFrame
            ``difference``, ``std_error``, 95% limits ``conf_low`` and ``conf_high``, and a
            two-sided ``p_value``.
        """
        score = self.score if score is None else score
        best = self._best_by(score)
        found = {
            name: paired_test(
                row_gaps(self._values[name][score], self._values[best][score]),
                self._outcome.averager,
            )
            for name in self._having(score)
        }
        found[best]["p_value"] = np.nan
        return pd.DataFrame(found).T.reindex(self._means.index)

    @property
    def verdict(self) -> str:
        """A sentence that names the best model and says whether it wins clearly."""
        others = [name for name in self._values if name != self.best]
        outliers, best = {}, self._values[self.best][self.score]
        for name in others:
            place = far_by_one_row(self._values[name][self.score], best, self._outcome.averager)
            if place is not None:
                outliers[name] = self._pool.index[self._outcome.rows[place]]
        gaps, lowest = self.differences().loc[others], self._means.loc[self.best, self.score]
        return write_verdict(self.best, self._label(self.score), lowest, gaps, outliers)

    def _label(self, score: str) -> str:
        binary = score == "crps" and all(fit._predicts_chances for fit in self.models.values())
        return "Brier score" if binary else RANKING[score]

    def subgroups(self, by: Any = None, *, bins: Any = 10) -> pd.DataFrame:
        """Describe each model's band within subgroups, or along a number or a date.

        Parameters
        ----------
        by : column name, Series or array, optional
            By default the predictor along which some band fails worst, or else the first.
        bins : int or sequence
            The number of stretches of equal size, or the values at which to cut. A value equal to
            a cut lies below it.

        Returns
        -------
        DataFrame
            By (model, subgroup): ``rows``, ``coverage``, the ``std_error`` that a right band's
            coverage would have, the shares ``below`` and ``above`` the band, and its ``width``.
        """
        return self._tabulate(self._divide(by, bins))

    def coverage_by(self, by: Any = None, *, bins: Any = 10) -> pd.DataFrame:
        """Return the coverage alone of `subgroups`, as subgroups × models.

        Parameters
        ----------
        by, bins
            As for `subgroups`.

        Returns
        -------
        DataFrame
        """
        table = self.subgroups(by, bins=bins)["coverage"]
        return pd.DataFrame({name: table.loc[name] for name in self._values})

    def _divide(self, by: Any, bins: Any) -> Subgroups:
        if by is None and (by := self._telling_predictor) is None:
            raise InputError("The models have no predictor. Say what to divide the rows by.")
        return divide(self._pool.column(by, "by").iloc[self._outcome.rows], bins)

    def _tabulate(self, groups: Subgroups) -> pd.DataFrame:
        return tabulate(groups, self._values, self._outcome.averager, self.coverage)

    @cached_property
    def weak_spots(self) -> pd.DataFrame:
        """For each model whose band clearly fails somewhere: the worst tenth or category."""
        tables = [self.subgroups(name) for name in self._pool.predictors]
        return find_weak_spots(tables, self.coverage)

    @cached_property
    def _telling_predictor(self) -> str | None:
        from ...display.predictor_axis import PredictorAxis

        if len(self.weak_spots):
            return self.weak_spots["predictor"].iloc[self.weak_spots["coverage"].argmin()]
        names = (PredictorAxis(sample).name for sample in self._pool.samples.values())
        return next((name for name in names if name is not None), None)

    @property
    def coverage_warnings(self) -> list[str]:
        """A sentence for each of the `weak_spots`."""
        return [
            f"{name}: the {format_percent(self.coverage)} band covers "
            f"{self.table.loc[name, 'coverage']:.0%} overall, {self._but(name)} only "
            f"{spot.coverage:.0%} where {spot.predictor} is {format_value(spot.subgroup)}."
            for name, spot in self.weak_spots.iterrows()
        ]

    def _but(self, name: Any) -> str:
        return "but" if self.table.loc[name, "coverage"] > 1.5 * self.coverage - 0.5 else "and"

    def summary(self) -> Any:
        """Describe the scores, the verdict, and where a band fails.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Prints as text, and has ``as_html()`` and ``as_latex()``.
        """
        from ...display.summary import make_summary

        facts = [
            ("Response", self.models[self.best].sample.response.name),
            ("Scored on", self.method),
            ("Rows scored", self.nobs),
            ("Weights", self._outcome.weight_names or "none"),
        ]
        table, label = self.table.loc[list(self._values)], self._label(self.score)
        scores = table.filter(["pinball", "crps", "mse", "log_score"])
        scores = scores.assign(behind=table["difference"], se=table["difference_se"])
        band = table[["coverage", "width", "interval_score"]]
        tables = [
            (f"Scores (lower is better), and how far the {label} is behind the best", scores),
            (f"The {format_percent(self.coverage)} band", band),
            ("Pinball loss by level", self._outcome.by_level.T),
        ]
        formulas = {name: fit.sample.formulas.get("mean") for name, fit in self.models.items()}
        if len(set(formulas.values())) > 1:
            facts += [(f"Formula of {name}", text) for name, text in formulas.items() if text]
        notes = [self.verdict, *self.coverage_warnings, *self.notes]
        return make_summary("Out-of-sample comparison", facts, tables, notes)

    def plot(
        self,
        x: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        figure: Figure | None = None,
    ) -> Figure:
        """Set the models' bands side by side, above their scores and their coverage along `x`.

        Parameters
        ----------
        x, at, by
            As for `plot_bands`. Each model takes those that name its own columns.
        figure : Figure, optional
            An empty figure to draw in.

        Returns
        -------
        Figure
        """
        from ...display.comparison import comparison_panels, draw_model_bands, join_legends

        fits = {name: self.models[name] for name in self._values}
        if x is None and (x := self._telling_predictor) in (by, *(at or {})):
            x = None
        figure, above, below = comparison_panels(len(fits), 2 + (x is not None), figure)
        draw_model_bands(above, fits, x, at, by, self.coverage)
        self.plot_differences(ax=below[0])
        self.plot_levels(ax=below[1])
        if x is not None:
            self.plot_coverage(x, ax=below[2])
        join_legends(below)
        return figure

    def plot_differences(self, score: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Plot each model's distance from the best, with its paired 95% interval.

        Parameters
        ----------
        score : str, optional
            As for `differences`.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        from ...display.comparison import draw_differences

        gaps = self.differences(score).loc[self._having(score or self.score)]
        return draw_differences(ax, gaps, self._label(score or self.score))

    def plot_levels(self, *, ax: Axes | None = None) -> Axes:
        """Plot how far each model's pinball loss is above the lowest, level by level."""
        from ...display.comparison import draw_levels

        return draw_levels(ax, self._outcome.by_level)

    def plot_coverage(self, by: Any = None, *, bins: Any = None, ax: Axes | None = None) -> Axes:
        """Plot `coverage_by`, with the range in which a right band's coverage would lie.

        By default there are ten stretches; fewer if each would have under 40 rows and there are no
        `weak_spots` to show.

        Parameters
        ----------
        by, bins
            As for `subgroups`.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        from ...display.comparison import draw_coverage

        if bins is None:
            bins = 10 if len(self.weak_spots) else min(10, max(3, self.nobs // 40))
        groups = self._divide(by, bins)
        return draw_coverage(ax, self._tabulate(groups), groups.centres, self.coverage)

    def plot_diagnostics(
        self, model: str | None = None, *, x: Any = None, figure: Figure | None = None
    ) -> Figure:
        """Plot a model's diagnostics, by default the best one's, from its out-of-sample residuals.

        The panels are those of a result's ``plot_diagnostics``, without the rootogram.

        Parameters
        ----------
        model : str, optional
        x : str, optional
            A predictor; by default the first continuous one.
        figure : Figure, optional
            An empty figure to draw in.

        Returns
        -------
        Figure
        """
        from ...display.residuals import draw_diagnostics

        return draw_diagnostics(self._residuals(model, x), figure, spare_panel=False)[0]

    def _residuals(self, model: str | None, x: Any) -> Residuals:
        from ...display.predictor_axis import PredictorAxis
        from ...display.residuals import Residuals

        name = self.best if model is None else check_choice(model, "model", self._values)
        fit, own, outcome = self.models[name], self._values[name], self._outcome
        axis = PredictorAxis(fit.sample, x)
        places = axis.positions(
            fit.sample.prepare(self._pool.frames[name].iloc[outcome.rows]).frame
        )
        chances = (own["mean"], own["y"]) if fit._predicts_chances else None
        return Residuals(own["residual"], outcome.averager.weights, places, axis, chances)
