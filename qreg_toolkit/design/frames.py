"""Any table as a pandas frame, and its columns by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..wording import quote, suggest


def is_dask(data: Any) -> bool:
    """Tell whether this is a Dask collection, without importing Dask."""
    return hasattr(type(data), "__dask_graph__")


def is_dask_frame(data: Any) -> bool:
    return is_dask(data) and hasattr(type(data), "columns") and data.ndim == 2


def refuse_dask(data: Any, name: str) -> None:
    """Refuse a Dask collection where converting it would collect it."""
    if is_dask(data):
        raise InputError(
            f"{name} is a Dask collection, which only quantreg, glm and mean_variance take, as a "
            "DataFrame, and their predict methods. If it fits in memory, call its compute() first."
        )


def as_frame(data: Any) -> pd.DataFrame:
    """Return a pandas, polars or pyarrow table, or a dict of columns, as a pandas frame.

    A pandas frame is returned as it is. A dict of single values is one row.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        is_row = data.index.inferred_type == "string"
        return data.to_frame().T if is_row else data.to_frame()
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame(data)
    return _from_other_library(data)


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    one_row = bool(data) and all(pd.api.types.is_scalar(value) for value in data.values())
    try:
        return pd.DataFrame(dict(data), index=pd.RangeIndex(1) if one_row else None, copy=False)
    except (TypeError, ValueError) as error:
        shapes = {name: getattr(value, "shape", None) for name, value in data.items()}
        shapes |= {name: (len(value),) for name, value in data.items() if isinstance(value, list)}
        raise InputError(
            f"The columns in data must be flat and of one length ({error}); "
            f"their shapes are {shapes}."
        ) from None


def _from_other_library(data: Any) -> pd.DataFrame:
    import narwhals

    refuse_dask(data, "data")
    table = narwhals.from_native(data, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        raise InputError("data is a lazy frame. Call its collect() or compute() first.")
    if not isinstance(table, narwhals.DataFrame):
        hint = " Read the file with read_table." if isinstance(data, str) else ""
        raise InputError(
            "data must be a pandas, polars or pyarrow table or a dict of columns, "
            f"not {type(data).__name__}.{hint}"
        )
    if not table.implementation.is_polars():
        frame = table.to_pandas()
        if getattr(getattr(data, "schema", None), "pandas_metadata", None):
            return frame
        return pd.DataFrame({name: with_sorted_levels(column) for name, column in frame.items()})
    # Column by column, because polars' own conversion needs pyarrow, and orders the levels of a
    # Categorical by first appearance.
    columns = {}
    for name, dtype in table.schema.items():
        values: Any = table[name].to_numpy()
        if isinstance(dtype, narwhals.Enum):
            values = pd.Categorical(values, data.schema[name].categories.to_list(), ordered=True)
        elif isinstance(dtype, narwhals.Categorical):
            values = pd.Categorical(values)
        elif isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
            values = pd.DatetimeIndex(values, tz="UTC").tz_convert(dtype.time_zone)
        columns[name] = values if values.ndim == 1 else list(values)
    return pd.DataFrame(columns, copy=False)


def with_sorted_levels(column: pd.Series) -> pd.Series:
    """Sort the levels of an unordered Arrow dictionary, which come in order of appearance."""
    if isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered:
        return column.cat.reorder_categories(column.cat.categories.sort_values())
    return column


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    """Return the labels of a frame's columns as text, which is how formulas name them."""
    return tuple(map(str, frame.columns.tolist()))


def select_columns(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    """Return the named columns, refusing one that is absent or there twice."""
    labels = frame.columns.tolist()
    by_name = {str(label): label for label in labels}
    selected = {}
    for name in names:
        if name not in by_name:
            raise no_such_column(name, by_name)
        if len(by_name) < len(labels) and column_names(frame).count(name) > 1:
            raise InputError(f"The data has more than one column named {name!r}. Rename one.")
        selected[name] = frame[by_name[name]]
    return selected


def no_such_column(name: str, names: Iterable[str], hint: str = "") -> InputError:
    """Return the error for a column that the data lacks."""
    known = list(names)
    offer = suggest(name, known) or (f" Its columns are {quote(known, 12)}." if known else "")
    return InputError(f"The data has no column {name!r}.{offer}{hint}")


def align(values: Any, index: pd.Index, name: str) -> pd.Series:
    """Return one value for each row: a Series is matched by its index, an array by position."""
    refuse_dask(values, name)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        if not isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray | pd.Index):
            values = np.asarray(values, dtype=object if isinstance(values, list) else None)
        if values.shape not in ((len(index),), (len(index), 1)):
            raise InputError(
                f"{name} must have one value for each of the {len(index):,} rows, "
                f"but its shape is {values.shape}."
            )
        return pd.Series(values[:, 0] if values.ndim == 2 else values, copy=False)
    if values.index.equals(index):
        return values
    if (
        not values.index.is_unique
        or (positions := values.index.get_indexer(index)).min(initial=0) < 0
    ):
        raise InputError(
            f"{name} is a Series whose index does not match the data's. Make it a column of the "
            "data, or pass its .to_numpy() to match the rows by position."
        )
    return values.iloc[positions]
