"""Tests, contrasts and confidence bands on the joint covariance of a quantile regression."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import qreg_toolkit as qt
from qreg_toolkit.inference.quantile.wald import simultaneous_critical

LEVELS = [0.1, 0.5, 0.9]


@pytest.fixture
def fit(engel):
    return qt.quantreg("foodexp ~ income", engel).fit(LEVELS)


@pytest.fixture
def gapminder(dataset):
    return dataset("gapminder")


def test_equal_slopes_is_the_wald_test_that_one_would_type(fit):
    typed = fit.wald_test("income[0.1] = income[0.5], income[0.5] = income[0.9]")
    assert fit.test_equal_slopes().statistic == pytest.approx(typed.statistic)


def test_equal_slopes_takes_a_category_as_one_term(gapminder):
    fit = qt.quantreg("lifeExp ~ continent + log(gdpPercap)", gapminder).fit([0.25, 0.75])
    whole, one = fit.test_equal_slopes(), fit.test_equal_slopes("continent")
    assert (whole.df, whole.by_term.df.tolist()) == (5, [4, 1])
    assert one.statistic == whole.by_term.statistic["continent"]
    name = "continent[T.Asia]"
    typed = fit.wald_test(f"{name}[0.25] = {name}[0.75]")
    assert fit.test_equal_slopes(name).statistic == pytest.approx(typed.statistic)


def test_tests_do_not_depend_on_how_a_polynomial_is_written(gapminder):
    line, raw, tame = (
        qt.quantreg(f"lifeExp ~ {terms}", gapminder).fit([0.3, 0.6])
        for terms in ("year", "year + I(year**2) + I(year**3)", "poly(year, 3)")
    )
    for test in (lambda fit: fit.test_equal_slopes(), lambda fit: fit.test_nested(line)):
        assert test(raw).statistic == pytest.approx(test(tame).statistic, rel=1e-4)


def test_equal_slopes_keeps_its_size():
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(300):
        exog = np.c_[np.ones(400), rng.normal(size=(400, 2))]
        fit = qt.QuantReg(rng.normal(size=400), exog).fit([0.25, 0.5, 0.75])
        pvalues.append(fit.test_equal_slopes().pvalue)
    assert 0.01 <= np.mean(np.array(pvalues) < 0.05) <= 0.08


def test_clustered_tests_count_clusters_and_refuse_too_many_restrictions(engel):
    model = qt.quantreg("foodexp ~ income", engel, groups=np.arange(235) % 40)
    assert model.fit(LEVELS).test_equal_slopes().df_denom == 39
    with pytest.raises(qt.EstimationError, match="singular"):
        model.fit(np.arange(1, 10) / 10, cov_type="boot", n_boot=5).test_equal_slopes()


def test_interquantile_contrasts_use_the_joint_covariance(fit, engel):
    spread, typed = fit.interquantile(0.1, 0.9), fit.t_test("income[0.9] - income[0.1]")
    assert spread.params["income"] == pytest.approx(typed.effect.item())
    assert spread.bse["income"] == pytest.approx(typed.sd.item())
    assert "β(0.9) − β(0.1)" in repr(spread)
    on_demand = qt.quantreg("foodexp ~ income", engel).fit().interquantile(0.1, 0.9)
    pd.testing.assert_frame_equal(on_demand.tidy(), spread.tidy())


def test_a_nested_test_is_the_wald_test_of_the_extra_terms(engel):
    larger = qt.quantreg("foodexp ~ income + log(income)", engel).fit([0.3, 0.7])
    found = larger.test_nested(qt.quantreg("foodexp ~ I(income / 7)", engel).fit())
    typed = larger.wald_test("log(income)[0.3] = 0, log(income)[0.7] = 0")
    assert (found.statistic, found.pvalue) == pytest.approx((typed.statistic, typed.pvalue))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, data: fit.model.fit().test_equal_slopes(), "one was fitted"),
        (lambda fit, data: fit.test_equal_slopes("incme"), "Did you mean 'income'"),
        (lambda fit, data: fit.interquantile(0.9, 0.1), "low must be below high"),
        (lambda fit, data: fit.conf_int(method="ranks"), "Did you mean 'rank'"),
        (lambda fit, data: fit.wald_test("income = 0"), r"income\[0.1\]"),
        (lambda fit, data: fit.test_nested(fit), "must be the smaller"),
        (lambda fit, data: fit.test_nested(qt.quantreg("income ~ 1", data)), "responses differ"),
        (lambda fit, data: fit.test_nested(qt.quantreg("foodexp ~ 1", data[1:])), "234 rows"),
        (lambda fit, data: fit.test_nested(qt.glm("foodexp ~ 1", data)), "linear quantile"),
        (
            lambda fit, data: fit.test_nested(qt.quantreg("foodexp ~ 0 + log(income)", data)),
            "not a combination",
        ),
        (lambda fit, data: fit.to_statsmodels(), "one level at a time"),
        (lambda fit, data: fit.to_statsmodels(0.5).get_prediction(), "predict_interval"),
    ],
)
def test_a_question_without_an_answer_is_refused(fit, engel, call, message):
    with pytest.raises(qt.InputError, match=message):
        call(fit, engel)


def test_simultaneous_critical_values_meet_their_closed_forms(fit):
    sidak = stats.norm.ppf((1 + 0.95**0.1) / 2)
    assert simultaneous_critical(np.eye(10), 1e6, 0.05) == pytest.approx(sidak, abs=0.02)
    assert simultaneous_critical(np.ones((10, 10)), 1e6, 0.05) == pytest.approx(1.96, abs=0.03)
    widening = np.diff(fit.conf_int(method="simultaneous")) / np.diff(fit.conf_int())
    assert ((widening > 1.15) & (widening < 1.23)).all()


def test_confidence_in_a_curve_is_not_a_band_of_outcomes(engel):
    fit, new = qt.quantreg("foodexp ~ income", engel).fit(), {"income": [900, np.nan]}
    found, typed = fit.predict_confidence(new), fit.t_test([1, 900])
    np.testing.assert_allclose(found.iloc[0], [*typed.effect, *typed.sd[0], *typed.conf_int()[0]])
    assert found.iloc[1].isna().all()
    whole = fit.predict_confidence(new, simultaneous=True).iloc[0]
    scheffe = np.sqrt(2 * stats.f.ppf(0.95, 2, 233))
    assert whole.conf_high == pytest.approx(whole.estimate + scheffe * whole.std_error)
    outcomes = fit.predict_interval(new, coverage=0.95).iloc[0]
    assert outcomes.upper - outcomes.lower > 5 * (found.conf_high - found.conf_low)[0]


def test_statsmodels_gets_the_same_table(fit):
    exported = fit.to_statsmodels(0.9)
    np.testing.assert_allclose(exported.conf_int(), fit.conf_int().loc[0.9])
    np.testing.assert_allclose(exported.pvalues, fit.pvalues[0.9])


def test_the_coefficient_plot_draws_the_estimates_both_bands_and_least_squares(engel):
    weights = 1 / engel.income
    fit = qt.quantreg("foodexp ~ income", engel, weights=weights).fit([0.9, 0.1, 0.5])
    panels = fit.plot_coefficients().axes
    assert [ax.get_title("left") for ax in panels] == ["Intercept", "income"]
    curve, mean = panels[1].lines[:2]
    np.testing.assert_allclose(curve.get_ydata(), fit.params.loc["income", LEVELS])
    slope = np.polyfit(engel.income, engel.foodexp, 1, w=np.sqrt(weights))[0]
    np.testing.assert_allclose(mean.get_ydata(), slope)
    for band, method in zip(panels[1].collections, ("simultaneous", "wald"), strict=True):
        limits = fit.conf_int(method=method).xs("income", level="term").to_numpy()
        np.testing.assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(limits))


def test_the_coefficient_plot_of_one_level_fits_a_grid(engel):
    (panel,) = qt.quantreg("foodexp ~ income", engel).fit().plot_coefficients("income").axes
    np.testing.assert_allclose(panel.lines[0].get_xdata(), np.arange(2, 19) / 20)


def test_the_confidence_plot_draws_the_limits_of_each_level(fit):
    ax = fit.plot_confidence(simultaneous=True, points=False)
    assert "95% confidence, simultaneous" in [text.get_text() for text in ax.get_legend().texts]
    for band, q in zip(ax.collections, LEVELS[::-1], strict=True):
        x, y = band.get_paths()[0].vertices.T
        limits = fit.predict_confidence({"income": x}, simultaneous=True)[q]
        assert (np.isclose(y, limits.conf_low) | np.isclose(y, limits.conf_high)).all()
