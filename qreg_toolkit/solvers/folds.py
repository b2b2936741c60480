"""Folds for cross-validation. A unit is a row, or a group whose rows stay together."""

from __future__ import annotations

import numpy as np

from ..arguments import Integers


def shuffled_folds(n_units: int, count: int, rng: np.random.Generator) -> Integers:
    """Return a random fold for each unit, with equally many units in each."""
    return rng.permutation(n_units) % count


def even_folds(sizes: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Deal shuffled units out to the folds and back, the largest first, so that folds are even."""
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    turn = np.arange(len(sizes)) % (2 * count)
    fold = np.empty(len(sizes), dtype=np.int64)
    fold[order] = np.minimum(turn, 2 * count - 1 - turn)
    return fold


def others(fold: Integers, n_rows: int) -> Integers:
    """Return the rows that are not in a fold."""
    kept = np.ones(n_rows, dtype=bool)
    kept[fold] = False
    return np.flatnonzero(kept)
