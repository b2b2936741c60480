"""Plots of the conditional distribution at a few rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import Floats, Seed, as_generator, check_choice, check_count
from ..distributions import Distribution
from ..distributions.sampling import as_distribution
from ..distributions.uniforms import open_uniform
from ..errors import InputError
from .style import GREY, add_legend, add_note, colours, label_axes, new_axes, wrap_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = ("cdf", "quantile", "density", "draws")
MAX_CURVES = 12
# The share of each tail that falls outside the plot.
_TAIL = 0.002
_POINTS = 600
_MAX_STEMS = 150


def plot_distribution(
    distribution: Any,
    labels: Sequence[Any] | None = None,
    *,
    kind: str = "cdf",
    response: Any = "y",
    ax: "Axes | None" = None,
    draws: int = 8,
    rng: Seed = 0,
) -> "Axes":
    """Draw one curve for each row of a distribution.

    Parameters
    ----------
    distribution : Distribution
        At most 12 rows. A scipy distribution or a quantile function is taken too.
    labels : sequence of str, optional
        The legend's entry for each row.
    kind : {"cdf", "quantile", "density", "draws"}
        "density" shows atoms as stems. "draws" shows how simulation works: uniform draws cross to
        the distribution function and drop to their values.
    response : str
        The name of the variable.
    ax : Axes, optional
        Where to draw; by default a new figure.
    draws : int
        The number of uniform draws, for ``kind="draws"``.
    rng : int or Generator
        Their source.

    Returns
    -------
    Axes
    """
    check_choice(kind, "kind", KINDS)
    distribution = as_distribution(distribution)
    names = _names(len(distribution), labels)
    uniforms = open_uniform(as_generator(rng), check_count(draws, "draws") * (kind == "draws"))
    ends = distribution.quantile([uniforms.min(initial=_TAIL), uniforms.max(initial=1 - _TAIL)])
    if not (known := ~np.isnan(ends[:, 0])).all():
        raise InputError(f"There is no distribution to draw for {names[np.argmin(known)]}.")
    low, high = _value_range(distribution, ends, uniforms)
    ax, handles, has_stems, has_curves = new_axes(ax), [], False, False
    for row, colour in enumerate(colours(len(distribution))):
        one = distribution[row]
        if kind == "density":
            nudge = (row - (len(names) - 1) / 2) * min(0.006 * (high - low), 0.6 / len(names))
            stems, curve = _draw_density(ax, one, low, high, colour, nudge)
            has_stems, has_curves = has_stems or stems is not None, has_curves or curve is not None
            handles.append(curve or stems)
            continue
        y, u = _outline(one, low, high)
        handles += ax.plot(*((u, y) if kind == "quantile" else (y, u)), color=colour, linewidth=1.8)
        _draw_paths(ax, uniforms, one.ppf(uniforms), low, colour)
    _finish(ax, kind, response, low, high, has_stems, has_curves)
    if distribution.support_kind == "discrete" and np.all(ends % 1 == 0):
        axis = ax.yaxis if kind == "quantile" else ax.xaxis
        axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if labels is not None or len(names) > 1:
        place = {"density": "best", "quantile": "upper left"}.get(kind, "lower right")
        add_legend(ax, handles, [wrap_label(name, 45) for name in names], loc=place)
    return ax


def _names(count: int, labels: Sequence[Any] | None) -> list[Any]:
    if not 0 < count <= MAX_CURVES:
        raise InputError(f"One plot can show 1 to {MAX_CURVES} rows, not {count:,}. Choose a few.")
    if labels is None:
        return [f"row {row}" for row in range(count)]
    names = [labels] if isinstance(labels, str) else list(labels)
    if len(names) != count:
        raise InputError(f"labels has {len(names)} entries for {count} rows.")
    return names


def _value_range(distribution: Distribution, ends: Floats, uniforms: Floats) -> tuple[float, float]:
    """Return a range that holds the draws and nearly all the mass, but not a very heavy tail."""
    bulk = distribution.quantile([uniforms.min(initial=0.05), uniforms.max(initial=0.95)])
    reach = np.ptp(bulk) or np.inf
    low, high = max(ends.min(), bulk.min() - reach), min(ends.max(), bulk.max() + reach)
    margin = 0.04 * (high - low) or 0.1 * abs(low) or 1.0
    return low - margin, high + margin


def _atoms(one: Distribution, low: float, high: float) -> tuple[Floats, Floats]:
    """Return the values in view that have a visible probability of their own, and their masses."""
    if one.support_kind == "continuous":
        return np.empty(0), np.empty(0)
    values = np.unique(one.ppf(np.linspace(0, 1, 4001)[1:-1]))
    masses = one.pmf(values)
    kept = (values >= low) & (values <= high) & (masses > 1e-7)
    return values[kept], masses[kept]


def _values(one: Distribution, low: float, high: float) -> Floats:
    """Return places that are even along the axis, and others that are even in probability."""
    by_level = one.ppf(np.linspace(0, 1, _POINTS)[1:-1])
    return np.union1d(np.linspace(low, high, _POINTS), np.clip(by_level, low, high))


def _outline(one: Distribution, low: float, high: float) -> tuple[Floats, Floats]:
    """Return the graph of F with its jumps filled in, which is also that of Q."""
    y = np.union1d(_values(one, low, high), _atoms(one, low, high)[0])
    return np.repeat(y, 2), np.column_stack([one.cdf_below(y), one.cdf(y)]).ravel()


def _draw_density(
    ax: "Axes", one: Distribution, low: float, high: float, colour: Any, nudge: float
) -> tuple[Any, Any]:
    """Draw the atoms and the density; return the line of each, or None."""
    values, masses = _atoms(one, low, high)
    stems = curve = None
    if one.support_kind == "discrete" and len(values) > _MAX_STEMS:
        if np.all(values % 1 == 0):
            return ax.plot(values, masses, color=colour, linewidth=1.8)[0], None
        # The equal masses of a large sample say nothing about its shape; a histogram does.
        edges = np.linspace(*one.ppf([_TAIL, 1 - _TAIL]).clip(low, high), 26)
        heights = np.diff(np.r_[one.cdf_below(edges[0]), one.cdf(edges[1:])]) / np.diff(edges)
        outline = np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0]
        return None, ax.plot(*outline, color=colour, linewidth=1.8)[0]
    if len(values):
        # Only whole numbers are sure to lie far enough apart to be set side by side.
        places = values + nudge * np.all(values % 1 == 0)
        ax.vlines(places, 0, masses, color=colour, linewidth=1.3)
        stems = ax.plot(places, masses, "o", color=colour, markersize=3.5)[0]
    if one.support_kind != "discrete":
        y = _values(one, low, high)
        y = y[one.pmf(y) <= 1e-7] if len(values) else y
        curve = ax.plot(y, _density(one, y, high - low), color=colour, linewidth=1.8)[0]
    return stems, curve


def _density(one: Distribution, y: Floats, span: float) -> Floats:
    """Return the density, capped where it has a pole that would flatten the rest of the plot."""
    edges = np.linspace(y[0], y[-1], 101)
    highest = np.max(one.cdf_below(edges[1:]) - one.cdf(edges[:-1])) * 100 / span
    spread = np.ptp(one.ppf([0.25, 0.75])) or np.inf
    return np.minimum(one.pdf(y), 1.5 * max(highest, 1 / spread))


def _draw_paths(ax: "Axes", uniforms: Floats, values: Floats, low: float, colour: Any) -> None:
    for u, value in zip(uniforms, values, strict=True):
        ax.plot([low, value], [u, u], color=GREY, linewidth=0.7, zorder=1)
        ax.plot([value, value], [u, 0], color=colour, linewidth=0.7, zorder=1)
    if len(uniforms):
        marks = {"linestyle": "none", "clip_on": False, "zorder": 3, "markersize": 5}
        ax.plot(np.full(len(uniforms), low), uniforms, marker=">", color=GREY, **marks)  # type: ignore[arg-type]
        ax.plot(values, np.zeros(len(values)), marker="v", color=colour, **marks)  # type: ignore[arg-type]


def _finish(
    ax: "Axes", kind: str, response: Any, low: float, high: float, stems: bool, curves: bool
) -> None:
    if kind == "quantile":
        ax.set(xlim=(-0.01, 1.01), ylim=(low, high))
        label_axes(ax, "Quantile level", response)
        return
    ax.set_xlim(low, high)
    if kind == "density":
        ax.set_ylim(bottom=0)
        both = "Density (lines) and probability (stems)"
        label_axes(
            ax, response, both if stems and curves else "Probability" if stems else "Density"
        )
        return
    ax.set_ylim(0 if kind == "draws" else -0.02, 1.02)
    label_axes(ax, response, "Uniform draw" if kind == "draws" else "Cumulative probability")
    if kind == "draws":
        add_note(
            ax, "Each uniform draw crosses to the distribution function and drops to its value."
        )
