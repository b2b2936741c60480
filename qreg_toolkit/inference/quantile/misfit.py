"""A check of the model's form: along the fit, a share q of the rows should lie below it."""

from __future__ import annotations

import numpy as np

from ...arguments import Floats
from ...solvers.blocks import Block
from .rows import Process, residuals

_PARTS = 5
# A share is off if it misses q by this many standard errors, and by this times √(q(1 − q)).
_SIGNIFICANT, _NOTABLE = 3.5, 0.2


def worst_share(process: Process, n_units: int) -> tuple[float, float] | None:
    """Return the level and the share below its fit that is clearly most off, if any is.

    The rows are split into fifths by their fitted values. `n_units` of them are independent.
    """
    levels, centre = process.levels, process.points.mean(axis=0)
    cuts = process.quantiles(np.arange(1, _PARTS) / _PARTS, _fitted, centre)
    # Rows with the same predictors belong together, whatever the rounding of their fits.
    sums = process.sum(_sum_parts, centre, cuts + 8 * process.rounding(centre), process.fits)
    sums = sums[:, sums[0] > 0]
    weight, squares, (below, not_above) = sums[0], sums[1], np.split(sums[2:] / sums[0], 2)
    # Rows on the fit may count on either side.
    shares = np.clip(levels[:, None], below, not_above)
    misses = np.abs(shares - levels[:, None]) / np.sqrt(levels * (1 - levels))[:, None]
    sizes = np.minimum(weight**2 / squares, n_units)
    # The second term allows for the skewness of a small count.
    noise = _SIGNIFICANT / np.sqrt(sizes)
    noise = noise + 2 * np.outer(np.abs(1 - 2 * levels) / np.sqrt(levels * (1 - levels)), 1 / sizes)
    misses *= misses > np.maximum(noise, _NOTABLE)
    k, part = np.unravel_index(misses.argmax(), misses.shape)
    return (float(levels[k]), float(shares[k, part])) if misses.any() else None


def _fitted(block: Block, point: Floats) -> Floats:
    return block.exog @ point


def _sum_parts(
    block: Block, centre: Floats, cuts: Floats, fits: list[tuple[Floats, float]]
) -> Floats:
    parts = cuts.searchsorted(_fitted(block, centre))
    weights = block.weights
    gaps = np.array([residuals(block, *fit) for fit in fits])
    factors = np.vstack([np.ones(len(block)), weights, gaps < 0, gaps <= 0])
    return factors @ (weights[:, None] * (parts[:, None] == np.arange(_PARTS)))
