"""A proof that a fit on a heap of ties stays there under some tilts, for less than one refit.

A row on the fit may count as below it by any share from 0 to 1. The fit is optimal if some such
shares bring the score to zero. Newton's method seeks logistic ones. The linear approximation in
each step has a score of exactly zero, so it is the proof if all its shares are within bounds.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from ...arguments import Floats
from ...solvers.blocks import Block
from ...solvers.gram import weighted_gram
from .rows import Process, residuals

_MOST_ROUNDS = 6


def is_firm(process: Process, k: int, tilts: Floats) -> bool:
    """Tell whether a level's fit is known to be optimal under each tilt of the original columns."""
    whitened, q, fit = process.whitened, process.levels[k], process.fits[k]
    logits, pulls = np.zeros(len(fit[0])), tilts @ whitened.to_original
    for _ in range(_MOST_ROUNDS):
        score, slopes = process.sum(_score_and_slopes, q, *fit, logits)
        wanted = -np.vstack([score @ whitened.transform, pulls])
        _, moves, singular = lapack.dposv(process.whiten(slopes), wanted.T)
        if singular:
            return False
        moves = moves.T @ whitened.transform.T
        too_weak, unsettled = process.sum(_count_misses, moves, *fit, logits)
        if too_weak or not unsettled:
            return not unsettled
        logits += moves[0]
    return False


def _shares(block: Block, point: Floats, rounding: float, logits: Floats) -> Floats:
    gaps = residuals(block, point, rounding)
    return np.where(gaps == 0, expit(block.exog @ logits), gaps < 0)


def _score_and_slopes(block: Block, q: float, *state: Any) -> tuple[Floats, Floats]:
    shares = _shares(block, *state)
    slopes = weighted_gram(block, block.weights * shares * (1 - shares))
    return (block.weights * (shares - q)) @ block.exog, slopes


def _count_misses(block: Block, moves: Floats, *state: Any) -> tuple[int, int]:
    """Count the shares that some tilt takes out of bounds, alone and after Newton's own step."""
    shares = _shares(block, *state)
    changes = (moves @ block.exog.T) * (shares * (1 - shares))
    ends = shares - 0.5 + np.array([changes[1:].min(axis=0), changes[1:].max(axis=0)])
    alone, after = (np.count_nonzero(~(np.abs(at) <= 0.5)) for at in (ends, ends + changes[0]))
    return int(alone), int(after)
