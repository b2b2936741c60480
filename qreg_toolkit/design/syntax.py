"""The text of a formula, in R's spelling or statsmodels', as a response, terms and offsets."""

from __future__ import annotations

import ast
import functools
import itertools
import re
import tokenize
import warnings
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from patsy import PatsyError
from patsy.parse_formula import parse_formula

from ..errors import InputError
from .expressions import (
    CATEGORY_MARKERS,
    STRING,
    Expression,
    column_expression,
    compile_expression,
    function_name,
)
from .frames import no_such_column

MAX_TERMS = 50_000

Term: TypeAlias = tuple[Expression, ...]  # The intercept is the empty term.
_TermSet: TypeAlias = dict[frozenset[Expression], Term]

_TOKEN = re.compile(
    rf"""
      `(?P<ticked>[^`]*)`
    | Q\(\s*(?P<quoted>{STRING})\s*\)
    | (?P<string>{STRING})
    | (?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?!\w))
    | (?P<attribute>(?<=[)\]`"'])(?:\.\w+)+)
    | (?P<name>[\w\u0300-\u1dff]+(?:\.[\w\u0300-\u1dff]*)*)
    | (?P<other>[.^~\#`]|\s+)
    """,
    re.VERBOSE,
)
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")
_R_NAMES = {"as.factor": "factor", "as.numeric": "as_numeric", "TRUE": "True", "FALSE": "False"}
_DOT = "_dot_"


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `mentioned` has every column that it names, even one that it removes."""

    response: Expression | None
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]
    mentioned: tuple[str, ...]

    @functools.cached_property
    def expressions(self) -> tuple[Expression, ...]:
        """The distinct expressions of the right side."""
        return tuple(dict.fromkeys(itertools.chain(*self.terms, self.offsets)))


@functools.lru_cache(maxsize=64)
def parse(text: str, columns: tuple[str, ...], not_in_dot: frozenset[str]) -> Formula:
    """Parse a formula over these columns. ``.`` leaves out the response and `not_in_dot`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)
            return _Parser(text, columns, not_in_dot).formula()
    except PatsyError as error:
        reason = re.sub(r"_column\d+_", "a column", error.message)
    except (tokenize.TokenError, SyntaxError, AssertionError, UnicodeError):
        reason = "its brackets or quotes do not match, or it has a stray symbol"
    except RecursionError:
        reason = "it is nested too deeply"
    raise InputError(f"Cannot read the formula {text[:200]!r}: {reason}.")


