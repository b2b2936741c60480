"""Models side by side: their bands, their scores and their coverage."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .predictor_axis import check_column
from .style import (
    GREY,
    MARKERS,
    PALE,
    add_legend,
    characters_across,
    colours,
    label_axes,
    mark_categories,
    new_axes,
    new_figure,
    new_panels,
    wrap_label,
)
from .text import escape_plot, format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANEL = (4.0, 3.4)


def comparison_panels(
    n_models: int, n_scores: int, figure: Figure | None
) -> tuple[Figure, list[Axes], list[Axes]]:
    """Return a figure, its axes for the models' bands, and those under them for the scores."""
    columns = 4 if n_models in (4, 7, 8) else min(n_models, 3)
    rows = -(-n_models // columns)
    figure = new_figure(figure, (_PANEL[0] * max(columns, 3), _PANEL[1] * (rows + 1)))
    halves: Any = figure.subfigures(2, 1, height_ratios=[rows, 1.1])
    above = new_panels(n_models, columns, figure=halves[0])[1]
    return figure, above, new_panels(n_scores, n_scores, figure=halves[1])[1]


def draw_model_bands(
    axes: list[Axes],
    fits: Mapping[str, Any],
    x: Any,
    at: Mapping[str, Any] | None,
    by: Any,
    coverage: Any,
) -> None:
    """Draw each fit's bands in its own axes, with those of `x`, `at` and `by` that it knows."""
    known = {name: fit.sample.typical() for name, fit in fits.items()}
    for argument, column in [("x", x), ("by", by), *(("at", column) for column in at or {})]:
        if column is not None and not any(column in columns for columns in known.values()):
            check_column(next(iter(fits.values())).sample, column, argument)
    for ax, (name, fit) in zip(axes, fits.items(), strict=True):
        own = known[name]
        fit.plot_bands(
            x if x in own else None,
            coverage=coverage,
            at={column: value for column, value in (at or {}).items() if column in own},
            by=by if by in own else None,
            ax=ax,
        )
        label_axes(ax, title=name)
    share_vertical_range(axes)


def share_vertical_range(axes: list[Axes]) -> None:
    """Give panels the limits that most of them need, so that one wild band cannot flatten all."""
    lows, highs = np.sort([ax.get_ylim() for ax in axes], axis=0).T
    middle = (len(axes) - 1) // 2
    for ax in axes:
        ax.set_ylim(lows[-1 - middle], highs[middle])


def join_legends(axes: list[Axes]) -> None:
    """Replace the legends of a row of panels by the last one's, under them all."""
    for ax in axes:
        if (legend := ax.get_legend()) is not None:
            legend.remove()
    handles, labels = axes[-1].get_legend_handles_labels()
    options = {"ncols": min(len(labels), 4 if max(map(len, labels)) > 20 else 7), "frameon": False}
    axes[-1].figure.legend(handles, labels, loc="outside lower center", fontsize="small", **options)


def _add_models_legend(ax: Axes) -> None:
    """Set the legend under the axes, where it hides no line, if a layout engine will make room."""
    from matplotlib.transforms import offset_copy

    if ax.figure.get_layout_engine() is None:
        add_legend(ax)
        return
    longest = max(map(len, ax.get_legend_handles_labels()[1]))
    under = offset_copy(ax.transAxes, ax.figure.figure, y=-36, units="points")
    columns = max(1, characters_across(ax) // (longest + 4))
    add_legend(ax, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=under, ncols=columns)


def _percent_tick(share: float, _: Any) -> str:
    return format_percent(round(share, 9) + 0.0)


def _styles(count: int) -> list[dict[str, Any]]:
    return [
        {"color": colour, "marker": MARKERS[number % len(MARKERS)], "markersize": 4.5}
        for number, colour in enumerate(colours(count))
    ]


def draw_differences(ax: Axes | None, gaps: pd.DataFrame, score: str) -> Axes:
    """Draw each model's ``difference``, from ``conf_low`` to ``conf_high``."""
    ax = new_axes(ax, size=(6.4, 1.4 + 0.4 * len(gaps)))
    ax.axvline(0, color=GREY, linewidth=0.8)
    for place, (style, gap) in enumerate(zip(_styles(len(gaps)), gaps.itertuples(), strict=True)):
        if np.isfinite(gap.difference):
            ax.plot([gap.conf_low, gap.conf_high], [place, place], color=style["color"])
            ax.plot(gap.difference, place, color=style["color"], marker=style["marker"])
        else:
            ax.text(0, place, "  not finite", va="center", color=style["color"], fontsize="small")
    ax.set_yticks(range(len(gaps)), [wrap_label(name, 16) for name in gaps.index])
    ax.set_ylim(len(gaps) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)
    label_axes(ax, x=f"Extra {score}, with 95% interval", title="Behind the best")
    return ax


def draw_levels(ax: Axes | None, losses: pd.DataFrame) -> Axes:
    """Draw models × levels pinball losses, relative to the lowest at each level."""

    ax = new_axes(ax)
    excess = (losses / losses.min() - 1).sort_index(axis=1)
    for style, (name, line) in zip(_styles(len(losses)), excess.iterrows(), strict=True):
        ax.plot(line.index, line, label=escape_plot(name), linewidth=1.3, **style)
    ax.yaxis.set_major_formatter(_percent_tick)
    ax.set_xlim(0, 1)
    label_axes(ax, "Quantile level", "Loss above the lowest", "Pinball loss by level")
    _add_models_legend(ax)
    return ax


def draw_coverage(
    ax: Axes | None, table: pd.DataFrame, centres: pd.Series | None, coverage: float
) -> Axes:
    """Draw coverage by (model, subgroup): along `centres` if there are any, else by category."""

    ax = new_axes(ax)
    names = table.index.unique(0)
    first = table.loc[names[0]]
    reach = 1.96 * first["std_error"].to_numpy()
    low, high = np.maximum(coverage - reach, 0), np.minimum(coverage + reach, 1)
    chance: dict[str, Any] = {"color": PALE, "linewidth": 0, "label": "Range of chance"}
    if centres is None:
        places: Any = np.arange(len(first))
        ax.bar(places, high - low, 0.8, low, **chance)
        mark_categories(ax, first.index)
        ax.use_sticky_edges = False
    else:
        places = centres / pd.Timedelta(days=1) if centres.dtype.kind == "m" else centres
        ax.fill_between(places, low, high, **chance)
    ax.axhline(coverage, color=GREY, linewidth=0.8)
    for number, (name, style) in enumerate(zip(names, _styles(len(names)), strict=True)):
        shift = 0.6 * ((number + 0.5) / len(names) - 0.5)
        x, width = (places + shift, 0) if centres is None else (places, 1.3)
        ax.plot(x, table.loc[name, "coverage"], label=escape_plot(name), linewidth=width, **style)
    ax.yaxis.set_major_formatter(_percent_tick)
    unit = " (days)" if centres is not None and centres.dtype.kind == "m" else ""
    title = f"Coverage of the {format_percent(coverage)} band"
    label_axes(ax, f"{first.index.name}{unit}", "Outcomes inside the band", title)
    _add_models_legend(ax)
    return ax
