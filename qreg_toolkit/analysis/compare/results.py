"""A comparison as users see it, with its summary and its plots."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...arguments import check_choice
from ...display.printing import Summarised
from ...display.text import format_percent
from .tables import ComparisonTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ...display.residuals import Residuals


class Comparison(ComparisonTables, Summarised):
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

    def summary(self) -> Any:
        """Describe the scores, the verdict, and where a band fails.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Prints as text, and has ``as_html()`` and ``as_latex()``.
        """
        from ...display.summary import fit_terminal, make_summary

        facts = [
            ("Response", self.models[self.best].sample.response.name),
            ("Scored on", self.method),
            ("Rows scored", self.nobs),
            ("Weights", self._outcome.weight_names or "none"),
        ]
        table, label = self.table.loc[list(self._values)], self._label(self.score)
        order = dict.fromkeys([self.score, "behind", "se", "pinball", "crps", "mse", "log_score"])
        scores = table.assign(behind=table["difference"], se=table["difference_se"]).filter(
            [*order]
        )
        band = table[["coverage", "width", "interval_score"]]
        tables = [
            (f"Scores (lower is better), and how far the {label} is behind the best", scores),
            (f"The {format_percent(self.coverage)} band", band),
            ("Pinball loss by level", self.pinball_by_level.loc[table.index]),
        ]
        tables = [
            ("(continued)" if j else title, part)
            for title, frame in tables
            for j, part in enumerate(fit_terminal(frame))
        ]
        formulas = {name: fit.sample.formulas.get("mean") for name, fit in self.models.items()}
        if len(set(formulas.values())) > 1:
            unsaid = {
                name: text for name, text in formulas.items() if text and not name.endswith(text)
            }
            facts += [(f"Formula of {name}", text) for name, text in unsaid.items()]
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
