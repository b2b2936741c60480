"""Compiled passes over the rows of a column-major design."""

from __future__ import annotations

import numpy as np

from ...arguments import Floats
from ...compiled import vector_kernel

# A chunk of residuals stays in the cache while the columns stream past it.
_CHUNK = 1024


@vector_kernel
def subtract_product(columns: Floats, start: int, coefficients: Floats, out: Floats) -> None:
    """Subtract X·coefficients from `out`, for the rows from `start` on."""
    p, n = len(coefficients), len(out)
    stop = start + n
    # Four columns at a time make a quarter of the stores.
    for j in range(0, p - 3, 4):
        b0, b1 = coefficients[j], coefficients[j + 1]
        b2, b3 = coefficients[j + 2], coefficients[j + 3]
        if b0 == 0 and b1 == 0 and b2 == 0 and b3 == 0:
            continue
        x0, x1 = columns[j, start:stop], columns[j + 1, start:stop]
        x2, x3 = columns[j + 2, start:stop], columns[j + 3, start:stop]
        for i in range(n):
            out[i] -= b0 * x0[i] + b1 * x1[i] + b2 * x2[i] + b3 * x3[i]
    for j in range(p - p % 4, p):
        x0, b0 = columns[j, start:stop], coefficients[j]
        for i in range(n):
            out[i] -= b0 * x0[i]


@vector_kernel
def add_weighted_rows(columns: Floats, start: int, weights: Floats, out: Floats) -> None:
    """Add X'·weights to `out`, for the rows from `start` on."""
    p, n = len(out), len(weights)
    stop = start + n
    for j in range(0, p, 4):
        x0, x1 = columns[j, start:stop], columns[min(j + 1, p - 1), start:stop]
        x2, x3 = columns[min(j + 2, p - 1), start:stop], columns[min(j + 3, p - 1), start:stop]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(n):
            s0, s1 = s0 + x0[i] * weights[i], s1 + x1[i] * weights[i]
            s2, s3 = s2 + x2[i] * weights[i], s3 + x3[i] * weights[i]
        sums = (s0, s1, s2, s3)
        for k in range(min(4, p - j)):
            out[j + k] += sums[k]


@vector_kernel
def row_reach(columns: Floats, start: int, stop: int, recipes: Floats) -> Floats:
    """Return at least the length of each row in the coordinates whose `recipes` are given."""
    p = len(columns)
    reach, coordinate = np.zeros(stop - start), np.empty(_CHUNK)
    for begin in range(start, stop, _CHUNK):
        end = min(begin + _CHUNK, stop)
        leverage = reach[begin - start : end - start]
        for j in range(p):
            first, own = columns[0, begin:end], columns[j, begin:end]
            shift, scale = recipes[j, 0] * (j > 0), recipes[j, j]
            for i in range(end - begin):
                coordinate[i] = shift * first[i] + scale * own[i]
            for k in range(1, j):
                share, column = recipes[j, k], columns[k, begin:end]
                for i in range(end - begin if share else 0):
                    coordinate[i] += share * column[i]
            for i in range(end - begin):
                leverage[i] += coordinate[i] * coordinate[i]
        for i in range(end - begin):
            # Growing like the leverage itself gives a rare category its share of any band.
            leverage[i] = np.sqrt(leverage[i] * max(1.0, leverage[i] / p)) + 1e-150
    return reach


@vector_kernel
def scan_rows(
    columns: Floats,
    start: int,
    endog: Floats,
    weights: Floats,
    reach: Floats,
    coefficients: Floats,
    q: float,
    width: float,
    sums: Floats,
) -> Floats:
    """Return the rows within `width` × `reach` of the fit; add the loss and its gradient to `sums`.

    The near rows come as one array, with a row for each column of the design and then four more:
    residual, weight, reach and position in `columns`.
    """
    p, n = len(columns), len(endog)
    loss, gradient = 0.0, sums[1:]
    buffer, near, near_residuals, count = np.empty(_CHUNK), np.empty(n, np.int64), np.empty(n), 0
    for begin in range(0, n, _CHUNK):
        end = min(begin + _CHUNK, n)
        y, w, limit = endog[begin:end], weights[begin:end], reach[begin:end]
        values = buffer[: end - begin]
        for i in range(end - begin):
            values[i] = y[i]
        subtract_product(columns, start + begin, coefficients, values)
        for i in range(end - begin):
            if abs(values[i]) <= width * limit[i]:
                near[count], near_residuals[count] = begin + i, values[i]
                count += 1
        for i in range(end - begin):
            slope = w[i] * (1 - q if values[i] < 0 else -q)
            loss -= slope * values[i]
            values[i] = slope
        add_weighted_rows(columns, start + begin, values, gradient)
    band = np.empty((p + 4, count))
    for j in range(p):
        for k in range(count):
            band[j, k] = columns[j, start + near[k]]
    for k in range(count):
        band[p, k], band[p + 1, k] = near_residuals[k], weights[near[k]]
        band[p + 2, k], band[p + 3, k] = reach[near[k]], start + near[k]
    sums[0] += loss
    return band
