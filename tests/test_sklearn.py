import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn import linear_model
from sklearn.base import clone
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import qreg_toolkit as qt
from qreg_toolkit import sklearn as qs

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (201, 2))
Y = 1 + X[:, 0] ** 2 + X[:, 1] + np.exp(X[:, 1] / 2) * RNG.normal(size=201) / 2
WEIGHTS = RNG.uniform(0.5, 2, 201)
DATA = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})
PAIRS = [
    (qs.QuantileRegressor(), lambda: qt.quantreg("y ~ .", DATA)),
    (qs.GLMRegressor(), lambda: qt.glm("y ~ .", DATA)),
    (qs.MeanVarianceRegressor(), lambda: qt.mean_variance("y ~ .", DATA)),
    (qs.LocalQuantileRegressor(), lambda: qt.local("y ~ .", DATA, degree=1)),
]


@pytest.mark.filterwarnings("ignore::qreg_toolkit.errors.QregWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        *(pair[0] for pair in PAIRS),
        qs.QuantileRegressor(alpha=0.01),
        qs.GLMRegressor(family="poisson"),
    ],
    ids=repr,
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(("estimator", "model"), PAIRS)
def test_an_adapter_answers_as_its_model(estimator, model):
    fitted, results = clone(estimator).fit(DATA[["a", "b"]], Y), model().fit()
    new = DATA[["a", "b"]].head(9)
    assert_allclose(
        fitted.predict_quantiles(new, [0.8, 0.1]), results.predict_quantiles(new, [0.8, 0.1])
    )
    assert_allclose(
        fitted.predict_interval(new, coverage=0.5), results.predict_interval(new, coverage=0.5)
    )
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict_interval(new[["b", "a"]])


@pytest.mark.parametrize("alpha", [0, 0.05])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_it_stands_in_for_scikit_learns_quantile_regressor(alpha, fit_intercept):
    options = {"quantile": 0.8, "alpha": alpha, "fit_intercept": fit_intercept}
    ours = qs.QuantileRegressor(**options).fit(X, Y, WEIGHTS)
    theirs = linear_model.QuantileRegressor(**options).fit(X, Y, WEIGHTS)
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], atol=1e-9)


def test_a_weighted_poisson_fit_matches_and_its_scale_is_immaterial():
    counts = np.random.default_rng(1).poisson(np.exp(X[:, 0]))
    theirs = linear_model.PoissonRegressor(alpha=0, tol=1e-10).fit(X, counts, WEIGHTS)
    ours = qs.GLMRegressor(family="poisson").fit(X, counts, WEIGHTS)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6)
    small, large = (qs.GLMRegressor().fit(X, Y, WEIGHTS * k) for k in (1e-4, 1e4))
    assert_allclose(small.predict_interval(X), large.predict_interval(X))


def test_a_cross_validated_penalty_and_a_regressor_as_the_mean():
    lasso = qs.QuantileRegressor(alpha="cv").fit(X, Y)
    assert_allclose(lasso.coef_, qs.QuantileRegressor(alpha=lasso.alpha_).fit(X, Y).coef_)
    estimator = qs.MeanVarianceRegressor(mean=DecisionTreeRegressor())
    search = GridSearchCV(estimator, {"mean__max_depth": [1, 4]}, scoring=qs.crps_scorer, cv=2)
    assert search.fit(X, Y).best_params_ == {"mean__max_depth": 4}


@pytest.mark.parametrize(
    "scorer", [qs.crps_scorer, qs.pinball_scorer, qs.make_pinball_scorer([0.1, 0.9])]
)
def test_a_search_over_a_pipeline_finds_the_curve(scorer):
    inner = make_pipeline(StandardScaler(), qs.QuantileRegressor())
    steps = [
        ("none", "passthrough"),
        ("poly", PolynomialFeatures(include_bias=False)),
        ("fit", inner),
    ]
    scorer = pickle.loads(pickle.dumps(scorer))
    search = GridSearchCV(Pipeline(steps), {"poly__degree": [1, 2]}, scoring=scorer, cv=3).fit(X, Y)
    assert search.best_params_ == {"poly__degree": 2}
    direct = qt.quantreg("y ~ a * b + I(a**2) + I(b**2)", DATA).fit()
    assert_allclose(qs.predict_interval(search, X), direct.predict_interval())


def test_the_scores_are_the_textbook_ones():
    theirs = make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)
    expected = cross_val_score(
        linear_model.QuantileRegressor(quantile=0.9, alpha=0), X, Y, scoring=theirs
    )
    scorers = {"own": qs.pinball_scorer, "named": qs.make_pinball_scorer(0.9)}
    found = cross_validate(qs.QuantileRegressor(quantile=0.9), X, Y, scoring=scorers)
    assert_allclose([found["test_own"], found["test_named"]], [expected, expected], rtol=1e-6)
    other = linear_model.LinearRegression().fit(X, Y)
    assert_allclose(scorers["named"](other, X, Y), theirs(other, X, Y))
    residuals = Y - other.predict(X)
    sd = residuals.std(ddof=3)
    z = residuals / sd
    crps = sd * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    score = qs.crps_scorer(qs.GLMRegressor().fit(X, Y), X, Y, WEIGHTS)
    assert_allclose(score, -np.average(crps, weights=WEIGHTS))
    with pytest.raises(qt.InputError, match="LinearRegression predicts no distribution"):
        qs.crps_scorer(other, X, Y)


def test_a_weighted_search_with_several_scorers():
    scorers = {"crps": qs.crps_scorer, "pinball": qs.make_pinball_scorer(0.9)}
    rows = [(np.arange(100), np.arange(100, 201))]
    search = GridSearchCV(
        qs.QuantileRegressor(), {"alpha": [0]}, scoring=scorers, refit=False, cv=rows
    )
    search.fit(X, Y, sample_weight=WEIGHTS)
    fitted = qs.QuantileRegressor().fit(X[:100], Y[:100], WEIGHTS[:100])
    # Searches weight their scores from scikit-learn 1.7 on.
    weights = WEIGHTS[100:] if hasattr(search, "_check_scorers_accept_sample_weight") else None
    expected = qs.crps_scorer(fitted, X[100:], Y[100:], weights)
    assert_allclose(search.cv_results_["mean_test_crps"], expected)


def test_fits_that_the_models_refuse_come_with_a_warning():
    wide = np.random.default_rng(2).normal(size=(5, 9))
    with pytest.warns(qt.QregWarning, match="10 coefficients but 5 rows"):
        assert_allclose(qs.QuantileRegressor().fit(wide, Y[:5]).predict(wide), Y[:5])
    with pytest.warns(qt.QregWarning, match="no variance to model"):
        assert_allclose(qs.MeanVarianceRegressor().fit(X, X[:, 0]).predict(X), X[:, 0])
    with pytest.raises(qt.InputError, match="alpha must be"):
        qs.QuantileRegressor(alpha=-1).fit(X, Y)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "qreg_toolkit.sklearn")
    with pytest.raises(ImportError, match=r'pip install "qreg_toolkit\[sklearn\]"'):
        importlib.import_module("qreg_toolkit.sklearn")
