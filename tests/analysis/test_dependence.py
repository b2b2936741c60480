import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import qreg_toolkit as qt

each_method = pytest.mark.parametrize("method", ["ratio", "weighted"])


def sample(n, slope=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return pd.DataFrame({"x": x, "y": slope * x + rng.normal(size=n)})


def grids(found):
    return np.meshgrid(found.log_ratio.columns, found.log_ratio.index)


@pytest.mark.parametrize("options", [{}, {"method": "weighted"}, {"scale": "rank"}])
def test_the_map_matches_the_closed_form(options):
    found = qt.dependence_map("y ~ x", sample(20_000, slope=10), **options)
    x, y = grids(found)
    truth = stats.norm.logpdf(y - 10 * x) - np.log(
        (stats.norm.cdf(y) - stats.norm.cdf(y - 10)) / 10
    )
    region = (np.abs(y - 10 * x) < 2) & (x > 0.1) & (x < 0.9)
    assert np.abs(found.log_ratio.to_numpy() - truth)[region].mean() < 0.1
    assert found.mutual_information == pytest.approx(1.064, abs=0.03)


def test_independent_data_give_a_flat_map():
    found = qt.dependence_map("y ~ x", sample(20_000))
    assert np.abs(found.log_ratio.loc[-2:2].to_numpy()).mean() < 0.03
    assert found.mutual_information < 0.002
    assert not found.significant.any(axis=None)


@each_method
def test_boundaries_are_corrected(method):
    data = pd.DataFrame(np.random.default_rng(1).random((100_000, 2)), columns=["x", "y"])
    found = qt.dependence_map("y ~ x", data, method=method)
    assert_allclose(found.log_ratio, 0, atol=0.1)
    assert_allclose(found.marginal_x, 1, atol=0.03)


def test_the_ratio_is_that_of_exact_kernel_estimates():
    data = sample(2000, slope=2)
    found = qt.dependence_map("y ~ x", data, bandwidth=(0.1, 0.5), grid=400).log_ratio.loc[-1:3]
    across = stats.norm.pdf(found.columns.to_numpy()[:, None], data.x, 0.1)
    down = stats.norm.pdf(found.index.to_numpy()[:, None], data.y, 0.5)
    exact = 2000 * down @ across.T / np.outer(down.sum(axis=1), across.sum(axis=1))
    assert_allclose(found, np.log(exact), atol=0.01)


@each_method
def test_empty_places_are_masked_or_bounded(method):
    found = qt.dependence_map("y ~ x", sample(500, slope=10), method=method).log_ratio
    assert found.iloc[-1, :20].isna().all()
    assert -np.log(500) < found.min(axis=None) < -2


@each_method
def test_two_categories_give_their_table(method, dataset):
    crabs = dataset("crabs")
    counts = pd.crosstab(crabs.dark, crabs.good_spine)
    found = qt.dependence_map("dark ~ good_spine", crabs, method=method)
    assert_allclose(found.log_ratio, np.log(counts / stats.contingency.expected_freq(counts)))
    assert found.log_ratio.index.tolist() == ["no", "yes"]
    assert_allclose(found.marginal_y, counts.sum(axis=1) / 173)


def test_the_pvalue_of_a_two_by_two_table_is_hypergeometric():
    data = pd.DataFrame({"x": [False] * 20 + [True] * 20, "y": list("a" * 13 + "b" * 20 + "a" * 7)})
    found = qt.dependence_map("y ~ x", data, n_permutations=20_000)
    assert found.pvalue == pytest.approx(stats.fisher_exact([[13, 7], [7, 13]]).pvalue, abs=0.007)


def test_a_count_and_a_category_on_either_axis():
    rng = np.random.default_rng(2)
    high = rng.random(50_000) < 0.5
    data = pd.DataFrame({"g": np.where(high, "high", "low"), "n": rng.poisson(2 + high)})
    found = qt.dependence_map("n ~ g", data)
    two, three = stats.poisson.pmf(np.arange(6), [[2], [3]])
    assert_allclose(found.log_ratio.loc[0:5, "high"], np.log(2 * three / (two + three)), atol=0.06)
    assert_allclose(qt.dependence_map("g ~ n", data).log_ratio, found.log_ratio.T)


def test_skewed_data_get_ranks_which_ignore_transformations():
    data = sample(3000, slope=3)
    found = qt.dependence_map("exp(3 * y) ~ x", data)
    assert found.scale == ("rank", "rank")
    assert_allclose(found.log_ratio, qt.dependence_map("y ~ x", data, scale="rank").log_ratio)


def test_a_rare_value_beside_a_common_one_is_tested():
    data = sample(2000)
    assert qt.dependence_map("I(1.0 * (x > 0.01)) ~ x", data).pvalue < 0.01


def test_order_missing_rows_and_later_edits_change_nothing():
    data = sample(300, slope=0.3)
    found = qt.dependence_map("y ~ x", data)
    other = qt.dependence_map("y ~ x", pd.concat([data[::-1], pd.DataFrame({"x": [0.5]})]))
    data.loc[:, "y"] = data.x
    assert_allclose(other.log_ratio, found.log_ratio)
    assert (other.pvalue, other.n_dropped) == (found.pvalue, 1)


def test_the_test_holds_its_size():
    maps = (
        qt.dependence_map("y ~ x", sample(60, seed=i), grid=8, n_permutations=19, rng=i)
        for i in range(300)
    )
    pvalues = np.array([found.pvalue for found in maps])
    assert stats.binomtest(int((pvalues <= 0.05).sum()), 300, 0.05).pvalue > 0.01
    assert pvalues.mean() == pytest.approx(0.525, abs=0.05)


@pytest.mark.parametrize("kind", ["variance", "shape"])
def test_dependence_beyond_the_mean_is_found(kind):
    data = sample(1000)
    two_humps = 0.95 * np.sign(data.y) + 0.312 * np.random.default_rng(9).normal(size=1000)
    data["y"] = (
        data.y * (0.5 + data.x) if kind == "variance" else data.y.where(data.x < 0.5, two_humps)
    )
    assert qt.dependence_map("y ~ x", data).pvalue < 0.01


def test_outlines_stay_where_the_dependence_is():
    data = sample(20_000)
    data.loc[data.x.between(0.4, 0.45), "y"] *= 0.3
    outlined = qt.dependence_map("y ~ x", data).significant
    assert outlined.loc[-0.1:0.1, 0.41:0.44].all(axis=None)
    assert outlined.loc[:, 0.6:].mean(axis=None) < 0.01


def test_the_plot_is_centred_red_below_zero_and_keeps_labels_literal():
    data = sample(500, slope=3).rename(columns={"y": "$a_$"})
    data["when"] = pd.Timestamp("2020") + pd.to_timedelta(data.x * 900, unit="D")
    found = qt.dependence_map("`$a_$` ~ when", data)
    ax = found.plot()
    ax.figure.canvas.draw()
    mesh, outline = ax.collections
    red, _, blue, _ = mesh.to_rgba(-1.0)
    assert mesh.norm.vmin == -mesh.norm.vmax and red > blue
    assert len(outline.get_segments()) > 0
    assert found.log_ratio.columns[0].year == 2020
    assert "p ≤ 0.001" in found.summary().as_text()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + I(x**2)", {}, "one variable on each side"),
        ("y ~ I(0 * x)", {}, "only one value"),
        ("y ~ C(x)", {}, "600 levels"),
        ("log(y) ~ x", {}, "infinite or undefined"),
        ("y ~ x", {"scale": "ranks"}, "Did you mean 'rank'"),
        ("y ~ x", {"bandwidth": (1, -1)}, "positive number"),
        ("y ~ x", {"bandwidth": (1, 1, 1)}, "a pair for"),
        ("y ~ x", {"grid": 10**5}, "at most 1,024"),
        ("y ~ x", {"n_permutations": 9}, "as low as 0.05"),
    ],
)
def test_bad_input_is_refused(formula, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.dependence_map(formula, sample(600), **options)
