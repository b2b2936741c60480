"""The exact solver's front: which route a problem takes, and its coefficients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arguments import Floats, Integers
from ...parallel import parallel_map, single_threaded_blas
from ..blocks import BLOCK_CELLS, Block, RowSource, pick_rows, total
from ..gram import is_sparse
from ..whitening import Whitened
from .band import SPARSE_WIDTH, BandSolver, band_size
from .chains import NEAR_LEVEL, chains, solve_chain
from .dense import DenseProblem, uncertified
from .interior import is_wide
from .metric import Metric, with_reach
from .polish import interpolate
from .repeats import has_repeats, merge_repeats

# Up to this many cells, the simplex on all rows is quicker than finding a band.
_DENSE_CELLS = 20_000

_Changes = dict[str, Floats]


@dataclass(frozen=True)
class QuantileFit:
    """Optimal vertices, one per level.

    Attributes
    ----------
    coefficients : ndarray, levels × columns
        On the original columns, with 0 for an aliased one.
    bases : ndarray, levels × rank
        The rows through which each fit passes; for rows in memory, their positions.
    """

    coefficients: Floats
    bases: Integers


class QuantileSolver:
    """Minimises Σ weight·ρ_q(y − x·β) + tilt·β exactly.

    Parameters
    ----------
    whitened : Whitened
        The design, whose source has ``"endog"`` and may have ``"weights"``.
    """

    def __init__(self, whitened: Whitened) -> None:
        self.whitened = whitened
        n, p = whitened.source.n_rows, whitened.rank
        self.is_small = n * p <= _DENSE_CELLS or n <= 2 * band_size(n, p)
        growth = np.abs(whitened.transform).max(axis=1) * np.sqrt(whitened.gram.diagonal())
        self.flat = 2e-15 * whitened.total_weight * float(growth.max())

    def solve(
        self,
        levels: Sequence[float] | Floats,
        *,
        start: QuantileFit | None = None,
        weights: Floats | None = None,
        endog: Floats | None = None,
        tilt: Floats | None = None,
    ) -> QuantileFit:
        """Find an optimal vertex at each level; the lowest, where there are several.

        Parameters
        ----------
        levels : sequence of float
            Distinct levels, in any order.
        start : QuantileFit, optional
            A nearby fit with a row for each level. It changes the time taken, not the answer.
        weights, endog : ndarray, optional
            Stand in for those of rows in memory, as in a bootstrap draw. Weights may be zero; a
            coefficient that rests on such rows alone is arbitrary.
        tilt : ndarray, optional
            The gradient of a linear term, on the original columns. As ρ_τ(r) = ρ_q(r) + (τ − q)·r,
            it gives any row a level of its own: that is how penalties and constraints become rows.
        """
        levels = np.asarray(levels, dtype=np.float64)
        changes = {k: v for k, v in (("weights", weights), ("endog", endog)) if v is not None}
        with single_threaded_blas(self.whitened.source.n_rows * len(self.whitened.kept)):
            dense = self.is_small and (tilt is not None or not self._keeps_zeros)
            bases = (self._dense_bases if dense else self._band_bases)(levels, start, changes, tilt)
            bases.sort(axis=1)
            return QuantileFit(self._through(bases, changes), bases)

    @property
    def distinct(self) -> QuantileSolver:
        """A solver of the same loss on merged rows, if enough of them repeat."""
        return self._merged[0] if not self.is_small and self._merged else self

    @cached_property
    def _keeps_zeros(self) -> bool:
        """Whether the band's route is quicker even on few rows, as it keeps dummies' zeros."""
        # A design that whitening had to rotate has lost them already.
        return self.whitened.source is self.whitened.original and self._is_everywhere(is_sparse)

    def _is_everywhere(self, test: Callable[[Floats], bool]) -> bool:
        """Tell whether the design has many columns, and each block of it passes `test`."""
        whitened = self.whitened
        return whitened.rank > SPARSE_WIDTH and all(whitened.original.map(_test_design, test))

    @cached_property
    def _all_rows(self) -> Floats:
        return gather_rows(self.whitened)

    def _dense_bases(
        self, levels: Floats, start: QuantileFit | None, changes: _Changes, tilt: Floats | None
    ) -> Integers:
        rows = self._all_rows
        columns, ids = rows[:-3], rows[-1].astype(np.int64)
        endog, weights = changes.get("endog", rows[-3]), changes.get("weights", rows[-2])
        outside = np.zeros(len(columns)) if tilt is None else tilt @ self.whitened.to_original
        wide = tilt is None and self._is_everywhere(is_wide)
        problem = DenseProblem(columns, endog, weights, outside, self.flat, is_wide=wide)
        bases = np.empty((len(levels), len(columns)), dtype=np.int64)

        def solve_run(chain: Integers) -> None:
            if start is None or wide:
                least_squares = columns @ (weights * endog) / self.whitened.total_weight
                found = problem.solve(levels[chain], least_squares)
            else:
                found = problem.solve(levels[chain], basis=ids.searchsorted(start.bases[chain[0]]))
            if found is None:
                raise uncertified(levels[chain[0]])
            bases[chain] = ids[found[1]]

        split = len(levels) * columns.size > _DENSE_CELLS
        parallel_map(solve_run, chains(levels, split, NEAR_LEVEL if wide else 1))
        return bases

    @cached_property
    def _prepared(self) -> tuple[RowSource, Metric]:
        metric = Metric.of(self.whitened)
        return with_reach(self.whitened.source, metric), metric

    @cached_property
    def _merged(self) -> tuple[QuantileSolver, Integers] | None:
        merged = merge_repeats(self.whitened)
        return None if merged is None else (QuantileSolver(merged[0]), merged[1])

    def _band_bases(
        self, levels: Floats, start: QuantileFit | None, changes: _Changes, tilt: Floats | None
    ) -> Integers:
        whitened = self.whitened
        rotated = whitened.source is not whitened.original
        source, metric = self._prepared
        if changes:
            source = source.derive(_replace, changes)
        if rotated and tilt is not None:
            tilt = tilt @ whitened.to_original
        solver = BandSolver(whitened, source, metric, self.flat, tilt)
        plain = not changes and tilt is None
        if plain and has_repeats(solver.pilot_exog, solver.pilot_endog) and self._merged:
            distinct, ids = self._merged
            return ids[distinct.solve(levels).bases]
        bases = np.empty((len(levels), whitened.rank), dtype=np.int64)
        if start is None:
            starts = solver.least_squares()
        else:
            starts = start.coefficients
            starts = whitened.from_original(starts.T).T.copy() if rotated else starts

        def solve_run(chain: Integers) -> None:
            own = starts if start is None else starts[chain]
            bases[chain] = solve_chain(solver, levels[chain], own)

        # Threads share the blocks of a large design, and the levels of a smaller one.
        large = source.n_rows * source.n_columns > 4 * BLOCK_CELLS
        parallel_map(solve_run, chains(levels, split=not large))
        return bases

    def _through(self, bases: Integers, changes: _Changes) -> Floats:
        """Return the coefficients through each basis, from the rows as they were given."""
        kept = self.whitened.kept
        exog, endog = total(self.whitened.original, pick_rows, bases)
        if "endog" in changes:
            endog = changes["endog"][bases]
        if bases.shape[1] == len(kept):
            return interpolate(exog, endog)
        coefficients = np.zeros((len(bases), len(kept)))
        coefficients[:, kept] = interpolate(exog[..., kept], endog)
        return coefficients


def gather_rows(whitened: Whitened) -> Floats:
    """Return every row as a column: its orthonormal coordinates, response, weight and id."""
    parts = whitened.source.map(_whole_block, whitened.transform)
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _whole_block(block: Block, transform: Floats) -> Floats:
    return block.stacked(transform.T @ block.exog.T)


def _test_design(block: Block, test: Callable[[Floats], bool]) -> bool:
    return test(block.exog)


def _replace(block: Block, arrays: dict[str, Floats]) -> dict[str, Floats]:
    return {name: array[block.start : block.stop] for name, array in arrays.items()}