class _Parser:
    def __init__(self, text: str, columns: tuple[str, ...], not_in_dot: frozenset[str]) -> None:
        self.text = text
        self.available = dict.fromkeys(columns)
        self.not_in_dot = set(not_in_dot)
        self.placeholders: dict[str, str] = {}
        self.columns: dict[str, str] = {}
        self.spellings: dict[str, str] = {}
        self.tildes: list[int] = []

    def formula(self) -> Formula:
        rewritten = _TOKEN.sub(self.rewrite, self.text)
        if len(self.tildes) != 1:
            raise InputError(
                f"A formula has one ~, as in 'y ~ x', but {self.text!r} has {len(self.tildes)}."
            )
        left, right = (side.strip() for side in rewritten.split("\0", 1))
        response = self.response(left) if left else None
        if not right:
            raise InputError(f"Nothing follows the ~ in {self.text!r}. For a constant, write ~ 1.")
        found, intercept = self.evaluate(parse_formula(right).args[0])
        for term in found.values():
            if len(term) > 1 and (alone := [f for f in term if f.head in ("s", "offset")]):
                hint = " For a curve in each group, write s(x, by=g)." * (alone[0].head == "s")
                raise InputError(f"{alone[0].name} cannot be part of an interaction.{hint}")
        if response is not None and frozenset([response]) in found:
            raise InputError(f"{response.name} is on both sides of the formula.")
        terms = [term for term in found.values() if term[0].head != "offset"]
        offsets = tuple(term[0] for term in found.values() if term[0].head == "offset")
        terms = [()] * (intercept is not False) + _group_levels(terms) + terms
        if not terms:
            raise InputError(f"The formula {self.text!r} has no terms and no intercept.")
        return Formula(response, tuple(terms), offsets, tuple(self.placeholders))

    def rewrite(self, token: re.Match[str]) -> str:
        """Return a token as Python and patsy can read it."""
        typed, kind = token[0], token.lastgroup
        if kind in ("ticked", "quoted"):
            column = token["ticked"] if kind == "ticked" else ast.literal_eval(token["quoted"])
            if column not in self.available:
                raise no_such_column(column, self.available)
            return self.placeholder(column, typed)
        if kind == "name":
            return self.rewrite_name(typed, bool(_CALL_OR_KEYWORD.match(self.text, token.end())))
        # patsy would silently drop all that follows an unclosed triple quote.
        if kind == "string" and self.text.rfind(3 * typed[0]) in (token.start(), token.start() + 1):
            raise SyntaxError
        if kind != "other":
            return typed
        if typed in "#`":
            raise InputError(
                f"The formula {self.text!r} has a stray {typed}. Put a column name that has "
                "symbols between two backticks."
            )
        # After an operator or an opening bracket, ~ is Python's "not".
        if typed == "~" and not self.text[: token.start()].rstrip().endswith(tuple("(&|,=*")):
            self.tildes.append(token.start())
            return "\0"
        return {".": f" {_DOT} ", "^": "**", "~": "~"}.get(typed, " ")

    def rewrite_name(self, typed: str, is_function: bool) -> str:
        pieces = typed.split(".")
        # The longest start of Sepal.Length.mean that is a column.
        for count in range(len(pieces) - is_function, 0, -1):
            column = ".".join(pieces[:count])
            if column in self.available and (count == len(pieces) or column not in ("np", "pd")):
                return self.placeholder(column, column) + typed[len(column) :]
        return _R_NAMES.get(typed, typed)

    def placeholder(self, column: str, typed: str) -> str:
        name = self.placeholders.setdefault(column, f"_column{len(self.placeholders)}_")
        self.columns[name] = column
        self.spellings.setdefault(name, typed)
        return name

    def expression(self, source: str) -> Expression:
        try:
            expression = compile_expression(source, self.columns, self.spellings)
        except InputError:
            for column in self.available:
                if not column.isidentifier() and re.search(
                    rf"(?<![`\w]){re.escape(column)}(?![`\w])", self.text
                ):
                    self.refuse_unquoted(column)
            raise
        if not expression.columns:
            raise self.no_column_in(expression)
        return expression

    def refuse_unquoted(self, column: str) -> None:
        if any(map(str.isalpha, column)):
            raise InputError(f"Put the column name {column!r} in backticks: `{column}`.") from None

    def no_column_in(self, expression: Expression) -> InputError:
        for column in self.available:
            if expression.name in column and not column.isidentifier() and column in self.text:
                self.refuse_unquoted(column)
        node = expression.tree
        while isinstance(node, ast.Call) and node.args:
            node = node.args[0]
        while isinstance(node, ast.BinOp):
            node = node.right if isinstance(node.left, ast.Constant) else node.left
        name = ast.unparse(node).replace(_DOT, ".")
        return no_such_column(name, self.available)

    def response(self, source: str) -> Expression:
        expression = self.expression(source)
        tree = expression.tree
        if isinstance(getattr(tree, "op", None), ast.Add) or function_name(tree) == "cbind":
            raise InputError(
                f"The left side must be one response, not {expression.name}. For a sum, write "
                "I(a + b). For binomial counts, give the successes and pass trials=."
            )
        if expression.head in ("s", "offset"):
            raise InputError(f"{expression.name} belongs on the right side of the formula.")
        self.not_in_dot.update(expression.columns.values())
        return expression

    def evaluate(self, node: Any) -> tuple[_TermSet, bool | None]:
        """Return a node's terms, and whether it adds or removes the intercept.

        patsy's own evaluator recurses once for each term and has no limit on size.
        """
        signed = []
        while node.type in ("+", "-") and len(node.args) == 2:
            signed.append((node.type == "+", node.args[1]))
            node = node.args[0]
        if not signed:
            return self.evaluate_operand(node)
        terms: _TermSet = {}
        intercept = None
        for adds, operand in [(True, node), *reversed(signed)]:
            found, sets_intercept = self.evaluate(operand)
            if sets_intercept is not None:
                intercept = sets_intercept == adds
            if adds:
                _merge(terms, found)
            else:
                terms = {key: term for key, term in terms.items() if key not in found}
        return terms, intercept

    def evaluate_operand(self, node: Any) -> tuple[_TermSet, bool | None]:
        if node.type in ("ZERO", "ONE"):
            return {}, node.type == "ONE"
        if node.type == "NUMBER":
            if node.token.extra in self.available:
                raise InputError(f"Put the column name in backticks: `{node.token.extra}`.")
            raise InputError(
                f"The number {node.token.extra} is not a term. Arithmetic goes inside I(), "
                "as in I(2 * x)."
            )
        if node.type == "PYTHON_EXPR":
            return {frozenset([factor]): (factor,) for factor in self.atoms(node.token.extra)}, None
        if node.type == "~":
            raise InputError(f"The formula {self.text!r} has more than one ~.")
        if len(node.args) == 1:
            terms, intercept = self.evaluate(node.args[0])
            if node.type == "-" and (terms or intercept is None):
                raise InputError("A term cannot start with a minus sign. Write I(-x).")
            return terms, intercept if node.type == "+" else not intercept
        left = self.interactable(node.args[0])
        if node.type == "**":
            return self.power(left, node.args[1]), None
        right = self.interactable(node.args[1])
        if len(left) == 1 and left.keys() == right.keys():
            raise _collapses(left, "2")
        if node.type == "/":
            nest = tuple(dict.fromkeys(itertools.chain(*left.values())))
            return _merge(left, _interact({frozenset(nest): nest}, right)), None
        crossed = _interact(left, right)
        return (crossed if node.type == ":" else _merge(_merge(left, right), crossed)), None

    def atoms(self, source: str) -> list[Expression]:
        if source != _DOT:
            return [self.expression(source)]
        others = [column for column in self.available if column not in self.not_in_dot]
        for column in others:
            self.placeholder(column, f"`{column}`")
        return [column_expression(column) for column in others]

    def interactable(self, node: Any) -> _TermSet:
        terms, intercept = self.evaluate(node)
        if intercept is not None:
            raise InputError(
                "0 and 1 cannot be part of an interaction. Arithmetic goes inside I(), "
                "as in I(1 / x)."
            )
        return terms

    def power(self, base: _TermSet, exponent: Any) -> _TermSet:
        typed = exponent.token.extra if exponent.type in ("ONE", "NUMBER") else "p"
        if len(base) == 1:
            raise _collapses(base, typed)
        if not typed.isdecimal() or not 0 < float(typed) < 1e6:
            raise InputError(
                "(a + b)**n, the interactions of up to n terms, needs a positive whole number. "
                "Arithmetic goes inside I()."
            )
        terms = dict(base)
        for _ in range(1, min(int(typed), len(base))):
            _merge(terms, _interact(base, terms))
        return terms


