"""The coefficients of a quantile fit, labelled by level and term."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Booleans, Floats
from ...display.printing import Summarised
from ...wording import list_levels
from ..coefficients import Coefficients
from .curves import QuantileCurves

_FEW_BEYOND = 5


class QuantileCoefficients(QuantileCurves, Coefficients):
    """Labels the coefficients of a quantile fit by level and term."""

    @property
    def _labels(self) -> pd.Index:
        if not self._several:
            return self._terms
        return pd.MultiIndex.from_product([self.levels, self._terms], names=["q", "term"])

    @property
    def _coefficients(self) -> Floats:
        return self.estimates["coefficients"].ravel()

    @property
    def _kept(self) -> Booleans:
        return np.tile(self.estimates["kept"], len(self.levels))

    def _labelled(self, values: Floats) -> Any:
        if not self._several:
            return pd.Series(values, index=self._terms, copy=False)
        by_level = values.reshape(len(self.levels), -1).T
        return pd.DataFrame(by_level, index=self._terms, columns=self.levels, copy=False)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        table = super().tidy(alpha)
        if not self._several:
            table.insert(0, "q", self.q)
        return table

    def _rough_note(self, rough: Booleans, reason: str) -> list[str]:
        """Return the sentence that says at which levels the standard errors are rough, if any."""
        listed = list_levels(self.levels[rough])
        return [f"Standard errors are rough at q = {listed}, where {reason}."] if listed else []

    def _few_beyond_note(self, rank: int) -> list[str]:
        few = self.nobs * np.minimum(self.levels, 1 - self.levels) < _FEW_BEYOND * rank
        return self._rough_note(
            few, f"fewer than {_FEW_BEYOND} rows a coefficient lie beyond the fit"
        )

    def _coefficient_tables(self) -> list[tuple[str, pd.DataFrame]]:
        """Return a titled table of coefficients for each level."""
        table, count = self._coefficient_table(), len(self._terms)
        return [
            (f"Coefficients at q = {q:.10g}", table[k * count :][:count].set_axis(self._terms))
            for k, q in enumerate(self.levels)
        ]


class Interquantile(Coefficients, Summarised):
    """The differences β(high) − β(low), with the tables and tests of any coefficients."""

    def __init__(
        self,
        low: float,
        high: float,
        differences: pd.Series,
        covariance: Floats,
        df: float,
        cov_type: str,
    ) -> None:
        self.low, self.high, self.cov_type = low, high, cov_type
        self._differences, self._matrix, self._df = differences, covariance, df

    @property
    def _labels(self) -> pd.Index:
        return self._differences.index

    @property
    def _coefficients(self) -> Floats:
        return self._differences.fillna(0).to_numpy()

    @property
    def _kept(self) -> Booleans:
        return self._differences.notna().to_numpy()

    @property
    def _covariance(self) -> Floats:
        return self._matrix

    @property
    def _reference_df(self) -> float:
        return self._df

    def summary(self) -> Any:
        """Return the table of differences as a statsmodels ``Summary``."""
        from ...display.summary import make_summary

        facts = [("Contrast", f"β({self.high:.10g}) − β({self.low:.10g})")]
        facts += [("Covariance", self.cov_type), ("Df of t", f"{self._df:,}")]
        return make_summary("Interquantile contrasts", facts, [("", self._coefficient_table())])
