"""Permutation tests of independence on a table of counts.

Shuffling y against x gives a random table with the same margins. Drawing such tables directly
(Patefield 1981) is the same test, at a cost that does not grow with the number of rows.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ..arguments import Booleans, Floats, Integers
from ..parallel import row_slices
from ..solvers.dependence.binning import Cells
from ..solvers.dependence.density_ratio import SmoothedTable

# The test looks at this many rank cells a side, through each pair of these bandwidths.
TEST_CELLS = 32
TEST_BANDWIDTHS = (0.3, 0.12, 0.05)
# Statistics that differ by rounding alone are ties.
ROUNDING = 1e-9


def independence_pvalue(
    counts: Integers, x_cells: Cells, y_cells: Cells, permutations: int, rng: np.random.Generator
) -> float:
    """Test by the largest standardised χ² distance over several degrees of smoothing.

    The observed table is standardised together with the shuffled ones, so the test is exact.
    """
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    x_smoothers = _standardised_smoothers(x_cells, counts.sum(axis=0))
    y_smoothers = _standardised_smoothers(y_cells, counts.sum(axis=1))

    def distances(tables: Integers) -> Floats:
        halves = [down @ (tables - expected) for down in y_smoothers]
        smoothed = (half @ across.T for half in halves for across in x_smoothers)
        return np.column_stack([np.einsum("tij,tij->t", table, table) for table in smoothed])

    batches = itertools.chain([counts[None]], _shuffled(counts, permutations, rng))
    # The cube root makes a χ² variable nearly normal, so that the bandwidths compete evenly.
    roots = np.cbrt(np.concatenate([distances(tables) for tables in batches]))
    spread = np.maximum(roots.std(axis=0), 1e-3 * roots.mean(axis=0))
    largest = ((roots - roots.mean(axis=0)) / spread).max(axis=1)
    return float(np.mean(largest >= largest[0] - ROUNDING))


def significant_places(table: SmoothedTable, alpha: float, rng: np.random.Generator) -> Booleans:
    """Find the places that stand out more than any place does in all but `alpha` of shuffles."""
    x_spread = _kernel_spread(table.x_kernel, table.counts.sum(axis=0))
    y_spread = _kernel_spread(table.y_kernel, table.counts.sum(axis=1))
    variance = np.outer(y_spread, x_spread) / (table.n - 1)
    # Square roots give a count of any size nearly the same tails.
    gain = np.sqrt(4 * table.expected / np.where(variance > 0, variance, np.inf))
    centre = np.sqrt(table.expected)

    def scores(observed: Floats) -> Floats:
        return np.abs(np.sqrt(observed) - centre) * gain

    draws = int(np.ceil(10 / alpha)) - 1
    batches = _shuffled(table.counts, draws, rng)
    largest = np.concatenate([scores(table.smooth(tables)).max(axis=(1, 2)) for tables in batches])
    critical = np.sort(largest)[-int(alpha * (draws + 1) + ROUNDING)]
    return scores(table.observed) > critical + ROUNDING


def _standardised_smoothers(cells: Cells, counts: Integers) -> list[Floats]:
    """Return matrices that smooth deviations and weight them as a χ² statistic does."""
    kernels = [cells.kernel(h) for h in ((0,) if cells.kind == "category" else TEST_BANDWIDTHS)]
    return [kernel * np.sqrt(counts / (kernel @ counts) ** 2)[:, None] for kernel in kernels]


def _kernel_spread(kernel: Floats, counts: Integers) -> Floats:
    """Return, for each place, the sum of squares of the rows' weights about their mean."""
    return (kernel - (kernel @ counts / counts.sum())[:, None]) ** 2 @ counts


def _shuffled(counts: Integers, draws: int, rng: np.random.Generator) -> Iterator[Integers]:
    """Yield batches of random tables with the margins of `counts`."""
    from scipy.stats import random_table

    down, across = counts.sum(axis=1), counts.sum(axis=0)
    law = random_table(down[down > 0], across[across > 0])
    occupied = np.outer(down, across) > 0
    for batch in row_slices(draws, max(1, (1 << 17) // counts.size)):
        tables = np.zeros((batch.stop - batch.start, *counts.shape), np.int64)
        tables[:, occupied] = law.rvs(len(tables), random_state=rng).reshape(len(tables), -1)
        yield tables
