"""Centile charts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..arguments import Floats
from .profile import Profile, draw_curve
from .style import INK, add_note, characters_across
from .text import escape_plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_centiles(
    ax: Axes,
    profile: Profile,
    levels: Floats,
    curves: list[Floats],
    shares: Floats,
    *,
    steps: bool,
    points: bool,
) -> None:
    """Draw each group's curves, and label those of the first with the share of data below."""
    with profile.drawing(ax, curves, points):
        for group, values in zip(profile.groups, curves, strict=True):
            for level, y in zip(levels, values.T, strict=True):
                width = 2.0 if level == 0.5 else 1.1
                dashes = "--" if abs(level - 0.5) > 0.45 else "-"
                draw_curve(ax, profile, group, y, steps, linewidth=width, linestyle=dashes)
    if profile.by is not None:
        add_note(ax, "The shares are of all groups together.")
        profile.legend(ax)
    below = "at or below" if steps else "below"
    labels = [
        f"{ordinal(level)} ({share:.1%} {below})"
        for level, share in zip(levels, shares, strict=True)
    ]
    # The labels go to the group that reaches furthest right.
    number = int(np.argmax([group.x[-1] for group in profile.groups]))
    group, values = profile.groups[number], curves[number]
    drawn = np.flatnonzero(np.isfinite(values).all(axis=1))
    if len(drawn):
        edge = profile.width / 2 * (profile.axis.levels is not None)
        _label_ends(ax, group.x[drawn[-1]] + edge, values[drawn[-1]], labels)


def ordinal(level: float) -> str:
    """Name a level as a centile: 0.03 is "3rd"."""
    text = f"{100 * level:.10g}"
    ending = {"1": "st", "2": "nd", "3": "rd"}.get(text[-1], "th")
    return text + ("th" if text[-2:-1] == "1" else ending)


def _label_ends(ax: Axes, x: float, ends: Floats, labels: list[str]) -> None:
    """Write the labels beside the axes, each as near its curve as the others allow."""
    from matplotlib import rcParams

    low, high = ax.get_ylim()
    ends = np.clip(ends, low, high)
    gap = 1.15 * rcParams["font.size"] * ax.figure.dpi / 72 / ax.bbox.height
    stack = gap * np.arange(len(ends))
    wanted = (ends - low) / (high - low) - stack
    # Halfway between pushing crowded labels up and pushing them down.
    heights = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    heights = np.clip(heights, 0, 1 - stack[-1]) + stack
    start = 1.0
    if ax.figure.get_layout_engine() is None:
        # Nothing will make room beside the axes, so the labels go inside them.
        start = max(0.5, 1 - 0.95 * max(map(len, labels)) / characters_across(ax))
        right = (ax.transScale + ax.transLimits).inverted().transform((1 / start, 0))[0]
        ax.set_xlim(right=right)
    leader = {"arrowstyle": "-", "color": "#AAAAAA", "linewidth": 0.6, "relpos": (0, 0.5)}
    for end, height, label in zip(ends, heights, labels, strict=True):
        ax.annotate(
            escape_plot(label),
            (x, end),
            (start, low + height * (high - low)),
            textcoords=("axes fraction", "data"),
            arrowprops={**leader, "patchA": None},
            va="center",
            fontsize="small",
            color=INK,
        )
