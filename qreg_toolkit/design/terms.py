"""The columns of a design matrix: their order, coding and names as in patsy, and their values."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from patsy import Term as PatsyTerm
from patsy.redundancy import pick_contrasts_for_term

from ..arguments import Floats
from ..errors import InputError
from ..parallel import parallel_map
from . import smooth
from .expressions import Expression
from .limits import MAX_CROSSED_CATEGORIES, check_memory, check_term_width
from .smooth import Smooth
from .splines import State
from .syntax import Formula, Term

_THREADED_CELLS = 1 << 19


@dataclass(frozen=True, eq=False)
class Terms:
    """What the columns of one design matrix are.

    Attributes
    ----------
    names : tuple of str
        The name of each column, as statsmodels spells it.
    slices : mapping
        Term name -> its columns.
    has_intercept : bool
    predictors : tuple of str
        The source columns of the right side.
    smooths : tuple of Smooth
    curved : bool
        Whether a numeric factor has several columns, as a spline or polynomial does.
    """

    names: tuple[str, ...]
    slices: Mapping[str, slice]
    has_intercept: bool
    predictors: tuple[str, ...]
    smooths: tuple[Smooth, ...] = ()
    curved: bool = False

    @property
    def labels(self) -> pd.Index:
        """The names, as an index of its own."""
        return text_index(self.names)

    @property
    def basis_names(self) -> list[str]:
        """The columns of the penalised curves, whose coefficients mean nothing one by one."""
        return [name for smooth in self.smooths for name in self.names[smooth.slice]]


def text_index(names: tuple[str, ...]) -> pd.Index:
    """Return a new index of these names, which shares no memory with any other."""
    return _built_index(names).copy(deep=True)


@functools.lru_cache(maxsize=32)
def _built_index(names: tuple[str, ...]) -> pd.Index:
    # Building an index of text takes as long as solving a small problem.
    return pd.Index(names)


class _Coded(NamedTuple):
    """A factor within a term. Unless `full`, it leaves out what other terms already span."""

    factor: Expression
    state: State
    full: bool

    @property
    def width(self) -> int:
        if "contrasts" in self.state:
            return len(self.state["contrasts"][self.full][1])
        size = len(self.state["levels"]) if "levels" in self.state else self.state["width"]
        return size - (not self.full)

    def names(self, name: str) -> list[str]:
        if "contrasts" in self.state:
            return [name + suffix for suffix in self.state["contrasts"][self.full][1]]
        if "levels" in self.state:
            levels, reference = self.state["levels"], self.state["reference"]
            if self.full:
                return [f"{name}[{level}]" for level in levels]
            return [f"{name}[T.{level}]" for j, level in enumerate(levels) if j != reference]
        if self.state["width"] == 1:
            return [name]
        return [f"{name}[{j}]" for j in range(not self.full, self.state["width"])]

    def column(self, values: Any, j: int) -> Any:
        if "contrasts" in self.state:
            return self.state["contrasts"][self.full][0][values, j]
        if "levels" in self.state:
            return values == j + (not self.full and j >= self.state["reference"])
        return values if values.ndim == 1 else values[:, j + (not self.full)]


@functools.lru_cache(maxsize=64)
def _choose_codings(
    terms: tuple[Term, ...], categorical: frozenset[Expression], spanning: frozenset[Expression]
) -> dict[Term, list[dict[Expression, bool]]]:
    """Return the terms in patsy's order, each with its pieces: factor -> whether it is full."""
    buckets: dict[frozenset[Expression], list[Term]] = {frozenset(): []}
    for term in terms:
        buckets.setdefault(frozenset(term) - categorical, []).append(term)
    codings: dict[Term, Any] = dict.fromkeys(
        term for bucket in buckets.values() for term in sorted(bucket, key=len)
    )
    spanned: dict[frozenset[Expression], set[Any]] = {}
    for term in sorted(codings, key=len):
        numeric = frozenset(term) - categorical - spanning
        if len(term) - len(numeric) > MAX_CROSSED_CATEGORIES:
            raise InputError(
                f"The term {_term_name(term)} crosses more than {MAX_CROSSED_CATEGORIES} "
                "categorical columns, which is the limit."
            )
        pieces = pick_contrasts_for_term(
            PatsyTerm(term), numeric, spanned.setdefault(numeric, set())
        )
        codings[term] = [
            {factor: piece.get(factor, True) for factor in term if factor in {*numeric, *piece}}
            for piece in pieces
        ]
    return codings


