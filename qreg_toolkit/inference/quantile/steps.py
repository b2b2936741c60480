"""Standard errors for a fit that moves in steps, as it does among heavily tied responses.

No density describes such a fit: it stays on one heap of ties, or jumps to the next. So, as an
interval between order statistics does, the errors are made to reach the fits at the levels that
sampling could have mistaken for q. The level at a row is uncertain in proportion to the
root of its leverage, so a small group looks further than a large one.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import block_diag, eigh

from ...arguments import Floats, Integers
from ...solvers.blocks import Block
from ...solvers.gram import quadratic_forms, weighted_gram
from .covariance import ProcessCovariance
from .rows import Process

_CRITICAL = 1.96
# Other levels are fitted at these multiples of the typical row's distance, as far as rows need.
_RUNGS = 2 ** (np.arange(7) / 2)
_SLACK = 0.9  # a rung serves the rows for which it goes at least this share of the way
_SLOPE_RUNGS = 2  # the slopes' intervals reach the fits on this many


@dataclass
class Stepped(ProcessCovariance):
    """A sandwich, and at each level what the chance of a step adds to it."""

    sandwich: ProcessCovariance
    added: Floats

    def _blocks(self) -> Floats:
        return self.sandwich._blocks() + self.added

    def _joint(self, contrasts: Floats, positions: Integers) -> Floats:
        added = contrasts @ self.added[positions] @ contrasts.T
        return self.sandwich._joint(contrasts, positions) + block_diag(*added)


def with_steps(
    sandwich: ProcessCovariance, process: Process, hessians: Floats, heaps: Floats
) -> ProcessCovariance:
    """Widen each level whose `heaps` of ties rival the rows that sampling moves across the fit."""
    levels, rank = process.levels, process.whitened.rank
    stepping = heaps > 2 * rank + np.sqrt(levels * (1 - levels) * process.n_rows * rank) / 2
    stepping[list(sandwich.failures)] = False
    if not stepping.any():
        return sandwich
    blocks, added = sandwich.blocks(), np.zeros_like(hessians)
    for k in np.flatnonzero(stepping).tolist():
        floors = _floors(process, k, hessians[k] @ blocks[k] @ hessians[k])
        added[k] = reduce(_larger, floors, blocks[k]) - blocks[k]
    return Stepped(levels, sandwich.failures, sandwich, added)


def _larger(first: Floats, second: Floats) -> Floats:
    """Return the larger of two covariances along each axis that they share."""
    both = first + second
    both += 1e-12 * np.trace(both) * np.eye(len(both))
    gains, axes = eigh(second - first, both)
    axes = both @ axes
    return first + axes * np.maximum(gains, 0) @ axes.T


def _floors(process: Process, k: int, meat: Floats) -> list[Floats]:
    """Return covariances by which each group, and each slope, just reaches the fits nearby."""
    whitened, n, point = process.whitened, process.n_rows, process.points[k]
    typical = np.sqrt(np.trace(meat))
    # A row's quadratic form in this is the variance of its level, over the typical row's.
    relative = whitened.transform @ meat @ whitened.transform.T / typical**2
    needed, sums = process.sum(_survey, relative)
    needed[:_SLOPE_RUNGS] = 1
    distances = _CRITICAL * typical / whitened.total_weight * _RUNGS[needed > 0]
    others = np.clip(process.levels[k] + np.r_[-distances, distances], 0.5 / n, 1 - 0.5 / n)
    steps = np.zeros((2, len(_RUNGS), len(point)))
    steps[:, needed > 0] = np.split((process.points_at(others) - point) / _CRITICAL, 2)
    by_group = process.whiten(process.sum(_step_gram, steps, relative, process.inverse_gram))
    # The mean of the fit is better known than any row's, so its step is left out.
    mean = sums @ whitened.transform / whitened.total_weight
    tilts = np.concatenate(steps[:, :_SLOPE_RUNGS]) @ whitened.gram @ whitened.transform
    tilts -= np.outer(tilts @ mean, mean)
    return [by_group / whitened.total_weight**2, *(np.outer(tilt, tilt) for tilt in tilts)]


def _rungs(block: Block, relative: Floats) -> Integers:
    return np.searchsorted(_RUNGS[:-1] ** 2, _SLACK**2 * quadratic_forms(block.exog, relative))


def _survey(block: Block, relative: Floats) -> tuple[Integers, Floats]:
    """Return the number of rows that need each rung, and the columns' weighted sums."""
    needed = np.bincount(_rungs(block, relative), minlength=len(_RUNGS))
    return needed, block.get("weights", np.ones(len(block))) @ block.exog


def _step_gram(block: Block, steps: Floats, relative: Floats, inverse_gram: Floats) -> Floats:
    heights = np.abs(steps @ block.exog.T).max(axis=0)
    heights = heights[_rungs(block, relative), np.arange(len(block))]
    # A group's rows step together, so their number, which is one over this, must not help.
    shares = quadratic_forms(block.exog, inverse_gram)
    shares[shares <= 0] = np.inf
    return weighted_gram(block, block.get("weights", 1.0) * heights**2 / shares)
