"""Sandwich covariances from sums of scores over blocks, with or without clusters.

A pass returns ``ScoreSums.of(scores, groups)`` for each block, `solvers.blocks.total` adds them up,
and the covariance is ``bread @ sums.meat() @ bread``. A cluster may span any blocks.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arguments import Floats, check_choice
from ..errors import EstimationError, InputError
from ..solvers.blocks import Block
from ..solvers.gram import quadratic_forms, weighted_gram

COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")
# Nearer to 1 than this, a leverage is 1 but for rounding.
_FULL_LEVERAGE = 1 - 1e-9


def choose_cov_type(cov_type: str | None, default: str, grouped: bool) -> str:
    """Return one of `COV_TYPES`: if none is given, "cluster" for groups, and else `default`."""
    if cov_type is None:
        return "cluster" if grouped else default
    cov_type = "nonrobust" if cov_type == "classical" else cov_type
    if check_choice(cov_type, "cov_type", COV_TYPES) == "cluster" and not grouped:
        raise InputError('cov_type="cluster" needs groups= when the model is specified.')
    return cov_type


def sum_by_cluster(scores: Floats, groups: Any) -> tuple[Any, Floats]:
    """Return the distinct labels, and the sum of each one's rows of `scores` (rows × k)."""
    labels, codes = np.unique(groups, return_inverse=True)
    sums = np.empty((len(labels), scores.shape[1]), order="F")
    for j, column in enumerate(scores.T):
        sums[:, j] = np.bincount(codes, column, len(labels))
    return labels, sums


@dataclass(frozen=True)
class ScoreSums:
    """What some rows add to the meat: their scores' outer product, or their sums by cluster."""

    outer: Any = 0.0
    clusters: tuple[tuple[Any, Floats], ...] = ()

    @classmethod
    def of(cls, scores: Floats, groups: Any = None, counts: Floats | None = None) -> Self:
        """Sum `scores` (rows × k), where each row stands for `counts` copies of itself."""
        if groups is None:
            block = Block(np.ascontiguousarray(scores.T), {}, 0, len(scores))
            return cls(outer=weighted_gram(block, counts))
        counted = scores if counts is None else scores * counts[:, None]
        return cls(clusters=(sum_by_cluster(counted, groups),))

    def __add__(self, other: ScoreSums) -> ScoreSums:
        return ScoreSums(self.outer + other.outer, self.clusters + other.clusters)

    @cached_property
    def by_cluster(self) -> Floats:
        """Clusters × k: the total score of each cluster."""
        labels, sums = zip(*self.clusters, strict=True)
        if len(sums) == 1:
            return sums[0]
        known = np.unique(np.concatenate(labels))
        totals = np.zeros((len(known), sums[0].shape[1]))
        for own, part in self.clusters:
            totals[known.searchsorted(own)] += part
        return totals

    @property
    def n_clusters(self) -> int | None:
        return len(self.by_cluster) if self.clusters else None

    def meat(self) -> Floats:
        """Return the covariance of the total score; for G clusters it has the factor G/(G − 1)."""
        if (count := self.n_clusters) is None:
            return self.outer
        if count < 2:
            raise EstimationError(
                "Clustered standard errors need at least two groups, but these rows have one."
            )
        return self.by_cluster.T @ self.by_cluster * (count / (count - 1))


def leverages(exog: Floats, inverse_gram: Floats, weights: Any = 1.0) -> Floats:
    """Return the diagonal of the hat matrix, given (XᵀWX)⁻¹."""
    return quadratic_forms(exog, inverse_gram) * weights


def leverage_factors(leverage: Floats, cov_type: str) -> Floats:
    """Return what HC2 or HC3 multiplies each score by.

    A row that is fitted exactly has a score of 0 but for rounding, which must not be blown up.
    """
    rest = np.where(leverage < _FULL_LEVERAGE, 1 - leverage, np.inf)
    return 1 / (np.sqrt(rest) if cov_type == "HC2" else rest)
