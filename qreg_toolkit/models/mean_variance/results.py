"""A fitted mean and variance: predictions, coefficients and the summary."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ...arguments import Floats
from ...design import Rows
from ...distributions import BoxCox, Distribution, Empirical, LocationScale, Normal, StudentT
from ...errors import InputError
from ...inference.hypotheses import HypothesisTest
from ...inference.mean_variance import Covariance, constant_variance_test, covariance, penalised_df
from ...solvers.blocks import Block
from ...solvers.mean_variance import Designs, Fit
from ...solvers.mean_variance.designs import ByPart, predictor
from ...solvers.mean_variance.fit import likelihood_rows, standardised
from ...solvers.mean_variance.laws import LAWS
from ...solvers.mean_variance.likelihood import likelihood_sums
from ...solvers.mean_variance.stages import with_residuals
from ..base import Results
from ..derived import derived
from ..smooth_terms import SmoothPart, SmoothTerms, curve_df
from .estimates import PartCoefficients, from_estimates
from .flexible import predict_log_variance
from .wording import describe_fit, describe_parts, describe_scales, notes_on

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The variance of a row far beyond the data stays positive and finite.
_LOG_VARIANCE_RANGE = (-700.0, 700.0)


class MeanVarianceResults(Results, SmoothTerms):
    """A fitted mean and variance. With a linear mean it is a `LinearMeanResults`."""

    @property
    def title(self) -> str:
        return "Box–Cox (LMS) model" if self._errors_name == "box-cox" else "Mean and variance"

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
                kept, penalties = self.model.whitened(name).kept, self._fit.penalties[own._part]
                edf = curve_df(terms, kept, self._lost_df[own._part])
                parts.append(SmoothPart({"part": name}, name, scales[name], penalties, edf))
        return parts

    def _smooth_estimates(self, part: SmoothPart) -> tuple[Floats, Floats, float]:
        own = self._coefficient_parts[part.part]
        return own._coefficients, own._covariance, own._reference_df

    def _linear(self, part: str, rows: Rows) -> Floats:
        coefficients = self.estimates["shape" if part == "skewness" else part]
        return rows.exog[part] @ coefficients + self.model.offset(part, rows)

    def _predict(self, rows: Rows) -> Floats:
        if not self.model.is_flexible("mean"):
            return self._linear("mean", rows)
        learner = self.model.learner("mean", self.fit_options)
        return learner.predict(self.estimates["mean_learner"], rows) + self.model.offset(
            "mean", rows
        )

    def _scale(self, rows: Rows) -> Floats:
        if self.model.is_flexible("variance"):
            learner = self.model.learner("variance", self.fit_options)
            log_variance = predict_log_variance(learner, self.estimates["variance_learner"], rows)
            log_variance += self.estimates["variance"][0] + self.model.offset("variance", rows)
        else:
            log_variance = self._linear("variance", rows)
        return np.exp(np.clip(log_variance, *_LOG_VARIANCE_RANGE) / 2) * self.widening

    @property
    def widening(self) -> float:
        """What predictions multiply the fitted scale by, since curves follow their own rows.

        It is 1 for a model without ``s(x)``, or with a flexible stage.
        """
        return self.estimates.get("widening", 1.0)

    def _optimism(self) -> float:
        """Return how much larger the standardised errors of new rows are than the fitted rows'.

        Each parameter makes their mean square larger by 2/n, which is Akaike's correction. The
        leverages of a two-stage fit have already allowed for half of the mean's share.
        """
        allowed = (
            0 if self.estimates["joint"] else self._coefficient_parts["mean"]._effective_df / 2
        )
        return math.exp((self.n_parameters - allowed) / self.nobs)

    def _distribution(self, rows: Rows) -> Distribution:
        centre, scale = self._predict(rows), self._scale(rows)
        if self._errors_name == "box-cox":
            if outside := np.count_nonzero(centre <= 0):
                raise InputError(
                    f"In {outside:,} of these rows the median is 0 or less, which Box–Cox errors "
                    "do not allow: they lie too far beyond the fitted data."
                )
            return BoxCox(centre, scale, self._linear("skewness", rows))
        if self._errors_name == "empirical":
            return LocationScale(self._empirical_errors, centre, scale)
        if self.estimates["law"] == "t":
            return LocationScale(StudentT(self.error_df), centre, scale)
        return Normal(centre, scale)

    @derived
    def _standardised(self) -> Floats:
        """Each fitted row's standardised residual, and its weight."""
        self.sample.require_in_memory("resid_standardized", "Use resid and predict_variance().")
        rows, moving = likelihood_rows(self._residual_rows, self._fit)
        return np.hstack(rows.source.map(standardised, rows.on_source(moving)))

    @cached_property
    def _empirical_errors(self) -> Empirical:
        errors, credit = self._standardised
        weights = self.sample.rows.roles.get("weights")
        return Empirical(errors[credit > 0], None if weights is None else weights[credit > 0])

    @property
    def resid_standardized(self) -> pd.Series:
        """Residuals over their fitted scale, which `widening` does not touch.

        In a staged fit they are out of fold, or corrected for leverage.
        """
        if self._errors_name == "box-cox":
            fitted = type(self)(self.model, self.fit_options, {**self.estimates, "widening": 1.0})
            return fitted.quantile_residuals().rename(None)
        errors, credit = self._standardised
        return pd.Series(np.where(credit > 0, errors, np.nan), index=self.sample.rows.index)

    def predict_variance(self, data: Any = None) -> pd.Series:
        """Predict the variance of the response.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.

        Returns
        -------
        Series
            Always positive. It is infinite for t errors with 2 degrees of freedom or fewer.
        """
        return self._by_row(data, self.distribution_roles, self._variance_of)

    def _variance_of(self, rows: Rows) -> Floats:
        if self._errors_name == "box-cox":
            return self._distribution(rows).var()
        df = self.error_df if self._errors_name == "t" else math.inf
        return self._scale(rows) ** 2 * (1 / (1 - 2 / df) if df > 2 else math.inf)

    def plot_variance(
        self,
        x: Any = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Plot the variance function over the squared residuals, on a square-root scale.

        Parameters
        ----------
        x, at, by, ax
            As for `plot_bands`.

        Returns
        -------
        Axes
        """
        from ...display.variance import plot_variance

        self.sample.require_in_memory("A plot")
        residuals = self.resid.to_numpy()
        if not self.estimates["joint"]:
            residuals = np.concatenate(self._residual_rows.source.map(Block.get, "residual"))
        if np.isfinite(self._variance_of(self.sample.rows.take(slice(0, 200)))).all():
            return plot_variance(self.sample, residuals**2, self.predict_variance, x, at, by, ax)

        def spread(frame: pd.DataFrame) -> pd.Series:
            band = self.predict_interval(frame, coverage=math.erf(0.5**0.5))
            return ((band["upper"] - band["lower"]) / 2) ** 2

        label = "Squared half-width of the 68% band"
        return plot_variance(self.sample, residuals**2, spread, x, at, by, ax, label)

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

    def _facts(self) -> list[tuple[str, Any]]:
        return describe_fit(self)

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        titles = describe_parts(self)
        tables = [
            (titles[name], part._coefficient_table().drop(self.sample.parts[name].basis_names))
            for name, part in self._coefficient_parts.items()
        ]
        return [(title, table) for title, table in tables if len(table)] + self._smooth_tables()

    def _notes(self) -> list[str]:
        return notes_on(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result, with the rows that it was fitted to, for `qreg_toolkit.load`."""
        for part in ("mean", "variance"):
            if not isinstance(method := self.model.options[part], str):
                raise InputError(
                    f"A saved file holds no code, so it cannot hold the {type(method).__name__} "
                    f"that fits this {part}. Use pickle for this result."
                )
        super().save(path)


def _tested_squares(block: Block, relative: ByPart | None, learnt: Any) -> dict[str, Floats]:
    """Return squared residuals whose mean is constant under the hypothesis."""
    if relative is None:
        squares = block["residual"] ** 2 * block["freedom"]
    else:
        ratios = block["endog"] / predictor(block, "mean", relative)
        squares = special.boxcox(ratios, predictor(block, "shape", relative)) ** 2
    # The formula's own offset belongs to the hypothesis, but what a learner has found does not.
    offset = predictor(block, "variance", {})
    return {
        "square": squares
        * np.exp((0 if learnt is None else learnt[block.start : block.stop]) - offset)
    }
