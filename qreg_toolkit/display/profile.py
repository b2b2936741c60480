"""A fit seen along one predictor: the rows to predict at, and the data to show behind them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arguments import Booleans, Floats
from ..design import Sample
from ..errors import InputError
from .predictor_axis import (
    PredictorAxis,
    check_column,
    is_category,
    size_columns,
    varying_predictors,
)
from .style import (
    GREY,
    INK,
    MARKERS,
    add_legend,
    add_note,
    colours,
    label_axes,
    point_style,
    round_ticks,
    thin,
    wrap_label,
)
from .text import format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GROUPS = 12
MAX_STATED = 8
# The share of the room of a category that its boxes take.
CATEGORY_WIDTH = 0.7


@dataclass(frozen=True)
class Group:
    """One curve or band: `frame` holds the rows to predict at, and `x` their places."""

    label: str
    colour: Any
    members: Booleans
    frame: pd.DataFrame
    x: Floats
    shift: float


class Profile:
    """The part of a plot along a predictor that does not depend on what the model predicts.

    Attributes
    ----------
    axis : PredictorAxis
    groups : list of Group
        One for each value of `by`, or one in all.
    held : dict
        The value of every other column that predictions need.
    """

    def __init__(
        self, sample: Sample, x: Any, at: Mapping[str, Any] | None, by: Any, grid_size: int = 240
    ) -> None:
        if at is not None and not hasattr(at, "keys"):
            raise InputError(f"at must map columns to values, as in {{'age': 40}}, not {at!r}.")
        at = {} if at is None else dict(at)
        for name in at:
            check_column(sample, name, "at")
        self.sample = sample
        self.by = None if by is None else check_column(sample, by, "by")
        self.axis = axis = PredictorAxis(sample, x, other_than=(by, *at))
        if by is not None and by == axis.name:
            raise InputError(f"x and by are both {by!r}. Give two different columns.")
        if axis.name in at:
            raise InputError(f"{axis.name!r} runs along the axis, so at cannot hold it fixed.")
        memberships = _memberships(sample, by, at.pop(by, None))
        for name, value in at.items():
            if np.ndim(value):
                raise InputError(f"at takes one value for {name!r}; for several, add by={name!r}.")
        typical = sample.typical(at)
        self.held = {name: typical[name] for name in typical if name not in (axis.name, by)}
        self.width = CATEGORY_WIDTH / len(memberships)
        self.groups = []
        along = sample.frame[[] if axis.name is None else [axis.name]]
        for number, colour in enumerate(colours(len(memberships))):
            value, members = memberships[number]
            # Each group's curve stays within that group's own data.
            grid = axis.grid(along[members] if members.any() else along, grid_size)
            if len(grid) == 1 and axis.levels is None:
                grid = axis.grid(along, grid_size)
            fixed = self.held if by is None else {**self.held, by: value}
            frame = pd.DataFrame({**grid, **fixed}, index=grid.index)
            frame = frame[[name for name in typical if name in frame]]
            shift = (number - (len(memberships) - 1) / 2) * self.width * (axis.levels is not None)
            places = axis.positions(grid) + shift
            label = describe({by: value})
            self.groups.append(Group(label, colour, members, frame, places, shift))

    def evaluate(self, predict: Callable[[pd.DataFrame], Any]) -> list[Floats]:
        """Return each group's predictions, found in one call."""
        frames = [group.frame for group in self.groups]
        values = np.asarray(predict(pd.concat(frames, ignore_index=True)), dtype=float)
        return np.split(values, np.cumsum([len(frame) for frame in frames[:-1]], dtype=int))

    @contextmanager
    def drawing(
        self, ax: Axes, curves: list[Floats], points: bool, y: Floats | None = None
    ) -> Iterator[None]:
        """Draw the points, let the caller draw `curves`, then set limits, labels and the note.

        The points are the responses, unless `y` gives another value for each fitted row.
        """

        earlier = ax.dataLim.intervaly.copy()
        y = np.asarray(self.sample.rows.y if y is None else y)
        add_note(ax, held_note(self.sample, self.held))
        notes = []
        self.axis.label(ax)
        shown = self._draw_points(ax, y) if points else np.empty(0)
        yield
        low, high = _vertical_range(shown, np.concatenate(curves))
        if low <= high:
            # Changing the data limits, not the view, lets axes that share a scale agree on it.
            ax.dataLim.intervaly = min(low, earlier[0]), max(high, earlier[1])
            ax.autoscale_view()
        if points and len(thin(len(y))) < len(y):
            notes.append(f"Showing {len(shown):,} of {len(y):,} points.")
        reach = ax.get_ymargin() * (high - low)
        if beyond := np.count_nonzero((shown < low - reach) | (shown > high + reach)):
            notes.append(f"Points off the scale: {beyond:,}.")
        response = self.sample.response
        name = (
            response.name if response.success is None else f"{response.name} = {response.success}"
        )
        label_axes(ax, y=name)
        if high - low >= 1 and np.all(y == np.round(y)) and not np.isin(y, (0, 1)).all():
            ax.yaxis.set_major_locator(round_ticks())
        add_note(ax, " ".join(notes))

    @property
    def key_colour(self) -> Any:
        """The colour for legend entries that apply to every group."""
        return self.groups[0].colour if self.by is None else GREY

    def legend(self, ax: Axes, entries: Sequence[tuple[Any, str]] = ()) -> None:
        """Draw a legend of the groups, followed by further (handle, label) pairs."""
        from matplotlib.lines import Line2D

        groups = [] if self.by is None else self.groups
        keys = [(Line2D([], [], color=group.colour, linewidth=3), group.label) for group in groups]
        handles, labels = zip(*keys, *entries, strict=True)
        add_legend(ax, handles, [wrap_label(label, 40) for label in labels])

    def _draw_points(self, ax: Axes, y: Floats) -> Floats:
        """Draw a sample of the rows, and return their heights."""
        kept = thin(len(self.sample.rows))
        x = self.axis.positions(self.sample.frame.iloc[kept])
        x = x + self.axis.jitter(len(x), 0.8 * self.width)
        y = y[kept]
        style = point_style(len(kept))
        opacity = np.full(len(kept), style.pop("alpha"))
        # A count over a much longer exposure, or out of many more trials, is not comparable.
        for name in map(self.sample.role_columns.get, ("exposure", "trials")):
            if name in self.held:
                ratio = self.sample.frame[name].to_numpy(dtype=float)[kept] / self.held[name]
                if (unlike := (ratio < 0.8) | (ratio > 1.25)).any():
                    opacity[unlike] /= 4
                    add_note(ax, f"Points are pale where {name} is far from that.")
        for number, group in enumerate(self.groups):
            own = group.members[kept]
            style["alpha"] = opacity[own] if own.any() else None
            ax.scatter(
                x[own] + group.shift,
                y[own],
                color=INK if self.by is None else group.colour,
                marker=MARKERS[number % len(MARKERS)],
                zorder=1.5,
                **style,
            )
        return y[np.any([group.members[kept] for group in self.groups], axis=0)]


