"""Bands of outcomes along a predictor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arguments import Floats, band_levels, check_probabilities
from .profile import Group, Profile, across_categories, draw_curve
from .style import new_axes
from .text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Predict = Callable[[pd.DataFrame], Any]


def plot_bands(
    source: Any,
    x: Any = None,
    *,
    coverage: ArrayLike = 0.9,
    at: Mapping[str, Any] | None = None,
    by: Any = None,
    ax: Axes | None = None,
    points: bool = True,
    steps: bool = False,
    median: Predict | None = None,
    probability: Predict | None = None,
) -> Axes:
    """Draw the bands of anything that has ``sample`` and ``predict_interval``.

    Parameters
    ----------
    source : object
        If it has ``predict_quantiles`` too, the bands and the median come from one call of that,
        so that they cannot cross.
    x, coverage, at, by, ax, points
        As for `Results.plot_bands`.
    steps : bool
        Draw steps, as suits a count.
    median : callable, optional
        Gives the median for each row of a frame, where `source` cannot.
    probability : callable, optional
        Gives the chance that a binary response is 1, which is drawn in place of the median.
    """
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    coverages = np.unique(check_probabilities(coverage, "coverage"))[::-1]
    profile = Profile(source.sample, x, at, by, grid_size=600 if steps else 240)
    curves = profile.evaluate(lambda frame: _limits(source, frame, coverages, median, probability))
    ax = new_axes(ax)
    # Layers add up, so that the innermost band of a fan is about as dark however many there are.
    darkest = (0.25 if len(coverages) == 1 else 0.55) / len(curves) ** 0.4
    opacity = 1 - (1 - darkest) ** (1 / len(coverages))
    with profile.drawing(ax, curves, points):
        for group, values in zip(profile.groups, curves, strict=True):
            for outer in range(len(coverages)):
                _fill(ax, profile, group, values[:, [outer, -1 - outer]], steps, opacity)
            middle = values[:, len(coverages)]
            draw_curve(ax, profile, group, middle, steps and not probability, linewidth=1.8)
    colour = profile.key_colour
    entries: list[tuple[Any, str]] = []
    if any(np.isfinite(values[:, len(coverages)]).any() for values in curves):
        line = Line2D([], [], color=colour, linewidth=1.8)
        entries.append((line, "Probability" if probability else "Median"))
    for layers, share in reversed(list(enumerate(coverages, 1))):
        patch = Patch(color=colour, alpha=1 - (1 - opacity) ** layers, linewidth=0)
        entries.append((patch, f"{format_percent(share)} band"))
    if probability:
        ax.set_yticks(np.linspace(0, 1, 5))
    profile.legend(ax, entries)
    return ax


def _limits(
    source: Any,
    frame: pd.DataFrame,
    coverages: Floats,
    median: Predict | None,
    probability: Predict | None,
) -> Floats:
    """Return columns from the lowest limit up to the highest, with the centre line in between."""
    centre = probability or median
    if hasattr(source, "predict_quantiles"):
        lower, upper = np.transpose([band_levels(share) for share in coverages])
        limits = np.array(source.predict_quantiles(frame, [*lower, 0.5, *upper[::-1]]))
    else:
        limits = np.full((len(frame), 2 * len(coverages) + 1), np.nan)
        for outer, share in enumerate(coverages.tolist()):
            limits[:, [outer, -1 - outer]] = source.predict_interval(frame, coverage=share)
    if centre:
        limits[:, len(coverages)] = np.ravel(centre(frame))
    return limits


def _fill(
    ax: Axes, profile: Profile, group: Group, limits: Floats, steps: bool, opacity: float
) -> None:
    # An unbounded side is drawn to far beyond the axes; matplotlib would leave a gap.
    scale = np.concatenate([profile.sample.rows.y, limits[np.isfinite(limits)]])
    far = 10 * np.ptp(scale)
    lower, upper = np.clip(limits, scale.min() - far, scale.max() + far).T
    x = group.x
    step: Any = "mid" if steps else None
    if profile.axis.levels is not None:
        x, lower = across_categories(profile, group, lower)
        upper, step = np.repeat(upper, 3), None
    ax.fill_between(
        x, lower, upper, step=step, color=group.colour, alpha=opacity, linewidth=0, zorder=1
    )
