"""Local linear quantile regression (Yu and Jones 1998), solved exactly."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...arguments import Floats
from ..quantile.dense import DenseProblem, uncertified
from .search import Batch


def batch_quantiles(
    batch: Batch, y: Floats, design: tuple[Floats, Floats], levels: Floats
) -> Floats:
    """Return queries × levels: each neighbourhood's quantile planes at its query.

    `levels` must increase, and so do the answers, which are sorted where the planes cross.
    """
    responses, totals = y[batch.rows], batch.weights.sum(axis=1)
    starts = np.einsum("ijk,ik->ij", design[0], batch.weights * responses) / totals[:, None]
    whole: Any = batch.weights.all(axis=1) & np.all(design[0].any(axis=2), axis=1)
    answers = np.empty((len(responses), len(levels)))
    through = np.full((starts.shape[1], *answers.shape), np.nan)
    fits = zip(responses, batch.weights, *design, starts, totals, strict=True)
    for i, (values, weights, columns, at, start, total) in enumerate(fits):
        if not whole[i]:
            used = weights > 0
            values, weights, columns = values[used], weights[used], columns.compress(used, axis=1)
            if not (varied := columns.any(axis=1)).all():
                columns, at, start = columns[varied], at[varied], start[varied]
        problem = DenseProblem(columns, values, weights, np.zeros(len(at)), 4e-15 * total)
        if (found := problem.solve(levels, start)) is None:
            raise uncertified(levels[0])
        answers[i], through[: len(at), i] = found[0] @ at, values[found[1].T]
    # A level plane through tied responses, as of counts, gives that very value.
    level = np.fmin.reduce(through) == np.fmax.reduce(through)
    return np.sort(np.where(level, through[0], answers), axis=1)
