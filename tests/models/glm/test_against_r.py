import numpy as np
import pytest
from numpy.testing import assert_allclose

import qreg_toolkit as qt
from tests.support.glm import CASES, crabs, engel, fitted, quiet_fit

# R lists a factor after the numbers; patsy lists it before them.
R_ORDER = {2: [0, 1], 3: [0, 2, 1]}


@pytest.fixture(scope="module")
def r(r_fixture):
    return r_fixture("glm")


def ordered(values):
    return np.asarray(values)[R_ORDER[len(values)]]


@pytest.mark.parametrize("case", CASES)
def test_estimates_and_likelihoods(case, r):
    expected, result = r["cases"][case], fitted(case)
    assert result.converged
    assert_allclose(ordered(result.params), expected["coef"], rtol=2e-7)
    found = {"parameter": result.family.parameter, "parameter_se": result.parameter_error}
    for name in ("scale", "dispersion", "deviance", "null_deviance", "llf", "aic", "bic"):
        found[name] = getattr(result, name)
    for name in found.keys() & expected.keys():
        # glm.nb takes the error of θ one iteration before its last.
        tolerance = 1e-4 if name == "parameter_se" else 1e-6
        assert found[name] == pytest.approx(expected[name], rel=tolerance), name
    if "pvalues" in expected:
        assert_allclose(ordered(result.pvalues), expected["pvalues"], rtol=1e-4, atol=1e-300)
        assert_allclose(result.resid_deviance[:8], expected["resid_deviance"], rtol=1e-5)
        assert_allclose(result.resid_pearson[:8], expected["resid_pearson"], rtol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_standard_errors(case, r):
    expected = r["cases"][case]
    for cov_type in expected.keys() & {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"}:
        errors = ordered(fitted(case, cov_type).bse)
        assert_allclose(errors, expected[cov_type], rtol=2e-6, err_msg=cov_type)


@pytest.mark.parametrize("case", CASES)
def test_quantiles_and_confidence_limits_on_new_data(case, r):
    expected, result, new = r["cases"][case], fitted(case), CASES[case][1][:8]
    if "quantiles" in expected:
        assert_allclose(result.predict_quantiles(new, r["levels"]), expected["quantiles"], 1e-6)
    if "link_se" in expected:
        limits = result.predict_confidence(new).div(new["crabs"] if "trials" in case else 1, axis=0)
        on_link = result.family.link(limits[["conf_low", "conf_high"]].to_numpy())
        critical = np.ptp(result.conf_int().to_numpy()[0]) / result.bse.iloc[0]
        assert_allclose(np.ptp(on_link, axis=1) / critical, expected["link_se"], rtol=1e-5)


def test_the_published_crab_estimates():
    assert_allclose(fitted("poisson").params, [-3.304757, 0.164045], atol=1e-6)
    assert_allclose(fitted("negative_binomial").params, [-4.052510, 0.192073], atol=1e-6)
    assert fitted("negative_binomial").alpha == pytest.approx(1.105500, abs=1e-6)


def test_the_gamma_aic_is_just_below_rs_whose_dispersion_is_not_the_maximum(r):
    assert 0 < r["cases"]["gamma"]["r_aic"] - fitted("gamma").aic < 0.01


def test_a_gaussian_band_with_parameter_uncertainty_is_the_t_interval(r):
    band = fitted("gaussian_weights").predict_interval(engel[:8], parameter_uncertainty=True)
    assert_allclose(band, r["cases"]["gaussian_weights"]["prediction"], rtol=1e-9)


def test_likelihood_ratio_tests(r):
    larger = {
        "poisson": qt.glm("satellites ~ width + dark + good_spine", crabs, "poisson"),
        "gaussian": qt.glm("foodexp ~ income + w", engel),
    }
    for case, model in larger.items():
        test = quiet_fit(model).test_nested(fitted(case))
        found = {name: getattr(test, name) for name in ("statistic", "df", "pvalue")}
        assert found == pytest.approx(r["lr_tests"][case], rel=1e-7)
        assert fitted(case).test_nested(quiet_fit(model)) == test
    test, naive = (
        fitted("negative_binomial").test_nested(fitted("poisson")),
        r["lr_tests"]["overdispersion"],
    )
    assert test.statistic == pytest.approx(naive["statistic"])
    assert test.pvalue / naive["pvalue"] == pytest.approx(0.5)
