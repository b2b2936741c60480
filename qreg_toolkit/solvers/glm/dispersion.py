"""The maximum-likelihood dispersion of the gamma family."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arguments import Floats
from ..stirling import stirling_remainder


def gamma_equation(dispersion: Any, weights: Any = 1.0) -> Floats:
    """Return w·(log(w/φ) − ψ(w/φ)), which is half a row's expected deviance, and its slope in φ."""
    shape = weights / dispersion
    _, slope, bend = stirling_remainder(shape)
    return np.array([dispersion / 2 - weights * slope, 0.5 + shape * shape * bend])


def gamma_dispersion(deviance: Any, equation: Callable[[Any], Any] = gamma_equation) -> Any:
    """Return the φ at which each positive mean deviance is the expected one.

    For weighted rows, `equation` gives their average of `gamma_equation`.
    """
    # The equation is convex and at least φ/2, so Newton's method descends to the root.
    dispersion = deviance
    for _ in range(50):
        value, slope = equation(dispersion)
        step = (value - deviance / 2) / slope
        dispersion = dispersion - step
        if not np.any(np.abs(step) >= 1e-8 * dispersion):
            break
    return dispersion
