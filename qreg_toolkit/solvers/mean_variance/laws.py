"""What each law of the errors contributes, row by row, to the likelihood and its derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from ...arguments import Floats
from ..glm.base import Curvature
from ..stirling import stirling_remainder

_LOG_TWO_PI = math.log(2 * math.pi)
# Beyond this many standard deviations, the normal density underflows.
_FAR = 40.0
# The series of the second derivative of (eᵘ − 1)/u, highest power first.
_BEND_SERIES = [1 / (math.factorial(k) * (k + 3)) for k in range(7, -1, -1)]


class LawTerms(NamedTuple):
    """Values for each row. Parts are numbered as in `PARTS`.

    Attributes
    ----------
    objective : ndarray
        −2 log-likelihood.
    scores : list of ndarray
        The derivative of the log-likelihood in each part's linear predictor.
    curvatures : dict
        Minus its second derivatives, for pairs (i, j) with i ≤ j. The "expected" ones are only
        positive stand-ins on the diagonal, for use far from the optimum.
    """

    objective: Floats
    scores: list[Floats]
    curvatures: dict[tuple[int, int], Any]


Law: TypeAlias = Callable[[Floats, Any, Any, Any, Curvature], LawTerms]


def normal(y: Floats, mean: Any, log_variance: Any, shape: Any, curvature: Curvature) -> LawTerms:
    precision, residual = np.exp(-log_variance), y - mean
    pull = residual * precision
    square = residual * pull
    terms = LawTerms(square + log_variance + _LOG_TWO_PI, [pull, (square - 1) / 2], {})
    if curvature == "expected":
        terms.curvatures.update({(0, 0): precision, (1, 1): np.full(len(y), 0.5)})
    elif curvature:
        terms.curvatures.update({(0, 0): precision, (0, 1): pull, (1, 1): square / 2})
    return terms


def student_t(
    y: Floats, mean: Any, log_variance: Any, shape: Any, curvature: Curvature
) -> LawTerms:
    """The shape is the logarithm of the degrees of freedom, the same in every row."""
    df = np.exp(shape[0])
    # Stirling's remainder keeps the digits of the normalising constant near the normal limit.
    value, slope, bend = np.diff(stirling_remainder([df / 2, (df + 1) / 2]))[:, 0]
    half_log = df / 2 * np.log1p(1 / df)
    by_constant = half_log - df / (df + 1) / 2 + df / 2 * slope

    precision, residual = np.exp(-log_variance), y - mean
    pull = residual * precision
    square = residual * pull
    log_tail, inverse = np.log1p(square / df), 1 / (df + square)
    weight = (df + 1) * inverse
    objective = (df + 1) * log_tail + log_variance + (_LOG_TWO_PI + 1 - 2 * (half_log + value))
    damped = weight * square
    by_shape = by_constant + (damped - df * log_tail) / 2
    terms = LawTerms(objective, [weight * pull, (damped - 1) / 2, by_shape], {})
    if curvature == "expected":
        spread = np.full(len(y), df / (df + 3) / 2)
        terms.curvatures.update(
            {(0, 0): precision * (df + 1) / (df + 3), (1, 1): spread, (2, 2): by_shape**2}
        )
    elif curvature:
        tail, drift = square * inverse, df * (square - 1) * inverse**2
        constant = by_constant - df / (df + 1) ** 2 / 2 + df * df / 4 * bend
        terms.curvatures.update(
            {
                (0, 0): weight * precision * (1 - 2 * tail),
                (0, 1): weight * pull * (1 - tail),
                (0, 2): -drift * pull,
                (1, 1): damped * (1 - tail) / 2,
                (1, 2): -drift * square / 2,
                (2, 2): (df * (log_tail - tail) - drift * square) / 2 - constant,
            }
        )
    return terms


def box_cox(y: Floats, median: Any, log_variance: Any, nu: Any, curvature: Curvature) -> LawTerms:
    """Cole and Green's (1992) law, truncated to positive y. A median below 0 gives NaN."""
    precision, log_ratio = np.exp(-log_variance / 2), np.log(y / median)
    power, level, slope, bend = _relative_growth(nu * log_ratio)
    z = log_ratio * level * precision
    z_ratio, z_nu = power * precision, log_ratio**2 * slope * precision

    # The truncation keeps the probability Φ(cut).
    cut = 1 / np.maximum(np.abs(nu) / precision, 1 / _FAR)
    kept, over_nu = special.ndtr(cut), np.copysign(cut / precision, nu)
    hazard = cut * np.exp(-(cut * cut + _LOG_TWO_PI) / 2) / kept

    objective = z * z + log_variance + 2 * (np.log(y * kept) - nu * log_ratio) + _LOG_TWO_PI
    by_median = (z * z_ratio - nu) / median
    by_nu = log_ratio - z * z_nu + hazard * over_nu
    terms = LawTerms(objective, [by_median, (z * z - 1 + hazard) / 2, by_nu], {})
    if curvature == "expected":
        terms.curvatures.update(
            {
                (0, 0): (precision**2 + 2 * nu * nu) / median**2,
                (1, 1): np.full(len(y), 0.5),
                (2, 2): 1.75 / precision**2,
            }
        )
    elif curvature:
        cut_bend = hazard * (1 - cut * cut - hazard)
        z_nu_nu = log_ratio**2 * log_ratio * bend * precision
        terms.curvatures.update(
            {
                (0, 0): (z_ratio * (z_ratio + nu * z) / median + by_median) / median,
                (0, 1): z * z_ratio / median,
                (0, 2): (1 - z_ratio * (z_nu + z * log_ratio)) / median,
                (1, 1): (2 * z * z + cut_bend) / 4,
                (1, 2): cut_bend * over_nu / 2 - z * z_nu,
                (2, 2): z_nu**2 + z * z_nu_nu + (cut_bend + hazard) * over_nu**2,
            }
        )
    return terms


def _relative_growth(u: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return eᵘ, and (eᵘ − 1)/u with its first two derivatives, without cancellation near 0."""
    power, near = np.exp(u), np.abs(u) < 0.05
    inverse = 1 / np.where(near, 1.0, u)
    far_slope = (power - (power - 1) * inverse) * inverse
    bend = np.where(near, np.polyval(_BEND_SERIES, u), (power - 2 * far_slope) * inverse)
    slope = np.where(near, (power - u * bend) / 2, far_slope)
    return power, np.where(near, power - u * slope, (power - 1) * inverse), slope, bend


LAWS: dict[str, Law] = {"normal": normal, "t": student_t, "box-cox": box_cox}
