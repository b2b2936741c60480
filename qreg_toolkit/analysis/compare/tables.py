"""The outcome of a comparison: tables, and a verdict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Floats, Integers, check_choice
from ...display.text import format_percent, format_value
from ...errors import InputError
from .folds import Split
from .pool import Pool
from .scores import RANKING, Averager
from .subgroups import Subgroups, divide, find_weak_spots, tabulate
from .verdict import far_by_one_row, paired_test, row_gaps, write_verdict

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


class ComparisonTables:
    """The figures of a `Comparison`, and what they come to in words."""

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
