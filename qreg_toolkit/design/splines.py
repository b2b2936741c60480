"""Regression splines: ``bs``, ``ns``, ``cr``, ``cc`` and ``te``.

Each basis is learnt as B-splines times a matrix, so that one function evaluates them all and
continues them as straight lines beyond their bounds.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from ..arguments import Floats, Integers, check_count
from ..compiled import kernel
from ..errors import InputError
from ..parallel import parallel_map, row_slices
from .columns import as_numbers, finite_numbers
from .limits import MAX_BASIS_COLUMNS, check_memory, check_term_width
from .values import Values, between

State: TypeAlias = dict[str, Any]

_BLOCK_ROWS = 1 << 13


def finite_vector(x: Any) -> Floats:
    values = finite_numbers(x, "its argument")
    if values.ndim != 1:
        raise InputError("it takes one column.")
    return values


def check_size(value: Any, name: str, n_rows: int, least: int = 1) -> int:
    """Return the size of a basis, if it is a whole number within the limits."""
    whole = isinstance(value, float) and value.is_integer()
    size = check_count(int(value) if whole else value, name, least=least, most=MAX_BASIS_COLUMNS)
    check_memory(n_rows, size, "this one")
    return size


def spline_state(knots: Floats, degree: int, matrix: Floats, cyclic: bool = False) -> State:
    return {"knots": knots, "degree": degree, "matrix": matrix, "cyclic": cyclic}


def bounds(state: State) -> tuple[float, float]:
    return float(state["knots"][state["degree"]]), float(state["knots"][-state["degree"] - 1])


def evaluate(state: State, x: Floats) -> Floats:
    """Return the basis at `x`, as a column-major matrix."""
    columns = np.array(state["matrix"].T, np.float64, order="C")
    basis = np.empty((len(columns), len(x)))
    parallel_map(
        lambda rows: _combine(columns, *_b_splines(state, x[rows]), basis, rows.start),
        row_slices(len(x), _BLOCK_ROWS),
    )
    return basis.T


def column_sums(state: State, x: Floats) -> Floats:
    """Return the sum of each column of the basis at `x`, without forming it."""

    def sums(rows: slice) -> Floats:
        first, heights = _b_splines(state, x[rows])
        size = len(state["matrix"])
        return np.sum([np.bincount(first + j, h, size) for j, h in enumerate(heights)], axis=0)

    return np.sum(parallel_map(sums, row_slices(len(x), _BLOCK_ROWS)), axis=0) @ state["matrix"]


def _b_splines(state: State, x: Floats) -> tuple[Integers, Floats]:
    """Return the first B-spline that covers each x, and the heights of the degree + 1 that do."""
    if state["cyclic"]:
        lower, upper = bounds(state)
        x = lower + (x - lower) % (upper - lower)
    first, heights = np.zeros(len(x), np.int64), np.zeros((state["degree"] + 1, len(x)))
    _cox_de_boor(np.array(state["knots"], np.float64), np.array(x, np.float64), first, heights)
    return first, heights


@kernel
def _cox_de_boor(knots: Floats, x: Floats, first: Integers, heights: Floats) -> None:
    degree = len(heights) - 1
    lower, upper = knots[degree], knots[-degree - 1]
    # A bisection of all rows at once has no branch to mispredict.
    count = len(knots) - 2 * degree - 1
    while count > 1:
        half = count // 2
        for i in range(len(x)):
            first[i] += half * (knots[np.uint64(first[i] + degree + half)] <= x[i])
        count -= half
    for i in range(len(x)):
        heights[0, i] = 1.0
    for order in range(1, degree + 1):
        # The last step is linear in x, and stretched by the degree it gives the tangent beyond.
        stretch = degree if order == degree else 0
        for j in range(order - 1, -1, -1):
            starts, ends = knots[degree + j + 1 - order :], knots[degree + j + 1 :]
            own, next_one = heights[j], heights[j + 1]
            for i in range(len(x)):
                start, end = starts[np.uint64(first[i])], ends[np.uint64(first[i])]
                inside = min(max(x[i], lower), upper)
                share = (inside - start + stretch * (x[i] - inside)) / (end - start)
                next_one[i] += own[i] * share
                own[i] *= 1 - share


@kernel
def _combine(columns: Floats, first: Integers, heights: Floats, basis: Floats, start: int) -> None:
    for column in range(len(columns)):
        out = basis[column, start:]
        for i in range(len(first)):
            out[i] = 0.0
        for j in range(len(heights)):
            coefficients, height = columns[column, j:], heights[j]
            for i in range(len(first)):
                out[i] += coefficients[np.uint64(first[i])] * height[i]


def apply(state: State, x: Any, *_: Any, **__: Any) -> Floats:
    return evaluate(state, finite_vector(x))


def _breaks(values: Values, n_inner: int | None, knots: Any, lower: Any, upper: Any) -> Floats:
    """Return the bounds with the inner knots between them: those given, or else quantiles."""
    least, most = values.range()
    lower = least if lower is None else float(as_numbers(lower))
    upper = most if upper is None else float(as_numbers(upper))
    if not -np.inf < lower < upper < np.inf:
        raise InputError("a spline needs at least two distinct values between its bounds.")
    if knots is None:
        if n_inner is None:
            raise InputError("give df= or knots=.")
        levels = np.linspace(0, 1, n_inner + 2)[1:-1]
        inner = values.quantile(levels, lower, upper)
        if n_inner and (inner[0] == lower or inner[-1] == upper or (np.diff(inner) == 0).any()):
            # Heavy ties would stack knots, which breaks the curve or empties a column.
            inside = between(values.distinct(), lower, upper)
            inner = np.quantile(np.unique(np.r_[lower, inside, upper]), levels)
    else:
        inner = np.sort(as_numbers(knots).ravel())
        check_size(len(inner), "the number of knots", len(values), least=0)
        if n_inner is not None and n_inner != len(inner):
            raise InputError(f"df implies {n_inner} inner knots, but {len(inner)} were given.")
        if not ((lower < inner) & (inner < upper)).all():
            raise InputError(
                f"knots must lie strictly between the bounds, {lower:g} and {upper:g}. "
                "Widen them with lower_bound= and upper_bound=."
            )
    return np.r_[lower, inner, upper]


def _clamped(breaks: Floats, degree: int) -> Floats:
    return np.r_[[breaks[0]] * degree, breaks, [breaks[-1]] * degree]


def _inner_count(df: Any, without_knots: int, n_rows: int) -> int | None:
    if df is None:
        return None
    return check_size(df, "df", n_rows, least=max(1, without_knots)) - without_knots


def _null_space(constraints: Floats) -> Floats:
    return np.linalg.qr(constraints.T, mode="complete")[0][:, len(constraints) :]


def learn_bs(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
) -> State:
    """B-splines, as in patsy and R."""
    values = Values.of(x, finite_vector)
    degree = check_size(degree, "degree", len(values), least=0)
    n_inner = _inner_count(df, degree + bool(include_intercept), len(values))
    if df is None and knots is None:
        n_inner = 0
    breaks = _breaks(values, n_inner, knots, lower_bound, upper_bound)
    matrix = np.eye(len(breaks) + degree - 1)[:, 0 if include_intercept else 1 :]
    return spline_state(_clamped(breaks, degree), degree, matrix)


def learn_ns(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
) -> State:
    """Natural cubic splines without the constant, as in R."""
    from scipy.interpolate import BSpline

    values = Values.of(x, finite_vector)
    n_inner = 0 if df is None and knots is None else _inner_count(df, 1, len(values))
    breaks = _breaks(values, n_inner, knots, lower_bound, upper_bound)
    all_knots, matrix = _clamped(breaks, 3), np.eye(len(breaks) + 2)[:, 1:]
    curvature_at_bounds = BSpline(all_knots, matrix, 3)(breaks[[0, -1]], nu=2)
    return spline_state(all_knots, 3, matrix @ _null_space(curvature_at_bounds))


def _learn_cardinal(
    cyclic: bool,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    constraints: Any = None,
) -> State:
    """Cubic splines whose coefficients are the curve's values at the knots, as in patsy."""
    from scipy.interpolate import make_interp_spline

    values = Values.of(x, finite_vector)
    n_constraints = 0 if constraints is None else len(np.atleast_2d(constraints))
    n_inner = _inner_count(df, 2 - cyclic - n_constraints, len(values))
    spread = Values(values.distinct()) if knots is None and n_inner else values
    breaks = _breaks(spread, n_inner, knots, lower_bound, upper_bound)
    heights = np.eye(len(breaks) - cyclic)[np.arange(len(breaks)) % (len(breaks) - cyclic)]
    spline = make_interp_spline(breaks, heights, bc_type="periodic" if cyclic else "natural")
    state = spline_state(spline.t, 3, spline.c, cyclic)
    if constraints is not None:
        sums = values.map(lambda some: column_sums(state, some))
        state["matrix"] = spline.c @ _constrained(constraints, np.sum(sums, axis=0) / len(values))
    return state


def learn_cr(*args: Any, **options: Any) -> State:
    return _learn_cardinal(False, *args, **options)


def learn_cc(*args: Any, **options: Any) -> State:
    return _learn_cardinal(True, *args, **options)


def _constrained(constraints: Any, means: Floats) -> Floats:
    centred = isinstance(constraints, str) and constraints == "center"
    return _null_space(np.atleast_2d(means if centred else as_numbers(constraints)))


def learn_te(*bases: Any, constraints: Any = None) -> State:
    """The tensor product of several bases, as in patsy."""
    if constraints is None:
        return {}
    return {"matrix": _constrained(constraints, apply_te({}, *bases).mean(axis=0))}


def apply_te(state: State, *bases: Any, **_: Any) -> Floats:
    product = np.ones((len(bases[0]), 1))
    for basis in bases:
        columns = as_numbers(basis).reshape(len(product), -1)
        check_term_width("te()", product.shape[1] * columns.shape[1])
        check_memory(len(product), product.shape[1] * columns.shape[1], "this one")
        product = (product[:, :, None] * columns[:, None, :]).reshape(len(product), -1)
    return product @ state["matrix"] if state else product
