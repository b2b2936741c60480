"""The functions that every formula may use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..arguments import Floats
from ..errors import InputError
from ..wording import quote
from . import smooth, splines
from .columns import Labels, as_column, as_labels, as_numbers, plain_level
from .splines import State
from .values import Values


@dataclass(frozen=True)
class Transform:
    """A function that learns a state from the fitted rows, and then applies it to any rows.

    Both take the arguments in the formula, and `apply` takes the state before them.
    """

    learn: Callable[..., State]
    apply: Callable[..., Any]


def categories(data: Any, contrast: Any = None, levels: Any = None) -> Labels:
    """``C()``: mark values as categories, with a contrast and an order of levels if given."""
    labels = as_labels(as_column(data, "The argument of C()"))
    if levels is not None:
        listed = tuple(dict.fromkeys(map(plain_level, levels)))
        others = tuple(level for level in labels.observed() if level not in listed)
        if others:
            raise InputError(f"levels= does not list {quote(others)}.")
        labels = Labels(labels.codes_among(listed, "C()"), listed)
    return replace(labels, declared=True, contrast=contrast)


def _factor(x: Any, levels: Any = None) -> Labels:
    return categories(x, levels=levels)


def _relevel(x: Any, ref: Any) -> Labels:
    return categories(x, patsy.Treatment(ref))


def _log(x: Any, base: float | None = None) -> Floats:
    return np.log(as_numbers(x)) if base is None else np.log(as_numbers(x)) / np.log(base)


def _learn_center(x: Any) -> State:
    return {"center": Values.of(x).mean(), "scale": 1.0}


def _learn_standardize(x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> State:
    values = Values.of(x)
    if rescale and np.any(np.equal(*values.range())):
        raise InputError("a constant cannot be standardized.")
    return {
        "center": values.mean() if center else 0.0,
        "scale": np.sqrt(values.var(ddof)) if rescale else 1.0,
    }


def _shift_and_scale(state: State, x: Any, *_: Any, **__: Any) -> Floats:
    return (as_numbers(x) - state["center"]) / state["scale"]


def _learn_poly(x: Any, degree: int = 1, raw: bool = False) -> State:
    """Find the three-term recurrence of the polynomials that are orthonormal on `x`."""
    values = Values.of(x, splines.finite_vector)
    degree = splines.check_size(degree, "degree", len(values))
    if raw:
        return {"degree": degree}
    lowest = values.map(lambda some: np.unique(some)[: degree + 1])
    if degree >= (distinct := len(np.unique(np.concatenate(lowest)))):
        raise InputError(f"degree must be less than the number of distinct values, {distinct}.")
    shifts, norms = np.zeros(degree), np.ones(degree + 1)
    state = {"degree": degree, "center": values.mean(), "shifts": shifts, "norms": norms}
    norms[0] = np.sqrt(len(values))
    for j in range(degree + 1):
        so_far = state | {"degree": j, "shifts": shifts[:j]}
        square, moment = np.sum(values.map(_poly_sums, so_far), axis=0)
        norms[j] *= np.sqrt(square)
        shifts[j : j + 1] = moment / square
    return state


def _poly_sums(x: Floats, state: State) -> tuple[Any, Any]:
    """Sum the squares of the last polynomial so far, alone and times the centred values."""
    last = (
        _apply_poly(state, x)[:, -1] if state["degree"] else np.full(len(x), 1 / state["norms"][0])
    )
    return last @ last, (x - state["center"]) @ last**2


def _apply_poly(state: State, x: Any, *_: Any, **__: Any) -> Floats:
    if "norms" not in state:
        return as_numbers(x)[:, None] ** np.arange(1, state["degree"] + 1)
    values, norms = as_numbers(x) - state["center"], state["norms"]
    basis = np.empty((len(values), state["degree"]), order="F")
    before, current = 0.0, 1 / norms[0]
    for j, shift in enumerate(state["shifts"]):
        before, current = current, ((values - shift) * current - norms[j] * before) / norms[j + 1]
        basis[:, j] = current
    return basis


def _of_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(as_numbers(x))


_ELEMENTWISE = "sqrt exp expm1 log1p log2 log10 sin cos tan tanh floor ceil sign".split()  # noqa: SIM905
_STANDARDIZE = Transform(_learn_standardize, _shift_and_scale)

FUNCTIONS: dict[str, Any] = {
    "np": np,
    "pd": pd,
    "pi": np.pi,
    "I": lambda x: x,
    "offset": lambda x: x,
    "C": categories,
    "factor": _factor,
    "relevel": _relevel,
    "as_numeric": as_numbers,
    "c": lambda *values: list(values),
    "ifelse": np.where,
    "pmin": lambda a, b: np.minimum(a, b),
    "pmax": lambda a, b: np.maximum(a, b),
    "log": _log,
    **{name: _of_numbers(getattr(np, name)) for name in _ELEMENTWISE},
    "abs": abs,
    "mean": _of_numbers(np.mean),
    "median": _of_numbers(np.median),
    "sd": lambda x: np.std(as_numbers(x), ddof=1),
    "center": Transform(_learn_center, _shift_and_scale),
    "standardize": _STANDARDIZE,
    "scale": _STANDARDIZE,
    "poly": Transform(_learn_poly, _apply_poly),
    "bs": Transform(splines.learn_bs, splines.apply),
    "ns": Transform(splines.learn_ns, splines.apply),
    "cr": Transform(splines.learn_cr, splines.apply),
    "cc": Transform(splines.learn_cc, splines.apply),
    "te": Transform(splines.learn_te, splines.apply_te),
    "s": Transform(smooth.learn, smooth.apply),
    **{
        name: getattr(patsy, name)
        for name in ("Treatment", "Sum", "Poly", "Helmert", "Diff", "ContrastMatrix")
    },
}
