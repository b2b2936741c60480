"""Default errors among tied responses. Each truth is a linear program on the population."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import qreg_toolkit as qt
from qreg_toolkit.inference.quantile.firmness import is_firm
from qreg_toolkit.solvers import blocks

CELLS = np.array(list(product(range(5), range(4))))
DUMMIES = np.c_[np.ones(20), np.eye(5)[CELLS[:, 0], 1:], np.eye(4)[CELLS[:, 1], 1:]]
MEANS = 2 + CELLS @ [0.35, 0.25]


def best_fit(exog, values, chances, q):
    """Minimise the expected check loss, given the chance of each value at each row."""
    dual = optimize.linprog(
        -np.tile(values, len(exog)),
        A_eq=exog.repeat(len(values), axis=0).T,
        b_eq=np.zeros(exog.shape[1]),
        bounds=np.outer(chances, [q - 1, q]),
    )
    return -dual.eqlin.marginals


def counts_on_two_factors(rng, n):
    cells = rng.integers(20, size=n)
    return rng.poisson(MEANS[cells]), DUMMIES[cells]


def test_every_coefficient_of_two_factors_is_covered_and_by_about_a_step():
    rng, levels, values = np.random.default_rng(0), [0.25, 0.9], np.arange(25)
    chances = stats.poisson.pmf(values, MEANS[:, None])
    truth = np.concatenate([best_fit(DUMMIES, values, chances, q) for q in levels])
    fits = (qt.QuantReg(*counts_on_two_factors(rng, 5000)).fit(levels) for _ in range(200))
    low, high = np.array([fit.conf_int().to_numpy() for fit in fits]).transpose(2, 0, 1)
    assert ((low <= truth) & (truth <= high)).mean(axis=0).min() >= 0.93
    assert np.mean(high - low) / 2 < 1.1


def wave(rng, n):
    x, t = rng.integers(40, size=n) / 39, rng.integers(2, size=n)
    y = np.clip(np.round(rng.normal(centre(x, t), 0.9)), 1, 5)
    return pd.DataFrame({"x": x, "t": t, "y": y, "cluster": np.arange(n) // 4})


def centre(x, t):
    return 3 + 0.7 * np.sin(6 * x) + 0.4 * t


@pytest.mark.parametrize(
    ("curve", "groups"), [("s(x)", None), ("s(x)", "cluster"), ("bs(x, df=6)", None)]
)
def test_a_curve_through_ratings_and_a_dummy_beside_it_are_covered(curve, groups):
    """The sandwich alone covers about half the time."""
    rng, formula, values = np.random.default_rng(1), f"y ~ t + {curve}", np.arange(1, 6)
    grid = pd.DataFrame(product(np.arange(40) / 39, [0, 1]), columns=["x", "t"])
    edges = np.r_[-np.inf, values[1:] - 0.5, np.inf]
    chances = np.diff(stats.norm.cdf(edges, centre(grid.x, grid.t).to_numpy()[:, None], 0.9))
    exog = qt.quantreg(formula, grid.assign(y=grid.x)).sample.rows.exog["mean"]
    truth, along, beside = best_fit(exog, values, chances, 0.5), [], []
    for _ in range(40):
        fit = qt.quantreg(formula, wave(rng, 800), groups=groups).fit()
        band = fit.predict_confidence(grid)
        along.append((band.conf_low <= exog @ truth) & (exog @ truth <= band.conf_high))
        beside.append(fit.conf_int().loc["t", 0] <= truth[1] <= fit.conf_int().loc["t", 1])
    assert np.mean(along) >= 0.9
    assert np.mean(beside) >= 0.85


def test_a_lone_quantile_reaches_the_order_statistics_that_bound_it():
    """The median of 400 rows lies between about the 180th and the 220th."""
    for threes, reach in [(215, 1), (225, 0)]:
        y = np.repeat([2.0, 3.0, 4.0], [50, threes - 50, 400 - threes])
        fit = qt.QuantReg(y, np.ones((400, 1))).fit()
        margin = 1.96 * fit.bse.item()
        assert margin == pytest.approx(1) if reach else margin < 0.6


def test_a_fit_is_called_firm_only_if_no_tilt_moves_it():
    rng, verdicts = np.random.default_rng(2), []
    for size in np.geomspace(1, 60, 60):
        exog = np.c_[np.ones(1500), rng.uniform(-1, 1, (1500, 2))]
        y, weights = rng.poisson(2.2 + 0.3 * exog[:, 1]), rng.uniform(0.5, 1.5, 1500)
        fit, tilts = qt.QuantReg(y, exog, weights=weights).fit(), size * rng.normal(size=(3, 3))
        dual = {"A_eq": exog.T, "bounds": np.outer(weights, [-0.5, 0.5])}
        verdicts.append(is_firm(fit._process, 0, tilts))
        if verdicts[-1] and size > 8:
            for tilt in tilts:
                moved = -optimize.linprog(-y, b_eq=tilt, **dual).eqlin.marginals
                np.testing.assert_allclose(moved, fit.params, atol=1e-8)
    assert 20 < sum(verdicts) < 55
    off = replace(fit._process, coefficients=np.array([[3.0, 0, 0]]))
    assert not is_firm(off, 0, np.zeros((1, 3)))


@pytest.mark.parametrize("formula", ["y ~ t + C(x // 0.25)", "y ~ t + s(x)", "y ~ t + bs(x, df=5)"])
def test_steps_ignore_the_order_of_rows_and_their_blocks(formula, monkeypatch):
    rng = np.random.default_rng(3)
    data = wave(rng, 900).assign(x=lambda frame: frame.x + rng.uniform(0, 0.02, 900))
    fit = qt.quantreg(formula, data).fit([0.5, 0.8])
    assert "move in steps" in " ".join(str(fit.summary()).split())
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 2000)
    other = qt.quantreg(formula, data[::-1]).fit([0.5, 0.8])
    np.testing.assert_allclose(other.bse, fit.bse, rtol=1e-5)


@pytest.mark.parametrize("term", ["C(x // 0.25)", "s(x)", "bs(x, df=5)"])
def test_steps_ignore_the_order_of_terms_and_the_origin(term):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        data = wave(rng, 900).assign(g=rng.choice(list("abc"), 900))
        fit = qt.quantreg(f"y ~ g + t + {term}", data).fit(0.6)
        other = qt.quantreg(f"y ~ {term} + t + g", data.assign(y=data.y + 10)).fit(0.6)
        np.testing.assert_allclose(other.bse[fit.bse.index], fit.bse, rtol=1e-5)


def test_a_curve_without_ties_takes_no_steps():
    rng = np.random.default_rng(4)
    data = wave(rng, 900).assign(y=lambda frame: frame.y + rng.uniform(size=900))
    summary = qt.quantreg("y ~ t + s(x)", data).fit([0.1, 0.5]).summary()
    assert "tied" not in str(summary)


def test_a_rare_category_at_an_extreme_level_leaves_every_refit_a_minimum():
    y, exog = counts_on_two_factors(np.random.default_rng(5), 3000)
    fit = qt.QuantReg(y, np.c_[exog, np.arange(3000) < 2, np.arange(3000) == 2]).fit([0.02, 0.9])
    assert (fit.bse > 0).all(axis=None)
    assert (fit.bse[:-2] < 1).all(axis=None)


@pytest.mark.parametrize("curve", ["s(age)", "bs(age, df=6)"])
def test_a_curve_across_many_heaps_keeps_the_error_of_an_untied_response(curve):
    """Whole numbers with a standard deviation of 12, as a blood pressure has."""
    rng, n = np.random.default_rng(6), 20_000
    age, z, t = rng.uniform(20, 80, n), rng.normal(size=n), rng.integers(2, size=n)
    y = np.round(rng.normal(110 + age**2 / 200 + 5 * z + 2 * t, 12))
    fit = qt.quantreg(f"y ~ {curve} + z + t", {"y": y, "age": age, "z": z, "t": t}).fit()
    error = 12 * np.sqrt(np.pi / 2 / n)
    np.testing.assert_allclose(fit.bse[["z", "t"]], [error, 2 * error], rtol=0.1)
