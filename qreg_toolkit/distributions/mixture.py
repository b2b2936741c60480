"""Weighted averages of distributions."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from ..errors import InputError
from ..parallel import row_slices
from .base import BLOCK_CELLS, Distribution, Selection
from .checks import check_weights
from .inversion import first_count, first_true, newton


class Mixture(Distribution):
    """Each row's weighted average of several distributions.

    Parameters
    ----------
    components : Distribution
        (rows · m) distributions: first the m components of row 0, then those of row 1, and so on.
    weights : array_like, optional
        m weights that all rows share, or (rows × m), on any scale. By default all the components
        are averaged equally into a single row.
    """

    _per_row = ("weights",)
    # A lone row may have very many components, as a marginal has, so its answers are kept.
    _memo: dict[Any, float] | None = None

    def __init__(self, components: Distribution, weights: ArrayLike | None = None) -> None:
        weights = check_weights(np.ones(len(components)) if weights is None else weights)
        self._n_rows, left_over = divmod(len(components), weights.shape[1])
        if left_over or len(weights) not in (1, len(self)):
            raise InputError(
                f"weights of shape {weights.shape} do not suit {len(components)} components."
            )
        self.components, self.weights = components, weights / weights.sum(axis=1, keepdims=True)
        self.support_kind, self._whole_numbers = components.support_kind, components._whole_numbers
        self._count = weights.shape[1]
        self._memo = {} if len(self) == 1 else None

    def _take(self, rows: Selection) -> Self:
        taken = super()._take(rows)
        if len(self.components) != self._count:
            starts = np.arange(len(self))[rows] * self._count
            taken.components = self.components._take(
                (starts[:, None] + np.arange(self._count)).ravel()
            )
        return taken

    def _ask(self, method: str, values: Floats) -> Floats:
        """Return every component's answers, as (k × rows × components)."""
        if len(self.components) == self._count:
            answers = self.components._evaluate(method, values.reshape(-1, 1))
            return answers.reshape(*values.shape, self._count)
        if values.shape[1] > 1:
            values = np.repeat(values, self._count, axis=1)
        return self.components._evaluate(method, values).reshape(len(values), -1, self._count)

    def _average(self, answers: Floats) -> Floats:
        return np.where(self.weights > 0, answers * self.weights, 0.0).sum(axis=-1)

    def _probability(self, method: str, y: Floats) -> Floats:
        # Dividing by the weights' own sum makes a certainty exactly 1.
        return self._average(self._ask(method, y)) / self.weights.sum(axis=-1)

    def _cdf(self, y: Floats) -> Floats:
        if (memo := self._memo) is None or not self._whole_numbers:
            return self._probability("_cdf", y)
        counts, places = np.unique(np.floor(y), return_inverse=True)
        new = np.array([count for count in counts if count not in memo])
        for part in row_slices(len(new), self._block_shape()[1]):
            found = self._probability("_cdf", new[part, None])
            memo.update(zip(new[part], found[:, 0], strict=True))
        return np.array([memo[count] for count in counts])[places].reshape(y.shape)

    def _cdf_below(self, y: Floats) -> Floats:
        if self._whole_numbers:
            return self._cdf(np.nextafter(y, -np.inf))
        return self._probability("_cdf_below", y)

    def _sf(self, y: Floats) -> Floats:
        return self._probability("_sf", y)

    def _mass(self, y: Floats) -> Floats:
        return self._probability("_mass", y)

    def _log_average(self, method: str, values: Floats) -> Floats:
        logs = np.where(self.weights > 0, self._ask(method, values) + np.log(self.weights), -np.inf)
        return special.logsumexp(logs, axis=-1)

    def _log_likelihood(self, y: Floats) -> Floats:
        density = self._log_average("_log_likelihood", y)
        if self.support_kind != "mixed":
            return density
        return np.where((mass := self._mass(y)) > 0, np.log(mass), density)

    def _mgf(self, t: Floats) -> Floats:
        return self._log_average("_mgf", t)

    def _range(self, answers: Floats) -> tuple[Floats, Floats]:
        used = self.weights > 0
        return np.where(used, answers, np.inf).min(-1), np.where(used, answers, -np.inf).max(-1)

    def _support(self) -> tuple[Any, Any]:
        low, high = self._range(self._ask("_ppf", np.array([[0.0], [1.0]])))
        return low[0], high[1]

    def _tail_index(self) -> Any:
        return self._range(self.components._summarise("_tail_index").reshape(-1, self._count))[0]

    def _ppf(self, u: Floats) -> Floats:
        # A mixture's quantile lies between the least and the greatest of its components'.
        if self._whole_numbers and self._memo is not None:
            least, most = self._range(self._ask("_ppf", np.array([[u.min()], [u.max()]])))
            return first_count(self._cdf, u, least[0] + 0 * u, most[1] + 0 * u)
        quantiles = self._ask("_ppf", u)
        low, high = self._range(quantiles)
        if self._whole_numbers:
            if (unsettled := low < high).any():
                cells, levels = self._cells(u, unsettled)
                bracket = low[unsettled][None], high[unsettled][None]
                high[unsettled] = first_count(cells._cdf, levels[None], *bracket)[0]
            return high
        if self.support_kind == "continuous":
            return newton(self, u, self._average(quantiles), low, high, log_scale=False)
        if self.components._atom_at_zero:
            positive = u * (1 - 4e-15) > self._mass(np.zeros((1, 1)))
            ends = (np.log(y * positive).clip(-700) for y in (self._average(quantiles), low, high))
            return np.exp(newton(self, u, *ends, log_scale=True)) * positive
        return first_true(lambda y: self._cdf(y) >= u * (1 - 4e-15), low, high)

    def _crps(self, y: Floats) -> Floats:
        if (memo := self._memo) is None:
            return super()._crps(y)
        # The components' mean score is greater by ∫ Var Fᵢ(t) dt, which does not depend on y.
        if "excess" not in memo:
            memo["excess"] = self[:1]._excess()
        return self._average(self._ask("_crps", y)) - memo["excess"]

    def _excess(self) -> float:
        median = self._ppf(np.full((1, 1), 0.5))
        if not (apart := self._average(self._ask("_crps", median)).item()) < np.inf:
            return 0.0
        if self.support_kind == "continuous" or self._whole_numbers:
            return apart - super()._crps(median).item()
        return apart - self._crps_by_knots(median.item())

    def _crps_by_knots(self, y: float) -> float:
        """Integrate F between the components' quantiles, since its own take many sums each."""
        scores = np.linspace(-6, 6, max(33, 2**15 // self._count))[:, None]
        pooled = np.sort(self._ask("_ppf", special.ndtr(scores)), axis=None)
        # Knots crowd into the tails, where the gaps between them may be wide.
        shares = special.ndtr(
            np.sinh(np.linspace(-2.4, 2.4, 2**22 // min(max(self._count, 64), 2048)))
        )
        knots = np.unique(np.r_[pooled[(shares * len(pooled)).astype(np.int64)], y])
        below, up_to = self.cdf_below(knots), self.cdf(knots)
        # Then the gaps in which F is least certain are halved, as between distant clumps.
        for _ in range(12):
            first, last = (levels - (knots[:-1] >= y) for levels in (up_to[:-1], below[1:]))
            doubt = np.diff(knots) * np.abs(last * last - first * first)
            worst = np.argsort(doubt)[-32:]
            middles = (knots[worst] + knots[worst + 1]) / 2
            added = middles, self.cdf_below(middles), self.cdf(middles)
            knots, below, up_to = np.insert([knots, below, up_to], worst + 1, added, axis=1)
        first, last = (levels - (knots[:-1] >= y) for levels in (up_to[:-1], below[1:]))
        return float(np.sum(np.diff(knots) * (first * first + first * last + last * last)) / 3)

    def _mean(self) -> Floats:
        return self._average(self.components.mean().reshape(-1, self._count))

    def _var(self) -> Floats:
        means = self.components.mean().reshape(-1, self._count)
        within = self._average(self.components.var().reshape(-1, self._count))
        between = self._average((means - self._average(means)[:, None]) ** 2)
        return np.where(within == np.inf, np.inf, within + between)

    def _block_shape(self) -> tuple[int, int]:
        cells = max(1, BLOCK_CELLS // self._count)
        if len(self.components) == self._count:
            # Components that are built on demand should serve many values once they are built.
            return cells, max(cells, 64 * BLOCK_CELLS // self._count)
        return cells, cells
