import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import qreg_toolkit as qt
from qreg_toolkit.solvers import blocks
from tests.support.mean_variance import coverage, labelled, spreading

FITS = [("normal", False), ("normal", True), ("t", False), ("t", True), ("empirical", False)]
every_fit = pytest.mark.parametrize(("errors", "iterate"), FITS)


def t_errors(df):
    return lambda rng, n: rng.standard_t(df, n)


def fit(data, formula="y ~ x", iterate=False, **options):
    return qt.mean_variance(formula, data, **options).fit(iterate=iterate)


def constant_variance(result):
    test = result.test_constant_variance()
    return test.statistic, test.df, test.pvalue


def test_the_variance_is_positive_on_engel(engel):
    result = fit(engel, "foodexp ~ income")
    assert (result.predict_variance() > 0).all()
    assert (result.predict_variance(pd.DataFrame({"income": [-1e7, 0, 1e7]})) > 0).all()


@pytest.mark.parametrize("iterate", [False, True])
def test_the_variance_is_unbiased(iterate):
    result = fit(spreading(40_000), iterate=iterate)
    assert_allclose(result.variance_params, [0, 1.5], atol=0.04)
    new = pd.DataFrame({"x": [0.0, 1.0]})
    sd = np.sqrt(result.predict_variance(new))
    assert_allclose(
        result.predict_quantiles(new, 0.975)[0.975], result.predict(new) + 1.959964 * sd
    )


def test_a_constant_variance_is_the_usual_unbiased_one():
    result = fit(spreading(30), "y ~ x + g", variance="~ 1")
    assert_allclose(result.predict_variance(), (result.resid**2).sum() / (30 - 4), rtol=1e-9)
    assert result.test_constant_variance().df == 3


@every_fit
@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e9, 0), (1, 1e8)])
def test_any_units_give_the_same_fit(errors, iterate, factor, shift):
    data = spreading(errors=t_errors(3))
    moved = data.assign(y=data.y * factor + shift, x=data.x * 1e3 + 1e7)
    plain, other = (fit(rows, errors=errors, iterate=iterate) for rows in (data, moved))
    assert other.converged
    assert_allclose(
        (other.predict_quantiles() - shift) / factor, plain.predict_quantiles(), atol=1e-5
    )
    assert_allclose(other.variance.tvalues["x"], plain.variance.tvalues["x"], rtol=1e-5)


@every_fit
@pytest.mark.parametrize("seed", range(4))
def test_cauchy_errors_converge(errors, iterate, seed):
    data = spreading(1000, seed, t_errors(1))
    result = fit(data, errors=errors, iterate=iterate)
    assert result.converged
    assert np.isfinite(result.tidy()["std_error"]).all()
    if errors == "t" and iterate:
        assert 0.8 < result.error_df < 1.25
        assert abs(result.params["x"] - 2) < 0.5
        assert np.isinf(result.predict_variance()).all()


@pytest.mark.parametrize("iterate", [False, True])
def test_t_errors_estimate_their_degrees_of_freedom(iterate):
    result = fit(spreading(20_000, errors=t_errors(5)), errors="t", iterate=iterate)
    assert 4.5 < result.error_df < 5.5
    new = pd.DataFrame({"x": [0.0, 1.0]})
    assert_allclose(result.predict_variance(new), np.exp([0, 1.5]) * 5 / 3, rtol=0.08)
    assert_allclose(result.predict_variance(new), result.get_distribution(new).var())


def test_t_errors_with_light_tails_are_normal():
    data = spreading(errors=lambda rng, n: rng.uniform(-1, 1, n))
    result = fit(data, errors="t", iterate=True)
    assert result.error_df == np.inf
    assert_allclose(result.predict_quantiles(), fit(data, iterate=True).predict_quantiles())


def test_t_errors_on_a_flat_likelihood_raise_no_false_alarm():
    # The last of these samples has its maximum near 3,600 degrees of freedom.
    rng = np.random.default_rng(0)
    for _ in range(471):
        x, z, errors = rng.uniform(0, 2, 1000), rng.normal(size=1000), rng.normal(size=1000)
    data = {"x": x, "z": z, "y": 1 + 2 * x - z + np.exp(0.75 * x) * errors}
    result = qt.mean_variance("y ~ x + z", data, errors="t").fit(iterate=True)
    assert result.converged
    assert result.error_df > 1000


