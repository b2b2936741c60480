"""The likelihood-ratio test between two nested GLMs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special

from ...errors import EstimationError, InputError, warn
from ...inference.hypotheses import HypothesisTest
from ...solvers.blocks import ArrayRows
from ...solvers.whitening import whiten


def likelihood_ratio(first: Any, second: Any) -> HypothesisTest:
    """Test the fit with fewer parameters against the other."""
    if any(curve.fixed != 0 for fit in (first, second) for curve in fit.model.curves()):
        raise InputError(
            "The likelihood ratio of a fit with a penalised s(x) has no χ² distribution. Use "
            "wald_test for a linear term, or compare the fits by aic or with qreg_toolkit.compare."
        )
    if any("weights" in fit.sample.role_columns for fit in (first, second)):
        raise InputError("With sampling weights the likelihood ratio is not χ². Use wald_test.")
    small, large = sorted((first, second), key=lambda result: result.n_parameters)
    on_boundary = small.family.name == "poisson" and large.family.name == "negative_binomial"
    _check_nested(small, large, on_boundary and large.family.free)
    if not (df := round(large.n_parameters - small.n_parameters)) > 0:
        raise InputError(
            "The two fits have the same number of parameters: neither restricts the other."
        )
    if not (math.isfinite(small.llf) and math.isfinite(large.llf)):
        raise EstimationError("A fit has no finite log-likelihood. Use wald_test instead.")
    if large.cov_type == "cluster":
        warn(
            "The likelihood-ratio test takes the rows as independent. For clusters, use wald_test."
        )
    statistic = max(2 * (large.llf - small.llf), 0.0)
    pvalue = special.chdtrc(df, statistic)
    if on_boundary and statistic > 0:
        # α cannot be negative, so half the time it adds nothing (Self and Liang 1987).
        pvalue = (pvalue + (special.chdtrc(df - 1, statistic) if df > 1 else 0.0)) / 2
    return HypothesisTest(
        "The smaller model is enough (likelihood ratio)", statistic, float(pvalue), df
    )


def _check_nested(small: Any, large: Any, frees_alpha: bool) -> None:
    a, b = small.family, large.family
    same_family = a.name == b.name and (b.free or (not a.free and a.parameter == b.parameter))
    if not (same_family or frees_alpha) or a.link.name != b.link.name:
        raise InputError(
            f"A {a.name} fit with the {a.link.name} link is not nested in a {b.name} fit with the "
            f"{b.link.name} link. Compare them by aic, or with qreg_toolkit.compare."
        )
    inner, outer = small.model.source(), large.model.source()
    if not all(
        np.array_equal(inner.arrays.get(name, ()), outer.arrays.get(name, ()))
        for name in ("endog", "weights")
    ):
        raise InputError(
            f"The fits must share their responses and weights, but these differ ({small.nobs:,} "
            f"and {large.nobs:,} rows). A missing value may have dropped a row from only one."
        )
    # A combination of the smaller design, and the change of offset, must add nothing to the larger.
    whitened = small.model.whitened()
    mixture = whitened.to_original @ np.sqrt(np.arange(2.0, whitened.rank + 2)) @ inner.columns
    shift = inner.arrays.get("offset", 0.0) - outer.arrays.get("offset", 0.0)
    basis = whiten(ArrayRows(outer.columns.T))
    design = basis.source.columns.T  # type: ignore[attr-defined]
    for column in (mixture, shift + 0 * mixture):
        fitted = design @ (basis.transform @ (column @ design @ basis.transform)) / len(column)
        if np.abs(column - fitted).max() > 1e-6 * max(np.abs(column).max(), 1e-6):
            raise InputError(
                "The fits are not nested: the smaller has a term or an offset that the larger "
                "cannot reproduce. Compare them by aic, or with qreg_toolkit.compare."
            )
