"""The fitted values of a transform's argument, as the few statistics that transforms learn from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arguments import Floats
from .columns import as_numbers


class Values:
    """Numbers in memory. `pooling.PooledValues` gives the same statistics over partitions."""

    def __init__(self, array: Floats) -> None:
        self.array = array

    @staticmethod
    def of(x: Any, read: Callable[[Any], Floats] = as_numbers) -> Values:
        """Return a transform's argument as values, once `read` has accepted it."""
        if not isinstance(x, Values):
            return Values(read(x))
        read(x.array)
        return x

    def __len__(self) -> int:
        return len(self.array)

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        """Return ``function(array, *args)`` for each piece of the values."""
        return [function(self.array, *args)]

    def sum(self) -> Any:
        return self.array.sum(axis=0)

    def mean(self) -> Any:
        return self.sum() / len(self)

    def var(self, ddof: int) -> Any:
        return self.array.var(axis=0, ddof=ddof)

    def range(self) -> tuple[Any, Any]:
        return self.array.min(axis=0), self.array.max(axis=0)

    def quantile(self, levels: Floats, lower: float = -np.inf, upper: float = np.inf) -> Floats:
        """Return the interpolated quantiles of the values from `lower` to `upper`."""
        return np.quantile(between(self.array, lower, upper), levels)

    def distinct(self) -> Floats:
        return np.unique(self.array)


def between(array: Floats, lower: float, upper: float) -> Floats:
    return array[(lower <= array) & (array <= upper)]
