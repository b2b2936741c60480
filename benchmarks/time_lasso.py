"""The lasso, quantiles of counts and the scikit-learn adapters, beside scikit-learn and R."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV

import qreg_toolkit as qt
from qreg_toolkit import sklearn as qs

from .harness import Timing, best_time, run_r

LEVEL = 0.31
PEER = "scikit-learn"


def measure() -> Iterator[Timing]:
    qs.QuantileRegressor(alpha=0.1).fit(*sparse_truth(50, 5))
    for n, p, penalty in (
        (200, 10, 0.02),
        (1000, 50, 0.02),
        (5000, 100, 0.01),
        (100, 1000, 0.08),
        (200, 1000, 0.05),
        (500, 500, 0.01),
        (200, 1000, 0.01),
    ):
        yield single_fit(n, p, penalty)
    yield path()
    yield from adapters()
    yield counts()


def sparse_truth(n: int, p: int) -> tuple[Any, Any]:
    """Return correlated columns, of which five matter."""
    rng = np.random.default_rng(0)
    exog = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    return exog, exog[:, :5] @ [3, -2, 1.5, 1, -1] + rng.standard_t(3, n)


def lasso(exog: Any, endog: Any, penalty: float) -> Any:
    model = qt.QuantRegLasso(endog, np.c_[np.ones(len(endog)), exog], standardize=False)
    return model.fit(LEVEL, penalty=penalty)


def peer_lasso(exog: Any, endog: Any, penalty: float) -> Any:
    fit = linear_model.QuantileRegressor(quantile=LEVEL, alpha=penalty).fit(exog, endog)
    return np.r_[fit.intercept_, fit.coef_]


def check_objective(exog: Any, endog: Any, penalty: float, *fits: Any) -> None:
    residuals = [endog - b[0] - exog @ b[1:] for b in fits]
    losses = np.mean([r * (LEVEL - (r < 0)) for r in residuals], axis=1)
    np.testing.assert_allclose(*losses + penalty * np.abs(fits)[:, 1:].sum(axis=1), rtol=1e-7)


def single_fit(n: int, p: int, penalty: float) -> Timing:
    problem = *sparse_truth(n, p), penalty
    seconds, ours = best_time(lambda: lasso(*problem), 0.5)
    peer, theirs = best_time(lambda: peer_lasso(*problem), 1)
    check_objective(*problem, ours.params.to_numpy(), theirs)
    return Timing(f"lasso, {n:,} × {p:,}, {len(ours.selected)} selected", seconds, PEER, peer, 10)


def path() -> Timing:
    exog, endog = sparse_truth(100, 500)
    seconds, ours = best_time(lambda: lasso(exog, endog, 1).path().iloc[1:], 0.5)
    peer, theirs = best_time(lambda: [peer_lasso(exog, endog, penalty) for penalty in ours.index])
    for penalty, *fits in zip(ours.index, ours.to_numpy(), theirs, strict=True):
        check_objective(exog, endog, penalty, *fits)
    return Timing("lasso path of 30 penalties, 100 × 500", seconds, PEER, peer, 10)


def adapters() -> Iterator[Timing]:
    def race(work: str, ours: Any, theirs: Any, exog: Any, endog: Any) -> Timing:
        seconds, mine = best_time(lambda: ours.fit(exog, endog).predict(exog), 1)
        peer, other = best_time(lambda: theirs.fit(exog, endog).predict(exog), 1)
        np.testing.assert_allclose(mine, other, rtol=1e-4, atol=1e-6)
        return Timing(work, seconds, PEER, peer)

    pair = [
        kind(quantile=LEVEL, alpha=0)
        for kind in (qs.QuantileRegressor, linear_model.QuantileRegressor)
    ]
    yield race("QuantileRegressor, 5,000 × 10", *pair, *sparse_truth(5000, 10))
    grid, scorer = {"alpha": np.geomspace(0.1, 0.001, 5)}, qs.make_pinball_scorer(LEVEL)
    searches = [GridSearchCV(estimator, grid, scoring=scorer) for estimator in pair]
    yield race("search over 5 penalties, 1,001 × 20", *searches, *sparse_truth(1001, 20))
    exog = sparse_truth(200_000, 20)[0]
    endog = np.random.default_rng(1).poisson(np.exp(exog[:, 0] / 3))
    theirs = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8)
    ours = qs.GLMRegressor(family="poisson")
    yield race("Poisson GLMRegressor, 200,000 × 20", ours, theirs, exog, endog)


def counts() -> Timing:
    """Race the paper's average of 50 jitters, written over R's ``rq.fit``."""
    exog = np.c_[np.ones(10_000), sparse_truth(10_000, 9)[0]]
    endog = np.random.default_rng(1).poisson(np.exp(1 + exog[:, 1] / 2))
    peer, theirs = run_r(
        """library(quantreg); set.seed(1)
        one <- function() rq.fit(X, log(pmax(y + runif(length(y)) - 0.75, 1e-5)), 0.75, "fn")
        seconds <- best_time(found <- rowMeans(replicate(50, one()$coefficients)))
        list(seconds, found)""",
        X=exog,
        y=endog,
    )
    qt.QuantRegCounts(endog, exog).fit(0.75)
    seconds, ours = best_time(lambda: qt.QuantRegCounts(endog, exog).fit(0.75), 0.5)
    np.testing.assert_array_less(np.abs(ours.params - theirs), 0.3 * ours.bse)
    return Timing("quantile of counts, 10,000 × 10", seconds, "R rq.fit (fn), 50 jitters", peer)
