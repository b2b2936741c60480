"""The one way in which hot loops are compiled.

A kernel must not return an array inside a tuple: numba would turn Ctrl-C into a SystemError.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_REORDER_SUMS = {"reassoc", "contract"}


def kernel(function: Function) -> Function:
    """Compile a function on first use, with strict floating-point arithmetic."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Compile a function on first use, letting the compiler reorder its sums."""
    return _compile(function, fastmath=_REORDER_SUMS)


def _compile(function: Function, fastmath: bool | set[str]) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # numba found no writable folder for its cache, as in a read-only install with no home.
        return numba.njit(**options)(function)
