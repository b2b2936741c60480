"""Distributions and scores from an estimator, a pipeline or a search."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import mean_pinball_loss
from sklearn.pipeline import Pipeline

from ..arguments import Floats, check_levels
from ..distributions import Distribution
from ..errors import InputError
from ..models.predictions import DEFAULT_LEVELS
from .estimators import Adapter


def _last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the estimator inside any pipelines and searches, and the features that reach it."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        return _last_step(estimator[-1], X)
    if hasattr(estimator, "best_estimator_"):
        return _last_step(estimator.best_estimator_, X)
    return estimator, X


def _adapter(estimator: Any, X: Any) -> tuple[Adapter, Any]:
    last, X = _last_step(estimator, X)
    if not isinstance(last, Adapter):
        raise InputError(
            f"{type(last).__name__} predicts no distribution. This needs a fitted estimator of "
            "qreg_toolkit.sklearn, alone or at the end of a pipeline or a search."
        )
    return last, X


def predict_quantiles(estimator: Any, X: Any, q: ArrayLike = DEFAULT_LEVELS) -> Floats:
    """Return rows × levels quantiles from a fitted estimator, pipeline or search.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search
    X : array_like
    q : float or sequence of float

    Returns
    -------
    ndarray
    """
    last, X = _adapter(estimator, X)
    return last.predict_quantiles(X, q)


def predict_interval(estimator: Any, X: Any, *, coverage: float = 0.9) -> Floats:
    """Return rows × 2 limits of a band from a fitted estimator, pipeline or search.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search
    X : array_like
    coverage : float
        The share of outcomes that the band holds.

    Returns
    -------
    ndarray
    """
    last, X = _adapter(estimator, X)
    return last.predict_interval(X, coverage=coverage)


def get_distribution(estimator: Any, X: Any) -> Distribution:
    """Return each row's distribution from a fitted estimator, pipeline or search.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search
    X : array_like

    Returns
    -------
    Distribution
    """
    last, X = _adapter(estimator, X)
    return last.get_distribution(X)


def _takes_weights(scorer: Any) -> Callable[..., float]:
    """Answer the question that a weighted search puts to each of several scorers."""
    scorer._accept_sample_weight = functools.partial(bool, True)
    return scorer


@_takes_weights
def pinball_scorer(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, *, q: ArrayLike | None = None
) -> float:
    """Return minus the mean pinball loss, for use as ``scoring=``.

    It is taken at the estimator's own ``quantile``, or else at the median. `make_pinball_scorer`
    sets other levels.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search
    X, y : array_like
    sample_weight : array_like, optional
    q : float or sequence of float, optional
    """
    last, X = _last_step(estimator, X)
    if not isinstance(last, Adapter) and q is not None and np.size(q) == 1:
        levels, quantiles = check_levels(q), np.reshape(last.predict(X), (-1, 1))
    else:
        levels = check_levels(getattr(last, "quantile", 0.5) if q is None else q)
        quantiles = predict_quantiles(last, X, levels)
    losses = [
        mean_pinball_loss(y, predicted, alpha=level, sample_weight=sample_weight)
        for level, predicted in zip(levels, quantiles.T, strict=True)
    ]
    return -float(np.mean(losses))


def make_pinball_scorer(q: ArrayLike) -> Callable[..., float]:
    """Return a scorer of minus the pinball loss, averaged over the levels `q`.

    With one level it scores any other regressor too, taking its ``predict`` as that quantile.

    Parameters
    ----------
    q : float or sequence of float

    Returns
    -------
    callable
    """
    return _takes_weights(functools.partial(pinball_scorer, q=check_levels(q).tolist()))


@_takes_weights
def crps_scorer(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Return minus the mean continuous ranked probability score, for use as ``scoring=``.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search
    X, y : array_like
    sample_weight : array_like, optional
    """
    scores = get_distribution(estimator, X).crps(np.ravel(y))
    return -float(np.average(scores, weights=sample_weight))
