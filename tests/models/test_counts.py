import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import linprog

import qreg_toolkit as qt
from tests.support.contract import check_contract
from tests.support.glm import crabs

FORMULA = "satellites ~ width"
LEVELS = [0.25, 0.5, 0.9]


def jittered_quantile(law, q):
    count = law.ppf(q)
    return count + (q - law.cdf(count - 1)) / law.pmf(count)


def two_groups(rng, n, means):
    group = np.arange(n) % 2
    return pd.DataFrame({"g": group, "y": rng.poisson(np.take(means, group))})


def true_coefficients(means, q):
    first, second = (np.log(jittered_quantile(stats.poisson(m), q) - q) for m in means)
    return np.array([first, second - first])


def test_a_small_crab_has_no_negative_satellites():
    small = pd.DataFrame({"width": [crabs.width.min()]})
    assert qt.quantreg(FORMULA, crabs).fit().predict(small)[0] < -1
    fit = qt.quantreg_counts(FORMULA, crabs).fit()
    assert fit.predict(small)[0] == 0
    quantiles = fit.predict_quantiles({"width": np.linspace(-50, 500, 200)}, [0.9, 0.01, 0.5])
    assert_array_equal(quantiles, np.abs(quantiles.round()))
    assert (quantiles[0.01] <= quantiles[0.5]).all() and (quantiles[0.5] <= quantiles[0.9]).all()


@pytest.mark.parametrize("q", [0.1, 0.43, 0.93])
def test_each_group_gets_its_own_sample_quantile(q):
    fit = qt.quantreg_counts("satellites ~ dark", crabs).fit(q)
    for _, group in crabs.groupby("dark"):
        y = group.satellites
        law = stats.rv_discrete(values=(np.arange(y.max() + 1), np.bincount(y) / len(y)))
        assert_allclose(fit.predict_jittered(group), jittered_quantile(law, q))
        assert_array_equal(fit.predict(group), law.ppf(q))


def test_one_jitter_is_the_papers_linear_program():
    z = crabs.satellites + np.random.default_rng([7, 0]).random(len(crabs))
    exog, eye, ones = np.c_[np.ones(len(z)), crabs.width], np.eye(len(z)), np.ones(len(z))
    expected = linprog(
        np.r_[0, 0, 0.7 * ones, 0.3 * ones],
        A_eq=np.c_[exog, eye, -eye],
        b_eq=np.log(np.where(z > 0.7, z - 0.7, 1e-5)),
        bounds=[(None, None)] * 2 + [(0, None)] * 2 * len(z),
    )
    fit = qt.quantreg_counts(FORMULA, crabs).fit(0.7, n_jitters=1, rng=7)
    assert_allclose(fit.params, expected.x[:2], rtol=1e-7)


def test_the_default_is_the_fit_to_all_jitters_at_once():
    stacked = crabs.loc[crabs.index.repeat(400)]
    z = stacked.satellites.to_numpy() + np.tile(np.arange(400) + 0.5, len(crabs)) / 400
    expected = qt.quantreg("t ~ width", stacked.assign(t=np.log(np.maximum(z - 0.5, 1e-9))))
    model = qt.quantreg_counts(FORMULA, crabs)
    assert_allclose(model.fit().params, expected.fit().params, rtol=2e-3)
    average = model.fit(n_jitters=100)
    assert (np.abs(average.params - model.fit().params) < 0.2 * average.bse).all()


def test_large_counts_give_the_regression_of_their_logarithm():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=201)})
    data["y"] = np.rint(1e9 * np.exp(data.x + rng.normal(size=201) / 2))
    ours = qt.quantreg_counts("y ~ x", data).fit(0.3)
    plain = qt.quantreg("log(y) ~ x", data).fit(0.3)
    assert_allclose(ours.params, plain.params, rtol=1e-7)
    assert_allclose(ours.bse, plain.bse, rtol=0.25)


@pytest.mark.parametrize(("means", "n_jitters"), [((0.4, 0.9), None), ((6, 40), None), ((1, 2), 1)])
def test_errors_match_the_spread_around_a_known_truth(means, n_jitters):
    rng, levels = np.random.default_rng(0), [0.3, 0.7]
    truth = np.concatenate([true_coefficients(means, q) for q in levels])
    contrasts = np.r_[np.eye(4), [[0, 1, 0, -1]]]
    scores = []
    for _ in range(200):
        model = qt.quantreg_counts("y ~ g", two_groups(rng, 600, means))
        fit = model.fit(levels, n_jitters=n_jitters, rng=rng)
        variances = np.diag(contrasts @ fit.cov_params().to_numpy() @ contrasts.T)
        scores.append(contrasts @ (fit.params.to_numpy().T.ravel() - truth) / np.sqrt(variances))
    # At q = 0.7, Poisson(0.4) and Poisson(1) are within two errors of a step in the density.
    assert_allclose(np.sqrt(np.mean(np.square(scores), axis=0)), 1, atol=0.25)


