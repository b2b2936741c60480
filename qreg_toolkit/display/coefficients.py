"""Coefficients with their confidence limits: over the levels, or side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .style import (
    BLUE,
    GREY,
    VERMILION,
    add_figure_legend,
    label_axes,
    new_panels,
    panel_columns,
    wrap_label,
)
from .text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_coefficients(
    table: pd.DataFrame, least_squares: pd.Series, alpha: float, figure: Figure | None
) -> Figure:
    """Draw a panel for each term of `least_squares`.

    `table` is a tidy table over levels, with the simultaneous ``band_low`` and ``band_high``.
    """
    count, share = len(least_squares), format_percent(1 - alpha)
    columns = panel_columns(count, "coefficients")
    size = (5.2, 3.8) if count == 1 else (3.4, 2.8)
    figure, axes = new_panels(count, columns, size=size, figure=figure, sharex=True)
    for number, (term, mean) in enumerate(least_squares.items()):
        ax, rows = axes[number], table[table["term"] == term].sort_values("q")
        shade: dict[str, Any] = {"color": BLUE, "linewidth": 0}
        band = ax.fill_between(rows["q"], rows["band_low"], rows["band_high"], alpha=0.14, **shade)
        inner = ax.fill_between(rows["q"], rows["conf_low"], rows["conf_high"], alpha=0.26, **shade)
        marker = "o" if len(rows) <= 25 else ""
        (curve,) = ax.plot(rows["q"], rows["estimate"], color=BLUE, marker=marker, markersize=3)
        line = ax.axhline(mean, color=VERMILION, linestyle="--", linewidth=1.2)
        low, high = ax.get_ylim()
        if low < 0 < high:
            ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
        ax.set_xlim(0, 1)
        label_axes(
            ax,
            x="Quantile level" if number >= count - columns else None,
            y="Coefficient" if number % columns == 0 else None,
            title=term,
        )
    labels = ["Quantile regression", "Least squares", f"{share} pointwise", f"{share} simultaneous"]
    add_figure_legend(figure, [curve, line, (band, inner), band], labels, 2 if count == 1 else 4)
    return figure


def draw_estimates(ax: Axes, table: pd.DataFrame) -> None:
    """Draw the rows of a ``tidy()`` table, each with its confidence interval."""
    places = np.arange(len(table))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(places, table["conf_low"], table["conf_high"], color=BLUE)
    ax.plot(table["estimate"], places, "o", color=BLUE)
    ax.set_yticks(places, [wrap_label(term, 28) for term in table["term"]])
    ax.set_ylim(len(table) - 0.5, -0.5)
    label_axes(ax, x="Coefficient, with 95% interval")
