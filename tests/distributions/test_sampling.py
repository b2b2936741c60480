"""Simulation, and distributions with no fit, against a known truth."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from qreg_toolkit import InputError, QregWarning, inverse_transform
from qreg_toolkit import distributions as d


def exponential_quantiles(u, x):
    return -x * np.log1p(-u)


def test_simulated_y_has_the_distribution_of_y():
    draws = inverse_transform(lambda u: np.tan(np.pi * (u - 0.5)), 5000, rng=0)
    assert draws.shape == (5000,)
    assert stats.kstest(draws, stats.cauchy.cdf).pvalue > 0.01
    assert stats.kstest(draws, stats.norm.cdf).pvalue < 1e-9


def test_every_source_turns_the_same_uniforms_into_the_same_draws():
    law = stats.gamma(2, scale=3)
    expected = law.ppf(np.random.default_rng(1).random((4, 50)))
    for source in (law, law.ppf, d.Gamma(6, 0.5)):
        assert_allclose(inverse_transform(source, (4, 50), rng=1), expected)
    assert_allclose(inverse_transform(cdf=law.cdf, size=(4, 50), rng=1), expected, rtol=1e-12)


def test_the_numerical_inverse_is_exact_at_jumps_and_flat_stretches():
    def cdf(y):
        return 0.25 * (y >= -3.1) + 0.25 * np.clip(y, 0, 1) + 0.5 * (y >= 1e12)

    law = d.from_cdf(cdf, support_kind="mixed")
    assert_allclose(law.ppf([0.375, 0.5]), [0.5, 1], rtol=1e-14)
    assert_array_equal(law.ppf([0.1, 0.25, 0.5001]), [-3.1, -3.1, 1e12])
    counts = inverse_transform(cdf=stats.poisson(4).cdf, size=200, rng=0)
    assert_array_equal(counts, inverse_transform(stats.poisson(4), 200, rng=0))


def test_a_formula_need_not_hold_outside_the_support():
    assert_allclose(d.from_cdf(lambda y: y / (1 + y)).ppf([0.2, 0.9]), [0.25, 9])
    assert_allclose(d.from_cdf(lambda y: 1 - y**-2, support=(1, np.inf)).ppf(0.75), 2)


def test_the_conditional_cdf_of_y_is_uniform():
    random = np.random.default_rng(2)
    x = random.uniform(1, 5, 3000)
    y, law = random.exponential(x), d.from_quantile_function(exponential_quantiles, x)
    assert_allclose(law.cdf(y), stats.expon.cdf(y / x), atol=1e-14)
    assert_allclose(law.pdf(y), stats.expon.pdf(y, scale=x), rtol=1e-7)
    assert stats.kstest(law.cdf(y), "uniform").pvalue > 0.01
    assert stats.kstest(law[::-1].cdf(y), "uniform").pvalue < 0.01


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_the_true_quantile_has_the_lowest_pinball_loss(q):
    x = np.linspace(1, 5, 100_000)
    y = np.random.default_rng(3).exponential(x)
    gaps = y[:, None] - d.from_quantile_function(exponential_quantiles, x).quantile(
        q + np.array([-0.04, -0.02, 0, 0.02, 0.04])
    )
    assert np.argmin(np.mean(gaps * (q - (gaps < 0)), axis=0)) == 2


def test_a_quantile_function_of_a_frame():
    frame = pd.DataFrame({"a": [1.0, 2], "b": [10.0, 20]}, index=["p", "q"])
    law = d.from_quantile_function(lambda u, x: x["a"] + x["b"] * u, frame)
    assert_allclose(law.quantile([0, 0.5, 1]), [[1, 6, 11], [2, 12, 22]])
    assert_allclose(law.var(), [100 / 12, 400 / 12])


def test_mass_table():
    table = pd.DataFrame([[0.3, 0.1], [0.0, 0.0], [0.15, 0.45]], ["a", "b", "c"], [5, 2])
    law = d.from_mass_table(table, ["c", "a"])
    assert_allclose(law.pmf([[2], [5]]), [[0.75, 0.25], [0.25, 0.75]])
    with pytest.warns(QregWarning, match="no probability to 1 of the x values"):
        assert_allclose(d.from_mass_table(table).mean(), [4.25, np.nan, 2.75])


def test_density_grid_is_exact_for_a_bilinear_density():
    grid, x = np.array([0, 0.3, 1]), np.array([0.1, 0.8])
    law = d.from_density_grid(pd.DataFrame(grid[:, None] + grid, grid, grid), x)
    assert_allclose(law.cdf(0.6), (0.6 * x + 0.18) / (x + 0.5))
    assert_allclose(law.mean(), (x / 2 + 1 / 3) / (x + 0.5))


def test_density_grid_recovers_a_conditional_normal():
    grid = np.linspace(-6, 6, 241)
    density = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).pdf(
        np.dstack(np.meshgrid(grid, grid))
    )
    law = d.from_density_grid(pd.DataFrame(density, grid, grid), [-1, 1.51])
    truth = d.Normal([-0.6, 0.906], 0.8)
    assert_allclose(law.quantile([0.05, 0.5, 0.9]), truth.quantile([0.05, 0.5, 0.9]), atol=2e-3)
    assert_allclose(law.crps(0.2), truth.crps(0.2), atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: inverse_transform(size=3), "either a quantile function or cdf="),
        (lambda: inverse_transform("norm", 3), "must be a function, not a str"),
        (lambda: inverse_transform(lambda u: -np.log(u), 3), "must never fall"),
        (lambda: inverse_transform(math.log, 3), "numpy.vectorize"),
        (lambda: inverse_transform(lambda u: 1.0, 3), r"returned shape \(\)"),
        (lambda: inverse_transform(lambda u: np.log(u - 0.5), 3), "returned NaN at"),
        (lambda: inverse_transform(stats.norm, -1), "size must be a whole number"),
        (lambda: inverse_transform(stats.gamma, 3), r"its parameters: gamma\(a\)"),
        (lambda: inverse_transform(stats.gamma(-1), 3), "out of range"),
        (lambda: inverse_transform(cdf=stats.norm.pdf, size=3), "must rise from 0 to 1"),
        (lambda: d.from_cdf(np.tanh, support=(1, 0)), "low < high"),
        (lambda: d.from_mass_table(np.eye(2)), "must be a pandas DataFrame"),
        (lambda: d.from_mass_table(pd.DataFrame({"yes": [1]})), "values of y, must be numbers"),
        (lambda: d.from_mass_table(pd.DataFrame([[1]]), 7), "no row for x = 7"),
        (lambda: d.from_density_grid(pd.DataFrame(np.eye(2)), 3), "within the grid, from 0 to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