@pytest.mark.parametrize("iterate", [False, True])
def test_empirical_errors_follow_a_skewed_law(iterate):
    data = spreading(20_000, errors=lambda rng, n: rng.exponential(size=n) - 1)
    result, levels = fit(data, errors="empirical", iterate=iterate), np.array([0.05, 0.5, 0.95])
    truth = 3 + np.exp(0.75) * (-np.log1p(-levels) - 1)
    assert_allclose(result.predict_quantiles({"x": [1.0]}, levels).iloc[0], truth, atol=0.15)
    assert abs(coverage(result, data) - 0.9) < 0.002


def test_huber_with_t_errors_ignores_gross_outliers():
    data = spreading(2000)
    data.loc[:19, "y"] += 1e6
    result = fit(data, mean="huber", errors="t")
    assert_allclose(result.params, [1, 2], atol=0.25)
    assert abs(result.variance_params["x"] - 1.5) < 0.3


@every_fit
def test_a_residual_of_exactly_zero_is_harmless(errors, iterate):
    data = pd.DataFrame({"x": np.repeat([0, 1, 2], 3), "y": [-1, 0, 1, -1, 1, 3, -2, 2, 6.0]})
    result = fit(data, errors=errors, iterate=iterate)
    assert_allclose(result.variance_params["x"], np.log(4), rtol=1e-6)


@every_fit
@pytest.mark.parametrize("level", ["a", "z"])
def test_a_group_of_one_row_is_named_and_gets_the_typical_variance(errors, iterate, level):
    data = spreading(errors=t_errors(5)).assign(
        y=lambda d: (d.y - 1 - 2 * d.x) / np.exp(0.75 * d.x)
    )
    data.loc[7, "g"] = level
    with pytest.warns(qt.QregWarning, match=f"not identified for g = '{level}' \\(row 7\\)"):
        result = fit(data, "y ~ x + g", errors=errors, iterate=iterate)
    others = fit(data.drop(7), "y ~ x + g", errors=errors, iterate=iterate)
    assert_allclose(result.predict_quantiles().drop(7), others.predict_quantiles(), atol=1e-7)
    assert 0.5 < result.predict_variance()[7] / others.predict_variance().mean() < 2
    assert np.isnan(result.variance_params["Intercept" if level == "a" else "g[T.z]"])
    assert_allclose(result.variance.bse["x"], others.variance.bse["x"], rtol=1e-6)
    assert result.bse["Intercept" if level == "a" else "g[T.z]"] > 0.7
    assert "not identified" in str(result)


def test_a_group_of_one_row_in_the_mean_alone_does_not_lower_the_variance():
    data = spreading(20)
    data.loc[7, "g"] = "z"
    with_it, without = (fit(rows, "y ~ g", variance="~ x") for rows in (data, data.drop(7)))
    assert_allclose(with_it.variance_params, without.variance_params, rtol=1e-9)


def test_a_group_without_spread_is_named():
    data = spreading().assign(y=lambda d: d.y.where(d.g != "c", 3.3))
    with pytest.warns(qt.QregWarning, match="residuals are all 0 for g = 'c'"):
        result = fit(data, "y ~ g")
    assert_allclose(
        result.predict_variance({"g": ["b", "c"]}), [data.y[data.g == "b"].var(), 0], atol=1e-6
    )
    for formula in ("y ~ g", "y ~ g + x"):
        with pytest.warns(qt.ConvergenceWarning, match="no maximum.*g = 'c'.*two-stage"):
            result = fit(data, formula, iterate=True)
        assert not result.converged
        assert np.isfinite(result.predict_interval()).all(axis=None)


@pytest.mark.parametrize("errors", ["normal", "t", "empirical", "box-cox"])
def test_a_weight_of_two_is_a_repeated_row(errors):
    data = labelled(spreading(errors=t_errors(4))).assign(y=lambda d: d.y + 40)
    weighted = fit(data, errors=errors, iterate=True, weights="w")
    repeated = fit(data.loc[data.index.repeat(data.w)], errors=errors, iterate=True)
    assert_allclose(weighted.predict_quantiles(data), repeated.predict_quantiles(data), rtol=1e-8)


def test_weights_have_no_units_and_huber_honours_them():
    data = labelled(spreading())
    one, other = (fit(data, mean="huber", weights=data.w * factor) for factor in (1, 1e-6))
    assert_allclose(one.tidy().iloc[:, 2:], other.tidy().iloc[:, 2:], rtol=1e-7, atol=1e-12)
    repeated = fit(data.loc[data.index.repeat(data.w)], mean="huber")
    assert_allclose(one.params, repeated.params, rtol=1e-8)


def test_offsets_give_known_precisions():
    data = labelled(spreading())
    result = fit(data, "y ~ offset(2 * x)", variance="~ offset(-log(w))", iterate=True)
    assert_allclose(result.params, np.average(data.y - 2 * data.x, weights=data.w))
    assert_allclose(result.predict_variance(), np.mean(result.resid**2 * data.w) / data.w)


