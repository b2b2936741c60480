"""The coefficients, tests and likelihood of a fitted mean and variance, found on first use."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...arguments import Floats
from ...errors import InputError
from ...inference.hypotheses import HypothesisTest
from ...inference.mean_variance import Covariance, constant_variance_test, covariance, penalised_df
from ...solvers.blocks import Block
from ...solvers.mean_variance import Designs, Fit
from ...solvers.mean_variance.designs import ByPart, predictor
from ...solvers.mean_variance.fit import likelihood_rows
from ...solvers.mean_variance.laws import LAWS
from ...solvers.mean_variance.likelihood import likelihood_sums
from ...solvers.mean_variance.stages import with_residuals
from ..base import Results
from ..derived import derived
from ..smooth_terms import SmoothPart, SmoothTerms, curve_df
from .estimates import PartCoefficients, from_estimates
from .wording import describe_scales


class MeanVarianceStatistics(Results, SmoothTerms):
    """The coefficients of each part, the test of constant variance, and the likelihood."""

    @property
    def _errors_name(self) -> str:
        return self.model.options["errors"]

    @property
    def converged(self) -> bool:
        """Whether every iteration met its tolerance."""
        return self.estimates["converged"]

    @property
    def cov_type(self) -> str:
        """How the standard errors are estimated."""
        return self.fit_options["cov_type"]

    @property
    def error_df(self) -> float:
        """The estimated degrees of freedom of t errors; infinite if their tails are not heavy."""
        self._require(self._errors_name == "t", 'error_df needs errors="t".')
        return math.exp(self.estimates["shape"][0]) if self.estimates["law"] == "t" else math.inf

    @cached_property
    def variance(self) -> PartCoefficients:
        """The coefficients of the log variance, with ``params``, ``bse``, ``wald_test``..."""
        self._require(
            not self.model.is_flexible("variance"),
            "A flexible variance has no coefficients. Use predict_variance or plot_variance.",
        )
        return PartCoefficients(self, "variance")

    @property
    def variance_params(self) -> pd.Series:
        """The coefficients of the log variance; for t errors, of the log of the squared scale."""
        return self.variance.params

    @cached_property
    def skewness(self) -> PartCoefficients:
        """The coefficients of the Box–Cox power."""
        self._require(self._errors_name == "box-cox", 'skewness needs errors="box-cox".')
        return PartCoefficients(self, "shape")

    @staticmethod
    def _require(condition: bool, message: str) -> None:
        if not condition:
            raise AttributeError(message)

    @cached_property
    def _coefficient_parts(self) -> dict[str, PartCoefficients]:
        """The parts that have coefficients to show, under the names of their formulas."""
        linear = [part for part in ("mean", "variance") if not self.model.is_flexible(part)]
        parts = {part: PartCoefficients(self, part) for part in linear}
        return parts | ({"skewness": self.skewness} if self._errors_name == "box-cox" else {})

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return one row for each coefficient of each part.

        Parameters
        ----------
        alpha : float
            The confidence limits have level 1 − `alpha`.

        Returns
        -------
        DataFrame
            ``part`` ("mean", "variance" or "skewness"), ``term``, ``estimate``, ``std_error``,
            ``statistic``, ``p_value``, ``conf_low`` and ``conf_high``. A flexible stage has none.
        """
        tables = {name: part.tidy(alpha) for name, part in self._coefficient_parts.items()}
        tables = tables or {"": PartCoefficients(self, "variance").tidy(alpha).iloc[:0]}
        return pd.concat(tables, names=["part"]).reset_index("part").reset_index(drop=True)

    @cached_property
    def _fit(self) -> Fit:
        return from_estimates(self.model.designs({}), self.estimates)

    @derived
    def _residual_rows(self) -> Designs:
        fit = self._fit
        designs = self.model.designs(self.estimates)
        return with_residuals(designs, fit.first, fit.penalties.get("first"))

    @derived
    def _joint_covariance(self) -> Covariance:
        return covariance(self._residual_rows, self._fit, self.cov_type)

    @derived
    def _lost_df(self) -> dict[str, Floats]:
        return penalised_df(self._residual_rows, self._fit)

    def _smooth_parts(self) -> list[SmoothPart]:
        parts, scales = [], describe_scales(self)
        for name, own in self._coefficient_parts.items():
            if (terms := self.sample.parts[name]).smooths:
                kept = self.model.whitened(own._part).kept
                penalties = self._fit.penalties[own._part]
                edf = curve_df(terms, kept, self._lost_df[own._part])
                parts.append(SmoothPart({"part": name}, name, scales[name], penalties, edf))
        return parts

    def _smooth_estimates(self, part: SmoothPart) -> tuple[Floats, Floats, float]:
        own = self._coefficient_parts[part.part]
        return own._coefficients, own._covariance, own._reference_df

    def test_constant_variance(self) -> HypothesisTest:
        """Test that the variance is constant, by Koenker's form of the Breusch–Pagan test.

        It regresses the first stage's squared residuals on the columns of the variance formula, or
        on the mean's if those are constant, and does not assume normal errors. With Box–Cox
        errors, the hypothesis is a constant coefficient of variation.

        Returns
        -------
        HypothesisTest
            With ``statistic``, ``df`` and ``pvalue``.
        """
        if self._variance_test is None:
            raise InputError("The model has no predictor along which the variance could change.")
        return self._variance_test

    @derived
    def _variance_test(self) -> HypothesisTest | None:
        rows = self._residual_rows
        relative = rows.on_source(self._fit.point) if self._errors_name == "box-cox" else None
        rows = rows.derive(_tested_squares, relative, self.estimates.get("variance_held_out"))
        for part in ("variance", "mean"):
            against = self.model.with_columns_of(part, rows)
            if test := constant_variance_test(against, part, self.cov_type == "cluster"):
                return test
        return None

    @cached_property
    def llf(self) -> float:
        """The log-likelihood at the estimates, which is its maximum only for an iterated fit."""
        self._require(
            self._errors_name != "empirical" and len(self._coefficient_parts) > 1,
            "A fit with empirical errors or a flexible stage has no likelihood.",
        )
        rows, fit = self.model.designs({}), self._fit
        if fit.hidden.size:
            rows = likelihood_rows(self._residual_rows, replace(fit, joint=True))[0]
        deviance = float(likelihood_sums(rows, LAWS[fit.law], fit.point, None).objective)
        # Sampling weights have no scale of their own, so they count as adding up to the rows.
        return -deviance / 2 * (self.nobs / self.model.whitened().total_weight)

    @property
    def n_parameters(self) -> float:
        """The number of estimated parameters, which AIC and BIC charge for."""
        count = sum(columns.shape[1] for columns in self._fit.directions().values())
        if any(terms.smooths for terms in self.sample.parts.values()):
            count -= sum(lost.sum() for lost in self._lost_df.values())
        return count + (self._errors_name == "t" and self.estimates["law"] != "t")

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return -2 * self.llf + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        """Schwarz's information criterion."""
        return -2 * self.llf + math.log(self.nobs) * self.n_parameters


def _tested_squares(block: Block, relative: ByPart | None, learnt: Any) -> dict[str, Floats]:
    """Return squared residuals whose mean is constant under the hypothesis."""
    if relative is None:
        squares = block["residual"] ** 2 * block["freedom"]
    else:
        ratios = block["endog"] / predictor(block, "mean", relative)
        squares = special.boxcox(ratios, predictor(block, "shape", relative)) ** 2
    # The formula's own offset belongs to the hypothesis, but what a learner has found does not.
    offset = predictor(block, "variance", {})
    found = 0 if learnt is None else learnt[block.start : block.stop]
    return {"square": squares * np.exp(found - offset)}
