"""Distributions that hand their rows on to others: in blocks, or around missing rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Booleans, Floats, Integers
from ..errors import InputError
from ..parallel import row_slices
from .base import BLOCK_CELLS, Distribution, SupportKind, columns
from .quadrature import Rule


class _Delegating(Distribution):
    """A distribution whose every method goes through `_apply`."""

    def _apply(self, work: Callable[[Distribution, Any], Any], n_lines: int) -> Floats:
        """Gather `work(distribution, its rows)` into (n_lines × rows)."""
        raise NotImplementedError

    def _guarded(self, method: str, values: Floats) -> Floats:
        def work(part: Distribution, rows: Any) -> Floats:
            return part._guarded(method, columns(values, rows))

        return self._apply(work, len(values))

    def _of_rows(self, method: str) -> Floats:
        return self._apply(lambda part, _: getattr(part, method)(), 1)[0]

    def _cdf(self, y: Floats) -> Floats:
        return self._guarded("_cdf", y)

    def _cdf_below(self, y: Floats) -> Floats:
        return self._guarded("_cdf_below", y)

    def _ppf(self, u: Floats) -> Floats:
        return self._guarded("_ppf", u)

    def _mgf(self, t: Floats) -> Floats:
        return self._guarded("_mgf", t)

    def _support(self) -> tuple[Any, Any]:
        low, high = self._guarded("_ppf", np.array([[0.0], [1.0]]))
        return low, high

    def _mean(self) -> Floats:
        return self._of_rows("_mean")

    def _var(self) -> Floats:
        return self._of_rows("_var")

    def _tail_index(self) -> Any:
        return self._of_rows("_tail_index")


class Blockwise(_Delegating):
    """A distribution whose rows are built on demand, a block at a time and on all cores.

    Parameters
    ----------
    n_rows : int
    build : callable
        Takes an array of row positions and returns the distribution of those rows.
    block_rows : int
        The most rows to build at once.
    support_kind : {"continuous", "discrete", "mixed"}, optional
        By default, that of a few rows spread over all of them.
    whole_numbers : bool
        Whether every row's values are whole numbers.
    """

    _per_row = ("positions",)

    def __init__(
        self,
        n_rows: int,
        build: Callable[[Integers], Distribution],
        *,
        block_rows: int = 2048,
        support_kind: SupportKind | None = None,
        whole_numbers: bool = False,
    ) -> None:
        self._n_rows, self.positions = n_rows, np.arange(n_rows)
        self.build, self.block_rows, self._whole_numbers = build, block_rows, whole_numbers
        if support_kind is None and n_rows:
            support_kind = build(self.positions[:: -(-n_rows // 64)]).support_kind
        self.support_kind = support_kind or "continuous"

    def _built(self, rows: slice = slice(None)) -> Distribution:
        return self.build(np.broadcast_to(self.positions, len(self))[rows].copy())

    def _apply(self, work: Callable[[Distribution, Any], Any], n_lines: int) -> Floats:
        answer = np.empty((n_lines, len(self)))
        for rows in row_slices(len(self), self.block_rows):
            answer[:, rows] = work(self._built(rows), rows)
        return answer

    def _ready(self) -> Distribution:
        return self._built()._ready() if len(self) <= self.block_rows else self

    def _rule(self, *cuts: Floats) -> Rule:
        return self._built()._rule(*cuts)

    def _block_shape(self) -> tuple[int, int]:
        # Building is the costly part, so a block serves many values.
        return self.block_rows, 8 * BLOCK_CELLS


class _WithMissingRows(_Delegating):
    _per_row = ("places",)

    def __init__(self, inner: Distribution, complete: Booleans) -> None:
        self.inner, self.support_kind, self._n_rows = inner, inner.support_kind, len(complete)
        self._whole_numbers = inner._whole_numbers
        self.places = np.where(complete, np.cumsum(complete) - 1, -1)

    def _apply(self, work: Callable[[Distribution, Any], Any], n_lines: int) -> Floats:
        places = np.broadcast_to(self.places, len(self))
        answer, rows = np.full((n_lines, len(self)), np.nan), np.flatnonzero(places >= 0)
        if len(rows):
            answer[:, rows] = work(self.inner._take(places[rows])._ready(), rows)
        return answer

    def _rule(self, *cuts: Floats) -> Rule:
        present = np.broadcast_to(self.places >= 0, len(self))
        if not present.any():
            return Rule(np.full((1, 1), np.nan), np.full((1, 1), np.nan), np.ones((1, 1)))
        # A missing row borrows another's rule, and then has its values blanked.
        places = np.where(present, self.places, self.places.max())
        rule = self.inner._take(places)._rule(*(np.where(present, cut, 0.5) for cut in cuts))
        return rule._replace(values=np.where(present, rule.values, np.nan))

    def _block_shape(self) -> tuple[int, int]:
        return self.inner._block_shape()


def with_missing_rows(distribution: Distribution, complete: ArrayLike | None) -> Distribution:
    """Spread rows over the True places of `complete`; every answer for the others is NaN."""
    if complete is None:
        return distribution
    complete = np.asarray(complete, dtype=bool)
    if complete.ndim != 1 or complete.sum() != len(distribution):
        raise InputError(f"complete must mark {len(distribution)} rows, not {complete.sum()}.")
    return _WithMissingRows(distribution, complete)
