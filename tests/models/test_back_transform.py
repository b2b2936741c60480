import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import qreg_toolkit as qt
from tests.support.contract import check_contract

MODELS = {
    "glm": qt.glm,
    "quantreg": qt.quantreg,
    "smearing": lambda *arguments: qt.mean_variance(*arguments, errors="empirical"),
    "local": lambda *arguments: qt.local(*arguments, k=40),
}
UNDO = {
    "log": np.exp,
    "log1p": np.expm1,
    "sqrt": np.square,
    "log2": np.exp2,
    "log10": lambda z: 10**z,
}


@pytest.fixture
def logged(engel):
    return qt.glm("log(foodexp) ~ log(income)", engel).fit()


@pytest.mark.parametrize("name", UNDO)
@pytest.mark.parametrize("model", MODELS)
def test_quantiles_are_the_fits_own_transformed_back(model, name, engel):
    fit = MODELS[model](f"{name}(foodexp) ~ log(income)", engel).fit()
    back = fit.back_transform()
    assert_allclose(back.predict_quantiles(), UNDO[name](fit.predict_quantiles()), rtol=1e-13)
    assert_allclose(back.predict_interval(), UNDO[name](fit.predict_interval()), rtol=1e-13)
    assert_allclose(back.centiles(), fit.centiles(), atol=1e-9)
    if name in ("log", "sqrt"):
        check_contract(back.get_distribution(), rows=2)


def test_the_mean_is_the_log_normal_one(logged, engel):
    back, variance = logged.back_transform(), logged.get_distribution().var()
    assert_allclose(back.predict(), np.exp(logged.predict() + variance / 2))
    assert_allclose(back.resid, engel["foodexp"] - back.predict())
    truth = stats.lognorm(np.sqrt(variance), scale=np.exp(logged.predict()))
    assert_allclose(back.get_distribution().pdf(engel["foodexp"]), truth.pdf(engel["foodexp"]))


def test_the_mean_of_a_square_is_the_squared_mean_plus_the_variance(engel):
    fit = qt.glm("sqrt(foodexp) ~ income", engel).fit()
    assert_allclose(
        fit.back_transform().predict(), fit.predict() ** 2 + fit.get_distribution().var()
    )


def test_the_integrated_mean_is_right_where_the_errors_are_skewed():
    random = np.random.default_rng(0)
    x = random.uniform(size=20_000)
    data = pd.DataFrame({"x": x, "y": np.exp(x) * random.exponential(size=len(x))})
    for model in ("smearing", "quantreg"):
        back = MODELS[model]("log(y) ~ x", data).fit().back_transform()
        assert_allclose(back.get_distribution({"x": [0.5]}).mean(), np.exp(0.5), rtol=0.03)


def test_a_quantile_regression_still_predicts_its_quantiles(engel):
    fit = qt.quantreg("log(foodexp) ~ income", engel).fit([0.2, 0.7])
    pd.testing.assert_frame_equal(fit.back_transform().predict(), np.exp(fit.predict()))


def test_counts_come_back_as_whole_numbers(dataset):
    back = qt.local("log1p(satellites) ~ width", dataset("crabs"), k=30).fit().back_transform()
    assert_array_equal(back.predict_interval() % 1, 0)


def test_a_mean_that_does_not_exist_is_infinite_and_explained():
    data = pd.DataFrame({"y": np.exp(np.random.default_rng(0).standard_t(3, 300))})
    back = qt.mean_variance("log(y) ~ 1", data, errors="t").fit().back_transform()
    with pytest.warns(qt.QregWarning, match="mean of y is infinite in 300 of 300 rows"):
        assert np.isinf(back.predict()).all()
    assert np.isfinite(back.predict_interval()).all(axis=None)


def test_missing_rows_and_options_of_the_band(logged):
    new = pd.DataFrame({"income": [500, np.nan]}, index=["a", "b"])
    back = logged.back_transform()
    assert back.predict(new).isna().to_dict() == {"a": False, "b": True}
    pd.testing.assert_frame_equal(
        back.predict_interval(new, parameter_uncertainty=True),
        np.exp(logged.predict_interval(new, parameter_uncertainty=True)),
    )


def test_refitting_saving_and_pickling_keep_the_scale(logged, engel, tmp_path):
    back = logged.back_transform()
    assert_allclose(
        back.refit(engel[:99]).predict(), logged.refit(engel[:99]).back_transform().predict()
    )
    back.save(tmp_path / "fit.qreg")
    for again in (qt.load(tmp_path / "fit.qreg"), pickle.loads(pickle.dumps(back))):
        assert_array_equal(again.predict(), back.predict())


def test_plots_summary_and_comparison_are_on_the_original_scale(logged, engel):
    back = logged.back_transform()
    ax = back.plot_bands()
    assert ax.get_ylabel() == "foodexp"
    assert ax.get_ylim()[1] > engel["foodexp"].max()
    assert "back-transformed" in str(back.summary())
    gamma = qt.glm("foodexp ~ log(income)", engel, "gamma").fit()
    table = qt.compare({"by hand": back, "by itself": logged, "gamma": gamma}).table
    assert_allclose(table.loc["by hand", "crps"], table.loc["by itself", "crps"])


def test_what_cannot_be_transformed_back_is_explained(logged, engel):
    plain, back = qt.glm("foodexp ~ income", engel).fit(), logged.back_transform()
    assert plain.back_transform() is plain
    assert back.back_transform() is back
    with pytest.raises(qt.InputError, match=r"cannot be transformed back.*log\(y\)"):
        qt.glm("log(foodexp / income) ~ income", engel).fit().back_transform()
    with pytest.raises(AttributeError, match=r"use \.transformed\.params"):
        _ = back.params
