"""A formula's variables, each as one vector, for methods that need no design matrix."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..arguments import Floats, check_choice
from ..errors import InputError
from .blueprint import Request
from .columns import kind_of
from .expressions import Expression
from .factors import Columns, apply_factor, learn_factor
from .frames import as_frame, column_names
from .namespace import capture
from .rows import Rows, check_missing, read_complete
from .splines import State


class Variable(NamedTuple):
    """Numbers, or the codes of `levels`. The values may view the caller's data.

    Dates count days since 1970, and have the `kind` "datetime".
    """

    name: str
    values: Floats
    levels: tuple[Any, ...]
    kind: str


def predictor_variables(sample: Any, rows: Rows) -> list[Variable]:
    """Return the variables of a formula sample's right side; interactions add nothing."""
    request, states = sample.blueprint.request, sample.blueprint.learnt["factors"]
    columns, variables = rows.source(), []
    for factor in request.factors:
        state = states[factor.key]
        values = apply_factor(factor, columns, request.captured, state)
        variables.append(_variable(factor, values, state, columns))
    return variables


def read_pair(formula: str, data: Any, missing: str) -> tuple[Variable, Variable, int]:
    """Return the complete rows of x and y in ``"y ~ x"``, and the number of rows dropped."""
    check_choice(missing, "missing", ("drop", "raise"))
    frame = as_frame(data)
    request = Request({"mean": formula}, column_names(frame), {}, {}, missing, False)
    if len(request.factors) != 1:
        raise InputError(
            f"Give one variable on each side, as in 'y ~ x'; {formula!r} has "
            f"{len(request.factors)} on the right."
        )
    factors = (*request.factors, request.response)
    request.captured.update(capture(factors, request.columns))
    columns, complete, counts = read_complete(request.select(frame, {}, True, {}))
    n_complete = len(frame) if complete is None else int(complete.sum())
    check_missing(counts, n_complete, missing)
    x, y = (_variable(f, *learn_factor(f, columns, request.captured), columns) for f in factors)
    return x, y, len(frame) - n_complete


def _variable(factor: Expression, values: Any, state: State, columns: Columns) -> Variable:
    if factor.head == "offset":
        raise InputError(f"This method has no linear predictor, so it cannot take {factor.name}.")
    if state.get("width", 1) > 1:
        raise InputError(
            f"{factor.name} gives several columns, but this method finds the shape by itself. "
            "Name the variable alone."
        )
    kind = kind_of(columns[factor.bare]) if factor.bare else "number"
    numbers = np.ascontiguousarray(values, np.float64).reshape(-1)
    return Variable(factor.name, numbers, tuple(state.get("levels", ())), kind)
