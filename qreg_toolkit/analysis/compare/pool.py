"""The rows that all the models share, and the columns that go with them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ...arguments import Floats, Integers
from ...design import Sample, as_frame
from ...design.frames import align, column_names, select_columns
from ...errors import InputError
from ...wording import suggest


@dataclass(frozen=True)
class Pool:
    """The same rows, in the same order, as each model holds them.

    Attributes
    ----------
    frames : mapping
        Model name -> its columns of these rows.
    index : Index
    positions : ndarray
        Where these rows stand among the `n_given` rows of the caller's table.
    y : ndarray or None
        The response, if these are fitted rows.
    """

    samples: Mapping[str, Sample]
    frames: Mapping[str, pd.DataFrame]
    index: pd.Index
    positions: Integers
    n_given: int
    y: Floats | None = None

    @classmethod
    def of_new_rows(cls, samples: Mapping[str, Sample], data: Any) -> Self:
        """Return a copy of held-out data, which every model reads."""
        frame = as_frame(data).copy()
        if not len(frame):
            raise InputError("The data to score on has no rows.")
        frames = dict.fromkeys(samples, frame)
        return cls(samples, frames, frame.index, np.arange(len(frame)), len(frame))

    @classmethod
    def of_fitted_rows(cls, samples: Mapping[str, Sample]) -> Self:
        """Return the rows that no model dropped."""
        lead = max(samples, key=lambda name: len(samples[name].rows) + samples[name].n_dropped)
        first = samples[lead]
        places = {name: _places(first, sample, lead, name) for name, sample in samples.items()}
        shared = np.flatnonzero(np.all([found >= 0 for found in places.values()], axis=0))
        if not len(shared):
            raise InputError("The models were fitted to no row in common. Pass held-out data=.")
        frames = {name: samples[name].frame.iloc[found[shared]] for name, found in places.items()}
        n_given, rows = len(first.rows) + first.n_dropped, first.rows
        return cls(
            samples, frames, rows.index[shared], first.positions[shared], n_given, rows.y[shared]
        )

    def __len__(self) -> int:
        return len(self.index)

    @functools.cached_property
    def predictors(self) -> list[str]:
        """The columns that any model predicts from."""
        return list(dict.fromkeys(name for s in self.samples.values() for name in s.predictors))

    def column(self, given: Any, argument: str) -> pd.Series:
        """Return a value for each row, from a name or from a column of the caller's table."""
        if isinstance(given, str):
            return self._named(given, argument)
        by_position = not isinstance(given, pd.Series) or (
            len(given) == self.n_given and given.index[self.positions].equals(self.index)
        )
        if not by_position:
            return align(given, self.index, argument).copy()
        index = given.index if isinstance(given, pd.Series) else pd.RangeIndex(self.n_given)
        return align(given, index, argument).iloc[self.positions]

    def _named(self, name: str, argument: str) -> pd.Series:
        known: list[str] = []
        for frame in self.frames.values():
            known += column_names(frame)
            if name in known:
                return select_columns(frame, [name])[name]
        if self.y is None:
            raise InputError(f"{argument}: the data has no column {name!r}.{suggest(name, known)}")
        raise InputError(
            f"{argument}: no model uses a column {name!r}, and a fit keeps only those that it uses."
            f"{suggest(name, known)} Pass the column itself, as in {argument}=data[{name!r}]."
        )

    def role(self, role: str) -> dict[str, pd.Series]:
        """Return the column of this role for each model that has one."""
        names = {model: sample.role_columns.get(role) for model, sample in self.samples.items()}
        return {
            model: select_columns(self.frames[model], [name])[name]
            for model, name in names.items()
            if name is not None and name in column_names(self.frames[model])
        }


def agreed(by_model: Mapping[str, Any], argument: str) -> Any:
    """Return the array that these models all have, or None if there are no such models."""
    first = next(iter(by_model.values()), None)
    if not all(np.array_equal(first, values) for values in by_model.values()):  # type: ignore[arg-type]
        raise InputError(
            f"The models {', '.join(map(repr, by_model))} have different {argument}. Say which to "
            f"compare them by, with {argument}=."
        )
    return first


def same_response(first: Floats, second: Floats) -> bool:
    """Say whether two responses differ by no more than undoing a transform can round them."""
    slack = 1e-12 * np.abs(first).max(initial=0)
    return bool(np.allclose(first, second, rtol=1e-9, atol=slack))


def different_responses(names: tuple[str, str], samples: tuple[Sample, Sample]) -> InputError:
    """Return the error for two models that do not describe the same outcomes."""
    one, other = (sample.response.name for sample in samples)
    if one == other:
        return InputError(
            f"{names[0]!r} and {names[1]!r} do not have the same values of {one} in the same rows. "
            "Fit both to one table, or score them on held-out data=."
        )
    return InputError(
        f"{names[0]!r} models {one} and {names[1]!r} models {other}, which cannot be put on one "
        "scale. Only log, log1p, log2, log10 and sqrt of the same column can be undone."
    )


def _places(first: Sample, other: Sample, *names: str) -> Integers:
    """Return where each fitted row of `first` is among those of `other`, or -1."""
    for ours, theirs in _keys(first, other):
        found = theirs.get_indexer(ours)
        present = found >= 0
        if present.any() and same_response(first.rows.y[present], other.rows.y[found[present]]):
            return found
    raise different_responses((names[0], names[1]), (first, other))


def _keys(first: Sample, other: Sample) -> Iterator[tuple[pd.Index, pd.Index]]:
    """Yield the ways in which two tables can name the same row, the most telling first."""
    ours, theirs = first.rows, other.rows
    if ours.index.is_unique and theirs.index.is_unique:
        yield ours.index, theirs.index
    if len(ours) + first.n_dropped == len(theirs) + other.n_dropped:
        yield pd.Index(first.positions), pd.Index(other.positions)
    if len(ours) == len(theirs):
        yield pd.RangeIndex(len(ours)), pd.RangeIndex(len(ours))
