import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import qreg_toolkit as qt


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    x, group = random.normal(size=300), random.choice(["a", "b", "c"], 300)
    return pd.DataFrame(
        {
            "x": x,
            "group": group,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300), "D"),
            "y": 1 + 2 * x + random.normal(size=300),
            "count": random.poisson(np.exp(0.5 + 0.3 * x + (group == "b"))),
            "w": random.integers(1, 4, 300),
        }
    )


@pytest.fixture(scope="module")
def line(data):
    return qt.glm("y ~ x", data).fit()


@pytest.fixture(scope="module")
def counts(data):
    return qt.glm("count ~ x + group", data, "poisson").fit()


def test_a_normal_x_and_a_straight_line_are_bivariate_normal(line):
    (a, b), variance = line.params, line.get_distribution().var()[0]
    both = qt.joint(line, stats.norm(0.5, 2))
    mean, sd = a + 0.5 * b, np.sqrt(4 * b * b + variance)
    # Sheppard's formula gives the probability of a quadrant.
    quadrant = 0.25 + np.arcsin(2 * b / sd) / (2 * np.pi)
    assert_allclose(both.cdf(mean, 0.5), quadrant, rtol=1e-10)
    assert_allclose(both.prob(y=(mean, None), x={"x": (0.5, np.inf)}), quadrant, rtol=1e-10)
    truth = stats.multivariate_normal([mean, 0.5], [[sd**2, 4 * b], [4 * b, 4]])
    y, x = np.array([[-3.0], [2.2]]), np.array([-1.234, 0.1, 3])
    assert_allclose(both.cdf(y, x), truth.cdf(np.dstack(np.broadcast_arrays(y, x))), atol=2e-5)
    assert_allclose(both.marginal.ppf([0.01, 0.7]), stats.norm.ppf([0.01, 0.7], mean, sd))
    assert_allclose([both.marginal.mean(), both.marginal.std()], [[mean], [sd]])


def test_the_fitted_rows_are_the_default_marginal(line, data):
    below = stats.norm.cdf(1.5, line.predict(), line.get_distribution().std())
    both, x = qt.joint(line), data["x"][7]
    assert_allclose(both.cdf(1.5, x), np.mean(below * (data["x"] <= x)))
    assert_allclose(both.cdf(1.5), below.mean())
    assert_allclose(both.cdf([np.inf, np.nan, 0], [np.inf, 0, np.nan]), [1, np.nan, np.nan])
    box = both.cdf([2, 2, 0, 0], [x, -1, x, -1]) @ [1, -1, -1, 1]
    assert_allclose(both.prob(y=(0, 2), x=(-1, x)), box)


def test_ends_of_intervals_and_categories(counts, data):
    both, mass = qt.joint(counts), stats.poisson.pmf([[1], [2], [3]], counts.predict())
    for closed, kept in {
        "right": [1, 2],
        "left": [0, 1],
        "both": [0, 1, 2],
        "neither": [1],
    }.items():
        assert_allclose(both.prob(y=(1, 3), closed=closed), mass[kept].sum(axis=0).mean())
    inside = data["group"].isin(["a", "c"]) & (data["x"] > 0)
    assert_allclose(both.prob(2, {"group": ["a", "c"], "x": (0, None)}), np.mean(mass[1] * inside))
    assert_allclose(both.prob(x={"group": "b"}), np.mean(data["group"] == "b"))


def test_other_rows_give_a_counterfactual_with_limits_on_any_column(counts, data):
    everyone_b = data.assign(group="b")
    both, mean = qt.joint(counts, everyone_b), counts.predict(everyone_b)
    assert_allclose(both.marginal.mean(), mean.mean())
    inside = (data["x"] <= 0.3) & (data["day"] <= "2020-03-01")
    expected = np.mean(stats.poisson.cdf(4, mean) * inside)
    assert_allclose(both.cdf(4, {"x": 0.3, "day": "2020-03-01"}), expected)
    assert_allclose(both.prob((None, 4), {"x": (None, 0.3), "day": (None, "2020-03-01")}), expected)


def test_a_weight_of_two_is_a_repeated_row(data):
    weighted = qt.glm("count ~ x + group", data, "poisson", freq_weights="w").fit()
    repeated = qt.glm("count ~ x + group", data.loc[data.index.repeat(data["w"])], "poisson").fit()
    assert_allclose(*(qt.joint(fit).cdf(2, {"x": 0.4}) for fit in (weighted, repeated)))


def test_a_discrete_x(line):
    both, x = qt.joint(line, stats.binom(3, 0.4)), np.arange(4)
    terms = line.get_distribution({"x": x}).cdf(3.0) * stats.binom.pmf(x, 3, 0.4)
    assert_allclose(both.cdf(3.0, x), terms.cumsum())
    assert_allclose(both.prob((None, 3.0), {"x": {1, 2}}), terms[1:3].sum())


@pytest.mark.parametrize("x", [None, stats.expon()])
@pytest.mark.parametrize("model", [qt.glm, qt.quantreg, qt.mean_variance, qt.local])
def test_pairs_follow_the_joint_distribution(model, x, data):
    both = qt.joint(model("y ~ x", data).fit(), x)
    pairs = both.sample(6000, rng=0)
    assert list(pairs) == ["x", "y"]
    assert pairs.equals(both.sample(6000, rng=0))
    for y, x in [(1, 0.3), (3, 1.5), (4, 0.8)]:
        assert abs(np.mean((pairs["y"] <= y) & (pairs["x"] <= x)) - both.cdf(y, x)) < 0.02


def test_incomplete_rows_are_left_out_with_a_warning(line):
    with pytest.warns(qt.QregWarning, match="missing value in 1 of its 3 rows"):
        both = qt.joint(line, {"x": [0, np.nan, 1]})
    assert both.prob(x=0) == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: qt.joint(fit.model), "needs a fitted model"),
        (lambda fit: qt.joint(fit, stats.norm()), "2 predictors, not one"),
        (lambda fit: qt.joint(fit).cdf(1, 0), "Give x by column"),
        (lambda fit: qt.joint(fit).cdf(1, {"group": "a"}), "is a category"),
        (lambda fit: qt.joint(fit).cdf([1, 2], {"x": [1, 2, 3]}), "shapes broadcast"),
        (lambda fit: qt.joint(fit).prob(x={"grop": "a"}), "Did you mean 'group'"),
        (lambda fit: qt.joint(fit).prob(x={"group": "z"}), "never 'z'"),
        (lambda fit: qt.joint(fit).prob(x={"x": "high"}), "cannot be compared"),
        (lambda fit: qt.joint(fit).prob(y=(3, 1)), "lower end first"),
        (lambda fit: qt.joint(fit).prob(y=(1, 2, 3)), "must be a pair"),
        (lambda fit: qt.joint(fit).sample(0), "n must be a whole number"),
    ],
)
def test_misuse_is_explained(call, message, counts):
    with pytest.raises(qt.InputError, match=message):
        call(counts)


def test_changing_x_afterwards_changes_no_probability(line):
    values = np.array([-1.0, 0.0, 1.0, 2.0])
    both = qt.joint(line, {"x": values})
    values += 10
    assert both.prob(x=(None, 0.5)) == pytest.approx(0.5)
