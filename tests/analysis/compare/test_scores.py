"""The scores of `compare` on held-out rows, against scoringrules and against quadrature."""

import numpy as np
import pandas as pd
import pytest
import scoringrules as sr
from numpy.testing import assert_allclose
from scipy import integrate, stats

import qreg_toolkit as qt
from qreg_toolkit.distributions import Gamma, NegativeBinomial, Poisson
from tests.support.known_model import known

LEVELS = [0.1, 0.5, 0.8]


@pytest.fixture(scope="module")
def split():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, 400)
    y = rng.gamma(4, x / 4)
    data = pd.DataFrame({"x": x, "y": y, "k": rng.poisson(3 * y), "yes": 1 * (y > 2)})
    return data[:300], data[300:]


def row_scores(fit, new, **options):
    return qt.compare({"fit": fit}, new, **options).row_scores.xs("fit", axis=1, level="model")


def test_least_squares_against_scoringrules(split):
    old, new = split
    line, squares = np.polyfit(old.x, old.y, 1, full=True)[:2]
    y, mean, sd = new.y.to_numpy(), np.polyval(line, new.x), np.sqrt(squares[0] / 298)
    lower, upper = stats.norm.interval(0.8, mean, sd)
    losses = np.array([sr.quantile_score(y, stats.norm.ppf(q, mean, sd), q) for q in LEVELS])
    expected = {
        "pinball": losses.mean(axis=0),
        "crps": sr.crps_normal(y, mean, sd),
        "coverage": (lower <= y) & (y <= upper),
        "width": upper - lower,
        "interval_score": sr.interval_score(y, lower, upper, 0.2),
        "mse": (y - mean) ** 2,
        "log_score": sr.logs_normal(y, mean, sd),
    }
    found = qt.compare({"fit": qt.glm("y ~ x", old).fit()}, new, q=LEVELS, coverage=0.8)
    for score, values in expected.items():
        assert_allclose(found.row_scores[score, "fit"], values, rtol=1e-7)
        assert found.table.loc["fit", score] == pytest.approx(values.mean())
    assert_allclose(found.pinball_by_level.loc["fit", LEVELS], losses.mean(axis=1))
    assert found.row_scores.index.equals(new.index)


@pytest.mark.parametrize(
    ("response", "ours", "law", "crps", "log_score"),
    [
        (
            "y",
            lambda x: Gamma(x, 1 / 4),
            lambda x: stats.gamma(4, scale=x / 4),
            lambda y, x: sr.crps_gamma(y, 4, scale=x / 4),
            lambda y, x: sr.logs_gamma(y, 4, scale=x / 4),
        ),
        (
            "k",
            lambda x: Poisson(3 * x),
            lambda x: stats.poisson(3 * x),
            lambda y, x: sr.crps_poisson(y, 3 * x),
            lambda y, x: sr.logs_poisson(y, 3 * x),
        ),
        (
            "k",
            lambda x: NegativeBinomial(3 * x, 1 / 4),
            lambda x: stats.nbinom(4, 4 / (4 + 3 * x)),
            lambda y, x: sr.crps_negbinom(y, 4, mu=3 * x),
            lambda y, x: sr.logs_negbinom(y, 4, mu=3 * x),
        ),
    ],
    ids=["gamma", "poisson", "negative binomial"],
)
def test_other_families_against_scoringrules(split, response, ours, law, crps, log_score):
    old, new = split
    fit = known(f"{response} ~ x", old, lambda f: ours(f.x.to_numpy()))
    found, y, x = row_scores(fit, new), new[response].to_numpy(float), new.x.to_numpy()
    assert_allclose(found.crps, crps(y, x), rtol=1e-6)
    assert_allclose(found.log_score, log_score(y, x), rtol=1e-7)
    assert_allclose(found.width, law(x).ppf(0.95) - law(x).ppf(0.05), rtol=1e-7)


