"""Confidence bands: for coefficients over the levels, and for quantile curves along a predictor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from ..arguments import Floats
from .profile import Profile, across_categories, draw_curve
from .style import BLUE, GREY, VERMILION, add_legend, colours, label_axes, new_axes, new_panels
from .text import escape_plot, format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 48
_DASHES = ("-", "--", ":", "-.")


def plot_coefficients(
    table: pd.DataFrame, least_squares: pd.Series, alpha: float, figure: Figure | None
) -> Figure:
    """Draw a panel for each term of `least_squares`.

    `table` is a tidy table over levels, with the simultaneous ``band_low`` and ``band_high``.
    """
    count, share = len(least_squares), format_percent(1 - alpha)
    columns = 2 if count == 4 else 3 if count <= 9 else 4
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
    handles: list[Any] = [curve, line, (band, inner), band]
    figure.legend(
        handles,
        ["Quantile regression", "Least squares", f"{share} pointwise", f"{share} simultaneous"],
        loc="outside lower center" if figure.get_layout_engine() else "lower center",
        ncols=2 if count == 1 else 4,
        frameon=False,
        fontsize="small",
    )
    return figure


def draw_confidence(
    ax: Axes | None,
    profile: Profile,
    levels: Floats,
    curves: list[Floats],
    alpha: float,
    simultaneous: bool,
    points: bool,
) -> Axes:
    """Draw each group's places × levels × (lower limit, estimate, upper limit)."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    ax, grouped = new_axes(ax), profile.by is not None
    # Colour tells the groups apart if there are any, and otherwise the levels.
    styles: list[dict[str, Any]] = [
        {"linestyle": _DASHES[k % len(_DASHES)], "color": GREY} if grouped else {"color": colour}
        for k, colour in enumerate(colours(len(levels)))
    ]
    order = levels.argsort()[::-1]
    with profile.drawing(ax, [values.reshape(len(values), -1) for values in curves], points):
        for group, values in zip(profile.groups, curves, strict=True):
            for k, style in zip(order, styles, strict=True):
                x, (lower, middle, upper) = group.x, values[:, k].T
                if profile.axis.levels is not None:
                    (x, lower), upper = across_categories(profile, group, lower), upper.repeat(3)
                colour = group.colour if grouped else style["color"]
                ax.fill_between(x, lower, upper, color=colour, alpha=0.22, linewidth=0, zorder=1)
                draw_curve(ax, profile, group, middle, False).set(**{**style, "color": colour})
    entries: list[tuple[Any, str]] = [
        (Line2D([], [], color=group.colour, linewidth=3), group.label)
        for group in profile.groups
        if grouped
    ]
    for k, style in zip(order, styles, strict=True):
        entries.append((Line2D([], [], **style), f"q = {levels[k]:.10g}"))
    kind = "simultaneous" if simultaneous else "pointwise"
    patch = Patch(color=GREY, alpha=0.3, linewidth=0)
    entries.append((patch, f"{format_percent(1 - alpha)} confidence, {kind}"))
    add_legend(ax, [handle for handle, _ in entries], [escape_plot(text) for _, text in entries])
    return ax
