"""The path of a lasso: its slopes, and their cross-validated loss, over the penalty."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .style import BLUE, GREY, PALETTE, add_legend, label_axes, new_panels, wrap_label
from .text import format_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED = 6


def plot_path(
    slopes: pd.DataFrame,
    scores: pd.DataFrame | None,
    chosen: float,
    q: float,
    standardized: bool,
    figure: Figure | None,
) -> Figure:
    """Draw penalties × terms `slopes`, naming those that are largest at the `chosen` penalty."""
    from matplotlib.ticker import LogLocator, NullFormatter

    count = 1 if scores is None else 2
    size = (7.0, 4.4 if scores is None else 2.9)
    figure, axes = new_panels(count, 1, size=size, figure=figure, sharex=True)
    top, slopes = axes[0], slopes.loc[:, slopes.any()]
    sizes = slopes.abs().T
    ranked = sizes.sort_values([chosen, slopes.index[-1]], ascending=False).index
    named, others = ranked[:_MOST_NAMED], ranked[_MOST_NAMED:]
    top.axhline(0, color=GREY, linewidth=0.6)
    lines = [
        top.plot(slopes.index, slopes[name], color=colour, zorder=3 - rank / 10)[0]
        for rank, (name, colour) in enumerate(zip(named, PALETTE, strict=False))
    ]
    labels = [wrap_label(name, 24) for name in named]
    if len(others):
        lines += top.plot(slopes.index, slopes[others], color=GREY, alpha=0.4, linewidth=0.6)[:1]
        labels.append(f"{len(others):,} more")
    marks = [ax.axvline(chosen, color=GREY, linestyle="--", linewidth=1) for ax in axes]
    labels.append(f"penalty {format_number(chosen, 3)}")
    outside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    add_legend(top, [*lines, marks[0]], labels, **outside)
    label_axes(
        top,
        y="Standardised slope" if standardized else "Slope",
        title=f"Lasso path at q = {q:.10g}",
    )
    if scores is not None:
        loss, error = scores["loss"], scores["std_error"]
        band = axes[1].fill_between(
            scores.index, loss - error, loss + error, color=BLUE, alpha=0.2, linewidth=0
        )
        curve = axes[1].plot(scores.index, loss, color=BLUE, marker="o", markersize=3)
        add_legend(axes[1], [*curve, band], ["mean over folds", "± 1 standard error"], **outside)
        label_axes(axes[1], y="Held-out check loss")
    top.set_xscale("log")
    top.invert_xaxis()
    decades = np.ptp(np.log10(slopes.index))
    top.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
    top.xaxis.set_major_formatter("{x:g}")
    top.xaxis.set_minor_formatter(NullFormatter())
    label_axes(axes[-1], x="Penalty")
    return figure
