"""A distribution drawn through quantiles at a grid of levels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats, Integers, check_levels
from ..compiled import kernel, vector_kernel
from ..errors import InputError
from ..parallel import row_slices
from . import quadrature
from .base import BLOCK_CELLS, Distribution
from .checks import check_domain
from .normal_quantiles import normal_quantiles
from .quadrature import Rule, normal_density, normal_excess
from .searching import count_below, count_up_to, pick, spread
from .special import LOG_ROOT_TWO_PI

# A tail's slope is measured over at least this distance in normal scores, to steady it.
_TAIL_REACH = 0.5
# Quantiles closer than this share of their size are one tied value, parted only by rounding.
_TIE = 1e-13


class QuantileGrid(Distribution):
    """The distribution whose quantile function joins given quantiles by straight lines.

    Each row's quantiles are sorted, which mends crossings. Equal neighbours make an atom. Beyond
    the outermost levels the tails are normal: Q goes on as a straight line in z = Φ⁻¹(u), with the
    slope that it has between the outermost level and the first one at least 0.5 further in, in z.
    If those two quantiles are equal, the distribution ends there with an atom.

    Parameters
    ----------
    levels : array_like
        Two or more distinct levels, strictly between 0 and 1.
    quantiles : array_like
        (rows × levels), or a vector for one row.
    """

    _per_row = ("quantiles", "tie", "lower_slope", "upper_slope")
    quantiles: Floats

    def __init__(self, levels: ArrayLike, quantiles: ArrayLike) -> None:
        self.levels = np.sort(check_levels(levels))
        grid = np.array(check_domain(quantiles, "quantiles"), ndmin=2, order="C")
        if len(self.levels) < 2 or grid.shape[1:] != self.levels.shape:
            raise InputError(
                "quantiles must be (rows × levels) with at least two levels, but has shape "
                f"{grid.shape} for {len(self.levels)} levels."
            )
        self.tie = _TIE * np.maximum(np.abs(grid[:, 0]), np.abs(grid[:, -1]))
        if len(uneven := np.flatnonzero(_count_ties(grid, self.tie))):
            rearranged = np.sort(grid[uneven], axis=1)
            self.tie[uneven] = _TIE * np.abs(rearranged[:, [0, -1]]).max(axis=1)
            if _join_ties(rearranged, self.tie[uneven]):
                self.support_kind = "mixed"
            grid[uneven] = rearranged
        self._set_rows(quantiles=grid)
        self.scores = special.ndtri(self.levels)
        self.lower_slope = self._tail_slope(grid, self.scores)
        self.upper_slope = self._tail_slope(grid[:, ::-1], self.scores[::-1])

    def _tail_slope(self, grid: Floats, scores: Floats) -> Floats:
        inner = min(np.sum(np.abs(scores - scores[0]) < _TAIL_REACH), len(scores) - 1)
        rise = grid[:, inner] - grid[:, 0]
        return np.where(np.abs(rise) > self.tie, rise / (scores[inner] - scores[0]), 0.0)

    def _tails(self) -> list[tuple[int, Floats, Floats, float]]:
        """Return each tail's direction, first value, slope, and first score taken outwards."""
        return [
            (-1, self.quantiles[:, 0], self.lower_slope, -self.scores[0]),
            (1, self.quantiles[:, -1], self.upper_slope, self.scores[-1]),
        ]

    def _ppf(self, u: Floats) -> Floats:
        return self._at(u, normal_quantiles(u))

    def _at_scores(self, z: Floats) -> Floats:
        return self._at(special.ndtr(z), z)

    def _at(self, u: Floats, z: Floats) -> Floats:
        inside = spread(u, max(len(self), u.shape[1]))
        _join_by_lines(self.levels, np.ascontiguousarray(self.quantiles), inside)
        below, above = np.minimum(z - self.scores[0], 0), np.maximum(z - self.scores[-1], 0)
        return inside + self.lower_slope * below + self.upper_slope * above

    def _support(self) -> tuple[Any, Any]:
        low, high = (
            np.where(slope > 0, side * np.inf, end) for side, end, slope, _ in self._tails()
        )
        return low, high

    def _tail_score(self, y: Floats, count: Integers) -> Floats:
        """Return the normal score of a value beyond the grid."""
        lower, upper = (
            side * (score + np.where(slope > 0, np.maximum(side * (y - end), 0) / slope, np.inf))
            for side, end, slope, score in self._tails()
        )
        return np.where(count == 0, lower, upper)

    def _level(self, y: Floats, count: Integers, sign: int = 1) -> Floats:
        """Return F(y), or 1 − F(y) if `sign` is −1, given how many quantiles y has passed."""
        answer, slopes = spread(y, count.shape[1]), np.array([self.lower_slope, self.upper_slope])
        grid = np.ascontiguousarray(self.quantiles)
        _find_levels(self.levels, self.scores, grid, slopes, count, sign, answer)
        return answer

    def _cdf(self, y: Floats) -> Floats:
        return self._level(y, count_up_to(self.quantiles, y + self.tie))

    def _sf(self, y: Floats) -> Floats:
        return self._level(y, count_up_to(self.quantiles, y + self.tie), -1)

    def _cdf_below(self, y: Floats) -> Floats:
        if self.support_kind == "continuous":
            return self._cdf(y)
        return self._level(y, count_below(self.quantiles, y - self.tie))

    def _mass(self, y: Floats) -> Floats:
        tied = count_up_to(self.quantiles, y + self.tie) - count_below(self.quantiles, y - self.tie)
        return np.where(tied > 1, self._cdf(y) - self._cdf_below(y), 0.0)

    def _log_likelihood(self, y: Floats) -> Floats:
        count = count_up_to(self.quantiles, y + self.tie)
        left = np.clip(count - 1, 0, len(self.levels) - 2)
        rise = pick(self.quantiles, left + 1) - pick(self.quantiles, left)
        width = np.diff(self.levels)[left]
        slope = np.where(count == 0, self.lower_slope, self.upper_slope)
        tail = -(self._tail_score(y, count) ** 2) / 2 - LOG_ROOT_TWO_PI - np.log(slope)
        tail = np.where(slope > 0, tail, -np.inf)
        density = np.where(count % len(self.levels) == 0, tail, np.log(width / rise))
        if self.support_kind == "continuous":
            return density
        return np.where((mass := self._mass(y)) > 0, np.log(mass), density)

    def _mean(self) -> Floats:
        edges = np.r_[0, (self.levels[1:] + self.levels[:-1]) / 2, 1]
        tails = sum(side * slope * normal_excess(score) for side, _, slope, score in self._tails())
        return self.quantiles @ np.diff(edges) + tails

    def _var(self) -> Floats:
        mean = self._mean()
        centred = self.quantiles - mean[:, None]
        low, high = centred[:, :-1], centred[:, 1:]
        total = (low * (low + high) + high * high) @ np.diff(self.levels) / 3
        for side, end, slope, score in self._tails():
            gap, mass, excess = side * (end - mean), special.ndtr(-score), normal_excess(score)
            total += gap**2 * mass + 2 * gap * slope * excess + slope**2 * (mass - score * excess)
        return total

    def _mgf(self, t: Floats) -> Floats:
        def one_line(t: Floats) -> Floats:
            t = t[:, None]
            top = self.quantiles[:, -1]
            growth = np.exp(t * (self.quantiles[:, 1:] - top[:, None]))
            total = growth * special.exprel(-t * np.diff(self.quantiles)) @ np.diff(self.levels)
            for side, end, slope, score in self._tails():
                rate = side * slope * t[:, 0]
                tail = rate * (rate / 2 - score) + special.log_ndtr(rate - score)
                total += np.exp(t[:, 0] * (end - top) + tail)
            return t[:, 0] * top + np.log(total)

        if len(self.quantiles) == 1:
            flat = t.ravel()
            parts = [one_line(flat[part]) for part in row_slices(len(flat), 1000)]
            return np.concatenate(parts).reshape(t.shape)
        return np.array([one_line(line) for line in t])

    def _crps(self, y: Floats) -> Floats:
        y = spread(y, len(self))
        total = _inner_crps(self.levels, np.ascontiguousarray(self.quantiles), y)
        for side, end, slope, score in self._tails():
            # With G = 1 − F, the upper tail adds ∫ G² and, if y is in it, ∫ (1 − 2G) up to y.
            mass, beyond = special.ndtr(-score), np.maximum(side * (y - end), 0)
            square = 2 * mass * normal_density(score) - score * mass**2
            square -= special.ndtr(-score * np.sqrt(2)) / np.sqrt(np.pi)
            passed, far = np.zeros(y.shape), np.nonzero((beyond > 0) & (slope > 0))
            passed[far] = normal_excess(score) - normal_excess(score + (beyond / slope)[far])
            total += beyond + slope * (square - 2 * passed)
        return total

    def _rule(self, *cuts: Floats) -> Rule:
        first, last = self.scores[0], self.scores[-1]
        cut = cuts[0] if cuts else np.full(1, 0.5)
        # Each piece gets Gauss's nodes; that which holds the first cut gets them on both sides.
        count = 2 if len(self.levels) > 50 else 6
        levels, weights = quadrature.between(self.levels[:, None], count)
        knots, nodes = self.quantiles.T, quadrature.gauss_legendre(count)[0]
        values = (knots[:-1, None] + np.diff(knots, axis=0)[:, None] * nodes).reshape(
            len(levels), -1
        )
        inner = np.clip(cut, self.levels[0], self.levels[-1])
        left = (
            np.minimum(np.searchsorted(self.levels, inner, side="right"), len(self.levels) - 1) - 1
        )
        weights = weights * (np.arange(len(levels))[:, None] // count != left)
        split, split_weights = quadrature.between(
            np.array([self.levels[left], inner, self.levels[left + 1]]), count
        )
        parts = [
            Rule(levels, values, weights),
            Rule(split, self._ppf(split), split_weights),
            quadrature.over_scores(self._at_scores, cuts, min(first, 0) - 6, first, 12),
            quadrature.over_scores(self._at_scores, cuts, last, max(last, 0) + 7, 12),
        ]
        return Rule(
            *(
                np.concatenate([np.broadcast_to(a, (len(a), len(self))) for a in arrays])
                for arrays in zip(*parts, strict=True)
            )
        )

    def _block_shape(self) -> tuple[int, int]:
        return max(1, 4 * BLOCK_CELLS // len(self.levels)), BLOCK_CELLS


@vector_kernel
def _count_ties(grid: Floats, tie: Floats) -> Integers:
    """Count the steps along each row that rise by no more than its `tie`."""
    counts = np.empty(grid.shape[0], np.int64)
    for i in range(grid.shape[0]):
        row, least, count = grid[i], tie[i], 0
        for j in range(len(row) - 1):
            count += row[j + 1] - row[j] <= least
        counts[i] = count
    return counts


@kernel
def _join_by_lines(levels: Floats, grid: Floats, values: Floats) -> None:
    """Replace each of (k × rows) levels by its quantile, held constant beyond the grid."""
    # Where to start looking for a level in each of some equal slices.
    guide = np.zeros(min(values.size, 1024) + 1, np.int64)
    for left in range(1, len(levels) - 1):
        guide[int(levels[left] * (len(guide) - 1)) + 1 :] = left
    for i in range(values.shape[1]):
        row = grid[i if grid.shape[0] > 1 else 0]
        for line in range(values.shape[0]):
            u = values[line, i]
            if np.isnan(u):
                continue
            left = guide[int(u * (len(guide) - 1))]
            while left < len(levels) - 2 and levels[left + 1] <= u:
                left += 1
            share = max(u - levels[left], 0.0) / (levels[left + 1] - levels[left])
            low, high = row[left], row[left + 1]
            values[line, i] = high if share >= 1 else min(low + share * (high - low), high)


@kernel
def _find_levels(
    levels: Floats,
    scores: Floats,
    grid: Floats,
    slopes: Floats,
    counts: Integers,
    sign: int,
    values: Floats,
) -> None:
    """Replace each of (k × rows) values by the probability below it, or above it."""
    for i in range(values.shape[1]):
        row = i if grid.shape[0] > 1 else 0
        for line in range(values.shape[0]):
            y, j = values[line, i], counts[line, i]
            if 0 < j < len(levels):
                share = min(max((y - grid[row, j - 1]) / (grid[row, j] - grid[row, j - 1]), 0), 1)
                level = levels[j - 1] + (levels[j] - levels[j - 1]) * share
                values[line, i] = level if sign > 0 else 1 - level
                continue
            side, end = (1, -1) if j else (-1, 0)
            slope, beyond = slopes[end, row], max(side * (y - grid[row, end]), 0.0)
            score = scores[end] + side * (beyond / slope if slope > 0 else np.inf)
            values[line, i] = math.erfc(-sign * score * 0.5**0.5) / 2


@kernel
def _join_ties(grid: Floats, tie: Floats) -> bool:
    """Give each run of tied values in the sorted rows one value, and say if there was any.

    That is a short decimal if one is as near as rounding, so that counts come out whole.
    """
    found = False
    for i in range(grid.shape[0]):
        row, start = grid[i], 0
        while start < len(row):
            stop = start + 1
            while stop < len(row) and row[stop] - row[stop - 1] <= tie[i]:
                stop += 1
            if stop - start > 1:
                found, value = True, row[(start + stop) // 2]
                scale = 10.0 ** min(max(np.floor(-np.log10(tie[i])) - 3, 0), 22)
                short = np.rint(value * scale) / scale + 0.0
                row[start:stop] = short if abs(short - value) <= tie[i] else value
            start = stop
    return found


@vector_kernel
def _inner_crps(levels: Floats, grid: Floats, y: Floats) -> Floats:
    """Return ∫ (F(t) − 1{y ≤ t})² dt between the outermost quantiles."""
    answer = np.empty(y.shape)
    for i in range(y.shape[1]):
        row = i if grid.shape[0] > 1 else 0
        for line in range(y.shape[0]):
            total = 0.0
            for j in range(len(levels) - 1):
                a, b, rise = levels[j], levels[j + 1], grid[row, j + 1] - grid[row, j]
                passed = min(max(y[line, i] - grid[row, j], 0.0), rise)
                share = passed / rise if rise > 0 else 0.0
                # (1 − F)² over the whole segment, and F² − (1 − F)² = 2F − 1 over the part below y.
                total += rise * ((1 - a) * (2 - a - b) + (1 - b) ** 2) / 3
                total += passed * (2 * a + share * (b - a) - 1)
            answer[line, i] = total
    return answer
