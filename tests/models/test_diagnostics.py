import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import qreg_toolkit as qt
from qreg_toolkit.distributions import Normal, Poisson, Tweedie
from qreg_toolkit.inference.residuals import count_frequencies
from tests.support.known_model import known


def normal(frame):
    return Normal(frame.x, 1)


def poisson(frame):
    return Poisson(frame.x)


def tweedie(frame):
    return Tweedie(frame.x, 2, 1.4)


def simulated(law, size=2000):
    frame = pd.DataFrame({"x": np.random.default_rng(5).uniform(0.2, 3, size)})
    return frame.assign(y=law(frame).rvs(rng=0))


def panel(figure, title):
    return next(ax for ax in figure.axes if ax.get_title("left") == title)


@pytest.mark.parametrize("law", [normal, poisson, tweedie])
def test_pit_of_the_true_model_is_uniform_even_if_the_data_share_its_seed(law):
    result = known("y ~ x", simulated(law), law)
    assert stats.kstest(result.pit(), "uniform").pvalue > 0.01
    assert stats.kstest(result.quantile_residuals(), "norm").pvalue > 0.01


def test_pit_of_a_count_is_seeded_and_lies_in_its_jump():
    data = simulated(poisson)
    result = known("y ~ x", data, poisson)
    pit = result.pit()
    below, at_most = stats.poisson.cdf([data.y - 1, data.y], data.x)
    assert stats.kstest((pit - below) / (at_most - below), "uniform").pvalue > 0.01
    assert pit.between(below, at_most).all()
    assert pit.equals(result.pit())
    assert not pit.equals(result.pit(rng=1))


def test_new_rows_keep_their_index_and_far_tails_their_digits():
    result = known("y ~ x", simulated(normal), normal)
    new = pd.DataFrame({"x": [1, np.nan, 0, 0, 0], "y": [2, 1, np.nan, 20, -20]}, [7, 7, 3, 2, 1])
    z = pd.Series([1, np.nan, np.nan, 20, -20], new.index)
    pd.testing.assert_series_equal(result.quantile_residuals(new), z, check_names=False)
    expected = pd.DataFrame({"centile": 100 * stats.norm.cdf(z), "z_score": z})
    pd.testing.assert_frame_equal(result.centiles(new), expected)


def test_the_centile_of_a_count_is_the_middle_of_its_jump():
    result = known("y ~ x", simulated(poisson), poisson)
    y = np.array([0, 2, 40])
    above = stats.poisson.sf(y, 2) + stats.poisson.pmf(y, 2) / 2
    found = result.centiles({"x": [2, 2, 2], "y": y})
    np.testing.assert_allclose(found.z_score, stats.norm.isf(above))


@pytest.mark.parametrize("role", ["weights", "freq_weights"])
def test_a_weight_counts_as_repeated_rows(role):
    data = simulated(normal, 200)
    data["w"] = np.where(data.y > data.x, 3, 1)
    weighted = known("y ~ x", data, normal, **{role: "w"})
    repeated = known("y ~ x", data.loc[data.index.repeat(data.w)], normal)
    assert weighted.centile_shares()[0.5] < 0.35
    pd.testing.assert_series_equal(weighted.centile_shares(), repeated.centile_shares())
    pd.testing.assert_series_equal(weighted.centile_shares(data), repeated.centile_shares())
    assert weighted.centile_shares(data[["x", "y"]])[0.5] == np.mean(data.y <= data.x)
    first, second = (panel(r.plot_diagnostics(), "Calibration") for r in (weighted, repeated))
    np.testing.assert_allclose(first.lines[1].get_ydata(), second.lines[1].get_ydata())


def test_a_frequency_table_is_randomised_case_by_case():
    y = np.arange(12)
    table = pd.DataFrame({"x": 2.0, "y": y, "n": np.round(20_000 * stats.poisson.pmf(y, 2))})
    figure = known("y ~ x", table, poisson, freq_weights="n").plot_diagnostics()
    heights = [bar.get_height() for bar in panel(figure, "PIT histogram").containers[0]]
    np.testing.assert_allclose(heights, 1, atol=0.1)


def test_the_panels_show_a_spread_that_is_half_the_true_one():
    result = known("y ~ x", simulated(normal, 20_000), lambda frame: Normal(frame.x, 0.5))
    figure = result.plot_diagnostics(figure=Figure())
    assert len(figure.axes) == 4
    level, share = panel(figure, "Calibration").lines[1].get_data()
    np.testing.assert_allclose(share, stats.norm.cdf(stats.norm.ppf(level) / 2), atol=0.015)
    z, deviation = panel(figure, "Worm plot").collections[1].get_offsets().T
    np.testing.assert_allclose(deviation[np.abs(z) < 2], z[np.abs(z) < 2], atol=0.12)
    upper = panel(figure, "Residuals").lines[-1].get_ydata()
    np.testing.assert_allclose(upper, 2 * stats.norm.ppf(0.95), atol=0.4)


def test_counts_get_a_rootogram():
    data = simulated(poisson)
    ax = panel(known("y ~ x", data, poisson).plot_diagnostics(), "Rootogram")
    observed = np.array([bar.get_height() for bar in ax.containers[0]]) ** 2
    np.testing.assert_allclose(observed[:-1], np.bincount(data.y.astype(int)), atol=1e-9)
    counts, roots = ax.lines[0].get_data()
    expected = stats.poisson.pmf(counts[:-1, None], data.x).sum(axis=1)
    np.testing.assert_allclose(roots[:-1] ** 2, expected)
    assert np.sum(roots**2) == pytest.approx(len(data))


def test_large_counts_share_bars():
    y = np.random.default_rng(3).poisson(1e6, 500).astype(float)
    starts, observed, expected = count_frequencies(Poisson(np.full(500, 1e6)), y, np.full(500, 2))
    assert len(starts) <= 52
    assert observed.sum() == 1000
    np.testing.assert_allclose(
        expected[1:-1], 1000 * np.diff(stats.poisson.cdf(starts[1:] - 1, 1e6))
    )


def test_expected_frequencies_of_many_rows_match_the_full_sum():
    rng = np.random.default_rng(4)
    mean, weights = rng.uniform(0.1, 4, 100_000), rng.exponential(size=100_000)
    starts, _, expected = count_frequencies(Poisson(mean), rng.poisson(mean), weights)
    exact = stats.poisson.pmf(starts[:-1, None], mean) @ weights
    np.testing.assert_allclose(expected[:-1], exact, rtol=1e-3)


def test_refusals():
    data = simulated(normal, 20)
    result = known("y ~ x", data, normal)
    with pytest.raises(qt.InputError, match="A rootogram needs counts, but 'y'"):
        result.plot_rootogram()
    with pytest.raises(qt.InputError, match="'y'"):
        result.pit(data[["x"]])
    with pytest.raises(qt.InputError, match="no complete row"):
        result.plot_diagnostics(data.assign(y=np.nan))


def test_a_binary_response_sets_predicted_chances_against_observed_shares():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    data = pd.DataFrame({"x": x, "y": 1 * (rng.random(len(x)) < x**2)})
    fit = known("y ~ x", data, lambda frame: qt.distributions.Binomial(1, frame.x.to_numpy()))
    predicted, observed = fit.plot_diagnostics().axes[2].lines[-1].get_data()
    np.testing.assert_allclose(observed, predicted**2, atol=0.04)
