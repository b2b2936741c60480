"""Rules that integrate over the levels of a distribution: ∫ f(u, Q(u)) du ≈ Σ weights · f."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ..arguments import Floats

# Double precision cannot tell a level from 1 much beyond this normal score.
LAST_SCORE = 8.0
_MOST_COUNTS = 20_000


class Rule(NamedTuple):
    """Three arrays of (nodes × rows), or (nodes × 1) where all rows agree."""

    levels: Floats
    values: Floats
    weights: Floats


@functools.cache
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights on [0, 1], as columns."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes[:, None] + 1) / 2, weights[:, None] / 2


def between(edges: Floats, count: int) -> tuple[Floats, Floats]:
    """Return `count` Gauss–Legendre nodes and weights between each pair of lines of `edges`."""
    nodes, weights = gauss_legendre(count)
    widths = np.diff(edges, axis=0)[:, None]
    shape = (-1, edges.shape[1])
    return (edges[:-1, None] + widths * nodes).reshape(shape), (widths * weights).reshape(shape)


def normal_density(z: Floats | float) -> Floats:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def normal_excess(z: Floats | float) -> Floats:
    """Return E max(Z − z, 0) for a standard normal Z."""
    return normal_density(z) - z * special.ndtr(-z)


def over_scores(
    at_scores: Callable[[Floats], Floats],
    cuts: Sequence[Floats],
    first: float = -LAST_SCORE,
    last: float = LAST_SCORE,
    count: int = 36,
) -> Rule:
    """Integrate between the cuts in the normal score z = Φ⁻¹(u), in which tails are smooth."""
    inner = [np.clip(special.ndtri(cut), first, last) for cut in cuts] or [[(first + last) / 2]]
    z, weights = between(np.sort(np.broadcast_arrays(first, *inner, last), axis=0), count)
    return Rule(special.ndtr(z), at_scores(z), weights * normal_density(z))


def over_fine_steps(at_scores: Callable[[Floats], Floats]) -> Rule:
    """Take the middles of many thin slices, for a quantile function that jumps anywhere."""
    z = np.sinh(np.linspace(-1, 1, 8193) * np.arcsinh(LAST_SCORE))[:, None]
    edges = special.ndtr(z[::2])
    return Rule((edges[1:] + edges[:-1]) / 2, at_scores(z[1::2]), np.diff(edges, axis=0))


def over_counts(ppf: Callable[[Floats], Floats], cdf: Callable[[Floats], Floats]) -> Rule | None:
    """Sum over the whole numbers that have any mass, unless there are too many of them."""
    first, last = ppf(np.array([[1e-15], [1 - 1e-15]]))
    if (span := np.max(last - first)) > _MOST_COUNTS:
        return None
    values = first + np.arange(span + 1)[:, None]
    levels = cdf(values)
    masses = np.diff(levels, axis=0, prepend=0)
    return Rule(levels - masses / 2, values, masses)
