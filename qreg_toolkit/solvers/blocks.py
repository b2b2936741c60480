"""Rows in blocks: the only way in which the solvers touch data.

A solver sends a function to every block and gets back sums and small selections. It keeps no
state per row between passes, so the same solver runs on threads over arrays in memory and on
partitions held by other machines.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ..arguments import Floats, Integers
from ..parallel import parallel_map, row_slices

Result = TypeVar("Result")

# Large enough that handing a block to a thread costs little beside the work on it.
BLOCK_CELLS = 1 << 20
_ONES = np.ones(BLOCK_CELLS // 5)


@dataclass(frozen=True)
class Block:
    """Rows ``start:stop`` of a column-major design, and of the arrays that go with its rows.

    Attributes
    ----------
    columns : ndarray, columns × rows
        The whole design, transposed and C-contiguous. Kernels take it with `start` and `stop`,
        because a slice of it is not contiguous and would not vectorise.
    arrays : mapping
        Whole arrays with one entry per row, such as ``"endog"``, ``"weights"`` and ``"offset"``.
    origin : int
        Added to a position in `columns`, gives a number that no other row of the source has.
    """

    columns: Floats
    arrays: Mapping[str, Any]
    start: int
    stop: int
    origin: int = 0

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def exog(self) -> Floats:
        """This block's rows × columns, as a view."""
        return self.columns[:, self.start : self.stop].T

    @property
    def weights(self) -> Floats:
        """This block's ``"weights"``, or ones if the source has none. Never write to them."""
        if "weights" in self.arrays:
            return self["weights"]
        return _ONES[: len(self)] if len(self) <= len(_ONES) else np.ones(len(self))

    def __getitem__(self, name: str) -> Any:
        return self.arrays[name][self.start : self.stop]

    def get(self, name: str, default: Any = None) -> Any:
        """This block's part of a named array, or `default` if the source has none."""
        return self[name] if name in self.arrays else default

    def stacked(self, columns: Floats) -> Floats:
        """Return `columns`, which have an entry for each row, above its response, weight and id."""
        rows = np.empty((len(columns) + 3, len(self)))
        rows[:-3], rows[-3], rows[-2] = columns, self["endog"], self.get("weights", 1.0)
        rows[-1] = np.arange(self.origin + self.start, self.origin + self.stop)
        return rows


class RowSource(Protocol):
    """Anything that can run a function over its blocks."""

    @property
    def n_rows(self) -> int: ...

    @property
    def n_columns(self) -> int: ...

    def map(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        """Return ``function(block, *args)`` for each non-empty block, always in the same order."""

    def derive(self, function: Callable[..., Mapping[str, Any]], *args: Any) -> Self:
        """Return the same rows with the arrays of ``function(block, *args)`` added or replaced.

        The name ``"exog"`` replaces the design.
        """


class ArrayRows:
    """Rows held in memory, whose blocks are shared among threads.

    Parameters
    ----------
    exog : ndarray, rows × columns
        Used without a copy if it is column-major.
    **arrays
        Arrays with one entry per row. Those that are None are left out.
    """

    def __init__(self, exog: Floats, **arrays: Any) -> None:
        self.columns = np.ascontiguousarray(exog.T, dtype=np.float64)
        self.arrays = {name: array for name, array in arrays.items() if array is not None}
        self.n_columns, self.n_rows = self.columns.shape
        size = max(BLOCK_CELLS // (self.n_columns + 4), 4 * self.n_columns)
        self.blocks = [
            Block(self.columns, self.arrays, rows.start, rows.stop)
            for rows in row_slices(self.n_rows, size)
        ]

    def map(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        return parallel_map(lambda block: function(block, *args), self.blocks)

    def derive(self, function: Callable[..., Mapping[str, Any]], *args: Any) -> Self:
        derived: dict[str, Any] = {}
        lock = threading.Lock()

        def store(block: Block) -> None:
            for name, piece in function(block, *args).items():
                if len(self.blocks) == 1:
                    derived[name] = np.require(piece, requirements=["F", "W"])
                    continue
                with lock:
                    if name not in derived:
                        shape = (self.n_rows, *piece.shape[1:])
                        derived[name] = np.empty(shape, piece.dtype, order="F")
                derived[name][block.start : block.stop] = piece

        self.map(store)
        return type(self)(**{"exog": self.columns.T, **self.arrays, **derived})


def total(source: RowSource, function: Callable[..., Any], *args: Any) -> Any:
    """Sum ``function(block, *args)`` over the blocks; tuples are summed entry by entry."""
    first, *others = source.map(function, *args)
    if not others:
        return first
    if isinstance(first, tuple):
        return tuple(sum(parts[1:], parts[0]) for parts in zip(first, *others, strict=True))
    return sum(others, first)


def constant_design(block: Block) -> dict[str, Floats]:
    """For `RowSource.derive`: replace the design by an intercept."""
    return {"exog": np.ones((len(block), 1))}


def response_moments(block: Block, low: float = -np.inf, high: float = np.inf) -> Floats:
    """Return X'Wy, with y clipped to these limits."""
    return (block["endog"].clip(low, high) * block.get("weights", 1.0)) @ block.exog


def weighted_totals(block: Block) -> tuple[Floats, float]:
    """Return the weighted sums of the columns and of the response."""
    return block.weights @ block.exog, block.weights @ block["endog"]


def pick_rows(block: Block, ids: Integers) -> tuple[Floats, Floats]:
    """Return the design and response of this block's rows among `ids`, and zeros for the others."""
    positions = ids - (block.origin + block.start)
    here = (positions >= 0) & (positions < len(block))
    positions *= here
    return block.exog[positions] * here[..., None], block["endog"][positions] * here
