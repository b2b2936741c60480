"""The statistics of a fitted GLM. Each is a sum over blocks of rows, found on first use."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Booleans, Floats
from ...errors import EstimationError
from ...inference.glm.covariance import Information, information, sandwich, shape_error
from ...inference.glm.likelihood import (
    block_log_likelihood,
    likeliest_gamma_dispersion,
    with_parameter,
)
from ...inference.glm.tweedie import tweedie_dispersion
from ...solvers.blocks import constant_design, total
from ...solvers.glm import Family, fit_glm
from ...solvers.glm.passes import Problem
from ...solvers.smooth.curves import Curve
from ...solvers.smooth.reml import lost_df, roughness_rows
from ...solvers.whitening import whiten
from ..coefficients import Coefficients
from ..derived import derived
from ..smooth_terms import SmoothPart, SmoothTerms, curve_df


class GLMStatistics(Coefficients, SmoothTerms):
    """Coefficients, dispersions and likelihoods."""

    model: Any
    fit_options: Mapping[str, Any]
    estimates: Mapping[str, Any]

    @cached_property
    def family(self) -> Family:
        """The family, with its ``name``, ``link`` and fitted ``parameter``."""
        return replace(self.model.family, parameter=self.estimates["parameter"])

    @property
    def _fixed_family(self) -> Family:
        return with_parameter(self.family, self.family.parameter)

    @property
    def converged(self) -> bool:
        """Whether the fit found a finite maximum of the likelihood."""
        return self.estimates["converged"]

    @property
    def cov_type(self) -> str:
        """How the covariance of the coefficients is estimated."""
        return self.fit_options["cov_type"]

    @property
    def alpha(self) -> float:
        """The negative binomial's α, in the variance μ + αμ²."""
        return self._parameter("alpha")

    @property
    def power(self) -> float:
        """The Tweedie power p, in the variance φμᵖ."""
        return self._parameter("power")

    @property
    def precision(self) -> float:
        """The beta precision φ, in the variance μ(1 − μ)/(1 + φ)."""
        return self._parameter("precision")

    def _parameter(self, name: str) -> float:
        if self.family.parameter_name != name:
            raise AttributeError(f"The {self.family.name} family has no {name}.")
        return self.family.parameter

    @cached_property
    def _problem(self) -> Problem:
        whitened, curves = self.model.whitened(), self._curves
        rows = roughness_rows(curves, self.estimates["penalties"]) if curves else None
        return Problem(whitened.source, whitened.transform, self.family, rows)

    @cached_property
    def _curves(self) -> list[Curve]:
        return [curve.on(self.model.whitened().to_original) for curve in self.model.curves()]

    def _smooth_parts(self) -> list[SmoothPart]:
        if not self._curves:
            return []
        sample, rank, link = self.model.sample, self._problem.rank, self.family.link.name
        penalties = self.estimates["penalties"]
        lost = lost_df(self._curves, penalties, self._information.bread[:rank, :rank])
        scale = f"{'' if link == 'identity' else f'{link} of '}mean {sample.response.name}"
        edf = curve_df(sample.parts["mean"], self._kept, lost)
        return [SmoothPart({}, "mean", scale, penalties, edf)]

    def _smooth_estimates(self, part: SmoothPart) -> tuple[Floats, Floats, float]:
        return self._coefficients, self._covariance, self._reference_df

    @cached_property
    def _gamma(self) -> Floats:
        return self.model.whitened().from_original(self._coefficients)

    @derived
    def _information(self) -> Information:
        return information(self._problem, self._gamma)

    @property
    def _effective_df(self) -> float:
        return self._information.effective_df if self._curves else self._problem.rank

    @property
    def df_model(self) -> float:
        """The number of coefficients besides the intercept; for smooth terms, the effective one."""
        return self._effective_df - self.model.sample.parts["mean"].has_intercept

    @property
    def df_resid(self) -> float:
        """The number of observations less the number of coefficients."""
        return self.model.n_observations - self._effective_df

    @property
    def n_parameters(self) -> float:
        """The coefficients, dispersion and any other estimated parameter, as AIC counts them."""
        return self._effective_df + self.family.has_dispersion + self.family.free

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood lost against a perfect fit, at dispersion 1; NaN for beta."""
        return math.nan if self.family.name == "beta" else max(self._information.deviance, 0.0)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if the model has one, and the offset."""
        if self.family.name == "beta":
            return math.nan
        family, source = self._fixed_family, self.model.source().derive(constant_design)
        if not self.model.sample.parts["mean"].has_intercept:
            return float(Problem(source, np.eye(1), family).sums(np.zeros(1)).objective)
        return fit_glm(whiten(source), family).deviance

    @property
    def pearson_chi2(self) -> float:
        """The sum of squared Pearson residuals."""
        return float(self._information.pearson)

    @property
    def scale(self) -> float:
        """The dispersion in the standard errors: Pearson's χ² per degree of freedom, or 1."""
        if not self.family.has_dispersion:
            return 1.0
        return self.pearson_chi2 / self.df_resid if self.df_resid > 0 else math.nan

    @property
    def dispersion(self) -> float:
        """The dispersion in the distributions: by maximum likelihood, but unbiased for Gaussian."""
        return self.scale if self.family.name == "gaussian" else self._likeliest_dispersion

    @derived
    def _likeliest_dispersion(self) -> float:
        n_obs = self.model.n_observations
        if not self.family.has_dispersion:
            return 1.0
        if self.estimates["dispersion"] is not None:
            return self.estimates["dispersion"]
        if self.family.name == "gamma":
            return likeliest_gamma_dispersion(self.model.source(), self.deviance, n_obs)
        if self.family.name == "tweedie":
            whitened = self.model.whitened()
            return tweedie_dispersion(whitened, self._fixed_family, self._gamma, self.deviance)
        return self.deviance / n_obs

    def _spread(self) -> float:
        """Return the dispersion, or refuse if the data leave it unknown."""
        if self.family.has_dispersion and not (self.df_resid > 0 and self.dispersion > 0):
            raise EstimationError(
                "The model fits every row exactly, so the spread of the response is unknown. Use "
                "fewer terms or more rows."
            )
        return self.dispersion

    @cached_property
    def llf(self) -> float:
        """The log-likelihood, with every parameter at its maximum-likelihood estimate."""
        if not (dispersion := self._likeliest_dispersion) > 0:
            return math.inf
        problem = self._problem
        coefficients = problem.transform @ self._gamma
        return float(
            total(problem.source, block_log_likelihood, self.family, coefficients, dispersion)
        )

    @property
    def aic(self) -> float:
        """Akaike's criterion, −2·`llf` + 2·`n_parameters`."""
        return 2 * self.n_parameters - 2 * self.llf

    @property
    def bic(self) -> float:
        """Schwarz's criterion, −2·`llf` + log(n)·`n_parameters`."""
        return math.log(self.model.n_observations) * self.n_parameters - 2 * self.llf

    @cached_property
    def parameter_error(self) -> float:
        """The classical standard error of an estimated α or precision, and otherwise NaN."""
        if not self.family.has_shape:
            return math.nan
        if self.family.name == "beta":
            return self.family.parameter * math.sqrt(self._information.bread[-1, -1])
        return self.family.parameter * shape_error(self._problem, self._gamma)

    @derived
    def _whitened_covariance(self) -> tuple[Floats, int | None]:
        """The covariance of the whitened coefficients, and the number of clusters."""
        if self.cov_type != "nonrobust":
            return sandwich(self._information, self.cov_type, self.model.n_observations)
        rank = self._problem.rank
        return self.scale * self._information.bread[:rank, :rank], None

    @derived
    def _covariance(self) -> Floats:
        basis = self.model.whitened().to_original
        covariance = basis @ self._whitened_covariance[0] @ basis.T
        return (covariance + covariance.T) / 2

    @cached_property
    def _labels(self) -> pd.Index:
        return self.model.sample.parts["mean"].labels

    @property
    def _coefficients(self) -> Floats:
        return self.estimates["coefficients"]

    @property
    def _kept(self) -> Booleans:
        return self.model.whitened().kept

    @property
    def _reference_df(self) -> float:
        uses_t = self.family.has_dispersion and self.cov_type == "nonrobust"
        return self.df_resid if uses_t else math.inf
