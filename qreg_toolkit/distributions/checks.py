"""Checks on the parameters of a distribution."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from typing import Any

import numpy as np

from ..arguments import Floats
from ..errors import InputError

_DOMAINS: dict[str, Callable[[Floats], Any]] = {
    "finite": np.isfinite,
    "positive": lambda x: (x > 0) & (x < np.inf),
    "above 0": lambda x: x > 0,
    "finite and at least 0": lambda x: (x >= 0) & (x < np.inf),
    "from 0 to 1": lambda x: (x >= 0) & (x <= 1),
    "strictly between 0 and 1": lambda x: (x > 0) & (x < 1),
    "strictly between 1 and 2": lambda x: (x > 1) & (x < 2),
    "a whole number of at least 0": lambda x: (x >= 0) & (x < np.inf) & (x == np.floor(x)),
}
NON_NEGATIVE = "finite and at least 0"


def as_floats(values: Any, name: str) -> Floats:
    """Return an array of floats, without copying where possible."""
    try:
        if values is not None:
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be numbers, not this {type(values).__name__}.")


def check_domain(values: Any, name: str, domain: str = "finite") -> Floats:
    """Return an array of floats that all lie in the named domain."""
    numbers = as_floats(values, name)
    inside = _DOMAINS[domain](numbers)
    if not inside.all():
        outside = numbers[~inside]
        count = f" ({outside.size} of {numbers.size} values)" if numbers.size > 1 else ""
        raise InputError(f"{name} must be {domain}, not {outside[0]:g}{count}.")
    return numbers


def parameter(values: Any, name: str, domain: str = "finite") -> Floats:
    """Return a private copy of a scalar or of one value per row, as a vector."""
    numbers = check_domain(values, name, domain)
    if numbers.ndim > 1:
        raise InputError(f"{name} must be one number or one per row, not of shape {numbers.shape}.")
    return np.array(numbers, ndmin=1)


def common_length(fields: Mapping[str, Sized]) -> int:
    """Return the number of rows, given that a field of length 1 serves every row."""
    lengths = {len(values) for values in fields.values()} - {1}
    if len(lengths) > 1:
        listed = " and ".join(map(str, sorted(lengths)))
        raise InputError(f"The parameters must have one value or one per row, but have {listed}.")
    return lengths.pop() if lengths else 1


def shared(values: Floats) -> Floats:
    """Return a single value if all rows have the same one, so that work on it is done once."""
    return values[:1] if len(values) < 2 or (values == values[0]).all() else values


def check_weights(weights: Any, count: int | None = None, name: str = "weights") -> Floats:
    """Return weights as (rows × count), with some weight in every row."""
    checked = np.atleast_2d(check_domain(weights, name, NON_NEGATIVE))
    if checked.ndim != 2 or count not in (None, checked.shape[1]):
        raise InputError(f"{name} must have {count} entries per row, not shape {checked.shape}.")
    if not (used := checked.any(axis=1)).all():
        raise InputError(f"{name} must not all be 0, as they are in row {np.argmin(used)}.")
    return checked
