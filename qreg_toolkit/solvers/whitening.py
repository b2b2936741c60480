"""Coordinates in which a design is orthonormal, so that no solver depends on units or shifts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..arguments import Booleans, Floats
from ..parallel import row_slices, single_threaded_blas
from .blocks import Block, RowSource, total
from .gram import weighted_gram

# Up to this growth of rounding errors, the Gram matrix is accurate and the design is used as it is.
_MILD_CONDITION = 1e3
# A column is aliased if what earlier ones leave of it is this small beside the terms that cancel.
_ALIASED = 1e-13
# Rows are weighted and factorised in pieces of this many cells, which stay in the cache.
_PIECE_CELLS = 1 << 16


@dataclass(frozen=True)
class Whitened:
    """A design with the map to orthonormal coordinates.

    Attributes
    ----------
    source : RowSource
        The rows to run passes on: those given, or a transformed copy if they are badly conditioned.
    transform : ndarray, source columns × rank
        ``Z = block.exog @ transform`` has ``Z'WZ / total_weight = I``.
    to_original : ndarray, original columns × rank
        Maps coefficients on Z to coefficients on the original columns; 0 for aliased columns.
    kept : ndarray of bool
        False for an original column that is a combination of earlier ones.
    original : RowSource
        The rows as they were given.
    gram : ndarray
        ``X'WX / total_weight`` for the columns of `source`.
    """

    source: RowSource
    transform: Floats
    to_original: Floats
    kept: Booleans
    original: RowSource
    gram: Floats
    total_weight: float

    @property
    def rank(self) -> int:
        return self.transform.shape[1]

    def from_original(self, coefficients: Floats) -> Floats:
        """Map coefficients on the original columns (along the first axis) to coefficients on Z."""
        return solve_triangular(
            self.to_original[self.kept], coefficients[self.kept], check_finite=False
        )


def whiten(source: RowSource) -> Whitened:
    """Find the rank of a design and orthonormal coordinates for it, under its ``"weights"``."""
    cells = max(source.n_rows, source.n_columns) * source.n_columns
    # Squares that overflow send the design to the QR route.
    with np.errstate(over="ignore", invalid="ignore"), single_threaded_blas(cells):
        gram, total_weight = total(source, _gram)
        gram = gram / total_weight
        transform = _inverse_cholesky(gram)
    if transform is not None:
        kept = np.ones(len(gram), dtype=np.bool_)
        return Whitened(source, transform, transform, kept, source, gram, total_weight)
    with single_threaded_blas():
        factor = _triangle(np.vstack(source.map(_block_triangle))) / np.sqrt(total_weight)
        to_original, kept = _invert_independent_columns(factor)
        rotated = source.derive(_rotate, to_original)
    identity = np.eye(int(kept.sum()))
    return Whitened(rotated, identity, to_original, kept, source, identity, total_weight)


def _gram(block: Block) -> tuple[Floats, float]:
    weights = block.get("weights")
    return weighted_gram(block, weights), float(len(block) if weights is None else weights.sum())


def _inverse_cholesky(gram: Floats) -> Floats | None:
    """Return the inverse of the upper Cholesky factor, or None if it cannot be trusted."""
    squares = gram.diagonal()
    if not (len(gram) and squares.min() > 1e-200 and squares.max() < 1e200):
        return None
    factor, failed = lapack.dpotrf(gram)
    if failed:
        return None
    inverse, _ = lapack.dtrtri(factor)
    growth = (inverse * inverse).max(axis=1) * squares
    return np.ascontiguousarray(inverse) if growth.max() < _MILD_CONDITION**2 else None


def _triangle(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _block_triangle(block: Block) -> Floats:
    exog, roots = block.exog, np.sqrt(block.weights)
    size = max(_PIECE_CELLS // (exog.shape[1] + 1), 8 * exog.shape[1])
    pieces = (exog[rows] * roots[rows, None] for rows in row_slices(len(block), size))
    return _triangle(np.vstack([_triangle(piece) for piece in pieces]))


def _invert_independent_columns(factor: Floats) -> tuple[Floats, Booleans]:
    """Orthonormalise the columns in order, skipping each that earlier ones explain."""
    height, width = factor.shape
    sizes = np.abs(factor).max(axis=0)
    sizes[sizes == 0] = 1
    basis, inverse = np.zeros((height, height)), np.zeros((width, height))
    kept = np.zeros(width, dtype=np.bool_)
    rank = 0
    for j, column in enumerate((factor / sizes).T):
        recipe = np.zeros(width)
        recipe[j] = 1
        for _ in range(2):  # Gram-Schmidt needs a second sweep to be orthogonal to rounding.
            overlap = basis[:rank] @ column
            column = column - overlap @ basis[:rank]
            recipe -= inverse[:, :rank] @ overlap
        length = np.linalg.norm(column)
        if rank < height and length > _ALIASED * np.abs(recipe).sum():
            basis[rank], inverse[:, rank], kept[j] = column / length, recipe / length, True
            rank += 1
    return inverse[:, :rank] / sizes[:, None], kept


def _rotate(block: Block, to_original: Floats) -> dict[str, Floats]:
    return {"exog": (to_original.T @ block.exog.T).T}
