import numpy as np
import pytest
from scipy import optimize, special, stats

from qreg_toolkit.solvers import blocks
from qreg_toolkit.solvers.blocks import ArrayRows
from qreg_toolkit.solvers.glm import FAMILIES, fit_glm, make_family
from qreg_toolkit.solvers.glm.passes import Problem
from qreg_toolkit.solvers.stirling import stirling_remainder
from qreg_toolkit.solvers.whitening import whiten


def simulate(name, n=400, p=3, seed=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))])
    eta = x @ np.r_[0.5, np.full(p - 1, 0.4 / np.sqrt(p))]
    mean, share = np.exp(eta), special.expit(eta)
    y = {
        "gaussian": lambda: rng.normal(mean),
        "poisson": lambda: rng.poisson(mean),
        "binomial": lambda: rng.binomial(1, share),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "gamma": lambda: rng.gamma(3, mean / 3),
        "inverse_gaussian": lambda: rng.wald(mean, 4),
        "tweedie": lambda: rng.gamma(2 * rng.poisson(np.sqrt(mean)), np.sqrt(mean) / 2),
        "beta": lambda: rng.beta(8 * share, 8 * (1 - share)),
    }[name]()
    return x, y.astype(float)


def fit(name, x, y, link=None, *, penalty=None, start=None, maxiter=100, **arrays):
    family = make_family(name, link, 1.5 if name == "tweedie" else None)
    whitened = whiten(ArrayRows(x, endog=y, **arrays))
    roughness = None if penalty is None else np.sqrt(penalty)
    return fit_glm(whitened, family, roughness=roughness, start=start, maxiter=maxiter)


def test_stirling_remainder_matches_scipy():
    x = np.geomspace(1e-6, 200, 300)
    value, slope, bend = stirling_remainder(x)
    stirling = (x - 0.5) * np.log(x) - x + np.log(2 * np.pi) / 2
    np.testing.assert_allclose(value + stirling, special.gammaln(x), rtol=1e-13, atol=1e-13)
    np.testing.assert_allclose(slope + np.log(x) - 0.5 / x, special.digamma(x), 1e-13, 1e-13)
    np.testing.assert_allclose(bend + 1 / x + 0.5 / x**2, special.polygamma(1, x), rtol=1e-12)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("default_link", [True, False])
def test_score_and_curvature_are_derivatives_of_the_objective(name, default_link):
    x, y = simulate(name, 60)
    link = None if default_link else "cloglog" if name in ("binomial", "beta") else "sqrt"
    family = make_family(name, link, 1.5 if name == "tweedie" else None, averaged=default_link)
    point = np.array([0.9, 0.1, 0.1, 0.7][: 3 + family.has_shape])
    source = ArrayRows(
        x, endog=y, weights=np.linspace(1, 6, 60), freq_weights=np.tile([1.0, 2], 30)
    )
    problem = Problem(source, np.eye(3), family)
    sums = problem.sums(point, "observed")
    for j, step in enumerate(np.eye(len(point)) * 1e-6):
        up, down = problem.sums(point + step), problem.sums(point - step)
        assert sums.score[j] == pytest.approx((down.objective - up.objective) / 4e-6, rel=1e-5)
        np.testing.assert_allclose(sums.curvature[j], (down.score - up.score) / 2e-6, 1e-5, 1e-6)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("n", [400, 40_000])
def test_the_score_vanishes_whatever_the_blocks(name, n, monkeypatch):
    x, y = simulate(name, n)
    whole = fit(name, x, y)
    assert whole.converged
    assert np.abs(whole.problem.sums(whole.point).score).max() < 1e-11 * n
    monkeypatch.setattr(blocks, "BLOCK_CELLS", n)
    np.testing.assert_allclose(fit(name, x, y).point, whole.point, rtol=1e-10)


@pytest.mark.parametrize("name", FAMILIES)
def test_any_units_and_shifts_of_the_predictors_give_the_same_fit(name):
    x, y = simulate(name)
    moved = x * [1, 1e-9, 1e12] + [0, 2e-6, 0]
    plain, other = fit(name, x, y), fit(name, moved, y)
    np.testing.assert_allclose(moved @ other.coefficients, x @ plain.coefficients, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-30, 1e-16, 1e20])
@pytest.mark.parametrize("name", ["gamma", "inverse_gaussian", "tweedie"])
def test_the_units_of_the_response_move_only_the_intercept(name, unit):
    x, y = simulate(name)
    expected = fit(name, x, y).coefficients + np.array([np.log(unit), 0, 0])
    np.testing.assert_allclose(fit(name, x, y * unit).coefficients, expected, rtol=1e-10)


@pytest.mark.parametrize("name", ["gaussian", "poisson", "binomial", "gamma"])
def test_one_column_gives_the_weighted_average(name):
    x, y = simulate(name)
    weights = np.linspace(1, 5, len(y))
    result = fit(name, x[:, :1], y, weights=weights)
    assert result.family.mean(result.coefficients)[0] == pytest.approx(weights @ y / weights.sum())


