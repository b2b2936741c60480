"""One Python expression of a formula, such as ``log(x)``, analysed and compiled."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from ..errors import InputError

# Column names reach Python as such placeholders, so any name works and none hides a function.
PLACEHOLDER = re.compile(r"\b_column\d+_\b")
STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
CATEGORY_MARKERS = frozenset({"C", "factor"})

# Calls whose value is kept from the fitted rows, as in I(x - x.mean()).
_SUMMARIES = frozenset(
    prefix + name
    for prefix in ("", "nan")
    for name in "mean average median std sd var min max ptp sum len quantile percentile".split()  # noqa: SIM905
)
_MISSING_TESTS = frozenset({"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num"})
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True)
class Expression:
    """A factor of a term, an offset or a response. Two are equal if they compute the same.

    Attributes
    ----------
    key : str
        The source with every column in backticks.
    name : str
        The source as statsmodels would spell it.
    columns : mapping
        Placeholder -> column, in order of appearance.
    bare : str or None
        The column, if the expression is nothing more.
    head : str or None
        The name of the outermost function.
    categories : tuple of str
        Columns that are given directly to ``C()`` or to ``by=``.
    names, called : tuple of str
        Names that are not columns, and those of them that are called.
    row_wise : bool
        Whether the syntax alone shows that a row's value depends on no other row.
    """

    key: str
    name: str = field(compare=False)
    columns: Mapping[str, str] = field(compare=False)
    bare: str | None = field(default=None, compare=False)
    tree: Any = field(default=None, compare=False)
    code: CodeType | None = field(default=None, compare=False)
    head: str | None = field(default=None, compare=False)
    categories: tuple[str, ...] = field(default=(), compare=False)
    names: tuple[str, ...] = field(default=(), compare=False)
    called: tuple[str, ...] = field(default=(), compare=False)
    row_wise: bool = field(default=True, compare=False)

    @property
    def marked_column(self) -> str | None:
        """The column, if the expression is ``C(column, ...)``."""
        if self.head not in CATEGORY_MARKERS or not self.tree.args:
            return None
        return self.columns.get(getattr(self.tree.args[0], "id", ""))

    def keyword_column(self, keyword: str) -> str | None:
        """Return the column given as this keyword of the outermost call, perhaps in ``C()``."""
        for given in self.tree.keywords:
            if given.arg == keyword:
                inner = given.value
                if function_name(inner) in CATEGORY_MARKERS and inner.args:
                    inner = inner.args[0]
                return self.columns.get(getattr(inner, "id", ""))
        return None


def column_expression(column: str, name: str | None = None) -> Expression:
    return Expression(f"`{column}`", name or column, {"_column0_": column}, bare=column)


def function_name(node: ast.AST) -> str | None:
    """Return the last name of the function that a node calls, if it is a call."""
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "id", None) or getattr(node.func, "attr", None)


def compile_expression(
    source: str, columns: Mapping[str, str], spellings: Mapping[str, str]
) -> Expression:
    """Compile `source`, whose placeholders stand for `columns` and were typed as `spellings`."""
    name = PLACEHOLDER.sub(lambda found: spellings.get(found[0], found[0]), source)
    if source in columns:
        return column_expression(columns[source], None if name[0] == "`" else name)
    used = {found: columns[found] for found in PLACEHOLDER.findall(source) if found in columns}
    try:
        tree = ast.parse(source, mode="eval").body
        logical = _RowLogic().visit(ast.parse(_with_weak_logic(source), mode="eval"))
        rewritten = _Rewriter().visit(logical)
        code = compile(ast.fix_missing_locations(rewritten), "<formula>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read the term {name!r}. Join terms with +, and put a column name that has "
            "spaces or symbols in backticks, as in `my col`."
        ) from None
    nodes = list(ast.walk(tree))
    _refuse_unsupported(nodes, name)
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    variables = [node for node in nodes if isinstance(node, ast.Name)]
    bound |= {node.id for node in variables if isinstance(node.ctx, ast.Store)}
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    marked = [c.args[0] for c in calls if c.args and function_name(c) in CATEGORY_MARKERS]
    marked += [k.value for c in calls for k in c.keywords if k.arg == "by"]
    return Expression(
        key=PLACEHOLDER.sub(lambda found: f"`{used.get(found[0])}`", source),
        name=name,
        columns=used,
        tree=tree,
        code=code,
        head=getattr(getattr(tree, "func", None), "id", None),
        categories=tuple(used[n.id] for n in marked if isinstance(n, ast.Name) and n.id in used),
        names=tuple(dict.fromkeys(n.id for n in variables if n.id not in bound | used.keys())),
        called=tuple(call.func.id for call in calls if isinstance(call.func, ast.Name)),
        row_wise=all(map(_is_row_wise, nodes)),
    )


def _with_weak_logic(source: str) -> str:
    """Make & and | bind as in R. Python would read ``x > 1 & flag`` as ``x > (1 & flag)``."""
    words = {"&": " and ", "|": " or "}
    return re.sub(rf"{STRING}|[&|]", lambda found: words.get(found[0], found[0]), source)


def _refuse_unsupported(nodes: list[ast.AST], name: str) -> None:
    if isinstance(nodes[0], ast.BinOp) and isinstance(nodes[0].op, ast.BitOr):
        raise InputError(
            f"Random effects such as ({name}) are not supported. Add the group as a term, or "
            "pass groups= for clustered errors. For a logical or, write I(a | b)."
        )
    for position, node in enumerate(nodes):
        function = function_name(node)
        if function in _MISSING_TESTS:
            raise InputError(
                f"{name} cannot work, because rows with missing values are dropped before terms "
                "are computed. Add it to the data as a column."
            )
        if position and function in ("s", "offset") and isinstance(node.func, ast.Name):  # type: ignore[attr-defined]
            raise InputError(f"{function}(...) must be a term of its own, not a part of {name}.")


def _is_row_wise(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        from_numpy = getattr(node.value, "id", None) == "np"
        function = vars(np).get(node.attr)
        return from_numpy and isinstance(function, np.ufunc) and function.signature is None
    return not isinstance(node, (ast.Subscript, ast.MatMult, ast.Starred, *_SCOPES))


class _RowLogic(ast.NodeTransformer):
    """Makes ``and`` and ``or`` work row by row, keeping their weak binding."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return functools.reduce(lambda left, right: ast.BinOp(left, operator, right), node.values)


class _Rewriter(ast.NodeTransformer):
    """Sends calls through ``_call_``, which gives each its own memory, and makes flags add up."""

    def __init__(self) -> None:
        self.n_calls = 0

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, _SCOPES) else super().visit(node)

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        self.n_calls += 1
        summary = name if (name := function_name(node)) in _SUMMARIES else ""
        first = [ast.Constant(str(self.n_calls)), ast.Constant(summary), node.func]
        return ast.Call(ast.Name("_call_", ast.Load()), first + node.args, node.keywords)

    def visit_BinOp(self, node: ast.BinOp) -> ast.BinOp:
        is_power = isinstance(node.op, ast.Pow)
        of_constant = is_power and not any(isinstance(n, ast.Name) for n in ast.walk(node.left))
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub):
            # NumPy's True + True is True.
            node.left = ast.Call(ast.Name("_countable_", ast.Load()), [node.left], [])
        elif of_constant:
            # Python would work for hours on the whole number 9**9**9.
            node.left = ast.BinOp(node.left, ast.Mult(), ast.Constant(1.0))
        return node
