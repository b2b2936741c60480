"""Quantile regression's estimates and predictions; its inference is tested apart."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import qreg_toolkit as qt
from tests.support.contract import check_contract


@pytest.fixture
def crossing():
    """Few rows and many levels, so that the lines cross."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(50, 4)), columns=["y", "a", "b", "c"])
    return qt.quantreg("y ~ a + b + c", data).fit(np.arange(2, 9) / 10)


def test_matches_r(dataset, r_fixture):
    for case in r_fixture("quantreg")["cases"]:
        model = qt.quantreg(case["formula"], dataset(case["data"]), weights=case["weights"])
        fit = model.fit(case["q"])
        np.testing.assert_allclose(fit.params, case["params"], rtol=1e-7)
        assert fit.check_loss == pytest.approx(case["loss"], rel=1e-10)
        assert fit.prsquared == pytest.approx(case["pseudo_r1"], rel=1e-9)


def test_statsmodels_iteration_agrees_on_the_design_that_defeats_it(engel):
    model = qt.quantreg("foodexp ~ income + I(income**2) + I(income**3)", engel)
    assert model.fit(0.9, method="statsmodels").check_loss == pytest.approx(3265.61054, rel=1e-6)


def test_shapes_follow_q_and_arrays_agree_with_formulas(engel):
    model = qt.quantreg("foodexp ~ income", engel)
    one, several = model.fit(0.9), model.fit([0.9, 0.1])
    assert list(several.params.columns) == [0.9, 0.1]
    assert model.fit([0.9]).params.shape == (2, 1)
    pd.testing.assert_series_equal(one.params, several.params[0.9], check_names=False)
    np.testing.assert_allclose(several.predict()[0.9], one.predict())
    arrays = qt.QuantReg(engel.foodexp.to_numpy(), np.c_[np.ones(235), engel.income]).fit(0.9)
    assert arrays.params.tolist() == one.params.tolist()


def test_points_on_the_fit_have_residual_zero(engel):
    fit = qt.quantreg("foodexp ~ income + I(income**2)", engel).fit(0.3)
    assert (fit.resid == 0).sum() == (fit.fittedvalues == engel.foodexp).sum() == 3
    assert (fit.resid < 0).mean() <= 0.3 <= (fit.resid <= 0).mean()


def test_an_offset_moves_the_response(engel):
    plain = qt.quantreg("foodexp ~ income", engel).fit(0.4)
    offset = qt.quantreg("foodexp ~ income + offset(income / 2)", engel).fit(0.4)
    np.testing.assert_allclose(offset.params, plain.params - [0, 0.5])
    np.testing.assert_allclose(offset.predict_interval(engel), plain.predict_interval())
    np.testing.assert_allclose(offset.resid, plain.resid, atol=1e-9)


def test_bands_solve_levels_on_demand(engel):
    model = qt.quantreg("foodexp ~ income", engel)
    np.testing.assert_allclose(model.fit().predict_interval(), model.fit([0.05, 0.95]).predict())


def test_predicted_quantiles_never_cross_and_the_summary_counts_raw_crossings(crossing):
    raw = crossing.predict().to_numpy()
    crossed = (np.diff(raw) < -1e-12).any(axis=1).sum()
    assert crossed > 0
    assert f"cross at {crossed} of the 50" in " ".join(str(crossing.summary()).split())
    backwards = crossing.predict_quantiles(q=crossing.q[::-1])
    np.testing.assert_allclose(backwards.to_numpy()[:, ::-1], np.sort(raw), atol=1e-14)


def test_no_answer_depends_on_earlier_calls(dataset):
    model = qt.quantreg("satellites ~ dark + good_spine", dataset("crabs"))
    used = model.fit()
    used.get_distribution().mean()
    used.predict_quantiles(q=[0.1, 0.25])
    pd.testing.assert_frame_equal(
        used.predict_quantiles(q=[0.25, 0.75]),
        model.fit().predict_quantiles(q=[0.25, 0.75]),
        check_exact=True,
    )


def test_the_distribution_keeps_the_contract(crossing, dataset):
    check_contract(crossing.get_distribution()[:6])
    check_contract(qt.quantreg("satellites ~ width", dataset("crabs")).fit().get_distribution()[:6])


def test_the_distribution_recovers_a_known_truth():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 2, 40_000)
    data = {"x": x, "y": 1 + x + (1 + x) * rng.normal(size=len(x))}
    found = qt.quantreg("y ~ x", data).fit().get_distribution({"x": [0.5, 1.5]})
    truth, y = stats.norm([1.5, 2.5], [1.5, 2.5]), np.linspace(-4, 8, 25)[:, None]
    np.testing.assert_allclose(found.cdf(y), truth.cdf(y), atol=0.012)
    np.testing.assert_allclose([found.mean(), found.std()], [truth.mean(), truth.std()], rtol=0.02)


def test_a_fit_needs_at_most_twice_the_design_in_memory():
    rng = np.random.default_rng(2)
    exog, endog = np.c_[np.ones(200_000), rng.normal(size=(200_000, 19))], rng.normal(size=200_000)
    qt.QuantReg(endog[:5000], exog[:5000]).fit(0.3)
    tracemalloc.start()
    qt.QuantReg(endog, exog).fit([0.3, 0.8])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * exog.nbytes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"q": 90}, "For 90%, write 0.9"),
        ({"q": 0}, "strictly between 0 and 1"),
        ({"q": float("nan")}, "strictly between 0 and 1"),
        ({"q": []}, "non-empty"),
        ({"q": [0.05, (1 - 0.9) / 2]}, "more than once"),
        ({"q": "median"}, "must be a number"),
        ({"tau": 0.9}, "level is q="),
        ({"weights": [1]}, "weights= to the model"),
        ({"method": "exakt"}, "Did you mean 'exact'"),
    ],
)
def test_bad_arguments_name_their_cause(engel, arguments, message):
    with pytest.raises(qt.InputError, match=message):
        qt.quantreg("foodexp ~ income", engel).fit(**arguments)


def test_changing_the_returned_levels_leaves_the_fit_alone(crossing):
    before = crossing.predict_quantiles(q=0.8)
    crossing.levels[:] = crossing.levels[::-1].copy()
    pd.testing.assert_frame_equal(crossing.predict_quantiles(q=0.8), before)
