"""The basis and the roughness penalty of ``s(x)``, a P-spline (Eilers and Marx 1996)."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import Floats, check_choice
from ..errors import InputError
from .columns import as_column, as_labels, as_numbers
from .expressions import Expression
from .limits import check_memory, check_term_width
from .splines import State, check_size, column_sums, evaluate, finite_vector, spline_state

DEFAULT_SIZE = 20


@dataclass(frozen=True, eq=False)
class Smooth:
    """One penalised curve: an ``s(x)`` term, or one group of it.

    Attributes
    ----------
    name, term : str
        The curve's name, and its term's. They differ by the group.
    columns : tuple of str
        The source columns of the term's first argument. `column` is the first of them.
    by : str or None
        The grouping column, whose level for this curve is `group`.
    slice : slice
        The curve's columns in the design matrix.
    roughness : ndarray, differences × coefficients
        Gives second differences, which are all 0 for a straight line (a constant, if cyclic).
        It has no rows if x takes only two values.
    slopes : ndarray, differences × coefficients
        Gives first differences. The curve increases everywhere if none is negative.
    penalty : float or None
        The fixed penalty, or None if it is to be chosen from the data.
    monotone : {"increasing", "decreasing", None}
    """

    name: str
    term: str
    columns: tuple[str, ...]
    by: str | None
    group: Any
    slice: slice
    roughness: Floats
    slopes: Floats
    penalty: float | None
    monotone: str | None

    @property
    def column(self) -> str:
        return self.columns[0]


def learn(
    x: Any,
    k: int = DEFAULT_SIZE,
    *,
    penalty: float | None = None,
    by: Any = None,
    cyclic: Any = False,
    monotone: Any = None,
) -> State:
    """Place the knots of each curve, and centre it on its own rows."""
    values = finite_vector(x)
    k = check_size(k, "k", len(values), least=3)
    if penalty is not None and not (isinstance(penalty, numbers.Real) and 0 <= penalty < np.inf):  # type: ignore[operator]
        raise InputError(f"penalty must be a number that is at least 0, not {penalty!r}.")
    monotone = "increasing" if monotone is True else monotone or None
    if monotone is not None:
        check_choice(monotone, "monotone", ("increasing", "decreasing"))
    if values.min() == values.max():
        raise InputError("a curve needs at least two distinct values.")
    period = _period(cyclic, values)
    if period and monotone:
        raise InputError("a cyclic curve cannot be monotone.")
    state: State = {"penalty": penalty, "monotone": monotone, "groups": None}
    if by is None:
        return state | {"curves": [_learn_curve(values, k, period)]}
    labels = as_labels(as_column(by, "by"))
    groups = labels.observed()
    check_term_width("s(..., by=)", len(groups) * (k - 1))
    codes = labels.codes_among(groups, "by")
    curves = [_learn_curve(values[codes == code], k, period) for code in range(len(groups))]
    return state | {"groups": groups, "curves": curves}


def _period(cyclic: Any, values: Floats) -> tuple[float, float] | None:
    if isinstance(cyclic, bool | np.bool_):
        return (values.min(), values.max()) if cyclic else None
    ends = as_numbers(cyclic, "cyclic")
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise InputError("cyclic must be True, or the two ends of the period, such as (0, 24).")
    return ends[0], ends[1]


def _learn_curve(x: Floats, k: int, period: tuple[float, float] | None) -> State | None:
    """Return one centred curve, or None for a group in which x is constant.

    Knots at quantiles of the distinct values put data under every basis function, however skewed
    or tied x is.
    """
    if period:
        start, length = period[0], period[1] - period[0]
        distinct = np.unique(start + (x - start) % length)
    else:
        distinct = np.unique(x)
    k = min(k, len(distinct))
    if k < 2:
        return None
    degree = min(3, k - 1)
    if period:
        breaks = np.quantile(np.r_[distinct, distinct[0] + length], np.linspace(0, 1, k + 1))
        turns, places = np.divmod(np.arange(-degree, k + degree + 1), k)
        knots = breaks[places] + turns * length
    else:
        breaks = np.quantile(distinct, np.linspace(0, 1, k - degree + 1))
        steps = np.arange(1, degree + 1)
        below = breaks[0] - (breaks[1] - breaks[0]) * steps[::-1]
        knots = np.r_[below, breaks, breaks[-1] + (breaks[-1] - breaks[-2]) * steps]
    matrix = np.eye(k)[np.arange(len(knots) - degree - 1) % k]
    means = column_sums(spline_state(knots, degree, matrix, bool(period)), x) / len(x)
    # The basis sums to 1, so one centred column is redundant. Without the heaviest, the rest are
    # best conditioned.
    centred = np.delete(matrix - means, means.argmax(), axis=1)
    return spline_state(knots, degree, centred, bool(period))


def _width(curve: State | None) -> int:
    return 0 if curve is None else curve["matrix"].shape[1]


def apply(state: State, x: Any, *_: Any, by: Any = None, **__: Any) -> Floats:
    values = finite_vector(x)
    if state["groups"] is None:
        if state["curves"][0] is None:
            raise InputError("a cyclic curve needs at least two distinct values within its period.")
        return evaluate(state["curves"][0], values)
    codes = as_labels(as_column(by, "by")).codes_among(state["groups"], getattr(by, "name", "by"))
    width = sum(map(_width, state["curves"]))
    check_memory(len(values), width, "this one")
    basis = np.zeros((len(values), width), order="F")
    for code, curve, columns in _placed(state, 0):
        rows = np.flatnonzero(codes == code)
        basis[rows, columns] = evaluate(curve, values[rows])
    return basis


def _placed(state: State, start: int) -> Iterator[tuple[int, State, slice]]:
    for code, curve in enumerate(state["curves"]):
        if curve is not None:
            yield code, curve, slice(start, start := start + _width(curve))


def _differences(curve: State) -> tuple[Floats, Floats]:
    """Return the matrices of first and second differences of a curve's B-spline coefficients.

    A straight line has coefficients that are linear in the knot averages, so differences are
    divided by the gaps between those. Scaling back by the local gap gives the plain P-spline
    penalty on even knots, and lets the curve bend faster where the data are dense.
    """
    degree, knots = curve["degree"], curve["knots"]
    first = np.diff(curve["matrix"], axis=0).round()
    gaps = (knots[degree + 1 : -1] - knots[1 : -degree - 1]) / degree
    if curve["cyclic"]:
        around = np.arange(_width(curve) + 2) % (_width(curve) + 1)
        first, gaps = first[around], gaps[around]
    second = np.diff(first / gaps[:, None], axis=0) * np.sqrt(gaps[1:] * gaps[:-1])[:, None]
    return first, second


def describe(expression: Expression, state: State, start: int) -> Iterator[Smooth]:
    """Yield the curves of an ``s()`` term whose columns begin at `start`."""
    by = expression.keyword_column("by")
    columns = tuple(column for column in expression.columns.values() if column != by)
    for code, curve, placed in _placed(state, start):
        group = None if by is None else state["groups"][code]
        slopes, roughness = _differences(curve)
        yield Smooth(
            name=expression.name if by is None else f"{expression.name}[{group}]",
            term=expression.name,
            columns=columns,
            by=by,
            group=group,
            slice=placed,
            roughness=roughness,
            slopes=slopes,
            penalty=state["penalty"],
            monotone=state["monotone"],
        )
