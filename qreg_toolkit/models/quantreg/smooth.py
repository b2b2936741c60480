"""Quantile regression with ``s(x)`` terms: the model and its results."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arguments import Floats
from ...errors import InputError
from ...inference.quantile.covariance import ProcessCovariance
from ...inference.quantile.smooth import smooth_sandwich
from ...solvers.quantile.smooth import SmoothQuantileSolver, choose_l1_penalties
from ..derived import derived
from ..smooth_terms import SmoothPart, SmoothTerms, curve_df
from .model import QuantileModel
from .results import QuantRegResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SmoothQuantileModel(QuantileModel):
    """The model Q(q | x) = x·β(q), where some columns are the bases of penalised curves."""

    kind = "quantreg_smooth"
    honours_monotone = True

    @cached_property
    def solver(self) -> SmoothQuantileSolver:  # type: ignore[override]
        """The exact solver, with penalties that do not depend on the levels asked for."""
        whitened, curves = self.whitened(), self.curves()
        return SmoothQuantileSolver(whitened, curves, choose_l1_penalties(whitened, curves))

    def fit(self, q: ArrayLike = 0.5, **options: Any) -> SmoothQuantileResults:
        """Estimate the conditional quantiles, choosing the smoothness of each curve.

        Parameters
        ----------
        q : float or sequence of float
            One level, or several, strictly between 0 and 1.
        cov_type : {"adaptive", "cluster"}, optional
            By default ``"cluster"`` if the model has groups.
        """
        if options.get("method", "exact") != "exact":
            raise InputError('Only method="exact" can apply the penalty of s(x).')
        if options.get("cov_type") not in (None, "adaptive", "cluster"):
            raise InputError(
                f"cov_type={options['cov_type']!r} does not allow for the penalty of s(x). Use "
                "the default, or a spline without a penalty, such as bs(x, df=6)."
            )
        plain = super().fit(q, **options)
        estimates = {**plain.estimates, "penalties": self.solver.at_median}
        return SmoothQuantileResults(self, plain.fit_options, estimates)


class SmoothQuantileResults(QuantRegResults, SmoothTerms):
    """A fitted quantile regression with penalised curves, at one level or several."""

    _misfit_advice = "Try an interaction, a transformed response, or more flexible curves."

    @property
    def title(self) -> str:
        return "Smooth quantile regression"

    @cached_property
    def _solver(self) -> Any:
        model = self.model
        return SmoothQuantileSolver(model.whitened(), model.curves(), self.estimates["penalties"])

    def _solve(self, levels: Floats) -> Floats:
        return self._solver.solve(levels).coefficients

    @cached_property
    def _lost_df(self) -> Floats:
        return np.array([self._solver.lost_df(row) for row in self.estimates["coefficients"]])

    @property
    def df_resid(self) -> int:
        """The number of rows less the effective degrees of freedom, at the roughest level."""
        return self.nobs - self.model.whitened().rank + int(self._lost_df.sum(axis=1).min())

    @derived
    def _sampling(self) -> ProcessCovariance:
        solver, clustered = self._solver, self.cov_type == "cluster"
        penalties = np.array([solver.penalties(q) for q in self.levels])
        return smooth_sandwich(self._process, solver.curves, penalties, clustered)

    def _smooth_parts(self) -> list[SmoothPart]:
        terms, kept = self.sample.parts["mean"], self.estimates["kept"]
        scale = f"quantile of {self.sample.response.name}"
        return [
            SmoothPart(
                {"q": q}, "mean", scale, self._solver.penalties(q), curve_df(terms, kept, df)
            )
            for q, df in zip(self.levels.tolist(), self._lost_df, strict=True)
        ]

    def _smooth_estimates(self, part: SmoothPart) -> tuple[Floats, Floats, float]:
        k, basis = self.levels.tolist().index(part.key["q"]), self.model.whitened().to_original
        self._errors()  # Warns of any level that has none.
        covariance = basis @ self._blocks[k] @ basis.T
        return self.estimates["coefficients"][k], covariance, self._reference_df

    def _coefficient_tables(self) -> list[tuple[str, pd.DataFrame]]:
        bases = self.sample.parts["mean"].basis_names
        linear = [(name, rows.drop(bases)) for name, rows in super()._coefficient_tables()]
        return [(name, table) for name, table in linear if len(table)] + self._smooth_tables()

    def _notes(self) -> list[str]:
        method = "cluster sandwich" if self.cov_type == "cluster" else "sandwich"
        first = f"Standard errors: a {method} that allows for the bias of smoothing."
        return [first, *super()._notes()[1:]]

    def _columns_by_term(self, terms: Any) -> dict[str, list[int]]:
        smooths = self.sample.parts["mean"].smooths
        bases = {j for smooth in smooths for j in range(smooth.slice.start, smooth.slice.stop)}
        chosen = super()._columns_by_term(terms)
        linear = {name: columns for name, columns in chosen.items() if not bases & {*columns}}
        if not linear or (terms is not None and len(linear) < len(chosen)):
            raise InputError(
                "This applies to linear terms, not to the coefficients of s(x). See the curves "
                "with plot_terms, or use a spline without a penalty, such as bs(x, df=6)."
            )
        return linear

    def plot_coefficients(self, terms: str | Sequence[str] | None = None, **options: Any) -> Figure:
        """Plot the linear terms over the levels, as for a linear fit."""
        if terms is None:
            kept = self._terms[self.estimates["kept"]]
            terms = list(kept.difference(self.sample.parts["mean"].basis_names, sort=False))
        return super().plot_coefficients(terms, **options)

    def _beyond(self, restricted: Any) -> Floats:
        raise InputError(
            "test_nested cannot allow for the penalty of s(x). Use wald_test for linear terms, or "
            "compare the fits with qreg_toolkit.compare."
        )

    def _rank_limits(self, alpha: float, method: str) -> Floats:
        raise InputError('Rank intervals cannot allow for the penalty of s(x). Use method="wald".')
