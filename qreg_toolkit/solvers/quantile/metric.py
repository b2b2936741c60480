"""How far a change of coefficients can move the fit at each row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from ...arguments import Floats
from ..blocks import Block, RowSource
from ..whitening import Whitened
from .kernels import row_reach


class Metric(NamedTuple):
    """Nearly orthonormal coordinates that are cheap to reach: small correlations are ignored.

    By Cauchy and Schwarz, a step of `length` 1 moves a row's fit by no more than its "reach",
    however good or bad the coordinates are.
    """

    recipes: Floats
    inverse: Floats

    @classmethod
    def of(cls, whitened: Whitened) -> Metric:
        gram, transform = whitened.gram, whitened.transform
        centres = gram[0] / gram[0, 0]
        spreads = np.sqrt(np.abs(gram.diagonal() - centres * gram[0]))
        mixing = np.where(np.abs(transform) * spreads[:, None] > 0.1, transform, 0)
        mixing[0] = -centres[1:] @ mixing[1:]
        mixing[0, 0] = transform[0, 0]
        return cls(mixing.T.copy(), lapack.dtrtri(mixing)[0])

    def length(self, step: Floats) -> float:
        return blas.dnrm2(self.inverse @ step)


def with_reach(source: RowSource, metric: Metric) -> RowSource:
    """Return the source with each row's ``"reach"``, where it has none."""
    return source.derive(_reach, metric)


def _reach(block: Block, metric: Metric) -> dict[str, Floats]:
    if "reach" in block.arrays:
        return {}
    return {"reach": row_reach(block.columns, block.start, block.stop, metric.recipes)}


def count_crossed(block: Block, name: str, first: Floats, second: Floats, width: float) -> int:
    """Count the rows beyond `width` × reach of the first fit that the second has passed.

    The first fit is to the array `name`, and the second to the response.
    """
    fits = np.array([first, second]) @ block.exog.T
    before = block[name] - fits[0]
    crossed = np.flatnonzero((before < 0) != (block["endog"] < fits[1]))
    return int((np.abs(before[crossed]) > width * block["reach"][crossed]).sum())
