"""Telling new rows from those that a model was fitted to."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..arguments import Integers
from ..design import Rows, Sample

# A response can be this much more likely to recur at the same predictors than anywhere else.
_CONCENTRATION = 10
# New rows can repeat fitted ones this much more often than those repeat each other.
_LEEWAY = 1.25


def count_fitted_rows(sample: Sample, rows: Rows) -> int:
    """Return how many of `rows` were used in the fit, or 0 if chance can explain the matches.

    Labels alone prove nothing, because separate tables are both numbered from 0. Nor do values
    alone, because counts and categories repeat. Each rule weighs the matches against chance.
    """
    fitted, n_fitted = sample.rows, len(sample.rows)
    if not len(np.intersect1d(rows.y, fitted.y)):
        return 0
    old_x, new_x = (_hash_columns(part, list(sample.predictors)) for part in (fitted, rows))
    old, new = _combine(old_x, fitted.y + 0.0), _combine(new_x, rows.y + 0.0)
    same_row = _occurrences(new, old)
    if not (n_matched := int(np.count_nonzero(same_row))):
        return 0

    # Every label that the two tables share is on the same values in both.
    old_label, new_label = _hash(fitted.complete_index), _hash(rows.complete_index)
    shared = _occurrences(new_label, old_label) > 0
    twins = _occurrences(_combine(new, new_label), _combine(old, old_label)) > 0
    if (twins == shared).all() and np.prod(same_row[twins] / n_fitted) < 0.05:
        return int(twins.sum())

    # The labels were reset, but known predictors come with known responses far too often.
    same_x, same_y = _occurrences(new_x, old_x), _occurrences(rows.y, fitted.y)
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


def _occurrences(values: Any, among: Any) -> Integers:
    counts = pd.Series(among).value_counts(sort=False)
    return np.append(counts.to_numpy(), 0)[counts.index.get_indexer(values)]


def _hash(values: Any) -> Any:
    return pd.util.hash_pandas_object(values, index=False).to_numpy()


def _combine(*columns: Any) -> Any:
    return _hash(pd.DataFrame(dict(enumerate(columns))))


def _hash_columns(rows: Rows, names: list[str]) -> Any:
    columns = [rows.frame[name].reset_index(drop=True) for name in names]
    numbers = (
        column.astype(float) if column.dtype.kind in "iufb" else column for column in columns
    )
    return _combine(np.zeros(len(rows)), *numbers)
