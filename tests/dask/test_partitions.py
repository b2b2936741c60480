"""What partitions give and refuse, on Dask's single-threaded scheduler, which is quick to start."""

import subprocess
import sys

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from pandas.testing import assert_frame_equal, assert_series_equal

import qreg_toolkit as qt
from qreg_toolkit.design.dask import partitions, pooling
from qreg_toolkit.errors import InputError, QregWarning


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same(lazy, expected, **tolerance):
    check = assert_series_equal if expected.ndim == 1 else assert_frame_equal
    check(lazy.compute(), expected, **tolerance)


@pytest.mark.parametrize(
    "terms",
    [
        "standardize(x, ddof=1) + center(log(x)):g + center(day)",
        "poly(x, 3) + scale(poly(z, 2, raw=True))",
        "bs(abs(z), df=6) + ns(center(x), df=3, lower_bound=-0.5)",
        "bs(pmax(k, 8), df=3, degree=1)",
        "cr(x, df=4) + cc(k, df=3, constraints='center')",
        "te(cr(x, df=3), bs(z, knots=np.percentile(z, [30, 60])))",
        "I((x - x.mean()) / x.std()) + I(z / np.std(z) - median(z)) + I(k * len(k) / k.sum())",
        "I(x > x.quantile(0.9)) + I(z / max(z.max(), 1) + np.ptp(x))",
        "C(k // 3, Sum) + C(g, Treatment('c')) + pd.cut(x, [0, 0.11, 1, 1.01, 2])",
        "C(k) + I((day - day.min()).dt.days) + offset(z) + I(firm == 'f7')",
    ],
)
def test_terms_learn_from_all_partitions(terms, table, parts):
    ours, expected = (qt.glm(f"y ~ {terms}", data).fit() for data in (parts, table))
    assert_series_equal(ours.params, expected.params, rtol=1e-8)


@pytest.mark.parametrize(
    "terms",
    [
        "I(x / x.diff().std())",
        "I(x / k.value_counts().max())",
        "I(x - np.average(x, weights=w))",
        "I(x > x.quantile(0.5, interpolation='lower'))",
        "I(x - mean(x))",
        "bs(x, knots=np.sort(x)[2:3])",
        "te(cr(x, df=3), cr(z, df=3), constraints='center')",
        "s(x)",
    ],
)
def test_terms_that_cannot_be_settled_are_refused(terms, parts):
    def mean(values):
        return values.iloc[0]

    with pytest.raises(InputError, match="Dask"):
        qt.glm(f"y ~ {terms}", parts)


def test_knots_among_too_many_distinct_values_are_refused(parts, monkeypatch):
    monkeypatch.setattr(pooling, "MAX_DISTINCT", 1000)
    with pytest.raises(InputError, match="Give knots="):
        qt.glm("y ~ cr(x, df=4)", parts)
    qt.glm("y ~ cr(x, knots=[1]) + cr(k, df=4)", parts)


def test_unknown_categories_are_sorted_whichever_partition_comes_first(table, parts):
    ours = qt.glm("y ~ g", parts.astype({"g": "category"})).fit()
    assert_series_equal(ours.params, qt.glm("y ~ g", table).fit().params)


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: qt.quantreg("y ~ x + offset(z)", d).fit(0.1, cov_type="nid"),
        lambda d: qt.quantreg("y ~ x + day", d).fit(cov_type="ker"),
        lambda d: qt.quantreg("y ~ x", d).fit(cov_type="iid"),
        lambda d: qt.quantreg("y ~ x + g", d, groups="firm").fit(),
        lambda d: qt.quantreg("count ~ x + g", d).fit(0.6),
        lambda d: qt.glm("won ~ x + g", d, "binomial", freq_weights="w").fit(cov_type="HC3"),
        lambda d: qt.glm("y ~ x", d, "gamma", var_weights=2.0, groups="k").fit(),
        lambda d: qt.mean_variance("y ~ x + z + g", d, errors="t", weights="w").fit(),
        lambda d: qt.mean_variance("y ~ x + z + g", d, errors="box-cox", variance="~ x").fit(),
    ],
)
def test_options_give_the_answer_in_memory(fit, table, parts):
    ours, expected = fit(parts), fit(table)
    assert_frame_equal(ours.tidy(), expected.tidy(), rtol=1e-5)
    assert (ours.nobs, ours.sample.n_dropped) == (expected.nobs, expected.sample.n_dropped)
    assert_same(ours.resid, expected.resid, atol=1e-5)


def test_aliased_columns_slope_tests_and_refits(table, parts):
    with pytest.warns(QregWarning, match="Aliased"):
        expected = qt.quantreg("y ~ x + I(2 * x)", table).fit([0.3, 0.7])
    with pytest.warns(QregWarning, match="Aliased"):
        ours = expected.refit(parts)
    assert_frame_equal(ours.params, expected.params)
    assert ours.test_equal_slopes().pvalue == pytest.approx(expected.test_equal_slopes().pvalue)
    assert_same(ours.fittedvalues, expected.fittedvalues)


