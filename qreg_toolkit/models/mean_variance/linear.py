"""A fitted mean and variance whose mean has coefficients."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ...arguments import Booleans, Floats
from ..coefficients import Coefficients
from .results import MeanVarianceResults


class LinearMeanResults(MeanVarianceResults, Coefficients):
    """A fit whose ``params``, ``bse``, ``conf_int`` and tests are those of its linear mean."""

    @property
    def _labels(self) -> pd.Index:
        return self._coefficient_parts["mean"]._labels

    @property
    def _coefficients(self) -> Floats:
        return self.estimates["mean"]

    @property
    def _kept(self) -> Booleans:
        return self._coefficient_parts["mean"]._kept

    @property
    def _covariance(self) -> Floats:
        return self._coefficient_parts["mean"]._covariance

    @property
    def _reference_df(self) -> float:
        return self._coefficient_parts["mean"]._reference_df

    def to_statsmodels(self) -> Any:
        """Return the mean as statsmodels ``RegressionResults``, with this fit's covariance."""
        from .export import to_statsmodels

        return to_statsmodels(self)