@pytest.mark.parametrize("seed", range(10))
def test_squared_cauchy_residuals_with_exact_zeros_converge(seed):
    x, _ = simulate("gamma", 2000, 4, seed)
    y = np.random.default_rng(seed).standard_cauchy(2000) ** 2
    y[::50] = 0
    result = fit("gamma", x, y)
    assert result.converged
    assert np.abs(x.T @ (y / np.exp(x @ result.coefficients) - 1)).max() < 1e-7


def test_a_penalty_gives_ridge_regression_and_its_deviance():
    x, y = simulate("gaussian")
    penalty = np.diag([0.0, 50, 500])
    result = fit("gaussian", x, y, penalty=penalty)
    expected = np.linalg.solve(x.T @ x + penalty, x.T @ y)
    np.testing.assert_allclose(result.coefficients, expected, rtol=1e-12)
    assert result.deviance == pytest.approx(((y - x @ expected) ** 2).sum(), rel=1e-12)
    np.testing.assert_allclose(result.information, np.eye(3) * len(y), atol=1e-9)


@pytest.mark.parametrize("start", [None, [30.0, -20, 5], [-40.0, 0, 0], [900.0, 0, 0]])
def test_a_penalised_poisson_fit_from_any_start(start):
    x, y = simulate("poisson")
    penalty = np.diag([0.0, 50, 500])
    beta = fit("poisson", x, y, penalty=penalty, start=start and np.array(start)).coefficients
    np.testing.assert_allclose(x.T @ (y - np.exp(x @ beta)), penalty @ beta, atol=1e-8)


@pytest.mark.parametrize("name", ["negative_binomial", "beta"])
def test_shapes_maximise_scipys_likelihood(name):
    x, y = simulate(name)

    def loss(point):
        eta, shape = x @ point[:3], np.exp(point[3])
        if name == "beta":
            return -stats.beta.logpdf(y, shape * special.expit(eta), shape * special.expit(-eta))
        return -stats.nbinom.logpmf(y, shape, shape / (shape + np.exp(eta)))

    result = fit(name, x, y)
    best = optimize.minimize(lambda point: loss(point).sum(), np.zeros(4)).x
    np.testing.assert_allclose(result.coefficients, best[:3], atol=1e-5)
    assert result.family.log_shape == pytest.approx(best[3], abs=1e-4)


def test_underdispersed_counts_give_the_poisson_limit():
    x, _ = simulate("poisson")
    y = np.random.default_rng(1).binomial(10, special.expit(x[:, 1] / 4)).astype(float)
    result = fit("negative_binomial", x, y)
    assert result.converged
    assert result.family.parameter == 0
    np.testing.assert_allclose(result.coefficients, fit("poisson", x, y).coefficients)


def test_one_huge_count_with_its_own_column_does_not_hide_overdispersion():
    x, y = simulate("negative_binomial")
    y[0] = 1e5
    result = fit("negative_binomial", np.column_stack([x, np.arange(len(y)) == 0]), y)
    assert result.family.parameter == pytest.approx(0.5, abs=0.2)


def test_a_misclassified_leverage_point_still_pulls():
    x, y = simulate("binomial", 20_000)
    x[0, 1], y[0] = 400, 0
    beta = fit("binomial", x, y).coefficients
    assert x[0] @ beta > 40
    assert np.abs(x.T @ (y - special.expit(x @ beta))).max() < 1e-7


@pytest.mark.parametrize("n", [400, 40_000])
@pytest.mark.parametrize(
    ("name", "link", "value"),
    [
        ("poisson", None, 0),
        ("negative_binomial", None, 0),
        ("tweedie", None, 0),
        ("binomial", None, 1),
        ("binomial", "probit", 1),
        ("binomial", "cloglog", 1),
    ],
)
def test_separation_is_found_with_its_direction(name, link, value, n):
    x, y = simulate(name, n)
    group = np.arange(n) < 7
    result = fit(name, np.column_stack([x, group]), np.where(group, value, y), link)
    assert result.status == "diverged"
    assert np.abs(result.direction[:3]).max() < 1e-4 * abs(result.direction[3])


def test_complete_separation_and_the_iteration_limit_are_reported():
    x, y = simulate("binomial")
    assert fit("binomial", x, (x[:, 1] > 0.3) * 1.0).status == "diverged"
    assert fit("binomial", x, y, maxiter=1).status == "maxiter"


def test_a_category_that_the_subsample_misses_is_fitted():
    x, y = simulate("poisson", 40_000)
    rare = np.isin(np.arange(len(y)), [1, 2])
    y[rare] = 50
    x = np.column_stack([x, rare])
    assert np.abs(x.T @ (y - np.exp(x @ fit("poisson", x, y).coefficients))).max() < 1e-6