def _term_name(term: Term) -> str:
    return ":".join(factor.name for factor in term) or "Intercept"


class Layout:
    """Builds the design matrix of one formula from the values of its factors."""

    def __init__(self, formula: Formula, states: Mapping[str, State]) -> None:
        categorical = frozenset(f for f in formula.expressions if "levels" in states[f.key])
        spanning = frozenset(f for f in formula.expressions if states[f.key].get("spans_constant"))
        # A column that is named like the intercept or like another term keeps its backticks.
        taken = Counter(["Intercept", *(factor.name for factor in formula.expressions)])
        shown = {f: f.key if f.bare and taken[f.name] > 1 else f.name for f in formula.expressions}
        # Each matrix column is a product of one column from each of some factors.
        self.products: list[tuple[tuple[_Coded, int], ...]] = []
        names: list[str] = []
        slices: dict[str, slice] = {}
        smooths: list[Smooth] = []
        for term, pieces in _choose_codings(formula.terms, categorical, spanning).items():
            start, name = len(names), ":".join(shown[factor] for factor in term) or "Intercept"
            coded = [[_Coded(f, states[f.key], full) for f, full in p.items()] for p in pieces]
            check_term_width(name, sum(math.prod(c.width for c in piece) for piece in coded))
            for piece in coded:
                labels = [c.names(shown[c.factor]) for c in piece]
                # As in R, the first factor varies fastest.
                for backwards in itertools.product(*(range(c.width) for c in reversed(piece))):
                    picks = backwards[::-1]
                    self.products.append(tuple(zip(piece, picks, strict=True)))
                    parts = [label[j] for label, j in zip(labels, picks, strict=True)]
                    names.append(":".join(parts) or "Intercept")
            slices[name] = slice(start, len(names))
            if term and term[0].head == "s":
                # Calls are numbered from the inside out, so s() itself has the last memory.
                memory = states[term[0].key]["memory"]
                for curve in smooth.describe(term[0], memory[max(memory, key=int)], start):
                    width = curve.slice.stop - curve.slice.start
                    names[curve.slice] = [f"{curve.name}[{j}]" for j in range(width)]
                    smooths.append(curve)
        sources = dict.fromkeys(c for f in formula.expressions for c in f.columns.values())
        curved = any(states[f.key].get("width", 1) > 1 for f in formula.expressions)
        self.terms = Terms(
            tuple(names), slices, () in formula.terms, tuple(sources), tuple(smooths), curved
        )
        self.widest = max(slices, key=lambda name: slices[name].stop - slices[name].start)

    def matrix(self, values: Mapping[str, Any], n_rows: int) -> Floats:
        """Return the column-major design, given each factor's numbers or level codes."""
        check_memory(n_rows, len(self.products), self.widest)
        matrix = np.empty((n_rows, len(self.products)), order="F")

        def fill(position: int) -> None:
            columns = [c.column(values[c.factor.key], j) for c, j in self.products[position]]
            matrix[:, position] = columns[0] if columns else 1.0
            if len(columns) > 1:
                with np.errstate(over="ignore", invalid="ignore"):
                    for column in columns[1:]:
                        matrix[:, position] *= column
                if not np.isfinite(matrix[:, position]).all():
                    raise InputError(f"{self.terms.names[position]} overflows. Rescale it.")

        if matrix.size > _THREADED_CELLS:
            parallel_map(fill, range(len(self.products)))
        elif n_rows:
            for position in range(len(self.products)):
                fill(position)
        return matrix

    def copied_columns(self) -> dict[str, int]:
        """Return source column -> matrix column, for those that are in the matrix unchanged."""
        return {
            product[0][0].factor.bare: position
            for position, product in enumerate(self.products)
            if len(product) == 1 and product[0][0].factor.bare and "width" in product[0][0].state
        }
