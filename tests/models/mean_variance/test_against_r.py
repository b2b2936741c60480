import numpy as np
import pytest
from numpy.testing import assert_allclose

import qreg_toolkit as qt
from tests.support.mean_variance import labelled

ENGEL = "foodexp ~ income"
CASES = {
    "normal": ("engel", ENGEL, {}),
    "own_formula": ("engel", ENGEL, {"variance": "~ log(income)"}),
    "weighted": ("engel", ENGEL, {"weights": "w"}),
    "t": ("melbourne", "today ~ yesterday", {"errors": "t"}),
    "box_cox": ("engel", ENGEL, {"errors": "box-cox"}),
    "lms": (
        "boys",
        "bmi ~ age + I(age**2)",
        {"errors": "box-cox", "variance": "~ age", "skewness": "~ age"},
    ),
}


@pytest.fixture(scope="module")
def r(r_fixture):
    return r_fixture("mean_variance")


@pytest.fixture(scope="module")
def frames(dataset):
    return {
        "engel": labelled(dataset("engel")),
        "boys": dataset("dutch_boys").iloc[::5],
        "melbourne": dataset("melbourne").iloc[:1500],
    }


@pytest.mark.parametrize("case", CASES)
def test_maximum_likelihood_matches_gamlss(r, frames, case):
    (name, formula, options), expected = CASES[case], r["cases"][case]
    result = qt.mean_variance(formula, frames[name], **options).fit(iterate=True)
    assert result.converged
    assert_allclose(result.params, expected["mean"], rtol=2e-5)
    assert_allclose(result.variance_params / 2, expected["log_sigma"], rtol=2e-5)
    if case == "t":
        assert_allclose(np.log(result.error_df), expected["nu"], rtol=2e-5)
    elif expected["nu"]:
        assert_allclose(result.skewness.params, expected["nu"], rtol=1e-4)
    # gamlss counts weights as frequencies; ours are scaled to a mean of 1.
    weights = result.sample.rows.roles.get("weights", 1)
    llf = expected["llf"] / np.mean(weights)
    aic = expected["aic"] + 2 * (expected["llf"] - llf)
    assert_allclose([result.llf, result.aic], [llf, aic], rtol=1e-9)
    assert_allclose(result.predict_quantiles(q=r["levels"])[:6], expected["quantiles"], rtol=1e-5)
    densities = result.get_distribution().logpdf(result.sample.rows.y)
    assert_allclose(np.sum(densities * weights) / np.mean(weights), result.llf, rtol=1e-11)


def test_nonrobust_errors_match_gamlss(r, frames):
    model = qt.mean_variance("today ~ yesterday", frames["melbourne"])
    result = model.fit(iterate=True, cov_type="nonrobust")
    # gamlss takes its second derivatives by finite differences.
    assert_allclose([*result.bse, *result.variance.bse / 2], r["nonrobust"], rtol=2e-3)


def test_two_stages_match_lm_then_a_gamma_glm(r, engel):
    result, expected = qt.mean_variance(ENGEL, engel).fit(), r["two_stage"]
    assert_allclose(result.params, expected["mean"], rtol=1e-10)
    assert_allclose(result.variance_params, expected["variance"], rtol=1e-6)
    test = result.test_constant_variance()
    found = test.statistic, test.df, test.pvalue
    assert_allclose(found, [expected["statistic"], 1, expected["pvalue"]], rtol=1e-8)
    assert repr(test).splitlines()[1].startswith("χ²(1) = ")


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3", "cluster"])
def test_errors_of_the_mean_match_the_sandwich_package(r, frames, cov_type):
    result = qt.mean_variance(ENGEL, frames["engel"], groups="g").fit(cov_type=cov_type)
    assert_allclose(result.bse, r["two_stage"][cov_type], rtol=1e-9)


def test_weighted_errors_match_the_sandwich_package(r, frames):
    result = qt.mean_variance(ENGEL, frames["engel"], weights="w").fit()
    assert_allclose(result.bse, r["two_stage"]["weighted_HC3"], rtol=1e-9)


def test_huber_matches_rlm(r, engel):
    # MASS rounds the normal's quartile to 0.6745.
    result = qt.mean_variance(ENGEL, engel, mean="huber").fit()
    assert_allclose(result.params, r["two_stage"]["huber"], rtol=2e-5)
