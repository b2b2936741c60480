"""Samples given as a response and a design matrix, as statsmodels takes them."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import Booleans, Floats, check_choice
from ..errors import InputError
from ..parallel import parallel_map, row_slices
from .blueprint import Predictor, Response, binary_outcomes, response_numbers
from .columns import Column, as_numbers, not_finite, read_column, to_pandas
from .frames import align, as_frame, column_names, refuse_dask, select_columns
from .roles import drop_weightless, name_roles, read_role, require_role_columns
from .rows import Rows, check_missing, read_complete, take_rows
from .sample import Sample
from .terms import Terms

# A piece stays in the cache between its copy and its check. A thread takes many pieces at once.
_PIECE_CELLS = 1 << 15
_TASK_CELLS = 1 << 20


def _copy_columnwise(values: Any) -> tuple[Floats, bool]:
    """Return a column-major copy of a matrix, and whether all of it is finite."""
    if values.size <= _PIECE_CELLS:
        copy = np.array(values, dtype=np.float64, order="F")
        return copy, bool(np.isfinite(copy).all())
    copy = np.empty(values.shape, order="F")
    source, target = values, copy
    if values.flags.f_contiguous:
        source, target = values.reshape(-1, 1, order="F"), copy.reshape(-1, 1, order="F")
    step = max(64, _PIECE_CELLS // source.shape[1])

    def copy_rows(rows: slice) -> bool:
        finite = True
        for start in range(rows.start, rows.stop, step):
            piece = slice(start, min(start + step, rows.stop))
            target[piece] = source[piece]
            finite &= bool(np.isfinite(source[piece]).all())
        return finite

    tasks = row_slices(len(source), max(step, _TASK_CELLS // source.shape[1]))
    return copy, all(parallel_map(copy_rows, tasks))


def _numbers_with_gaps(series: pd.Series, name: str) -> Floats:
    column, missing = read_column(series, name)
    if missing is None:
        return as_numbers(column, name)
    values = np.full(len(series), np.nan)
    values[~missing] = as_numbers(column[~missing], name)
    return values


def _read_design(design: Any, name: str) -> tuple[Any, tuple[str, ...] | None, pd.Index | None]:
    """Return a design as a numeric matrix with NaN for gaps, and its names and index if any."""
    if type(design) is np.ndarray and design.ndim == 2 and design.dtype.kind in "fiub":
        return design, None, None
    refuse_dask(design, name)
    if isinstance(design, pd.Series):
        frame, labelled = design.to_frame(), True
    elif labelled := isinstance(design, Mapping) or hasattr(design, "columns"):
        frame = as_frame(design)
    else:
        try:
            frame = pd.DataFrame(design.toarray() if hasattr(design, "toarray") else design)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a matrix, rows × columns, or a frame.") from None
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes):
        values = frame.to_numpy(dtype=np.float64)
    else:
        read = [_numbers_with_gaps(column, f"{name}[{label!r}]") for label, column in frame.items()]
        values = np.array(read).T
    names = None if isinstance(frame.columns, pd.RangeIndex) else column_names(frame)
    if names and len(set(names)) < len(names):
        raise InputError(f"{name} has more than one column of the same name. Rename one.")
    return values, names, frame.index if labelled else None


def _complete_rows(matrix: Floats, name: str) -> Booleans:
    complete: Any = ~np.isnan(matrix).any(axis=1)
    if count := int((np.isinf(matrix).any(axis=1) & complete).sum()):
        raise not_finite(name, count)
    return complete


def _named_columns(
    exog: Mapping[str, Floats], parts: Mapping[str, Terms], others: Mapping[str, Column]
) -> dict[str, Column]:
    named = {
        name: matrix[:, j]
        for part, matrix in exog.items()
        for j, name in enumerate(parts[part].names)
    }
    return {**others, **named}


class ArraySample(Sample):
    """A sample whose designs are given. Names and frames are worked out only when asked for."""

    def __init__(
        self,
        exog: Mapping[str, Floats],
        y: Floats,
        others: Mapping[str, Column],
        index: pd.Index | None,
        given: Mapping[str, Any],
        kept: Booleans | None = None,
        n_missing: int = 0,
    ) -> None:
        self.others, self.given, self.kept, self.n_missing = others, given, kept, n_missing
        self.formulas, self.role_columns = {}, given["role_columns"]
        roles = {
            role: read_role(role, others[name], name) for role, name in self.role_columns.items()
        }
        self.rows = Rows(exog, {}, roles, y, index, None, _Source(exog, y, others, given))

    @classmethod
    def read(
        cls,
        endog: Any,
        design: Any,
        roles: Mapping[str, Any],
        missing: str,
        binary_response: bool,
        outcomes: Any = None,
    ) -> ArraySample:
        check_choice(missing, "missing", ("drop", "raise"))
        values, names, index = _read_design(design, "exog")
        if values.shape[1] == 0 and len(values):
            raise InputError("exog has no columns.")
        matrix, finite = _copy_columnwise(values)
        exog, gaps = {"mean": matrix}, {} if finite else {"exog": ~_complete_rows(matrix, "exog")}
        given = {
            "names": {"mean": names},
            "response": "y",
            "role_columns": {},
            "constants": {},
            "missing": missing,
            "binary_response": binary_response,
            "outcomes": None,
        }
        n_rows = len(exog["mean"])
        plain = type(endog) is np.ndarray and endog.shape == (n_rows,) and endog.dtype.kind in "fi"
        if plain and n_rows and not gaps and all(role is None for role in roles.values()):
            y = endog.astype(np.float64)
            if np.isfinite(y).all():
                return cls(exog, y, {}, None if index is None else index.copy(deep=True), given)
        return cls._read_rest(endog, exog, gaps, index, roles, given, outcomes)

    @classmethod
    def _read_rest(
        cls,
        endog: Any,
        exog: dict[str, Floats],
        gaps: Mapping[str, Booleans],
        index: pd.Index | None,
        roles: Mapping[str, Any],
        given: dict[str, Any],
        outcomes: Any,
    ) -> ArraySample:
        """Read the response and the roles in any dtype, and drop the rows that cannot be used."""
        n_rows = len(exog["mean"])
        if index is None:
            has_index = isinstance(endog, pd.Series | pd.DataFrame) and len(endog) == n_rows
            index = endog.index if has_index else pd.RangeIndex(n_rows)
        response = align(endog, index, "endog")
        taken = {name for names in given["names"].values() for name in names or ()}
        name = "y" if response.name is None else str(response.name)
        given["response"] = name = f"({name})" if name in taken or name in roles else name
        for role, value in roles.items():
            if isinstance(value, str):
                raise InputError(f"Without a formula, {role} must be an array, not a column name.")
        role_columns, series, given["constants"] = name_roles(roles, pd.DataFrame(index=index))
        series |= {role: pd.Series(np.full(n_rows, v)) for role, v in given["constants"].items()}
        given["role_columns"] = {r: f"({r})" if r in taken else r for r in role_columns}
        series = {given["role_columns"][role]: values for role, values in series.items()}
        # The designs' gaps join in as columns, so that all missing values are counted together.
        marks = {f"({k})": pd.Series(np.where(gap, np.nan, 0)) for k, gap in gaps.items()}
        columns, kept, counts = read_complete({name: response, **series, **marks})
        columns = {key: column for key, column in columns.items() if key not in marks}
        n_complete = len(columns[name])
        check_missing({k.strip("()"): n for k, n in counts.items()}, n_complete, given["missing"])
        columns, kept = drop_weightless(given["role_columns"], columns, kept)
        if kept is None:
            columns, index = {key: c.copy() for key, c in columns.items()}, index.copy(deep=True)
        else:
            exog, index = {part: take_rows(m, kept) for part, m in exog.items()}, index[kept]
        outcomes = outcomes or binary_outcomes(columns[name], name, given["binary_response"])
        given["outcomes"] = outcomes
        y = response_numbers(columns[name], name, outcomes)
        return cls(exog, y, columns, index, given, kept, n_rows - n_complete)

    @property
    def parts(self) -> Mapping[str, Terms]:  # type: ignore[override]
        return self.rows.source.parts  # type: ignore[attr-defined]

    @functools.cached_property
    def predictors(self) -> Mapping[str, Predictor]:  # type: ignore[override]
        return {n: Predictor("number") for terms in self.parts.values() for n in terms.predictors}

    @functools.cached_property
    def response(self) -> Response:  # type: ignore[override]
        name, outcomes = self.given["response"], self.given["outcomes"]
        return Response(name, name, None, outcomes[1] if outcomes else None)

    def _as_named_frame(self, data: Any) -> pd.DataFrame:
        """Return new data with the sample's column names, and its constant if that is left out."""
        names = list(self.parts["mean"].names)
        if isinstance(data, Mapping) or hasattr(data, "columns") or isinstance(data, pd.Series):
            frame = as_frame(data)
            present = column_names(frame)
            unnamed = (
                isinstance(frame.columns, pd.RangeIndex) or self.given["names"]["mean"] is None
            )
            if not unnamed or len(present) != len(names) or set(present) & set(self.predictors):
                constants = {n: 1.0 for n in names if n not in self.predictors and n not in present}
                return frame.assign(**constants) if constants else frame
            values, index = _read_design(frame, "data")[0], frame.index
        else:
            values, _, index = _read_design(data, "data")
            if np.ndim(data) == 1 and len(names) > 1:
                values = values.T
        if values.shape[1] != len(names):
            raise InputError(
                f"The new data must have the {len(names)} columns that the model was fitted to, "
                f"any constant included, but it has {values.shape[1]}."
            )
        return pd.DataFrame(values, index=index, columns=names, copy=False)

    def _select(self, frame: pd.DataFrame, roles: Mapping[str, str]) -> dict[str, pd.Series]:
        constants = {
            name: pd.Series(self.given["constants"][role], index=frame.index)
            for role, name in roles.items()
            if role in self.given["constants"] and name not in frame
        }
        require_role_columns(roles, {*column_names(frame), *constants})
        return select_columns(frame, [n for n in roles.values() if n not in constants]) | constants

    def _design(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = self.parts["mean"].names
        if column_names(frame) == names:
            return frame
        return pd.DataFrame(select_columns(frame, names), copy=False)

    def prepare(self, data: Any, *, roles: Collection[str] = (), response: bool = False) -> Rows:
        wanted = {role: name for role, name in self.role_columns.items() if role in roles}
        shape = self.rows.exog["mean"].shape[1:]
        is_matrix = (
            type(data) is np.ndarray and data.dtype.kind in "fiub" and data.shape[1:] == shape
        )
        if is_matrix and not wanted and not response:
            design, series, index = data, {}, None
        else:
            frame = self._as_named_frame(data)
            design, index = self._design(frame), frame.index
            series = self._select(frame, wanted)
            series |= select_columns(frame, [self.response.name] * response)
        matrix, finite = _copy_columnwise(_read_design(design, "data")[0])
        marks = {}
        if not finite:
            marks["(exog)"] = pd.Series(np.where(_complete_rows(matrix, "The new data"), 0, np.nan))
        columns, kept, _ = read_complete(series | marks)
        exog = {"mean": matrix if kept is None else take_rows(matrix, kept)}
        name, others = self.response.name, {key: columns[key] for key in series}
        return Rows(
            exog,
            {},
            {role: read_role(role, columns[key], key) for role, key in wanted.items()},
            response_numbers(columns[name], name, self.given["outcomes"]) if response else None,
            index,
            kept,
            functools.partial(_named_columns, exog, self.parts, others),
        )

    def resample(self, data: Any) -> ArraySample:
        frame, given = self._as_named_frame(data), self.given
        series = self._select(frame, self.role_columns)
        sample = self.read(
            select_columns(frame, [self.response.name])[self.response.name],
            self._design(frame),
            {role: series[name] for role, name in self.role_columns.items()},
            given["missing"],
            given["binary_response"],
            given["outcomes"],
        )
        sample.given["constants"] = given["constants"]  # type: ignore[index]
        return sample

    def state(self) -> dict[str, Any]:
        return {
            "exog": dict(self.rows.exog),
            "y": self.rows.y,
            "others": {name: to_pandas(column) for name, column in self.others.items()},
            "index": self.rows.index,
            "given": self.given,
            "kept": self.kept,
            "n_missing": self.n_missing,
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> ArraySample:
        others, _, _ = read_complete({name: pd.Series(c) for name, c in state["others"].items()})
        exog = {part: np.asfortranarray(matrix) for part, matrix in state["exog"].items()}
        return cls(**{**state, "exog": exog, "others": others})


class _Source:
    """The named columns of fitted arrays. It is apart from the sample, to form no cycle with it."""

    def __init__(
        self,
        exog: Mapping[str, Floats],
        y: Floats,
        others: Mapping[str, Column],
        given: Mapping[str, Any],
    ) -> None:
        self.exog, self.y, self.others, self.given = exog, y, others, given

    @functools.cached_property
    def parts(self) -> dict[str, Terms]:
        return {part: self._describe(part, matrix) for part, matrix in self.exog.items()}

    def _describe(self, part: str, matrix: Floats) -> Terms:
        ones = (j for j in np.flatnonzero(matrix[0] == 1).tolist() if (matrix[:, j] == 1).all())
        constant = next(ones, None)
        names = self.given["names"][part]
        if names is None:
            names = [f"x{j + 1}" for j in range(matrix.shape[1] - (constant is not None))]
            if constant is not None:
                names.insert(constant, "const")
        slices = {name: slice(j, j + 1) for j, name in enumerate(names)}
        predictors = tuple(name for j, name in enumerate(names) if j != constant)
        return Terms(tuple(names), slices, constant is not None, predictors)

    def __call__(self) -> dict[str, Column]:
        return _named_columns(
            self.exog, self.parts, {self.given["response"]: self.y, **self.others}
        )
