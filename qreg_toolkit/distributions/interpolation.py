"""Evaluation of a costly smooth function at many points, from its values at a few."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from ..arguments import Floats
from ..compiled import kernel

_DEGREE = 39
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_FEWEST_POINTS = 2 * len(_NODES)


def interpolated(
    function: Callable[[Floats], Floats], x: Floats, tolerance: float = 2e-13
) -> Floats:
    """Return `function(x)` for a vector `x`, to about an absolute `tolerance`.

    The range is halved until the last terms of a Chebyshev series on it are below the tolerance, or
    until so few points are left that the function is simply called on them.
    """
    if len(x) < _FEWEST_POINTS:
        return function(x)
    low, high = x.min(), x.max()
    middle, radius = (low + high) / 2, (high - low) / 2
    if low == high:
        return np.repeat(function(x[:1]), len(x))
    if not low < middle < high:
        return function(x)
    values = function(middle + radius * _NODES)
    if not np.isfinite(values).any():
        return function(x)
    coefficients = _TO_COEFFICIENTS @ values
    needed = np.abs(coefficients) > tolerance + 2e-15 * np.abs(values).max()
    if np.isfinite(values).all() and not needed[-4:].any():
        degree = (np.max(np.flatnonzero(needed), initial=0) + 5) // 4 * 4
        return sum_series(np.append(coefficients, 0)[: degree + 1], (x - middle) / radius)
    answer = np.empty(len(x))
    for half in (np.flatnonzero(x <= middle), np.flatnonzero(x > middle)):
        answer[half] = interpolated(function, x[half], tolerance)
    return answer


def series(function: Callable[[Floats], Floats]) -> Floats:
    """Return the coefficients, for `sum_series`, of a very smooth function on [−1, 1]."""
    return np.append(_TO_COEFFICIENTS @ function(_NODES), 0)


def log_quantiles(solve: Callable[[Floats, Floats], Floats], u: Floats, x: Floats) -> Floats:
    """Return `solve(u, x)`, a log quantile that is smooth in each row's parameter `x`.

    A level that all rows share is solved at a few values of the parameter only.
    """
    if u.shape[1] > 1 or len(x) < 8 * _FEWEST_POINTS:
        return solve(u, x)
    return np.array([interpolated(lambda x, u=level: solve(u, x)[0], x) for level in u[:, None]])  # type: ignore[misc]


@kernel
def sum_series(coefficients: Floats, x: Floats) -> Floats:
    """Run Clenshaw's recurrence on many points side by side; the degree is a multiple of 4."""
    answer, nearer, farther = np.empty(len(x)), np.empty(256), np.empty(256)
    for start in range(0, len(x), 256):
        some, out = x[start : start + 256], answer[start : start + 256]
        for i in range(len(some)):
            nearer[i] = farther[i] = 0.0
        # Four degrees at a time stay in registers.
        for degree in range(len(coefficients) - 1, 0, -4):
            a, b, c, d = coefficients[degree - 3 : degree + 1]
            for i in range(len(some)):
                twice, near = 2 * some[i], nearer[i]
                far = d - farther[i] + twice * near
                near = c - near + twice * far
                farther[i] = far = b - far + twice * near
                nearer[i] = a - near + twice * far
        for i in range(len(some)):
            out[i] = coefficients[0] + some[i] * nearer[i] - farther[i]
    return answer
