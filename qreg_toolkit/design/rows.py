"""Rows as the models see them: matrices and vectors, and where they came from."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import Booleans, Floats
from ..errors import InputError
from ..wording import count_rows
from .columns import Column, read_column, to_pandas


class Rows:
    """The complete rows of some data, ready for a model.

    Attributes
    ----------
    index : Index
        One entry for each input row, complete or not.
    complete : ndarray of bool, or None
        Which input rows the arrays hold. None if they hold all.
    exog : mapping
        Part -> column-major design matrix.
    offset : mapping
        Part -> the sum of its ``offset()`` terms, for the parts that have any.
    roles : mapping
        Role -> floats, or codes from 0 for ``"groups"``.
    y : ndarray or None
    partition : int
        The number of the Dask partition that the rows come from, if any.
    """

    partition = 0

    def __init__(
        self,
        exog: Mapping[str, Floats],
        offset: Mapping[str, Floats],
        roles: Mapping[str, Any],
        y: Floats | None,
        index: pd.Index | None,
        complete: Booleans | None,
        source: Callable[[], Mapping[str, Column]],
    ) -> None:
        self.exog, self.offset, self.roles = exog, offset, roles
        self.y: Any = y  # Callers know whether they asked for a response.
        self.complete = complete
        self.source = source
        if index is not None:
            self.index = index

    def __len__(self) -> int:
        return len(self.exog["mean"])

    @functools.cached_property
    def index(self) -> pd.Index:
        return pd.RangeIndex(len(self) if self.complete is None else len(self.complete))

    @functools.cached_property
    def complete_index(self) -> pd.Index:
        return self.index if self.complete is None else self.index[self.complete]

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        """A copy of the source columns of the complete rows, in plain dtypes."""
        columns = {name: to_pandas(column) for name, column in self.source().items()}
        return pd.DataFrame(columns, index=self.complete_index, copy=True)

    def spaced(self, count: int) -> Rows:
        """Return `count` rows, evenly spaced from the first to the last."""
        return self.take(np.linspace(0, len(self) - 1, count).astype(int))

    def take(self, rows: Any) -> Rows:
        """Return some of the complete rows, by a slice, positions or a mask."""
        distinct = {id(matrix): matrix for matrix in self.exog.values()}
        taken = {key: take_rows(matrix, rows) for key, matrix in distinct.items()}
        return Rows(
            {part: taken[id(matrix)] for part, matrix in self.exog.items()},
            {part: offset[rows] for part, offset in self.offset.items()},
            {role: values[rows] for role, values in self.roles.items()},
            None if self.y is None else self.y[rows],
            self.complete_index[rows],
            None,
            functools.partial(_take_source, self.source, rows),
        )


def with_gaps(values: Floats, present: Booleans | None) -> Floats:
    """Spread rows of values over the places that are `present`, with NaN in the others."""
    if present is None:
        return values
    spread = np.full((len(present), *values.shape[1:]), np.nan)
    spread[present] = values
    return spread


def take_rows(matrix: Floats, rows: Any) -> Floats:
    """Return rows of a column-major matrix, column-major."""
    if isinstance(rows, slice):
        return np.asfortranarray(matrix[rows])
    rows = np.asarray(rows)
    return matrix.T.take(np.flatnonzero(rows) if rows.dtype == bool else rows, axis=1).T


def _take_source(source: Callable[[], Mapping[str, Column]], rows: Any) -> dict[str, Column]:
    return {name: column[rows] for name, column in source().items()}


def read_complete(
    series: Mapping[str, pd.Series],
) -> tuple[dict[str, Column], Booleans | None, dict[str, int]]:
    """Return the complete rows of the columns, which those are, and each column's missing count."""
    columns, counts = {}, {}
    complete = None
    for name, values in series.items():
        columns[name], missing = read_column(values, name)
        if missing is not None:
            counts[name] = int(missing.sum())
            complete = ~missing if complete is None else complete & ~missing
    if complete is not None:
        columns = {name: column[complete] for name, column in columns.items()}
    return columns, complete, counts


def check_missing(counts: Mapping[str, int], n_complete: int, missing: str) -> None:
    """Refuse missing values if that was asked for, and data that has no complete row."""
    where = ", ".join(f"{name!r} in {count_rows(count)}" for name, count in counts.items())
    if counts and missing == "raise":
        raise InputError(f'Values are missing: {where}. Pass missing="drop" to leave them out.')
    if n_complete == 0:
        raise InputError(
            f"No rows are left once those with missing values are dropped: {where}."
            if counts
            else "The data has no rows."
        )
