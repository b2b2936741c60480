"""Predictions of every kind, written once against the conditional distribution."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arguments import Floats, Seed, as_generator, band_levels, check_count, check_levels
from ..design import Rows, Sample, is_dask_frame
from ..design.roles import PREDICTION_ROLES
from ..design.rows import with_gaps
from ..design.terms import text_index
from ..distributions import Distribution, with_missing_rows

DEFAULT_LEVELS = (0.05, 0.5, 0.95)


class Predictions(ABC):
    """A fitted model, as far as predicting goes.

    A subclass gives `_predict` and `_distribution` for complete rows. Indexes, missing rows and
    checks of arguments are handled here.

    Attributes
    ----------
    model : Model
        The specification and its data.
    fit_options : mapping
        The arguments of ``model.fit`` that reproduce this result.
    estimates : mapping
        What the fit found, as arrays and JSON values. All else is derived from it on first use.
    """

    #: The roles, such as an exposure, that new data must supply for the model function.
    prediction_roles: ClassVar[tuple[str, ...]] = ("offset", "exposure", "trials")
    #: The roles that new data must supply for the whole distribution.
    distribution_roles: ClassVar[tuple[str, ...]] = PREDICTION_ROLES
    #: As for `Model`.
    caches_passes = True

    def __init__(
        self, model: Any, fit_options: Mapping[str, Any], estimates: Mapping[str, Any]
    ) -> None:
        self.model = model
        self.fit_options = fit_options
        self.estimates = estimates

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "fit_options": self.fit_options, "estimates": self.estimates}

    @abstractmethod
    def _predict(self, rows: Rows) -> Floats:
        """Return the model function of complete rows."""

    @abstractmethod
    def _distribution(self, rows: Rows) -> Distribution:
        """Return the conditional distribution of complete rows."""

    def _quantiles(self, rows: Rows, levels: Floats) -> Floats:
        """Return rows × levels quantiles of complete rows."""
        return self._distribution(rows).quantile(levels)

    def _residuals(self, rows: Rows) -> Floats:
        return (rows.y - self._predict(rows).T).T

    @property
    def _columns(self) -> Floats | None:
        """The labels of the columns of `_predict`, or None if it gives one value a row."""
        return None

    @property
    def sample(self) -> Sample:
        """The fitted data, and all that prepares new data in the same way."""
        return self.model.sample

    @property
    def nobs(self) -> int:
        """The number of rows that were fitted."""
        return self.sample.n_rows

    @property
    def fittedvalues(self) -> Any:
        """The model function at the fitted rows."""
        return self.predict()

    @property
    def resid(self) -> Any:
        """The response minus `fittedvalues`."""
        return self._by_row(None, (), self._residuals, self._columns)

    def refit(self, data: Any) -> Self:
        """Fit the same specification to other data, making every data-driven choice again."""
        return self.model.with_data(data).fit(**self.fit_options)

    def predict(self, data: Any = None) -> Any:
        """Predict the model function: the mean, or each fitted quantile of a quantile regression.

        Those are given as they are, even where they cross; `predict_quantiles` never crosses.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones. A row with a missing value gives NaN.

        Returns
        -------
        Series, or DataFrame of rows × levels if the fit's `q` was a sequence
            Under the index of `data`. For a Dask DataFrame, this and the other predictions are
            lazy Dask collections.
        """
        return self._by_row(data, self.prediction_roles, self._predict, self._columns)

    def predict_quantiles(self, data: Any = None, q: ArrayLike = DEFAULT_LEVELS) -> pd.DataFrame:
        """Predict conditional quantiles, which never cross.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.
        q : float or sequence of float
            Levels strictly between 0 and 1.

        Returns
        -------
        DataFrame
            Rows × levels, with the levels as column labels.
        """
        levels = check_levels(q)
        return self._quantile_frame(data, levels, levels)

    def predict_interval(self, data: Any = None, *, coverage: float = 0.9) -> pd.DataFrame:
        """Predict the central band that holds a share `coverage` of outcomes.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.
        coverage : float
            The band runs from the (1 − coverage) / 2 quantile to the (1 + coverage) / 2 quantile.

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``.
        """
        return self._quantile_frame(data, band_levels(coverage), text_index(("lower", "upper")))

    def get_distribution(self, data: Any = None) -> Distribution:
        """Return the distribution of the response for each row of `data`, as one object."""
        rows = self._rows(data, self.distribution_roles)
        return with_missing_rows(self._distribution(rows), rows.complete)

    def simulate(self, data: Any = None, *, nsim: int = 1, rng: Seed = None) -> pd.DataFrame:
        """Draw new responses as Y = Q(U | x), with U uniform.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.
        nsim : int
            The number of draws for each row.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DataFrame
            Rows × draws.
        """
        nsim = check_count(nsim, "nsim")
        seed = int(as_generator(rng).integers(2**63)) if self._is_lazy(data) else None

        def draw(rows: Rows) -> Floats:
            own = rng if seed is None else np.random.default_rng([seed, rows.partition])
            return self._distribution(rows).rvs((nsim, len(rows)), own).T

        return self._by_row(data, self.distribution_roles, draw, pd.RangeIndex(nsim))

    def _quantile_frame(self, data: Any, levels: Floats, columns: Any) -> pd.DataFrame:
        return self._by_row(
            data, self.distribution_roles, lambda rows: self._quantiles(rows, levels), columns
        )

    def _rows(self, data: Any, roles: tuple[str, ...]) -> Rows:
        return self.sample.rows if data is None else self.sample.prepare(data, roles=roles)

    def _is_lazy(self, data: Any) -> bool:
        return not self.sample.in_memory if data is None else is_dask_frame(data)

    def _by_row(self, data: Any, roles: tuple[str, ...], compute: Any, columns: Any = None) -> Any:
        """Label ``compute(rows)`` as a Series, or as a DataFrame if there are `columns`.

        A DataFrame keeps the array that it is given, so that must be a new one.
        """
        if self._is_lazy(data):
            return self.sample.lazily(data, roles, lambda rows: _labelled(rows, compute, columns))
        return _labelled(self._rows(data, roles), compute, columns)


def _labelled(rows: Rows, compute: Any, columns: Any) -> Any:
    width = () if columns is None else (len(columns),)
    values = with_gaps(compute(rows) if len(rows) else np.empty((0, *width)), rows.complete)
    if columns is None:
        return pd.Series(values, index=rows.index, copy=True)
    return pd.DataFrame(values, index=rows.index, columns=columns, copy=False)
