"""What a model asks of its data, what it learnt from the fitted rows, and rows built from both.

A blueprint holds no rows. It pickles small, and builds the same columns from any part of the data.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arguments import Booleans, Floats
from ..errors import InputError
from ..wording import quote
from .columns import (
    Column,
    Labels,
    UnseenLevelError,
    as_labels,
    conform,
    describe_type,
    finite_numbers,
    kind_of,
)
from .expressions import Expression, function_name
from .factors import Columns, apply_factor, evaluate, learn_factor, learn_values
from .frames import as_frame, column_names, select_columns
from .namespace import Captured
from .roles import read_role, require_role_columns
from .rows import Rows, read_complete
from .splines import State
from .syntax import Formula, parse
from .terms import Layout, Terms

_INVERTIBLE = ("log", "log1p", "sqrt", "log2", "log10")
_UNITS = {"datetime": "days since 1970-01-01", "timedelta": "days"}


@dataclass(frozen=True)
class Response:
    """The left side of a formula.

    Attributes
    ----------
    name : str
    column : str or None
        Its source column, if it has just one.
    transform : {None, "log", "log1p", "sqrt", "log2", "log10", "other"}
    success : label or None
        The level that counts as 1 in a two-level response.
    """

    name: str
    column: str | None
    transform: str | None = None
    success: Any = None


@dataclass(frozen=True)
class Predictor:
    """A source column of a right side. Flags, and numbers inside ``C()``, are categories.

    Attributes
    ----------
    kind : {"number", "category", "datetime", "timedelta"}
    levels : tuple
        The fitted levels of a category.
    """

    kind: str
    levels: tuple[Any, ...] = ()

    @property
    def unit(self) -> str | None:
        """The unit in which a date or a duration enters the design."""
        return _UNITS.get(self.kind)


@dataclass(frozen=True)
class Request:
    """Everything that the caller said, and nothing that depends on the rows.

    Attributes
    ----------
    columns : tuple of str
        The names that the formulas are read against, which fixes the meaning of ``.``.
    constants : mapping
        Role column -> its value, for roles that were given as one number.
    """

    formulas: Mapping[str, str | None]
    columns: tuple[str, ...]
    role_columns: Mapping[str, str]
    constants: Mapping[str, float]
    missing: str
    binary_response: bool
    captured: Captured = field(default_factory=Captured)

    def __reduce__(self) -> tuple[Any, ...]:
        return Request, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    @functools.cached_property
    def parsed(self) -> dict[str, Formula]:
        """Part -> formula, for the parts that have their own."""
        parsed = {}
        not_in_dot = frozenset(self.role_columns.values())
        for part, text in self.formulas.items():
            if text is None and part != "mean":
                continue
            if not isinstance(text, str):
                raise InputError(f"A formula is text such as 'y ~ x', not {type(text).__name__}.")
            parsed[part] = formula = parse(text, self.columns, not_in_dot)
            if part == "mean":
                if formula.response is None:
                    raise InputError(f"The formula {text!r} needs a response, as in 'y ~ x'.")
                not_in_dot |= set(formula.response.columns.values())
            elif formula.response is not None:
                raise InputError(f"The {part} formula has no left side: write '~ x', not {text!r}.")
        return parsed

    @property
    def response(self) -> Expression:
        return self.parsed["mean"].response  # type: ignore[return-value]

    @functools.cached_property
    def factors(self) -> tuple[Expression, ...]:
        return tuple(dict.fromkeys(f for part in self.parsed.values() for f in part.expressions))

    @functools.cached_property
    def predictors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(c for factor in self.factors for c in factor.columns.values()))

    @functools.cached_property
    def categories(self) -> frozenset[str]:
        """The columns that a factor marks as categories, whatever their type."""
        return frozenset(column for factor in self.factors for column in factor.categories)

    def select(
        self,
        frame: pd.DataFrame,
        roles: Mapping[str, str],
        response: bool,
        arrays: Mapping[str, pd.Series],
    ) -> dict[str, pd.Series]:
        """Return the columns that are needed, from the frame or else from `arrays`."""
        needed = [*(self.response.columns.values() if response else ()), *self.predictors]
        extra = dict(arrays)
        if roles:
            present = column_names(frame)
            for name, value in self.constants.items():
                if name not in present and name in roles.values():
                    extra[name] = pd.Series(np.full(len(frame), value))
            require_role_columns(roles, {*present, *extra})
            needed += [name for name in roles.values() if name not in extra]
        return select_columns(frame, dict.fromkeys(needed)) | extra


class Blueprint:
    """Builds rows for a request from what was learnt: levels, knots, centres and column types.

    Parameters
    ----------
    request : Request
    learnt : mapping
        Plain values and arrays, as `learn` makes them.
    """

    def __init__(self, request: Request, learnt: State) -> None:
        self.request, self.learnt = request, learnt
        self.layouts = {
            part: Layout(formula, learnt["factors"]) for part, formula in request.parsed.items()
        }
        self.parts: dict[str, Terms] = {
            part: self.layouts.get(part, self.layouts["mean"]).terms for part in request.formulas
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Blueprint, (self.request, self.learnt)

    @classmethod
    def learn(
        cls, request: Request, columns: Columns, outcomes: Any = None, known: Any = None
    ) -> tuple[Self, dict[str, Any], Floats]:
        """Return the blueprint of some complete rows, their factors' values, and their response.

        `outcomes` are the two levels of a binary response, if an earlier fit has settled them.
        `known` is as for `learn_values`.
        """
        raw, memory = learn_values(request.response, columns, request.captured, known)
        outcomes = outcomes or binary_outcomes(raw, request.response.name, request.binary_response)
        y = response_numbers(raw, request.response.name, outcomes)
        values, states = {}, {}
        for factor in request.factors:
            values[factor.key], states[factor.key] = learn_factor(
                factor, columns, request.captured, known
            )
        learnt = {
            "response": {"memory": memory, "outcomes": outcomes},
            "factors": states,
            "types": {name: describe_type(columns[name]) for name in request.predictors},
            "levels": {
                name: as_labels(columns[name]).observed()
                for name in request.predictors
                if name in request.categories or kind_of(columns[name]) in ("labels", "flag")
            },
        }
        return cls(request, learnt), values, y

    @functools.cached_property
    def predictors(self) -> dict[str, Predictor]:
        levels = self.learnt["levels"]
        return {
            name: Predictor("category", tuple(levels[name]))
            if name in levels
            else Predictor(described["kind"])
            for name, described in self.learnt["types"].items()
        }

    @functools.cached_property
    def response(self) -> Response:
        expression, outcomes = self.request.response, self.learnt["response"]["outcomes"]
        sources = list(expression.columns.values())
        return Response(
            expression.name,
            sources[0] if len(sources) == 1 else None,
            _transform_of(expression, self.request.captured),
            outcomes[1] if outcomes else None,
        )

    def prepare(self, data: Any, *, roles: Collection[str] = (), response: bool = False) -> Rows:
        """Return the complete rows of any data, with the listed roles and perhaps the response."""
        frame = as_frame(data)
        wanted = {role: name for role, name in self.request.role_columns.items() if role in roles}
        columns, complete, _ = read_complete(self.request.select(frame, wanted, response, {}))
        try:
            return self.build(columns, frame.index, complete, wanted, response)
        except UnseenLevelError as error:
            if complete is not None:
                error.positions = np.flatnonzero(complete)[error.positions]
            raise

    def build(
        self,
        columns: dict[str, Column],
        index: pd.Index,
        complete: Booleans | None,
        roles: Mapping[str, str],
        response: bool,
    ) -> Rows:
        """Return rows from complete columns."""
        request, learnt = self.request, self.learnt
        for name, fitted in learnt["types"].items():
            columns[name] = conform(columns[name], fitted, name)
        if len(index) == 0 or (complete is not None and not complete.any()):
            values = {factor.key: np.empty(0) for factor in request.factors}
            columns |= {name: np.empty(0) for name in roles.values()}
            return self.assemble(
                values, np.empty(0) if response else None, columns, index, complete, roles
            )
        values = {
            factor.key: apply_factor(
                factor, columns, request.captured, learnt["factors"][factor.key]
            )
            for factor in request.factors
        }
        y = None
        if response:
            raw = evaluate(
                request.response, columns, request.captured, learnt["response"]["memory"]
            )
            y = response_numbers(raw, request.response.name, learnt["response"]["outcomes"])
        return self.assemble(values, y, columns, index, complete, roles)

    def assemble(
        self,
        values: Mapping[str, Any],
        y: Floats | None,
        columns: dict[str, Column],
        index: pd.Index,
        complete: Booleans | None,
        roles: Mapping[str, str],
    ) -> Rows:
        """Return rows from the values of the factors. Only `columns` may view the data."""
        n_rows = len(index) if complete is None else int(complete.sum())
        own = {part: layout.matrix(values, n_rows) for part, layout in self.layouts.items()}
        return Rows(
            {part: own.get(part, own["mean"]) for part in self.request.formulas},
            {
                part: sum((values[offset.key] for offset in formula.offsets), np.zeros(n_rows))
                for part, formula in self.request.parsed.items()
                if formula.offsets
            },
            {role: read_role(role, columns[name], name).copy() for role, name in roles.items()},
            y,
            index,
            complete,
            functools.partial(dict, columns),
        )


def binary_outcomes(values: Column, name: str, allowed: bool) -> tuple[Any, ...] | None:
    """Return (failure, success) for a response that is a flag or has two levels."""
    if not allowed or kind_of(values) not in ("flag", "labels"):
        return None
    labels = as_labels(values)
    levels = labels.levels if len(labels.levels) == 2 else labels.observed()
    if len(levels) != 2:
        raise InputError(
            f"A binary response needs two levels, but {name} has {len(levels)}: {quote(levels)}."
        )
    return levels


def response_numbers(values: Column, name: str, outcomes: Any) -> Floats:
    """Return a response as a new array of finite floats."""
    if outcomes:
        return as_labels(values).codes_among(outcomes, name).astype(np.float64)
    if kind_of(values) == "datetime":
        raise InputError(f"The response {name} holds dates. Subtract a date to get a duration.")
    if isinstance(values, Labels) and len(levels := values.observed()) == 2:
        raise InputError(
            f"The response {name} holds the labels {quote(levels)}, not numbers. "
            'For a two-level response, use glm with family="binomial".'
        )
    numbers = finite_numbers(values, name)
    if numbers.size != len(numbers):
        raise InputError(f"The response {name} must be a single column.")
    return numbers.flatten()


def _transform_of(expression: Expression, captured: Mapping[str, Any]) -> str | None:
    if expression.bare is not None:
        return None
    node = expression.tree
    while function_name(node) == "I" and len(node.args) == 1:
        node = node.args[0]
    if isinstance(node, ast.Name):
        return None
    name = function_name(node)
    if name not in _INVERTIBLE or len(node.args) != 1 or node.keywords:
        return "other"
    owner = getattr(node.func, "value", None)
    if name in captured if owner is None else captured.get(ast.unparse(owner), np) is not np:
        return "other"
    column = next(iter(expression.columns))
    argument = ast.unparse(node.args[0])
    if name == "log" and argument in (f"{column} + 1", f"1 + {column}"):
        return "log1p"
    return name if argument == column else "other"
