"""Standard errors for a fit that moves in steps, as it does among heavily tied responses.

No density describes such a fit: it stays on one heap of ties, or jumps to the next. So, as an
interval between order statistics does, the errors are made to reach the fits that sampling could
have given. Those are found by adding likely errors to the score. Moving the level q alone would
not do: it moves all groups the same way, while a coefficient steps when they part.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag, eigh

from ...arguments import Booleans, Floats, Integers
from ...solvers.blocks import Block, total
from ...solvers.gram import quadratic_forms, weighted_gram
from ...solvers.quantile import QuantileSolver
from ...solvers.quantile.smooth import SmoothQuantileSolver
from .covariance import ProcessCovariance, square_root
from .firmness import is_firm
from .probes import MOST_ROWS, contrasts_of, likely_errors, probe_rows
from .rows import Process, residuals

_CRITICAL = 1.96
# By simulation, the sandwich is near enough for a curve that crosses this many heaps of ties.
_MANY_HEAPS = 20


@dataclass
class Stepped(ProcessCovariance):
    """A sandwich, and what the chance of a step adds to it at the levels that are `stepping`."""

    sandwich: ProcessCovariance
    added: Floats
    stepping: Booleans

    def _blocks(self) -> Floats:
        return self.sandwich._blocks() + self.added

    def _joint(self, contrasts: Floats, positions: Integers) -> Floats:
        added = contrasts @ self.added[positions] @ contrasts.T
        return self.sandwich._joint(contrasts, positions) + block_diag(*added)


def with_steps(
    sandwich: ProcessCovariance, process: Process, hessians: Floats, heaps: Floats
) -> ProcessCovariance:
    """Widen each level whose `heaps` of ties rival the rows that sampling moves across the fit."""
    levels, rank, n = process.levels, process.whitened.rank, process.n_rows
    if process.curved:
        heaps = np.maximum(heaps, _heaps_touched(process))
    stepping = heaps > 2 * rank + np.sqrt(levels * (1 - levels) * n * rank) / 2
    stepping[list(sandwich.failures)] = False
    if not stepping.any():
        return sandwich
    if plain := isinstance(process.solver, QuantileSolver):
        process = replace(process, solver=process.solver.distinct)
    whitened, blocks, added = process.whitened, sandwich.blocks(), np.zeros_like(hessians)
    rows = probe_rows(whitened)
    contrasts, unit_errors = contrasts_of(whitened, rows), likely_errors(rows @ whitened.transform)
    for k in np.flatnonzero(stepping).tolist():
        errors = unit_errors @ square_root(hessians[k] @ blocks[k] @ hessians[k])
        shifts = errors @ whitened.to_original.T / whitened.total_weight
        tilts = total(whitened.original, _tilts, shifts, levels[k], 0.5 / n)
        if plain and is_firm(process, k, tilts):
            continue
        steps = _steps(process, k, tilts) / _CRITICAL
        by_group = process.sum(_step_gram, steps @ whitened.transform.T, process.inverse_gram)
        floor = _larger(blocks[k], process.whiten(by_group) / whitened.total_weight**2)
        added[k] = _reaching(floor, contrasts, steps) - blocks[k]
    return Stepped(levels, sandwich.failures, sandwich, added, stepping)


def _heaps_touched(process: Process) -> Floats:
    """Count, at each level, the rows that share the commonest response on the fit.

    A curve clings to such a heap, and leaves it in a step, though few rows lie exactly on it.
    A heap counts as none if it is one of many that the curve crosses, whose steps average out.
    """
    source = process.whitened.source
    parts = zip(*source.map(_responses_on, process.fits), strict=True)
    values = [np.unique(np.concatenate(part))[:MOST_ROWS] for part in parts]
    spans = total(source, _spans_of, values)
    heaps = np.array([(past - first).max(initial=0) for first, past in spans])
    crossed = np.array([np.ptp(span) if span.size else 0 for span in spans])
    return heaps * (crossed < _MANY_HEAPS * heaps)


def _responses_on(block: Block, fits: list[tuple[Floats, float]]) -> list[Floats]:
    return [np.unique(block["endog"][residuals(block, *fit) == 0])[:MOST_ROWS] for fit in fits]


def _spans_of(block: Block, values: list[Floats]) -> tuple[Integers, ...]:
    """Count the responses below each value, and those at or below it."""
    ordered = np.sort(block["endog"])
    return tuple(ordered.searchsorted([own, np.nextafter(own, np.inf)]) for own in values)


def _steps(process: Process, k: int, tilts: Floats) -> Floats:
    """Return how far the whitened fit moves under each tilt."""
    solver, q = process.solver, float(process.levels[k])
    if isinstance(solver, SmoothQuantileSolver):
        solve = partial(solver.solve_level, q, solver.at_median)
    else:
        solve = partial(solver.solve, [q])
    first = solve(start=None, tilt=tilts[0])
    fits = [first, *(solve(start=first, tilt=tilt) for tilt in tilts[1:])]
    steps = np.vstack([fit.coefficients for fit in fits]) - process.coefficients[k]
    return process.whitened.from_original(steps.T).T


def _tilts(block: Block, shifts: Floats, q: float, edge: float) -> Floats:
    # An error of the score moves each row's level. Beyond 0 or 1 the loss would have no minimum.
    levels = np.clip(q + shifts @ block.exog.T, edge, 1 - edge)
    return ((q - levels) * block.weights) @ block.exog


def _step_gram(block: Block, steps: Floats, inverse_gram: Floats) -> Floats:
    heights = np.abs(steps @ block.exog.T).max(axis=0)
    # A group's rows step together, so their number, which is one over this, must not help.
    shares = quadratic_forms(block.exog, inverse_gram)
    shares[shares <= 0] = np.inf
    return weighted_gram(block, block.weights * heights**2 / shares)


def _larger(first: Floats, second: Floats) -> Floats:
    """Return the larger of two covariances along each axis that they share."""
    both = first + second
    both += 1e-12 * np.trace(both) * np.eye(len(both))
    gains, axes = eigh(second - first, both)
    axes = both @ axes
    return first + axes * np.maximum(gains, 0) @ axes.T


def _reaching(covariance: Floats, contrasts: Floats, steps: Floats) -> Floats:
    """Enlarge a covariance until each contrast's standard error is at least its largest step.

    The contrast that falls shortest is mended first, and others move by their regression on it.
    """
    needed = np.square(contrasts @ steps.T).max(axis=1)
    spreads = quadratic_forms(contrasts, covariance)
    while (short := np.flatnonzero((needed > (1 + 1e-9) * spreads) & (spreads > 0))).size:
        j = short[(needed[short] / spreads[short]).argmax()]
        axis = covariance @ contrasts[j] * (np.sqrt(needed[j] - spreads[j]) / spreads[j])
        covariance = covariance + np.outer(axis, axis)
        spreads += (contrasts @ axis) ** 2
        needed[j] = 0
    return covariance
