"""What s(x) does in every model, and its quadratic penalty in glm and mean_variance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import qreg_toolkit as qt
from tests.support.smooth import differences, rms, wave

MODELS = {
    "glm": lambda formula, data: qt.glm(formula, data).fit(),
    "quantreg": lambda formula, data: qt.quantreg(formula, data).fit(),
    "two stages": lambda formula, data: qt.mean_variance(formula, data).fit(),
    "huber": lambda formula, data: qt.mean_variance(formula, data, mean="huber").fit(),
    "joint t": lambda f, data: qt.mean_variance(f, data, errors="t").fit(iterate=True),
}
every_model = pytest.mark.parametrize("fit", MODELS.values(), ids=MODELS)


@every_model
def test_a_wave_bends_and_an_idle_predictor_does_not(fit):
    data = wave(500)
    result = fit("y ~ s(x) + s(z) + w", data)
    assert rms(result.predict() - data.truth) < 0.07
    bent, idle = result.smooths.edf[:2]
    assert 4 <= bent <= 12
    assert idle <= 3
    assert result.bse["w"] == pytest.approx(0.3 / 500**0.5, rel=0.5)


@every_model
def test_the_choice_has_no_units(fit):
    data = wave()
    plain = fit("y ~ s(x) + w", data)
    other = fit("y ~ s(x) + w", data.assign(y=(data.y + 1000) * 1e-9, x=2e9 + 1e6 * data.x))
    assert_allclose(other.predict() * 1e9 - 1000, plain.predict(), atol=1e-4)
    assert_allclose(other.smooths.edf, plain.smooths.edf, atol=1e-2)


@every_model
def test_a_huge_penalty_is_a_line_and_none_is_the_whole_basis(fit):
    data = wave()
    line = fit("y ~ s(x, penalty=1e30) + w", data)
    assert_allclose(line.predict(), fit("y ~ x + w", data).predict(), atol=1e-5)
    assert_allclose(line.smooths.edf, 1, atol=1e-3)
    assert_allclose(fit("y ~ s(x, k=8, penalty=0) + w", data).smooths.edf, 7)


@pytest.mark.parametrize("name", ["glm", "quantreg", "two stages"])
def test_the_penalty_identifies_more_columns_than_rows(name):
    data, new = wave(40), wave(seed=1)
    result = MODELS[name]("y ~ s(x, k=30) + s(z, k=30) + w", data)
    assert len(result.params) > len(data)
    assert np.isfinite(result.bse).all()
    assert rms(result.predict(new) - new.truth) < 0.3


@every_model
def test_groups_have_their_own_smoothness(fit):
    data = wave(600).assign(y=lambda d: d.y - (d.g == "b") * (np.sin(2 * np.pi * d.x) - d.x))
    result = fit("y ~ s(x, by=g) + w", data)
    assert list(result.smooths.term[:2]) == ["s(x, by=g)[a]", "s(x, by=g)[b]"]
    assert result.smooths.edf[0] > result.smooths.edf[1] + 2


@every_model
def test_curves_wrap_round_or_continue_straight(fit):
    data, new = wave(), {"x": [0.2, 1.2, 2.2, 3.2], "w": [0] * 4}
    cyclic = fit("y ~ s(x, cyclic=(0, 1)) + w", data).predict(new)
    assert_allclose(cyclic, cyclic[0], atol=1e-9)
    assert cyclic[0] == pytest.approx(np.sin(0.4 * np.pi), abs=0.15)
    steps = np.diff(fit("y ~ s(x) + w", data).predict(new)[1:])
    assert steps[0] == pytest.approx(steps[1])
    assert steps[0] > 1


@every_model
def test_the_summary_and_plot_show_curves_not_coefficients(fit):
    data = wave()
    result = fit("y ~ s(x) + s(z) + w", data)
    text = str(result.summary())
    assert "Smooth terms" in text
    assert "edf" in text
    assert "s(x)[" not in text
    curve = result.smooth_curves("x")[:200]
    curve = curve[curve["part"] == "mean"] if "part" in curve else curve
    truth = np.sin(2 * np.pi * curve.x) - np.sin(2 * np.pi * data.x).mean()
    assert truth.between(curve.conf_low, curve.conf_high).mean() > 0.8
    assert (curve.conf_high - curve.conf_low).median() < 0.35
    axes = result.plot_terms().axes
    assert len(axes) == len(result.smooths)
    assert_allclose(axes[0].lines[-1].get_ydata(), curve.estimate)
    with pytest.raises(qt.InputError, match="no curve 'w'"):
        result.plot_terms("w")


@every_model
def test_results_travel(fit, tmp_path):
    data = wave(150)
    result = fit("y ~ s(x) + w", data)
    result.save(tmp_path / "fit.qreg")
    copies = qt.load(tmp_path / "fit.qreg"), pickle.loads(pickle.dumps(result)), result.refit(data)
    for copy in copies:
        assert_allclose(copy.predict_interval(data), result.predict_interval(data), rtol=1e-9)
        assert str(copy.summary()) == str(result.summary())


def test_compare_prefers_curves_to_a_line():
    data = wave(200)
    fits = {name: MODELS[name]("y ~ s(x) + w", data) for name in ("glm", "quantreg", "two stages")}
    table = qt.compare({**fits, "line": MODELS["glm"]("y ~ x + w", data)}, cv=3).table
    assert (table.crps.drop("line") < 0.75 * table.crps["line"]).all()


@every_model
def test_a_line_beside_its_own_curve_is_aliased(fit):
    data = wave()
    with pytest.warns(qt.QregWarning, match="Aliased"):
        both = fit("y ~ x + s(x) + w", data)
    assert_allclose(both.predict(), fit("y ~ s(x) + w", data).predict(), atol=0.02)


def test_what_cannot_be_honoured_is_refused():
    data = wave()
    for build in (qt.glm, qt.mean_variance, qt.local):
        with pytest.raises(qt.InputError, match=r"Only quantreg can hold .* monotone"):
            build("y ~ s(x, monotone=True)", data)
    with pytest.raises(qt.InputError, match="monotone"):
        qt.mean_variance("y ~ x", data, variance="~ s(x, monotone=True)")
    with pytest.raises(qt.InputError, match=r"cannot have s\(x\)"):
        qt.mean_variance("y ~ s(x)", data, mean="loess")
    line = qt.glm("y ~ x", data).fit()
    with pytest.raises(qt.InputError, match="no χ² distribution"):
        line.test_nested(qt.glm("y ~ s(x)", data).fit())
    with pytest.raises(qt.InputError, match="no penalised curve"):
        line.plot_terms()
    with pytest.raises(qt.InputError, match="4 unpenalised coefficients but only 3"):
        qt.glm("y ~ s(x) + s(z) + w", data[:3]).fit()


# Beyond the Gaussian, mgcv also follows the weights' change with the penalty.
@pytest.mark.parametrize(
    ("family", "tolerance"),
    [("gaussian", 1e-4), ("poisson", 0.01), ("gamma", 0.02), ("binomial", 0.1)],
)
def test_glm_matches_mgcv(r_fixture, family, tolerance):
    fixture = r_fixture("smooth")
    expected = fixture["fits"][family]
    result = qt.glm(f"{family} ~ w + s(x, k=12) + s(z, k=12)", fixture["data"], family).fit()
    mean = result.predict_confidence()
    assert_allclose(result.smooths.edf, expected["edf"], atol=tolerance)
    assert_allclose((mean["estimate"] - expected["mean"]) / expected["se"], 0, atol=tolerance)
    assert_allclose(mean.std_error, expected["se"], rtol=tolerance)
    assert result.bse["w"] == pytest.approx(expected["slope_se"], rel=tolerance / 10)


def test_a_gaussian_fit_is_ridge_regression_and_aic_counts_its_trace():
    data = wave()
    result = qt.glm("y ~ s(x, penalty=2.5) + w", data).fit()
    exog, (bends,) = result.sample.rows.exog["mean"], differences(result)
    hat = exog @ np.linalg.solve(exog.T @ exog + 2.5 * bends.T @ bends, exog.T)
    assert_allclose(result.predict(), hat @ data.y, atol=1e-10)
    assert result.smooths.edf[0] == pytest.approx(np.trace(hat) - 2)
    assert result.df_resid == pytest.approx(len(data) - np.trace(hat))
    assert result.aic == pytest.approx(2 * (np.trace(hat) + 1 - result.llf))


def test_a_frequency_weight_is_a_repeated_row():
    data = wave()
    weighted = qt.glm("y ~ s(x) + w", data, freq_weights="k").fit()
    repeated = qt.glm("y ~ s(x) + w", data.loc[data.index.repeat(data.k)]).fit()
    assert_allclose(weighted.predict(data), repeated.predict(data), atol=1e-5)


@pytest.mark.parametrize("family", ["negative_binomial", "tweedie", "beta", "inverse_gaussian"])
def test_families_with_a_further_parameter_find_the_curve(family):
    data, rng = wave(600), np.random.default_rng(1)
    mean = np.exp(data.truth.to_numpy())
    data["y"] = {
        "negative_binomial": rng.poisson(mean * rng.gamma(4, 1 / 4, 600)),
        "tweedie": rng.gamma(rng.poisson(2 * mean**0.5)) * mean**0.5 / 2,
        "beta": rng.beta(8 * mean / (1 + mean), 8 / (1 + mean)),
        "inverse_gaussian": rng.wald(mean, 5),
    }[family]
    result = qt.glm("y ~ s(x) + w", data, family).fit()
    assert result.converged
    assert 3 < result.smooths.edf[0] < 11
    assert rms(result.sample.rows.exog["mean"] @ result.params - data.truth) < 0.16


@pytest.mark.parametrize("iterate", [False, True])
def test_the_variance_finds_its_own_curve(iterate):
    data, rng = wave(1500), np.random.default_rng(1)
    log_variance = 2 * np.cos(2 * np.pi * data.z)
    data["y"] = data.x + np.exp(log_variance / 2) * rng.normal(size=len(data))
    result = qt.mean_variance("y ~ s(x)", data, variance="~ s(z)").fit(iterate=iterate)
    assert rms(np.log(result.predict_variance()) - log_variance) < 0.17
    assert result.n_parameters == pytest.approx(2 + result.smooths.edf.sum())
    scaled = qt.mean_variance("y ~ s(x)", data.assign(k=50), variance="~ s(z)", weights="k")
    assert_allclose(scaled.fit(iterate=iterate).smooths.edf, result.smooths.edf, atol=1e-3)


def test_a_joint_fit_solves_the_penalised_score_equations(dataset):
    data = dataset("mcycle")
    result = qt.mean_variance("accel ~ s(times)", data).fit(iterate=True)
    exog, (bends,) = result.sample.rows.exog["mean"], differences(result)
    residuals, variance = result.resid, result.predict_variance() / result.widening**2
    scores = residuals / variance, (residuals**2 / variance - 1) / 2
    points = result.params, result.variance_params
    for score, point, penalty in zip(scores, points, result.smooths.penalty, strict=True):
        assert_allclose(score @ exog, penalty * (bends @ point) @ bends, atol=1e-8)


def test_hubers_curve_survives_outliers():
    data = wave().assign(y=lambda d: d.y.mask(d.index % 50 == 0, 1e4))
    result = qt.mean_variance("y ~ s(x) + w", data, mean="huber", variance="~ 1").fit()
    assert rms(result.predict() - data.truth) < 0.08


def test_dutch_centiles_match_gamlss(dataset, r_fixture):
    expected, boys = r_fixture("smooth")["centiles"], dataset("dutch_boys")
    curve, new = "s(age**(1/3))", pd.DataFrame(expected["new"])
    result = qt.mean_variance(f"bmi ~ {curve}", boys, errors="box-cox", skewness=f"~ {curve}").fit()
    levels = expected["levels"]
    assert_allclose(result.predict_quantiles(new, levels), expected["quantiles"], rtol=0.015)
    assert_allclose(result.centiles(new).z_score, expected["z"], atol=0.1)
    # Widening is for new rows. The fitted ones judge the curves without it.
    fitted = type(result)(result.model, result.fit_options, result.estimates | {"widening": 1.0})
    assert_allclose(fitted.centile_shares(), levels, atol=0.008)
    assert 1 < result.widening < 1.01
    assert result.aic == pytest.approx(expected["aic"], abs=10)
    curves = np.array([line.get_ydata() for line in result.plot_centiles().lines])
    assert curves.shape[0] == 7
    assert (np.diff(curves, axis=0) > 0).all()


def test_a_binary_response_that_a_curve_separates_gives_a_warning():
    x = np.linspace(-2, 2, 200)
    data = pd.DataFrame({"x": x, "inner": np.abs(x) < 1, "right": x > 0})
    with pytest.warns(qt.QregWarning, match="Separation: the fitted curves"):
        assert "Separation" in str(qt.glm("inner ~ s(x)", data, "binomial").fit().summary())
    with pytest.warns(qt.ConvergenceWarning, match=r"'s\(x\)', because"):
        qt.glm("right ~ s(x)", data, "binomial").fit()
    data.loc[::7, "inner"] = ~data.inner[::7]
    assert "Separation" not in str(qt.glm("inner ~ s(x)", data, "binomial").fit().summary())


def test_an_unpenalised_curve_is_tested_on_whole_degrees_of_freedom():
    line, curve = (qt.glm(f"y ~ {x}", wave(100)).fit() for x in ("x", "s(x, penalty=0)"))
    assert isinstance(line.test_nested(curve).df, int)
