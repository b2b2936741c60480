"""Merging of repeated rows, as when counts or ratings are explained by categories.

Copies of a row are one row with their total weight. Many rows then shrink to a few, and with
them goes the heap of ties that would slow every later step.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Floats, Integers
from ..blocks import ArrayRows, Block
from ..whitening import Whitened

# The distinct rows of all blocks meet in one place, so their cells are limited.
_MOST_CELLS = 1 << 23


def has_repeats(exog: Floats, endog: Floats) -> bool:
    """Tell whether rows repeat even in a small sample, as they do if few are distinct."""
    if np.count_nonzero(np.diff(np.sort(endog))) > len(endog) / 2:
        return False
    counts = np.bincount(_codes(exog, endog))
    return int(np.count_nonzero(counts == 1)) < 0.9 * len(endog)


def merge_repeats(whitened: Whitened) -> tuple[Whitened, Integers] | None:
    """Return the distinct rows, weighted, and an id of each; None if there are too many."""
    original = whitened.original
    share = min(1 / 5, _MOST_CELLS / (original.n_rows * (original.n_columns + 3)))
    parts: list[Any] = original.map(_merge_block, share)
    if any(part is None for part in parts):
        return None
    rows = _merge(np.concatenate(parts, axis=1))
    if rows.shape[1] > original.n_rows / 2:
        return None
    source = merged = ArrayRows(rows[:-3].T, endog=rows[-3], weights=rows[-2])
    if whitened.source is not original:
        source = ArrayRows(rows[:-3].T @ whitened.to_original, **merged.arrays)
    return replace(whitened, source=source, original=merged), rows[-1].astype(np.int64)


def _merge_block(block: Block, share: float) -> Floats | None:
    rows = _merge(block.stacked(block.exog.T))
    # A partition of a few rows need not shrink.
    return rows if rows.shape[1] <= max(share * len(block), 8 * len(rows)) else None


def _merge(rows: Floats) -> Floats:
    """Merge the equal ones among rows as `Block.stacked` gives them."""
    codes, positions = _codes(rows[:-3].T, rows[-3]), np.arange(rows.shape[1])
    kept = np.empty(codes.max() + 1, np.int64)
    kept[codes] = positions
    # A row that shares its code by chance stands for itself.
    equal = np.ones(len(codes), np.bool_)
    for values in rows[:-2]:
        equal &= values == values[kept][codes]
    merged, weights = rows[:, kept], rows[-2] * equal
    # The drift of a long sum would choose among tied optima. Leading digits add up exactly.
    whole = weights.sum()
    leading = (weights + whole) - whole
    merged[-2] = np.bincount(codes, leading) + np.bincount(codes, weights - leading)
    return np.concatenate([merged, rows[:, ~equal]], axis=1)


def _codes(exog: Floats, endog: Floats) -> Integers:
    """Number the rows by a random combination of their values, each column in its own units."""
    few = slice(None, None, len(endog) // 64 + 1)
    sizes = np.append(np.abs(exog[few]).max(axis=0), np.abs(endog[few]).max())
    factors = np.random.default_rng(0).uniform(1, 2, len(sizes)) / np.where(sizes > 0, sizes, 1)
    with np.errstate(all="ignore"):
        return pd.factorize(exog @ factors[:-1] + endog * factors[-1], use_na_sentinel=False)[0]
