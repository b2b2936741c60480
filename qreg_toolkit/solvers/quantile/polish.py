"""Coefficients of a vertex, correct to the last digit in the design's own units."""

from __future__ import annotations

import numpy as np

from ...arguments import Floats
from ...compiled import kernel


def interpolate(rows: Floats, endog: Floats) -> Floats:
    """Solve ``rows[k] @ coefficients[k] = endog[k]`` for each k.

    Refinement with residuals in twice the working precision returns a solution that floats can
    hold exactly, so a median of counts is 2 and not 1.9999999999999998.
    """
    inverses = np.asarray(np.linalg.inv(rows), np.float64)
    return _refine(np.ascontiguousarray(rows), endog, inverses)


@kernel
def _halves(value: float) -> tuple[float, float]:
    """Split a float in two halves whose products are exact (Dekker 1971)."""
    scaled = 134217729.0 * value
    high = scaled - (scaled - value)
    return high, value - high


@kernel
def _residual(row: Floats, coefficients: Floats, value: float) -> float:
    """Return ``value - row @ coefficients`` by the compensated sum of Ogita, Rump and Oishi."""
    lost = 0.0
    for k in range(len(row)):
        product = row[k] * coefficients[k]
        (a, b), (c, d) = _halves(row[k]), _halves(coefficients[k])
        lost -= b * d - (((product - a * c) - b * c) - a * d)
        following = value - product
        taken = following - value
        lost += (value - (following - taken)) - (product + taken)
        value = following
    return value + lost


@kernel
def _refine(rows: Floats, endog: Floats, inverses: Floats) -> Floats:
    n_systems, p = endog.shape
    solutions, residuals = np.empty((n_systems, p)), np.empty(p)
    for system in range(n_systems):
        solution, inverse, y = solutions[system], inverses[system], endog[system]
        for j in range(p):
            solution[j] = 0.0
        for _ in range(4):
            for i in range(p):
                residuals[i] = _residual(rows[system, i], solution, y[i])
            for j in range(p):
                correction = 0.0
                for i in range(p):
                    correction += inverse[j, i] * residuals[i]
                solution[j] += correction
        # A true zero is only ever approached, so set what moves no fitted value to zero.
        largest = 0.0
        for i in range(p):
            largest = max(largest, abs(y[i]))
        for j in range(p):
            effect = 0.0
            for i in range(p):
                effect = max(effect, abs(rows[system, i, j] * solution[j]))
            if effect <= 1e-26 * largest:
                solution[j] = 0.0
    return solutions
