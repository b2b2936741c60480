"""The mean of a fit as a statsmodels results object."""

from __future__ import annotations

from typing import Any

import numpy as np
from statsmodels.regression import linear_model
from statsmodels.regression.linear_model import WLS, RegressionResultsWrapper

from ..export import MarginalEffects, labelled_data, name_covariance
from ..model import response_less_offset


class RegressionResults(MarginalEffects, linear_model.RegressionResults):
    """statsmodels' results, with marginal effects."""


def to_statsmodels(result: Any) -> RegressionResultsWrapper:
    """Return weighted least-squares results with our coefficients and covariance.

    An iterated fit's weights include the inverse variances. An offset is taken from the response.
    """
    sample, kept = result.sample, result._kept
    rows = sample.rows
    endog, exog = labelled_data(sample, response_less_offset(rows), kept)
    weights = rows.roles.get("weights", 1.0) * np.ones(len(rows))
    if result.estimates["joint"]:
        weights /= result._scale(rows) ** 2
    model = WLS(endog, exog, weights)
    model.rank = exog.shape[1]
    covariance = result._covariance[np.ix_(kept, kept)]
    exported = RegressionResults(model, result._coefficients[kept], covariance, use_t=True)
    exported.normalized_cov_params = covariance / exported.scale
    exported.cov_params_default = covariance
    name_covariance(exported, result.cov_type)
    exported.df_resid_inference = result._reference_df
    if hasattr(result, "llf"):
        exported._cache.update(llf=result.llf, aic=result.aic, bic=result.bic)
    return RegressionResultsWrapper(exported)
