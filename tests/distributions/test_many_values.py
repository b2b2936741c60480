"""The routes that are taken for speed, against scipy and NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from qreg_toolkit import distributions as d


def test_normal_quantiles_at_many_levels_keep_every_digit():
    tails = np.geomspace(1e-300, 0.49, 3000)
    u = np.r_[np.linspace(0, 1, 5001), tails, 1 - tails, np.nan]
    assert_allclose(d.Normal().ppf(u), special.ndtri(u), rtol=2e-15)


@pytest.mark.parametrize(("mean", "precision"), [(0.3, 20), (1e-4, 5e4), (0.01, 2), (0.99, 0.5)])
def test_the_upper_tail_of_a_beta_keeps_its_digits(mean, precision):
    y = np.r_[0, np.geomspace(1e-30, 0.5, 500), 1 - np.geomspace(1e-16, 0.5, 50), 1]
    expected = special.betaincc(mean * precision, (1 - mean) * precision, y)
    assert_allclose(d.Beta(mean, precision).sf(y), expected, rtol=1e-12, atol=1e-200)


@pytest.mark.parametrize("count", [1, 7, 5000])
def test_a_grid_joins_crowded_levels_by_straight_lines(count):
    rng = np.random.default_rng(count)
    levels = np.sort(rng.beta(0.5, 0.5, 300)).round(12)
    quantiles, u = np.sort(rng.normal(size=300)), rng.uniform(levels[0], levels[-1], count)
    law = d.QuantileGrid(levels, quantiles)
    assert_allclose(law.ppf(u), np.interp(u, levels, quantiles), atol=1e-12)
    assert_allclose(law.ppf(levels), quantiles, rtol=0, atol=0)


@pytest.mark.parametrize("power", [1.05, 1.5, 1.95])
def test_a_mixture_of_tweedies_inverts_its_distribution_function(power):
    law = d.Mixture(d.Tweedie([0.01, 0.3, 1, 2, 5, 90], 6, power), [1, 2, 1])
    u = np.r_[1e-6, np.linspace(0.01, 0.99, 30), 1 - 1e-6][:, None]
    y = law.ppf(u)
    assert ((y == 0) == (u <= law.cdf(0))).all()
    assert_allclose(law.cdf(y), np.maximum(u, law.cdf(0)), rtol=1e-10)


@pytest.mark.parametrize("df", [1, 2])
def test_many_t_quantiles_match_the_closed_forms(df):
    u = np.r_[np.random.default_rng(0).random(5000), 1e-5, 0.5]
    expected = np.tan(np.pi * (u - 0.5)) if df == 1 else (2 * u - 1) / np.sqrt(2 * u * (1 - u))
    assert_allclose(d.StudentT(df).ppf(u), expected, rtol=1e-8, atol=1e-10)
