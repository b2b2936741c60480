"""The picture of a dependence map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arguments import Booleans, Floats
from ..solvers.dependence.binning import Cells
from .style import (
    GREY,
    PALE,
    label_axes,
    new_axes,
    round_ticks,
    style_axes,
    wrap_label,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The colours end between these log ratios, so that noise stays pale.
COLOUR_LIMITS = (1.0, 3.0)
RANK_TICKS = (0.05, 0.25, 0.5, 0.75, 0.95)
MOST_LABELS = 25


@dataclass(frozen=True)
class Side:
    """One variable of a map: its cells, and its marginal distribution under their labels."""

    cells: Cells
    marginal: pd.Series


def plot_dependence(
    log_ratio: Floats, outlined: Booleans, x: Side, y: Side, title: str, ax: Axes | None
) -> Axes:
    """Draw y cells × x cells of log ratios, with the marginals above and to the right."""
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection

    ax = new_axes(ax, size=(7.0, 5.4))
    top, right, key = _make_room(ax)
    sizes = np.abs(log_ratio[np.isfinite(log_ratio)])
    limit = np.clip(np.quantile(sizes, 0.95) if len(sizes) else 0, *COLOUR_LIMITS)
    colours = {"cmap": colormaps["RdBu"].with_extremes(bad=PALE), "vmin": -limit, "vmax": limit}
    mesh = ax.pcolormesh(x.cells.edges, y.cells.edges, log_ratio, rasterized=True, **colours)
    outline = _outline(outlined, x.cells.edges, y.cells.edges)
    ax.add_collection(LineCollection(outline, colors="black", linewidths=0.7), autolim=False)
    label_axes(ax, _mark(ax.xaxis, x), _mark(ax.yaxis, y))

    _draw_marginal(top, x, "vertical")
    _draw_marginal(right, y, "horizontal")
    label_axes(top, title=f"{title}\nOutlined: significant. Grey: too few rows to tell.")
    bar = ax.figure.colorbar(mesh, cax=key, extend="both")
    gap = "\N{NO-BREAK SPACE}" * 10  # A browser collapses plain spaces in the report's SVG.
    bar.set_label(f"log[ p(y | x) / p(y) ]\n← less likely{gap}more likely →", fontsize="small")
    bar.ax.tick_params(color=GREY, labelsize="small")
    return ax


def _make_room(ax: Axes) -> tuple[Axes, Axes, Axes]:
    """Shrink `ax`, and return axes for the two marginals and the colours in the room it leaves."""
    figure, cell = ax.figure, ax.get_subplotspec()
    if cell is None:
        left, bottom, right, top = ax.get_position().extents
        cell = figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)[0]
    sizes = {"width_ratios": (28, 3.5, 1), "height_ratios": (1, 7), "wspace": 0.03, "hspace": 0.02}
    # Constrained layout leaves too little room for the labels of a grid nested in a lone cell.
    alone = ax.get_subplotspec() and cell.get_geometry()[:2] == (1, 1)
    parts = figure.add_gridspec(2, 3, **sizes) if alone else cell.subgridspec(2, 3, **sizes)
    ax.set_subplotspec(parts[1, 0])
    return (
        figure.add_subplot(parts[0, 0], sharex=ax),
        figure.add_subplot(parts[1, 1], sharey=ax),
        figure.add_subplot(parts[1, 2]),
    )


def _outline(inside: Booleans, x_edges: Floats, y_edges: Floats) -> Any:
    """Return the line segments that part the cells inside from those outside."""
    padded = np.pad(inside, 1)
    down, across = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    upright = x_edges[across], y_edges[down], x_edges[across], y_edges[down + 1]
    down, across = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    level = x_edges[across], y_edges[down], x_edges[across + 1], y_edges[down]
    return np.hstack([upright, level]).T.reshape(-1, 2, 2)


def _draw_marginal(ax: Axes, side: Side, orientation: Any) -> None:
    cells, upright = side.cells, orientation == "vertical"
    if cells.kind in ("category", "discrete"):
        bars = ax.bar if upright else ax.barh
        bars(cells.centres, side.marginal, 0.8 * cells.widths.min(), color=GREY, alpha=0.45)
    else:
        ax.stairs(
            side.marginal, cells.edges, orientation=orientation, fill=True, color=GREY, alpha=0.45
        )
    if cells.kind == "rank":
        place: Any = {"ha": "center", "va": "center", "rotation": 0 if upright else 90}
        ax.text(0.5, 0.5, "ranks are uniform", size="small", transform=ax.transAxes, **place)
    style_axes(ax).set_axis_off()


def _mark(axis: Any, side: Side) -> str:
    """Put ticks that suit the variable on `axis`, and return its label."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    cells, labels = side.cells, side.marginal.index
    dated = isinstance(labels, pd.DatetimeIndex)
    if cells.kind == "category":
        shown = slice(None, None, -(-len(cells) // MOST_LABELS))
        texts = [wrap_label(label, 24) for label in labels[shown]]
        slant = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 55
        style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slant else {}
        axis.set_ticks(cells.centres[shown], texts, **style)
    elif cells.kind == "rank":
        marked = np.unique(np.searchsorted(cells.edges, RANK_TICKS) - 1)
        texts = list(labels[marked].astype(str)) if dated else _short_numbers(cells.values[marked])
        axis.set_ticks(cells.centres[marked], texts)
        return f"{labels.name} (rank scale)"
    elif dated:
        axis.set_major_locator(AutoDateLocator())
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))
    elif cells.kind == "discrete":
        few = len(cells) <= 8 and cells.widths.max() < 3 * cells.widths.min()
        axis.set_major_locator(round_ticks())
        if few:
            axis.set_ticks(cells.values, _short_numbers(cells.values))
    return str(labels.name)


def _short_numbers(values: Floats) -> list[str]:
    """Write numbers with as few digits as tell them apart, and at least three."""
    for digits in range(3, 16):
        texts = [f"{float(f'{value:.{digits}g}'):,.15g}" for value in values]
        if len(set(texts)) == len(texts):
            break
    return [text.replace("-", "−") for text in texts]
