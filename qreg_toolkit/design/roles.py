"""Columns that go with the rows without being predictors: weights, exposure, trials, groups."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import Booleans, check_choice
from ..errors import InputError
from ..wording import count_rows
from .columns import Column, as_labels, finite_numbers, kind_of
from .frames import align, column_names, is_dask, no_such_column, select_columns

ROLES = ("weights", "var_weights", "freq_weights", "exposure", "offset", "trials", "groups")
# Those that a row's distribution may depend on, so that new data must supply them.
PREDICTION_ROLES = ("exposure", "offset", "trials", "var_weights")
# A row where one of these is 0 says nothing about the model.
_SIZES = ("weights", "var_weights", "freq_weights", "trials")
NO_WEIGHT = "No rows are left: every row has a weight of 0, or no trials."


def name_roles(
    roles: Mapping[str, Any], frame: pd.DataFrame
) -> tuple[dict[str, str], dict[str, pd.Series], dict[str, float]]:
    """Return role -> column, the columns that were given as arrays, and those given as a number.

    An array takes its role's name, which is then the column that new data must have.
    """
    role_columns, arrays, constants = {}, {}, {}
    for role, given in roles.items():
        if given is None:
            continue
        check_choice(role, "A role", ROLES)
        names = column_names(frame)
        if isinstance(given, str):
            if given not in names:
                raise no_such_column(given, names, f" It was given as {role}=.")
            role_columns[role] = given
            continue
        name = f"({role})" if role in names else role
        if isinstance(given, numbers.Real):
            constants[name] = float(given)
        elif is_dask(frame):
            raise InputError(
                f"With a Dask DataFrame, {role}= must be a column's name or one number. Add the "
                "column with assign()."
            )
        else:
            values = align(given, frame.index, role)
            own = str(values.name)
            if own in names and values.array.equals(select_columns(frame, [own])[own].array):
                name = own
            else:
                arrays[name] = values
        role_columns[role] = name
    return role_columns, arrays, constants


def read_role(role: str, column: Column, name: str) -> Any:
    """Return a role's complete column as checked floats, or as codes from 0 for groups."""
    if role == "groups":
        labels = as_labels(column)
        return labels.codes_among(labels.observed(), name)
    label = role if name.strip("()") == role else f"{role} ({name!r})"
    if kind_of(column) == "datetime":
        raise InputError(f"{label} must hold numbers, not dates.")
    values = finite_numbers(column, label)
    if role == "exposure":
        _require(values > 0, values, f"{label} must be positive")
    elif role != "offset":
        _require(values >= 0, values, f"{label} must not be negative")
    if role == "trials":
        _require(values == np.rint(values), values, f"{label} must be whole numbers")
    return values


def _require(holds: Booleans, values: Any, rule: str) -> None:
    if not holds.all():
        broken = values[~holds]
        raise InputError(f"{rule}, but is {broken[0]:g} or the like in {count_rows(len(broken))}.")


def drop_weightless(
    role_columns: Mapping[str, str],
    columns: dict[str, Column],
    kept: Booleans | None,
    may_empty: bool = False,
) -> tuple[dict[str, Column], Booleans | None]:
    """Return the columns without the rows whose weight is 0, and which input rows are left."""
    sizes = [read_role(r, columns[name], name) for r, name in role_columns.items() if r in _SIZES]
    if all(size.all() for size in sizes):
        return columns, kept
    weighted = np.all(sizes, axis=0)
    if not (may_empty or weighted.any()):
        raise InputError(NO_WEIGHT)
    left = np.ones(len(weighted), dtype=bool) if kept is None else kept.copy()
    left[np.flatnonzero(left)] = weighted
    return {name: column[weighted] for name, column in columns.items()}, left


def require_role_columns(role_columns: Mapping[str, str], present: Collection[str]) -> None:
    for role, name in role_columns.items():
        if name not in present:
            raise InputError(
                f"The model was fitted with {role}=, so the new data needs a column {name!r}."
            )
