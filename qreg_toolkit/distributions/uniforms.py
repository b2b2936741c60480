"""The uniform draws behind all simulation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arguments import Floats, check_count
from ..errors import InputError


def open_uniform(generator: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
    """Draw uniforms that are never 0 or 1, where a quantile may be infinite."""
    draws = generator.random(shape)
    return np.maximum(draws, 2.0**-54, out=draws)


def draw_shape(size: Any, n_rows: int) -> tuple[int, ...]:
    """Return the shape of the draws that `size` asks of a distribution with this many rows."""
    if size is None:
        return (n_rows,)
    if not isinstance(size, tuple | list):
        count = check_count(size, "size", least=0)
        return (count,) if n_rows == 1 else (count, n_rows)
    shape = tuple(check_count(length, "size", least=0) for length in size) or (1,)
    if n_rows not in (1, shape[-1]):
        raise InputError(f"size must end in the number of rows, {n_rows}, but is {shape}.")
    return shape
