"""Columns of any dtype as one of five plain kinds: number, flag, labels, datetime, timedelta."""

from __future__ import annotations

import datetime
import decimal
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from ..arguments import Booleans, Floats, Integers
from ..errors import InputError
from ..wording import count_rows, quote, suggest
from .frames import with_sorted_levels

# An ndarray of float64, int64 or bool, Labels, or pandas' array of datetimes or timedeltas.
Column: TypeAlias = Any

_NUMBER_LIKE = re.compile(r"[\s$€£(<>+−-]*[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?[\s%$€£)]*")
_DATE_LIKE = re.compile(r"\s*\d{1,4}([-/.])\d{1,2}\1\d{1,4}([T\s].*)?")
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


class UnseenLevelError(InputError):
    """New data holds a category that the fitted rows did not.

    Attributes
    ----------
    column : str
    positions : ndarray
        The positions in the new data of the rows that hold such a level of this column.
    """

    def __init__(self, message: str, column: str, positions: Integers) -> None:
        super().__init__(message)
        self.column, self.positions = column, positions

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.column, self.positions)


@dataclass(frozen=True)
class Labels:
    """A categorical column. `declared` says that it was marked as one, and is not just text."""

    codes: Integers
    levels: tuple[Any, ...]
    declared: bool = True
    ordered: bool = False
    contrast: Any = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])

    def copy(self) -> Self:
        return replace(self, codes=self.codes.copy())

    def observed(self) -> tuple[Any, ...]:
        """Return the levels that occur, in order."""
        counts = np.bincount(self.codes, minlength=len(self.levels))
        return tuple(self.levels[code] for code in np.flatnonzero(counts).tolist())

    def codes_among(self, levels: Sequence[Any], column: str) -> Integers:
        """Return each row's position in `levels`, refusing a level that is not there."""
        if self.levels == tuple(levels):
            return self.codes
        position = {level: code for code, level in enumerate(levels)}
        table = np.array([position.get(level, -1) for level in self.levels], dtype=np.int64)
        codes = table[self.codes]
        if codes.min(initial=0) < 0:
            rows = np.flatnonzero(codes < 0)
            unseen = self[rows].observed()
            raise UnseenLevelError(
                f"{column!r} has the level {quote(unseen)} in {count_rows(len(rows))}, which the "
                f"fitted rows did not have.{suggest(unseen[0], levels[:1000])} "
                f"The fitted levels are {quote(levels)}.",
                column,
                rows,
            )
        return codes