def held_note(sample: Sample, held: Mapping[str, Any]) -> str:
    """Return the sentence that states the values of the columns that a plot does not vary."""
    typical = sample.typical()
    chosen = [name for name in held if held[name] != typical[name]]
    relevant = dict.fromkeys([*chosen, *size_columns(sample), *varying_predictors(sample)])
    names = [name for name in relevant if name in held]
    stated = describe({name: held[name] for name in names[:MAX_STATED]})
    if len(names) > MAX_STATED:
        stated += f", and {len(names) - MAX_STATED} more at typical values"
    return f"Held at {stated}." if names else ""


def describe(values: Mapping[str, Any]) -> str:
    """Write values as "age = 40, sex = F"."""
    return ", ".join(f"{name} = {format_value(value)}" for name, value in values.items())


def representative_values(sample: Sample, name: Any) -> list[Any]:
    """Return all of a column's few values, or else its 10th, 50th and 90th percentiles."""
    column = sample.frame[name]
    if is_category(sample, name):
        return list(sample.predictors[name].levels)
    if column.nunique() <= 5:
        return sorted(column.unique())
    return list(column.quantile([0.1, 0.5, 0.9], interpolation="nearest").unique())


def representative_rows(sample: Sample, most: int) -> pd.DataFrame:
    """Return typical rows, which differ in one predictor if `most` allows several."""
    typical, name = sample.typical(), PredictorAxis(sample).name
    if name is None or most == 1:
        return pd.DataFrame(typical, index=[0])
    return pd.DataFrame({**typical, name: representative_values(sample, name)[:most]})


def _memberships(sample: Sample, by: Any, chosen: Any) -> list[tuple[Any, Booleans]]:
    """Return each value of `by` to draw, with the rows that belong to it."""
    if by is None:
        return [(None, np.ones(len(sample.rows), dtype=bool))]
    if chosen is None:
        values = representative_values(sample, by)
    else:
        listed = chosen if np.ndim(chosen) else [chosen]
        values = [sample.typical({by: value})[by] for value in listed]
    if not 0 < len(values) <= MAX_GROUPS:
        raise InputError(
            f"by={by!r} would draw {len(values)} groups; one plot can show 1 to {MAX_GROUPS}. "
            f"Choose them with at={{{by!r}: [...]}}."
        )
    column = sample.frame[by]
    if is_category(sample, by):
        return [(value, (column == value).to_numpy()) for value in values]
    nearest = np.argmin([(column - value).abs().to_numpy() for value in values], axis=0)
    return [(value, nearest == number) for number, value in enumerate(values)]


def _vertical_range(y: Floats, curves: Floats) -> tuple[float, float]:
    """Return a range that neither a few wild points nor a band's runaway end can flatten."""
    finite = curves[np.isfinite(curves)]
    if not (len(y) and len(finite)):
        both = np.concatenate([y, finite])
        return both.min(initial=np.inf), both.max(initial=-np.inf)
    bulk = np.concatenate([np.quantile(y, [0.02, 0.98]), np.quantile(finite, [0.1, 0.9])])
    low, high = bulk.min(), bulk.max()
    reach = 3 * (high - low) or np.inf
    near = y[(low - reach <= y) & (y <= high + reach)]
    low, high = near.min(initial=low), near.max(initial=high)
    reach = 0.75 * (high - low) or np.inf
    return min(low, max(finite.min(), low - reach)), max(high, min(finite.max(), high + reach))


def draw_curve(
    ax: Axes, profile: Profile, group: Group, y: Floats, steps: bool, **style: Any
) -> Any:
    """Draw one value per row of a group: as a line, as steps, or as a dash for each category."""
    if profile.axis.levels is None:
        shape = "steps-mid" if steps else "default"
        return ax.plot(group.x, y, color=group.colour, drawstyle=shape, **style)[0]
    x, y = across_categories(profile, group, y)
    return ax.plot(x, y, color=group.colour, solid_capstyle="butt", **style)[0]


def across_categories(profile: Profile, group: Group, y: Floats) -> tuple[Floats, Floats]:
    """Return the outline of a flat stretch at each category, with gaps between them."""
    ends = 0.46 * profile.width * np.array([-1, 1, np.nan])
    return (group.x[:, None] + ends).ravel(), np.repeat(y, 3)
