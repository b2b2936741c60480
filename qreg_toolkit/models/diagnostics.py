"""The diagnostics methods of every result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats, Seed, check_levels
from ..design import Rows, as_frame
from ..design.rows import with_gaps
from ..errors import InputError
from ..inference.residuals import count_frequencies, independent_uniforms, normal_scores
from .predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CENTILE_LEVELS = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
WEIGHT_ROLES = ("weights", "freq_weights")
# Rows with frequency weights are repeated, each with its own random residual, up to this many.
MAX_REPEATED_ROWS = 2_000_000


class Diagnostics(Predictions):
    """Diagnostics that need only the conditional distribution."""

    def pit(self, data: Any = None, *, rng: Seed = 0) -> pd.Series:
        """Return the probability integral transform F(y | x), which a right model makes uniform.

        Parameters
        ----------
        data : frame, optional
            New rows, with their responses; by default the fitted ones.
        rng : int or Generator
            Where y has a probability of its own, as a count does, the value is drawn uniformly
            between P(Y < y) and P(Y ≤ y).

        Returns
        -------
        Series
            One value per row; NaN for a row with a missing value.
        """
        return special.ndtr(self.quantile_residuals(data, rng=rng)).rename("pit")

    def quantile_residuals(self, data: Any = None, *, rng: Seed = 0) -> pd.Series:
        """Return the normal quantiles of `pit`, which a right model makes standard normal.

        Parameters
        ----------
        data, rng
            As for `pit`.

        Returns
        -------
        Series
        """
        rows = self._observed(data)
        return self._scores(rows, independent_uniforms(len(rows), rng)).rename("quantile_residual")

    def centiles(self, data: Any = None) -> pd.DataFrame:
        """Return where each individual stands among those with the same predictors.

        Parameters
        ----------
        data : frame, optional
            New rows, with their responses; by default the fitted ones.

        Returns
        -------
        DataFrame
            ``centile``, from 0 to 100, and ``z_score``. Nothing is random: half of those with
            exactly the same response count as lower.
        """
        rows = self._observed(data)
        z = self._scores(rows, np.full(len(rows), 0.5))
        return pd.DataFrame({"centile": 100 * special.ndtr(z), "z_score": z})

    def centile_shares(self, data: Any = None, q: ArrayLike = CENTILE_LEVELS) -> pd.Series:
        """Return the weighted share of the rows at or below their own predicted quantiles.

        Parameters
        ----------
        data : frame, optional
            New rows, with their responses; by default the fitted ones.
        q : float or sequence of float

        Returns
        -------
        Series
            One share for each level.
        """
        levels = check_levels(q)
        rows, y, weights = self._weighted(data)
        quantiles = self._quantiles(rows, levels)
        known = ~np.isnan(quantiles).any(axis=1)
        # A quantile regression passes through some points, up to rounding.
        below = (y - 1e-12 * np.abs(y))[:, None] <= quantiles
        shares = (weights * known) @ below / (weights @ known)
        return pd.Series(shares, index=pd.Index(levels, name="q"), name="share_below")

    def plot_diagnostics(
        self, data: Any = None, *, x: Any = None, rng: Seed = 0, figure: Figure | None = None
    ) -> Figure:
        """Plot a PIT histogram, a worm plot, a calibration curve and the residuals along `x`.

        A model of counts gets a rootogram too.

        Parameters
        ----------
        data : frame, optional
            New rows, with their responses; by default the fitted ones, which flatter a
            flexible model.
        x : str, optional
            A predictor; by default the first continuous one.
        rng : int or Generator
            As for `pit`.
        figure : Figure, optional
            An empty figure to draw in.

        Returns
        -------
        Figure
        """
        from ..display.predictor_axis import PredictorAxis
        from ..display.residuals import Residuals, draw_diagnostics

        axis = PredictorAxis(self.sample, x)
        rows, y, weights = self._weighted(data)
        copies = np.ones(len(rows), dtype=int)
        if "freq_weights" in rows.roles:
            most = max(1, MAX_REPEATED_ROWS // len(rows))
            copies = np.clip(rows.roles["freq_weights"], 1, most).astype(int)
        each = np.repeat(np.arange(len(rows)), copies)
        distribution = self._distribution(rows)
        repeated = distribution[each] if len(each) > len(rows) else distribution
        z = normal_scores(repeated, y[each], independent_uniforms(len(each), rng))
        weights, places = (weights / copies)[each], axis.positions(rows.frame)[each]
        known = ~np.isnan(z) & (weights > 0)
        if not known.any():
            raise InputError("The model gives none of these rows a distribution.")
        counts = self._predicts_counts and not self._has_binary_response and _are_counts(y)
        chances = (repeated.mean()[known], y[each][known]) if self._predicts_chances else None
        residuals = Residuals(z[known], weights[known], places[known], axis, chances)
        figure, spare = draw_diagnostics(residuals, figure, spare_panel=counts)
        if counts:
            self.plot_rootogram(data, ax=spare)
        return figure

    def plot_rootogram(self, data: Any = None, *, ax: Axes | None = None) -> Axes:
        """Hang the observed frequency of each count from the expected one, on a square-root scale.

        A bar that ends below zero marks a count that the model predicts too seldom.

        Parameters
        ----------
        data : frame, optional
            New rows, with their responses; by default the fitted ones.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        from ..display.residuals import draw_rootogram
        from ..display.style import new_axes

        rows, y, weights = self._weighted(data)
        name = self.sample.response.name
        if not _are_counts(y):
            raise InputError(f"A rootogram needs counts, but {name!r} is not always 0, 1, 2, ...")
        starts, observed, expected = count_frequencies(self._distribution(rows), y, weights)
        ax = new_axes(ax)
        draw_rootogram(ax, starts, observed, expected, name)
        return ax

    @property
    def _predicts_counts(self) -> bool:
        """Whether the response and the predicted quantiles are whole numbers."""
        rows = self.sample.rows
        if not _are_counts(np.asarray(rows.y)):
            return False
        some = rows.spaced(25)
        quantiles = self._quantiles(some, np.array([0.05, 0.5, 0.95]))
        return _are_counts(quantiles[np.isfinite(quantiles)])

    @property
    def _predicts_chances(self) -> bool:
        """Whether the response is 0 or 1, and the model allows nothing else."""
        rows = self.sample.rows
        if not (self._has_binary_response and _are_counts(np.asarray(rows.y))):
            return False
        law = self._distribution(rows.spaced(25))
        return law.support_kind == "discrete" and not (law.sf(1.0) > 0).any()

    @property
    def _has_binary_response(self) -> bool:
        return (
            np.asarray(self.sample.rows.y).max() <= 1 and "trials" not in self.sample.role_columns
        )

    def _observed(self, data: Any, roles: tuple[str, ...] = ()) -> Rows:
        if data is None:
            return self.sample.rows
        return self.sample.prepare(data, roles=self.distribution_roles + roles, response=True)

    def _weighted(self, data: Any) -> tuple[Rows, Floats, Floats]:
        """Return rows, their responses, and their weights if `data` has that column."""
        columns = self.sample.role_columns
        roles = tuple(role for role in WEIGHT_ROLES if role in columns)
        if data is not None and roles:
            present = [] if isinstance(data, np.ndarray) else list(as_frame(data).columns)
            roles = tuple(role for role in roles if columns[role] in present)
        rows = self._observed(data, roles)
        weights = np.prod([np.ones(len(rows)), *(rows.roles[role] for role in roles)], axis=0)
        if not weights.any():
            raise InputError("The data have no complete row with a weight above zero.")
        return rows, np.asarray(rows.y), weights

    def _scores(self, rows: Rows, shares: Floats) -> pd.Series:
        z = normal_scores(self._distribution(rows), rows.y, shares) if len(rows) else np.empty(0)
        return pd.Series(with_gaps(z, rows.complete), index=rows.index)


def _are_counts(values: Floats) -> bool:
    return bool(np.all((values >= 0) & (values == np.round(values))))
