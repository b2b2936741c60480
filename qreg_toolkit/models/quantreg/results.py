"""The results of a linear quantile regression."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Booleans, Floats
from ...inference.quantile.covariance import ProcessCovariance, variances
from ...inference.quantile.rows import Process
from ...inference.quantile.sandwich import classical_sandwich
from ..coefficients import Coefficients
from .curves import QuantileCurves


class QuantileCoefficients(QuantileCurves, Coefficients):
    """Labels the coefficients of a quantile fit by level and term."""

    @cached_property
    def _terms(self) -> pd.Index:
        return pd.Index(self.sample.parts["mean"].names)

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

    def _coefficient_tables(self) -> list[tuple[str, pd.DataFrame]]:
        """Return a titled table of coefficients for each level."""
        table, count = self._coefficient_table(), len(self._terms)
        return [
            (f"Coefficients at q = {q:.10g}", table[k * count :][:count].set_axis(self._terms))
            for k, q in enumerate(self.levels)
        ]


class QuantRegResults(QuantileCoefficients):
    """A fitted linear quantile regression, at one level or several."""

    @property
    def title(self) -> str:
        return "Quantile regression"

    @cached_property
    def _sampling(self) -> ProcessCovariance:
        weighted = "weights" in self.sample.rows.roles
        process = Process(self.model.solver, self.levels, self.estimates["coefficients"], weighted)
        return classical_sandwich(process, self.fit_options["cov_type"] or "nid")

    @cached_property
    def _covariance(self) -> Floats:
        return self._sampling.joint(self.model.whitened().to_original)

    @cached_property
    def _variances(self) -> Floats:
        return variances(self.model.whitened().to_original, self._sampling.blocks()).ravel()

    @property
    def _reference_df(self) -> float:
        return self._sampling.df

    def _facts(self) -> list[tuple[str, Any]]:
        return [("Covariance", self.fit_options["cov_type"] or "nid")]

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        return self._coefficient_tables() + super()._tables()
