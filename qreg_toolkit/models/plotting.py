"""The plotting methods of every result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arguments import Seed, check_levels
from ..errors import InputError
from .diagnostics import CENTILE_LEVELS, Diagnostics

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plots(Diagnostics):
    """Plots that need only the conditional distribution."""

    def plot_bands(
        self,
        x: Any = None,
        *,
        coverage: ArrayLike = 0.9,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        ax: Axes | None = None,
        points: bool = True,
    ) -> Axes:
        """Plot the data, the median and the band that holds a share `coverage` of outcomes.

        Parameters
        ----------
        x : str, optional
            The column along the horizontal axis; by default the first continuous predictor.
        coverage : float or sequence of float
            Several coverages give a fan.
        at : mapping, optional
            Values for other columns. The rest are held at their median or most frequent level,
            and the plot states them all. A list for the `by` column chooses its groups.
        by : str, optional
            Draw one band for each level of this predictor; for a continuous one, at its 10th,
            50th and 90th percentiles.
        ax : Axes, optional
            Where to draw; by default a new figure.
        points : bool
            Draw the fitted rows, or a fixed sample of 5,000 of them.

        Returns
        -------
        Axes
        """
        from ..display.bands import plot_bands

        steps = self._predicts_counts
        binary = self._predicts_chances
        return plot_bands(
            self,
            x,
            coverage=coverage,
            at=at,
            by=by,
            ax=ax,
            points=points,
            steps=steps,
            probability=(lambda frame: self.get_distribution(frame).mean()) if binary else None,
        )

    def plot_centiles(
        self,
        x: Any = None,
        *,
        q: ArrayLike = CENTILE_LEVELS,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        ax: Axes | None = None,
        points: bool = True,
    ) -> Axes:
        """Plot centile curves, each labelled with the share of the data that lies below it.

        Parameters
        ----------
        x, at, by, ax, points
            As for `plot_bands`.
        q : float or sequence of float
            The levels; by default those of the 3rd, 10th, 25th, 50th, 75th, 90th and 97th centiles.

        Returns
        -------
        Axes
        """
        from ..display.centiles import draw_centiles
        from ..display.profile import Profile
        from ..display.style import new_axes

        levels, steps = np.sort(check_levels(q)), self._predicts_counts
        profile = Profile(self.sample, x, at, by, grid_size=600 if steps else 240)
        curves = profile.evaluate(lambda frame: self.predict_quantiles(frame, levels))
        shares = self.centile_shares(q=levels).to_numpy()
        ax = new_axes(ax, size=(7.4, 4.8))
        draw_centiles(ax, profile, levels, curves, shares, steps=steps, points=points)
        return ax

    def plot_distribution(
        self,
        data: Any = None,
        *,
        kind: str = "cdf",
        ax: Axes | None = None,
        draws: int = 8,
        rng: Seed = 0,
    ) -> Axes:
        """Plot the distribution of the response at a few rows.

        Parameters
        ----------
        data : frame, optional
            At most 12 rows. By default the first continuous predictor stands at its 10th, 50th and
            90th percentiles, and the others at typical values.
        kind : {"cdf", "quantile", "density", "draws"}
            "draws" shows uniform draws crossing to the distribution function and dropping to
            their values.
        ax : Axes, optional
        draws : int
            The number of those draws.
        rng : int or Generator
            Their source.

        Returns
        -------
        Axes
        """
        from ..display.distribution import MAX_CURVES, plot_distribution
        from ..display.profile import describe, held_note, representative_rows
        from ..display.style import add_note

        if data is None:
            data = representative_rows(self.sample, 1 if kind == "draws" else MAX_CURVES)
        rows = self._rows(data, self.distribution_roles)
        if rows.complete is not None:
            label = rows.index[~rows.complete][0]
            raise InputError(f"Row {label} has a missing value, so it has no distribution to draw.")
        if not 0 < len(rows) <= MAX_CURVES:
            raise InputError(f"One plot can show 1 to {MAX_CURVES} rows, not {len(rows):,}.")
        frame: pd.DataFrame = rows.frame[list(self.sample.typical())]
        differs = frame.nunique() > 1
        labels = [describe(row) for row in frame.loc[:, differs].to_dict("records")]
        if not 0 < differs.sum() <= 3:
            labels = [f"Row {label}" for label in rows.index]
        ax = plot_distribution(
            self._distribution(rows),
            labels if len(rows) > 1 else None,
            kind=kind,
            response=self.sample.response.name,
            ax=ax,
            draws=draws,
            rng=rng,
        )
        held = {name: frame[name].iloc[0] for name in frame if not differs[name]}
        add_note(ax, held_note(self.sample, held))
        return ax
