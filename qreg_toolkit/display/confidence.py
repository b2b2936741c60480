"""A fitted mean or quantile along a predictor, between its confidence limits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..arguments import Floats
from .profile import Profile, across_categories, draw_curve
from .style import GREY, colours, new_axes
from .text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_DASHES = ("-", "--", ":", "-.")
_LIMIT: dict[str, Any] = {"linewidth": 0.7, "linestyle": (0, (4, 3))}
_PALE = 0.13


def draw_confidence(
    ax: Axes | None,
    profile: Profile,
    tables: list[Floats],
    levels: Floats | None,
    alpha: float,
    simultaneous: bool,
    points: bool,
) -> Axes:
    """Draw each group's table from ``predict_confidence``: of quantiles at `levels`, or the mean.

    A band is pale between dashed limits, because everywhere else a plain filled one holds outcomes.
    """
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    ax, grouped = new_axes(ax), profile.by is not None
    curves = [table.reshape(len(table), -1, 4)[..., [0, 2, 3]] for table in tables]
    names = ["Mean"] if levels is None else [f"q = {q:.10g}" for q in levels]
    order = [0] if levels is None else levels.argsort()[::-1]
    # Colour tells the groups apart if there are any, and otherwise the curves.
    styles: list[dict[str, Any]] = [
        {"linestyle": _DASHES[k % len(_DASHES)], "color": GREY} if grouped else {"color": colour}
        for k, colour in enumerate(colours(len(names)))
    ]
    with profile.drawing(ax, [values.reshape(len(values), -1) for values in curves], points):
        for group, values in zip(profile.groups, curves, strict=True):
            for k, style in zip(order, styles, strict=True):
                x, (middle, lower, upper) = group.x, values[:, k].T
                colour = group.colour if grouped else style["color"]
                draw_curve(ax, profile, group, middle, False, linewidth=1.8).set(
                    **style | {"color": colour}
                )
                for limit in (lower, upper):
                    draw_curve(ax, profile, group, limit, False, **_LIMIT).set_color(colour)
                if profile.axis.levels is not None:
                    (x, lower), upper = across_categories(profile, group, lower), upper.repeat(3)
                ax.fill_between(x, lower, upper, color=colour, alpha=_PALE, linewidth=0, zorder=1)
    entries: list[tuple[Any, str]] = [
        (Line2D([], [], linewidth=1.8, **style), names[k])
        for k, style in zip(order, styles, strict=True)
    ]
    kind = "simultaneous" if simultaneous else "pointwise"
    colour = profile.key_colour if len(names) == 1 else GREY
    key = Patch(color=colour, alpha=_PALE, linewidth=0), Patch(color=colour, fill=False, **_LIMIT)
    entries.append((key, f"{format_percent(1 - alpha)} confidence, {kind}"))
    profile.legend(ax, entries)
    return ax
