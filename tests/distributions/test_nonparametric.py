"""Empirical distributions, quantile grids, mixtures and transforms, against known values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from qreg_toolkit import InputError
from qreg_toolkit import distributions as d

LEVELS = np.arange(1, 100) / 100
SAMPLE = np.random.default_rng(0).normal(size=100)


def pairwise_crps(values, y):
    return np.abs(values - y).mean() - np.abs(values - values[:, None]).mean() / 2


def test_empirical_quantiles_are_order_statistics():
    assert_array_equal(d.Empirical(SAMPLE).ppf(LEVELS), np.sort(SAMPLE)[:-1])
    assert d.Empirical([1, 2, 3], [0.7, 0.1, 0.2]).ppf(0.8) == 2
    assert_array_equal(d.Empirical([1, 2, 3, 4], [0, 1, 1, 0]).ppf([0, 1]), [2, 3])


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(1, 3)), min_size=1), st.integers(-9, 9))
def test_a_weight_of_two_is_a_repeated_value(atoms, twice_y):
    values, weights = np.array(atoms).T
    law, repeated, y = d.Empirical(values, weights), np.repeat(values, weights), twice_y / 2
    assert_array_equal(law.quantile(LEVELS), d.Empirical(repeated).quantile(LEVELS))
    assert_allclose(law.cdf(y), np.mean(repeated <= y))
    assert_allclose(law.pmf(y), np.mean(repeated == y))
    assert_allclose(law.var(), repeated.var(), atol=1e-14)
    assert_allclose(law.crps(y), pairwise_crps(repeated, y), atol=1e-14)


def test_weighted_values_that_differ_in_their_last_bits_are_put_in_order():
    close = 1 + np.array([3.0, 0, 2, 1]) * 2.0**-52
    law = d.Empirical([[*close, 0], [5, -1, 0, -1, -7]], [4, 1, 3, 2, 10])
    assert_allclose(law[0].cdf(close), [1, 0.55, 0.8, 0.65])
    assert_allclose(law[1].cdf([-7, -1, 0, 5]), [0.5, 0.65, 0.8, 1])


def test_grid_passes_through_its_sorted_quantiles():
    law = d.QuantileGrid([0.75, 0.25, 0.5], [[1, 4, 2], [0, 10, 20]])
    assert_allclose(law.quantile([0.25, 0.375, 0.5, 0.75]), [[1, 1.5, 2, 4], [0, 5, 10, 20]])
    assert_allclose(law.pdf([3, 5]), [0.125, 0.025])


def test_grid_tails_continue_a_normal_exactly():
    law, u = d.QuantileGrid(LEVELS, stats.norm.ppf(LEVELS, 3, 2)), [1e-12, 0.003, 0.9999]
    assert_allclose(law.ppf(u), stats.norm.ppf(u, 3, 2))
    assert_allclose(law.sf(30), stats.norm.sf(30, 3, 2))
    assert_allclose(law.logpdf(-40), stats.norm.logpdf(-40, 3, 2))


def test_flat_stretches_are_atoms_despite_rounding():
    law = d.QuantileGrid([0.1, 0.3, 0.5, 0.7, 0.9], [0, 0, 0.1 + 0.2, 0.3, 1])
    assert law.support_kind == "mixed"
    assert_allclose(law.pmf([-1, 0, 0.1, 0.3, 1]), [0, 0.3, 0, 0.2, 0])
    assert_allclose(law.cdf([-1e-9, 0, 0.3]), [0, 0.3, 0.7])
    assert law.ppf(0) == 0


def test_an_atom_is_drawn_as_one_exact_value():
    noise = np.array([-1e-16, 2e-16, 0, -4e-16, 4e-16, 0, 0])
    law = d.QuantileGrid(np.arange(1, 8) / 8, np.add([0, 0, 0, 2, 2, 2, 5], noise))
    assert law.ppf([0, 0.01, 0.2, 0.3, 0.5, 0.6, 0.7]).tolist() == [0, 0, 0, 0, 2, 2, 2]


@pytest.mark.parametrize("undo", [None, "log", "sqrt"])
@pytest.mark.parametrize("step", [1, 12])
def test_integrals_over_a_grid(undo, step):
    law = d.QuantileGrid(LEVELS[::step], stats.gumbel_r.ppf(LEVELS[::step], 0.2, 0.3))
    law = law if undo is None else d.Transformed(law, undo)
    z = np.linspace(-8, 8, 100_001)
    u, weights = stats.norm.cdf((z[1:] + z[:-1]) / 2), np.diff(stats.norm.cdf(z))
    values = law.ppf(u)
    mean = values @ weights
    assert_allclose(law.mean(), mean, rtol=1e-7)
    assert_allclose(law.var(), (values - mean) ** 2 @ weights, rtol=1e-6)
    for y in (-3, *law.ppf([0.001, 0.456, 0.9995])):
        expected = 2 * (((values > y) - u) * (values - y)) @ weights
        assert_allclose(law.crps(y), expected, rtol=3e-6)


def test_a_back_transformed_sample_is_duans_smearing_estimate():
    errors = np.random.default_rng(1).standard_t(8, 2500)
    location, scale = np.linspace(0, 2, 400), np.linspace(0.1, 0.7, 400)
    law = d.Transformed(location + scale * d.Empirical(errors))
    atoms = np.exp(location[:, None] + scale[:, None] * errors)
    assert_allclose(law.mean(), atoms.mean(axis=1), rtol=1e-8)
    assert_allclose(law.var(), atoms.var(axis=1), rtol=1e-6)
    assert_allclose(law.crps(3.0)[200], pairwise_crps(atoms[200], 3.0), rtol=2e-4)


@pytest.mark.parametrize("name", ["log", "log1p", "log2", "log10", "sqrt"])
def test_observed_values_come_back_exactly(name):
    values = np.r_[np.arange(1.0, 300), np.arange(30_000, 30_100) / 100]
    law = d.Transformed(d.Empirical(getattr(np, name)(values)), name)
    levels = np.arange(1, len(values) + 1) / len(values)
    assert_array_equal(law.ppf(levels[:-1]), values[:-1])
    assert_array_equal(law.cdf(values), levels)


def test_a_negative_square_root_is_an_atom_at_zero():
    law = d.Transformed(d.Normal(0.5, 1), "sqrt")
    below = stats.norm.cdf(-0.5)
    assert_allclose([law.pmf(0), law.cdf(0), law.cdf_below(0)], [[below], [below], [0]])
    assert_allclose(law.mean(), 1.25 * (1 - below) + 0.5 * stats.norm.pdf(0.5))


def test_moments_that_do_not_exist_are_infinite():
    log_t = d.Transformed(0.1 * d.StudentT(30))
    assert np.isinf([log_t.mean(), log_t.var(), log_t.crps(1)]).all()
    log_gamma = d.Transformed(d.Gamma([0.2, 1.5, 2.5], 0.5))
    assert_allclose(log_gamma.mean(), [1 / 0.81, 16, np.inf])
    assert np.isinf(log_gamma.var()).tolist() == [False, True, True]
    squared_t = d.Transformed(d.StudentT([2, 6]), "sqrt")
    assert_allclose(squared_t.mean(), [np.inf, 0.75], rtol=1e-6)


@pytest.mark.parametrize(
    "law",
    [
        d.Poisson(2),
        d.Binomial(5, 0.3),
        d.NegativeBinomial(1, 0.1),
        d.InverseGaussian(1, 0.05),
        d.Tweedie(0.5, 0.2, 1.5),
        d.Beta(0.3, 5),
    ],
    ids=repr,
)
def test_mean_of_the_exponential(law):
    u = stats.norm.cdf(np.linspace(-7, 7, 8001))
    expected = np.exp(law.ppf((u[1:] + u[:-1]) / 2)) @ np.diff(u)
    assert_allclose(d.Transformed(law).mean(), expected, rtol=2e-3)


def test_a_normal_mixed_over_its_mean_is_a_wider_normal():
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    mean = np.array([0.0, 1e6])
    law = d.Mixture(d.Normal((mean[:, None] + 0.75 * nodes).ravel(), 1), weights)
    assert_allclose(law.quantile(LEVELS), d.Normal(mean, 1.25).quantile(LEVELS), atol=1e-9, rtol=0)
    assert_allclose(law.std(), 1.25)


def test_the_crps_of_one_mixture_has_its_closed_form():
    means, weights, y = np.array([-1, 0.5, 1]), np.array([0.2, 0.5, 0.3]), np.array([-3, 0, 1e6])

    def distance(shift, sd):
        return stats.foldnorm(np.abs(shift) / sd, scale=sd).mean()

    within = weights @ distance(means - means[:, None], 2**0.5) @ weights
    expected = distance(y[:, None] - means, 1) @ weights - within / 2
    assert_allclose(d.Mixture(d.Normal(means), weights).crps(y), expected, rtol=1e-7)


def test_mixtures_of_counts_agree_with_sums_of_masses_one_row_or_several():
    means, counts = np.array([[0.5, 4, 30], [2, 3, 9]]), np.arange(80)
    levels = stats.poisson.cdf(counts[:, None, None], means).mean(axis=2).T
    both = d.Mixture(d.Poisson(means.ravel()), np.ones(3))
    for row, expected in enumerate(levels):
        for law in both[row], d.Mixture(d.Poisson(means[row])):
            assert_array_equal(law.ppf(LEVELS), expected.searchsorted(LEVELS))
            assert_allclose(law.cdf(counts + 0.5), expected)
            assert_allclose(law.cdf_below(counts), np.r_[0, expected[:-1]])
            assert_allclose(law.crps(5), np.sum((expected - (counts >= 5)) ** 2))


def test_a_mixture_of_samples_is_the_pooled_sample():
    law = d.Mixture(d.Empirical(SAMPLE.reshape(10, 10)))
    assert_array_equal(law.quantile(LEVELS), d.Empirical(SAMPLE).quantile(LEVELS))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: d.Empirical([]), "values must be a vector"),
        (lambda: d.Empirical([1, 2], [1]), "2 entries per row"),
        (lambda: d.Empirical([1, 2], [[1, 1], [0, 0]]), "must not all be 0, as they are in row 1"),
        (lambda: d.QuantileGrid([0.1, 0.9], [1, 2, 3]), r"must be \(rows × levels\)"),
        (lambda: d.Mixture(d.Normal([1, 2, 3]), [1, 1]), "do not suit 3 components"),
        (lambda: d.Transformed(d.Normal(), "exp"), "inverse_of must be one of"),
        (lambda: d.Transformed(stats.norm()), "from_scipy"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize(("n_rows", "n_atoms"), [(3, 4), (3000, 20)])
def test_the_crps_of_a_mixture_of_samples_is_that_of_the_pooled_sample(n_rows, n_atoms):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, 1)) + rng.standard_t(1.5, size=(n_rows, n_atoms))
    ordered, size = np.sort(values, axis=None), values.size
    spread = (2 * np.arange(size) + 1 - size) @ ordered / size**2
    expected = np.abs(ordered - 0.3).mean() - spread
    assert_allclose(d.Mixture(d.Empirical(values))[[0, 0]].crps(0.3), expected, rtol=1e-4)


def test_a_mixture_of_transformed_grids_has_a_density_between_its_atoms():
    grid = d.QuantileGrid([0.1, 0.3, 0.5, 0.9], [[0, 1, 1, 2], [0, 0.5, 1.5, 3]])
    mixed, y = d.Mixture(d.Transformed(grid, "log")), np.array([1.5, 2.2, 4.0, 6.5])
    assert_allclose(mixed.pdf(y), (mixed.cdf(y + 1e-6) - mixed.cdf(y - 1e-6)) / 2e-6, rtol=1e-6)
    assert not mixed.pmf(y).any()
    assert_allclose(mixed.pmf(np.e), 0.1)


def test_a_tiny_atom_survives_scaling():
    """No claim, where 200 / 7 are expected."""
    assert_allclose((2 * d.Tweedie(100.0, 0.7, 1.5)).pmf(0), np.exp(-200 / 7))
