"""Types and checks for the arguments that mean the same thing everywhere."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError
from .wording import suggest

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Booleans: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None

# Levels are rounded to this many places, so that (1 - 0.9) / 2 is the level 0.05.
LEVEL_DECIMALS = 14


def check_probabilities(values: ArrayLike, name: str) -> Floats:
    """Return one or more numbers strictly between 0 and 1 as a vector, in the order given."""
    try:
        checked = np.array(values, dtype=np.float64, ndmin=1).round(LEVEL_DECIMALS)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or a list of numbers, not {values!r}.") from None
    if checked.ndim != 1 or checked.size == 0:
        raise InputError(f"{name} must be one number or a flat, non-empty list of numbers.")
    for value in checked.tolist():
        if not 0 < value < 1:
            hint = f" For {value:g}%, write {value / 100:g}." if 1 < value < 100 else ""
            raise InputError(f"{name} must lie strictly between 0 and 1, not {value:g}.{hint}")
    return checked


def check_probability(value: Any, name: str) -> float:
    """Return a single number strictly between 0 and 1."""
    if np.ndim(value) != 0:
        raise InputError(f"{name} must be a single number, not {value!r}.")
    return float(check_probabilities(value, name)[0])


def check_levels(q: ArrayLike) -> Floats:
    """Return distinct quantile levels as a vector, in the order given."""
    levels = check_probabilities(q, "q")
    if len(set(levels.tolist())) < len(levels):
        raise InputError(f"q lists a level more than once: {levels.tolist()}.")
    return levels


def plain_levels(q: ArrayLike, levels: Floats) -> float | list[float]:
    """Return the checked `levels` of `q` as a fit keeps them: a list if `q` was a sequence."""
    return levels.tolist() if np.ndim(q) else float(levels[0])


def band_levels(coverage: float) -> Floats:
    """Return the two levels that bound the central band of this coverage."""
    tail = (1 - check_probability(coverage, "coverage")) / 2
    return check_levels([tail, 1 - tail])


def check_count(value: Any, name: str, *, least: int = 1, most: int | None = None) -> int:
    """Return a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} must be at most {most:,}, not {value:,}.")
    return int(value)


def check_flag(value: Any, name: str) -> bool:
    """Return True or False, refusing whatever else Python would take for one."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_positive(value: Any, name: str) -> float:
    """Return a finite number above 0."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 < value < np.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if isinstance(value, str) and value in choices:
        return value
    listed = ", ".join(map(repr, choices))
    raise InputError(f"{name} must be one of {listed}, not {value!r}.{suggest(value, choices)}")


def check_names(given: Any, known: Collection[str], what: str) -> list[str]:
    """Return one name or several as a list, if the model has each as a `what`, such as a term."""
    names = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    for name in names:
        if name not in known:
            raise InputError(f"The model has no {what} {name!r}.{suggest(name, known)}")
    return names


def as_generator(rng: Seed) -> np.random.Generator:
    """Return the generator that a seed names."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"rng must be a non-negative integer, a numpy Generator or None, not {rng!r}."
        ) from None


def fixed_seed(rng: Seed, below: int = 2**53) -> int:
    """Return `rng` itself, or a number drawn from it, that a result can keep and use again."""
    generator = as_generator(rng)
    is_seed = isinstance(rng, int | np.integer) and rng < below
    return int(rng if is_seed else generator.integers(below))  # type: ignore[arg-type]
