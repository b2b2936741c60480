"""The directions in which a fit among ties is pushed, and the contrasts at which it is watched.

They are arbitrary, but tied to the rows and not to the columns. So the errors do not depend on the
order of the terms, nor on that of the rows.
"""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ...arguments import Floats
from ...distributions.quadrature import normal_density
from ...solvers.blocks import Block, response_moments, total, weighted_totals
from ...solvers.whitening import Whitened

_TAIL = 0.025
# These bound the work. Each direction costs two fits.
_MOST_DIRECTIONS, MOST_ROWS = 5, 256


def probe_rows(whitened: Whitened) -> Floats:
    """Return the distinct rows of the source, or a sample of them, in a shuffled order."""
    source, transform = whitened.source, whitened.transform
    moments, (columns, response) = total(source, response_moments), total(source, weighted_totals)
    # A least-squares fit does not depend on how the design is written, so its digits can shuffle.
    fit = (moments - columns * response / whitened.total_weight) @ transform
    directions = fit / (np.linalg.norm(fit) or 1), np.sqrt(np.arange(whitened.rank) + np.pi)
    mixtures = np.array(directions) @ transform.T
    return _some_distinct(np.vstack(source.map(_some_of_block, mixtures)), mixtures)


def contrasts_of(whitened: Whitened, rows: Floats) -> Floats:
    """Return the slopes and the fit at `rows`, in whitened coordinates."""
    # An intercept is the fit at one more row, which would make all errors depend on the origin.
    slopes = whitened.to_original[whitened.kept][int(np.ptp(rows[:, 0]) == 0) :]
    slopes = slopes / np.abs(slopes).max(axis=1, keepdims=True)
    return np.vstack([slopes, rows @ whitened.transform])


def likely_errors(rows: Floats) -> Floats:
    """Return opposite pairs of errors of a standard normal vector, in orthogonal directions.

    The rotation nearest to random sums of the whitened `rows` is uniform, and turns with them.
    """
    rank = rows.shape[1]
    left, _, right = np.linalg.svd(np.random.default_rng(0).standard_normal(rows.shape).T @ rows)
    directions = left[:_MOST_DIRECTIONS] @ right
    return _error_length(rank) * np.r_[directions, -directions]


@cache
def _error_length(rank: int) -> float:
    """Return a length that, along a random axis, a true error passes with the chance `_TAIL`."""
    rng, count = np.random.default_rng(0), min(rank, _MOST_DIRECTIONS)
    squares = rng.chisquare(1, (count, 2000))
    others = 2 * rng.standard_gamma((rank - count) / 2, 2000)
    cosines, length = np.sqrt(squares.max(axis=0) / (squares.sum(axis=0) + others)), 0.0
    for _ in range(10):  # Newton's method, which cannot overshoot a convex function.
        reach = length * cosines
        length += (ndtr(-reach).mean() - _TAIL) / (cosines * normal_density(reach)).mean()
    return length


def _some_of_block(block: Block, mixtures: Floats) -> Floats:
    return _some_distinct(block.exog, mixtures)


def _some_distinct(exog: Floats, mixtures: Floats) -> Floats:
    """Tell rows apart by the second mixture of columns, and order them by the first's digits."""
    codes, keys = pd.factorize(np.rint(exog @ mixtures[1] * 1e11).astype(np.int64))
    rows = np.empty(len(keys), np.int64)
    rows[codes] = np.arange(len(codes))
    digits = np.rint((exog @ mixtures[0])[rows] * 1e11).astype(np.int64) % 10**9
    return exog[rows[np.lexsort([keys, digits])[:MOST_ROWS]]]
