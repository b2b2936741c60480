import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import QuantileRegressor

import qreg_toolkit as qt
from qreg_toolkit.solvers.quantile import working_sets
from tests.support.contract import check_contract


def sparse_truth(n, p, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    return data.assign(y=1 + 3 * data.x0 - 2 * data.x1 + data.x2 + rng.standard_t(3, n))


DATA = sparse_truth(80, 8)


def objective(exog, y, weights, q, costs, coefficients):
    residuals = y - exog @ coefficients
    loss = np.average(residuals * (q - (residuals < 0)), weights=weights)
    return loss + costs @ np.abs(coefficients)


def least_objective(exog, y, weights, q, costs):
    shares, eye = weights / weights.sum(), sparse.eye(len(y))
    prices = np.r_[costs, costs, q * shares, (1 - q) * shares]
    # The peer's tolerances are absolute, so small prices are scaled up.
    return linprog(1e4 * prices, A_eq=sparse.hstack([exog, -exog, eye, -eye]), b_eq=y).fun / 1e4


def check_random_problem(seed, shape=None):
    rng = np.random.default_rng(seed)
    n, p = shape or (rng.integers(2, 50), rng.integers(1, 70))
    exog = rng.normal(size=(n, p)) if seed % 2 else rng.integers(0, 2, (n, p)) * 2.0
    exog[:, -1] = exog[:, 0] if seed % 3 else 4.0
    y = exog[:, 0] + rng.standard_t(2, n) if seed % 4 < 2 else rng.poisson(0.8, n) * 1.0
    weights = rng.uniform(0.1, 3, n) if seed % 5 < 2 else np.ones(n)
    intercept, standardize = seed % 7 > 1, rng.random() < 0.5
    centred = exog - intercept * np.average(exog, 0, weights)
    sizes = np.sqrt(np.average(centred**2, 0, weights)) if standardize else np.ones(p)
    if intercept:
        exog, sizes = np.c_[np.ones(n), exog], np.r_[0, sizes]
    q, penalties = rng.choice([0.03, 0.25, 0.5, 0.9]), [0.2, 0.05, 0.01, 1e-4]
    model = qt.QuantRegLasso(y, exog, weights=weights, standardize=standardize)
    path = model.fit(q, penalty=1).path(penalties=penalties)
    for penalty in penalties:
        problem = exog, y, weights, q, penalty * sizes
        best = least_objective(*problem)
        for found in (path.loc[penalty], model.fit(q, penalty=penalty).params):
            assert_allclose(objective(*problem, found.to_numpy()), best, 1e-7, 1e-10)


@pytest.mark.parametrize("seed", range(42))
def test_cold_and_warm_fits_solve_the_linear_program(seed):
    check_random_problem(seed)


@pytest.mark.parametrize("shape", [(90, 300), (140, 130)])
@pytest.mark.parametrize("seed", range(4))
def test_fits_with_many_slopes_solve_the_linear_program(seed, shape):
    check_random_problem(seed, shape)


@pytest.mark.parametrize("shape", [(60, 3), (1500, 6), (900, 20)])
@pytest.mark.parametrize("seed", range(6))
def test_fits_on_the_nearest_rows_solve_the_linear_program(seed, shape, monkeypatch):
    monkeypatch.setattr(working_sets, "_TALL_ROWS", 50)
    monkeypatch.setattr(working_sets, "_TALL_RATIO", 2)
    check_random_problem(seed, shape)


def test_a_level_that_selects_nothing_does_not_decide_the_next():
    data = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (50, 2)), columns=["x", "y"])
    model, levels = qt.quantreg_lasso("y ~ x - 1", data), [0.01, 0.4, 0.6, 0.9]
    found = model.fit(0.5, penalty=0.1).predict_quantiles(q=levels)
    assert_allclose(found, model.fit(levels, penalty=0.1).predict())


