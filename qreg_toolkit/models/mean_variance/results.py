"""A fitted mean and variance: predictions, residuals and the summary."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...arguments import Floats
from ...design import Rows
from ...distributions import BoxCox, Distribution, Empirical, LocationScale, Normal, StudentT
from ...errors import InputError
from ...solvers.blocks import Block
from ...solvers.mean_variance.fit import likelihood_rows, standardised
from ..derived import derived
from .flexible import predict_log_variance
from .statistics import MeanVarianceStatistics
from .wording import describe_fit, describe_parts, notes_on

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The variance of a row far beyond the data stays positive and finite.
_LOG_VARIANCE_RANGE = (-700.0, 700.0)


class MeanVarianceResults(MeanVarianceStatistics):
    """A fitted mean and variance. With a linear mean it is a `LinearMeanResults`."""

    @property
    def title(self) -> str:
        return "Box–Cox (LMS) model" if self._errors_name == "box-cox" else "Mean and variance"

    def _linear(self, part: str, rows: Rows) -> Floats:
        coefficients = self.estimates["shape" if part == "skewness" else part]
        return rows.exog[part] @ coefficients + self.model.offset(part, rows)

    def _predict(self, rows: Rows) -> Floats:
        if not self.model.is_flexible("mean"):
            return self._linear("mean", rows)
        learner = self.model.learner("mean", self.fit_options)
        learnt = learner.predict(self.estimates["mean_learner"], rows)
        return learnt + self.model.offset("mean", rows)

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
