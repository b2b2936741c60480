"""Paired differences from the best model, and what they come to in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...arguments import Floats
from ...display.text import format_list, format_percent, format_value
from .scores import RANKING, Averager

ALPHA = 0.05
# A model is far behind if its gap is this share of the best score.
_FAR = 0.25
# Many rows can make a gap clear that is under this share of it.
_SLIGHT = 0.005


def row_gaps(scores: Floats, best: Floats) -> Floats:
    """Subtract row by row. Two ways to fit one model differ by rounding, which is no evidence."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isclose(scores, best, rtol=1e-9, atol=0), 0.0, scores - best)


def paired_test(gaps: Floats, averager: Averager) -> dict[str, float]:
    """Return the mean of `gaps`, with its standard error, 95% limits and two-sided p-value."""
    gap, (error, df) = averager.mean(gaps), averager.error(gaps)
    with np.errstate(invalid="ignore", divide="ignore"):
        reach = special.stdtrit(df, 1 - ALPHA / 2) * error
        ratio = np.inf if gap == np.inf else gap and np.divide(gap, error)
    return {
        "difference": gap,
        "std_error": error,
        "conf_low": gap - reach,
        "conf_high": gap + reach,
        "p_value": 2 * special.stdtr(df, -abs(ratio)),
    }


def far_by_one_row(scores: Floats, best: Floats, averager: Averager) -> int | None:
    """Return the position of the row that makes most of a large gap, if one does."""
    gaps = row_gaps(scores, best)
    if not _FAR * abs(averager.mean(best)) < averager.mean(gaps) < np.inf:
        return None
    parts = averager.weights * gaps
    return int(parts.argmax()) if parts.max() > parts.sum() / 2 else None


def write_verdict(
    best: str, score: str, lowest: float, others: pd.DataFrame, outliers: Mapping[str, Any]
) -> str:
    """Say whether `best`, whose score is `lowest`, wins clearly over the `others`.

    `outliers` labels the row that puts a model far behind, for those that have one.
    """
    if others.empty:
        return f"Only {best} was scored, so there is no winner to name."
    others = others.sort_values("difference", kind="stable")
    close = others[~(others["p_value"] < ALPHA)]
    rival, nearest = next((close if len(close) else others).iterrows())
    gap, error = (format_value(nearest[key], 3) for key in ("difference", "std_error"))
    margin = f"{gap}, with a standard error of {error}"
    if close.empty:
        behind = f"is behind by {margin}" if nearest["difference"] < np.inf else "scores infinity"
        sentence = f"{best} is the clear winner by {score}: the next best, {rival}, {behind}."
        # A log score has no zero, so a share of it means nothing.
        if score != RANKING["log_score"] and nearest["difference"] < _SLIGHT * lowest:
            sentence += f" That is under {format_percent(_SLIGHT)} of the score, so may not matter."
        return sentence
    if nearest["difference"] == 0:
        sentences = [f"There is no clear winner: {best} and {rival} have the same {score}."]
    else:
        sentences = [
            f"There is no clear winner: {best} has the lowest {score}, but {rival} is behind by "
            f"{'only ' * (rival not in outliers)}{margin}."
        ]
    if rest := [name for name in close.index[1:] if name not in outliers]:
        sentences.append(f"Nor is the gap clear for {format_list(rest, 'or')}.")
    if far := [name for name in close.index if name in outliers]:
        labels = dict.fromkeys(format_value(outliers[name]) for name in far)
        sentences.append(
            f"{format_list(far)} {'are' if far[1:] else 'is'} far behind, but mostly because of "
            f"one row (labelled {format_list(labels, 'or')})."
        )
    return " ".join(sentences)
