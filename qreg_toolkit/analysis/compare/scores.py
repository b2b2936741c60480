"""The scores of one fit on rows that it has not seen, and their means."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Booleans, Floats, Integers, band_levels
from ...design import Rows, UnseenLevelError
from ...inference.residuals import normal_scores
from ...parallel import row_slices
from ...solvers.quantile.quality import check_loss

#: The scores that can rank models. Lower is better for each.
RANKING = {
    "pinball": "pinball loss",
    "crps": "CRPS",
    "interval_score": "interval score",
    "mse": "squared error of the mean",
    "log_score": "log score",
}
_BLOCK_ROWS = 2**16
# A quantile that is a tied response, or has been through a transform, equals it only to rounding.
_ROUNDING = 1e-12


def interval_score(y: Floats, lower: Floats, upper: Floats, coverage: float) -> Floats:
    """Return the width, plus 2 / (1 − coverage) times the distance by which y falls outside."""
    miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return upper - lower + 2 / (1 - coverage) * miss


@dataclass(frozen=True)
class RowScores:
    """One fit's scores on the rows at `positions` of a frame.

    Attributes
    ----------
    values : mapping
        Name -> an array with one entry, or one line of levels, per row.
    support_kind : str
    unseen : list of str
        The columns in which other rows had a category that the fit had not seen.
    """

    positions: Integers
    values: dict[str, Any]
    support_kind: str
    unseen: list[str]

    def at(self, positions: Integers) -> dict[str, Any]:
        """Return the values of some of the scored rows."""
        if len(positions) == len(self.positions):
            return self.values
        chosen = np.searchsorted(self.positions, positions)
        return {name: values[chosen] for name, values in self.values.items()}


def readable_rows(result: Any, frame: pd.DataFrame) -> tuple[Rows, Integers, list[str]]:
    """Return the rows that a fit can predict, their positions, and columns with unseen levels."""
    positions, unseen = np.arange(len(frame)), []
    while True:
        try:
            rows = result.sample.prepare(frame, roles=result.distribution_roles, response=True)
        except UnseenLevelError as error:
            unseen.append(error.column)
            keep = np.delete(np.arange(len(frame)), error.positions)
            frame, positions = frame.iloc[keep], positions[keep]
        else:
            return rows, positions if rows.complete is None else positions[rows.complete], unseen


def score_rows(
    result: Any, frame: pd.DataFrame, levels: Floats, coverage: float, uniforms: Floats
) -> RowScores:
    """Score each row of `frame` that has a distribution; `uniforms` spread an atom's residual."""
    rows, positions, unseen = readable_rows(result, frame)
    if not len(rows):
        return RowScores(positions, {}, "", unseen)
    slices = row_slices(len(rows), _BLOCK_ROWS)
    parts = map(rows.take, slices) if len(slices) > 1 else [rows]
    shares = (uniforms[positions[block]] for block in slices)
    scored = (_score(result, part, levels, coverage, next(shares)) for part in parts)
    blocks, kinds = zip(*scored, strict=True)
    values = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    scores = RowScores(positions, values, kinds[0] if len(set(kinds)) == 1 else "mixed", unseen)
    # A local model has no answer where its window is empty.
    answered = positions[~np.isnan(values["pinball"])]
    return RowScores(answered, scores.at(answered), scores.support_kind, unseen)


def _score(
    result: Any, rows: Rows, levels: Floats, coverage: float, uniforms: Floats
) -> tuple[dict[str, Any], str]:
    y, law = rows.y, result._distribution(rows)
    # Not `law.quantile`: a quantile regression solves these very levels, which its grid may lack.
    quantiles = result._quantiles(rows, levels)
    lower, upper = result._quantiles(rows, band_levels(coverage)).T
    slack, kind = _ROUNDING * np.abs(y), law.support_kind
    with np.errstate(over="ignore", invalid="ignore"):
        losses = check_loss(y[:, None] - quantiles, levels)
        values = {
            "y": y,
            "losses": losses,
            "pinball": losses.mean(axis=1),
            "crps": law.crps(y),
            "below": y < lower - slack,
            "above": y > upper + slack,
            "width": upper - lower,
            "interval_score": interval_score(y, lower, upper, coverage),
            "mean": (mean := law.mean()),
            "mse": (y - mean) ** 2,
            "log_score": -law.log_likelihood(y),
            "residual": normal_scores(law, y, uniforms),
            "atom": law.pmf(y) > 0 if kind == "mixed" else np.full(len(y), kind == "discrete"),
        }
    return values, kind


@dataclass(frozen=True)
class Averager:
    """Weighted means over the scored rows, with standard errors.

    Attributes
    ----------
    weights : ndarray
        The weight of each row, its `counts` included.
    counts : ndarray
        How many independent observations each row stands for.
    clusters : ndarray or None
        Rows with the same code are not independent.
    """

    weights: Floats
    counts: Floats
    clusters: Integers | None

    def mean(self, values: Floats | Booleans) -> float:
        with np.errstate(invalid="ignore", over="ignore"):
            return float((self.weights * values).sum() / self.weights.sum())

    def error(self, values: Floats | Booleans) -> tuple[float, float]:
        """Return the standard error of the mean, and its degrees of freedom."""
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            terms = self.weights * (values - self.mean(values)) / self.weights.sum()
            if self.clusters is None:
                squares, units = (terms**2 / self.counts).sum(), self.counts.sum()
            else:
                squares = (np.bincount(self.clusters, terms) ** 2).sum()
                units = np.count_nonzero(np.bincount(self.clusters))
            return float(np.sqrt(squares * units / (units - 1))) if units > 1 else np.nan, units - 1
