from types import SimpleNamespace

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection, PolyCollection
from scipy import stats

import qreg_toolkit as qt
from qreg_toolkit.display.bands import plot_bands
from qreg_toolkit.display.centiles import ordinal
from qreg_toolkit.distributions import Binomial, Normal, Poisson
from tests.support.known_model import known

Z95 = stats.norm.ppf(0.95)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": rng.uniform(0, 10, 301), "z": rng.permutation(301) / 100})
    frame["g"] = np.where(frame.x < 4, "a", "b")
    return frame.assign(y=mean(frame) + rng.normal(size=301))


def mean(frame):
    return (frame.x + 2 * frame.z + 5 * (frame.g == "b")).to_numpy()


@pytest.fixture(scope="module")
def result(data):
    return known("y ~ g + x + z", data, lambda frame: Normal(mean(frame), 1))


def outlines(ax):
    bands = [item for item in ax.collections if isinstance(item, PolyCollection)]
    return [np.concatenate([path.vertices for path in band.get_paths()]) for band in bands]


def points(ax):
    return np.vstack([c.get_offsets() for c in ax.collections if isinstance(c, PathCollection)])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def note(ax):
    return " ".join(text.get_text() for text in ax.texts).replace("\n", " ")


def test_points_median_and_band_at_stated_typical_values(result, data):
    ax = result.plot_bands()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")
    assert note(ax) == "Held at g = b, z = 1.5."
    assert legend(ax) == ["Median", "90% band"]
    np.testing.assert_array_equal(points(ax), data[["x", "y"]])
    x, median = ax.lines[0].get_data()
    np.testing.assert_allclose(median, x + 8)
    x, y = outlines(ax)[0].T
    np.testing.assert_allclose(np.abs(y - x - 8), Z95)


def test_a_fan_at_chosen_values_in_the_callers_axes(result):
    own = plt.subplots()[1]
    ax = result.plot_bands("z", coverage=[0.5, 0.95], at={"x": 1, "g": "a"}, ax=own)
    assert ax is own
    assert note(ax) == "Held at g = a, x = 1."
    assert legend(ax) == ["Median", "50% band", "95% band"]
    for band, level in zip(outlines(ax), [0.975, 0.75], strict=True):
        np.testing.assert_allclose(np.abs(band[:, 1] - 1 - 2 * band[:, 0]), stats.norm.ppf(level))


def test_each_group_gets_a_band_over_its_own_data(result):
    ax = result.plot_bands(by="g")
    assert legend(ax)[:2] == ["g = a", "g = b"]
    (xa, ya), (xb, yb) = (line.get_data() for line in ax.lines)
    assert xa.max() < 4 <= xb.min()
    np.testing.assert_allclose(ya, xa + 3)
    np.testing.assert_allclose(yb, xb + 8)


def test_by_a_number_takes_percentiles_or_the_listed_values(result):
    assert legend(result.plot_bands(by="z"))[:3] == ["z = 0.3", "z = 1.5", "z = 2.7"]
    assert legend(result.plot_bands(by="z", at={"z": [0, 2]}))[:2] == ["z = 0", "z = 2"]


def test_a_category_along_the_axis(result):
    ax = result.plot_bands("g", at={"x": 0, "z": 0})
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b"]
    x, y = outlines(ax)[0].T
    np.testing.assert_allclose(np.abs(y - 5 * np.round(x)), Z95)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dates_along_the_axis(zone):
    days = pd.date_range("2020-01-01", periods=40, tz=zone)
    frame = pd.DataFrame({"day": days, "y": np.arange(40.0)})

    def law(rows):
        return Normal(((rows.day - days[0]) / pd.Timedelta(days=1)).to_numpy(), 1)

    ax = known("y ~ day", frame, law).plot_bands()
    assert isinstance(ax.xaxis.get_major_formatter(), mdates.ConciseDateFormatter)
    for x, y in ax.lines[0].get_data(), points(ax).T:
        np.testing.assert_allclose(x - mdates.date2num(days[0]), y, atol=1e-6)


def test_durations_are_drawn_in_a_stated_unit():
    frame = pd.DataFrame({"wait": pd.to_timedelta(np.arange(9), "h"), "y": np.arange(9.0)})
    ax = known("y ~ wait", frame, lambda rows: Normal(np.zeros(len(rows)), 1)).plot_bands()
    assert ax.get_xlabel() == "wait (hours)"
    np.testing.assert_allclose(points(ax)[:, 0], np.arange(9))


def test_a_transformed_predictor_and_response():
    frame = pd.DataFrame({"x": np.geomspace(1, 1000, 30), "y": np.geomspace(1, 1000, 30)})
    ax = known("log(y) ~ log(x)", frame, lambda rows: Normal(np.log(rows.x), 1)).plot_bands()
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_xscale()) == ("x", "log(y)", "log")
    np.testing.assert_allclose(points(ax)[:, 1], np.log(frame.y))


def test_no_predictor(data):
    ax = known("y ~ 1", data, lambda rows: Normal(np.full(len(rows), 7), 1)).plot_bands()
    np.testing.assert_allclose(np.abs(outlines(ax)[0][:, 1] - 7), Z95)


