"""A sample whose rows stay in the partitions of a Dask DataFrame."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from ...errors import InputError
from ...solvers.blocks import Block, RowSource, pick_rows
from ..blueprint import Blueprint, Request
from ..frames import column_names, select_columns
from ..rows import Rows
from ..sample import ArraysOf, FormulaSample
from .partitions import Partitions, map_lazily, noting
from .pooling import settle
from .survey import Piece, Survey, label_keys, take_survey


class PartitionedSample(FormulaSample):
    """Fitted rows that are built anew, where they lie, for every pass."""

    in_memory = False

    def __init__(self, request: Request, data: Any, outcomes: Any = None) -> None:
        needed = request.select(data._meta, request.role_columns, True, {})
        held = select_columns(data._meta, needed.keys() & set(column_names(data)))
        labels = {column.name for column in held.values()}
        partitions = Partitions(data[[label for label in data.columns if label in labels]])
        self.survey, examples = take_survey(partitions, request)
        with noting("Found in a few rows of the Dask DataFrame; any count is of those rows."):
            memories, examples = settle(self.survey, examples)
            few = FormulaSample.learn(request, examples, {}, outcomes, memories)
        self._adopt(few.blueprint)
        self._example, self.n_missing = few.rows.take(np.arange(1)), self.survey.n_missing

    @property
    def example(self) -> Rows:
        return self._example

    @property
    def n_rows(self) -> int:
        return self.survey.n_rows

    @property
    def n_dropped(self) -> int:
        return self.survey.n_dropped

    @functools.cached_property
    def n_groups(self) -> int:
        return len(np.unique(np.concatenate(self.survey.map(_groups, self.role_columns["groups"]))))

    def require_in_memory(self, what: str, mend: str = "") -> NoReturn:
        mend = mend or "Fit a sample of it, such as data.sample(frac=0.01).compute()."
        raise InputError(
            f"{what} needs the fitted rows in memory, but they are in a Dask DataFrame, which is "
            f"never collected. {mend}"
        )

    @property
    def rows(self) -> NoReturn:  # type: ignore[override]
        self.require_in_memory("This")

    kept = rows  # type: ignore[assignment]

    def state(self) -> NoReturn:
        self.require_in_memory("Saving", "Use pickle for this result.")

    def source(self, arrays_of: ArraysOf, *args: Any) -> RowSource:
        return PartitionedRows(self.survey, _Recipe(self.blueprint, arrays_of, args), self.example)

    def lazily(self, data: Any, roles: Collection[str], label: Callable[[Rows], Any]) -> Any:
        # The example goes first, so that any pass which `label` needs is made now, by the client.
        meta, blueprint = label(self.example).iloc[:0], self.blueprint
        if data is not None:
            return super().lazily(data, roles, label)

        def of_partition(frame: pd.DataFrame, number: int) -> Any:
            rows = _fitted_rows(Piece.read(frame, blueprint.request), blueprint)
            rows.partition = number
            return label(rows)

        return map_lazily(self.survey.partitions.frame, of_partition, meta, self.in_memory)


def _groups(piece: Piece, _: int, name: str) -> Any:
    return np.unique(label_keys(piece.columns[name]))


def _fitted_rows(piece: Piece, blueprint: Blueprint) -> Rows:
    index = piece.frame.index if piece.kept is None else piece.frame.index[piece.kept]
    roles = dict(blueprint.request.role_columns)
    groups = roles.pop("groups", None)
    rows = blueprint.build(dict(piece.columns), index, None, roles, True)
    if groups and len(rows):
        rows.roles = {**rows.roles, "groups": label_keys(piece.columns[groups])}
    return rows


@dataclass(frozen=True)
class _Recipe:
    """How a partition becomes a block: its rows, a model's arrays, then each derivation in turn."""

    blueprint: Blueprint
    arrays_of: ArraysOf
    args: tuple[Any, ...]
    steps: tuple[tuple[Any, ...], ...] = ()

    def block(self, rows: Rows, origin: int) -> Block:
        given = self.arrays_of(rows, *self.args)
        arrays = {name: array for name, array in given.items() if array is not None}
        for function, *args in self.steps:
            derived = function(_as_block(arrays, origin), *args)
            arrays |= {name: np.require(a, None, ["F", "W"]) for name, a in derived.items()}
        return _as_block(arrays, origin)


def _as_block(arrays: Mapping[str, Any], origin: int) -> Block:
    others = dict(arrays)
    columns = np.ascontiguousarray(others.pop("exog").T, dtype=np.float64)
    return Block(columns, others, 0, columns.shape[1], origin)


@dataclass(frozen=True)
class PartitionedRows:
    """A `RowSource` with a block for each partition. Workers keep nothing between passes."""

    survey: Survey
    recipe: _Recipe
    example: Rows

    @functools.cached_property
    def n_rows(self) -> int:
        return self.survey.n_rows

    @functools.cached_property
    def n_columns(self) -> int:
        return len(self.recipe.block(self.example, 0).columns)

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        # Other partitions would be read only to give zeros.
        holding = args[0] if function is pick_rows else None
        return self.survey.map(_on_block, self.recipe, function, args, holding=holding)

    def derive(self, function: Callable[..., Mapping[str, Any]], *args: Any) -> Self:
        steps = (*self.recipe.steps, (function, *args))
        return replace(self, recipe=replace(self.recipe, steps=steps))


def _on_block(piece: Piece, origin: int, recipe: _Recipe, function: Any, args: Any) -> Any:
    return function(recipe.block(_fitted_rows(piece, recipe.blueprint), origin), *args)
