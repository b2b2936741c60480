"""Local linear quantile regression (Yu and Jones 1998), solved exactly."""

from __future__ import annotations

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
    answers = np.empty((len(batch.rows), len(levels)))
    fits = zip(y[batch.rows], batch.weights, *design, strict=True)
    for i, (values, weights, columns, at) in enumerate(fits):
        if not weights.all():
            used = weights > 0
            values, weights, columns = values[used], weights[used], columns.compress(used, axis=1)
        if not (varied := columns.any(axis=1)).all():
            columns, at = columns[varied], at[varied]
        total = weights.sum()
        problem = DenseProblem(columns, values, weights, np.zeros(len(at)), 4e-15 * total)
        found = problem.solve(levels, columns @ (weights * values) / total)
        if found is None:
            raise uncertified(levels[0])
        # A level plane through tied responses, as of counts, gives that very value.
        through = values[found[1]]
        answers[i] = np.where((through == through[:, :1]).all(axis=1), through[:, 0], found[0] @ at)
    return np.sort(answers, axis=1)
