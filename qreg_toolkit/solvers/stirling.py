"""The remainder R of Stirling's formula, log Γ(x) = (x − ½) log x − x + ½ log 2π + R(x).

Likelihoods written with R keep their digits where differences of log-gammas would cancel, as near
the Poisson limit of the negative binomial. scipy's trigamma is also too slow to run on every row.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats
from ..compiled import kernel

# From here up, the series below is exact to the last digit.
_SERIES_FROM = 12
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)
_VALUE = tuple(b / ((2 * k + 1) * (2 * k + 2)) for k, b in enumerate(_BERNOULLI))
_SLOPE = tuple(-b / (2 * k + 2) for k, b in enumerate(_BERNOULLI))


def stirling_remainder(x: ArrayLike) -> Floats:
    """Return R(x), R′(x) and R″(x) along a new first axis."""
    values = np.require(x, np.float64, ["C", "W"]).reshape(-1)
    out, ratios = np.empty((3, len(values))), np.empty((2, len(values)))
    _without_logs(values, *out, *ratios)
    # numpy's logarithm vectorises, and numba's would stop the whole loop from doing so.
    log_ratio, log_product = np.log(ratios, out=ratios)
    out[0] += np.minimum(values - 0.5, _SERIES_FROM) * log_ratio + log_product
    out[1] += log_ratio
    return out.reshape(3, *np.shape(x))


@kernel
def _without_logs(
    values: Floats, value: Floats, slope: Floats, bend: Floats, ratio: Floats, quotient: Floats
) -> None:
    """Fill in R, R′ and R″ but for their terms in log `ratio` and log `quotient`."""
    for i in range(len(values)):
        x = values[i] if values[i] > 0 else math.nan
        # Climb by Γ(z + 1) = z Γ(z), carrying the product of the z's and its two derivatives.
        # A fixed number of steps, kept only for a small x, leaves the loop without branches.
        product, first, second = 1.0, 0.0, 0.0
        for step in range(_SERIES_FROM):
            second = second * (x + step) + 2 * first
            first = first * (x + step) + product
            product *= x + step
        small = x < _SERIES_FROM
        z = x + _SERIES_FROM if small else x
        r, s, inverse = 1 / z, 1 / x, 1 / product
        of_value = of_slope = of_bend = 0.0
        for k in range(5, -1, -1):
            of_value = of_value * (r * r) + _VALUE[k]
            of_slope = of_slope * (r * r) + _SLOPE[k]
            of_bend = of_bend * (r * r) + _BERNOULLI[k]
        harmonic = first * inverse
        climbed = r - s + 0.5 * (r * r - s * s) + harmonic * harmonic - second * inverse
        value[i] = of_value * r - (_SERIES_FROM if small else 0.0)
        slope[i] = of_slope * r * r + (0.5 * (s - r) - harmonic if small else 0.0)
        bend[i] = of_bend * r * r * r + (climbed if small else 0.0)
        ratio[i] = z * s if small else 1.0
        quotient[i] = z**_SERIES_FROM * inverse if small else 1.0
