"""scikit-learn estimators over this package's models."""

from __future__ import annotations

import numbers
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ..arguments import Floats, check_probability
from ..distributions import Distribution
from ..errors import EstimationError, InputError, warn
from ..models.glm import GLM, glm
from ..models.lasso import QuantRegLasso
from ..models.local import local
from ..models.mean_variance import mean_variance
from ..models.predictions import DEFAULT_LEVELS
from ..models.quantreg import QuantReg
from ..solvers.blocks import ArrayRows
from ..solvers.whitening import whiten


class Adapter(RegressorMixin, BaseEstimator):
    """Checks arrays as scikit-learn does, and hands them to `results_`."""

    results_: Any

    def _checked(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        return X, y.astype(np.float64)

    def _table(self, X: Floats) -> Any:
        """Return checked features as the model takes them."""
        return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])], copy=False)

    def _new(self, X: Any) -> Any:
        check_is_fitted(self, "results_")
        return self._table(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the model function: the estimator's quantile, or else the mean."""
        table = self._new(X)
        return np.array(self.results_.predict(table))

    def predict_quantiles(self, X: ArrayLike, q: ArrayLike = DEFAULT_LEVELS) -> Floats:
        """Return rows × levels quantiles, which never cross."""
        table = self._new(X)
        return np.array(self.results_.predict_quantiles(table, q))

    def predict_interval(self, X: ArrayLike, *, coverage: float = 0.9) -> Floats:
        """Return rows × 2 limits of the central band that holds a share `coverage` of outcomes."""
        table = self._new(X)
        return np.array(self.results_.predict_interval(table, coverage=coverage))

    def get_distribution(self, X: ArrayLike) -> Distribution:
        """Return the distribution of the response for each row, as one object."""
        table = self._new(X)
        return self.results_.get_distribution(table)


class _Linear(Adapter):
    fit_intercept: bool
    _used: Any

    def _fit_model(self, y: Floats, exog: Floats, weights: Floats | None) -> Any:
        raise NotImplementedError

    @property
    def _is_penalised(self) -> bool:
        return False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. Only the ratios between the entries of `sample_weight` matter."""
        exog, endog = self._checked(X, y)
        weights = _weights(sample_weight, exog)
        self._has_constant, self._used = bool(self.fit_intercept), slice(None)
        exog = self._table(exog)
        n_rows, width = len(exog) if weights is None else np.count_nonzero(weights), exog.shape[1]
        if n_rows < width and not self._is_penalised:
            warn(f"There are {width} coefficients but {n_rows} rows, so the last are set to 0.")
            self._used = whiten(ArrayRows(exog, weights=weights)).kept
        self.results_ = self._fit_model(endog, exog[:, self._used], weights)
        coefficients = np.zeros(width)
        coefficients[self._used] = self.results_.estimates["coefficients"].ravel()
        self.intercept_ = coefficients[0] if self._has_constant else 0.0
        self.coef_ = coefficients[int(self._has_constant) :]
        return self

    def _table(self, X: Floats) -> Floats:
        return (np.c_[np.ones(len(X)), X] if self._has_constant else X)[:, self._used]


class QuantileRegressor(_Linear):
    """Exact linear quantile regression, with the objective of scikit-learn's own.

    Parameters
    ----------
    quantile : float
        The level that `predict` gives.
    alpha : float or "cv"
        The L1 penalty, which by default is none. ``"cv"`` chooses it by five-fold
        cross-validation. Features are not standardised.
    fit_intercept : bool

    Attributes
    ----------
    coef_, intercept_
    alpha_ : float
        The penalty that was used.
    results_ : QuantRegResults or QuantRegLassoResults
    """

    def __init__(
        self, *, quantile: float = 0.5, alpha: float | str = 0.0, fit_intercept: bool = True
    ) -> None:
        self.quantile, self.alpha, self.fit_intercept = quantile, alpha, fit_intercept

    @property
    def _is_penalised(self) -> bool:
        alpha: Any = self.alpha
        if not (0 <= float(alpha) < np.inf if isinstance(alpha, numbers.Real) else alpha == "cv"):
            raise InputError(f'alpha must be a number that is at least 0, or "cv", not {alpha!r}.')
        return alpha != 0

    def _fit_model(self, y: Floats, exog: Floats, weights: Floats | None) -> Any:
        q = check_probability(self.quantile, "quantile")
        if not self._is_penalised:
            self.alpha_ = 0.0
            return QuantReg(y, exog, weights=weights).fit(q)
        model = QuantRegLasso(y, exog, weights=weights, standardize=False)
        results = model.fit(q, penalty=None if self.alpha == "cv" else self.alpha)
        self.alpha_ = results.penalty
        return results


class GLMRegressor(_Linear):
    """A generalised linear model, with no penalty; `predict` gives the mean.

    Parameters
    ----------
    family, link
        As for `qreg_toolkit.glm`.
    fit_intercept : bool

    Attributes
    ----------
    coef_, intercept_
    results_ : GLMResults
    """

    def __init__(
        self, *, family: Any = "gaussian", link: Any = None, fit_intercept: bool = True
    ) -> None:
        self.family, self.link, self.fit_intercept = family, link, fit_intercept

    def _fit_model(self, y: Floats, exog: Floats, weights: Floats | None) -> Any:
        return GLM(y, exog, self.family, link=self.link, weights=weights).fit()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name = self.family if isinstance(self.family, str) else type(self.family).__name__
        tags.target_tags.positive_only = name.lower() != "gaussian"
        return tags


class MeanVarianceRegressor(Adapter):
    """A mean and a variance that both depend on all the features; `predict` gives the mean.

    Parameters
    ----------
    mean, variance, errors
        As for `qreg_toolkit.mean_variance`. Either stage may be any regressor. A formula for the
        variance calls the features ``x0``, ``x1``, and so on.
    iterate : bool
        Go on to the maximum-likelihood fit.
    random_state : int
        Seeds the folds of a flexible stage.

    Attributes
    ----------
    results_ : MeanVarianceResults
    """

    def __init__(
        self,
        *,
        mean: Any = "linear",
        variance: Any = None,
        errors: str = "normal",
        iterate: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.mean, self.variance, self.errors = mean, variance, errors
        self.iterate, self.random_state = iterate, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the mean, then the variance."""
        exog, endog = self._checked(X, y)
        parts = {"mean": self.mean, "variance": self.variance, "errors": self.errors}
        data = self._table(exog).assign(y=endog)
        model = mean_variance("y ~ .", data, **parts)
        try:
            self.results_ = model.fit(iterate=self.iterate, rng=self.random_state)
        except EstimationError:
            # scikit-learn expects a regressor to fit data that have no noise.
            line = glm("y ~ .", data).fit()
            if np.abs(line.resid).max() > 1e-12 * np.abs(endog).max():
                raise
            warn("A linear mean fits every row exactly, so there is no variance to model.")
            self.results_ = line
        return self


class LocalQuantileRegressor(Adapter):
    """Quantiles of the responses of each row's neighbours.

    Parameters
    ----------
    quantile : float
        The level that `predict` gives.
    k, bandwidth, kernel
        As for `qreg_toolkit.local`. By default, `k` is cross-validated.
    degree : {0, 1}
        1 allows for a slope within each neighbourhood, which matters once there are several
        features. 0 is quicker.

    Attributes
    ----------
    results_ : LocalResults
    """

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        k: int | None = None,
        bandwidth: float | None = None,
        kernel: str = "uniform",
        degree: int = 1,
    ) -> None:
        self.quantile, self.k, self.bandwidth = quantile, k, bandwidth
        self.kernel, self.degree = kernel, degree

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Index the rows, and choose the number of neighbours if it was left open."""
        exog, endog = self._checked(X, y)
        window = self.get_params()
        check_probability(window.pop("quantile"), "quantile")
        self.results_ = local("y ~ .", self._table(exog).assign(y=endog), **window).fit()
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the quantile at the estimator's level."""
        return self.predict_quantiles(X, self.quantile)[:, 0]


def _weights(sample_weight: Any, X: Any) -> Floats | None:
    """Return weights whose positive entries average 1, so that their scale changes no band."""
    if sample_weight is None:
        return None
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():
        raise InputError("sample_weight must have at least one weight that is not zero.")
    return weights / weights[weights > 0].mean()
