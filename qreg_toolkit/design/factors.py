"""Evaluating expressions on columns, and what each one learns from the fitted rows.

An expression's state is plain values and arrays: ``memory`` (what its calls learnt), and either
``width`` for numbers or ``levels`` with a ``reference`` or ``contrasts`` for categories.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from patsy import PatsyError, Treatment
from patsy.contrasts import code_contrast_matrix

from ..errors import InputError
from ..wording import quote, suggest
from .columns import (
    Column,
    Labels,
    UnseenLevelError,
    as_column,
    as_labels,
    as_numbers,
    finite_numbers,
    kind_of,
    plain_level,
    refuse_disguised,
    to_pandas,
)
from .expressions import Expression
from .functions import FUNCTIONS, Transform
from .limits import check_term_width
from .splines import State

Columns = Mapping[str, Column]


def _countable(value: Any) -> Any:
    return value.astype(np.float64) if getattr(value, "dtype", None) == np.bool_ else value


def _as_variable(expression: Expression, name: str, column: Column) -> pd.Series:
    """Return a column as the Series that an expression sees."""
    if isinstance(column, Labels):
        keeps_order = (
            column.ordered or name in expression.categories or expression.head == "relevel"
        )
        # As a Categorical, g.map(...) would give categories where the caller means numbers.
        column = to_pandas(column) if keeps_order else np.array(column.levels, object)[column.codes]
    elif column.dtype.kind == "i" and (name not in expression.categories or _is_small(column)):
        column = column.astype(np.float64)  # Whole numbers overflow without a word.
    elif isinstance(column, np.ndarray):
        column = column.view()
        column.flags.writeable = False  # It may still be the caller's memory.
    return pd.Series(column, name=name, copy=False, dtype=column.dtype)


def _is_small(whole_numbers: Any) -> bool:
    return bool(np.abs(whole_numbers).max(initial=0) < 2**53)


class Call(NamedTuple):
    """A call that has something to learn: a `Transform`, or a named `summary` with its `value`."""

    function: Any
    args: tuple[Any, ...]
    options: Mapping[str, Any]
    summary: str = ""
    value: Any = None

    def learn(self) -> Any:
        """Learn from the rows at hand."""
        return self.value if self.summary else self.function.learn(*self.args, **self.options)


def run(
    expression: Expression,
    columns: Columns,
    captured: Mapping[str, Any],
    memory: State,
    learn: Callable[[Call], Any] | None,
) -> Any:
    """Run an expression's code, filling the gaps in `memory` by `learn`."""

    def call(slot: str, summary: str, function: Any, /, *args: Any, **options: Any) -> Any:
        if isinstance(function, Transform):
            if learn and slot not in memory:
                memory[slot] = learn(Call(function, args, options))
            return function.apply(memory[slot], *args, **options)
        if slot in memory:
            return memory[slot]
        value = function(*args, **options)
        gives_cuts = (
            "quantile" in (name := getattr(function, "__name__", "")) or "percentile" in name
        )
        if learn and summary and (np.ndim(value) == 0 or (gives_cuts and "axis" not in options)):
            value = np.asarray(value) if np.ndim(value) else value
            value = memory[slot] = learn(Call(function, args, options, summary, value))
        return value

    scope = {**FUNCTIONS, **captured, "_call_": call, "_countable_": _countable}
    for placeholder, name in expression.columns.items():
        scope[placeholder] = _as_variable(expression, name, columns[name])
        if not expression.row_wise or captured.keys() & expression.names:
            scope[placeholder] = scope[placeholder].copy()  # The caller's code may write to it.
    with np.errstate(all="ignore"):
        return eval(expression.code, scope)  # type: ignore[arg-type]


def evaluate(
    expression: Expression,
    columns: Columns,
    captured: Mapping[str, Any],
    memory: State,
    learn: Callable[[Call], Any] | None = None,
) -> Column:
    """Return an expression's value for each row: a column, or a matrix of floats."""
    if expression.bare is not None:
        return columns[expression.bare]
    n_rows = len(columns[next(iter(expression.columns.values()))])
    try:
        value = run(expression, columns, captured, memory, learn)
    except UnseenLevelError:
        raise
    except Exception as error:
        raise _failure(expression, columns, captured, error) from error
    shape = (len(value),) if isinstance(value, Labels) else getattr(value, "shape", None)
    shape = (len(value),) if isinstance(value, list) else shape
    if not shape or len(shape) > 2 or shape[0] != n_rows:
        raise InputError(
            f"{expression.name} must give one value, or one row of them, for each row."
        )
    if len(shape) == 2:
        return as_numbers(np.asarray(value), expression.name)
    if isinstance(value, np.ndarray) and value.dtype == np.float64:
        return value
    if isinstance(value, pd.Series) and value.dtype == np.float64:
        return value.to_numpy()
    return as_column(value, expression.name)


def _failure(
    expression: Expression, columns: Columns, captured: Mapping[str, Any], error: Exception
) -> InputError:
    for name in expression.columns.values():
        column = columns[name]
        if isinstance(column, Labels) and not column.declared and name not in expression.categories:
            refuse_disguised(column, name)
    reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    reason = reason.replace("_learn_", "").replace("learn_", "").replace("learn()", "s()")
    outside = [n for n in expression.names if n in captured and n not in expression.called]
    hint = f" Note that {outside[0]!r} is your variable, not a column." if outside else ""
    return InputError(f"Cannot compute {expression.name}: {reason.rstrip('.')}.{hint}")


