"""The exact solver against a linear program, closed forms and its own invariants."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qreg_toolkit.solvers import blocks
from qreg_toolkit.solvers.blocks import ArrayRows
from qreg_toolkit.solvers.quantile import QuantileSolver, dense, repeats
from qreg_toolkit.solvers.quantile.dense import DenseProblem
from qreg_toolkit.solvers.quantile.interior import near_basis
from qreg_toolkit.solvers.whitening import whiten
from tests.support import hard_problems as hard


def solver_for(exog, endog, weights=None, *, band=None):
    """Return a solver, forced onto a band or off it if `band` is given."""
    solver = QuantileSolver(whiten(ArrayRows(exog, endog=endog, weights=weights)))
    if band is not None:
        solver.is_small, solver._keeps_zeros = not band, False
    return solver


def solve(exog, endog, q, weights=None, *, band=None, tilt=None):
    return solver_for(exog, endog, weights, band=band).solve([q], tilt=tilt).coefficients[0]


@settings(max_examples=250)
@given(
    seed=st.integers(0, 2**32),
    design=st.sampled_from(list(hard.DESIGNS)),
    response=st.sampled_from(list(hard.RESPONSES)),
    arrangement=st.sampled_from(hard.ARRANGEMENTS),
    n=st.sampled_from([3, 12, 60, 400, 1200]),
    p=st.integers(1, 8),
    weighted=st.booleans(),
    q=st.sampled_from(hard.LEVELS),
)
def test_both_routes_reach_the_linear_programs_loss(
    seed, design, response, arrangement, n, p, weighted, q
):
    exog, endog, weights = hard.make_problem(seed, design, response, arrangement, n, p, weighted)
    best = hard.linear_program_loss(exog, endog, weights, q)
    for band in (False, True):
        coefficients = solve(exog, endog, q, weights, band=band)
        assert hard.excess_loss(exog, endog, weights, q, coefficients, best) <= 1e-9


@pytest.mark.parametrize("seed", range(60))
def test_wide_designs_reach_the_linear_programs_loss(seed):
    _, exog, endog, weights, q = hard.random_problem(seed, (100, 300, 600), (40, 85))
    coefficients = solve(exog, endog, q, weights, band=seed % 2 or None)
    assert hard.excess_loss(exog, endog, weights, q, coefficients) <= 1e-9


@pytest.mark.parametrize("q", [0.05, 0.5])
def test_interior_point_steps_find_nearly_the_whole_basis(q):
    exog, endog, weights = hard.make_problem(0, "normal", "cauchy", "shuffled", 500, 99, True)
    guessed = near_basis(exog.T.copy(), endog, weights, q, 0)[1]
    optimal = solver_for(exog, endog, weights).solve([q]).bases[0]
    assert len(np.intersect1d(guessed, optimal)) >= 95


def test_levels_of_a_wide_design_do_not_depend_on_each_other():
    exog, endog, _ = hard.make_problem(8, "binary", "rounded", "shuffled", 400, 90, False)
    levels = [0.9, 0.5, 0.51, 0.1, 0.52]
    for q, found in zip(levels, solver_for(exog, endog).solve(levels).coefficients, strict=True):
        np.testing.assert_allclose(found, solve(exog, endog, q), atol=1e-10)


@pytest.mark.parametrize("response", ["cauchy", "counts", "mostly zero"])
@pytest.mark.parametrize("arrangement", ["sorted by y", "sorted by group"])
def test_many_blocks_and_levels(monkeypatch, response, arrangement):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 3000)
    exog, endog, weights = hard.make_problem(
        1, "rare and numeric", response, arrangement, 4000, 6, False
    )
    levels = [0.9, 0.001, 0.5, 0.3, 0.31, 0.6, 0.999]
    solver = solver_for(exog, endog)
    assert not solver.is_small
    assert len(solver.whitened.source.blocks) > 10
    for q, coefficients in zip(levels, solver.solve(levels).coefficients, strict=True):
        assert hard.excess_loss(exog, endog, weights, q, coefficients) <= 1e-9


@pytest.mark.parametrize("band", [False, True])
@pytest.mark.parametrize("n_groups", [4, 80])
@pytest.mark.parametrize("q", [0.1, 0.25, 0.5])
def test_dummies_give_each_group_its_lowest_sample_quantile(q, n_groups, band):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), 40)
    endog = rng.normal(size=len(groups)) + groups
    exog = np.c_[np.ones(len(groups)), np.eye(n_groups)[groups, 1:]]
    expected = np.quantile(endog.reshape(n_groups, -1), q, axis=1, method="inverted_cdf")
    np.testing.assert_allclose((exog @ solve(exog, endog, q, band=band))[::40], expected)


def test_close_levels_in_and_beyond_a_heap_of_zeros_reach_the_linear_programs_loss():
    rng = np.random.default_rng(0)
    exog, levels = np.c_[np.ones(2500), rng.normal(size=(2500, 2))], np.arange(40, 66, 2) / 100
    endog = rng.lognormal(exog[:, 1] / 2) * (rng.logistic(exog[:, 1] / 2) > 0.4)
    fits = solver_for(exog, endog, band=True).solve(levels).coefficients
    assert not fits[0].any()
    assert fits[-1].all()
    for q, found in zip(levels, fits, strict=True):
        assert hard.excess_loss(exog, endog, np.ones(2500), q, found) <= 1e-9


@pytest.mark.parametrize("shift", [0, 1e6])
@pytest.mark.parametrize("colliding", [False, True])
def test_repeated_rows_are_merged_across_blocks(monkeypatch, shift, colliding):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 20_000)
    if colliding:
        codes = repeats._codes
        monkeypatch.setattr(repeats, "_codes", lambda *rows: np.maximum(codes(*rows) - 1, 0))
    exog, endog, weights = hard.make_problem(9, "integers", "counts", "shuffled", 9000, 2, True)
    exog[:, 1] += shift
    solver, levels = solver_for(exog, endog, weights, band=True), [0.1, 0.5, 0.8]
    fit = solver.solve(levels)
    assert solver._merged[0].whitened.source.n_rows < 1000
    for q, coefficients, rows in zip(levels, fit.coefficients, fit.bases, strict=True):
        assert hard.excess_loss(exog, endog, weights, q, coefficients) <= 1e-9
        np.testing.assert_allclose(exog[rows] @ coefficients, endog[rows], atol=1e-8)


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 0.7, 1.1])
@pytest.mark.parametrize("counts", [(5, 2, 3), (2, 3, 5)])
def test_equal_weights_leave_repeated_rows_their_lowest_median(counts, weight):
    endog = np.tile(np.repeat([0.0, 1.0, 2.0], counts), 4000)
    found = solve(np.ones((len(endog), 1)), endog, 0.5, np.full(len(endog), weight))
    assert found == np.quantile(endog, 0.5, method="inverted_cdf")


def test_few_rows_take_the_bands_route_only_if_it_keeps_their_zeros():
    exog, endog, _ = hard.make_problem(0, "dummies", "normal", "shuffled", 400, 60, False)
    assert solver_for(exog, endog)._keeps_zeros
    assert not solver_for(np.c_[exog, exog[:, 1]], endog)._keeps_zeros


def test_two_factors_with_few_rows_give_one_fit_in_any_order():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        first, second = np.eye(90)[rng.integers(90, size=(2, 240)), 1:]
        exog, endog = np.c_[np.ones(240), first, second], rng.normal(size=240).round(1)
        flipped = solve(exog[::-1], endog[::-1], 0.5, band=True)
        np.testing.assert_allclose(flipped, solve(exog, endog, 0.5, band=True), atol=1e-9)


def test_optima_that_tie_to_within_rounding_do_not_send_the_pivots_in_circles():
    exog = np.c_[np.ones(12), np.eye(4)[np.arange(12) // 3, 1:]]
    endog, shares = np.tile([0.0, 1.0, 2.0], 4), np.tile([0.5, 0.2, 0.3], 4)
    for errors in 1e-14 * np.random.default_rng(0).normal(size=(500, 12)):
        assert set(exog @ solve(exog, endog, 0.5, shares * (1 + errors))) <= {0, 1}


@pytest.mark.parametrize("n", [500, 60_000])
def test_the_median_of_counts_is_a_whole_number(n):
    rng = np.random.default_rng(1)
    exog = np.c_[np.ones(n), rng.normal(size=(n, 3))]
    assert solve(exog, rng.poisson(2.2, n).astype(float), 0.5).tolist() == [2, 0, 0, 0]


@pytest.mark.parametrize("band", [False, True])
@pytest.mark.parametrize(("y_unit", "x_unit"), [(1e-6, 1e9), (1e9, 1e-7), (1e-120, 1e120)])
def test_units_and_shifts_change_nothing(y_unit, x_unit, band):
    exog, endog, _ = hard.make_problem(2, "normal", "cauchy", "shuffled", 900, 2, False)
    plain = solve(exog, endog, 0.3)
    moved = (exog + np.array([0, 20_000, 0])) * [1, x_unit, 1]
    coefficients = solve(moved, (endog + 1e6) * y_unit, 0.3, band=band)
    np.testing.assert_allclose(coefficients[1:] * [x_unit, 1] / y_unit, plain[1:], rtol=1e-8)


@pytest.mark.parametrize("band", [False, True])
@pytest.mark.parametrize("wild", [1e6, 1e15, 1e100])
def test_moving_a_response_further_out_changes_nothing(wild, band):
    exog, endog, _ = hard.make_problem(3, "normal", "normal", "sorted by y", 900, 3, False)
    levels = [0.001, 0.2, 0.5, 0.8]
    expected = solver_for(exog, endog).solve(levels[1:]).coefficients
    endog[:3], endog[-3:] = -wild, wild
    found = solver_for(exog, endog, band=band).solve(levels).coefficients
    np.testing.assert_allclose(found[1:], expected, rtol=1e-12)


@pytest.mark.parametrize("band", [False, True])
def test_tied_optima_do_not_depend_on_order_start_or_repeats(band):
    exog, endog, _ = hard.make_problem(4, "binary", "rounded", "shuffled", 400, 4, False)
    counts = np.random.default_rng(0).integers(1, 4, len(endog))
    solver, levels = solver_for(exog, endog, counts.astype(float), band=band), [0.25, 0.5, 0.75]
    together = solver.solve(levels)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(endog)), counts))
    for q, expected in zip(levels, together.coefficients, strict=True):
        np.testing.assert_allclose(solve(exog[rows], endog[rows], q), expected, atol=1e-12)
    restarted = solver.solve(levels[::-1], start=together).coefficients[::-1]
    np.testing.assert_allclose(restarted, together.coefficients, atol=1e-12)


@pytest.mark.parametrize("band", [False, True])
def test_other_weights_and_responses_stand_in(band):
    exog, endog, weights = hard.make_problem(5, "skewed", "normal", "shuffled", 700, 3, True)
    weights[::3] = 0
    solver = solver_for(exog, endog, band=band)
    draw = solver.solve([0.7], start=solver.solve([0.7]), weights=weights, endog=-endog)
    assert hard.excess_loss(exog, -endog, weights, 0.7, draw.coefficients[0]) <= 1e-9


@pytest.mark.parametrize("band", [False, True])
def test_a_tilt_changes_the_level(band):
    exog, endog, _ = hard.make_problem(6, "shifted", "normal", "shuffled", 700, 3, False)
    tilted = solve(exog, endog, 0.5, band=band, tilt=(0.5 - 0.2) * exog.sum(axis=0))
    np.testing.assert_allclose(tilted, solve(exog, endog, 0.2), rtol=1e-12)


def test_an_interrupted_walk_resumes(monkeypatch):
    monkeypatch.setattr(dense, "_WORK_PER_CALL", 1)
    exog, endog, weights = hard.make_problem(7, "normal", "counts", "shuffled", 500, 8, False)
    levels = [0.2, 0.6]
    for q, found in zip(levels, solver_for(exog, endog).solve(levels).coefficients, strict=True):
        assert hard.excess_loss(exog, endog, weights, q, found) <= 1e-9


def test_an_interrupted_walk_keeps_its_progress_through_a_heap_of_ties(monkeypatch):
    monkeypatch.setattr(dense, "_WORK_PER_CALL", 1)
    exog, endog, weights = hard.make_problem(
        0, "integers", "mostly exact", "shuffled", 1500, 60, False
    )
    assert hard.excess_loss(exog, endog, weights, 0.1, solve(exog, endog, 0.1, band=False)) <= 1e-9


@pytest.mark.parametrize("q", [0.05, 0.95])
def test_a_wildly_varying_spread_keeps_the_band_thin(q, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=30_000)
    exog = np.maximum(1 - np.abs(7 * x[:, None] - np.arange(8)), 0)
    endog = 5 * np.sin(12 * x) + np.exp(5 * x) * rng.normal(size=len(x))
    sizes, solve = [], DenseProblem.solve

    def watched(problem, *args):
        sizes.append(len(problem.endog))
        return solve(problem, *args)

    monkeypatch.setattr(DenseProblem, "solve", watched)
    fit = QuantileSolver(whiten(ArrayRows(exog, endog=endog))).solve([q])
    # On Dask these rows travel to the client.
    assert max(sizes) < len(x) / 8
    residuals = endog - exog @ fit.coefficients[0]
    slopes = (residuals < 0) - q
    slopes[fit.bases[0]] = 0
    duals = np.linalg.solve(exog[fit.bases[0]].T, slopes @ exog)
    assert ((q - 1 <= duals) & (duals <= q)).all()
