"""Quantiles from a distribution function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from ..arguments import Booleans, Floats, Integers
from .base import Distribution
from .quadrature import normal_density

LARGEST = float(np.finfo(np.float64).max)


def _mirror_negatives(bits: Integers) -> Integers:
    """Map the bits of floats to integers in the same order, and back."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


def first_true(holds: Callable[[Floats], Booleans], low: Any, high: Any) -> Floats:
    """Return the least float in [low, high] at which a rising condition holds, else `high`.

    Halving the list of floats, not the interval, lands exactly on a jump in at most 64 steps.
    """
    ends = np.array(np.broadcast_arrays(low, high), dtype=np.float64)
    low, high = _mirror_negatives(ends.view(np.int64))
    while np.any(low < high):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        reached = holds(_mirror_negatives(middle).view(np.float64)) | (low >= high)
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return _mirror_negatives(high).view(np.float64)


def first_count(cdf: Callable[[Floats], Floats], u: Floats, low: Floats, high: Floats) -> Floats:
    """Return the least whole number in [low, high] at which `cdf` reaches `u`, else `high`."""
    while np.any(low < high):
        middle = np.minimum(np.floor(low + (high - low) / 2), np.floor(np.nextafter(high, -np.inf)))
        middle = np.maximum(middle, low)
        reached = (cdf(middle) >= u) | (low >= high)
        above = np.ceil(np.nextafter(middle, np.inf))
        low, high = np.where(reached, low, above), np.where(reached, middle, high)
    return high


def newton(
    distribution: Distribution, u: Floats, start: Any, low: Any, high: Any, *, log_scale: bool
) -> Floats:
    """Solve F(y) = u where F has a density, for (k × rows) levels.

    Newton's method works on Φ⁻¹(F), which is nearly straight, and halves the bracket whenever it
    would leave it. With `log_scale`, the start, the bracket and the answer are all logs of y.
    """
    shape = (len(u), len(distribution))
    answer = np.empty(shape)
    # Each tail is solved with the probability that is small in it, which keeps all its digits.
    for sign, chosen in ((1, u <= 0.5), (-1, u > 0.5)):
        chosen = np.broadcast_to(chosen, shape)
        if chosen.any():
            cells, levels = distribution._cells(u, chosen)
            bracket = (np.broadcast_to(values, shape)[chosen] for values in (start, low, high))
            answer[chosen] = _solve_tail(cells, special.ndtri(levels), sign, log_scale, *bracket)
    return answer


def _solve_tail(
    cells: Distribution, target: Floats, sign: int, log_scale: bool, *bracket: Floats
) -> Floats:
    x, low, high = bracket
    x = np.clip(x, low, high)
    answer, waiting, last_step = x.copy(), np.arange(len(x)), high - low
    for _ in range(200):
        y = (np.exp(x) if log_scale else x)[None]
        score = sign * special.ndtri((cells._cdf if sign > 0 else cells._sf)(y)[0])
        slope = np.exp(cells._log_likelihood(y)[0] + (x if log_scale else 0)) / normal_density(
            score
        )
        miss = score - target
        low, high = np.where(miss < 0, x, low), np.where(miss < 0, high, x)
        step = np.where(miss == 0, 0, -miss / slope)
        resolution = 4e-16 * (np.abs(x) + log_scale)
        close = (np.abs(miss) < 2e-7) & (np.abs(step) < 2e-7 * (1 if log_scale else np.abs(x)))
        useful = (x + step > low) & (x + step < high) & (np.abs(step) < 0.9 * last_step)
        step = np.where(close | useful, step, (low + high) / 2 - x)
        answer[waiting] = x = x + step
        going = np.flatnonzero(~close & (np.abs(step) > resolution))
        if not len(going):
            break
        last_step = np.where(useful, np.abs(step), np.inf)
        if len(going) < len(x):
            cells = cells._take(going)
            waiting, last_step = waiting[going], last_step[going]
            target, x, low, high = target[going], x[going], low[going], high[going]
    return answer
