"""The contract that every conditional distribution keeps, whichever model made it."""

import numpy as np
from numpy.testing import assert_allclose

LEVELS = np.array(
    [1e-6, 0.001, 0.013, 0.1, 0.25, 0.37, 0.5, 0.62, 0.75, 0.9, 0.987, 0.999, 1 - 1e-6]
)


def check_contract(distribution, *, rows=5, draws=2000):
    """Assert the whole contract on a few rows, spread over a distribution with no missing rows."""
    _check_shapes(distribution)
    few = distribution[np.unique(np.linspace(0, len(distribution) - 1, rows).astype(int))]
    _check_inverses(few)
    _check_edges(few)
    _check_density(few)
    _check_draws(few, draws)
    _check_integrals(few)


def _check_shapes(distribution):
    n = len(distribution)
    assert distribution.support_kind in ("continuous", "discrete", "mixed")
    grid = distribution.quantile([0.7, 0.2])
    assert grid.shape == (n, 2)
    assert distribution.quantile(0.5).shape == (n, 1)
    assert distribution.cdf(grid.T).shape == (2, n)
    assert distribution.cdf(0.5).shape == distribution.rvs(rng=0).shape == (n,)
    assert len(distribution[:0]) == 0
    assert distribution[:0].quantile([0.5]).shape == (0, 1)
    close = {"rtol": 1e-9, "atol": 1e-10 * np.abs(grid).max()}
    assert_allclose(distribution.ppf(np.full(n, 0.2)), grid[:, 1], **close)
    for rows in (slice(None, None, -2), [n - 1, 0, 0], np.arange(n) % 3 == 0):
        assert_allclose(distribution[rows].quantile([0.7, 0.2]), grid[rows], **close)


def _probes(distribution):
    """Return quantiles, points between them, and a rounding allowance for each."""
    quantiles = distribution.quantile(LEVELS).T
    y = np.sort(np.vstack([quantiles, 0.7 * quantiles[1:] + 0.3 * quantiles[:-1]]), axis=0)
    return y, 1e-8 * (np.abs(y) + quantiles[-3] - quantiles[2])


def _check_inverses(distribution):
    u, quantiles = LEVELS[:, None], distribution.quantile(LEVELS).T
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, axis=0) >= 0).all(), "Q must not fall"
    slack = 1e-14 if distribution.support_kind == "discrete" else 1e-9
    assert (distribution.cdf(quantiles) >= u - slack).all(), "F(Q(u)) ≥ u"
    assert (distribution.cdf_below(quantiles) <= u + slack).all(), "P(Y < Q(u)) ≤ u"
    y, allowance = _probes(distribution)
    levels = distribution.cdf(y)
    assert ((levels >= 0) & (levels <= 1)).all()
    assert (np.diff(levels, axis=0) >= -1e-14).all(), "F must not fall"
    assert (distribution.ppf(levels) <= y + allowance).all(), "Q(F(y)) ≤ y"
    assert_allclose(levels + distribution.sf(y), 1, atol=1e-11)


def _check_edges(distribution):
    ends = np.array([[-np.inf], [np.inf], [np.nan]])
    ones = np.ones(len(distribution))
    assert_allclose(distribution.cdf(ends), [[0], [1], [np.nan]] * ones)
    assert_allclose(distribution.sf(ends), [[1], [0], [np.nan]] * ones)
    assert np.isnan(distribution.ppf([[-0.1], [1.1], [np.nan]])).all()
    assert np.isnan(distribution.crps(np.nan)).all()
    assert np.isnan(distribution.log_likelihood(np.nan)).all()
    assert (np.diff(distribution.quantile([0, 1e-6, 1 - 1e-6, 1]), axis=1) >= 0).all()


def _check_density(distribution):
    y = distribution.quantile([0.1234, 0.4567, 0.8765]).T
    jump = distribution.cdf(y) - distribution.cdf_below(y)
    likelihood = np.exp(distribution.log_likelihood(y))
    atom = jump > 1e-8
    assert_allclose(likelihood[atom], jump[atom], rtol=1e-6)
    if distribution.support_kind != "continuous":
        assert_allclose(distribution.pmf(y), jump, rtol=1e-6, atol=1e-8)
    if distribution.support_kind != "discrete":
        assert_allclose(distribution.pdf(y), likelihood)
        step = np.where(atom, 1, 1e-6 / likelihood)
        slope = (distribution.cdf(y + step) - distribution.cdf(y - step)) / (2 * step)
        assert_allclose(likelihood[~atom], slope[~atom], rtol=1e-3)


def _check_draws(distribution, count):
    draws = distribution.rvs((count, len(distribution)), rng=1)
    assert_allclose(distribution.rvs(rng=2), distribution.rvs(rng=np.random.default_rng(2)))
    y = distribution.quantile([0.1, 0.3, 0.5, 0.7, 0.9]).T
    y = y + 1e-9 * np.abs(y)
    # By the Dvoretzky–Kiefer–Wolfowitz inequality, chance breaks this once in 100,000 rows.
    assert_allclose((draws[:, None] <= y).mean(axis=0), distribution.cdf(y), atol=2.5 / count**0.5)


def _check_integrals(distribution):
    """Compare the moments and the CRPS with plain sums over the quantile function."""
    edges = (1 + np.tanh(np.sinh(np.linspace(-3, 3, 3001)))) / 2
    u, weights = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / np.ptp(edges)
    quantiles = distribution.quantile(u)
    y = distribution.quantile([0.02, 0.6]).T * 1.01
    gaps = quantiles - y[:, :, None]
    score, expected = distribution.crps(y), 2 * (((gaps > 0) - u) * gaps) @ weights
    mean, variance = distribution.mean(), distribution.var()
    unit = np.abs(quantiles - (quantiles @ weights)[:, None]) @ weights + 1e-9 * np.abs(y[1])
    assert not np.isnan(score).any()
    assert (np.abs(score - expected) <= 0.005 * (expected + unit))[np.isfinite(score)].all(), "CRPS"
    light = np.isfinite(variance)
    assert (np.abs(mean - quantiles @ weights) <= 0.01 * unit)[light].all(), "mean"
    spread = (quantiles[light] - mean[light, None]) ** 2 @ weights
    assert_allclose(variance[light], spread, rtol=0.03, atol=1e-18 * np.max(y**2))
    assert_allclose(distribution.std() ** 2, variance)
