"""The look that all plots share. Nothing here changes matplotlib's global settings."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import Integers
from ..errors import InputError
from .text import escape_plot, format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart; grey replaces their yellow.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE, VERMILION = PALETTE[:2]
INK, GREY, PALE = "#333333", "#666666", "#DDDDDD"
MARKERS = "os^Dv<>P"
MAX_POINTS, MAX_TICKS, MAX_PANELS = 5000, 40, 48


def colours(count: int) -> list[Any]:
    """Return `count` colours: the palette while it lasts, else steps along viridis."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    from matplotlib import colormaps

    return list(map(tuple, colormaps["viridis"](np.linspace(0, 0.9, count))))


def new_axes(ax: Axes | None = None, *, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """Return the caller's axes as they are, or styled axes in a new figure of `size` inches."""
    from matplotlib.axes import Axes

    if ax is None:
        return new_panels(1, size=size)[1][0]
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax


def new_figure(figure: Figure | None, size: tuple[float, float]) -> Figure:
    """Return the caller's figure, or a new one of `size` inches."""
    if figure is not None:
        return figure
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, layout="constrained")


def panel_columns(count: int, what: str) -> int:
    """Return how many panels stand side by side, when there is one for each of `count` terms."""
    if count > MAX_PANELS:
        raise InputError(
            f"{count} {what} are too many for one figure, which holds {MAX_PANELS}. Choose some "
            "with terms=."
        )
    return 2 if count == 4 else min(count, 3) if count <= 9 else 4


def new_panels(
    count: int,
    columns: int = 3,
    *,
    size: tuple[float, float] = (4.0, 3.2),
    figure: Figure | None = None,
    **sharing: Any,
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` styled axes, each of `size` inches, in rows of `columns`.

    `sharing` takes ``sharex`` and ``sharey``. Give an empty `figure` to keep pyplot out of it.
    """
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(figure, (size[0] * columns, size[1] * rows))
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return figure, [style_axes(ax) for ax in axes[:count]]


def style_axes(ax: Axes) -> Axes:
    """Give axes two light spines and the palette."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize="small")
    ax.set_prop_cycle(color=PALETTE)
    return ax


def label_axes(ax: Axes, x: Any = None, y: Any = None, title: Any = None) -> None:
    """Set the labels that are given, as literal text wrapped to the size of the axes."""
    if x is not None:
        ax.set_xlabel(wrap_label(x, characters_across(ax)))
    if y is not None:
        ax.set_ylabel(wrap_label(y, characters_across(ax, upright=True)))
    if title is not None:
        ax.set_title(wrap_label(title, characters_across(ax)), loc="left", fontsize="medium")


def mark_categories(ax: Axes, levels: Sequence[Any]) -> int:
    """Label the levels that stand at 0, 1, 2, ..., and return the step between those labelled."""
    places = range(0, len(levels), -(-len(levels) // MAX_TICKS))
    labels = [format_value(levels[place], 10) for place in places]
    crowded = (max(map(len, labels)) + 1) * len(labels) > characters_across(ax)
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, list(map(escape_plot, labels)), **(slant if crowded else {}))
    return places.step


def round_ticks(*, integer: bool = True) -> Any:
    """Return a locator of ticks at multiples of 1, 2 or 5."""
    from matplotlib.ticker import MaxNLocator

    return MaxNLocator("auto", steps=[1, 2, 5, 10], integer=integer)


def characters_across(ax: Axes, *, upright: bool = False) -> int:
    """Return roughly how many characters of a label fit along the axes."""
    from matplotlib import rcParams

    points = 72 * (ax.bbox.height if upright else ax.bbox.width) / ax.figure.dpi
    return max(20, int(points / (0.52 * rcParams["font.size"])))


def wrap_label(text: Any, width: int) -> str:
    """Return literal text for a plot, in lines of at most `width` characters."""
    return escape_plot("\n".join(textwrap.fill(line, width) for line in str(text).split("\n")))


def add_legend(ax: Axes, *entries: Any, **options: Any) -> Any:
    """Draw a quiet legend. Labels and titles that hold users' text need `escape_plot` first."""
    defaults = {"fontsize": "small", "title_fontsize": "small", "alignment": "left", "loc": "best"}
    return ax.legend(*entries, **{**defaults, "edgecolor": "none", "framealpha": 0.8, **options})


def add_figure_legend(figure: Any, handles: Any, labels: Any, columns: int) -> None:
    """Draw one legend under all the panels."""
    place = "outside lower center" if figure.get_layout_engine() else "lower center"
    figure.legend(handles, labels, loc=place, ncols=columns, frameon=False, fontsize="small")


def add_note(ax: Axes, text: str) -> None:
    """Add small print under the axes, or in their corner if no layout engine will make room."""
    if not text:
        return
    lines = wrap_label(text, int(1.2 * characters_across(ax)))
    for earlier in ax.texts:
        if earlier.get_gid() == "note":
            if lines not in earlier.get_text():
                earlier.set_text(f"{earlier.get_text()}\n{lines}")
            return
    place: dict[str, Any] = {"xy": (0, 0), "xytext": (0, -5), "va": "top"}
    place["xycoords"] = ("axes fraction", ax.xaxis.label)
    if ax.figure.get_layout_engine() is None:
        place = {"xy": (1, 0), "xytext": (-4, 4), "va": "bottom", "xycoords": "axes fraction"}
        place |= {"ha": "right", "bbox": {"color": "white", "alpha": 0.7, "pad": 1}}
    ax.annotate(
        lines,
        textcoords="offset points",
        annotation_clip=False,
        fontsize="small",
        color=GREY,
        gid="note",
        **place,
    )


def fixed_generator() -> np.random.Generator:
    """Return the same random stream each time, and not one that users simulate their data from."""
    return np.random.default_rng(0x9E3779B9)


def thin(n_rows: int, limit: int = MAX_POINTS) -> Integers:
    """Return the sorted positions of at most `limit` rows: a random sample, the same each time."""
    if n_rows <= limit:
        return np.arange(n_rows)
    return np.sort(fixed_generator().choice(n_rows, limit, replace=False))


def point_style(n_points: int) -> dict[str, Any]:
    """Return ``scatter`` options under which this many points stay readable."""
    crowding = max(1.0, n_points / 200) ** 0.35
    return {"s": 14 / crowding, "alpha": 0.6 / crowding**0.7, "linewidths": 0}
