"""A variance function over the squared residuals."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arguments import Floats
from ..design import Sample
from .profile import Profile, draw_curve
from .style import INK, label_axes, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_variance(
    sample: Sample,
    squares: Floats,
    predict: Callable[[pd.DataFrame], Any],
    x: Any,
    at: Mapping[str, Any] | None,
    by: Any,
    ax: Axes | None,
    label: str = "Variance",
) -> Axes:
    """Draw ``predict`` along a predictor, over one squared residual for each fitted row."""
    from matplotlib.lines import Line2D

    profile = Profile(sample, x, at, by)
    curves = profile.evaluate(predict)
    ax = new_axes(ax)
    with profile.drawing(ax, curves, True, squares):
        for group, values in zip(profile.groups, curves, strict=True):
            draw_curve(ax, profile, group, values, False, linewidth=1.8)
    _root_scale(ax, ax.dataLim.y1)
    label_axes(ax, y=f"Variance of {sample.response.name} (root scale)")
    line = Line2D([], [], color=profile.key_colour, linewidth=1.8)
    point = Line2D([], [], color=INK, marker="o", markersize=3.5, alpha=0.6, linestyle="")
    profile.legend(ax, [(line, label), (point, "Squared residual")])
    return ax


def _root_scale(ax: Axes, highest: float) -> None:
    """Spread out the many small squares, with ticks at the squares of round numbers."""
    from matplotlib.ticker import FixedLocator, MaxNLocator

    ax.set_yscale("function", functions=(_signed_root, _signed_square))
    roots = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, np.sqrt(highest))
    ax.yaxis.set_major_locator(FixedLocator([root**2 for root in roots]))
    ax.yaxis.set_major_formatter(lambda value, _: f"{value:,.8g}")
    ax.set_ylim(-highest * 0.02**2, highest * 1.04**2)


def _signed_root(values: Floats) -> Floats:
    return np.sign(values) * np.sqrt(np.abs(values))


def _signed_square(values: Floats) -> Floats:
    return values * np.abs(values)
