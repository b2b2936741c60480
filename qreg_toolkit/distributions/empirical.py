"""Distributions on finitely many values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats, Integers
from ..errors import InputError
from .base import BLOCK_CELLS, BLOCK_ROWS, Distribution
from .checks import check_domain, check_weights
from .quadrature import Rule
from .searching import count_below, count_up_to, pick, running_total

# Beyond this many atoms, a sample that all rows share is integrated over in groups.
_MOST_ATOMS = 2000


class Empirical(Distribution):
    """The distribution that puts a weight on each of some values.

    Parameters
    ----------
    values : array_like
        A vector for one row, or (rows × atoms). Any order; ties are allowed.
    weights : array_like, optional
        Non-negative, for each atom or as (rows × atoms), on any scale. Equal by default.
    """

    support_kind = "discrete"
    _per_row = ("values", "cumulative")
    values: Floats
    cumulative: Floats

    def __init__(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        values = np.atleast_2d(check_domain(values, "values"))
        if values.ndim != 2 or values.shape[1] == 0:
            raise InputError(f"values must be a vector or (rows × atoms), not {values.shape}.")
        if weights is None:
            values, weights = np.sort(values, axis=1), np.ones((1, values.shape[1]))
            self._slack = 1.0
        else:
            weights = check_weights(weights, values.shape[1])
            self._set_rows(values=values, cumulative=weights)
            values, weights = _sort_together(values, weights)
            # Weights of 0.7 and 0.1 must reach the level 0.8, although their sum falls short of it.
            self._slack = 1 - 4e-15
        cumulative = running_total(weights)
        self._set_rows(values=values, cumulative=cumulative / cumulative[:, -1:])
        # Kept across blocks and slices when all rows share one sample, which may be large.
        self._memo: dict[str, Any] | None = {} if len(self) == 1 else None

    def _once(self, name: str) -> Any:
        if self._memo is None:
            return getattr(self, name)()
        if name not in self._memo:
            self._memo[name] = getattr(self, name)()
        return self._memo[name]

    def _weights(self) -> Floats:
        return np.diff(self.cumulative, axis=1)

    def _cdf(self, y: Floats) -> Floats:
        return pick(self.cumulative, count_up_to(self.values, y))

    def _ppf(self, u: Floats) -> Floats:
        return pick(self.values, count_below(self.cumulative, u * self._slack) - 1)

    def _support(self) -> tuple[Any, Any]:
        last = count_below(self.cumulative, np.ones((1, 1))) - 1
        return self._ppf(np.full((1, 1), 1e-300))[0], pick(self.values, last)[0]

    def _mass(self, y: Floats) -> Floats:
        return self._cdf(y) - self._cdf_below(y)

    def _log_likelihood(self, y: Floats) -> Floats:
        return np.log(self._mass(y))

    def _moments(self) -> tuple[Floats, Floats]:
        weights = self._weights()
        mean = (weights * self.values).sum(axis=1)
        return mean, (weights * (self.values - mean[:, None]) ** 2).sum(axis=1)

    def _mean(self) -> Floats:
        return self._once("_moments")[0]

    def _var(self) -> Floats:
        return self._once("_moments")[1]

    def _areas(self) -> tuple[Floats, Floats]:
        """Return ∫ F² up to each atom, and ∫ (1 − F)² from it on."""
        gaps, levels = np.diff(self.values, axis=1), self.cumulative[:, 1:-1]
        above = running_total((gaps * (1 - levels) ** 2)[:, ::-1])[:, ::-1]
        return running_total(gaps * levels**2), above

    def _crps(self, y: Floats) -> Floats:
        below, above = self._once("_areas")
        count = count_up_to(self.values, y)
        left, right = np.maximum(count - 1, 0), np.minimum(count, self.values.shape[1] - 1)
        level = pick(self.cumulative, count)
        before = pick(below, left) + level**2 * (y - pick(self.values, left))
        return before + pick(above, right) + (1 - level) ** 2 * (pick(self.values, right) - y)

    def _rule(self, *cuts: Floats) -> Rule:
        return self._once("_atoms")

    def _atoms(self) -> Rule:
        if self._memo is not None and self.values.shape[1] > _MOST_ATOMS:
            return _grouped(self.values[0], self._weights()[0])
        weights = self._weights()
        return Rule((self.cumulative[:, 1:] - weights / 2).T, self.values.T, weights.T)

    def _block_shape(self) -> tuple[int, int]:
        rows = BLOCK_ROWS if self._memo is not None else 4 * BLOCK_CELLS // self.values.shape[1]
        return int(np.clip(rows, 1, BLOCK_ROWS)), BLOCK_CELLS


def _sort_together(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Sort each row of values, and put its weights in the same order."""
    # Each value carries its place in its last bits, for argsort is slow on ties, as among counts.
    width = values.shape[1]
    last_bits = (1 << width.bit_length()) - 1
    keys = (values - values.min()).view(np.int64) & ~last_bits | np.arange(width)
    keys.sort(axis=1)

    def arranged(table: Floats, order: Integers) -> Floats:
        return table.take(order + np.arange(0, table.size, width)[:, None])

    ordered = arranged(values, order := keys & last_bits)
    if (ordered[:, 1:] < ordered[:, :-1]).any():  # Some differ in those bits alone.
        ordered = arranged(values, order := np.argsort(values, axis=1))
    return ordered, arranged(weights, order)


def _grouped(values: Floats, weights: Floats) -> Rule:
    """Replace each run of close values by two that have its first three moments."""
    values, weights = values[weights > 0], weights[weights > 0]
    by_level = np.floor(np.cumsum(weights) * 150)
    by_value = np.floor((values - values[0]) / (np.ptp(values) or 1) * 100)
    group = np.unique(by_level + by_value, return_inverse=True)[1]
    mass = np.bincount(group, weights)
    mean = np.bincount(group, weights * values) / mass
    second, third = (
        np.bincount(group, weights * (values - mean[group]) ** k) / mass for k in (2, 3)
    )
    lean = np.where(second > 0, third / (2 * second), 0.0)
    reach = np.sqrt(second + lean**2)
    lower_share = np.where(reach > 0, (1 + lean / reach) / 2, 0.5)
    atoms = np.column_stack([mean + lean - reach, mean + lean + reach]).reshape(-1, 1)
    masses = np.column_stack([mass * lower_share, mass * (1 - lower_share)]).reshape(-1, 1)
    return Rule(np.cumsum(masses, axis=0) - masses / 2, atoms, masses)
