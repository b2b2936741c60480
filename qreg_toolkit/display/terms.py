"""The penalised curves of a fit, each with its confidence band."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .predictor_axis import PredictorAxis
from .style import (
    GREY,
    INK,
    add_figure_legend,
    colours,
    label_axes,
    new_panels,
    panel_columns,
    thin,
)
from .text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_TICKS = 500


class Line(NamedTuple):
    """One fitted curve: its quantile level if it has one, its df, and its values on a grid."""

    q: float | None
    edf: float
    table: pd.DataFrame


class Panel(NamedTuple):
    """A curve at each level, with the `scale` that it adds to and the `rows` that it rests on."""

    name: str
    scale: str
    axis: PredictorAxis
    rows: pd.DataFrame
    lines: list[Line]


def plot_terms(panels: list[Panel], alpha: float, figure: Figure | None) -> Figure:
    """Draw each panel, and one legend for all."""
    from matplotlib.patches import Patch

    count = len(panels)
    columns = panel_columns(count, "curves")
    size = (5.6, 4.0) if count == 1 else (3.7, 3.2)
    figure, axes = new_panels(count, columns, size=size, figure=figure)
    for ax, panel in zip(axes, panels, strict=True):
        _draw_panel(ax, panel)
    handles, labels = axes[0].get_legend_handles_labels()
    add_figure_legend(
        figure,
        [*handles, Patch(color=GREY if len(handles) > 1 else colours(1)[0], alpha=0.22, lw=0)],
        [*labels, f"{format_percent(1 - alpha)} confidence, pointwise"],
        4 if count == 1 else 6,
    )
    return figure


def _draw_panel(ax: Axes, panel: Panel) -> None:
    axis, lines = panel.axis, sorted(panel.lines, key=lambda line: line.q or 0)
    axis.label(ax)
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    opacity = 0.22 / len(lines) ** 0.4
    for (q, _, table), colour in zip(lines, colours(len(lines)), strict=True):
        x = axis.positions(pd.DataFrame({axis.name: table["x"]}))
        limits = table["conf_low"], table["conf_high"]
        ax.fill_between(x, *limits, color=colour, alpha=opacity, linewidth=0)
        ax.plot(x, table["estimate"], color=colour, label=None if q is None else f"q = {q:.10g}")
    ticks = axis.positions(panel.rows.iloc[thin(len(panel.rows), _MOST_TICKS)])
    style: dict[str, Any] = {"color": INK, "linewidth": 0.5, "alpha": 0.4}
    ax.vlines(np.unique(ticks), 0, 0.025, transform=ax.get_xaxis_transform(), **style)
    edf = dict.fromkeys(f"{pick(line.edf for line in lines):.1f}" for pick in (min, max))
    label_axes(ax, y=f"Effect on {panel.scale}", title=f"{panel.name}, {' to '.join(edf)} edf")
