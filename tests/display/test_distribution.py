import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from qreg_toolkit import InputError
from qreg_toolkit import distributions as d
from qreg_toolkit.display.distribution import plot_distribution

TWO, TRUTHS = d.Gamma([2, 5], 0.25), [stats.gamma(4, scale=0.5), stats.gamma(4, scale=1.25)]


@pytest.mark.parametrize("kind", ["cdf", "quantile", "density"])
def test_curves_are_those_of_the_rows(kind):
    ax = plot_distribution(TWO, ["low", "from $1 to $2"], kind=kind)
    for line, truth in zip(ax.lines, TRUTHS, strict=True):
        y, height = line.get_data()[:: -1 if kind == "quantile" else 1]
        assert_allclose(height, truth.pdf(y) if kind == "density" else truth.cdf(y), atol=1e-12)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["low", r"from \$1 to \$2"]


def test_counts_get_stems_and_upright_steps():
    ax = plot_distribution(d.Poisson(3), kind="density")
    counts, masses = ax.lines[0].get_data()
    assert_allclose(masses, stats.poisson.pmf(counts, 3))
    assert ax.get_ylabel() == "Probability"
    y, u = plot_distribution(d.Poisson(3)).lines[0].get_data()
    assert_allclose(u[y == 2], stats.poisson.cdf([1, 2], 3))


def test_a_sample_or_a_noisy_grid_is_smoothed_and_says_so():
    sample = np.random.default_rng(0).normal(size=3000)
    levels = np.arange(1, 100) / 100
    for law in (d.Empirical(sample), d.QuantileGrid(levels, np.quantile(sample, levels))):
        ax = plot_distribution(law, kind="density")
        y, height = ax.lines[0].get_data()
        assert_allclose(height, stats.norm.pdf(y), atol=0.035)
        assert (ax.get_ylabel(), ax.texts[0].get_text()) == ("Density", "Densities are smoothed.")


def test_an_atom_stands_beside_the_density():
    ax = plot_distribution(d.Tweedie(1, 2, 1.3), kind="density")
    assert_allclose(ax.lines[0].get_data(), [[0], [np.exp(-1 / 1.4)]])
    assert ax.texts[0].get_text() == "Stems show probabilities."


def test_each_draw_drops_to_its_quantile():
    ax = plot_distribution(TRUTHS[0], kind="draws", draws=5, rng=3)
    uniforms, values = ax.lines[-2].get_ydata(), ax.lines[-1].get_xdata()
    assert_allclose(uniforms, np.random.default_rng(3).random(5))
    assert_allclose(values, TRUTHS[0].ppf(uniforms))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"distribution": d.Normal(np.arange(13))}, "1 to 12 rows, not 13"),
        ({"distribution": TWO, "labels": ["a"]}, "1 entries for 2 rows"),
        ({"distribution": TWO, "kind": "dens"}, "Did you mean 'density'"),
        (
            {"distribution": d.with_missing_rows(TWO, [1, 0, 1])},
            "no distribution to draw for row 1",
        ),
    ],
)
def test_misuse_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        plot_distribution(**arguments)


@pytest.mark.parametrize("kind", ["cdf", "density"])
def test_a_mixture_of_many_rows_is_drawn_exactly_without_its_costly_quantiles(kind, monkeypatch):
    means = np.random.default_rng(0).lognormal(size=500)
    marginal, truth = d.Mixture(d.Gamma(means, 0.25), means), stats.gamma(4, scale=means / 4)
    monkeypatch.delattr(d.Mixture, "_ppf")
    y, height = plot_distribution(marginal, kind=kind).lines[0].get_data()
    exact = (truth.pdf if kind == "density" else truth.cdf)(y[:, None])
    assert_allclose(height, np.average(exact, axis=1, weights=means), atol=1e-12)
    levels = np.average(truth.cdf(y[:, None]), axis=1, weights=means)
    assert np.diff(np.r_[0, levels, 1]).max() < 0.02


def test_a_density_has_no_slope_up_to_the_end_of_its_support():
    marginal = d.Mixture(d.Gamma(np.geomspace(0.1, 100, 200), 1.0))
    y, height = plot_distribution(marginal, kind="density").lines[0].get_data()
    assert np.interp(-0.001, y, height) == 0


def test_an_atom_at_the_end_is_not_smoothed_into_the_curve_as_well():
    below = np.sort(np.random.default_rng(0).uniform(1, 6, 49))
    grid = d.QuantileGrid(np.arange(1, 100) / 100, [np.sqrt(np.r_[below, [6] * 50])])
    stems, curve = plot_distribution(d.Transformed(grid, "sqrt"), kind="density").lines
    y, height = curve.get_data()
    assert_allclose(stems.get_data(), [[6], [0.5]])
    assert_allclose(height.sum() * (y[1] - y[0]), 0.5, atol=0.01)


def test_a_mixture_of_many_rows_keeps_its_atom():
    means = np.linspace(1, 3, 200)
    marginal, at_zero = d.Mixture(d.Tweedie(means, 2, 1.3)), np.exp(-(means**0.7) / 1.4).mean()
    assert_allclose(
        plot_distribution(marginal, kind="density").lines[0].get_data(), [[0], [at_zero]]
    )
    y, u = plot_distribution(marginal).lines[0].get_data()
    assert_allclose(u[y == 0], [0, at_zero])
