"""Several designs over one source of rows.

The parts are "mean", "variance" (the logarithm of the squared scale) and "shape". The mean's design
and offset are the source's own. Another part's are the arrays ``"<part>_exog"`` and
``"<part>_offset"``; without the former, it shares the mean's design.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from ...arguments import Floats
from ..blocks import Block, RowSource
from ..smooth.curves import Curve
from ..smooth.reml import roughness_rows
from ..whitening import Whitened

PARTS = ("mean", "variance", "shape")

#: One vector or matrix for each part that has coefficients.
ByPart: TypeAlias = Mapping[str, Floats]


@dataclass(frozen=True)
class Designs:
    """The rows, with every design as the passes use it, and each part's whitening.

    A part's `curves` are on its whitened coefficients.
    """

    source: RowSource
    parts: Mapping[str, Whitened]
    curves: Mapping[str, Sequence[Curve]] = field(default_factory=dict)

    def roughness(self, part: str, penalties: Floats | None) -> Floats:
        """Return R, for which ‖Rγ‖² is a part's whole penalty; without curves it has no rows."""
        if penalties is None or not self.curves.get(part):
            return np.zeros((0, self.parts[part].rank))
        return roughness_rows(self.curves[part], penalties)

    def derive(self, function: Callable[..., Mapping[str, Any]], *args: Any) -> Self:
        return replace(self, source=self.source.derive(function, *args))

    def on_source(self, point: ByPart) -> dict[str, Floats]:
        """Map whitened coefficients to those that multiply the source's columns."""
        return {part: self.parts[part].transform @ point[part] for part in point}

    def alone(self, part: str, **arrays: str) -> Whitened:
        """Return one part as a problem of its own, whose `arrays` are those of other names here."""
        return replace(self.parts[part], source=View.of(self.source, part, **arrays))


def block_diagonal(matrices: Iterable[Floats]) -> Floats:
    """Join one matrix for each part; scipy's ``block_diag`` takes longer than a small pass."""
    listed = list(matrices)
    joined = np.zeros(tuple(map(sum, zip(*(matrix.shape for matrix in listed), strict=True))))
    row = column = 0
    for matrix in listed:
        height, width = matrix.shape
        joined[row : row + height, column : column + width] = matrix
        row, column = row + height, column + width
    return joined


def design(block: Block, part: str) -> Floats:
    return block.get(f"{part}_exog", block.exog)


def part_blocks(block: Block, parts: Iterable[str]) -> dict[int, Block]:
    """Return the block with each part's design as its own, under the part's number."""
    blocks = {}
    for part in parts:
        exog = block.arrays.get(f"{part}_exog")
        blocks[PARTS.index(part)] = block if exog is None else replace(block, columns=exog.T)
    return blocks


def predictor(block: Block, part: str, coefficients: ByPart) -> Any:
    """Return a part's linear predictor, which is only its offset if it has no coefficients."""
    offset = block.get(_offset_name(part))
    if part not in coefficients:
        return 0.0 if offset is None else offset
    product = design(block, part) @ coefficients[part]
    return product if offset is None else product + offset


def positions(block: Block, chosen: Any) -> Any:
    """Return the source's numbers for the `chosen` rows of a block."""
    return block.origin + block.start + np.flatnonzero(chosen)


def _offset_name(part: str) -> str:
    return "offset" if part == "mean" else f"{part}_offset"


@dataclass(frozen=True)
class View:
    """A `RowSource` that shows another under other `names`, without copying it."""

    source: RowSource
    names: Mapping[str, str]

    @classmethod
    def of(cls, source: RowSource, part: str, **arrays: str) -> Self:
        """Show one part's design and offset as the source's own."""
        return cls(source, {"exog": f"{part}_exog", "offset": _offset_name(part), **arrays})

    @property
    def n_rows(self) -> int:
        return self.source.n_rows

    @cached_property
    def n_columns(self) -> int:
        return self.map(_width)[0]

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return self.source.map(_on_view, self.names, function, args)

    def derive(self, function: Callable[..., Mapping[str, Any]], *args: Any) -> Self:
        return type(self)(self.source.derive(_from_view, self.names, function, args), self.names)


def _width(block: Block) -> int:
    return len(block.columns)


def _on_view(block: Block, names: Mapping[str, str], function: Any, args: tuple) -> Any:
    arrays = {name: array for name, array in block.arrays.items() if name not in names}
    arrays |= {name: block.arrays[old] for name, old in names.items() if old in block.arrays}
    columns = arrays.pop("exog").T if "exog" in arrays else block.columns
    return function(Block(columns, arrays, block.start, block.stop, block.origin), *args)


def _from_view(block: Block, names: Mapping[str, str], function: Any, args: tuple) -> Any:
    derived = _on_view(block, names, function, args)
    return {names.get(name, name): array for name, array in derived.items()}
