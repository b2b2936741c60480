"""Covariances of the form H(q)⁻¹ Cov(score(q), score(r)) H(r)⁻¹."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arguments import Floats, Integers
from .covariance import ProcessCovariance, no_errors
from .densities import common_density, difference_quotient, gaussian_kernel, score_gram
from .rows import Process

_CLASSICAL = {"nid": difference_quotient, "ker": gaussian_kernel, "iid": common_density}


@dataclass(kw_only=True)
class Sandwich(ProcessCovariance):
    """Independent rows, whose scores have covariance (min(q, r) − qr)·`meat`."""

    breads: Floats
    meat: Floats

    def _blocks(self) -> Floats:
        levels = self.levels[:, None, None]
        return levels * (1 - levels) * (self.breads @ self.meat @ self.breads)

    def _joint(self, contrasts: Floats, positions: Integers) -> Floats:
        levels = np.repeat(self.levels[positions], len(contrasts))
        loadings = np.concatenate(contrasts @ self.breads[positions])
        bridge = np.minimum.outer(levels, levels) - np.outer(levels, levels)
        return bridge * (loadings @ self.meat @ loadings.T)


def classical_sandwich(process: Process, cov_type: str) -> Sandwich:
    """Return the covariance that R's ``summary.rq`` calls "nid", "ker" or "iid"."""
    reason = (
        f"cov_type={cov_type!r} finds no density there for some coefficient, as happens with tied "
        "responses, a rare category or few rows beyond the level. The default cov_type copes best."
    )
    return Sandwich(
        **invert(process.levels, _CLASSICAL[cov_type](process), reason),
        meat=score_gram(process),
        df=process.n_rows - process.whitened.rank,
    )


def invert(levels: Floats, hessians: Floats, reason: str) -> dict[str, Any]:
    """Return the levels, breads and failures of a sandwich; `reason` explains a singular H."""
    values, vectors = np.linalg.eigh(hessians)
    singular = ~(values[:, 0] > 1e-13 * values[:, -1])
    values[singular] = np.inf
    return {
        "levels": levels,
        "breads": vectors / values[:, None] @ vectors.transpose(0, 2, 1),
        "failures": {int(k): no_errors(levels[k], reason) for k in np.flatnonzero(singular)},
    }
