"""The weighted cross products X'WX of a block."""

from __future__ import annotations

import numpy as np

from ..arguments import Floats
from ..compiled import kernel, vector_kernel
from ..parallel import row_slices, single_threaded_blas
from .blocks import Block

# BLAS spends longer packing a narrow matrix than multiplying it.
_NARROW = 40
_CHUNK, _SPARSE_CHUNK = 512, 128
# Below this share of cells that are not zero, as among many dummies, it pays to skip the zeros.
_SPARSE, _SPARSE_GRAM = 0.06, 0.2


def weighted_gram(block: Block, weights: Floats | None = None) -> Floats:
    """Return X'WX for a block, with one weight of either sign for each of its rows."""
    width = len(block.columns)
    if width <= _NARROW or is_sparse(block.exog, _SPARSE_GRAM):
        weights = np.ones(len(block)) if weights is None else np.require(weights, float, ["C", "W"])
        sum_products = _narrow_gram if width <= _NARROW else _sparse_gram
        return sum_products(block.columns, block.start, weights)
    columns, gram = block.exog.T, np.zeros((width, width))
    with single_threaded_blas():
        if weights is None:
            return columns @ columns.T
        symmetric = weights.min() >= 0
        for rows in row_slices(len(block), 4 * _CHUNK):
            scaled = columns[:, rows] * (np.sqrt(weights[rows]) if symmetric else weights[rows])
            gram += scaled @ (scaled if symmetric else columns[:, rows]).T
    return gram


def quadratic_forms(exog: Floats, matrix: Floats) -> Floats:
    """Return x'Mx for each row x."""
    return np.einsum("ji,ji->i", matrix @ exog.T, exog.T)


def is_sparse(exog: Floats, share: float = _SPARSE) -> bool:
    """Judge by a few rows whether a design is mostly zeros."""
    few = exog[:: len(exog) // 16 + 1]
    return int(np.count_nonzero(few)) < share * few.size


@kernel
def _sparse_gram(columns: Floats, start: int, weights: Floats) -> Floats:
    """List each row's columns that are not zero, and sum the products of those alone."""
    p = len(columns)
    gram, counts = np.zeros((p, p)), np.empty(_SPARSE_CHUNK, np.uint32)
    used, values = np.empty((len(counts), p + 1), np.uint32), np.empty((len(counts), p + 1))
    for begin in range(0, len(weights), len(counts)):
        low, size = start + begin, min(len(counts), len(weights) - begin)
        for i in range(size):
            counts[i] = 0
        for j in range(p):
            column = columns[j, low : low + size]
            for i in range(size):
                used[i, counts[i]], values[i, counts[i]] = j, column[i]
                counts[i] += column[i] != 0
        for i in range(size):
            for a in range(counts[i]):
                scaled, j = weights[begin + i] * values[i, a], used[i, a]
                for b in range(a + 1):
                    gram[j, used[i, b]] += scaled * values[i, b]
    for j in range(p):
        for k in range(j):
            gram[k, j] = gram[j, k]
    return gram


@vector_kernel
def _narrow_gram(columns: Floats, start: int, weights: Floats) -> Floats:
    """Sum 3 × 3 tiles of products, each held in registers over a chunk of rows."""
    p = len(columns)
    sums, scaled = np.zeros((p + 2, p + 2)), np.zeros((3, _CHUNK))
    a0, a1, a2 = scaled[0], scaled[1], scaled[2]
    for begin in range(0, len(weights), _CHUNK):
        w = weights[begin : begin + _CHUNK]
        low, high = start + begin, start + begin + len(w)
        for j in range(0, p, 3):
            for k in range(min(3, p - j)):
                column = columns[j + k, low:high]
                for i in range(len(w)):
                    scaled[k, i] = w[i] * column[i]
            for k in range(0, j + 1, 3):
                b0, b1 = columns[k, low:high], columns[min(k + 1, p - 1), low:high]
                b2 = columns[min(k + 2, p - 1), low:high]
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for i in range(len(w)):
                    s00, s01, s02 = s00 + a0[i] * b0[i], s01 + a0[i] * b1[i], s02 + a0[i] * b2[i]
                    s10, s11, s12 = s10 + a1[i] * b0[i], s11 + a1[i] * b1[i], s12 + a1[i] * b2[i]
                    s20, s21, s22 = s20 + a2[i] * b0[i], s21 + a2[i] * b1[i], s22 + a2[i] * b2[i]
                tile = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                for cell in range(9):
                    sums[j + cell // 3, k + cell % 3] += tile[cell]
    gram = np.empty((p, p))
    for j in range(p):
        for k in range(j + 1):
            gram[j, k] = gram[k, j] = sums[j, k]
    return gram
