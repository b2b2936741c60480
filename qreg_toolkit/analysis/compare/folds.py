"""Splits of the shared rows into those that are fitted and those that are scored."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Integers, Seed, as_generator, check_count
from ...errors import InputError
from ...solvers.folds import even_folds
from .pool import Pool, agreed

Split = tuple[Integers, Integers]


@dataclass(frozen=True)
class Folds:
    """The splits, as positions in the pool, and what the standard errors must know of them.

    Attributes
    ----------
    clusters : ndarray or None
        A code for each row; rows with the same code are not taken as independent.
    """

    splits: list[Split]
    description: str
    clusters: Integers | None = None


def make_folds(pool: Pool, cv: Any, groups: Any, time: Any, rng: Seed) -> Folds:
    """Split the rows as `compare`'s arguments ask."""
    group_codes, instants = _group_codes(pool, groups), _instants(pool, time)
    if pool.y is None:
        everything = (np.arange(0), np.arange(len(pool)))
        return Folds([everything], "held-out data", _clusters(group_codes, instants))
    if not isinstance(cv, numbers.Number | str | None):
        if instants is not None:
            raise InputError("Give either time= or a splitter as cv=, not both.")
        return _given_folds(pool, cv, group_codes)
    count = check_count(cv, "cv", least=2)
    if instants is not None:
        _require(int(instants.max()) + 1, count + 1, "distinct times", count)
        block = _time_blocks(instants, count + 1)
        splits = [
            (np.flatnonzero(block < k), np.flatnonzero(block == k)) for k in range(1, count + 1)
        ]
        return Folds(splits, f"{count} folds in time order", _clusters(group_codes, instants))
    units = np.arange(len(pool)) if group_codes is None else group_codes
    _require(int(units.max()) + 1, count, "rows" if group_codes is None else "groups", count)
    fold = even_folds(np.bincount(units), count, as_generator(rng))[units]
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
    kind = "shuffled folds" if group_codes is None else "folds of whole groups"
    return Folds(splits, f"{count} {kind}", group_codes)


def _require(have: int, need: int, what: str, count: int) -> None:
    if have < need:
        raise InputError(f"cv={count} needs at least {need} {what}, but there are only {have}.")


def _time_blocks(instants: Integers, count: int) -> Integers:
    """Cut time into stretches with equal numbers of instants; one instant is never split."""
    return instants * count // (instants.max() + 1)


def _clusters(group_codes: Integers | None, instants: Integers | None) -> Integers | None:
    if group_codes is not None or instants is None:
        return group_codes
    # Neighbours in time are correlated, but the means of long stretches hardly are.
    return _time_blocks(instants, int(np.ceil(np.sqrt(len(instants)))))


def _codes(column: pd.Series, argument: str, sort: bool) -> Integers:
    codes = pd.factorize(column, sort=sort)[0]
    if missing := np.count_nonzero(codes < 0):
        raise InputError(f"{argument} is missing in {missing:,} of the rows to compare on.")
    return codes


def _group_codes(pool: Pool, groups: Any) -> Integers | None:
    if groups is False:
        return None
    columns = pool.role("groups") if groups is None else {"": pool.column(groups, "groups")}
    return agreed({name: _codes(c, "groups", sort=False) for name, c in columns.items()}, "groups")


def _instants(pool: Pool, time: Any) -> Integers | None:
    """Return each row's rank in time, equal for equal times."""
    if time is None or time is False:
        return None
    if time is True:
        return np.arange(len(pool))
    column = pool.column(time, "time")
    if not getattr(column.dtype, "ordered", False) and not isinstance(column.dtype, pd.PeriodDtype):
        column = column.infer_objects()
        if column.dtype.kind not in "iufmM" and pd.api.types.infer_dtype(column) != "date":
            raise InputError(
                "time must hold numbers or dates, because text does not sort by time. Convert it "
                "with pandas.to_datetime."
            )
    return _codes(column, "time", sort=True)


def _given_folds(pool: Pool, cv: Any, group_codes: Integers | None) -> Folds:
    if hasattr(cv, "split") and not hasattr(cv, "test_fold"):
        # scikit-learn warns if a splitter is given groups that it does not use.
        takes_groups = "Group" in type(cv).__name__ or not type(cv).__module__.startswith("sklearn")
        extra = {"groups": group_codes} if takes_groups and group_codes is not None else {}
        try:
            pairs = list(cv.split(next(iter(pool.frames.values())), pool.y, **extra))
        except ValueError as error:
            raise InputError(f"{type(cv).__name__} cannot split these rows: {error}") from error
        places = np.arange(len(pool))
    elif hasattr(cv, "split") or isinstance(cv, Iterable):
        # Fixed splits count the caller's rows, of which the models may have dropped some.
        pairs = list(cv.split() if hasattr(cv, "split") else cv)
        places = np.full(pool.n_given, -1)
        places[pool.positions] = np.arange(len(pool))
    else:
        raise InputError(
            "cv must be a number of folds, a scikit-learn splitter or a list of (train, test) "
            f"positions, not {cv!r}."
        )
    splits = [_checked_split(pair, places) for pair in pairs]
    if not splits:
        raise InputError("cv gave no split.")
    forward = all(train.max() < test.min() for train, test in splits) and len(splits) > 1
    clusters = _clusters(group_codes, np.arange(len(pool)) if forward else None)
    source = f" from {type(cv).__name__}" if hasattr(cv, "split") else ", as given"
    return Folds(splits, f"{len(splits)} split{'s' * (len(splits) > 1)}{source}", clusters)


def _checked_split(pair: Any, places: Integers) -> Split:
    try:
        train, test = (places[np.asarray(side)].reshape(-1) for side in pair)
    except (IndexError, TypeError, ValueError):
        raise InputError(
            f"Each split in cv must be a (train, test) pair of positions below {len(places):,}."
        ) from None
    train, test = train[train >= 0], test[test >= 0]
    if not (len(train) and len(test)):
        raise InputError("A split in cv has no row to fit, or none to score.")
    if np.isin(test, train).any():
        raise InputError("A split in cv scores rows that it also fits, which flatters every model.")
    return train, test
