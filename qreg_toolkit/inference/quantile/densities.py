"""The classical estimates of H = Σ wᵢ fᵢ xᵢxᵢᵀ, where fᵢ is row i's density at the fitted quantile.

Each function returns levels × rank × rank in whitened coordinates, singular where it fails.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from ...arguments import Floats
from ...distributions.quadrature import normal_density
from ...solvers.blocks import ArrayRows, Block
from ...solvers.gram import weighted_gram
from ...solvers.quantile import QuantileSolver
from ...solvers.whitening import whiten
from .rows import Process, residuals


def hall_sheather(levels: Floats, n_rows: int) -> Floats:
    """Return the bandwidth of Hall and Sheather (1988), on the scale of levels."""
    z = ndtri(levels)
    return np.cbrt(1.5 * (ndtri(0.975) * normal_density(z)) ** 2 / (2 * z * z + 1) / n_rows)


def _inside(levels: Floats, n_rows: int) -> Floats:
    """Halve each bandwidth until q ± h are levels."""
    widths, room = hall_sheather(levels, n_rows), np.minimum(levels, 1 - levels)
    return widths / 2 ** np.maximum(0, np.floor(np.log2(widths / room)) + 1)


def _normal_widths(process: Process) -> Floats:
    """Return the distance between the quantiles q ± h of a standard normal."""
    widths = _inside(process.levels, process.n_rows)
    return ndtri(process.levels + widths) - ndtri(process.levels - widths)


def difference_quotient(process: Process) -> Floats:
    """Estimate each density from the fits at q ± h (Hendricks and Koenker 1992)."""
    levels, widths = process.levels, _inside(process.levels, process.n_rows)
    low, high = np.split(process.points_at(np.r_[levels - widths, levels + widths]), 2)
    rounding = np.array([process.separation(*pair)[1] for pair in zip(low, high, strict=True)])
    grams = process.sum(_quotient_grams, high - low, rounding)
    return process.whiten(grams) * 2 * widths[:, None, None]


def _quotient_grams(block: Block, steps: Floats, rounding: Floats) -> Floats:
    spreads = steps @ block.exog.T
    # Where the two fits meet or cross, the density counts as zero.
    spreads[spreads <= rounding[:, None]] = np.inf
    return np.array([weighted_gram(block, row) for row in block.get("weights", 1.0) / spreads])


def gaussian_kernel(process: Process) -> Floats:
    """Smooth the weighted residuals with a Gaussian kernel (Powell 1991; Koenker 2005, §3.4.2)."""
    n, grams = process.n_rows, []
    for fit, width in zip(process.fits, _normal_widths(process), strict=True):
        mean, square = process.sum(_residual_moments, *fit) / n
        deviation = np.sqrt(max(square - mean**2, 0) * n / max(n - 1, 1))
        low, high = process.quantiles([0.25, 0.75], _weighted_residuals, *fit)
        width *= min(deviation, (high - low) / 1.34)
        grams.append(process.sum(_gaussian_gram, *fit, width or np.inf))
    return process.whiten(np.array(grams))


def _weighted_residuals(block: Block, point: Floats, rounding: float) -> Floats:
    return residuals(block, point, rounding) * block.get("weights", 1.0)


def _residual_moments(block: Block, point: Floats, rounding: float) -> Floats:
    values = _weighted_residuals(block, point, rounding)
    return np.array([values.sum(), values @ values])


def _gaussian_gram(block: Block, point: Floats, rounding: float, width: float) -> Floats:
    densities = normal_density(_weighted_residuals(block, point, rounding) / width) / width
    return weighted_gram(block, densities * block.get("weights", 1.0) ** 2)


def uniform_kernel(process: Process) -> Floats:
    """Count the residuals near zero, in the window of Parente and Santos Silva (2013)."""
    grams = []
    for fit, width in zip(process.fits, _normal_widths(process), strict=True):
        median = process.quantiles(0.5, residuals, *fit)
        width *= process.quantiles(0.5, _deviations, *fit, median)
        grams.append(process.sum(_uniform_gram, *fit, width or np.inf))
    return process.whiten(np.array(grams))


def _deviations(block: Block, point: Floats, rounding: float, centre: float) -> Floats:
    return np.abs(residuals(block, point, rounding) - centre)


def _uniform_gram(block: Block, point: Floats, rounding: float, width: float) -> Floats:
    near = np.abs(residuals(block, point, rounding)) <= width
    return weighted_gram(block, near * block.get("weights", 1.0) / (2 * width))


def common_density(process: Process) -> Floats:
    """Take one density for all weighted residuals (Koenker and Bassett 1978).

    Its inverse is the slope of a median line through the ordered residuals nearest to zero.
    """
    n, rank = process.n_rows, process.whitened.rank
    counts = np.maximum(rank + 1, np.ceil(n * hall_sheather(process.levels, n))).astype(int) + 1
    densities = np.zeros(len(counts))
    for k, fit in enumerate(process.fits):
        parts = process.whitened.source.map(_nearest_residuals, *fit, counts[k])
        nearest = np.sort(_nearest(np.concatenate(parts), counts[k]))
        if len(nearest) == counts[k]:
            design = np.c_[np.ones(counts[k]), np.arange(counts[k]) / (n - rank)]
            line = QuantileSolver(whiten(ArrayRows(design, endog=nearest))).solve([0.5])
            sparsity = line.coefficients[0, 1]
            densities[k] = 1 / sparsity if sparsity > 10 * fit[1] else 0
    return densities[:, None, None] * process.score_gram


def _nearest(values: Floats, count: int) -> Floats:
    return values if len(values) <= count else values[np.abs(values).argpartition(count)[:count]]


def _nearest_residuals(block: Block, point: Floats, rounding: float, count: int) -> Floats:
    values = _weighted_residuals(block, point, rounding)
    return _nearest(values[values != 0], count)
