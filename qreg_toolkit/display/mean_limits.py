"""A fitted mean along a predictor, between its confidence limits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..design import Sample
from .profile import Profile, draw_curve
from .style import new_axes
from .text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