def test_predictions_read_no_partition_until_they_are_computed(table, parts):
    ours, expected = (qt.glm("log(y) ~ x + g", data).fit() for data in (parts, table))
    assert ours.bse.notna().all()
    calls = [
        lambda fit, data: fit.predict(data),
        lambda fit, data: fit.predict_quantiles(data, [0.2, 0.8]),
        lambda fit, data: fit.predict_confidence(data),
        lambda fit, data: fit.back_transform().predict(data),
        lambda fit, data: fit.back_transform().predict_interval(data),
    ]
    with Callback(start=lambda _: pytest.fail("A prediction was computed.")):
        lazy = [(call, call(fit, parts)) for call in calls for fit in (ours, expected)]
        residuals = ours.resid_deviance
    for call, prediction in lazy:
        assert_same(prediction, call(expected, table))
    assert_same(residuals, expected.resid_deviance)
    assert_same(parts.assign(p=ours.predict(parts))["p"], expected.predict(table).rename("p"))
    assert_series_equal(ours.predict(table), expected.predict(table))


def test_back_transformed_quantiles_have_residuals_at_every_level(table, parts):
    fits = (qt.quantreg("log(y) ~ x + g", data).fit([0.2, 0.8]) for data in (parts, table))
    assert_same(*(fit.back_transform().resid for fit in fits))


def test_simulation_is_seeded_and_independent_among_partitions(parts):
    fit = qt.glm("y ~ 1", parts).fit()
    new = dd.from_pandas(pd.DataFrame({"x": np.zeros(4000)}), npartitions=2)
    draws = fit.simulate(new, rng=1).compute()
    assert_same(fit.simulate(new, rng=1), draws)
    assert draws[0].nunique() == 4000
    assert draws[0].var() == pytest.approx(fit.dispersion, rel=0.1)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: qt.quantreg("y ~ x", d).fit(cov_type="boot"),
        lambda d: qt.quantreg("y ~ x", d).fit(method="statsmodels"),
        lambda d: qt.quantreg("y ~ x", d).fit().conf_int(method="rank"),
        lambda d: qt.quantreg("y ~ x", d, weights=d.w),
        lambda d: qt.mean_variance("y ~ x", d, mean="huber"),
        lambda d: qt.mean_variance("y ~ x", d, variance="loess"),
        lambda d: qt.mean_variance("y ~ x", d, errors="empirical"),
        lambda d: qt.mean_variance("y ~ x", d).fit().resid_standardized,
        lambda d: qt.mean_variance("y ~ x", d).fit().plot_variance(),
        lambda d: qt.local("y ~ x", d).fit(),
        lambda d: qt.dependence_map("y ~ x", d),
        lambda d: qt.QuantReg(d.y.values, d[["x"]].values),
        lambda d: qt.QuantReg(d.y, np.ones((12_000, 1))),
    ],
)
def test_models_that_need_all_rows_say_so(call, parts):
    with pytest.raises(InputError, match="Dask"):
        call(parts)


def test_methods_that_need_all_rows_say_so(parts, tmp_path):
    fit = qt.glm("y ~ x", parts).fit()
    for call in (
        fit.get_distribution,
        fit.plot_bands,
        fit.plot_diagnostics,
        fit.pit,
        fit.to_statsmodels,
        lambda: fit.get_distribution(parts),
        lambda: fit.test_nested(fit),
        lambda: fit.save(tmp_path / "fit.qreg"),
        lambda: qt.compare({"a": fit, "b": fit}),
        lambda: qt.conformalize(fit, parts),
        lambda: qt.joint(fit),
    ):
        with pytest.raises(InputError, match="Dask"):
            call()


def test_a_pass_that_would_bring_too_much_is_refused(parts, monkeypatch):
    source = qt.glm("y ~ x", parts).source()
    monkeypatch.setattr(partitions, "MAX_RETURNED_BYTES", 120_000)
    assert sum(map(len, source.map(lambda block: block["endog"]))) == source.n_rows
    with pytest.raises(InputError, match="in one pass"):
        source.map(lambda block: block.exog.copy())


def test_a_heap_of_zeros_on_the_fit_stays_in_its_partitions(monkeypatch):
    rng, n = np.random.default_rng(0), 200_000
    x = rng.integers(0, 2, n)
    data = dd.from_pandas(pd.DataFrame({"x": x, "y": (x + rng.normal(-1, 1, n)).clip(0)}), 2)
    monkeypatch.setattr(partitions, "MAX_RETURNED_BYTES", 4 * n)
    assert qt.quantreg("y ~ x", data).fit(0.3).params.tolist() == [0, 0]


def test_rows_that_change_between_passes_are_refused(table, parts):
    shuffled = parts.map_partitions(lambda frame: frame.sample(frac=1), meta=table.iloc[:0])
    with pytest.raises(InputError, match="another order of rows"):
        qt.quantreg("y ~ x", shuffled).fit()


def test_missing_and_absent_data(parts):
    with pytest.raises(InputError, match="'x' in 10 rows"):
        qt.glm("y ~ x", parts, missing="raise")
    with pytest.raises(InputError, match="no rows"):
        qt.glm("y ~ x", parts[parts.y < 0])
    with pytest.raises(InputError, match="weight of 0"):
        qt.quantreg("y ~ x", parts, weights=0)
    with pytest.raises(InputError, match="no column 'q'"):
        qt.glm("y ~ q", parts)


def test_fitting_in_memory_does_not_import_dask():
    code = (
        "import sys, qreg_toolkit as qt\n"
        "qt.glm('y ~ x', {'y': [1, 3, 2], 'x': [1, 2, 3]}).fit().predict({'x': 4})\n"
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
