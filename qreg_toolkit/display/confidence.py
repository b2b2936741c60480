"""A fitted mean or quantile along a predictor, between its confidence limits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..arguments import Floats
from ..design import Sample
from .profile import Profile, across_categories, draw_curve
from .style import GREY, colours, new_axes
from .text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_DASHES = ("-", "--", ":", "-.")


def plot_mean(
    sample: Sample,
    limits: Callable[[pd.DataFrame], Any],
    level: float,
    x: Any,
    at: Mapping[str, Any] | None,
    by: Any,
    ax: Axes | None,
    points: bool,
) -> Axes:
    """Draw the three columns of `limits`: the mean, and its lower and upper limit.

    The limits are dashed lines, because everywhere else a filled band holds outcomes.
    """
    from matplotlib.lines import Line2D

    profile = Profile(sample, x, at, by)
    curves = profile.evaluate(limits)
    ax = new_axes(ax)
    solid: dict[str, Any] = {"linewidth": 1.8}
    dashed: dict[str, Any] = {"linewidth": 1.0, "linestyle": "--"}
    with profile.drawing(ax, curves, points):
        for group, values in zip(profile.groups, curves, strict=True):
            for column, style in zip(values.T, (solid, dashed, dashed), strict=True):
                draw_curve(ax, profile, group, column, False, **style)
    labels = ["Mean", f"{format_percent(level)} confidence limits"]
    keys = [Line2D([], [], color=profile.key_colour, **style) for style in (solid, dashed)]
    profile.legend(ax, list(zip(keys, labels, strict=True)))
    return ax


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
        (Line2D([], [], **style), f"q = {levels[k]:.10g}")
        for k, style in zip(order, styles, strict=True)
    ]
    kind = "simultaneous" if simultaneous else "pointwise"
    patch = Patch(color=GREY, alpha=0.3, linewidth=0)
    entries.append((patch, f"{format_percent(1 - alpha)} confidence, {kind}"))
    profile.legend(ax, entries)
    return ax
