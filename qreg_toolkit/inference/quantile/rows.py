"""A fitted quantile regression as the passes of its covariances see it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ...arguments import Booleans, Floats
from ...parallel import row_slices
from ...solvers.blocks import Block, constant_design, response_moments, total
from ...solvers.gram import weighted_gram
from ...solvers.quantile import QuantileSolver
from ...solvers.whitening import Whitened, whiten

# Rows are worked on in pieces of this many cells, which stay in the cache.
_PIECE_CELLS = 1 << 18
_MOST_GATHERED_ROWS = 1 << 16


@dataclass(frozen=True)
class Process:
    """Levels × columns `coefficients`, with the solver that can refit them.

    They are `curved` if some columns are the basis of a spline or polynomial.
    """

    solver: QuantileSolver
    levels: Floats
    coefficients: Floats
    weighted: bool
    curved: bool

    @property
    def whitened(self) -> Whitened:
        return self.solver.whitened

    @property
    def n_rows(self) -> int:
        return self.whitened.source.n_rows

    @cached_property
    def points(self) -> Floats:
        """The coefficients on the columns of the whitened source."""
        return self.on_source(self.coefficients)

    def on_source(self, coefficients: Floats) -> Floats:
        """Map levels × original columns to levels × columns of the whitened source."""
        whitened = self.whitened
        if whitened.source is whitened.original:
            return coefficients
        return whitened.from_original(coefficients.T).T

    def points_at(self, levels: Floats) -> Floats:
        """Fit other levels, which may repeat."""
        distinct, places = np.unique(levels, return_inverse=True)
        return self.on_source(self.solver.solve(distinct).coefficients)[places]

    def rounding(self, points: Floats) -> Floats:
        """Return, for each fit, the size below which a residual is only rounding."""
        whitened = self.whitened
        size = np.abs(points) @ np.sqrt(whitened.gram.diagonal())
        if whitened.source is whitened.original:
            return 1e-14 * size
        return 1e-14 * size + 2e-15 * self._original_size

    def separation(self, below: Floats, above: Floats) -> tuple[float, float]:
        """Return how far apart two fits typically are, or 0, and a distance that counts as none."""
        step, rounding = above - below, float(self.rounding(np.abs(below) + np.abs(above)))
        height = float(np.sqrt(np.abs(step @ self.whitened.gram @ step)))
        return height * (height > 4 * rounding), rounding + 1e-10 * height

    @cached_property
    def fits(self) -> list[tuple[Floats, float]]:
        """For each level, the arguments that `residuals` takes."""
        return list(zip(self.points, self.rounding(self.points), strict=True))

    def least_squares(self) -> Floats:
        """Return the weighted least-squares coefficients, on the original columns."""
        whitened = self.whitened
        point = self.sum(response_moments) @ whitened.transform / whitened.total_weight
        return whitened.to_original @ point

    @cached_property
    def tied(self) -> Booleans:
        """For each level, whether many more rows lie on the fit than a vertex needs."""
        return self.sum(_count_on_fit, self.fits) > 3 * self.whitened.rank + 0.02 * self.n_rows

    @cached_property
    def _original_size(self) -> float:
        # Terms that cancel in the original columns leave their rounding in the rotated ones.
        return max(self.whitened.original.map(_largest_terms, self.coefficients))

    def sum(self, function: Callable[..., Any], *args: Any) -> Any:
        """Sum ``function(piece, *args)`` over all rows."""
        return total(self.whitened.source, _sum_pieces, function, *args)

    def gather(self, name: str) -> Floats:
        """Return one of the source's arrays, for methods that need all rows in memory."""
        return np.concatenate(self.whitened.source.map(Block.__getitem__, name))

    @cached_property
    def score_gram(self) -> Floats:
        """J = Σ wᵢ² xᵢxᵢᵀ, in whitened coordinates."""
        if not self.weighted:
            return self.whiten(self.whitened.gram) * self.n_rows
        return self.whiten(self.sum(_squared_weight_gram))

    @cached_property
    def inverse_gram(self) -> Floats:
        """(XᵀWX)⁻¹, on the columns of the whitened source."""
        transform = self.whitened.transform
        return transform @ transform.T / self.whitened.total_weight

    def whiten(self, grams: Floats) -> Floats:
        """Map sums of xxᵀ to whitened coordinates."""
        transform = self.whitened.transform
        return transform.T @ grams @ transform

    def quantiles(self, shares: Any, function: Callable[..., Floats], *args: Any) -> Floats:
        """Return the usual interpolated quantiles of ``function(block, *args)`` over all rows."""
        source, n = self.whitened.source, self.n_rows
        if n <= _MOST_GATHERED_ROWS:
            return np.quantile(np.concatenate(source.map(function, *args)), shares)
        # An order statistic is a quantile regression on a constant, which gathers no rows.
        places = np.multiply(shares, n - 1)
        ranks = np.unique([np.floor(places), np.ceil(places)])
        solver = QuantileSolver(whiten(source.derive(_as_response, function, *args)))
        return np.interp(places, ranks, solver.solve((ranks + 0.5) / n).coefficients[:, 0])


def residuals(block: Block, point: Floats, rounding: float) -> Floats:
    """Return the residuals of one fit, with 0 for the rows that it passes through."""
    values = block["endog"] - block.exog @ point
    values[np.abs(values) <= rounding + 1e-14 * np.abs(block["endog"])] = 0
    return values


def _pieces(block: Block) -> Iterator[Block]:
    width, start = len(block.columns), block.start
    for rows in row_slices(len(block), max(_PIECE_CELLS // (width + 1), 8 * width)):
        yield Block(block.columns, block.arrays, start + rows.start, start + rows.stop)


def _sum_pieces(block: Block, function: Callable[..., Any], *args: Any) -> Any:
    return reduce(_add, (function(piece, *args) for piece in _pieces(block)))


def _add(left: Any, right: Any) -> Any:
    return tuple(map(operator.add, left, right)) if isinstance(left, tuple) else left + right


def _count_on_fit(block: Block, fits: list[tuple[Floats, float]]) -> Floats:
    return np.array([np.count_nonzero(residuals(block, *fit) == 0) for fit in fits])


def _squared_weight_gram(block: Block) -> Floats:
    return weighted_gram(block, block["weights"] ** 2)


def _largest_terms(block: Block, coefficients: Floats) -> float:
    return float((np.abs(coefficients) @ np.abs(block.exog).mean(axis=0)).max())


def _as_response(block: Block, function: Callable[..., Floats], *args: Any) -> dict[str, Floats]:
    endog = function(block, *args)
    return {**constant_design(block), "endog": endog, "weights": np.ones(len(block))}
