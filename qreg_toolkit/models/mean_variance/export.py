"""The mean of a fit as a statsmodels results object."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression import linear_model
from statsmodels.regression.linear_model import WLS, RegressionResultsWrapper

from ..export import MarginalEffects


class RegressionResults(MarginalEffects, linear_model.RegressionResults):
    """statsmodels' results, with marginal effects."""


def to_statsmodels(result: Any) -> RegressionResultsWrapper:
    """Return weighted least-squares results with our coefficients and covariance.

    An iterated fit's weights include the inverse variances. An offset is taken from the response.
    """
    sample, kept = result.sample, result._kept
    rows = sample.rows
    exog = pd.DataFrame(rows.exog["mean"][:, kept], rows.index, result._labels[kept], copy=True)
    endog = pd.Series(rows.y - result.model.offset("mean"), rows.index, name=sample.response.name)
    weights = rows.roles.get("weights", 1.0) * np.ones(len(rows))
    if result.estimates["joint"]:
        weights /= result._scale(rows) ** 2
    model = WLS(endog, exog, weights)
    model.rank = exog.shape[1]
    covariance = result._covariance[np.ix_(kept, kept)]
    exported = RegressionResults(model, result._coefficients[kept], covariance, use_t=True)
    exported.normalized_cov_params = covariance / exported.scale
    exported.cov_params_default, exported.cov_type = covariance, result.cov_type
    exported.cov_kwds = {"description": f"Covariance ({result.cov_type}) from qreg_toolkit."}
    exported.df_resid_inference = result._reference_df
    if hasattr(result, "llf"):
        exported._cache.update(llf=result.llf, aic=result.aic, bic=result.bic)
    return RegressionResultsWrapper(exported)
