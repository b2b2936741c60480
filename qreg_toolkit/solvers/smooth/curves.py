"""The roughness of penalised curves, and designs that are identified only with its help."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...arguments import Floats
from ..blocks import Block, RowSource, total
from ..whitening import Whitened, whiten

# Beyond the id of any row of data, yet still exact as a float.
_FIRST_EXTRA_ID = 1 << 52
# A row is stretched by this and its weight divided by the square, so it adds no total weight.
_STRETCH = 2.0**40


@dataclass(frozen=True)
class Curve:
    """One penalised curve, as matrices that multiply all of a model's coefficients.

    Attributes
    ----------
    rows : ndarray
        Gives the differences whose size is the roughness.
    fixed : float or None
        The penalty on that roughness, unless it is to be chosen.
    rises : ndarray or None
        Gives differences that must not be negative.
    """

    rows: Floats
    fixed: float | None = None
    rises: Floats | None = None

    @property
    def rank(self) -> int:
        """The number of independent differences: those round a cycle have one too many."""
        return min(len(self.rows), int(self.rows.any(axis=0).sum()))

    def on(self, basis: Floats) -> Curve:
        """Return the curve for coefficients γ, where the present ones are ``basis @ γ``."""
        rises = None if self.rises is None else self.rises @ basis
        return Curve(self.rows @ basis, self.fixed, rises)


@dataclass(frozen=True)
class Extended:
    """A `RowSource` whose last block holds a few `extra` rows that are not data."""

    data: RowSource
    extra: Block

    @classmethod
    def of(cls, data: RowSource, rows: Floats, weights: Floats) -> Self:
        """Append rows whose response is 0."""
        arrays = {"endog": np.zeros(len(rows)), "weights": weights}
        return cls(data, Block(rows.T.copy(), arrays, 0, len(rows), _FIRST_EXTRA_ID))

    @property
    def n_rows(self) -> int:
        return self.data.n_rows + len(self.extra)

    @property
    def n_columns(self) -> int:
        return len(self.extra.columns)

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return [*self.data.map(function, *args), function(self.extra, *args)]

    def derive(self, function: Callable[..., Mapping[str, Any]], *args: Any) -> Self:
        arrays = {**self.extra.arrays, **function(self.extra, *args)}
        columns = np.ascontiguousarray(arrays.pop("exog", self.extra.exog).T)
        extra = replace(self.extra, columns=columns, arrays=arrays)
        return type(self)(self.data.derive(function, *args), extra)


def whiten_penalised(source: RowSource, curves: Sequence[Curve]) -> Whitened:
    """Whiten a design as if each difference of its curves were one more row.

    A column is then aliased only if neither the data nor a penalty can tell it from the others.
    The data alone have ``Z'WZ / total_weight ≤ I``, and `gram` is still theirs.
    """
    penalised = [curve.rows for curve in curves if curve.fixed != 0 and len(curve.rows)]
    if not penalised:
        return whiten(source)
    rows = np.vstack(penalised)
    weights = np.full(len(rows), total(source, weight_sums)[0] / source.n_rows / _STRETCH**2)
    whitened = whiten(Extended.of(source, _STRETCH * rows, weights))
    extended: Any = whitened.source
    share = (extended.extra.columns * weights) @ extended.extra.exog / whitened.total_weight
    return replace(whitened, source=extended.data, original=source, gram=whitened.gram - share)


def weight_sums(block: Block) -> tuple[float, float]:
    """Sum the weights and their squares."""
    weights = block.get("weights")
    return (len(block), len(block)) if weights is None else (weights.sum(), weights @ weights)


def weight_unit(source: RowSource) -> float:
    """Return Σw² / Σw, the factor by which sampling weights overstate the information."""
    weight, square = total(source, weight_sums)
    return float(square / weight)
