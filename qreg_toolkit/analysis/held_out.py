"""Telling new rows from those that a model was fitted to."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..arguments import Booleans, Integers
from ..compiled import kernel
from ..design import Rows, Sample

# A response can be this much more likely to recur at the same predictors than anywhere else.
_CONCENTRATION = 10
# New rows can repeat fitted ones this much more often than those repeat each other.
_LEEWAY = 1.25
# Multiplying by this odd number, 2⁶⁴ over the golden ratio, lets every bit stir the leading ones.
_STIR = np.uint64(0x9E3779B97F4A7C15)


def count_fitted_rows(sample: Sample, rows: Rows) -> int:
    """Return how many of `rows` were used in the fit, or 0 if chance can explain the matches.

    Labels alone prove nothing, because separate tables are both numbered from 0. Nor do values
    alone, because counts and categories repeat. Each rule weighs the matches against chance.
    """
    fitted, n_fitted = sample.rows, len(sample.rows)
    old_y, new_y = _hash(fitted.y), _hash(rows.y)
    if not (same_y := _occurrences(new_y, old_y)).any():
        return 0
    old_x, new_x = (_hash_columns(part, list(sample.predictors)) for part in (fitted, rows))
    old, new = _combine(old_x, old_y), _combine(new_x, new_y)
    same_row = _occurrences(new, old)
    if not (n_matched := int(np.count_nonzero(same_row))):
        return 0

    # Every label that the two tables share is on the same values in both.
    old_label, new_label = _hash_labels(fitted.complete_index), _hash_labels(rows.complete_index)
    shared = _occurrences(new_label, old_label) > 0
    twins = _occurrences(_combine(new, new_label), _combine(old, old_label)) > 0
    if (twins == shared).all() and np.prod(same_row[twins] / n_fitted) < 0.05:
        return int(twins.sum())

    # The labels were reset, but known predictors come with known responses far too often.
    same_x = _occurrences(new_x, old_x)
    chances = (same_x * np.maximum(same_y, 1) / n_fitted)[same_x > 0]
    repeats = _repeat_rate(old_x, old)
    always = n_matched == len(chances) and np.prod(np.clip(chances, repeats, 1)) < 1e-9
    expected = np.minimum(np.maximum(_CONCENTRATION * chances, _LEEWAY * repeats), 1).sum()
    return n_matched if always or special.pdtrc(n_matched - 1, expected) < 1e-6 else 0


def _repeat_rate(predictors: Any, rows: Any) -> float:
    """Return how often a fitted row that shares its predictors with another shares y too.

    New rows from the same source do so about as often, as when a product mostly has one price.
    """
    sharing = pd.Series(predictors).duplicated(keep=False).sum()
    return pd.Series(rows).duplicated(keep=False).sum() / max(sharing, 1)


def _occurrences(keys: Any, among: Any) -> Integers:
    # Each side sieves the other in turn, which leaves few of either unless they do match.
    places = np.flatnonzero(_may_occur(keys, among, 0))
    among = among[_may_occur(among, keys[places], 1)]
    places = places[_may_occur(keys[places], among, 2)]
    counts, found = pd.Series(among).value_counts(sort=False), np.zeros(len(keys), dtype=np.int64)
    found[places] = np.append(counts.to_numpy(), 0)[counts.index.get_indexer(keys[places])]
    return found


@kernel
def _may_occur(keys: Any, among: Any, turn: int) -> Booleans:
    """Mark the keys that share a slot with one of the others, in a table of bits new each turn."""
    width = int(np.log2(max(len(keys), len(among), 1 << 16))) + 4
    table, factor = np.zeros(1 << (width - 3), np.uint8), _STIR * np.uint64(1 + turn * 0x6A09E666)
    for key in among:
        slot = np.int64(key * factor >> np.uint64(64 - width))
        table[slot >> 3] |= 1 << (slot & 7)
    marked = np.empty(len(keys), np.bool_)
    for i in range(len(keys)):
        slot = np.int64(keys[i] * factor >> np.uint64(64 - width))
        marked[i] = table[slot >> 3] >> (slot & 7) & 1
    return marked


def _hash(values: Any) -> Any:
    """Return 64-bit keys that are equal for equal values, whatever their type of number."""
    if values.dtype.kind in "iufb":
        return np.add(np.asarray(values, dtype=float), 0.0).view(np.uint64)
    return _hash_labels(values)


def _hash_labels(values: Any) -> Any:
    return pd.util.hash_pandas_object(values, index=False).to_numpy(copy=True)


@kernel
def _combine(first: Any, second: Any) -> Any:
    """Return a key for each pair of keys."""
    keys = np.empty(len(first), np.uint64)
    for i in range(len(keys)):
        key = (first[i] ^ first[i] >> np.uint64(32)) * _STIR
        keys[i] = (key ^ key >> np.uint64(29)) * _STIR + second[i]
    return keys


def _hash_columns(rows: Rows, names: list[str]) -> Any:
    columns = (_hash(rows.frame[name]) for name in names)
    return functools.reduce(_combine, columns, np.zeros(len(rows), dtype=np.uint64))