@pytest.mark.parametrize(
    ("options", "iterate"),
    [({}, False), ({}, True), ({"errors": "t"}, False), ({"errors": "t"}, True),
     ({"errors": "box-cox"}, True)],
)  # fmt: skip
def test_standard_errors_agree_with_the_jackknife(options, iterate):
    data = spreading(120, 3, lambda rng, n: rng.gamma(3, size=n) - 3).assign(y=lambda d: d.y + 30)
    result = fit(data, iterate=iterate, **options)
    refits = [result.refit(data.drop(row)) for row in data.index]
    left_out = np.array([[*other.params, *other.variance_params] for other in refits])
    jackknife = np.sqrt(left_out.var(axis=0) * (len(data) - 1))
    assert_allclose([*result.bse, *result.variance.bse], jackknife, rtol=0.12)


def test_clusters_of_copies_leave_the_errors_as_they_were():
    data = spreading(300).assign(id=range(300))
    single = qt.mean_variance("y ~ x", data, groups="id").fit(iterate=True)
    copies = qt.mean_variance("y ~ x", pd.concat([data] * 3), groups="id").fit(iterate=True)
    assert copies.cov_type == "cluster"
    assert_allclose(copies.tidy()["std_error"], single.tidy()["std_error"], rtol=1e-7)
    assert_allclose(constant_variance(copies), constant_variance(single), rtol=1e-7)


@pytest.mark.parametrize(("errors", "iterate"), [*FITS, ("box-cox", True)])
def test_blocks_do_not_change_the_answer(monkeypatch, errors, iterate):
    data = labelled(spreading(errors=t_errors(4))).assign(
        y=lambda d: d.y + 40, far=lambda d: d.x + 1e6
    )
    options = {"variance": "~ far", "errors": errors, "iterate": iterate, "weights": "w"}
    whole = fit(data, **options)
    expected = whole.tidy().iloc[:, 2:4], whole.predict_quantiles(), constant_variance(whole)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 300)
    cut = fit(data, **options)
    found = cut.tidy().iloc[:, 2:4], cut.predict_quantiles(), constant_variance(cut)
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, rtol=1e-6)


def test_aliased_columns_are_shown_as_nan():
    data = spreading()
    with pytest.warns(qt.QregWarning, match="Aliased") as caught:
        result = fit(data, "y ~ x + I(2 * x)", iterate=True)
    assert len(caught) == 1
    expected = fit(data, iterate=True).tidy()
    assert_allclose(result.tidy().dropna().iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-7)


def test_tables_and_tests_cover_both_parts(engel):
    result = fit(engel, "foodexp ~ income", variance="~ log(income)")
    table = result.tidy()
    assert table["part"].tolist() == ["mean", "mean", "variance", "variance"]
    assert table["term"].tolist() == ["Intercept", "income", "Intercept", "log(income)"]
    assert_allclose(result.t_test("income = 0").tvalue, result.tvalues["income"])
    assert_allclose(result.variance.wald_test([[0, 1]]).pvalue, table["p_value"][3])
    for text in ("Log variance", "log(income)", "HC3", "Test for constant variance"):
        assert text in str(result)
    exported = result.to_statsmodels()
    assert_allclose([exported.bse, exported.pvalues], [result.bse, result.pvalues])
    assert "HC3" in str(exported.summary())


@pytest.mark.parametrize(("errors", "iterate"), [*FITS, ("box-cox", True)])
def test_results_survive_saving_pickling_and_refitting(tmp_path, errors, iterate):
    data = spreading(errors=t_errors(4)).assign(y=lambda d: d.y + 40)
    data.loc[3, "x"] = np.nan
    result = fit(data, "y ~ x + g", variance="~ x", errors=errors, iterate=iterate)
    result.save(tmp_path / "fit")
    copies = qt.load(tmp_path / "fit"), pickle.loads(pickle.dumps(result)), copy.deepcopy(result)
    for other in (*copies, result.refit(data)):
        pd.testing.assert_frame_equal(other.predict_quantiles(data), result.predict_quantiles(data))
        assert str(other) == str(result)
    assert result.predict_variance(data).isna().tolist() == data.x.isna().tolist()


