"""Means, quantiles and distributions at points on the common scale."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arguments import Booleans, Floats
from ...distributions import Blockwise, Distribution, QuantileGrid
from ...inference.glm.likelihood import plug_in
from ...solvers.glm import Family
from ...solvers.glm.links import SMALLEST_MEAN
from ...solvers.neighbours import (
    Batch,
    Neighbours,
    Places,
    SortedRows,
    Window,
    batch_means,
    local_design,
)
from ...solvers.neighbours.likelihood import batch_likelihood
from ...solvers.neighbours.quantiles import batch_quantiles
from .laws import Neighbourhoods, SlidingWindows

# A local linear fit's distribution joins its quantiles at these levels.
GRID = np.arange(1, 100) / 100
# Up to this many rows, that grid is solved once and kept.
KEPT_GRID_ROWS = 50_000


@dataclass(frozen=True)
class Estimator:
    """A local method with every choice made. Its methods take queries that `filled` accepts.

    Attributes
    ----------
    line : SortedRows, optional
        The same rows in order, if their neighbourhoods are equally weighted runs.
    """

    neighbours: Neighbours
    line: SortedRows | None
    y: Floats
    window: Window
    degree: int
    family: Family | None

    @property
    def slides(self) -> bool:
        """Whether the cost of a query hardly grows with the size of its window."""
        simple = self.family is None or self.family.name in ("gaussian", "poisson", "binomial")
        return self.line is not None and self.degree == 0 and simple

    def filled(self, queries: Places) -> Booleans:
        """Say which queries have any neighbour."""
        if self.window.bandwidth is None:
            return self.neighbours.group_sizes[queries.groups] > (queries.skip >= 0)
        return (self.line or self.neighbours).filled(queries, self.window)

    def mean(self, queries: Places) -> Floats:
        if self.line is not None and self.slides:
            return self.line.moments(queries, self.window)[:, 0]
        if self.family is not None:
            return self.parameters(queries)[:, 0]
        return self._fit_each(batch_means, queries)

    def quantiles(self, queries: Places, levels: Floats) -> Floats:
        if self.degree == 0 or self.family is not None:
            return self.distribution(queries).quantile(levels)
        order = np.argsort(levels)
        solved = self._fit_each(batch_quantiles, queries, levels[order], width=len(levels))
        return solved[:, np.argsort(order)]

    def parameters(self, queries: Places) -> Floats:
        """Return queries × (mean, dispersion) of the family."""
        if self.line is None or not self.slides:
            return self._fit_each(batch_likelihood, queries, self.family, width=2)
        mean, variance, size = self.line.moments(queries, self.window).T
        return np.column_stack([mean, variance * (size / np.maximum(size - 1, 1))])

    def distribution(self, queries: Places) -> Distribution:
        if (family := self.family) is not None:
            mean, dispersion = self.parameters(queries).T
            if family.name == "tweedie":
                mean = np.maximum(mean, SMALLEST_MEAN)
            family = replace(family, parameter=dispersion) if family.free else family
            return plug_in(family, mean.clip(*family.mean_range), dispersion)
        if self.degree == 0 and self.line is not None:
            return SlidingWindows(self.line, queries, self.window)
        if self.degree == 0:
            return Neighbourhoods(self.neighbours, self.y, queries, self.window)

        def grid(rows: Any) -> Distribution:
            return QuantileGrid(GRID, self.quantiles(queries[rows], GRID))

        if len(queries) <= KEPT_GRID_ROWS:
            return grid(slice(None))
        return Blockwise(len(queries), grid, support_kind="mixed")

    def _fit_each(
        self, fit: Callable[..., Floats], queries: Places, *more: Any, width: int = 0
    ) -> Floats:
        """Run a batch solver, which gives `width` numbers or one, at each different query."""
        queries, inverse = queries.distinct()

        def answer(batch: Batch) -> Floats:
            design = local_design(self.neighbours, queries, batch, self.degree)
            return fit(batch, self.y, design, *more)

        # Means are so cheap that small chunks would cost more than the work in them.
        shape, chunk = ((width,), 128) if width else ((), 1024)
        return self.neighbours.map(answer, queries, self.window, shape, chunk)[inverse]
