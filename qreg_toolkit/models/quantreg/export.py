"""One level of a quantile regression as a statsmodels results object."""

from __future__ import annotations

from typing import Any

import numpy as np
from statsmodels.regression import quantile_regression
from statsmodels.regression.linear_model import RegressionResultsWrapper

from ...errors import InputError
from ..export import MarginalEffects, labelled_data, name_covariance
from ..model import response_less_offset


class QuantRegResults(MarginalEffects, quantile_regression.QuantRegResults):
    """statsmodels' results, less the limits for outcomes that it inherits from least squares."""

    def get_prediction(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError(
            "statsmodels' obs_ci assumes errors of variance 1, so it is no band of outcomes. On "
            "the original result, use predict_interval() for outcomes, and predict_confidence() "
            "for the fitted quantile."
        )


def to_statsmodels(result: Any, position: int) -> RegressionResultsWrapper:
    """Return the level at `position`, without aliased columns and with any offset taken off y."""
    rows, kept = result.sample.rows, np.asarray(result.estimates["kept"])
    endog, exog = labelled_data(result.sample, response_less_offset(rows), kept)
    model = quantile_regression.QuantReg(endog, exog)
    model.rank = int(kept.sum())
    model.df_model, model.df_resid = model.rank - model.k_constant, result.df_resid

    known = np.isfinite(result._errors().reshape(len(result.levels), -1)[position, kept])
    columns = result.model.whitened().to_original[kept]
    covariance = columns @ result._blocks[position] @ columns.T
    covariance[~known, ~known] = np.nan
    params = result.estimates["coefficients"][position, kept]
    exported = QuantRegResults(model, params, covariance, use_t=True)
    exported.q = float(result.levels[position])
    name_covariance(exported, result.cov_type)
    exported.df_resid_inference = result._reference_df
    # Each row has a density of its own, so no one number stands for these.
    exported.sparsity = exported.bandwidth = np.nan
    exported._cache["prsquared"] = result._quality.explained[position]
    return RegressionResultsWrapper(exported)
