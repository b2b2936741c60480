"""The first pass over partitions: how many rows each has, and a few that show every level."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...arguments import Booleans, Integers
from ...errors import InputError
from ..blueprint import Request
from ..columns import Column, Labels, as_labels, kind_of
from ..limits import MAX_TERM_COLUMNS
from ..roles import NO_WEIGHT, drop_weightless
from ..rows import check_missing, read_complete
from .partitions import Partitions

_SPREAD = 8


class Piece(NamedTuple):
    """The usable rows of one partition, which are the `kept` rows of its `frame`."""

    frame: pd.DataFrame
    columns: dict[str, Column]
    kept: Booleans | None
    missing: Mapping[str, int]
    n_complete: int

    @classmethod
    def read(cls, frame: pd.DataFrame, request: Request) -> Piece:
        roles = request.role_columns
        columns, kept, missing = read_complete(request.select(frame, roles, True, {}))
        n_complete = len(frame) if kept is None else int(kept.sum())
        if n_complete:
            columns, kept = drop_weightless(roles, columns, kept, may_empty=True)
        return cls(frame, columns, kept, missing, n_complete)

    @property
    def n_rows(self) -> int:
        return len(self.frame) if self.kept is None else int(self.kept.sum())

    def rows_at(self, positions: Iterable[Any]) -> pd.DataFrame:
        """Return the frame's rows for some arrays of positions among the usable ones."""
        chosen = np.unique(np.concatenate([np.ravel(some) for some in positions]))
        chosen = chosen if self.kept is None else np.flatnonzero(self.kept)[chosen]
        return self.frame.take(chosen)

    def checksum(self) -> int:
        """Return a number that changes with any value, and with the order of the rows."""
        places = np.arange(1, 2 * self.n_rows, 2, dtype=np.uint64)
        return hash(tuple(int(_bits(column) @ places) for column in self.columns.values()))


def _bits(column: Column) -> Any:
    if isinstance(column, Labels):
        return label_keys(column).view(np.uint64)
    values: Any = getattr(column, "asi8", column)
    bits = values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
    # Round numbers differ only in their top bits, which a product would push out.
    return bits ^ (bits >> np.uint64(32))


def label_keys(column: Column) -> Integers:
    """Return a 64-bit hash of each row's label, which is the same in every partition."""
    if kind_of(column) == "number":
        whole = column.astype(np.int64) if (np.abs(column) < 2**63).all() else 0
        return np.where(whole == column, whole, column.view(np.int64))
    labels = as_labels(column)
    texts = np.array([repr(level) for level in labels.levels], dtype=object)
    return pd.util.hash_array(texts, categorize=False).view(np.int64)[labels.codes]


class Place(NamedTuple):
    """The number of a partition's first row among all usable rows, and what it must hold."""

    origin: int
    n_rows: int
    checksum: int


@dataclass(frozen=True)
class Survey:
    """The partitions that have usable rows, by number, and the rows that were dropped."""

    partitions: Partitions
    request: Request
    places: Mapping[int, Place]
    n_missing: int
    n_dropped: int

    @property
    def n_rows(self) -> int:
        return sum(place.n_rows for place in self.places.values())

    def map(self, function: Callable[..., Any], *args: Any, holding: Any = None) -> list[Any]:
        """Return ``function(piece, origin, *args)`` for all partitions, or those `holding` rows."""
        places = {
            number: place
            for number, place in self.places.items()
            if holding is None
            or np.any((place.origin <= holding) & (holding < place.origin + place.n_rows))
        }
        return self.partitions.map(_on_piece, places, self.request, function, args)


def _on_piece(frame: pd.DataFrame, place: Place, request: Request, function: Any, args: Any) -> Any:
    piece = Piece.read(frame, request)
    if piece.checksum() != place.checksum:
        raise InputError(
            "The Dask DataFrame gave other rows, or another order of rows, than when the model was "
            "specified. If its files have changed, specify the model again. If it is random or "
            "shuffled, call its persist() or write it to Parquet first."
        )
    return function(piece, place.origin, *args)


def take_survey(partitions: Partitions, request: Request) -> tuple[Survey, pd.DataFrame]:
    """Count the usable rows, and return a few that have every level and each column's extremes."""
    found = partitions.map(_look, dict.fromkeys(range(len(partitions))), request)
    sizes, complete, usable, missing, checksums, examples = zip(*found, strict=True)
    check_missing(sum(map(Counter, missing), Counter()), sum(complete), request.missing)
    if not any(usable):
        raise InputError(NO_WEIGHT)
    origins = np.cumsum([0, *usable]).tolist()
    places = {k: Place(origins[k], n, checksums[k]) for k, n in enumerate(usable) if n}
    n_missing, n_dropped = sum(sizes) - sum(complete), sum(sizes) - sum(usable)
    survey = Survey(partitions, request, places, n_missing, n_dropped)
    return survey, join([examples[k] for k in places])


def _look(frame: pd.DataFrame, _: None, request: Request) -> tuple[Any, ...]:
    piece = Piece.read(frame, request)
    counts = len(frame), piece.n_complete, piece.n_rows, piece.missing
    if not piece.n_rows:
        return *counts, None, None
    positions = [np.linspace(0, piece.n_rows - 1, _SPREAD).astype(np.int64)]
    for name in {*request.predictors, *request.response.columns.values()}:
        column = piece.columns[name]
        if name in request.categories or kind_of(column) == "labels":
            positions.append(one_of_each(column))
        else:
            positions.append(np.array([column.argmin(), column.argmax()]))
    return *counts, piece.checksum(), piece.rows_at(positions)


def one_of_each(column: Column) -> Integers:
    """Return a position for each level, stopping just past the most that a term may have."""
    labels = as_labels(column)
    positions = np.full(len(labels.levels), -1)
    positions[labels.codes] = np.arange(len(labels))
    return positions[positions >= 0][: MAX_TERM_COLUMNS + 2]


def join(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack rows of several partitions. Categories that differ among them are sorted."""
    joined = pd.concat(frames, ignore_index=True)
    for name in joined.columns:
        kinds = [frame[name].dtype for frame in frames]
        if not all(isinstance(kind, pd.CategoricalDtype) for kind in kinds):
            continue
        if all(kind.categories.equals(kinds[0].categories) for kind in kinds):
            continue
        if any(kind.ordered for kind in kinds):
            raise InputError(
                f"{name!r} is ordered, but its categories differ among the partitions. Give them "
                "all, in order, with astype(pd.CategoricalDtype([...], ordered=True))."
            )
        joined[name] = pd.Categorical(joined[name].astype(object))
    return joined