def test_copies_within_a_cluster_add_no_precision():
    data = two_groups(np.random.default_rng(0), 1000, (3, 6)).reset_index()
    copied = qt.quantreg_counts("y ~ g", data.loc[data.index.repeat(4)], groups="index").fit()
    assert_allclose(copied.bse, qt.quantreg_counts("y ~ g", data).fit().bse, rtol=0.05)


def test_weights_row_order_and_units():
    weighted = qt.quantreg_counts(FORMULA, crabs, weights="w").fit(LEVELS)
    repeated = crabs.loc[crabs.index.repeat(crabs.w)][::-1]
    moved = qt.quantreg_counts("satellites ~ I(1e6 * width + 1e9)", repeated).fit(LEVELS)
    assert_allclose(moved.predict_jittered(crabs), weighted.predict_jittered(), rtol=1e-7)
    scaled = qt.quantreg_counts(FORMULA, crabs, weights=crabs.w * 1e-6).fit(LEVELS)
    assert_allclose(scaled.bse, weighted.bse, rtol=1e-6)


def test_exposure_multiplies_the_excess_over_the_level():
    fit = qt.quantreg_counts(FORMULA, crabs, exposure="w").fit(0.8)
    offset = qt.quantreg_counts(f"{FORMULA} + offset(log(w))", crabs).fit(0.8)
    assert_allclose(fit.params, offset.params)
    doubled = qt.quantreg_counts(FORMULA, crabs, exposure=2 * crabs.w).fit(0.8)
    assert_allclose(doubled.params, fit.params - [np.log(2), 0])
    expected = 0.8 + np.array([1, 50]) * np.exp(fit.params @ [1, 26])
    assert_array_equal(fit.predict({"width": [26, 26], "w": [1, 50]}), np.floor(expected))
    with pytest.raises(qt.InputError, match="needs a column 'w'"):
        fit.predict({"width": [26]})


@pytest.mark.parametrize("means", [(0.03, 0.5), (2, 9), (300, 1e5)])
def test_the_distribution_is_discrete_and_near_the_truth(means):
    fit = qt.quantreg_counts("y ~ g", two_groups(np.random.default_rng(1), 4000, means)).fit()
    law, truth = fit.get_distribution({"g": [0, 1]}), stats.poisson(means)
    check_contract(law)
    y = truth.ppf([[0.1], [0.5], [0.9]])
    assert_allclose(law.cdf(y), truth.cdf(y), atol=0.035)
    assert (law.cdf(-0.5) == 0).all() and (law.pmf(1.5) == 0).all()


def test_the_shared_interface():
    fit = qt.quantreg_counts(FORMULA, crabs).fit(LEVELS)
    check_contract(fit.get_distribution())
    assert_array_equal(pickle.loads(pickle.dumps(fit)).bse, fit.refit(crabs).bse)
    assert_array_equal(fit.resid[0.9], crabs.satellites - fit.predict()[0.9])
    assert_allclose(fit.check_loss[0.5], fit.resid[0.5].abs().sum() / 2)
    assert "Coefficients at q = 0.9" in str(fit.summary())
    with pytest.warns(qt.QregWarning, match="Overdispersion"):
        others = {
            name: qt.glm(FORMULA, crabs, name).fit() for name in ("poisson", "negative_binomial")
        }
        scores = qt.compare({"jittered": fit, **others}).table.pinball
    assert scores["jittered"] < min(0.95 * scores["poisson"], 1.03 * scores["negative_binomial"])


def test_a_group_of_zeros_and_a_lone_row_are_named():
    kind = np.where((crabs.satellites == 0) & (crabs.index % 5 == 0), "none", "any")
    with pytest.warns(qt.QregWarning, match=r"no finite estimate for 'kind\[T.none\]':"):
        fit = qt.quantreg_counts(f"{FORMULA} + kind", crabs.assign(kind=kind)).fit(LEVELS)
    assert (fit.predict_quantiles()[kind == "none"] == 0).all(axis=None)
    rest = qt.quantreg_counts(FORMULA, crabs[kind == "any"]).fit(LEVELS)
    assert fit.bse.loc["kind[T.none]"].isna().all()
    assert_allclose(fit.params.loc["width"], rest.params.loc["width"], rtol=1e-6)
    assert_allclose(fit.bse.loc["width"], rest.bse.loc["width"], rtol=0.1)
    check_contract(fit.get_distribution(crabs.assign(kind="none")))
    lone = qt.quantreg_counts(f"{FORMULA} + first", crabs.assign(first=1 * (crabs.index == 0)))
    with pytest.warns(qt.QregWarning, match="'first': a single row"):
        assert lone.fit().bse.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("width ~ dark", {}, "must be counts"),
        ("I(satellites - 1) ~ dark", {}, "is -1 or the like"),
        ("I(satellites * 1e13) ~ dark", {}, "the limit is"),
        ("satellites ~ s(width)", {}, r"smoothness of s\(width\)"),
        (FORMULA, {"n_jitters": 0}, "at least 1"),
        (FORMULA, {"n_jitters": 10**9}, "at most"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.quantreg_counts(formula, crabs).fit(**options)
