"""Centres, knots, summaries and levels, settled over all partitions.

The client evaluates each expression on a few example rows. When a call has something to learn,
every partition evaluates the expression up to that call, and returns statistics of its argument.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Floats
from ...errors import InputError
from ..blueprint import Request
from ..columns import Labels, as_numbers, finite_numbers
from ..expressions import Expression
from ..factors import Call, Columns, evaluate, is_row_wise, run
from ..functions import FUNCTIONS, Transform
from ..splines import State
from ..values import Values, between
from .survey import Piece, Survey, join, one_of_each

#: The most distinct values that are brought together, to place knots among them.
MAX_DISTINCT = 1_000_000

_OWN_COLUMN = "Compute it with Dask, and write the number in the formula or add a column"
_KNOWN_OWNERS = ("numpy", "pandas", "builtins", __name__.partition(".")[0])


def settle(survey: Survey, examples: pd.DataFrame) -> tuple[Mapping[str, State], pd.DataFrame]:
    """Return what each expression learns from all rows, and examples of every term's levels."""
    request = survey.request
    columns = Piece.read(examples, request).columns
    memories: dict[str, State] = {}
    unseen = []
    for expression in (request.response, *request.factors):
        if expression.head == "s":
            raise InputError(
                f"{expression.name} cannot be fitted to a Dask DataFrame. Use a regression spline "
                "such as ns(x, df=8), which needs no penalty when the rows are many."
            )
        memory = memories[expression.key] = {}
        learner = _Learner(survey, expression, columns, memory)
        values = evaluate(expression, columns, request.captured, memory, learner.learn)
        listed = expression.bare or expression.marked_column
        if not listed and (isinstance(values, Labels) or values.ndim == 2):
            unseen.append(expression.key)
    if unseen:
        examples = join([examples, *survey.map(_telling_rows, request, memories, unseen)])
    return memories, examples


def _expression(request: Request, key: str) -> Expression:
    return next(found for found in (request.response, *request.factors) if found.key == key)


def _telling_rows(
    piece: Piece, _: int, request: Request, memories: Mapping[str, State], keys: list[str]
) -> pd.DataFrame:
    """Return a row for each computed level, and that whose basis is furthest from summing to 1."""
    positions = []
    for key in keys:
        values = evaluate(_expression(request, key), piece.columns, request.captured, memories[key])
        matrix = getattr(values, "ndim", 1) == 2
        positions.append(np.abs(values.sum(axis=1) - 1).argmax() if matrix else one_of_each(values))
    return piece.rows_at(positions)


class _Reached(Exception):
    """Stops an expression at the first call that has not yet learnt."""


def _next_call(expression: Expression, columns: Columns, captured: Any, memory: State) -> Call:
    def stop(call: Call) -> None:
        raise _Reached(call)

    try:
        run(expression, columns, captured, memory, stop)
    except _Reached as reached:
        return reached.args[0]
    raise InputError(f"it takes another course in some partitions. {_OWN_COLUMN}.")


def _arguments(call: Call) -> tuple[Any, list[Any]]:
    """Return the data that a call works on, and its other arguments."""
    owner = getattr(call.function, "__self__", None)
    given = [owner] * isinstance(owner, pd.Series | np.ndarray) + list(call.args)
    return (given or [None])[0], [*given[1:], *call.options.values()]


class _Learner:
    """Learns the calls of one expression, from the inside out."""

    def __init__(
        self, survey: Survey, expression: Expression, examples: Columns, memory: State
    ) -> None:
        self.survey, self.expression, self.memory = survey, expression, memory
        self.examples = {name: examples[name] for name in expression.columns.values()}

    def learn(self, call: Call) -> Any:
        data, others = _arguments(call)
        if call.function is FUNCTIONS["te"]:
            if isinstance(call.options.get("constraints"), str):
                raise InputError("te() cannot be centred over Dask partitions. Leave that out.")
            return call.learn()
        if np.ndim(data) == 0 or len(data) != len(next(iter(self.examples.values()))):
            return self._constant(call)
        if not is_row_wise(self._data_on, self.examples, np.asarray(data)):
            raise self._refusal(call)

        def map_data(function: Callable[..., Any], *args: Any) -> list[Any]:
            return self._map(_on_data, others, function, args)

        if isinstance(call.function, Transform):
            values = PooledValues(as_numbers(data, "its argument"), map_data)
            return call.function.learn(values, *call.args[1:], **call.options)
        return self._summary(call, data, others, map_data)

    def _data_on(self, columns: Columns) -> Any:
        call = _next_call(self.expression, columns, self.survey.request.captured, self.memory)
        return np.asarray(_arguments(call)[0])

    def _map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        request, key = self.survey.request, self.expression.key
        return self.survey.map(_on_call, request, key, self.memory, function, args)

    def _constant(self, call: Call) -> Any:
        """Accept a summary of something other than the rows, if every partition agrees on it."""
        if isinstance(call.function, Transform) or not all(
            np.array_equal(value, call.value) for value in self._map(Call.learn)
        ):
            raise self._refusal(call)
        return call.value

    def _summary(self, call: Call, data: Any, others: list[Any], map_data: Any) -> Any:
        name = call.summary.removeprefix("nan")
        owner = (getattr(call.function, "__module__", None) or "numpy").partition(".")[0]
        takes = {"quantile": "q", "percentile": "q", "std": "ddof", "var": "ddof"}.get(name)
        if owner not in _KNOWN_OWNERS or call.options.keys() - {takes}:
            raise self._refusal(call)
        if len(others) > len(call.options) + (takes == "q"):
            raise self._refusal(call)
        if name == "len":
            return self.survey.n_rows
        if name in ("min", "max"):
            return pd.Series(map_data(_extreme, name)).agg(name)
        if np.ndim(data) != 1 or np.asarray(data).dtype.kind not in "fiub":
            raise self._refusal(call)
        values = PooledValues(as_numbers(data), map_data)
        if name in ("median", "quantile", "percentile"):
            levels = np.asarray(others[0] if others else 0.5) / (100 if name == "percentile" else 1)
            return values.quantile(levels.ravel()).reshape(levels.shape)[()]
        if name in ("std", "sd", "var"):
            variance = values.var(call.options.get("ddof", int(name == "sd" or owner == "pandas")))
            return variance if name == "var" else np.sqrt(variance)
        return {"sum": values.sum(), "ptp": np.ptp(values.range())}.get(name, values.mean())

    def _refusal(self, call: Call) -> InputError:
        what = f"this use of {call.summary}()" if call.summary else "its argument"
        return InputError(f"{what} cannot be settled over Dask partitions. {_OWN_COLUMN}.")


