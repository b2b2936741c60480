import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import qreg_toolkit as qt


def truth(data):
    """Skewed and curved, and three times as wide in one group: least squares gets all wrong."""
    return stats.gamma(2, loc=data.x**2, scale=np.where(data.g == "wide", 3, 1))


def draw(rng, n):
    data = pd.DataFrame({"x": rng.uniform(0, 2, n), "g": np.resize(["narrow", "wide"], n)})
    return data.assign(y=truth(data).rvs(random_state=rng))


def true_coverage(band, data):
    return pd.Series(truth(data).cdf(band.upper) - truth(data).cdf(band.lower))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def fit(rng):
    return qt.glm("y ~ x", draw(rng, 100)).fit()


def test_coverage_on_a_wrong_model_is_that_of_the_theorem(fit, rng):
    # With 12 rows the band takes the ⌈13 · 0.8⌉ = 11th score, and covers 11/13 on average.
    new, shares = draw(rng, 200), []
    for _ in range(250):
        calibration = draw(rng, 24).sample(12, random_state=rng)
        band = qt.conformalize(fit, calibration, coverage=0.8).predict_interval(new)
        shares.append(true_coverage(band, new).mean())
    assert np.mean(shares) == pytest.approx(11 / 13, abs=3 * stats.sem(shares))
    assert 3 * stats.sem(shares) < 0.025


def test_only_calibration_by_group_covers_in_each_group(fit, rng):
    calibration, new = draw(rng, 6000), draw(rng, 1000)
    overall, grouped = (
        true_coverage(qt.conformalize(fit, calibration, by=by).predict_interval(new), new)
        .groupby(new.g)
        .mean()
        for by in (None, "g")
    )
    assert overall["wide"] < 0.85
    assert_allclose(grouped, 0.9, atol=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda data: qt.quantreg("y ~ x + g", data).fit(),
        lambda data: qt.glm("y ~ x", data, "gamma").fit(),
        lambda data: qt.glm("log(y) ~ x", data).fit().back_transform(),
        lambda data: qt.mean_variance("y ~ x", data).fit(),
        lambda data: qt.local("y ~ x", data, k=30).fit(),
    ],
    ids=["quantreg", "gamma", "back-transformed", "mean_variance", "local"],
)
def test_any_model_is_moved_by_the_order_statistic_of_the_paper(make, rng):
    fit, calibration = make(draw(rng, 200)), draw(rng, 99)
    raw, y = fit.predict_interval(calibration), calibration.y
    move = np.sort(np.maximum(raw.lower - y, y - raw.upper))[89]
    bands = qt.conformalize(fit, calibration)
    assert_allclose(bands.corrections()[["lower", "upper"]], move)
    band = bands.predict_interval(calibration)
    assert_allclose(band.upper, raw.upper + move)
    assert y.between(band.lower, band.upper).sum() == 90


def test_separate_tails_each_miss_half_as_often(fit, rng):
    calibration = draw(rng, 199)
    band = qt.conformalize(fit, calibration, tails="separate").predict_interval(calibration)
    assert (calibration.y < band.lower).sum() == (calibration.y > band.upper).sum() == 9


def test_another_coverage_is_calibrated_on_demand(fit, rng):
    calibration = draw(rng, 99)
    bands = pickle.loads(pickle.dumps(qt.conformalize(fit, calibration)))
    band = bands.predict_interval(calibration, coverage=0.5)
    assert calibration.y.between(band.lower, band.upper).sum() == 50


def test_a_function_makes_the_groups_and_missing_values_stay_in_their_row(fit, rng):
    calibration = draw(rng, 200)
    bands = qt.conformalize(fit, calibration, by=lambda rows: rows.x > 1)
    alone = qt.conformalize(fit, calibration[calibration.x > 1])
    new = pd.DataFrame({"x": [1.5, np.nan]}, index=["a", "b"])
    pd.testing.assert_frame_equal(bands.predict_interval(new), alone.predict_interval(new))
    assert bands.predict_interval(new).lower.isna().tolist() == [False, True]


def test_counts_stay_whole_and_not_negative(dataset):
    crabs = dataset("crabs")
    with pytest.warns(qt.QregWarning, match="Overdispersion"):
        fit = qt.glm("satellites ~ width", crabs[::2], "poisson").fit()
    band = qt.conformalize(fit, crabs[1::2]).predict_interval(crabs[1::2])
    assert (band == band.round()).all(axis=None) and band.lower.min() == 0
    assert crabs.satellites[1::2].between(band.lower, band.upper).mean() >= 0.9


def test_a_frequency_weight_is_a_repeated_row(rng):
    fit = qt.glm("y ~ x", draw(rng, 50).assign(w=2), freq_weights="w").fit()
    calibration = draw(rng, 40).assign(w=rng.integers(1, 4, 40))
    repeated = calibration.loc[calibration.index.repeat(calibration.w)].assign(w=1)
    found, expected = (qt.conformalize(fit, rows).corrections() for rows in (calibration, repeated))
    pd.testing.assert_frame_equal(found, expected)


def test_the_plot_and_the_summary_show_the_calibrated_band(fit, rng):
    bands = qt.conformalize(fit, draw(rng, 200), by="g")
    ax = bands.plot_bands(at={"g": "wide"}, points=False)
    assert ax.get_title("left") == "Conformal band for g = wide"
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert y.max() == pytest.approx(
        bands.predict_interval({"x": [x.max()], "g": ["wide"]}).upper[0]
    )
    assert "within each group" in bands.summary().extra_txt


def test_what_would_void_the_guarantee_is_refused(rng):
    data = draw(rng, 100)
    fit = qt.glm("y ~ x", data[:60]).fit()
    assert np.isfinite(qt.conformalize(fit, data[60:69]).predict_interval(data)).all(axis=None)
    for rows, options, message in [
        (data[60:68], {}, "at least 9 calibration rows, but there are 8"),
        (data[60:77], {"by": "g"}, "1 of the 2 groups have fewer: 'wide'"),
        (data[50:], {}, "10 of the 50 calibration rows were used in the fit"),
        (data[50:].reset_index(), {}, "10 of the 50 calibration rows were used in the fit"),
        (data[60:].drop(columns="y"), {}, "no column 'y'"),
        (data[60:], {"by": data.g[60:]}, "column name or a function"),
    ]:
        with pytest.raises(qt.InputError, match=message):
            qt.conformalize(fit, rows, **options)
    with pytest.raises(qt.InputError, match="No calibration row was in the group 'new'"):
        qt.conformalize(fit, data[60:], by="g").predict_interval(data.assign(g="new"))
    with pytest.raises(qt.InputError, match=r"Call its fit\(\) first"):
        qt.conformalize(fit.model, data[60:])