def test_mostly_zero_counts_with_no_intercept_may_select_nothing():
    rng = np.random.default_rng(1)
    exog, y = (rng.random((150, 200)) < 0.3) * 1.0, rng.poisson(0.15, 150) * 1.0
    found = qt.QuantRegLasso(y, exog, standardize=False).fit(0.5, penalty=0.02).params
    problem = exog, y, np.ones(150), 0.5, np.full(200, 0.02)
    assert_allclose(objective(*problem, found.to_numpy()), least_objective(*problem))
    assert not found.any()


@pytest.mark.parametrize(("n", "p"), [(150, 10), (40, 200)])
def test_without_standardising_it_is_scikit_learns_fit(n, p):
    data = sparse_truth(n, p)
    theirs = QuantileRegressor(quantile=0.31, alpha=0.05).fit(data.drop(columns="y"), data.y)
    ours = qt.quantreg_lasso("y ~ .", data, standardize=False).fit(0.31, penalty=0.05)
    assert_allclose(ours.params, np.r_[theirs.intercept_, theirs.coef_], atol=1e-8)
    assert_array_equal(ours.params[1:] == 0, np.abs(theirs.coef_) < 1e-10)


def test_units_and_shifts_change_no_prediction():
    moved = DATA.assign(x0=DATA.x0 * 1e-9, x1=DATA.x1 + 1e6, x2=DATA.x2 * 1e200, y=DATA.y * 1e8)
    first, second = (qt.quantreg_lasso("y ~ .", data).fit(0.31) for data in (DATA, moved))
    assert first.selected == second.selected
    assert_allclose(second.predict() / 1e8, first.predict(), atol=1e-7)


def test_a_weight_of_two_is_a_repeated_row():
    weights = np.arange(len(DATA)) % 3
    weighted = qt.quantreg_lasso("y ~ .", DATA, weights=weights).fit(0.7, penalty=0.03)
    repeated = weighted.model.with_data(DATA.loc[DATA.index.repeat(weights)].assign(weights=1))
    assert_allclose(weighted.params, repeated.fit(0.7, penalty=0.03).params)


def test_the_path_runs_from_the_sample_quantile_to_the_plain_fit():
    fit = qt.quantreg_lasso("y ~ .", DATA).fit(0.31)
    top = fit.path().index[0]
    ends = fit.path(penalties=[1e300, top, 0.999 * top, 1e-12])
    null = np.r_[np.quantile(DATA.y, 0.31, method="inverted_cdf"), np.zeros(8)]
    assert_array_equal(ends.iloc[:2], [null, null])
    assert ends.iloc[2, 1:].any()
    assert_allclose(ends.iloc[3], qt.quantreg("y ~ .", DATA).fit(0.31).params)


def test_cross_validation_finds_three_columns_among_more_than_there_are_rows():
    fit = qt.quantreg_lasso("y ~ .", sparse_truth(100, 200)).fit()
    assert set(fit.params[1:].abs().nlargest(3).index) == {"x0", "x1", "x2"}
    assert len(fit.selected) < 30
    assert fit.penalty == fit.cv_scores()["loss"].idxmin()


def test_scores_are_those_of_refits_without_each_group():
    data = DATA.assign(g=np.arange(80) % 3, w=np.linspace(1, 2, 80))
    fit = qt.quantreg_lasso("y ~ .", data, groups="g", weights="w")
    scores = fit.fit(0.8, penalty=[0.01, 0.1], cv=3).cv_scores()
    for penalty, loss in scores["loss"].items():
        refits = [fit.with_data(data[data.g != g]).fit(0.8, penalty=penalty) for g in range(3)]
        error = data.y - pd.concat(r.predict(data[data.g == g]) for g, r in enumerate(refits))
        assert_allclose(loss, np.average(error * (0.8 - (error < 0)), weights=data.w))


def test_other_levels_take_the_given_penalty_or_a_scaled_one():
    model = qt.quantreg_lasso("y ~ .", DATA)
    given, chosen = model.fit(penalty=0.05), model.fit()
    for fit, penalty in ((given, 0.05), (chosen, 0.6 * chosen.penalty)):
        expected = model.fit(0.9, penalty=penalty).predict()
        assert_allclose(fit.predict_quantiles(q=0.9)[0.9], expected)


