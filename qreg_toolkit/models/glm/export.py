"""A fitted GLM as a statsmodels results object."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import families, generalized_linear_model
from statsmodels.genmod.generalized_linear_model import GLM, GLMResultsWrapper
from statsmodels.tools.sm_exceptions import DomainWarning

from ..export import MarginalEffects, labelled_data, name_covariance
from ..model import total_offset
from .specification import STATSMODELS_FAMILIES


class GLMResults(MarginalEffects, generalized_linear_model.GLMResults):
    """statsmodels' results, whose marginal effects also allow an offset."""


class Beta(families.Binomial):
    """Gives a beta fit its mean function, since statsmodels has no such GLM family."""


def to_statsmodels(result: Any) -> GLMResultsWrapper:
    """Return statsmodels results with our coefficients, covariance and likelihood."""
    sample, kept = result.sample, result._kept
    rows, roles = sample.rows, sample.rows.roles
    endog, exog = labelled_data(sample, rows.y, kept)
    if "trials" in roles:
        endog = pd.concat([endog, (roles["trials"] - endog).rename("failures")], axis=1)
    arrays = {name: roles.get(name) for name in ("exposure", "var_weights", "freq_weights")}
    if "weights" in roles:
        arrays["freq_weights"] = roles["weights"] / roles["weights"].mean()
    arrays["offset"] = total_offset(rows)
    with warnings.catch_warnings():
        # The fit has already kept every mean inside its range.
        warnings.simplefilter("ignore", DomainWarning)
        copies = {name: np.array(array) for name, array in arrays.items() if array is not None}
        model = GLM(endog, exog, _family(result.family), **copies)

    scale, covariance = result.scale, result._covariance[np.ix_(kept, kept)]
    params = result._coefficients[kept]
    model.scale, model.scaletype, model.mu = scale, scale, model.predict(params)
    model.df_model, model.df_resid = result.df_model, result.df_resid
    uses_t = bool(np.isfinite(result._reference_df))
    exported = GLMResults(model, params, covariance / (scale or 1.0), scale, use_t=uses_t)
    exported.cov_params_default = covariance
    name_covariance(exported, result.cov_type)
    exported.method, exported.converged = "Newton", result.converged
    exported.fit_history = {"iteration": result.estimates["iterations"]}
    for name in ("llf", "aic", "deviance", "pearson_chi2"):
        exported._cache[name] = getattr(result, name)
    exported._cache["bic_llf"] = result.bic
    return GLMResultsWrapper(exported)


def _family(family: Any) -> Any:
    options = {"link": family.link.to_statsmodels(), "check_link": False}
    if family.name == "beta":
        return Beta(**options)
    if family.name == "negative_binomial" and family.parameter == 0:
        return families.Poisson(**options)
    extra = {"negative_binomial": "alpha", "tweedie": "var_power"}.get(family.name)
    options |= {extra: family.parameter} if extra else {}
    return getattr(families, STATSMODELS_FAMILIES[family.name])(**options)