def learn_values(
    expression: Expression, columns: Columns, captured: Mapping[str, Any], known: Any = None
) -> tuple[Column, State]:
    """Return an expression's values on the fitted rows, and what its calls learnt there.

    `known` maps the keys of expressions to what has been learnt from more rows than these.
    """
    memory: State = known[expression.key] if known else {}
    values = evaluate(expression, columns, captured, memory, Call.learn)
    own_code = any(name in captured or name not in FUNCTIONS for name in expression.names)
    if (own_code or not expression.row_wise) and not is_row_wise(
        lambda some: evaluate(expression, some, captured, memory),
        {name: columns[name] for name in expression.columns.values()},
        values,
    ):
        raise InputError(
            f"The value of {expression.name} in one row depends on the other rows, or on an "
            "array outside the data, so it would mean something else on new data. Add it to "
            "the data as a column, or use center(x) or standardize(x)."
        )
    return values, memory


def is_row_wise(compute: Callable[[Columns], Any], columns: Columns, full: Any) -> bool:
    """Tell whether a row's value is that in `full`, whichever rows come with it."""
    spread = np.unique(np.linspace(0, len(full) - 1, 8).astype(np.int64))[::-1]
    trials = [spread, spread[[0, 0]], spread[[-1, -1]]]
    if kind_of(full) != "labels" and full.ndim == 1:
        # Clipping at the data's own quantiles shows only in the extreme rows.
        trials.append(np.array([full.argmax(), full.argmin()]))
    try:
        return all(
            _agree(compute({name: column[rows] for name, column in columns.items()}), full[rows])
            for rows in trials
        )
    except InputError:
        return False


def _agree(first: Column, second: Column) -> bool:
    if isinstance(first, Labels) or isinstance(second, Labels):
        a, b = as_labels(first), as_labels(second)
        return [a.levels[code] for code in a.codes] == [b.levels[code] for code in b.codes]
    x, y = as_numbers(first), as_numbers(second)
    slack = 1e-12 * np.abs(y[np.isfinite(y)]).max(initial=0)
    return x.shape == y.shape and np.allclose(x, y, rtol=1e-6, atol=slack, equal_nan=True)


def learn_factor(
    expression: Expression, columns: Columns, captured: Mapping[str, Any], known: Any = None
) -> tuple[Any, State]:
    """Return a factor's numbers or level codes on the fitted rows, and its state."""
    values, memory = learn_values(expression, columns, captured, known)
    state: State = {"memory": memory}
    kind = kind_of(values)
    if kind in ("labels", "flag") and expression.head != "offset":
        labels = as_labels(values)
        if not labels.declared:
            refuse_disguised(labels, expression.name)
        state["levels"] = labels.levels if kind == "flag" else labels.observed()
        check_term_width(expression.name, len(state["levels"]) - 1)
        state |= _learn_coding(expression.name, state["levels"], labels.contrast)
        return labels.codes_among(state["levels"], expression.name), state
    numbers = finite_numbers(values, expression.name)
    state["width"] = numbers.shape[1] if numbers.ndim == 2 else 1
    if expression.head == "offset" and numbers.ndim == 2:
        raise InputError(f"{expression.name} must be a single column.")
    if state["width"] > 1 and expression.head != "s":
        # Such a basis, like a full set of dummies, must lose a column beside an intercept.
        state["spans_constant"] = bool(np.abs(numbers.sum(axis=1) - 1).max() < 1e-9)
    return numbers, state


def _learn_coding(name: str, levels: tuple[Any, ...], contrast: Any) -> State:
    if contrast is None or contrast is Treatment:
        return {"reference": 0}
    if type(contrast) is Treatment:
        reference = 0 if contrast.reference is None else plain_level(contrast.reference)
        if contrast.reference is not None and reference in levels:
            return {"reference": levels.index(reference)}
        if isinstance(reference, int) and -len(levels) <= reference < len(levels):
            return {"reference": reference % len(levels)}
        raise InputError(
            f"The reference level of {name} is not among the fitted levels, "
            f"{quote(levels)}.{suggest(reference, levels)}"
        )
    try:
        coded = [code_contrast_matrix(full, list(levels), contrast) for full in (False, True)]
        contrasts: Any = [
            [np.asarray(c.matrix, np.float64), list(c.column_suffixes)] for c in coded
        ]
    except (PatsyError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"Cannot use the contrast in {name}: {error}.") from None
    if any(len(matrix) != len(levels) for matrix, _ in contrasts):
        raise InputError(f"The contrast in {name} needs a row for each of {quote(levels)}.")
    return {"contrasts": contrasts}


def apply_factor(
    expression: Expression, columns: Columns, captured: Mapping[str, Any], state: State
) -> Any:
    """Return a factor's numbers or level codes on new rows."""
    if expression.head not in captured and (column := expression.marked_column):
        return as_labels(columns[column]).codes_among(state["levels"], column)
    values = evaluate(expression, columns, captured, state["memory"])
    if "levels" in state:
        sources = list(expression.columns.values())
        name = sources[0] if expression.bare or expression.head == "relevel" else expression.name
        return as_labels(values).codes_among(state["levels"], name)
    numbers = finite_numbers(values, expression.name)
    if numbers.size != len(numbers) * state["width"]:
        raise InputError(f"{expression.name} gives another number of columns on the new data.")
    return numbers
