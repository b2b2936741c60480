"""Kernel estimates of p(x, y) / (p(x) p(y)) from a table of counts."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arguments import Floats, Integers
from .binning import Cells

# A place is masked unless this many rows are seen near it, or would be under independence.
LEAST_ROWS = 3
# Finding no rows shows only that there are fewer than about this many.
HALF_A_ROW = 0.5
# Multiples of Scott's bandwidth that cross-validation chooses among, and where it starts.
LADDER = 2.0 ** np.arange(1, -5, -0.5)
FIRST_RUNG = 2


@dataclass(frozen=True)
class SmoothedTable:
    """Counts, y cells × x cells, seen through a product kernel whose peak is 1."""

    counts: Integers
    x_kernel: Floats
    y_kernel: Floats

    @cached_property
    def n(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def near_x(self) -> Floats:
        return self.x_kernel @ self.counts.sum(axis=0)

    @cached_property
    def near_y(self) -> Floats:
        return self.y_kernel @ self.counts.sum(axis=1)

    @cached_property
    def observed(self) -> Floats:
        """The number of rows near each place."""
        return self.smooth(self.counts)

    @cached_property
    def expected(self) -> Floats:
        """The mean of `observed` over all pairings of x with y."""
        return np.outer(self.near_y, self.near_x) / self.n

    def smooth(self, counts: Integers) -> Floats:
        return self.y_kernel @ counts.astype(np.float64) @ self.x_kernel.T

    def plain_ratio(self) -> Floats:
        """Divide the joint density by the marginals. Mass lost past a boundary cancels."""
        return _divide(self.observed, self.expected)

    def weighted_ratio(self, x_cells: Cells, y_cells: Cells) -> Floats:
        """Smooth the rows, each weighted by 1 / (p(x) p(y)), without renormalising the weights."""
        across = _inverse_density_smoother(self.x_kernel, self.near_x, x_cells)
        down = _inverse_density_smoother(self.y_kernel, self.near_y, y_cells)
        return self.n * down @ self.counts @ across.T

    def masked_log(self, ratio: Floats) -> Floats:
        """Take logs, no lower than the data can resolve, and NaN where they cannot tell."""
        floor = HALF_A_ROW / np.maximum(self.expected, HALF_A_ROW)
        logs = np.log(np.maximum(ratio, floor))
        return np.where(np.maximum(self.observed, self.expected) >= LEAST_ROWS, logs, np.nan)

    def mean_log_ratio(self, *, leave_out: bool) -> float:
        """Average the log ratio over the rows, with or without each row's own contribution."""
        down, across = np.nonzero(self.counts)
        own = float(leave_out)
        observed = self.observed[down, across] - own
        expected = (self.near_y[down] - own) * (self.near_x[across] - own) / (self.n - own)
        logs = np.log((observed + HALF_A_ROW) / (expected + HALF_A_ROW))
        return float(self.counts[down, across] @ logs) / self.n

    def mutual_information(self) -> float:
        """Average the two mean log ratios, whose biases are equal and opposite to first order."""
        both = self.mean_log_ratio(leave_out=True) + self.mean_log_ratio(leave_out=False)
        return max(both / 2, 0.0)


def marginal_density(cells: Cells, kernel: Floats, counts: Integers) -> Floats:
    """Return shares, or a density corrected at the boundaries by the kernel's mass inside them."""
    shares = counts / counts.sum()
    if cells.kind in ("category", "discrete"):
        return shares
    return kernel @ shares / (kernel @ cells.widths)


def choose_bandwidths(counts: Integers, x_cells: Cells, y_cells: Cells) -> tuple[float, float]:
    """Climb to the bandwidths with the best leave-one-out log ratio."""
    x_ladder = LADDER * _scott_bandwidth(x_cells, counts.sum(axis=0))
    y_ladder = LADDER * _scott_bandwidth(y_cells, counts.sum(axis=1))
    x_kernel, y_kernel = functools.cache(x_cells.kernel), functools.cache(y_cells.kernel)

    @functools.cache
    def score(rungs: tuple[int, int]) -> float:
        if not 0 <= min(rungs) <= max(rungs) < len(LADDER):
            return -np.inf
        kernels = x_kernel(x_ladder[rungs[0]]), y_kernel(y_ladder[rungs[1]])
        return SmoothedTable(counts, *kernels).mean_log_ratio(leave_out=True)

    best = FIRST_RUNG, FIRST_RUNG
    while True:
        steps = itertools.product((-1, 0, 1), repeat=2)
        better = max(((best[0] + across, best[1] + down) for across, down in steps), key=score)
        if score(better) <= score(best) + 1e-9:
            return float(x_ladder[best[0]]), float(y_ladder[best[1]])
        best = better


def _scott_bandwidth(cells: Cells, counts: Integers) -> float:
    if cells.kind == "category":
        return 0.0
    spread = np.sqrt(np.cov(cells.centres, fweights=counts, ddof=0))
    return float(spread * counts.sum() ** (-1 / 6))


def _inverse_density_smoother(kernel: Floats, near: Floats, cells: Cells) -> Floats:
    inside = kernel @ cells.widths
    return kernel * _divide(inside, near) / inside[:, None]


def _divide(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(bottom), where=bottom > 0)
