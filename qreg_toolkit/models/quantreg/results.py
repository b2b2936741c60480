"""The results of a linear quantile regression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arguments import check_probability
from ...errors import InputError
from ...inference.quantile.misfit import worst_share
from ...inference.quantile.steps import Stepped
from ..base import narrow_bands
from .hypotheses import QuantileHypotheses

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_METHODS = {
    "adaptive": "a sandwich with a local density window, corrected for small samples",
    "nid": 'the Hendricks–Koenker sandwich, as se = "nid" in R',
    "ker": 'Powell\'s kernel sandwich, as se = "ker" in R',
    "iid": 'one density for all rows, as se = "iid" in R; wrong if the spread varies',
    "cluster": "Parente and Santos Silva's cluster sandwich, with a local density window",
    "cluster_ker": "Parente and Santos Silva's cluster sandwich, with their fixed density window",
}
_PLOTTED_LEVELS = np.arange(2, 19) / 20
_FEW_CLUSTERS = 30


class QuantRegResults(QuantileHypotheses):
    """A fitted linear quantile regression, at one level or several."""

    _misfit_advice = (
        "Try log(x), s(x) or an interaction. Standard errors may be too small meanwhile, so "
        'compare those of cov_type="boot".'
    )

    @property
    def title(self) -> str:
        return "Quantile regression"

    def _facts(self) -> list[tuple[str, Any]]:
        facts: list[tuple[str, Any]] = [("Covariance", self.cov_type)]
        if self.n_clusters is not None:
            facts.append(("Clusters", self.n_clusters))
        if self.fit_options["method"] != "exact":
            facts.append(("Solver", "statsmodels, inexact"))
        return [*facts, ("Df of t", self._reference_df)]

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        return self._coefficient_tables() + super()._tables()

    def _notes(self) -> list[str]:
        options = self.fit_options
        method = _METHODS.get(self.cov_type) or (
            f"{options['n_boot']:,} {options['boot_method']} bootstrap draws"
            f"{'' if self.n_clusters is None else ' of whole clusters'}, with rng={options['rng']}"
        )
        advice = ' For those of R\'s se = "nid", fit with cov_type="nid".'
        first = f"Standard errors: {method}.{advice * (self.cov_type == 'adaptive')}"
        return [first, *self._problems, *self._reservations(), *super()._notes()]

    def _reservations(self) -> list[str]:
        """Return what makes the standard errors or the bands less than trustworthy."""
        notes = []
        if "groups" in self.sample.role_columns and self.n_clusters is None:
            notes.append(f"cov_type={self.cov_type!r} ignores the groups.")
        if self.n_clusters is not None and self.n_clusters <= _FEW_CLUSTERS:
            notes.append(f"With {self.n_clusters} clusters, intervals tend to be too narrow.")
        notes += self._few_beyond_note(self.nobs - self.df_resid)
        notes += self._ties_note()
        if misfit := worst_share(self._process, self.n_clusters or self.nobs):
            notes.append(
                f"The formula misses a pattern: in one fifth of the fitted values, {misfit[1]:.0%} "
                f"of the rows lie below the fit at q = {misfit[0]:.10g}. {self._misfit_advice}"
            )
        return notes + narrow_bands(self.nobs, self.nobs - self.df_resid)

    def _ties_note(self) -> list[str]:
        if not isinstance(sampling := self._sampling, Stepped):
            return self._rough_note(self._process.tied, "many tied responses lie on the fit")
        reason = "tied responses make the fit move in steps"
        return [
            f"{note} They are set so that 95% intervals reach a likely step; p-values are only a "
            "guide. For smooth effects on counts, use quantreg_counts."
            for note in self._rough_note(sampling.stepping | self._process.tied, reason)
        ]

    def plot_coefficients(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        q: ArrayLike | None = None,
        alpha: float = 0.05,
        figure: Figure | None = None,
    ) -> Figure:
        """Plot each coefficient over the levels, with confidence bands and least squares.

        Parameters
        ----------
        terms : str or sequence of str, optional
            Terms of the formula, or single coefficients; by default all.
        q : sequence of float, optional
            By default the fitted levels, or 0.1, 0.15, ..., 0.9 if only one was fitted.
        alpha : float
            The pointwise and the simultaneous band have level 1 − `alpha`.
        figure : Figure, optional
            An empty figure to draw in.

        Returns
        -------
        Figure
            With a panel for each coefficient.
        """
        from ...display.coefficients import plot_coefficients
        from ...display.style import panel_columns

        alpha = check_probability(alpha, "alpha")
        columns = np.flatnonzero(self.estimates["kept"]).tolist()
        if terms is not None:
            columns = [j for term in self._columns_by_term(terms).values() for j in term]
        panel_columns(len(columns), "coefficients")  # Refuses before any level is fitted.
        default = self.levels if len(self.levels) > 1 else _PLOTTED_LEVELS
        fit = self._at_levels(default if q is None else q)
        table = fit.tidy(alpha)
        table[["band_low", "band_high"]] = fit.conf_int(alpha, method="simultaneous").to_numpy()
        least_squares = pd.Series(self._process.least_squares(), self._terms)
        return plot_coefficients(table, least_squares.iloc[columns], alpha, figure)

    def plot_confidence(
        self,
        x: Any = None,
        *,
        alpha: float = 0.05,
        simultaneous: bool = False,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        ax: Axes | None = None,
        points: bool = True,
    ) -> Axes:
        """Plot each fitted quantile curve with its confidence band; for outcomes, see `plot_bands`.

        Parameters
        ----------
        x, at, by, ax, points
            As for `plot_bands`.
        alpha, simultaneous
            As for `predict_confidence`.

        Returns
        -------
        Axes
        """
        from ...display.confidence import draw_confidence
        from ...display.profile import Profile

        profile = Profile(self.sample, x, at, by)
        tables = profile.evaluate(
            lambda frame: self.predict_confidence(frame, alpha=alpha, simultaneous=simultaneous)
        )
        return draw_confidence(ax, profile, tables, self.levels, alpha, simultaneous, points)

    def to_statsmodels(self, q: float | None = None) -> Any:
        """Return statsmodels' ``QuantRegResults``, with our coefficients and covariance.

        Parameters
        ----------
        q : float, optional
            statsmodels holds one level at a time, so name one if several were fitted.
        """
        from .export import to_statsmodels

        if q is None and len(self.levels) > 1:
            raise InputError(
                "statsmodels holds one level at a time. Name it, as in to_statsmodels(q="
                f"{self.levels[0]:g}), or take all with [fit.to_statsmodels(q) for q in fit.q]."
            )
        level = self.levels[0] if q is None else check_probability(q, "q")
        fit = self if level in self.levels else self._at_levels(level)
        return to_statsmodels(fit, fit.levels.tolist().index(level))
