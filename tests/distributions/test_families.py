"""The parametric families against scipy, R and exact arithmetic."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from qreg_toolkit import InputError
from qreg_toolkit import distributions as d

LEVELS = np.array([1e-9, 0.001, 0.05, 0.5, 0.95, 0.999])
RANDOM = np.random.default_rng(0)
# Enough rows for the interpolating paths, over six orders of magnitude.
MEAN = np.exp(RANDOM.uniform(-5, 9, 1500))
SHARE, TRIALS = RANDOM.uniform(0.02, 0.98, 1500), RANDOM.integers(0, 3000, 1500)

PAIRS = {
    "normal": (d.Normal(MEAN, SHARE), stats.norm(MEAN, SHARE)),
    "t": (MEAN + SHARE * d.StudentT(4.5), stats.t(4.5, MEAN, SHARE)),
    "poisson": (d.Poisson(MEAN), stats.poisson(MEAN)),
    "large poisson": (d.Poisson(MEAN + 15), stats.poisson(MEAN + 15)),
    "binomial": (d.Binomial(TRIALS, SHARE), stats.binom(TRIALS, SHARE)),
    "bernoulli": (d.Binomial(1, SHARE), stats.bernoulli(SHARE)),
    "negative binomial": (d.NegativeBinomial(MEAN, 2), stats.nbinom(0.5, 1 / (1 + 2 * MEAN))),
    "gamma": (d.Gamma(MEAN, 0.4), stats.gamma(2.5, scale=0.4 * MEAN)),
    "weighted gamma": (d.Gamma(MEAN, SHARE), stats.gamma(1 / SHARE, scale=SHARE * MEAN)),
    "inverse gaussian": (d.InverseGaussian(MEAN, 0.5), stats.invgauss(MEAN / 2, scale=2)),
    "beta": (d.Beta(SHARE, 30), stats.beta(30 * SHARE, 30 * (1 - SHARE))),
    "log-normal": (d.Transformed(d.Normal(np.log(MEAN), SHARE)), stats.lognorm(SHARE, scale=MEAN)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_matches_scipy(name):
    ours, theirs = PAIRS[name]
    discrete = ours.support_kind == "discrete"
    rtol = 0 if discrete else 1e-9
    assert_allclose(ours.quantile(LEVELS).T, theirs.ppf(LEVELS[:, None]), rtol=rtol)
    u = np.random.default_rng(1).random(len(ours))
    y = theirs.ppf(u)
    assert_allclose(ours.ppf(u), y, rtol=rtol)
    assert_allclose(ours.cdf(y), theirs.cdf(y), rtol=1e-9)
    assert_allclose(ours.sf(y), theirs.sf(y), rtol=1e-9)
    expected = theirs.logpmf(y) if discrete else theirs.logpdf(y)
    assert_allclose(ours.log_likelihood(y), expected, atol=1e-9)
    assert_allclose([ours.mean(), ours.var()], [theirs.mean(), theirs.var()], rtol=1e-10)


@pytest.mark.parametrize(
    "family", ["Tweedie", "InverseGaussian", "BoxCox", "Poisson", "NegativeBinomial"]
)
def test_matches_r(family, r_fixture):
    for case in r_fixture("distributions")[family]:
        u, y, quantile, cdf, density = map(case.pop, ["u", "y", "quantile", "cdf", "density"])
        ours = getattr(d, family)(**case)
        assert_allclose(np.exp(ours.log_likelihood(y)), density, rtol=1e-8)
        assert_allclose(ours.cdf(y), cdf, rtol=1e-9, atol=1e-13)
        # R's qtweedie stops at a tolerance of its own.
        rtol = {"Tweedie": 1e-6}.get(family, 0 if ours.support_kind == "discrete" else 1e-10)
        assert_allclose(ours.ppf(u), quantile, rtol=rtol)


@pytest.mark.parametrize("shape", [0.003, 0.3, 2.5, 1e5])
def test_gamma_quantiles_at_many_levels_equal_scipys(shape):
    tails = np.geomspace(1e-15, 1e-3, 500)
    u = np.r_[np.random.default_rng(0).random(20_000), tails, 1 - tails]
    expected = stats.gamma.ppf(u, shape, scale=2 / shape)
    assert_allclose(d.Gamma(2, 1 / shape).ppf(u), expected, rtol=1e-10, atol=1e-290)


@pytest.mark.parametrize("power", [1.02, 1.5, 1.95])
def test_tweedie_over_many_rows_equals_its_plain_series(power):
    mean = np.exp(np.linspace(-3, 5, 700))
    ours = d.Tweedie(mean, 0.7, power)
    rate, shape = mean ** (2 - power) / (0.7 * (2 - power)), (2 - power) / (power - 1)
    quantiles = ours.quantile([0.3, 0.99])
    y = np.where(quantiles[:, 0] > 0, quantiles[:, 0], 0.5)
    counts = np.arange(1, 400)[:, None]
    masses = stats.poisson.pmf(counts, rate)
    amounts = stats.gamma(counts * shape, scale=mean / (rate * shape))
    assert_allclose(ours.pdf(y), (masses * amounts.pdf(y)).sum(axis=0), rtol=1e-9)
    reached = np.exp(-rate) + (masses * amounts.cdf(quantiles[:, 1])).sum(axis=0)
    assert_allclose(reached, np.maximum(0.99, np.exp(-rate)), rtol=1e-11)
    assert_allclose(ours.pmf(0), np.exp(-rate))
    assert_allclose(ours.pdf(0), np.exp(-rate))


def test_tweedie_density_tends_to_the_normal():
    ours = d.Tweedie(50.0, 1e-9, 1.4)
    y = 50 + ours.std() * np.array([-1, 0, 2])
    assert_allclose(ours.pdf(y), stats.norm.pdf(y, 50, ours.std()), rtol=1e-4)
    assert_allclose(ours.cdf(y), stats.norm.cdf(y, 50, ours.std()), rtol=1e-4)


def test_a_level_that_the_cdf_reaches_exactly_gives_that_count():
    for n in range(1, 30):
        exact = np.cumsum([Fraction(comb(n, k), 2**n) for k in range(n)]).astype(float)
        assert_array_equal(d.Binomial(n, 0.5).ppf(exact), np.arange(n))
    counts = np.arange(20.0, 60)
    for law in (d.Poisson(40), d.NegativeBinomial(40, 0.3)):
        assert_array_equal(law.ppf(law.cdf(counts)), counts)
        assert_array_equal(law.ppf(np.nextafter(law.cdf(counts), 1)), counts + 1)


def test_edges_where_scipy_goes_wrong():
    for law in (d.Poisson(3), d.Binomial(9, 0.4), d.NegativeBinomial(3, 1)):
        assert law.ppf(0) == 0
    for mean in (3e10, 1e18):
        expected = mean + np.sqrt(mean) * stats.norm.ppf(LEVELS)
        assert_allclose(d.Poisson(mean).ppf(LEVELS), expected, rtol=1e-15, atol=10)
    for alpha in (0, 1e-17, 1e-13):
        near = d.NegativeBinomial([0.5, 30, 4000], alpha)
        assert_array_equal(near.quantile(LEVELS), d.Poisson(near.mu).quantile(LEVELS))
        assert_allclose(near.logpmf(30), stats.poisson.logpmf(30, near.mu), rtol=1e-8)


@pytest.mark.parametrize(
    "law",
    [
        d.Normal(1, 2),
        d.StudentT(0.9),
        d.StudentT(1),
        d.StudentT(7),
        d.Gamma(3, 2),
        d.Gamma(3, 1e-4),
        d.InverseGaussian(2, 40),
        d.InverseGaussian(2, 1e-4),
        d.Beta(0.2, 3),
        d.Tweedie(2, 2, 1.3),
        d.Tweedie(40, 0.05, 1.6),
        d.BoxCox(17, 0.12, -1.4),
        d.BoxCox(2, 0.6, 1.5),
        d.Transformed(d.Normal(0.3, 0.5), "log10"),
        d.Transformed(d.Normal(1, 1), "sqrt"),
        d.Transformed(d.Gamma(1, 0.1), "log1p"),
        d.Mixture(d.Normal([0, 1], [1, 2])),
    ],
    ids=repr,
)
def test_crps_equals_quadrature(law):
    y = law.ppf(0.8)[0]
    nodes, weights = np.polynomial.legendre.leggauss(20)
    levels = np.r_[np.geomspace(1e-14, 0.1, 40), np.linspace(0.1, 0.9, 21)]
    edges = np.unique(np.r_[law.ppf(np.r_[levels, 1 - levels]), y, np.geomspace(1e-9, 1e-2, 8) * y])
    t = edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
    expected = np.diff(edges) @ np.where(t < y, law.cdf(t), law.sf(t)) ** 2 @ weights / 2
    assert_allclose(law.crps(y), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("law", "frozen"),
    [
        (d.Poisson(300), stats.poisson(300)),
        (d.Poisson(1e-4), stats.poisson(1e-4)),
        (d.Binomial(1, 0.3), stats.bernoulli(0.3)),
        (d.Binomial(2, 0.5), stats.binom(2, 0.5)),
        (d.Binomial(900, 0.97), stats.binom(900, 0.97)),
        (d.NegativeBinomial(7, 9), stats.nbinom(1 / 9, 1 / 64)),
        (d.NegativeBinomial(700, 0.01), stats.nbinom(100, 1 / 8)),
    ],
    ids=lambda law: type(law).__name__,
)
def test_crps_of_counts_equals_its_sum(law, frozen):
    halves = np.arange(-2, 3000, 0.5)
    for y in (-2, 0, 0.5, 1, 300, 873.5, 1200):
        expected = np.sum((frozen.cdf(halves) - (halves >= y)) ** 2) / 2
        assert_allclose(law.crps(y), expected, rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("name", ["poisson", "negative binomial", "inverse gaussian"])
def test_crps_over_many_rows_equals_that_of_each(name):
    law = PAIRS[name][0]
    y = law.rvs(rng=0)
    assert_allclose(law.crps(y)[::50], law[::50].crps(y[::50]), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize(
    "law", [d.Normal(1, 0.1), *(d.Gamma(1, spread) for spread in (1e-6, 0.002, 0.4, 50))]
)
def test_crps_of_many_values_keeps_every_digit(law):
    y = np.r_[law.rvs(3000, rng=0), np.geomspace(1e-9, 1e9, 1000)]
    # So few values at a time are not interpolated.
    direct = np.concatenate([law.crps(few) for few in np.split(y, 80)])
    assert_allclose(law.crps(y), direct, rtol=1e-12)


def test_crps_matches_scoringrules():
    # From scoringrules 0.10.0; the benchmark compares many more values.
    for law, y, expected in [
        (d.Normal(1, 2), 0.3, 0.5641451322181057),
        (1 + 2 * d.StudentT(4), 0.3, 0.6181056101677664),
        (d.Gamma(3, 0.5), 4.0, 0.8477683171192227),
        (d.Beta(0.25, 8), 0.6, 0.2715245292307691),
        (d.Poisson(6), 4.0, 1.0986622861915472),
        (d.NegativeBinomial(6, 0.5), 4.0, 1.106391217201166),
        (d.Binomial(9, 0.3), 4.0, 0.7970823488445188),
        (d.Transformed(d.Normal(1, 0.5)), 4.0, 0.7280666243866392),
    ]:
        assert_allclose(law.crps(y), expected, rtol=1e-9)


def test_box_cox_moments():
    law = d.BoxCox(17, 0.12, -0.4)
    mean = integrate.quad(lambda y: y * law.pdf(y)[0], 5, 90, points=[17])[0]
    assert_allclose(law.mean(), mean, rtol=1e-9)
    heavy = d.BoxCox(1, 0.5, [-0.9, -1.5, -2.5])
    assert np.isinf(heavy.mean()).tolist() == [True, False, False]
    assert np.isinf(heavy.var()).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: d.Normal(0, -1), "sd must be finite and at least 0, not -1"),
        (lambda: d.Normal([0, np.nan]), r"mean must be finite, not nan \(1 of 2 values\)"),
        (lambda: d.Normal([0, 1], [1, 2, 3]), "one value or one per row, but have 2 and 3"),
        (lambda: d.Poisson("many"), "mean must be numbers"),
        (lambda: d.Poisson([[1.0]]), "one number or one per row"),
        (lambda: d.Binomial(2.5, 0.5), "trials must be a whole number"),
        (lambda: d.Beta(1, 2), "mean must be strictly between 0 and 1"),
        (lambda: d.Tweedie(1, 1, 2), "power must be strictly between 1 and 2"),
        (lambda: d.Tweedie(1, 1, [1.2, 1.3]), "the same for all rows"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
