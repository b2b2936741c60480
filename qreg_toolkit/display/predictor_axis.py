"""One predictor as the horizontal axis of a plot, whatever its type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arguments import Floats
from ..design import Sample
from ..design.roles import PREDICTION_ROLES
from ..errors import InputError
from ..wording import suggest
from .style import (
    add_note,
    fixed_generator,
    label_axes,
    mark_categories,
    round_ticks,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIME_UNITS = ("days", "hours", "minutes", "seconds")


def varying_predictors(sample: Sample) -> list[Any]:
    """Return the predictors that take more than one value, which an array's constant does not."""
    columns = {name: sample.frame[name] for name in sample.predictors}
    return [name for name, column in columns.items() if (column != column.iloc[0]).any()]


def size_columns(sample: Sample) -> list[Any]:
    """Return the columns, such as an exposure, that predictions need beside the predictors."""
    names = (sample.role_columns.get(role) for role in PREDICTION_ROLES)
    return [name for name in names if name is not None and name not in sample.predictors]


def check_column(sample: Sample, name: Any, argument: str) -> Any:
    """Return `name` if predictions depend on that column."""
    columns = [*sample.predictors, *size_columns(sample)]
    if isinstance(name, str | int) and name in columns:
        return name
    listed = ", ".join(map(repr, columns[:20])) or "it has none"
    shown = repr(name) if np.ndim(name) == 0 else f"a {type(name).__name__}"
    raise InputError(
        f"{argument} must name a column that the model predicts from ({listed}), not {shown}."
        + suggest(name, columns)
    )


def is_category(sample: Sample, name: Any) -> bool:
    """Say whether the model knows this column only at certain levels."""
    return name in sample.predictors and bool(sample.predictors[name].levels)


class PredictorAxis:
    """Places the values of a predictor along an axis, and labels that axis.

    Attributes
    ----------
    name
        The column; None if the model has no predictor, so that all rows share one place.
    levels : list or None
        The values that stand at 0, 1, 2, ...; None for a continuous axis.
    """

    def __init__(self, sample: Sample, x: Any = None, *, other_than: Sequence[Any] = ()) -> None:
        if x is None:
            names = [name for name in varying_predictors(sample) if name not in other_than]
            # The richest picture is that of a predictor with many values.
            x = min(names, key=lambda name: _few_levels(sample, name) is not None, default=None)
        self.name = None if x is None else check_column(sample, x, "x")
        self.levels = ["All rows"] if x is None else _few_levels(sample, x)
        self._unit = None
        self._dates = self._logarithmic = self._whole = False
        if self.levels is not None:
            return
        column = sample.frame[x]
        if column.dtype.kind == "m":
            span = column.max() - column.min()
            fitting = (unit for unit in _TIME_UNITS if span >= pd.Timedelta(**{unit: 3}))
            self._unit = next(fitting, _TIME_UNITS[-1])
        elif column.dtype.kind == "M":
            self._dates, self._zone = True, column.dt.tz
        else:
            self._whole = bool((column.iloc[:1000] % 1 == 0).all())
            terms = [term for part in sample.parts.values() for term in part.slices]
            logged = any(f"log{base}({x})" in term for term in terms for base in ("", "2", "10"))
            self._logarithmic = logged and 0 < 30 * column.min() < column.max()

    def positions(self, frame: pd.DataFrame) -> Floats:
        """Return the place of each row along the axis."""
        if self.name is None:
            return np.zeros(len(frame))
        column = frame[self.name]
        if self.levels is not None:
            return pd.Index(self.levels).get_indexer(column).astype(float)
        if self._dates:
            from matplotlib.dates import date2num

            return date2num((column.dt.tz_convert(None) if self._zone else column).to_numpy())
        if self._unit:
            column = column / pd.Timedelta(**{self._unit: 1})
        return column.to_numpy(dtype=float)

    def jitter(self, n_points: int, width: float = 0.6) -> Floats:
        """Return shifts that spread out the points of a category; none on a continuous axis."""
        half = 0 if self.levels is None else width / 2
        return fixed_generator().uniform(-half, half, n_points)

    def grid(self, frame: pd.DataFrame, size: int) -> pd.DataFrame:
        """Return increasing values that span these rows, at which to draw a curve."""
        if self.name is None:
            return pd.DataFrame(index=range(1))
        column = frame[self.name]
        values: Sequence[Any] | pd.Index
        if self.levels is not None:
            values = [self.levels[int(code)] for code in np.unique(self.positions(frame))]
        elif self._dates or self._unit:
            spaced = pd.date_range if self._dates else pd.timedelta_range
            values = spaced(column.min(), column.max(), periods=size)
        else:
            # Half the points follow the data, so that a skewed predictor is drawn finely too.
            even = np.linspace(column.min(), column.max(), size // 2)
            some = column.to_numpy(dtype=float)[:: max(1, len(column) // 20_000)]
            values = pd.Index(np.union1d(even, np.quantile(some, np.linspace(0, 1, size // 2))))
        return pd.DataFrame({self.name: values})

    def label(self, ax: Axes) -> None:
        """Set the scale, the ticks and the label of the horizontal axis."""
        from matplotlib import dates

        label_axes(ax, x=f"{self.name} ({self._unit})" if self._unit else self.name)
        if self.levels is not None:
            if (step := mark_categories(ax, self.levels)) > 1:
                add_note(ax, f"One level in {step} is labelled.")
            margin = 0.6 if len(self.levels) > 1 else 1.2
            ax.set_xlim(-margin, len(self.levels) - 1 + margin)
        elif self._dates:
            ax.xaxis_date(self._zone)
            locator = dates.AutoDateLocator(self._zone, minticks=4, maxticks=9)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, self._zone))
        elif self._logarithmic:
            ax.set_xscale("log")
        else:
            ax.xaxis.set_major_locator(round_ticks(integer=self._whole))
            ax.ticklabel_format(axis="x", useOffset=False)


def _few_levels(sample: Sample, name: Any) -> list[Any] | None:
    """Return the levels of a category, or of a number that is only ever one of two values."""
    if is_category(sample, name):
        return list(sample.predictors[name].levels)
    column = sample.frame[name]
    low, high = column.min(), column.max()
    two_valued = ((column == low) | (column == high)).all()
    return list(dict.fromkeys([low, high])) if two_valued else None
