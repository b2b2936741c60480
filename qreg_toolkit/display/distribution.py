"""Plots of the conditional distribution at a few rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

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
_MAX_STEMS = 25
# Counts are drawn as stems while the axis spans at most this many.
_MAX_COUNTS = 60
# A density that changes direction more often than this is noise around a curve.
_MAX_TURNS = 12
_LINE: dict[str, Any] = {"linewidth": 1.8}
_Rows: TypeAlias = list[tuple[Distribution, Any]]


def plot_distribution(
    distribution: Any,
    labels: Sequence[Any] | None = None,
    *,
    kind: str = "cdf",
    response: Any = "y",
    ax: Axes | None = None,
    draws: int = 8,
    rng: Seed = 0,
) -> Axes:
    """Draw one curve for each row of a distribution.

    Parameters
    ----------
    distribution : Distribution
        At most 12 rows. A scipy distribution or a quantile function is taken too.
    labels : sequence of str, optional
        The legend's entry for each row.
    kind : {"cdf", "quantile", "density", "draws"}
        "density" shows atoms as stems, and smooths a sample or a grid of quantiles. "draws" shows
        how simulation works: uniform draws cross to the distribution function and drop to their
        values.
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
    ax, rows = new_axes(ax), list(zip(distribution, colours(len(names)), strict=True))
    if kind == "density":
        handles = _draw_densities(ax, rows, low, high, response)
    elif kind == "quantile":
        handles = _draw_quantiles(ax, rows, low, high, response)
    else:
        handles = _draw_cdfs(ax, rows, low, high, response, uniforms)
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
    # Values that only rounding parts are one atom.
    values = values[np.r_[True, np.diff(one.cdf(values)) > 1e-9]]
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


def _draw_quantiles(ax: Axes, rows: _Rows, low: float, high: float, response: Any) -> list[Any]:
    handles = []
    for one, colour in rows:
        y, u = _outline(one, *one.ppf([_TAIL, 1 - _TAIL]).clip(low, high))
        handles += ax.plot(u, y, color=colour, **_LINE)
    ax.set(xlim=(-0.01, 1.01), ylim=(low, high))
    label_axes(ax, "Quantile level", response)
    return handles


def _draw_cdfs(
    ax: Axes, rows: _Rows, low: float, high: float, response: Any, uniforms: Floats
) -> list[Any]:
    handles = [ax.plot(*_outline(one, low, high), color=c, **_LINE)[0] for one, c in rows]
    ax.set(xlim=(low, high), ylim=(0 if len(uniforms) else -0.02, 1.02))
    label_axes(ax, response, "Uniform draw" if len(uniforms) else "Cumulative probability")
    if not len(uniforms):
        return handles
    marks: dict[str, Any] = {"linestyle": "none", "clip_on": False, "zorder": 3, "markersize": 5}
    for one, colour in rows:
        values = one.ppf(uniforms)
        ax.hlines(uniforms, low, values, color=GREY, linewidth=0.7, zorder=1)
        ax.vlines(values, 0, uniforms, color=colour, linewidth=0.7, zorder=1)
        ax.plot(np.full(len(uniforms), low), uniforms, marker=">", color=GREY, **marks)
        ax.plot(values, np.zeros(len(values)), marker="v", color=colour, **marks)
    add_note(ax, "Each uniform draw crosses to the distribution function and drops to its value.")
    return handles


def _draw_densities(ax: Axes, rows: _Rows, low: float, high: float, response: Any) -> list[Any]:
    atoms = [_atoms(one, low, high) for one, _ in rows]
    whole = all(np.allclose(values, np.round(values), rtol=0) for values, _ in atoms)
    few = max(len(values) for values, _ in atoms) <= _MAX_STEMS
    discrete = rows[0][0].support_kind == "discrete"
    as_stems = few or (whole and high - low <= _MAX_COUNTS)
    handles, shown = [], set()
    for number, ((one, colour), (values, masses)) in enumerate(zip(rows, atoms, strict=True)):
        if not as_stems or not discrete:
            # Only the large atoms stand out; the others, from ties, go into the curve.
            values, masses = (a[masses > (np.inf if discrete else 0.04)] for a in (values, masses))
        if len(values):
            # Only whole numbers are sure to lie far enough apart to be set side by side.
            gap = whole * min(0.012 * (high - low), 0.6 / len(rows))
            places = values + gap * (number - (len(rows) - 1) / 2)
            ax.vlines(places, 0, masses, color=colour, linewidth=1.3)
            (line,) = ax.plot(places, masses, "o", color=colour, markersize=3.5)
            shown.add("stems")
        if not (discrete and as_stems):
            y, height, smoothed = _curve(one, low, high, values, masses)
            (line,) = ax.plot(y, height, color=colour, **_LINE)
            shown.add("smoothed" if smoothed else "exact")
        handles.append(line)
    ax.set(xlim=(low, high), ylim=(0, None))
    only_masses = shown == {"stems"} or (discrete and "smoothed" not in shown)
    label_axes(ax, response, "Probability" if only_masses else "Density")
    notes = {"smoothed": "Densities are smoothed.", "stems": "Stems show probabilities."}
    if not only_masses and (said := [notes[name] for name in notes if name in shown]):
        add_note(ax, " ".join(said))
    return handles


def _curve(
    one: Distribution, low: float, high: float, stems: Floats, masses: Floats
) -> tuple[Floats, Floats, bool]:
    """Return the curve of all that the stems do not show, and whether it had to be smoothed."""
    y = _values(one, low, high)
    if one.support_kind == "discrete":
        if np.any(_atoms(one, low, high)[0] % 1):
            return *_smoothed(one, low, high, stems, masses), True
        y = np.unique(np.round(y[(y >= one.ppf(0)) & (y <= one.ppf(1))]))
    y = y[~np.isin(y, stems)]
    height = np.exp(one.log_likelihood(y))
    with np.errstate(invalid="ignore"):
        steps = np.diff(height)
    directions = np.sign(steps[np.abs(steps) > 1e-5 * np.max(height[height < np.inf], initial=0)])
    if np.count_nonzero(np.diff(directions)) > _MAX_TURNS:
        return *_smoothed(one, low, high, stems, masses), True
    # A pole is cut short, so that it does not flatten the rest of the plot.
    spread = np.ptp(one.ppf([0.25, 0.75])) or np.inf
    edges = np.linspace(low, high, 101)
    highest = np.max(one.cdf_below(edges[1:]) - one.cdf(edges[:-1])) / (edges[1] - edges[0])
    return y, np.minimum(height, 1.5 * max(highest, 1 / spread)), False


def _smoothed(
    one: Distribution, low: float, high: float, stems: Floats, masses: Floats
) -> tuple[Floats, Floats]:
    """Return the density blurred by a normal kernel, which is reflected at the support's ends."""
    from scipy.ndimage import gaussian_filter1d

    first, last = one.ppf([0, 1]).clip(low, high)
    if one.support_kind == "discrete":
        # The extremes of a sample are not bounds, though 0 is one for positive values.
        first, last = (max(low, 0) if first >= 0 else low), high
    edges = np.linspace(first, last, _POINTS)
    levels = np.r_[one.cdf_below(first), one.cdf(edges[1:]) - (edges[1:, None] >= stems) @ masses]
    step, width = edges[1] - edges[0], 0.09 * np.ptp(one.ppf([0.1, 0.9]))
    height = gaussian_filter1d(np.diff(levels) / step, max(width / step, 1), mode="reflect")
    return edges[1:] - step / 2, height
