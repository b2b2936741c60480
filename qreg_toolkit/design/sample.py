"""The rows that a model is fitted to, and the means to prepare more like them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arguments import Booleans, Integers, check_choice
from ..errors import InputError
from ..solvers.blocks import ArrayRows, RowSource
from ..wording import suggest
from .blueprint import Blueprint, Predictor, Request, Response
from .columns import Column, Labels, as_labels, conform, describe_type, read_column, to_pandas
from .frames import as_frame, column_names, is_dask_frame
from .namespace import Captured, capture
from .roles import PREDICTION_ROLES, drop_weightless, name_roles, read_role
from .rows import Rows, check_missing, read_complete
from .terms import Terms

#: Gives the arrays that a solver reads of some rows, with the design as ``"exog"``.
ArraysOf: TypeAlias = Callable[..., Mapping[str, Any]]

_NOTHING: Mapping[str, Any] = {}


class Sample:
    """The fitted rows of a model, in memory of their own.

    Attributes
    ----------
    in_memory : bool
        False if the rows stay in a Dask DataFrame. Then `rows` and `kept` raise `InputError`, and
        the rows are reached through `source` and `lazily`.
    rows : Rows
        The fitted rows, with the response and every role.
    kept : ndarray of bool, or None
        Which of the caller's rows were fitted. None if all were.
    n_missing : int
        How many of the dropped rows had a missing value. The others had a weight of 0.
    formulas : mapping
        Part -> formula as typed, for the parts that have their own. Empty for arrays.
    role_columns : mapping
        Role -> its column in `frame`.
    response : Response
    parts : mapping
        Part -> Terms.
    predictors : mapping
        Source column -> Predictor, over all the right sides.
    """

    in_memory = True
    rows: Rows
    kept: Booleans | None
    n_missing: int
    formulas: Mapping[str, str]
    role_columns: Mapping[str, str]
    response: Response
    parts: Mapping[str, Terms]
    predictors: Mapping[str, Predictor]

    @staticmethod
    def from_formulas(
        formulas: Mapping[str, str | None],
        data: Any,
        *,
        roles: Mapping[str, Any] = _NOTHING,
        missing: str = "drop",
        binary_response: bool = False,
    ) -> FormulaSample:
        """Read formulas against a table, capturing the caller's functions and constants.

        Parameters
        ----------
        formulas : mapping
            ``{"mean": "y ~ x"}``, and perhaps one-sided formulas for further parts. None for a
            further part means the mean's own design.
        data : table
        roles : mapping
            Role -> a column name, a Series, an array, one number or None.
        missing : {"drop", "raise"}
        binary_response : bool
            Accept a response with two levels, of which the second is the success.
        """
        check_choice(missing, "missing", ("drop", "raise"))
        frame = data if is_dask_frame(data) else as_frame(data)
        names = column_names(frame)
        role_columns, arrays, constants = name_roles(roles, frame)
        request = Request(dict(formulas), names, role_columns, constants, missing, binary_response)
        request.captured.update(capture((request.response, *request.factors), names))
        return _read(request, frame, arrays, None)

    @staticmethod
    def from_arrays(
        endog: Any,
        exog: Any,
        *,
        roles: Mapping[str, Any] = _NOTHING,
        missing: str = "drop",
        binary_response: bool = False,
    ) -> Sample:
        """Take a response and a design as statsmodels does: no intercept is added."""
        return _array_sample().read(endog, exog, roles, missing, binary_response)

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> Sample:
        """Rebuild a sample from its `state`."""
        kind = FormulaSample if "request" in state else _array_sample()
        return kind.restore(state)

    def prepare(self, data: Any, *, roles: Collection[str] = (), response: bool = False) -> Rows:
        """Return new data as rows, with those of `roles` that the sample has, and perhaps y."""
        raise NotImplementedError

    def resample(self, data: Any) -> Sample:
        """Return the same request on other data, learning levels, knots and centres again."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """Return plain values, arrays and pandas objects from which `from_state` rebuilds it."""
        raise NotImplementedError

    def source(self, arrays_of: ArraysOf, *args: Any) -> RowSource:
        """Return the fitted rows for the solvers, with the arrays of ``arrays_of(rows, *args)``."""
        return ArrayRows(**arrays_of(self.rows, *args))

    def lazily(self, data: Any, roles: Collection[str], label: Callable[[Rows], Any]) -> Any:
        """Return ``label(rows)`` for each partition of a Dask DataFrame, as a Dask collection."""
        from .dask.partitions import map_lazily

        def of_partition(frame: pd.DataFrame, number: int) -> Any:
            rows = self.prepare(frame, roles=roles)
            rows.partition = number
            return label(rows)

        return map_lazily(data, of_partition, of_partition(data._meta, 0), self.in_memory)

    def require_in_memory(self, what: str, mend: str = "") -> None:
        """Refuse `what` if the rows are in a Dask DataFrame."""

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def example(self) -> Rows:
        """At least one of the fitted rows, in memory, which tells what arrays they all have."""
        return self.rows

    @property
    def n_groups(self) -> int:
        """The number of clusters, for a sample that has groups."""
        return int(self.rows.roles["groups"].max()) + 1

    @property
    def frame(self) -> pd.DataFrame:
        """The source columns of the fitted rows, roles included, under the caller's index."""
        return self.rows.frame

    @functools.cached_property
    def positions(self) -> Integers:
        """The positions of the fitted rows in the caller's data."""
        return np.arange(len(self.rows)) if self.kept is None else np.flatnonzero(self.kept)

    @property
    def n_dropped(self) -> int:
        return 0 if self.kept is None else len(self.kept) - len(self.rows)

    def typical(self, at: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return a value for each column that a prediction needs: from `at`, or else typical.

        A typical value is the median, or the most frequent level of a category.
        """
        roles = {self.role_columns[r]: r for r in PREDICTION_ROLES if r in self.role_columns}
        names = list(dict.fromkeys([*self.predictors, *roles]))
        if not isinstance(at, Mapping | None):
            raise InputError(f"at must be a dict from column names to values, not {at!r}.")
        at = at or {}
        for name in at:
            if name not in names:
                raise InputError(
                    f"at= names {name!r}, which the model does not use.{suggest(name, names)}"
                )
        columns = self.rows.source()
        return {
            name: self._checked(name, at[name], columns[name], roles.get(name))
            if name in at
            else self._typical(name, columns[name], roles.get(name))
            for name in names
        }

    def _typical(self, name: str, column: Column, role: str | None) -> Any:
        if isinstance(column, Labels) or (name in self.predictors and self.predictors[name].levels):
            labels = as_labels(column)
            return labels.levels[np.bincount(labels.codes).argmax()]
        if not isinstance(column, np.ndarray):
            return pd.Series(column).median()
        method: Any = "lower" if role == "trials" else "linear"
        return float(np.quantile(column.astype(np.float64), 0.5, method=method))

    def _checked(self, name: str, value: Any, fitted: Column, role: str | None) -> Any:
        if np.ndim(value) != 0 or pd.isna(value):
            raise InputError(f"at= needs one value for {name!r}, not {value!r}.")
        column = conform(read_column(pd.Series([value]), name)[0], describe_type(fitted), name)
        if role:
            read_role(role, column, name)
        if name in self.predictors and (levels := self.predictors[name].levels):
            return levels[as_labels(column).codes_among(levels, name)[0]]
        return pd.Series(to_pandas(column)).tolist()[0]


def _array_sample() -> Any:
    from .arrays import ArraySample

    return ArraySample


def _read(
    request: Request, data: Any, arrays: Mapping[str, pd.Series], outcomes: Any
) -> FormulaSample:
    if not is_dask_frame(data):
        return FormulaSample.learn(request, as_frame(data), arrays, outcomes)
    from .dask.sample import PartitionedSample

    return PartitionedSample(request, data, outcomes)


class FormulaSample(Sample):
    """A sample whose designs come from formulas, through its `blueprint`."""

    def __init__(
        self, blueprint: Blueprint, rows: Rows, kept: Booleans | None, n_missing: int
    ) -> None:
        self.rows, self.kept, self.n_missing = rows, kept, n_missing
        self._adopt(blueprint)

    def _adopt(self, blueprint: Blueprint) -> None:
        self.blueprint, request = blueprint, blueprint.request
        self.formulas = {part: text for part, text in request.formulas.items() if text is not None}
        self.role_columns = request.role_columns
        self.response, self.parts = blueprint.response, blueprint.parts
        self.predictors = blueprint.predictors

    @classmethod
    def learn(
        cls,
        request: Request,
        frame: pd.DataFrame,
        arrays: Mapping[str, pd.Series],
        outcomes: Any = None,
        known: Any = None,
    ) -> FormulaSample:
        roles = request.role_columns
        columns, kept, counts = read_complete(request.select(frame, roles, True, arrays))
        n_complete = len(frame) if kept is None else int(kept.sum())
        check_missing(counts, n_complete, request.missing)
        columns, kept = drop_weightless(roles, columns, kept)
        columns = {name: _without_unused_levels(column) for name, column in columns.items()}
        blueprint, values, y = Blueprint.learn(request, columns, outcomes, known)
        index = frame.index.copy(deep=True) if kept is None else frame.index[kept]
        rows = blueprint.assemble(values, y, columns, index, None, roles)
        # A column that the design holds unchanged is not stored a second time.
        in_design = blueprint.layouts["mean"].copied_columns()
        for name, column in columns.items():
            if name in in_design and column.dtype == np.float64:
                columns[name] = rows.exog["mean"][:, in_design[name]]
            elif kept is None and not isinstance(column, Labels):
                columns[name] = column.copy()
        return cls(blueprint, rows, kept, len(frame) - n_complete)

    def prepare(self, data: Any, *, roles: Collection[str] = (), response: bool = False) -> Rows:
        return self.blueprint.prepare(data, roles=roles, response=response)

    def resample(self, data: Any) -> FormulaSample:
        outcomes = self.blueprint.learnt["response"]["outcomes"]
        return _read(self.blueprint.request, data, {}, outcomes)

    def state(self) -> dict[str, Any]:
        request = self.blueprint.request
        asked = {field.name: getattr(request, field.name) for field in fields(request)}
        mentioned = {name for formula in request.parsed.values() for name in formula.mentioned}
        asked["columns"] = tuple(name for name in request.columns if name in mentioned)
        return {
            "request": asked | {"captured": dict(request.captured)},
            "learnt": self.blueprint.learnt,
            "columns": {name: to_pandas(column) for name, column in self.rows.source().items()},
            "index": self.rows.index,
            "kept": self.kept,
            "n_missing": self.n_missing,
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> FormulaSample:
        asked = state["request"]
        request = Request(**asked | {"captured": Captured(asked["captured"])})
        blueprint = Blueprint(request, state["learnt"])
        columns, _, _ = read_complete({n: pd.Series(c) for n, c in state["columns"].items()})
        rows = blueprint.build(columns, state["index"], None, request.role_columns, True)
        return cls(blueprint, rows, state["kept"], state["n_missing"])


def _without_unused_levels(column: Column) -> Column:
    # An ordered column keeps them all, because a term may compare with one that does not occur.
    if not isinstance(column, Labels) or column.ordered or len(column.levels) <= 2:
        return column
    levels = column.observed()
    return replace(column, codes=column.codes_among(levels, ""), levels=levels)
