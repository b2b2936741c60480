"""The plotting methods of every result."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import check_levels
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
        ax: "Axes | None" = None,
        points: bool = True,
    ) -> "Axes":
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
        binary = steps and self._has_binary_response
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
        ax: "Axes | None" = None,
        points: bool = True,
    ) -> "Axes":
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
