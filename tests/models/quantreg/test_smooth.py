"""The L1 penalty and the monotone curves of quantile regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.optimize import linprog

import qreg_toolkit as qt
from tests.support.smooth import differences, rms, wave


def linear_program(result, weights):
    """Return the least penalised check loss, under the constraints, by HiGHS."""
    exog, y, q = result.sample.rows.exog["mean"], result.sample.rows.y, result.q
    bends, width = differences(result), exog.shape[1]
    penalties = np.repeat(result.smooths.penalty, [len(rows) for rows in bends])
    rows = np.vstack([exog, *bends])
    identity = sparse.identity(len(rows))
    signs = [
        {"increasing": -1, "decreasing": 1, None: 0}[smooth.monotone]
        for smooth in result.sample.parts["mean"].smooths
    ]
    falls = np.vstack([s * d for s, d in zip(signs, differences(result, "slopes"), strict=True)])
    found = linprog(
        np.r_[np.zeros(width), q * weights, penalties, (1 - q) * weights, penalties],
        np.pad(falls, ((0, 0), (0, 2 * len(rows)))),
        np.zeros(len(falls)),
        sparse.hstack([rows, identity, -identity]),
        np.r_[y, np.zeros(len(penalties))],
        [(None, None)] * width + [(0, None)] * (2 * len(rows)),
    )
    roughness = np.abs(np.vstack(bends) @ result.params)
    assert (falls @ result.params <= 1e-10).all()
    return found.fun, result.check_loss + penalties @ roughness


@pytest.mark.parametrize(("n", "q"), [(30, 0.5), (200, 0.05), (2000, 0.8), (3000, 0.02)])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ s(x) + s(z, penalty=0.3) + w",
        "y ~ s(x, monotone='decreasing') + s(w, monotone=True, penalty=0, k=6)",
        "floor(2 * y) ~ s(x, cyclic=True) + s(w, by=g, k=8, monotone=True)",
        "y ~ s(x) + I(w + 1e4)",
    ],
)
def test_the_fit_is_the_optimum_of_its_linear_program(formula, n, q):
    data = wave(n)
    best, ours = linear_program(qt.quantreg(formula, data, weights="k").fit(q), data.k.to_numpy())
    assert ours == pytest.approx(best, rel=1e-8)


def test_a_monotone_curve_never_falls_at_any_level_or_beyond_the_data():
    data = wave().assign(y=lambda d: d.y + 3 * d.x)
    new = {"x": np.linspace(-1, 2, 500), "w": np.zeros(500)}
    levels = [0.02, 0.3, 0.5, 0.97]
    free = qt.quantreg("y ~ s(x) + w", data).fit().predict_quantiles(new, levels)
    held = qt.quantreg("y ~ s(x, monotone=True) + w", data).fit().predict_quantiles(new, levels)
    assert free.diff().min(axis=None) < -0.005
    assert held.diff().min(axis=None) > -1e-12


def test_no_level_depends_on_the_others_or_on_earlier_calls():
    data = wave(1500)
    alone = qt.quantreg("y ~ s(x) + w", data).fit(0.9)
    together = qt.quantreg("y ~ s(x) + w", data).fit([0.1, 0.9, 0.5])
    median = qt.quantreg("y ~ s(x) + w", data).fit(0.5)
    median.get_distribution().mean()
    assert_allclose(together.params[0.9], alone.params, atol=1e-12)
    assert_allclose(median.predict_quantiles(q=0.9)[0.9], alone.predict(), atol=1e-12)


def test_the_reported_penalty_reproduces_the_fit_and_df_counts_the_rows_on_it():
    data = wave()
    chosen = qt.quantreg("y ~ s(x) + w", data).fit(0.8)
    (edf,), (penalty,) = chosen.smooths.edf, chosen.smooths.penalty
    fixed = qt.quantreg(f"y ~ s(x, penalty={penalty!r}) + w", data).fit(0.8)
    assert_allclose(fixed.predict(), chosen.predict(), atol=1e-12)
    assert (chosen.resid == 0).sum() == edf + 2 == len(data) - chosen.df_resid


@pytest.mark.parametrize("q", [0.02, 0.98])
def test_extreme_levels_are_closer_than_without_a_penalty(q):
    errors = np.zeros(2)
    for seed in range(8):
        data = wave(seed=seed)
        truth = data.truth + 0.3 * stats.norm.ppf(q)
        fits = [qt.quantreg(f"y ~ {s} + w", data).fit(q) for s in ("s(x)", "s(x, penalty=0)")]
        errors += [rms(fit.predict() - truth) / 8 for fit in fits]
    assert errors[0] < min(0.16, 0.8 * errors[1])


def test_the_choice_ignores_wild_responses_and_the_size_of_weights():
    data = wave()
    plain = qt.quantreg("y ~ s(x) + w", data).fit()
    highest = data.index == plain.resid.idxmax()
    wild = qt.quantreg("y ~ s(x) + w", data.assign(y=data.y + 1e9 * highest)).fit()
    heavy = qt.quantreg("y ~ s(x) + w", data.assign(k=1e6), weights="k").fit()
    assert_allclose(wild.predict(), plain.predict(), atol=1e-9)
    assert_allclose(heavy.predict(), plain.predict(), atol=1e-9)
    assert_allclose(heavy.bse, plain.bse, rtol=1e-6)


@pytest.mark.parametrize("groups", [None, "cluster"])
def test_the_error_of_a_linear_term_matches_its_spread_over_samples(groups):
    slopes, errors = [], []
    for seed in range(150):
        data = wave(seed=seed).assign(cluster=np.arange(300) // 5)
        if groups:
            shared = np.random.default_rng(seed + 100).normal(size=(2, 60))[:, data.cluster]
            data = data.assign(w=shared[0], y=data.y + (shared[0] - data.w + shared[1]) / 2)
        result = qt.quantreg("y ~ s(x) + w", data, groups=groups).fit()
        slopes.append(result.params["w"])
        errors.append(result.bse["w"])
    assert np.mean(errors) == pytest.approx(rms(np.subtract(slopes, 0.5)), rel=0.25)


def test_tests_and_plots_of_slopes_take_only_the_linear_terms():
    result = qt.quantreg("y ~ s(x) + w", wave()).fit([0.25, 0.75])
    assert_array_equal(result.test_equal_slopes().by_term.index, ["w"])
    assert [ax.get_title("left") for ax in result.plot_coefficients().axes] == ["Intercept", "w"]
    with pytest.raises(qt.InputError, match="applies to linear terms"):
        result.test_equal_slopes(["w", "s(x)"])


def test_methods_that_know_no_penalty_are_refused():
    data = wave()
    model = qt.quantreg("y ~ s(x)", data)
    for call in (
        lambda: model.fit(cov_type="boot"),
        lambda: model.fit(cov_type="nid"),
        lambda: model.fit(method="statsmodels"),
        lambda: model.fit().conf_int(method="rank"),
        lambda: model.fit().test_nested(qt.quantreg("y ~ x", data)),
    ):
        with pytest.raises(qt.InputError, match=r"penalty of s\(x\)"):
            call()
    with pytest.raises(qt.InputError, match="The quantile level is q="):
        model.fit(tau=0.9)
