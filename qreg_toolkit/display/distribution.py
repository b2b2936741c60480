"""Plots of the conditional distribution at a few rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import Floats, Seed, as_generator, check_choice, check_count
from ..distributions import Distribution, Empirical, Mixture
from ..distributions.sampling import as_distribution
from ..distributions.uniforms import open_uniform
from ..errors import InputError
from .style import (
    GREY,
    add_legend,
    add_note,
    colours,
    fixed_generator,
    label_axes,
    new_axes,
    wrap_label,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = ("cdf", "quantile", "density", "draws")
MAX_CURVES = 12
# The share of each tail that falls outside the plot.
_TAIL = 0.002
_POINTS = 600
# A mixture of more than so many components is drawn through fewer points, placed by some draws.
_MANY_COMPONENTS, _FEW_POINTS, _GUIDING_DRAWS = 100, 100, 10_000
_MAX_STEMS = 25
# Counts are drawn as stems while the axis spans at most this many.
_MAX_COUNTS = 60
# A density that changes direction more often than this is noise around a curve.
_MAX_TURNS = 12
_LINE: dict[str, Any] = {"linewidth": 1.8}


class _Row:
    """One curve: `guide` says where to look, and `law` gives every height that is drawn.

    They differ for a marginal, in which each probability is a sum over all the rows of the data,
    and each quantile takes up to 64 of those.
    """

    def __init__(self, law: Distribution, colour: Any) -> None:
        self.law, self.guide, self.points, self.colour = law, law, _POINTS, colour
        if isinstance(law, Mixture) and len(law.components) > _MANY_COMPONENTS:
            rows = fixed_generator().choice(len(law.components), _GUIDING_DRAWS, p=law.weights[0])
            draws = law.components[rows].ppf((np.arange(len(rows)) + 0.5) / len(rows))
            if np.isfinite(draws).all():
                self.guide, self.points = Empirical(draws), _FEW_POINTS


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
    rows = list(map(_Row, distribution, colours(len(names))))
    ends = _ends(rows, _TAIL, uniforms)
    if not (known := ~np.isnan(ends[:, 0])).all():
        raise InputError(f"There is no distribution to draw for {names[np.argmin(known)]}.")
    low, high = _value_range(ends, _ends(rows, 0.05, uniforms))
    ax = new_axes(ax)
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


def _ends(rows: list[_Row], tail: float, uniforms: Floats) -> Floats:
    """Return the limits of each row without its tails, but with the draws."""
    levels = [uniforms.min(initial=tail), uniforms.max(initial=1 - tail)]
    return np.array([row.guide.ppf(levels) for row in rows])


def _value_range(ends: Floats, bulk: Floats) -> tuple[float, float]:
    """Return a range that holds the draws and nearly all the mass, but not a very heavy tail."""
    reach = np.ptp(bulk) or np.inf
    low, high = max(ends.min(), bulk.min() - reach), min(ends.max(), bulk.max() + reach)
    margin = 0.04 * (high - low) or 0.1 * abs(low) or 1.0
    return low - margin, high + margin


def _atoms(row: _Row, low: float, high: float, least: float = 1e-7) -> Floats:
    """Return the values in view whose own probability is above `least`."""
    if row.law.support_kind == "continuous":
        return np.empty(0)
    values = np.unique(row.guide.ppf(np.linspace(0, 1, 4001)[1:-1]))
    # Values that only rounding parts are one atom.
    values = values[np.r_[True, np.diff(row.guide.cdf(values)) > 1e-9]]
    return values[(values >= low) & (values <= high) & (row.guide.pmf(values) > least)]


def _values(row: _Row, low: float, high: float) -> Floats:
    """Return places that are even along the axis, and others that are even in probability."""
    by_level = row.guide.ppf(np.linspace(0, 1, row.points)[1:-1])
    return np.union1d(np.linspace(low, high, row.points), np.clip(by_level, low, high))


def _outline(row: _Row, low: float, high: float) -> tuple[Floats, Floats]:
    """Return the graph of F with its jumps filled in, which is also that of Q."""
    atoms = _atoms(row, low, high, 0.1 / row.points)
    y = np.union1d(_values(row, low, high), atoms)
    feet = np.searchsorted(y, atoms)
    return np.insert(y, feet, atoms), np.insert(row.law.cdf(y), feet, row.law.cdf_below(atoms))


def _draw_quantiles(
    ax: Axes, rows: list[_Row], low: float, high: float, response: Any
) -> list[Any]:
    handles = []
    for row in rows:
        y, u = _outline(row, *row.guide.ppf([_TAIL, 1 - _TAIL]).clip(low, high))
        handles += ax.plot(u, y, color=row.colour, **_LINE)
    ax.set(xlim=(-0.01, 1.01), ylim=(low, high))
    label_axes(ax, "Quantile level", response)
    return handles


def _draw_cdfs(
    ax: Axes, rows: list[_Row], low: float, high: float, response: Any, uniforms: Floats
) -> list[Any]:
    handles = [ax.plot(*_outline(row, low, high), color=row.colour, **_LINE)[0] for row in rows]
    ax.set(xlim=(low, high), ylim=(0 if len(uniforms) else -0.02, 1.02))
    label_axes(ax, response, "Uniform draw" if len(uniforms) else "Cumulative probability")
    if not len(uniforms):
        return handles
    marks: dict[str, Any] = {"linestyle": "none", "clip_on": False, "zorder": 3, "markersize": 5}
    for row in rows:
        values, colour = row.law.ppf(uniforms), row.colour
        ax.hlines(uniforms, low, values, color=GREY, linewidth=0.7, zorder=1)
        ax.vlines(values, 0, uniforms, color=colour, linewidth=0.7, zorder=1)
        ax.plot(np.full(len(uniforms), low), uniforms, marker=">", color=GREY, **marks)
        ax.plot(values, np.zeros(len(values)), marker="v", color=colour, **marks)
    add_note(ax, "Each uniform draw crosses to the distribution function and drops to its value.")
    return handles


def _draw_densities(
    ax: Axes, rows: list[_Row], low: float, high: float, response: Any
) -> list[Any]:
    discrete = rows[0].law.support_kind == "discrete"
    # Beside a density only the large atoms stand out; the others, from ties, go into the curve.
    atoms = [_atoms(row, low, high, 1e-7 if discrete else 0.04) for row in rows]
    whole = all(np.allclose(values, np.round(values), rtol=0) for values in atoms)
    as_stems = max(map(len, atoms)) <= _MAX_STEMS or (whole and high - low <= _MAX_COUNTS)
    handles, shown = [], set()
    for number, row in enumerate(rows):
        values, masses, colour = np.empty(0), np.empty(0), row.colour
        if as_stems and len(atoms[number]):
            values, masses = atoms[number], row.law.pmf(atoms[number])
            # Only whole numbers are sure to lie far enough apart to be set side by side.
            gap = whole * min(0.012 * (high - low), 0.6 / len(rows))
            places = values + gap * (number - (len(rows) - 1) / 2)
            ax.vlines(places, 0, masses, color=colour, linewidth=1.3)
            (line,) = ax.plot(places, masses, "o", color=colour, markersize=3.5)
            shown.add("stems")
        if not (discrete and as_stems):
            y, height, smoothed = _curve(row, low, high, values, masses)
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
    row: _Row, low: float, high: float, stems: Floats, masses: Floats
) -> tuple[Floats, Floats, bool]:
    """Return the curve of all that the stems do not show, and whether it had to be smoothed."""
    y, guide = _values(row, low, high), row.guide
    if row.law.support_kind == "discrete":
        if np.any(_atoms(row, low, high) % 1):
            return *_smoothed(row, low, high, stems, masses), True
        y = np.unique(np.round(y[(y >= guide.ppf(0)) & (y <= guide.ppf(1))]))
    else:
        # A density can jump where the support ends, and must not slope up from beyond it.
        beyond = np.hstack(row.law._ready()._support()) + (high - low) * np.array([-1e-6, 1e-6])
        y = np.union1d(y, beyond.clip(low, high))
    y = y[~np.isin(y, stems)]
    height = np.exp(row.law.log_likelihood(y))
    with np.errstate(invalid="ignore"):
        steps = np.diff(height)
    directions = np.sign(steps[np.abs(steps) > 1e-5 * np.max(height[height < np.inf], initial=0)])
    if np.count_nonzero(np.diff(directions)) > _MAX_TURNS:
        return *_smoothed(row, low, high, stems, masses), True
    # A pole is cut short, so that it does not flatten the rest of the plot.
    spread = np.ptp(guide.ppf([0.25, 0.75])) or np.inf
    edges = np.linspace(low, high, 101)
    highest = np.max(guide.cdf_below(edges[1:]) - guide.cdf(edges[:-1])) / (edges[1] - edges[0])
    return y, np.minimum(height, 1.5 * max(highest, 1 / spread)), False


def _smoothed(
    row: _Row, low: float, high: float, stems: Floats, masses: Floats
) -> tuple[Floats, Floats]:
    """Return the density blurred by a normal kernel, which is reflected at the support's ends."""
    from scipy.ndimage import gaussian_filter1d

    law = row.law
    first, last = np.hstack(law._ready()._support()).clip(low, high)
    if law.support_kind == "discrete":
        # The extremes of a sample are not bounds, though 0 is one for positive values.
        first, last = (max(low, 0) if first >= 0 else low), high
    edges = np.linspace(first, last, row.points)
    levels = np.r_[law.cdf_below(first), law.cdf(edges[1:])]
    # The level tells which stems an edge has passed; its value may be a rounding error short.
    levels -= (levels[:, None] > law.cdf(stems) - masses / 2) @ masses
    step, width = edges[1] - edges[0], 0.09 * np.ptp(row.guide.ppf([0.1, 0.9]))
    height = gaussian_filter1d(np.diff(levels) / step, max(width / step, 1), mode="reflect")
    return edges[1:] - step / 2, height