def test_a_model_of_the_logarithm_is_scored_as_a_log_normal(split):
    old, new = split
    models = {"log": qt.glm("log(y) ~ x", old).fit(), "plain": qt.glm("y ~ x", old).fit()}
    line, squares = np.polyfit(old.x, np.log(old.y), 1, full=True)[:2]
    y, mu, sd = new.y.to_numpy(), np.polyval(line, new.x), np.sqrt(squares[0] / 298)
    found = qt.compare(models, new).row_scores
    assert_allclose(found["crps", "log"], sr.crps_lognormal(y, mu, sd), rtol=1e-6)
    assert_allclose(found["log_score", "log"], sr.logs_lognormal(y, mu, sd), rtol=1e-7)
    assert_allclose(found["mse", "log"], (y - np.exp(mu + sd**2 / 2)) ** 2, rtol=1e-6)


def test_the_crps_of_a_binary_response_is_the_brier_score(split):
    old, new = split
    fits = [qt.glm("yes ~ x", old, "binomial", link=link).fit() for link in ("logit", "probit")]
    expected = sr.brier_score(new.yes.to_numpy(float), fits[0].predict(new).to_numpy())
    assert_allclose(row_scores(fits[0], new).crps, expected)
    assert "Brier score" in qt.compare(fits, new, score="crps").verdict


def test_neighbours_are_scored_as_an_ensemble(split):
    old, new = split
    nearest = np.abs(new.x.to_numpy()[:, None] - old.x.to_numpy()).argsort(axis=1)[:, :20]
    members, y = old.y.to_numpy()[nearest], new.y.to_numpy()
    expected = sr.crps_ensemble(y, members, estimator="nrg", backend="numpy")
    assert_allclose(row_scores(qt.local("y ~ x", old, k=20).fit(), new).crps, expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda data: qt.quantreg("y ~ x", data).fit(),
        lambda data: qt.quantreg("log(y) ~ x", data).fit().back_transform(),
        lambda data: qt.glm("y ~ x", data, "inverse_gaussian").fit(),
        lambda data: qt.mean_variance("y ~ x", data, errors="t").fit(),
        lambda data: qt.mean_variance("y ~ x", data, errors="empirical").fit(),
    ],
    ids=["quantreg", "quantreg of log", "inverse Gaussian", "t", "empirical"],
)
def test_the_crps_is_twice_the_pinball_loss_integrated_over_levels(split, make):
    fit, new = make(split[0]), split[1][:5]
    z = np.linspace(-6, 6, 12_001)
    levels = stats.norm.cdf(z)
    errors = new.y.to_numpy()[:, None] - fit.get_distribution(new).quantile(levels)
    losses = np.maximum(levels * errors, (levels - 1) * errors)
    expected = 2 * integrate.simpson(losses * stats.norm.pdf(z), x=z)
    assert_allclose(row_scores(fit, new).crps, expected, rtol=2e-4)


def test_a_density_is_never_set_against_a_mass(split):
    families = ("gaussian", "poisson", "negative_binomial")
    with pytest.warns(qt.QregWarning, match="Overdispersion"):
        fits = {family: qt.glm("k ~ x", split[0], family).fit() for family in families}
    found = qt.compare(fits, split[1])
    assert found.table.log_score.notna().tolist() == [False, True, True]
    assert "no log score for gaussian: a density cannot be set against" in found.notes[0]
    del fits["poisson"]
    assert "log_score" not in qt.compare(fits, split[1]).table
    with pytest.raises(qt.InputError, match="not comparable"):
        qt.compare(fits, split[1], score="log_score")


def test_quantiles_alone_get_no_log_score(split):
    old, new = split
    fits = [qt.glm("y ~ x", old).fit(), qt.glm("y ~ x", old, "gamma").fit()]
    table = qt.compare([*fits, qt.quantreg("y ~ x", old).fit()], new).table
    assert table.log_score.notna().tolist() == [True, True, False]
