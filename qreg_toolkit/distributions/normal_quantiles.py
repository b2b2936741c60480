"""Φ⁻¹ at many levels, which is most of the work in a simulation."""

from __future__ import annotations

import numpy as np
from scipy import special

from ..arguments import Floats
from ..compiled import vector_kernel

# Fewer levels do not repay loading the compiled code.
MANY_LEVELS = 1000

# The numerators and denominators of Wichura's (1988) algorithm AS 241, highest power first.
# fmt: off
_MIDDLE = (
    (2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987,
     13731.69376550946, 1971.5909503065513, 133.14166789178438, 3.3871328727963665),
    (5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597,
     5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0),
)
_TAIL = (
    (0.0007745450142783414, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684,
     3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835),
    (1.0507500716444169e-09, 0.0005475938084995345, 0.015198666563616457, 0.14810397642748008,
     0.6897673349851, 1.6763848301838038, 2.053191626637759, 1.0),
)
# fmt: on


def normal_quantiles(u: Floats) -> Floats:
    """Return Φ⁻¹(u), over four times as fast as scipy's ``ndtri``, which does not vectorise.

    That halves the time of simulating from a normal or a gamma distribution.
    """
    if u.size < MANY_LEVELS:
        return special.ndtri(u)
    flat = np.require(u, requirements=["C", "W"]).reshape(-1)
    centred = flat - 0.5
    scores = _ratio(0.180625 - centred * centred, _MIDDLE, centred)
    outer = np.flatnonzero((flat < 0.075) | (flat > 0.925))
    levels = flat[outer]
    depth = np.sqrt(-np.log(np.minimum(levels, 1 - levels)))
    tails = _ratio(depth - 1.6, _TAIL, np.sign(levels - 0.5))
    tails[depth > 5] = special.ndtri(levels[depth > 5])
    scores[outer] = tails
    return scores.reshape(u.shape)


@vector_kernel
def _ratio(x: Floats, polynomials: tuple[tuple[float, ...], ...], factor: Floats) -> Floats:
    answer = np.empty(len(x))
    for i in range(len(x)):
        above = below = 0.0
        for k in range(8):
            above, below = above * x[i] + polynomials[0][k], below * x[i] + polynomials[1][k]
        answer[i] = factor[i] * above / below
    return answer