def test_an_offset_is_taken_off_the_response():
    fit = qt.quantreg_lasso("y ~ x0 + x1 + offset(x2)", DATA).fit()
    less = qt.quantreg_lasso("I(y - x2) ~ x0 + x1", DATA).fit()
    assert_allclose(fit.predict(), less.predict() + DATA.x2)
    assert_allclose(fit.check_loss, less.check_loss)


@pytest.mark.parametrize("formula", ["y ~ 1", "I(0 * y + 2) ~ x0", "y ~ I(0 * x0) - 1"])
def test_nothing_to_select(formula):
    fit = qt.quantreg_lasso(formula, DATA).fit()
    assert fit.selected == []
    assert "0 of" in str(fit.summary())
    fit.plot_path()


def test_the_shared_interface():
    fit = qt.quantreg_lasso("y ~ .", DATA).fit([0.75, 0.25], rng=np.random.default_rng(1))
    check_contract(fit.get_distribution())
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict_interval(), fit.predict_interval())
    assert_array_equal(fit.refit(DATA).params, fit.params)
    assert fit.tidy().set_index(["q", "term"]).estimate[0.25, "x0"] == fit.params[0.25]["x0"]
    assert "x0" in str(qt.table(fit))
    scores = qt.compare({"lasso": fit, "none": qt.quantreg("y ~ 1", DATA).fit()}, cv=3).table
    assert scores.pinball["lasso"] < 0.6 * scores.pinball["none"]


def test_the_plot_draws_standardised_slopes_and_marks_the_choice():
    fit = qt.quantreg_lasso("y ~ .", DATA).fit()
    top, bottom = fit.plot_path().axes
    assert top.get_legend().get_texts()[0].get_text() == "x0"
    assert_allclose(top.lines[1].get_ydata(), fit.path()["x0"] * DATA.x0.std(ddof=0))
    assert bottom.lines[0].get_xdata()[0] == fit.penalty
    assert len(fit.model.fit(penalty=0.1).plot_path().axes) == 1


@pytest.mark.parametrize("name", ["bse", "pvalues", "conf_int", "cov_params", "t_test"])
def test_standard_errors_are_refused_with_the_reason(name):
    fit = qt.quantreg_lasso("y ~ .", DATA).fit(penalty=0.1)
    with pytest.raises(qt.InputError, match="selected with these same rows"):
        getattr(fit, name)
    assert not hasattr(fit, name)
    assert fit.tidy()["std_error"].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: qt.quantreg_lasso("y ~ s(x0)", DATA), r"cannot take s\(x0\)"),
        (lambda m: qt.quantreg_lasso("y ~ x0", DATA, standardize="no"), "True or False"),
        (lambda m: m.fit(penalty=0), "use quantreg"),
        (lambda m: m.fit(penalty=[0.1, np.nan]), "positive number"),
        (lambda m: m.fit(penalty="auto"), "positive number"),
        (lambda m: m.fit(cv=81), "only 80"),
        (lambda m: m.fit(penalty=1).cv_scores(), "nothing was cross-validated"),
        (lambda m: m.fit([0.2, 0.8], penalty=1).path(), "Name one of the fitted levels"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(qt.InputError, match=message):
        call(qt.quantreg_lasso("y ~ .", DATA))


@pytest.mark.parametrize("model", [qt.quantreg_lasso, qt.quantreg_counts])
def test_tau_points_to_q(model):
    with pytest.raises(qt.InputError, match="level is q="):
        model("I(abs(floor(y))) ~ x0", DATA).fit(tau=0.9)


def test_rounding_does_not_choose_among_tied_penalties():
    levels = np.arange(11, 90, 6) / 100
    models = (qt.quantreg_lasso("y ~ x0 + x1", DATA, weights=w) for w in (None, 3, 0.7, 1e5))
    plain, *rescaled = (model.fit(levels).penalty for model in models)
    for penalties in rescaled:
        assert_allclose(penalties, plain)
