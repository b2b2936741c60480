"""Conditional distributions with no fit, from a table of the joint distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats
from ..errors import InputError, warn
from . import quadrature
from .base import BLOCK_CELLS, Distribution
from .checks import NON_NEGATIVE, check_domain
from .delegating import with_missing_rows
from .empirical import Empirical
from .quadrature import Rule
from .searching import count_below, pick, running_total


def from_mass_table(table: Any, x: ArrayLike | None = None) -> Distribution:
    """Return p(y | x) = p(x, y) / p(x) from a table of joint probabilities or counts.

    Parameters
    ----------
    table : DataFrame
        The values of x in its index and those of y in its columns, as ``pd.crosstab(x, y)`` gives.
    x : array_like, optional
        The labels to condition on, one per row of the result; by default the whole index.
        A label with no mass gives NaN, with a warning.
    """
    y, masses = _read(table)
    if x is not None:
        labels = list(x) if np.ndim(x) else [x]  # type: ignore[arg-type]
        if not table.index.is_unique:
            raise InputError("The table's index lists a value of x more than once.")
        rows = table.index.get_indexer(labels)
        if (rows < 0).any():
            raise InputError(f"The table has no row for x = {labels[np.argmin(rows)]!r}.")
        masses = masses[rows]
    return _conditional(Empirical, y, masses)


def from_density_grid(table: Any, x: ArrayLike | None = None) -> Distribution:
    """Return f(y | x) = f(x, y) / ∫ f(x, t) dt from a joint density on a grid.

    The density is taken as linear between the grid's points, and as 0 beyond them.

    Parameters
    ----------
    table : DataFrame
        The density, on any scale, with the grid of x in its index and that of y in its columns.
    x : array_like, optional
        The values to condition on, anywhere within the grid; by default the whole index.
        A value with no density gives NaN, with a warning.
    """
    y, density = _read(table)
    if len(y) < 2 or not np.diff(y).all():
        raise InputError("The table's columns must be two or more distinct values of y.")
    if x is not None:
        grid, wanted = check_domain(table.index, "The table's index"), check_domain(x, "x").ravel()
        if np.any((wanted < grid.min()) | (wanted > grid.max())):
            raise InputError(f"x must lie within the grid, from {grid.min():g} to {grid.max():g}.")
        order = np.argsort(grid)
        density = np.column_stack([np.interp(wanted, grid[order], f) for f in density[order].T])
    return _conditional(_LinearDensity, y, density)


def _read(table: Any) -> tuple[Floats, Floats]:
    if not hasattr(table, "columns") or not hasattr(table, "index"):
        raise InputError(
            "table must be a pandas DataFrame, such as pd.DataFrame(values, index=x, columns=y)."
        )
    y = check_domain(table.columns, "The table's column labels, which are the values of y,")
    order = np.argsort(y)
    return y[order], check_domain(table, "The table's entries", NON_NEGATIVE)[:, order]


def _conditional(kind: Any, y: Floats, weights: Floats) -> Distribution:
    possible = weights.any(axis=1)
    if possible.all():
        return kind(y, weights)
    warn(f"The table gives no probability to {np.sum(~possible)} of the x values; these get NaN.")
    return with_missing_rows(kind(y, weights[possible]), possible)


class _LinearDensity(Distribution):
    _per_row = ("density", "cumulative")
    density: Floats
    cumulative: Floats

    def __init__(self, knots: Floats, density: Floats) -> None:
        self.knots = knots
        cumulative = running_total(np.diff(knots) * (density[:, 1:] + density[:, :-1]) / 2)
        total = cumulative[:, -1:]
        self._set_rows(density=density / total, cumulative=cumulative / total)

    def _line(self, left: Any) -> tuple[Floats, Floats]:
        height = pick(self.density, left)
        return height, (pick(self.density, left + 1) - height) / np.diff(self.knots)[left]

    def _place(self, y: Floats) -> tuple[Any, Floats]:
        left = np.searchsorted(self.knots[1:-1], y, side="right")
        return left, np.clip(y, self.knots[0], self.knots[-1]) - self.knots[left]

    def _cdf(self, y: Floats) -> Floats:
        left, past = self._place(y)
        height, slope = self._line(left)
        level = pick(self.cumulative, left) + past * (height + slope * past / 2)
        return np.where(y < self.knots[-1], np.minimum(level, 1), 1.0)

    def _ppf(self, u: Floats) -> Floats:
        left = count_below(self.cumulative, u) - 1
        (height, slope), rest = self._line(left), u - pick(self.cumulative, left)
        past = 2 * rest / (height + np.sqrt(np.maximum(height**2 + 2 * slope * rest, 0)))
        return np.minimum(self.knots[left] + past, self.knots[left + 1])

    def _support(self) -> tuple[Any, Any]:
        low, high = self._ppf(np.array([[1e-300], [1.0]]))
        return low, high

    def _log_likelihood(self, y: Floats) -> Floats:
        left, past = self._place(y)
        height, slope = self._line(left)
        inside = (y >= self.knots[0]) & (y <= self.knots[-1])
        return np.log(np.maximum(height + slope * past, 0) * inside)

    def _rule(self, *cuts: Floats) -> Rule:
        knots = np.broadcast_to(self.knots[:, None], (len(self.knots), len(self)))
        splits = (self._ppf(np.maximum(cut, 1e-300)[None]) for cut in cuts)
        edges = np.vstack([knots, *(np.broadcast_to(split, (1, len(self))) for split in splits)])
        y, weights = quadrature.between(np.sort(edges, axis=0), 3)
        return Rule(self._cdf(y), y, weights * np.exp(self._log_likelihood(y)))

    def _block_shape(self) -> tuple[int, int]:
        return max(1, 4 * BLOCK_CELLS // len(self.knots)), BLOCK_CELLS