def test_counts_are_steps_at_a_stated_exposure(data):
    frame = data.assign(n=np.arange(301) % 7, years=np.arange(301) + 1.0)
    result = known(
        "n ~ x", frame, lambda rows: Poisson(rows.years * rows.x / 100), exposure="years"
    )
    ax = result.plot_bands()
    assert note(ax) == "Held at years = 151. Points are pale where years is far from that."
    opacity = ax.collections[0].get_alpha()
    assert opacity[0] == opacity[-1] < opacity[150]
    assert ax.lines[0].get_drawstyle() == "steps-mid"
    x, y = ax.lines[0].get_data()
    np.testing.assert_array_equal(y, stats.poisson.median(1.51 * x))


def test_a_binary_response_shows_its_probability(data):
    frame = data.assign(won=np.arange(301) % 2)
    ax = known("won ~ x", frame, lambda rows: Binomial(1, rows.x / 10)).plot_bands()
    assert legend(ax)[0] == "Probability"
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, x / 10)


def test_many_points_are_thinned_and_a_wild_one_does_not_flatten_the_band():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.random(50_000), "y": rng.normal(size=50_000)})
    frame.loc[::500, "y"] = 1e6
    ax = known("y ~ x", frame, lambda rows: Normal(0 * rows.x, 1)).plot_bands()
    wild = np.count_nonzero(points(ax)[:, 1] == 1e6)
    assert note(ax) == f"Showing 5,000 of 50,000 points. Points off the scale: {wild}."
    assert ax.get_ylim()[1] < 6


def test_a_source_with_intervals_alone_and_an_unbounded_side(result):
    def predict_interval(frame, *, coverage):
        return result.predict_interval(frame, coverage=coverage).assign(upper=np.inf)

    ax = plot_bands(SimpleNamespace(sample=result.sample, predict_interval=predict_interval))
    assert legend(ax) == ["90% band"]
    assert outlines(ax)[0][:, 1].max() > ax.get_ylim()[1] > points(ax)[:, 1].max()


def test_axes_that_share_a_scale_show_both_plots(result):
    left, right = plt.subplots(1, 2, sharey=True)[1]
    result.plot_bands(at={"z": 100}, ax=left)
    result.plot_bands(at={"z": -100}, ax=right)
    low, high = left.get_ylim()
    assert low < -190 < 210 < high


def test_names_stay_text():
    frame = pd.DataFrame({"$_^$": np.arange(9.0), "_g": ["$^$", "b", "c"] * 3, "$y_$": 1.5})
    result = known("`$y_$` ~ `$_^$` + _g", frame, lambda rows: Normal(np.ones(len(rows)), 1))
    for ax in result.plot_bands(), result.plot_bands("_g"), result.plot_centiles(by="_g"):
        ax.figure.draw_without_rendering()  # Raises if a name is parsed as mathematics.
    assert len(legend(ax)) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "log(x)"}, r"x must name a column .*\('g', 'x', 'z'\), not 'log\(x\)'"),
        ({"by": "G"}, "by must name .* Did you mean 'g'"),
        ({"x": "x", "by": "x"}, "x and by are both 'x'"),
        ({"x": "x", "at": {"x": 1}}, "'x' runs along the axis"),
        ({"at": {"z": [1, 2]}}, "for several, add by='z'"),
        ({"at": {"g": "c"}}, "'c'"),
        ({"at": 3}, "at must map columns to values"),
        ({"by": "z", "at": {"z": range(13)}}, "would draw 13 groups"),
        ({"coverage": 90}, "For 90%, write 0.9"),
    ],
)
def test_bad_arguments_are_refused_before_a_figure_opens(result, arguments, message):
    with pytest.raises(qt.InputError, match=message):
        result.plot_bands(**arguments)
    assert not plt.get_fignums()


def test_centile_curves_are_labelled_with_the_share_below(result, data):
    ax = result.plot_centiles()
    labels = [text.get_text() for text in ax.texts]
    names = {3: "3rd", 10: "10th", 25: "25th", 50: "50th", 75: "75th", 90: "90th", 97: "97th"}
    for line, (centile, name) in zip(ax.lines, names.items(), strict=True):
        z = stats.norm.ppf(centile / 100)
        np.testing.assert_allclose(line.get_ydata(), line.get_xdata() + 8 + z)
        assert f"{name} ({np.mean(data.y <= mean(data) + z):.1%} below)" in labels


def test_centile_labels_stay_on_a_figure_without_a_layout_engine(result):
    figure, ax = plt.subplots()
    result.plot_centiles(ax=ax)
    figure.draw_without_rendering()
    assert max(text.get_window_extent().x1 for text in ax.texts) < figure.bbox.x1


def test_ordinals():
    names = [ordinal(level) for level in (0.004, 0.01, 0.12, 0.22, 0.996)]
    assert names == ["0.4th", "1st", "12th", "22nd", "99.6th"]


def test_distributions_are_labelled_by_what_differs(result):
    ax = result.plot_distribution(pd.DataFrame({"x": [1, 2], "z": 0, "g": "a"}))
    assert legend(ax) == ["x = 1", "x = 2"]
    assert note(ax) == "Held at g = a, z = 0."
    y, u = ax.lines[1].get_data()
    np.testing.assert_allclose(u, stats.norm.cdf(y, 2))
    assert len(legend(result.plot_distribution(kind="density"))) == 3


def test_distributions_need_a_few_complete_rows(result, data):
    with pytest.raises(qt.InputError, match="1 to 12 rows, not 301"):
        result.plot_distribution(data)
    with pytest.raises(qt.InputError, match="Row 1 has a missing value"):
        result.plot_distribution(data[:2].assign(x=[1, np.nan]))
