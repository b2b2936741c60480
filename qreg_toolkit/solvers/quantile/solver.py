"""The exact solver's front: which route a problem takes, and in what order its levels go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ...arguments import Floats, Integers
from ...parallel import parallel_map, row_slices, single_threaded_blas
from ..blocks import BLOCK_CELLS, Block, RowSource, total
from ..whitening import Whitened
from .band import BandSolver, band_size, with_reach
from .dense import DenseProblem, uncertified
from .polish import interpolate

# Up to this many cells, the simplex on all rows is quicker than finding a band.
_DENSE_CELLS = 20_000
_LEVELS_PER_CHAIN = 12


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
    tilt : ndarray, optional
        The gradient of a linear term, on the original columns. As ρ_τ(r) = ρ_q(r) + (τ − q)·r,
        it gives any row a level of its own: that is how penalties and constraints become rows.
    """

    def __init__(self, whitened: Whitened, tilt: Floats | None = None) -> None:
        self.whitened = whitened
        self.tilt = np.zeros(len(whitened.kept)) if tilt is None else tilt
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
        """
        levels = np.asarray(levels, dtype=np.float64)
        changes = {k: v for k, v in (("weights", weights), ("endog", endog)) if v is not None}
        with single_threaded_blas():
            route = self._dense_bases if self.is_small else self._band_bases
            bases = route(levels, start, changes)
            bases.sort(axis=1)
            return QuantileFit(self._through(bases, changes), bases)

    @cached_property
    def _all_rows(self) -> Floats:
        return gather_rows(self.whitened)

    def _dense_bases(
        self, levels: Floats, start: QuantileFit | None, changes: dict[str, Floats]
    ) -> Integers:
        rows, order = self._all_rows, levels.argsort()
        ids = rows[-1].astype(np.int64)
        endog, weights = changes.get("endog", rows[-3]), changes.get("weights", rows[-2])
        outside = self.tilt @ self.whitened.to_original
        problem = DenseProblem(rows[:-3], endog, weights, outside, self.flat)
        if start is None:
            found = problem.solve(levels[order], rows[:-3] @ (weights * endog) / weights.sum())
        else:
            found = problem.solve(levels[order], basis=ids.searchsorted(start.bases[order[0]]))
        if found is None:
            raise uncertified(levels[0])
        return ids[found[1][order.argsort()]]

    @cached_property
    def _source(self) -> RowSource:
        return with_reach(self.whitened)

    def _band_bases(
        self, levels: Floats, start: QuantileFit | None, changes: dict[str, Floats]
    ) -> Integers:
        whitened = self.whitened
        rotated = whitened.source is not whitened.original
        source = self._source.derive(_replace, changes) if changes else self._source
        tilt = self.tilt @ whitened.to_original if rotated else self.tilt
        solver = BandSolver(whitened, source, self.flat, tilt)
        order = levels.argsort()
        bases = np.empty((len(levels), whitened.rank), dtype=np.int64)
        scores = ndtri(levels)
        if start is None:
            least_squares = solver.least_squares()
        else:
            starts = start.coefficients
            starts = whitened.from_original(starts.T).T.copy() if rotated else starts

        def solve_chain(chain: Integers) -> None:
            points: list[Floats] = []
            for position, k in enumerate(chain):
                q = float(levels[k])
                if start is not None:
                    guess = starts[k]
                elif position < 2:
                    guess = solver.shifted(points[-1] if points else least_squares, q)
                else:
                    # Coefficients are nearly linear in the level's normal score.
                    back = max(0, position - 3)
                    last, earlier = scores[chain[position - 1]], scores[chain[back]]
                    ahead = min((scores[k] - last) / (last - earlier), 3)
                    guess = points[-1] + ahead * (points[-1] - points[back])
                point, bases[k] = solver.solve(q, guess)
                points.append(point)

        # Threads share the blocks of a large design, and the levels of a smaller one.
        large = source.n_rows * source.n_columns > 4 * BLOCK_CELLS
        pairs = -(-len(levels) // (2 * _LEVELS_PER_CHAIN))
        length = len(levels) if large else -(-len(levels) // (2 * pairs))
        parallel_map(solve_chain, [order[part] for part in row_slices(len(levels), length)])
        return bases

    def _through(self, bases: Integers, changes: dict[str, Floats]) -> Floats:
        """Return the coefficients through each basis, from the rows as they were given."""
        kept = self.whitened.kept
        exog, endog = total(self.whitened.original, _pick_rows, bases)
        if "endog" in changes:
            endog = changes["endog"][bases]
        coefficients = np.zeros((len(bases), len(kept)))
        coefficients[:, kept] = interpolate(np.ascontiguousarray(exog[..., kept]), endog)
        return coefficients


def gather_rows(whitened: Whitened) -> Floats:
    """Return every row as a column: its orthonormal coordinates, response, weight and id."""
    parts = whitened.source.map(_whole_block, whitened.transform)
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _whole_block(block: Block, transform: Floats) -> Floats:
    rows = np.empty((transform.shape[1] + 3, len(block)))
    np.matmul(transform.T, block.exog.T, out=rows[:-3])
    rows[-3], rows[-2] = block["endog"], block.get("weights", 1.0)
    rows[-1] = np.arange(block.origin + block.start, block.origin + block.stop)
    return rows


def _replace(block: Block, arrays: dict[str, Floats]) -> dict[str, Floats]:
    return {name: array[block.start : block.stop] for name, array in arrays.items()}


def _pick_rows(block: Block, ids: Integers) -> tuple[Floats, Floats]:
    """Return this block's rows among `ids`, and zeros for the others."""
    positions = ids - (block.origin + block.start)
    here = (positions >= 0) & (positions < len(block))
    positions *= here
    return block.exog[positions] * here[..., None], block["endog"][positions] * here