def plain_level(level: Any) -> Any:
    """Return a level as a value that is the same in every dtype and can be saved."""
    if isinstance(level, str):
        return str.__str__(level) if type(level) is not np.str_ else str(level)
    if isinstance(level, bool | np.bool_):
        return bool(level)
    if isinstance(level, datetime.date | np.datetime64):
        return pd.Timestamp(level)
    if isinstance(level, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(level)
    if isinstance(level, numbers.Integral):
        return int(level)
    if isinstance(level, numbers.Real | decimal.Decimal):
        return int(level) if float(level).is_integer() else float(level)  # type: ignore[arg-type]
    return str(level)


def _factorize(values: Any, *, declared: bool) -> Labels:
    codes, uniques = pd.factorize(values)
    found = [plain_level(level) for level in uniques.tolist()]
    # Numbers go before text where a column mixes them.
    levels = sorted(
        set(found), key=lambda v: ("" if isinstance(v, int | float) else str(type(v)), v)
    )
    position = {level: code for code, level in enumerate(levels)}
    table = np.array([*(position[level] for level in found), -1], dtype=np.int64)
    return Labels(table[codes], tuple(levels), declared)


def read_column(series: pd.Series, name: str) -> tuple[Column, Booleans | None]:
    """Return a column in its plain kind, perhaps sharing memory, and its missing rows if any."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fib":
        values = series.to_numpy()
        if dtype.kind != "f":
            return (values if dtype.kind == "b" else values.astype(np.int64, copy=False)), None
        values = values.astype(np.float64, copy=False)
        missing = np.isnan(values)
    else:
        try:
            values = _convert(series)
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise InputError(
                f"{name!r} must hold one number, label or date in each row ({error})."
            ) from None
        missing = values.codes < 0 if isinstance(values, Labels) else np.asarray(pd.isna(series))
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            missing = np.isnan(values)
    return values, (missing if missing.any() else None)


def _convert(series: pd.Series) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.StringDtype):
        return _factorize(series.array, declared=False)
    if isinstance(dtype, pd.SparseDtype):
        return _convert(series.sparse.to_dense())
    if isinstance(dtype, pd.ArrowDtype):
        plain = series.array.__arrow_array__().to_pandas(integer_object_nulls=True)
        return _convert(with_sorted_levels(plain))
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(map(plain_level, dtype.categories.tolist()))
        return Labels(series.array.codes.astype(np.int64), levels, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.PeriodDtype):
        return series.dt.to_timestamp().array
    if dtype.kind in "mM":
        return series.array
    if dtype.kind == "c":
        raise TypeError("it holds complex numbers")
    kind = pd.api.types.infer_dtype(series.dropna()) if dtype.kind == "O" else dtype.kind
    if kind in ("b", "boolean"):
        return series.to_numpy(dtype=bool, na_value=False)
    if kind in ("i", "u", "integer") and not (series.dropna().abs() >= 2**63).any():
        return series.to_numpy(dtype=np.int64, na_value=0)
    if kind in ("f", "u") or kind in _NUMERIC_OBJECTS or series.isna().all():
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    if kind in ("date", "datetime", "datetime64"):
        return pd.to_datetime(series).array
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(series).array
    return _factorize(series.to_numpy(dtype=object), declared=False)


def kind_of(column: Column) -> str:
    """Return "number", "flag", "labels", "datetime" or "timedelta"."""
    if isinstance(column, Labels):
        return "labels"
    return {"b": "flag", "M": "datetime", "m": "timedelta"}.get(column.dtype.kind, "number")


def to_pandas(column: Column) -> Any:
    """Return a column as an array that pandas can hold."""
    if not isinstance(column, Labels):
        return column
    levels = pd.Index(column.levels, tupleize_cols=False)
    return pd.Categorical.from_codes(column.codes, levels, ordered=column.ordered, validate=False)


def as_column(values: Any, name: str) -> Column:
    """Return what an expression gave as a column, refusing missing values."""
    if isinstance(values, Labels):
        return values
    series = values if isinstance(values, pd.Series) else pd.Series(values, copy=False)
    column, missing = read_column(series, name)
    if missing is not None:
        raise not_finite(name, int(missing.sum()))
    return column


def not_finite(name: str, count: int) -> InputError:
    return InputError(
        f"{name} is infinite or undefined in {count_rows(count)}. "
        "Correct or remove those rows, or change the term."
    )


def as_labels(column: Column) -> Labels:
    """Return a complete column of any kind as categories."""
    if isinstance(column, Labels):
        return column
    if kind_of(column) == "flag":
        return Labels(column.astype(np.int64), (False, True))
    return _factorize(column, declared=True)


def as_numbers(values: Any, name: str = "The value") -> Floats:
    """Return values as floats. Dates count days since 1970-01-01 UTC, and durations count days."""
    if isinstance(values, pd.Series | pd.Index) and values.dtype.kind in "fiub":
        return values.to_numpy(dtype=np.float64)
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return values.astype(np.float64, copy=False)
    if not isinstance(values, Labels) and np.ndim(values) != 1:
        flat = as_numbers(np.ravel(np.asarray(values, dtype=object)), name)
        return flat.reshape(np.shape(values))
    column = as_column(values, name)
    if isinstance(column, Labels):
        if all(isinstance(level, int | float) for level in column.levels):
            return np.array(column.levels, dtype=np.float64)[column.codes]
        refuse_disguised(column, name)
        raise InputError(f"{name} must hold numbers, but it holds {quote(column.observed())}.")
    if kind_of(column) == "datetime":
        column = column - pd.Timestamp("1970-01-01", tz="UTC" if column.tz else None)
    if kind_of(column) == "timedelta":
        return np.asarray(column) / np.timedelta64(1, "D")
    return column.astype(np.float64, copy=False)


def finite_numbers(values: Any, name: str) -> Floats:
    """Return a column or matrix as floats, refusing infinite and undefined values."""
    numbers = as_numbers(values, name)
    finite = np.isfinite(numbers)
    if not finite.all():
        raise not_finite(name, int((~finite.reshape(len(numbers), -1).all(axis=1)).sum()))
    return numbers


def refuse_disguised(column: Labels, name: str) -> None:
    """Refuse text that is mostly numbers or dates, which would give a dummy for each value."""
    levels = column.observed()
    cells = [str(level)[:60] for level in levels[:: max(1, len(levels) // 200)]]
    if 2 * sum(bool(_DATE_LIKE.fullmatch(cell)) for cell in cells) > len(cells):
        what, mend, odd = "dates", "pd.to_datetime", levels[0]
    elif 2 * sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in cells) > len(cells):
        unreadable = [level for level in levels if not _reads_as_number(level)]
        words = [level for level in unreadable if not _NUMBER_LIKE.fullmatch(str(level)[:60])]
        what, mend, odd = "numbers", "pd.to_numeric", (words or unreadable or levels)[0]
    else:
        return
    raise InputError(
        f"{name} holds {what} stored as text, such as {odd!r}. Convert them with {mend}, or read "
        f"the file with read_table. If they are categories, write C({name})."
    )


def _reads_as_number(level: Any) -> bool:
    try:
        float(level)
    except (TypeError, ValueError):
        return False
    return True


def describe_type(column: Column) -> dict[str, Any]:
    """Return what `conform` needs to know of a fitted column."""
    described: dict[str, Any] = {"kind": kind_of(column)}
    if isinstance(column, Labels):
        described |= {"levels": column.levels, "ordered": column.ordered}
    elif described["kind"] == "datetime":
        described["zoned"] = pd.Timestamp(0, tz=column.tz)
    return described


def conform(column: Column, fitted: Mapping[str, Any], name: str) -> Column:
    """Return a complete column of new data in the kind that it had in the fitted rows."""
    kind, wanted = kind_of(column), fitted["kind"]
    if wanted == "labels":
        labels, levels = as_labels(column), tuple(fitted["levels"])
        if not fitted["ordered"] and labels.levels != levels:
            # A term such as I(g == "a") can take a new level, so each term decides for itself.
            levels = tuple(dict.fromkeys(levels + labels.observed()))
        return Labels(labels.codes_among(levels, name), levels, ordered=fitted["ordered"])
    if len(column) == 0:
        return column
    if wanted == "flag" and kind != "flag":
        return as_labels(column).codes_among((False, True), name).astype(bool)
    if wanted == "number" and kind in ("flag", "labels"):
        return as_numbers(column, name)
    if wanted == "datetime" and kind == "labels":
        column, kind = _read_dates(column, name), "datetime"
    if kind != wanted:
        raise InputError(f"{name!r} was a {wanted} column in the fitted rows, but is not one here.")
    if kind == "datetime" and column.tz != (zone := fitted["zoned"].tz):
        if zone is None or column.tz is None:
            had = "had no time zone" if zone is None else f"had the time zone {zone}"
            raise InputError(f"{name!r} {had} in the fitted rows. Match it with .dt.tz_localize.")
        return column.tz_convert(zone)
    return column


def _read_dates(column: Labels, name: str) -> Column:
    try:
        return pd.to_datetime(np.asarray(to_pandas(column), dtype=str), format="ISO8601").array
    except ValueError:
        raise InputError(
            f"{name!r} must hold dates, or text such as '2024-01-31', "
            f"but it holds {quote(column.observed())}."
        ) from None