def test_box_cox_recovers_a_known_law_in_any_units():
    x = np.random.default_rng(0).uniform(0, 2, 20_000)
    y = qt.distributions.BoxCox(0.5 + 5 * x, np.exp(-1 - 0.3 * x), 1.5 - x).rvs(rng=1)
    data = pd.DataFrame({"x": x, "y": y})
    result = fit(data, errors="box-cox", skewness="~ x")
    table = result.tidy()
    assert (abs(table["estimate"] - [0.5, 5, -2, -0.6, 1.5, -1]) < 3 * table["std_error"]).all()
    small = fit(data.assign(y=y * 1e-8), errors="box-cox", skewness="~ x")
    assert_allclose(small.predict_quantiles() * 1e8, result.predict_quantiles(), rtol=1e-8)
    with pytest.raises(qt.InputError, match="median is 0 or less"):
        result.predict_interval({"x": [-1.0]})


def test_plot_variance_draws_the_variance_over_the_squared_residuals():
    result = fit(spreading(), "y ~ x + g", iterate=True)
    ax = result.plot_variance(at={"g": "c"})
    x, variance = ax.lines[0].get_data()
    assert_allclose(variance, result.predict_variance({"x": x, "g": ["c"] * len(x)}))
    assert_allclose(ax.collections[0].get_offsets()[:, 1], result.resid**2)
    assert len(result.plot_variance(by="g").lines) == 3


@pytest.mark.parametrize(
    ("options", "fit_options", "message"),
    [
        ({"errors": "gaussian"}, {}, "errors must be one of"),
        ({"variance": "x"}, {}, "one-sided formula such as '~ x'"),
        ({"variance": "y ~ x"}, {}, "no left side"),
        ({"variance": 3}, {}, "or a regressor with fit and predict"),
        ({"mean": "lowess"}, {}, "Did you mean 'loess'"),
        ({"k": 5}, {}, 'k= needs mean="loess"'),
        ({"mean": "knn", "k": 500}, {}, "at least 500 rows"),
        ({"variance": ("~ 1", "knn")}, {}, "at least one predictor"),
        ({"skewness": "~ x"}, {}, 'needs errors="box-cox"'),
        ({"errors": "box-cox"}, {}, "need a positive response, but y is 0 or less in"),
        ({"errors": "box-cox", "mean": "loess"}, {}, "need the default mean"),
        ({"mean": "huber"}, {"iterate": True}, "maximises a likelihood"),
        ({}, {"iterate": 3}, "True or False"),
        ({}, {"cov_type": "cluster"}, "needs groups="),
        ({}, {"cov_type": "nonrobust"}, "needs iterate=True"),
    ],
)
def test_bad_arguments_are_refused(options, fit_options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.mean_variance("y ~ x", spreading(), **options).fit(**fit_options)


@pytest.mark.parametrize("options", [{}, {"mean": "huber"}, {"variance": "knn"}, {"mean": "loess"}])
@pytest.mark.parametrize("slope", [0, 0.3])
def test_an_exact_fit_is_refused(options, slope):
    with pytest.raises(qt.EstimationError, match="no variance to model"):
        fit(spreading().assign(y=lambda d: 5 + slope * d.x), **options)


@pytest.mark.parametrize(
    ("errors", "iterate"), [("normal", False), ("normal", True), ("box-cox", True)]
)
def test_curves_through_few_rows_give_bands_that_cover(errors, iterate):
    rng, shares = np.random.default_rng(0), []
    for _ in range(25):
        x = rng.random(2060)
        data = pd.DataFrame({"x": x, "y": 20 + 2 * np.sin(6 * x) + rng.normal(0, 0.5 + x)})
        result = qt.mean_variance("y ~ s(x)", data[:60], errors=errors).fit(iterate=iterate)
        shares.append(data.y[60:].between(*result.predict_interval(data[60:]).to_numpy().T).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.025)
    assert "Scale widened by" in str(result.summary())
    assert result.resid_standardized.std() == pytest.approx(1, abs=0.05)


def test_lines_are_not_widened_and_a_note_says_when_that_matters():
    few, many = (fit(spreading()[:n]) for n in (25, 200))
    assert few.widening == 1
    assert "too narrow" in " ".join(str(few.summary()).split())
    assert "too narrow" not in " ".join(str(many.summary()).split())


def test_the_variance_cannot_depend_on_the_response():
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [2, 1, 5, 3, 9, 4]}
    with pytest.raises(qt.InputError, match="variance formula uses the response"):
        qt.mean_variance("y ~ x", data, variance="~ log(y)")


@pytest.mark.parametrize("iterate", [False, True])
def test_the_likelihood_ignores_the_scale_of_the_weights(engel, iterate):
    plain, weighted = (fit(engel, "foodexp ~ income", iterate, weights=w) for w in (None, 5000))
    assert_allclose([weighted.llf, weighted.aic, weighted.bic], [plain.llf, plain.aic, plain.bic])
