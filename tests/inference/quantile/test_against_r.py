"""Covariances, intervals and tests of quantile regression beside those of R's quantreg."""

import numpy as np
import pytest

import qreg_toolkit as qt

FIGURES = {"statistic": "statistic", "pvalue": "pvalue", "df": "df_num", "df_denom": "df_denom"}


@pytest.fixture(scope="module")
def r(r_fixture):
    return r_fixture("quantreg_inference")


@pytest.fixture(scope="module")
def model(dataset):
    return lambda case, formula="formula": qt.quantreg(
        case[formula], dataset(case["data"]), weights=case["weights"]
    )


def assert_same_test(ours, theirs):
    for figure, in_r in FIGURES.items():
        # R finds p as 1 − F, which has no digits below 1e-15.
        np.testing.assert_allclose(getattr(ours, figure), theirs[in_r], rtol=1e-5, atol=1e-15)


@pytest.mark.parametrize("cov_type", ["nid", "ker", "iid"])
def test_covariances(r, model, cov_type):
    for case in r["singles"]:
        found = model(case).fit(case["q"], cov_type=cov_type).cov_params()
        # The sparsity of "iid" is the slope of a median line, which need not be unique.
        loose = cov_type == "iid" and not case["iid_is_unique"]
        np.testing.assert_allclose(found, case[cov_type], rtol=0.05 if loose else 1e-6)


def test_published_values_on_engel(engel):
    fit = qt.quantreg("foodexp ~ income", engel).fit([0.1, 0.5, 0.9], cov_type="nid")
    errors = [[29.397679, 19.250660, 22.395383], [0.04024017, 0.02827721, 0.02849072]]
    np.testing.assert_allclose(fit.bse, errors, rtol=1e-6)
    limits = fit.conf_int(0.1, method="rank").loc[(0.5, "income")]
    np.testing.assert_allclose(limits, [0.487022, 0.601989], atol=1e-6)
    assert "F(2, 703) = 18.90131, p = 1.0101e-08" in repr(fit.test_equal_slopes())


@pytest.mark.parametrize("method", ["rank", "rank_nid"])
def test_rank_intervals(r, model, method):
    # At q = 0.02 a limit falls on Engel's duplicated rows, where R interpolates differently.
    for case in (case for case in r["singles"] if case["q"] != 0.02):
        found = model(case).fit(case["q"]).conf_int(0.1, method=method)
        np.testing.assert_allclose(found, case[method], rtol=1e-6)


def test_equal_slopes_jointly_and_by_term(r, model):
    for case in r["slopes"]:
        tests = {
            c: model(case).fit(case["q"], cov_type=c).test_equal_slopes() for c in ("nid", "ker")
        }
        for cov_type, found in tests.items():
            assert_same_test(found, case[cov_type])
        assert_same_test(tests["nid"].by_term, case["by_term"])


def test_nested_models(r, model):
    for case in r["nested"]:
        larger = model(case).fit(case["q"], cov_type="nid")
        assert_same_test(larger.test_nested(model(case, "smaller")), case)


@pytest.mark.parametrize("method", ["pairs", "exponential", "wild"])
def test_bootstraps_agree_within_simulation_error(r, engel, method):
    model = qt.quantreg("foodexp ~ income", engel)
    found = model.fit(cov_type="boot", boot_method=method, n_boot=3000).bse
    np.testing.assert_allclose(found, r["boot"][method], rtol=0.06)


@pytest.mark.parametrize("cov_type", ["boot", "cluster", "cluster_ker"])
def test_clustered_errors_are_near_r_s_cluster_bootstrap(r, dataset, cov_type):
    formula = "lifeExp ~ log(gdpPercap) + log(pop) + year"
    fit = qt.quantreg(formula, dataset("gapminder"), groups="country").fit(cov_type=cov_type)
    np.testing.assert_allclose(fit.bse, r["boot"]["cluster"], rtol=0.1)
