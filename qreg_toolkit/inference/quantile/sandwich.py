"""Covariances of the form H(q)⁻¹ Cov(score(q), score(r)) H(r)⁻¹."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ...arguments import Floats, Integers
from ...solvers.blocks import Block, total
from ..sandwich import ScoreSums, sum_by_cluster
from .adaptive import adaptive_parts
from .covariance import ProcessCovariance, no_errors, square_root
from .densities import common_density, difference_quotient, gaussian_kernel, uniform_kernel
from .rows import Process, residuals
from .steps import with_steps

FIXED_RULES = {
    "nid": difference_quotient,
    "ker": gaussian_kernel,
    "iid": common_density,
    "cluster_ker": uniform_kernel,
}
CLUSTERED = ("cluster", "cluster_ker")
COV_TYPES = ("adaptive", "nid", "ker", "iid", *CLUSTERED, "boot")
COINCIDE = "the fits at all levels around it coincide, as happens with tied responses."


@dataclass
class Sandwich(ProcessCovariance):
    """Independent rows, whose scores have covariance (min(q, r) − qr)·`meat`."""

    breads: Floats
    meat: Floats

    def _blocks(self) -> Floats:
        levels = self.levels[:, None, None]
        return levels * (1 - levels) * (self.breads @ self.meat @ _flipped(self.breads))

    def _joint(self, contrasts: Floats, positions: Integers) -> Floats:
        levels = np.repeat(self.levels[positions], len(contrasts))
        loadings = np.concatenate(contrasts @ self.breads[positions])
        bridge = np.minimum.outer(levels, levels) - np.outer(levels, levels)
        return bridge * (loadings @ self.meat @ loadings.T)


@dataclass
class ClusterSandwich(ProcessCovariance):
    """Independent clusters, whose scores are summed (Parente and Santos Silva 2013).

    A row on the fit has no sign. At each level it gets the score `on_fit`, and `unsigned` is
    added to the meat.
    """

    breads: Floats
    process: Process
    on_fit: Floats
    unsigned: Floats

    def _blocks(self) -> Floats:
        identity = np.eye(self.breads.shape[1])
        return np.array([self._joint(identity, k) for k in np.arange(len(self.levels))[:, None]])

    def _joint(self, contrasts: Floats, positions: Integers) -> Floats:
        whitened, loadings = self.process.whitened, contrasts @ self.breads[positions]
        scores = [(self.levels[k], self.on_fit[k], *self.process.fits[k]) for k in positions]
        sums = total(whitened.source, _cluster_sums, scores, loadings @ whitened.transform.T)
        return sums.meat() + block_diag(*loadings @ self.unsigned[positions] @ _flipped(loadings))


def _cluster_sums(block: Block, scores: list[Any], loadings: Floats) -> ScoreSums:
    weights, sums = block.get("weights", 1.0), []
    for (q, on_fit, *fit), loading in zip(scores, loadings, strict=True):
        values = residuals(block, *fit)
        signed = weights * np.where(values == 0, on_fit, q - (values < 0))
        labels, by_cluster = sum_by_cluster(block.exog * signed[:, None], block["groups"])
        sums.append(by_cluster @ loading.T)
    return ScoreSums(clusters=((labels, np.hstack(sums)),))


def balanced_scores(process: Process) -> tuple[Floats, Floats]:
    """Score rows on the fit so that all scores sum to zero, and give them the model's variance.

    Counting them as above the fit would turn tied responses into a drift that all clusters share.
    """
    on_fit, unsigned = [], []
    for q, fit in zip(process.levels, process.fits, strict=True):
        others, weight, gram = total(process.whitened.source, _sums_on_fit, q, *fit)
        on_fit.append(np.clip(-others / (weight or np.inf), q - 1, q))
        unsigned.append(q * (1 - q) * process.whiten(gram))
    return np.array(on_fit), np.array(unsigned)


def _sums_on_fit(block: Block, q: float, point: Floats, rounding: float) -> tuple[Any, ...]:
    values, weights = residuals(block, point, rounding), block.weights
    on = values == 0
    rows = block.exog[on] * weights[on, None]
    return weights @ (~on * (q - (values < 0))), weights[on].sum(), rows.T @ rows


def effective_clusters(process: Process) -> Floats:
    """Return the number of equal clusters on which each coefficient in effect rests.

    It is one over the sum of the clusters' squared shares in the least-squares variance, and
    infinite for an aliased column.
    """
    whitened = process.whitened
    loadings = whitened.to_original[whitened.kept]
    loadings = loadings / np.abs(loadings).max(axis=1, keepdims=True) @ whitened.transform.T
    shares = total(whitened.source, _variance_shares, loadings / whitened.total_weight).by_cluster
    counts = np.full(len(whitened.kept), np.inf)
    counts[whitened.kept] = shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0)
    return counts


def _variance_shares(block: Block, loadings: Floats) -> ScoreSums:
    influences = loadings @ block.exog.T * block.get("weights", 1.0)
    return ScoreSums.of(influences.T**2, block["groups"])


def estimate(process: Process, cov_type: str) -> ProcessCovariance:
    """Return the covariance that `cov_type` names."""
    if cov_type in FIXED_RULES:
        return classical(process, cov_type)
    levels, (hessians, meats, heaps) = process.levels, adaptive_parts(process)
    failures, breads = _invert(levels, hessians, COINCIDE)
    found: ProcessCovariance
    if cov_type == "cluster":
        found = ClusterSandwich(levels, failures, breads, process, *balanced_scores(process))
    else:
        # Each level's own meat goes into its bread. The levels keep the correlation that the model
        # implies, which is steadier than a count of the few rows between neighbouring fits.
        root = np.linalg.cholesky(process.score_gram)
        inverse = np.linalg.inv(root)
        halves = root @ square_root(inverse @ meats @ inverse.T)
        found = Sandwich(levels, failures, breads @ halves, np.eye(len(root)))
    return with_steps(found, process, hessians, heaps)


def classical(process: Process, cov_type: str) -> Sandwich | ClusterSandwich:
    """Return the covariance by one of the `FIXED_RULES`."""
    reason = (
        f"cov_type={cov_type!r} finds no density there for some coefficient, as happens with "
        "tied responses, a rare category or few rows beyond the level. Try the default."
    )
    levels = process.levels
    failures, breads = _invert(levels, FIXED_RULES[cov_type](process), reason)
    if cov_type == "cluster_ker":
        return ClusterSandwich(levels, failures, breads, process, levels, np.zeros_like(breads))
    return Sandwich(levels, failures, breads, process.score_gram)


def _invert(levels: Floats, hessians: Floats, reason: str) -> tuple[dict[int, str], Floats]:
    values, vectors = np.linalg.eigh(hessians)
    singular = ~(values[:, 0] > 1e-13 * values[:, -1])
    values[singular] = np.inf
    failures = {int(k): no_errors(levels[k], reason) for k in np.flatnonzero(singular)}
    return failures, vectors / values[:, None] @ _flipped(vectors)


def _flipped(matrices: Floats) -> Floats:
    return matrices.transpose(0, 2, 1)
