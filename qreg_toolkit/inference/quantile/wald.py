"""Wald tests and simultaneous bands from a joint covariance."""

from __future__ import annotations

import numpy as np
from scipy.special import fdtrc

from ...arguments import Floats
from ...errors import EstimationError
from ..hypotheses import HypothesisTest, critical_value
from .covariance import square_root

_BAND_DRAWS = 20_000


def f_test(
    hypothesis: str, estimates: Floats, covariance: Floats, df_denom: float
) -> HypothesisTest:
    """Test that all `estimates` are zero."""
    errors, count = np.sqrt(np.abs(covariance.diagonal())), len(estimates)
    errors[errors == 0] = 1
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    if not values[0] > 1e-11 * values[-1]:
        raise EstimationError(
            f"The covariance of these {count} restrictions is singular, so they cannot be tested "
            "together. That needs more clusters or bootstrap draws than restrictions, and levels "
            "whose fits differ. Use fewer levels or terms."
        )
    statistic = float(((estimates / errors) @ vectors) ** 2 @ (1 / values)) / count
    pvalue = float(fdtrc(count, df_denom, statistic))
    return HypothesisTest(hypothesis, statistic, pvalue, count, int(df_denom))


def row_space(contrasts: Floats) -> Floats:
    """Return orthonormal rows that state the same hypothesis, whatever the units of `contrasts`."""
    return np.linalg.qr(contrasts[::-1, ::-1].T)[0].T[:, ::-1]


def simultaneous_critical(covariance: Floats, df: float, alpha: float) -> float:
    """Return the 1 − `alpha` quantile of the largest |t| among correlated estimates."""
    pointwise, errors = critical_value(df, alpha), np.sqrt(covariance.diagonal())
    bonferroni = critical_value(df, alpha / len(errors))
    # Too few simulated maxima would lie beyond so small an alpha.
    if len(errors) == 1 or alpha * _BAND_DRAWS < 20 or not errors.all():
        return bonferroni
    root = square_root(covariance / np.outer(errors, errors))
    rng = np.random.default_rng(0)
    largest = np.abs(root @ rng.standard_normal((len(errors), _BAND_DRAWS))).max(axis=0)
    largest /= np.sqrt(rng.chisquare(df, _BAND_DRAWS) / df)
    return float(np.clip(np.quantile(largest, 1 - alpha), pointwise, bonferroni))
