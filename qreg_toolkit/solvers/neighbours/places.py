"""Points on the common scale, and the windows around them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...arguments import Floats, Integers

KERNELS = ("uniform", "triangular", "epanechnikov", "tricube", "gaussian")
# A Gaussian kernel ends this many standard deviations out: at a bandwidth's end, or the k-th row.
GAUSSIAN_REACH, GAUSSIAN_REACH_OF_K = 6.0, 2.5


@dataclass(frozen=True)
class Window:
    """How far a neighbourhood reaches, as a number of rows or a distance, and how it tapers."""

    k: int | None = None
    bandwidth: float | None = None
    kernel: str = "uniform"

    @property
    def radius(self) -> float:
        if self.bandwidth is None:
            return np.inf
        return self.bandwidth * (GAUSSIAN_REACH if self.kernel == "gaussian" else 1.0)


@dataclass(frozen=True)
class Places:
    """Points on the common scale.

    Attributes
    ----------
    points : ndarray, rows × coordinates
    groups : ndarray
        Only rows of one group are neighbours. A query of group −1 has none.
    skip : ndarray
        A fitted row that each query must not count as a neighbour, or −1.
    """

    points: Floats
    groups: Integers
    skip: Integers

    @classmethod
    def of(cls, points: Floats, groups: Integers | None = None) -> Self:
        groups = np.zeros(len(points), np.int64) if groups is None else groups
        return cls(np.ascontiguousarray(points, np.float64), groups, np.full(len(points), -1))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Integers) -> Self:
        # take copies whole rows, several times faster than indexing does.
        points = self.points[rows] if isinstance(rows, slice) else self.points.take(rows, axis=0)
        return type(self)(points, self.groups[rows], self.skip[rows])

    def held_out(self, rows: Integers) -> Self:
        """Return these fitted rows as queries that skip themselves."""
        return type(self)(self.points[rows], self.groups[rows], rows)

    def order(self, *tie_breaks: Floats | Integers) -> Integers:
        """Sort by group, then by the coordinates and `tie_breaks`, each from last to first."""
        keys = [key for key in (*tie_breaks, *self.points.T) if _varies(key)]
        in_order = not keys or (keys[-1][1:] >= keys[-1][:-1]).all()
        order = np.arange(len(self)) if in_order else np.argsort(keys[-1])
        # One sort is several times quicker than a stable one for each key.
        if len(keys) > 1 and not np.diff(keys[-1][order]).all():
            order = np.lexsort(keys)
        return order[np.argsort(self.groups[order], kind="stable")] if self.groups.any() else order

    @cached_property
    def sorted(self) -> tuple[Self, Integers]:
        """These places in `order`, in which neighbours share the cache, and that order."""
        order = self.order(self.skip)
        groups, skip = (key[order] if _varies(key) else key for key in (self.groups, self.skip))
        return type(self)(self.points.take(order, axis=0), groups, skip), order

    def distinct(self) -> tuple[Self, Integers]:
        """Return each different query once, and where each of these queries is among them."""
        ordered, order = self.sorted
        new = np.arange(len(self)) == 0
        for key in (ordered.skip, *ordered.points.T, ordered.groups):
            new[1:] |= key[1:] != key[:-1]
        inverse = np.empty(len(self), np.int64)
        inverse[order] = np.cumsum(new) - 1
        return ordered if new.all() else ordered[np.flatnonzero(new)], inverse


def _varies(key: Floats | Integers) -> bool:
    return bool((key != key[:1]).any())