def _collapses(base: _TermSet, exponent: str) -> InputError:
    name = ":".join(factor.name for factor in next(iter(base.values())))
    return InputError(
        f"In a formula, {name} crossed with itself is just {name}. "
        f"For a power, write I({name}**{exponent})."
    )


def _merge(terms: _TermSet, others: _TermSet) -> _TermSet:
    for key, term in others.items():
        terms.setdefault(key, term)
    return terms


def _interact(left: _TermSet, right: _TermSet) -> _TermSet:
    if len(left) * len(right) > MAX_TERMS:
        raise InputError(f"The formula's interactions expand to more than {MAX_TERMS:,} terms.")
    crossed: _TermSet = {}
    for first, second in itertools.product(left, right):
        crossed.setdefault(first | second, tuple(dict.fromkeys(left[first] + right[second])))
    return crossed


def _group_levels(terms: list[Term]) -> list[Term]:
    """Return the main effect of each ``by=`` column that has none, as each curve is centred."""
    alone = [term[0] for term in terms if len(term) == 1]
    present = {factor.bare for factor in alone}
    present.update(*(factor.categories for factor in alone if factor.head in CATEGORY_MARKERS))
    added: list[Term] = []
    for factor in alone:
        if factor.head == "s" and any(given.arg == "by" for given in factor.tree.keywords):
            group = factor.keyword_column("by")
            if group is None:
                raise InputError(f"In {factor.name}, by= must name a column, without quotes.")
            if group not in present:
                present.add(group)
                marked = compile_expression("C(_column0_)", {"_column0_": group}, {})
                added.append((replace(marked, name=group),))
    return added
