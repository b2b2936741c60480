"""The covariance of a quantile regression with penalised curves.

An L1 penalty is a Laplace prior on a curve's differences. The sandwich takes the normal prior of
the same scale in its place, which stiffens the bread and adds the bias of smoothing to the meat.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...arguments import Floats
from ...solvers.smooth.curves import Curve
from ...solvers.smooth.reml import bias_meat, roughness_rows
from .adaptive import adaptive_parts
from .covariance import ProcessCovariance, no_errors, square_root
from .rows import Process
from .sandwich import COINCIDE, ClusterSandwich, Sandwich, balanced_scores
from .steps import with_steps


def smooth_sandwich(
    process: Process, curves: Sequence[Curve], penalties: Floats, clustered: bool
) -> ProcessCovariance:
    """Return the covariance, given levels × curves penalties on the original coefficients."""
    levels, (hessians, meats, heaps) = process.levels, adaptive_parts(process, penalised=True)
    curves = [curve.on(process.whitened.to_original) for curve in curves]
    breads, biases, failures = np.zeros_like(hessians), np.zeros_like(hessians), {}
    for k, (q, hessian) in enumerate(zip(levels, hessians, strict=True)):
        meat = meats[k] = q * (1 - q) * meats[k]
        # The check loss over this is minus a log-likelihood.
        dispersion = np.trace(meat) / np.trace(hessian) if hessian.any() else 1.0
        rows = roughness_rows(curves, penalties[k] ** 2 / dispersion)
        values, vectors = np.linalg.eigh(hessian + rows.T @ rows)
        if not (hessian.any() and values[0] > 1e-15 * values[-1]):
            failures[k] = no_errors(q, COINCIDE)
            continue
        breads[k], biases[k] = vectors / values @ vectors.T, bias_meat(meat, hessian, rows.T @ rows)
        hessians[k] += rows.T @ rows
    found: ProcessCovariance
    if clustered:
        on_fit, unsigned = balanced_scores(process)
        found = ClusterSandwich(levels, failures, breads, process, on_fit, unsigned + biases)
    else:
        halves = square_root((meats + biases) / (levels * (1 - levels))[:, None, None])
        found = Sandwich(levels, failures, breads @ halves, np.eye(process.whitened.rank))
    return with_steps(found, process, hessians, heaps)
