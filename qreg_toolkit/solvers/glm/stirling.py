"""The remainder R of Stirling's formula, log Γ(x) = (x − ½) log x − x + ½ log 2π + R(x).

Likelihoods written with R keep their digits where differences of log-gammas would cancel, as near
the Poisson limit of the negative binomial. scipy's trigamma is also too slow to run on every row.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...arguments import Floats
from ...compiled import kernel

# From here up, the series below is exact to the last digit.
_SERIES_FROM = 12.0
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)
_VALUE = tuple(b / ((2 * k + 1) * (2 * k + 2)) for k, b in enumerate(_BERNOULLI))
_SLOPE = tuple(-b / (2 * k + 2) for k, b in enumerate(_BERNOULLI))


def stirling_remainder(x: ArrayLike) -> Floats:
    """Return R(x), R′(x) and R″(x) along a new first axis."""
    values = np.array(x, dtype=np.float64)
    out = np.empty((3, values.size))
    _remainders(values.reshape(-1), out)
    return out.reshape(3, *values.shape)


@kernel
def _remainders(values: Floats, out: Floats) -> None:
    for i in range(len(values)):
        x = z = values[i]
        if not x > 0:
            out[0, i] = out[1, i] = out[2, i] = math.nan
            continue
        # Climb by Γ(z + 1) = z Γ(z), carrying the product of the z's and its two derivatives.
        product, first, second = 1.0, 0.0, 0.0
        while z < _SERIES_FROM:
            second = second * z + 2 * first
            first = first * z + product
            product *= z
            z += 1
        r = 1 / z
        value = slope = bend = 0.0
        for k in range(5, -1, -1):
            value = value * (r * r) + _VALUE[k]
            slope = slope * (r * r) + _SLOPE[k]
            bend = bend * (r * r) + _BERNOULLI[k]
        value, slope, bend = value * r, slope * r * r, bend * r * r * r
        if z != x:
            s, log_ratio, harmonic = 1 / x, math.log(z / x), first / product
            power = 1.0
            for _ in range(round(z - x)):
                power *= z
            value += (x - 0.5) * log_ratio + math.log(power / product) - (z - x)
            slope += log_ratio + 0.5 * (s - r) - harmonic
            bend += r - s + 0.5 * (r * r - s * s) + harmonic * harmonic - second / product
        out[0, i], out[1, i], out[2, i] = value, slope, bend
