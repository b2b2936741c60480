"""The panels that show whether a fitted distribution suits the data.

Grey areas hold 95% of what a right model would give, at each place on its own.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ..arguments import Floats
from .predictor_axis import PredictorAxis
from .style import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    add_legend,
    add_note,
    label_axes,
    new_figure,
    point_style,
    round_ticks,
    style_axes,
    thin,
)
from .text import escape_plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CRITICAL = 1.959964
RUNNING_LEVELS = np.array([0.05, 0.5, 0.95])


@dataclass(frozen=True)
class Residuals:
    """Normal quantile residuals `z`, with their weights and their places `x` along `axis`.

    For a binary response, `chances` pairs the predicted chances with the outcomes.
    """

    z: Floats
    weights: Floats
    x: Floats
    axis: PredictorAxis
    chances: tuple[Floats, Floats] | None = None

    @cached_property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return self.weights.sum() ** 2 / np.square(self.weights).sum()

    @cached_property
    def _sorted(self) -> tuple[Floats, Floats]:
        order = np.argsort(self.z)
        return self.z[order], np.cumsum(self.weights[order]) / self.weights.sum()

    def share_below(self, levels: Floats) -> Floats:
        """Return the share of PIT values at or below each level."""
        z, cumulative = self._sorted
        return np.append(0, cumulative)[np.searchsorted(z, special.ndtri(levels), side="right")]

    def quantiles(self, levels: Floats) -> Floats:
        """Return weighted quantiles of the residuals."""
        z, cumulative = self._sorted
        return z[np.searchsorted(cumulative, levels)]

    def margin(self, shares: Floats) -> Floats:
        """Return how far an observed share may stray from each true one."""
        return CRITICAL * np.sqrt(shares * (1 - shares) / self.size)


def draw_diagnostics(
    residuals: Residuals, figure: Figure | None, *, spare_panel: bool
) -> tuple[Figure, Axes | None]:
    """Draw the four panels; return the figure, and a wide empty panel under them if asked."""
    rows = 2 + spare_panel
    figure = new_figure(figure, (8.4, 3.2 * rows))
    cells = figure.add_gridspec(rows, 2)
    axes = [style_axes(figure.add_subplot(cells[i])) for i in range(len(PANELS))]
    for ax, draw in zip(axes, PANELS.values(), strict=True):
        draw(ax, residuals)
        # Nothing stands above these panels, and a fixed height spares matplotlib looking for it.
        ax.set_title(ax.get_title("left"), loc="left", fontsize="medium", y=1)
    add_note(axes[2], "Grey: the pointwise 95% range for a right model.")
    return figure, style_axes(figure.add_subplot(cells[2, :])) if spare_panel else None


def draw_pit_histogram(ax: Axes, residuals: Residuals) -> None:
    """Draw the density of the PIT values, which is flat for a right model."""
    bins = 10 if residuals.size < 1000 else 20
    edges = np.linspace(0, 1, bins + 1)
    density = bins * np.diff(np.append(0, residuals.share_below(edges[1:])))
    margin = bins * float(residuals.margin(np.array(1 / bins)))
    ax.bar(edges[:-1], density, 1 / bins, align="edge", color=BLUE, alpha=0.6, edgecolor="white")
    ax.axhspan(max(0, 1 - margin), 1 + margin, color=PALE, linewidth=0, zorder=0)
    ax.axhline(1, color=GREY, linewidth=0.8)
    ax.set_xlim(0, 1)
    label_axes(ax, "PIT value", "Density", "PIT histogram")


def draw_worm(ax: Axes, residuals: Residuals) -> None:
    """Draw the normal Q-Q plot less its diagonal (van Buuren and Fredriks 2001)."""
    count = max(2, round(residuals.size))
    ranks = np.arange(count)
    if count > 400:
        spread = special.ndtr(np.linspace(-1, 1, 400) * -special.ndtri(0.5 / count))
        ranks = np.unique(np.minimum((spread * count).astype(int), count - 1))
    levels = (ranks + 0.5) / count
    expected = special.ndtri(levels)
    # The r-th of n uniform values follows a beta distribution, which holds in the tails too.
    lower, upper = (
        special.ndtri(special.betaincinv(ranks + 1, count - ranks, tail)) - expected
        for tail in (0.025, 0.975)
    )
    ax.fill_between(expected, lower, upper, color=PALE, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    deviation = residuals.quantiles(levels) - expected
    _scatter_within(ax, expected, deviation, 1.0, 3.0, color=BLUE, s=9, linewidths=0)
    label_axes(ax, "Normal quantile", "Residual minus normal quantile", "Worm plot")


def draw_calibration(ax: Axes, residuals: Residuals) -> None:
    """Draw the share of the data below each predicted quantile."""
    if residuals.chances is not None:
        # A model that ignores the predictors would pass that check for a binary response.
        draw_reliability(ax, *residuals.chances, residuals.weights)
        return
    levels = np.linspace(0, 1, 201)
    margin = residuals.margin(levels)
    ax.fill_between(levels, levels - margin, levels + margin, color=PALE, linewidth=0)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    ax.plot(levels, residuals.share_below(levels), color=BLUE)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    label_axes(ax, "Quantile level", "Share of the data below", "Calibration")


def draw_reliability(ax: Axes, chances: Floats, outcomes: Floats, weights: Floats) -> None:
    """Draw how often the event happened, in groups of rows with similar predicted chances."""
    count = int(np.clip(len(chances) ** 0.5 / 2, 1, 15))
    cuts = np.unique(np.quantile(chances, np.arange(1, count) / count))
    groups = np.unique(np.searchsorted(cuts, chances), return_inverse=True)[1]
    total = np.bincount(groups, weights)
    predicted, observed = (np.bincount(groups, weights * v) / total for v in (chances, outcomes))
    margin = CRITICAL * np.sqrt(np.bincount(groups, weights**2 * chances * (1 - chances))) / total
    low, high = np.clip([predicted - margin, predicted + margin], 0, 1)
    ax.vlines(predicted, low, high, color=PALE, linewidth=6, zorder=1)
    top = min(1, 1.05 * max(high.max(), observed.max())) or 1
    ax.plot([0, top], [0, top], color=GREY, linewidth=0.8)
    ax.plot(predicted, observed, color=BLUE, marker="o", markersize=4)
    label_axes(ax, "Predicted chance", "Observed share", "Calibration")


def draw_along(ax: Axes, residuals: Residuals) -> None:
    """Draw the residuals along a predictor, with their quantiles in slices of it."""
    axis = residuals.axis
    axis.label(ax)
    kept = thin(len(residuals.z))
    x = residuals.x[kept] + axis.jitter(len(kept))
    _scatter_within(ax, x, residuals.z[kept], 3.0, 6.0, color=INK, **point_style(3 * len(kept)))
    if len(kept) < len(residuals.z):
        add_note(ax, f"Showing {len(kept):,} of {len(residuals.z):,} points.")
    slices = residuals.x.astype(int)
    if axis.levels is None:
        count = int(np.clip(residuals.size**0.5 / 3, 1, 15))
        edges = np.unique(np.quantile(residuals.x, np.arange(1, count) / count))
        slices = np.searchsorted(edges, residuals.x)
    centres, quantiles = [], []
    for number in np.flatnonzero(np.bincount(slices)):
        own = slices == number
        part = Residuals(residuals.z[own], residuals.weights[own], residuals.x[own], axis)
        centres.append(np.median(part.x))
        quantiles.append(part.quantiles(RUNNING_LEVELS))
    for expected in special.ndtri(RUNNING_LEVELS):
        ax.axhline(expected, color=GREY, linewidth=0.8)
    line = "-" if axis.levels is None else ""
    running = np.clip(quantiles, *ax.get_ylim())
    lines = ax.plot(centres, running, color=VERMILION, linestyle=line, marker="o", markersize=3.5)
    add_legend(ax, lines[:1], [escape_plot("5%, 50% and 95% quantiles")], loc="lower right")
    label_axes(ax, y="Quantile residual", title="Residuals")


PANELS = {
    "PIT histogram": draw_pit_histogram,
    "Worm plot": draw_worm,
    "Calibration": draw_calibration,
    "Residuals": draw_along,
}


def _scatter_within(
    ax: Axes, x: Floats, y: Floats, least: float, most: float, **style: object
) -> None:
    """Draw points on a scale centred on 0, with a triangle at the edge for each one beyond it."""
    limit = np.clip(np.abs(y[np.isfinite(y)]).max(initial=0), least, most)
    inside = np.abs(y) <= limit
    ax.scatter(x[inside], y[inside], **style)  # type: ignore[arg-type]
    for sign, marker in (1, "^"), (-1, "v"):
        beyond = x[sign * y > limit]
        edge = np.full(len(beyond), 1.06 * sign * limit)
        ax.scatter(beyond, edge, marker=marker, s=16, color=VERMILION, linewidths=0)
    ax.set_ylim(-1.12 * limit, 1.12 * limit)


def draw_rootogram(ax: Axes, starts: Floats, observed: Floats, expected: Floats, name: str) -> None:
    """Hang observed frequencies from expected ones (Kleiber and Zeileis 2016).

    Each bar begins at the count in `starts`; the last one takes in all larger counts.
    """

    width = starts[1] - starts[0]
    x, roots, tops = starts + (width - 1) / 2, np.sqrt(observed), np.sqrt(expected)
    bars = ax.bar(x, roots, 0.85 * width, tops - roots, color=BLUE, alpha=0.45, linewidth=0)
    for bar in bars:
        bar.sticky_edges.y.clear()
    (line,) = ax.plot(x, tops, color=VERMILION, marker="o", markersize=3.5)
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.xaxis.set_major_locator(round_ticks())
    add_legend(ax, [bars, line], ["Observed", "Expected"])
    label_axes(ax, name, "Square root of frequency", "Rootogram")
    grouped = f"Each bar holds {width:,.0f} counts. " if width > 1 else ""
    add_note(ax, f"{grouped}The last bar is {starts[-1]:,.0f} or more.")