def _on_call(
    piece: Piece, _: int, request: Request, key: str, memory: State, function: Any, args: Any
) -> Any:
    call = _next_call(_expression(request, key), piece.columns, request.captured, memory)
    return function(call, *args)


def _on_data(call: Call, expected: list[Any], function: Callable[..., Any], args: Any) -> Any:
    data, others = _arguments(call)
    if not all(map(np.array_equal, others, expected)):
        raise InputError(f"its settings differ among the Dask partitions. {_OWN_COLUMN}.")
    return function(data, *args)


def _extreme(data: Any, name: str) -> Any:
    return getattr(data if hasattr(data, name) else np.asarray(data), name)()


class PooledValues(Values):
    """The statistics of numbers in partitions, of which `array` holds a few examples."""

    def __init__(self, array: Floats, map_data: Callable[..., list[Any]]) -> None:
        self.array, self._map_data = array, map_data
        found = zip(*self.map(_moments), strict=True)
        self._sizes, self._sums, self._squares, self._lows, self._highs = map(np.array, found)

    def __len__(self) -> int:
        return int(self._sizes.sum())

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return self._map_data(_on_numbers, function, args)

    def sum(self) -> Any:
        return self._sums.sum(axis=0)

    def var(self, ddof: int) -> Any:
        gaps = (self._sums.T / self._sizes).T - self.mean()
        return (self._squares.sum(axis=0) + self._sizes @ gaps**2) / (len(self) - ddof)

    def range(self) -> tuple[Any, Any]:
        return self._lows.min(axis=0), self._highs.max(axis=0)

    def quantile(self, levels: Floats, lower: float = -np.inf, upper: float = np.inf) -> Floats:
        """Bracket each order statistic by a sketch, then pick it from the values in its bracket."""
        if not len(levels):
            return np.empty(0)
        marks, weights = zip(*self.map(_sketch, lower, upper), strict=True)
        # A mark stands for itself and the values up to the next, which may lie beyond a bracket.
        slack = sum(some.max(initial=1) - 1 for some in weights)
        ordered, at_most = _cumulate(marks, weights)
        places = levels * (at_most[-1] - 1)
        ranks = np.array([np.floor(places), np.ceil(places)]).T
        ends = at_most.searchsorted(ranks + np.array([0, slack]), side="right")
        parts = self.map(_bracketed, lower, upper, np.append(ordered, np.inf)[ends])
        quantiles = np.empty(len(levels))
        for k, found in enumerate(zip(*parts, strict=True)):
            below, values, counts = zip(*found, strict=True)
            inside, at_most = _cumulate(values, counts)
            pair = inside[at_most.searchsorted(ranks[k] - sum(below), side="right")]
            quantiles[k] = np.quantile(pair, places[k] - ranks[k, 0])
        return quantiles

    def distinct(self) -> Floats:
        # The values in one 64th of the hashes tell cheaply whether there are far too many.
        for share in (64, 1):
            found = np.unique(np.concatenate(self.map(_distinct_share, share)))
            if len(found) * share > MAX_DISTINCT * (1 + (share > 1) / 10):
                raise InputError(
                    f"its knots go among the distinct values, and over Dask partitions there may "
                    f"be at most {MAX_DISTINCT:,} of those. Give knots=, or round the values."
                )
        return found


def _on_numbers(data: Any, function: Callable[..., Any], args: Any) -> Any:
    return function(finite_numbers(data, "its argument"), *args)


def _moments(x: Floats) -> tuple[Any, ...]:
    return len(x), x.sum(axis=0), len(x) * x.var(axis=0), x.min(axis=0), x.max(axis=0)


def _sketch(x: Floats, lower: float, upper: float) -> tuple[Floats, Any]:
    x = np.sort(between(x, lower, upper))
    starts = np.arange(0, len(x), int(len(x) ** 0.5 / 4) + 1)
    return x[starts], np.diff(starts, append=len(x))


def _bracketed(x: Floats, lower: float, upper: float, brackets: Floats) -> list[Any]:
    x = between(x, lower, upper)
    return [
        (np.count_nonzero(x < low), *np.unique(between(x, low, high), return_counts=True))
        for low, high in brackets
    ]


def _cumulate(values: Any, counts: Any) -> tuple[Floats, Any]:
    """Return the values of all partitions in order, with the running total of their counts."""
    joined = np.concatenate(values)
    order = joined.argsort()
    return joined[order], np.concatenate(counts)[order].cumsum()


def _distinct_share(x: Floats, share: int) -> Floats:
    return np.unique(x[pd.util.hash_array(x) % np.uint64(share) == 0])
