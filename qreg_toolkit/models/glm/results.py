"""The results of a GLM: predictions, bands and the summary."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ...arguments import Floats, band_levels, check_probability
from ...design import Rows
from ...distributions import Distribution
from ...errors import InputError
from ...inference.glm.likelihood import plug_in
from ...inference.hypotheses import HypothesisTest, critical_value
from ...parallel import single_threaded_blas
from ...solvers.blocks import ArrayRows, Block, total
from ...solvers.glm import Family
from ...solvers.glm.passes import linear_predictor, row_terms
from ...solvers.gram import quadratic_forms
from ..base import Results
from ..model import row_arrays, total_offset
from .likelihood_ratio import likelihood_ratio
from .statistics import GLMStatistics
from .uncertainty import mixed_quantiles, plausible_spreads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COVERAGE_IN_SUMMARY = 0.9


class GLMResults(GLMStatistics, Results):
    """A fitted generalised linear model."""

    @property
    def title(self) -> str:
        return f"{self.family.name.replace('_', ' ').capitalize()} GLM".replace("gaus", "Gaus")

    @property
    def distribution_roles(self) -> tuple[str, ...]:  # type: ignore[override]
        spreads = self.family.averaged or not self.family.discrete
        return (*self.prediction_roles, "var_weights") if spreads else self.prediction_roles

    def _eta(self, rows: Rows) -> Floats:
        # After a long product, BLAS's own threads would spin on the cores that ours need next.
        with single_threaded_blas(rows.exog["mean"].size):
            eta = rows.exog["mean"] @ self._coefficients
        if (offset := total_offset(rows)) is not None:
            eta += offset
        return eta + np.log(rows.roles["exposure"]) if "exposure" in rows.roles else eta

    def _mean(self, eta: Floats) -> Floats:
        """Return the mean, which for a binomial is the probability."""
        family = self.family
        with np.errstate(all="ignore"):
            mean = family.mean(eta)
        if outside := len(mean) - np.count_nonzero(np.isfinite(mean)):
            mend = f" The {family.default_link} link has no such limit."
            raise InputError(
                f"In {outside:,} of these rows, the {family.link.name} link gives no mean that the "
                f"{family.name} family allows: they lie too far beyond the fitted data."
                + mend
                * (family.link.name != family.default_link)
            )
        return mean

    def _predict(self, rows: Rows) -> Floats:
        return self._mean(self._eta(rows)) * rows.roles.get("trials", 1.0)

    def _distribution(self, rows: Rows) -> Distribution:
        mean = self._mean(self._eta(rows))
        return plug_in(self.family, mean, self._spread(), **_sizes(rows.roles))

    def _eta_error(self, rows: Rows) -> Floats:
        """Return the standard error of each row's linear predictor."""
        basis, covariance = self.model.whitened().to_original, self._whitened_covariance[0]
        with single_threaded_blas(rows.exog["mean"].size + basis.size):
            return np.concatenate(ArrayRows(rows.exog["mean"]).map(_errors_of, basis, covariance))

    def predict_interval(
        self, data: Any = None, *, coverage: float = 0.9, parameter_uncertainty: bool = False
    ) -> pd.DataFrame:
        """Predict the central band that holds a share `coverage` of outcomes.

        A band of counts holds more than that; `attained_coverage` says how much.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.
        coverage : float
            The band runs from the (1 − coverage) / 2 quantile to the (1 + coverage) / 2 quantile.
        parameter_uncertainty : bool
            Widen the band for the error in the coefficients and the dispersion. For a Gaussian
            model this is the classical t interval.

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``.
        """
        if not parameter_uncertainty:
            return super().predict_interval(data, coverage=coverage)
        levels = band_levels(coverage)
        return self._by_row(
            data,
            self.distribution_roles,
            lambda rows: self._widened(rows, levels),
            ["lower", "upper"],
        )

    def _widened(self, rows: Rows, levels: Floats) -> Floats:
        family, eta, error = self.family, self._eta(rows), self._eta_error(rows)
        law, mean = self._distribution(rows), self._mean(eta)
        slope = np.abs(family.link.slope(eta, mean)) * rows.roles.get("trials", 1.0)
        if family.name == "gaussian":
            critical = special.stdtrit(self.df_resid, levels)
            return mean[:, None] + np.outer(np.hypot(law.std(), slope * error), critical)
        spreads = plausible_spreads(
            family, self.dispersion, self.parameter_error, self.model.n_observations, self.df_resid
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            noise = law.std() / slope
        wide = mixed_quantiles(family, eta, error, noise, spreads, _sizes(rows.roles), levels).T
        plain = law.quantile(levels).T
        return np.column_stack([np.minimum(wide[0], plain[0]), np.maximum(wide[1], plain[1])])

    def attained_coverage(self, data: Any = None, *, coverage: float = 0.9) -> pd.Series:
        """Return the probability that the model gives to each row's band, ends included.

        It exceeds `coverage` where an end of `predict_interval` is a count, or a Tweedie's zero.

        Parameters
        ----------
        data, coverage
            As for `predict_interval`.

        Returns
        -------
        Series
        """
        levels = band_levels(coverage)
        return self._by_row(
            data, self.distribution_roles, lambda rows: _band(self._distribution(rows), levels)[2]
        )

    def predict_confidence(self, data: Any = None, *, alpha: float = 0.05) -> pd.DataFrame:
        """Return pointwise confidence limits for the mean. They are not a band for outcomes.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.
        alpha : float
            The limits have level 1 − `alpha`. They are symmetric on the scale of the link.

        Returns
        -------
        DataFrame
            ``estimate``, its ``std_error``, ``conf_low`` and ``conf_high``.
        """
        critical = critical_value(self._reference_df, check_probability(alpha, "alpha"))

        def limits(rows: Rows) -> Floats:
            eta, error = self._eta(rows), self._eta_error(rows)
            mean = self._mean(eta)
            slope = self.family.link.slope(eta, mean)
            reach = critical * error * np.where(slope < 0, -1, 1)
            with np.errstate(all="ignore"):
                low, high = self.family.mean(eta - reach), self.family.mean(eta + reach)
            # A limit that leaves the link's domain stands for the end of the family's range.
            lowest, highest = (np.where(np.isnan(error), np.nan, x) for x in self.family.mean_range)
            low, high = np.where(low <= mean, low, lowest), np.where(high >= mean, high, highest)
            columns = np.array([mean, np.abs(slope) * error, low, high])
            return (columns * rows.roles.get("trials", 1.0)).T

        columns = ["estimate", "std_error", "conf_low", "conf_high"]
        return self._by_row(data, self.prediction_roles, limits, columns)

    def plot_confidence(
        self,
        x: Any = None,
        *,
        alpha: float = 0.05,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        ax: Axes | None = None,
        points: bool = True,
    ) -> Axes:
        """Plot the mean between its 1 − `alpha` confidence limits.

        Parameters
        ----------
        x, at, by, ax, points
            As for `plot_bands`.
        alpha : float
            As for `predict_confidence`.

        Returns
        -------
        Axes
        """
        from ...display.confidence import draw_confidence
        from ...display.profile import Profile

        profile = Profile(self.sample, x, at, by)
        tables = profile.evaluate(lambda frame: self.predict_confidence(frame, alpha=alpha))
        return draw_confidence(ax, profile, tables, None, alpha, False, points)

    @property
    def resid_pearson(self) -> pd.Series:
        """Residuals over their standard deviation at dispersion 1."""
        return self._signed_roots("pearson")

    @property
    def resid_deviance(self) -> pd.Series:
        """The signed roots of each row's deviance; NaN for beta."""
        return self._signed_roots("objective") * (math.nan if self.family.name == "beta" else 1)

    def _signed_roots(self, term: str) -> pd.Series:
        def signed(rows: Rows) -> Floats:
            source = self.model.for_solver(ArrayRows(**row_arrays(rows)))
            roots = source.map(_roots_of, self._fixed_family, self._coefficients, term)
            return np.sign(rows.y - self._predict(rows)) * np.concatenate(roots)

        return self._by_row(None, (), signed)

    def test_nested(self, other: GLMResults) -> HypothesisTest:
        """Test the smaller of two nested fits against the larger, by their likelihood ratio.

        A Poisson fit is nested in a negative binomial one, and the p-value allows for α = 0 lying
        on a boundary.

        Parameters
        ----------
        other : GLMResults
            A fit to the same rows, with more terms or with fewer.

        Returns
        -------
        HypothesisTest
            With ``statistic``, ``df`` and ``pvalue``.
        """
        if not isinstance(other, GLMResults):
            raise InputError(f"test_nested needs another fitted GLM, not {type(other).__name__}.")
        for fit in (self, other):
            fit.sample.require_in_memory("test_nested", "Use wald_test, or compare llf or aic.")
        return likelihood_ratio(self, other)

    def to_statsmodels(self) -> Any:
        """Return a statsmodels ``GLMResults`` with these coefficients and this covariance."""
        from .export import to_statsmodels

        return to_statsmodels(self)

    def _facts(self) -> list[tuple[str, Any]]:
        family, n_clusters = self.family, self._whitened_covariance[1]
        facts: list[tuple[str, Any]] = [("Family", family.name), ("Link", family.link.name)]
        if (success := self.sample.response.success) is not None:
            facts.append(("Success", str(success)))
        if self.model.n_observations != self.nobs:
            facts.append(("Observations", self.model.n_observations))
        clusters = f", {n_clusters:,} groups" if n_clusters else ""
        covariance = "classical" if self.cov_type == "nonrobust" else self.cov_type
        facts += [("Covariance", covariance + clusters), ("Residual df", self.df_resid)]
        if family.name != "beta":
            facts += [("Deviance", self.deviance), ("Null deviance", self.null_deviance)]
        facts += [("Log-likelihood", self.llf), ("AIC", self.aic), ("BIC", self.bic)]
        if family.parameter_name:
            error = "" if math.isnan(e := self.parameter_error) else f" (se {e:.3g})"
            remark = error if family.free else " (fixed)"
            facts.append((family.parameter_name.capitalize(), f"{family.parameter:.5g}{remark}"))
        if family.name == "gaussian":
            facts.append(("Dispersion", self.scale))
        elif family.has_dispersion:
            facts += [("ML dispersion", self.dispersion), ("Pearson disp.", self.scale)]
        elif self.df_resid > 0:
            facts.append(("Pearson χ²/df", self.pearson_chi2 / self.df_resid))
        return [*facts, ("Converged", "yes" if self.converged else "no")]

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        linear = self._coefficient_table().drop(self.sample.parts["mean"].basis_names)
        return [("", linear)] * bool(len(linear)) + self._smooth_tables()

    def _notes(self) -> list[str]:
        family, notes = self.family, list(self.estimates["warnings"])
        if family.name == "gaussian":
            notes.append("The dispersion is the unbiased variance of the errors.")
        elif family.has_dispersion:
            notes.append(
                "Bands use the maximum-likelihood (ML) dispersion, and classical standard errors "
                "use Pearson's."
            )
        if family.name == "negative_binomial" and family.free and family.parameter == 0:
            notes.append("The counts are not overdispersed, so α is 0: the Poisson model.")
        if "var_weights" in self.sample.role_columns and family.discrete and not family.averaged:
            notes.append("The weights multiply the log-likelihood; a count's spread ignores them.")
        if "weights" in self.sample.role_columns:
            notes.append(
                "The likelihood takes the sampling weights as frequencies that add up to the "
                "number of rows, so AIC and BIC are only a rough guide."
            )
        if family.discrete:
            sums = total(self.model.source(), _sum_coverage, family, self._coefficients)
            attained, seen = np.array(sums) / self.model.n_observations
            notes.append(
                f"With its ends included, the {_COVERAGE_IN_SUMMARY:.0%} band attains "
                f"{attained:.1%} under the model, and covers {seen:.1%} of the fitted rows."
            )
        return notes


def _sizes(roles: Any) -> dict[str, Floats]:
    """Return the roles that scale a row's distribution, from a mapping or a block."""
    return {name: roles[name] for name in ("var_weights", "trials") if roles.get(name) is not None}


def _band(law: Distribution, levels: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the ends of a band and the probability of lying on or between them."""
    lower, upper = law.quantile(levels).T
    return lower, upper, law.cdf(upper) - law.cdf_below(lower)


def _sum_coverage(block: Block, family: Family, coefficients: Floats) -> tuple[float, float]:
    law = plug_in(family, family.mean(linear_predictor(block, coefficients)), 1.0, **_sizes(block))
    lower, upper, attained = _band(law, band_levels(_COVERAGE_IN_SUMMARY))
    y, counts = block["endog"] * block.get("trials", 1.0), block.get("freq_weights", 1.0)
    # Shares of trials and averages of counts meet the ends only to rounding.
    inside = (y >= lower * (1 - 1e-12)) & (y <= upper * (1 + 1e-12))
    return (attained * counts).sum(), (inside * counts).sum()


def _errors_of(block: Block, basis: Floats, covariance: Floats) -> Floats:
    whitened = basis.T @ block.exog.T
    return np.sqrt(np.maximum(quadratic_forms(whitened.T, covariance), 0.0))


def _roots_of(block: Block, family: Family, coefficients: Floats, term: str) -> Floats:
    return np.sqrt(np.maximum(getattr(row_terms(block, family, coefficients, None), term), 0.0))
