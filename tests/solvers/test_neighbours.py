import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.nonparametric.smoothers_lowess import lowess

from qreg_toolkit.solvers.neighbours import Neighbours, Places, SortedRows, Window, local_means
from qreg_toolkit.solvers.neighbours import search as search_module
from qreg_toolkit.solvers.neighbours import windows as windows_module

WINDOWS = [Window(k=1), Window(k=40), Window(k=10**6), Window(bandwidth=0.3), Window(None, 0.004)]


def make_places(rng, n, dimensions, tied):
    points = rng.normal(size=(n, dimensions))
    return Places.of(points.round(1) if tied else points, rng.choice(3, n, p=[0.7, 0.29, 0.01]))


def brute_force(fitted, queries, window, caps=np.inf):
    for point, group, skip in zip(queries.points, queries.groups, queries.skip, strict=True):
        rows = np.setdiff1d(np.flatnonzero(fitted.groups == group), [skip])
        away = np.sqrt(np.minimum((fitted.points[rows] - point) ** 2, caps).sum(axis=1))
        reach = window.bandwidth or np.sort(away)[: window.k][-1]
        yield rows[away <= reach + 1e-12]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("caps", [[np.inf], [np.inf, np.inf, 0.5]])
def test_search_finds_the_rows_that_brute_force_finds(window, tied, caps):
    rng = np.random.default_rng(0)
    fitted, y = make_places(rng, 2000, len(caps), tied), rng.normal(size=2000)
    neighbours = Neighbours(fitted, np.array(caps))
    for queries in make_places(rng, 80, len(caps), tied), fitted.held_out(np.arange(80)):
        sums = neighbours.map(lambda b: (y[b.rows] * b.weights).sum(axis=1), queries, window)
        found = brute_force(fitted, queries, window, np.array(caps))
        assert_allclose(sums, [y[rows].sum() if len(rows) else np.nan for rows in found], atol=1e-9)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("tied", [False, True])
def test_sliding_windows_agree_with_their_definitions(window, tied, monkeypatch):
    monkeypatch.setattr(windows_module, "SWEEP_ROWS", 50)
    rng = np.random.default_rng(1)
    fitted, y = make_places(rng, 600, 1, tied), rng.normal(size=600).round(1)
    line = SortedRows.of(fitted, y)
    levels = np.array([0, 0.0625, 0.5, 0.75, 1])
    for queries in make_places(rng, 40, 1, tied), fitted.held_out(np.arange(40)):
        asked, at = (queries, window), y[:40, None]
        answers = np.column_stack(
            [line.moments(*asked)[:, :2], line.answer("ppf", *asked, np.tile(levels, (40, 1)))]
            + [line.answer(question, *asked, at) for question in ("cdf", "cdf_below", "crps")]
        )
        for answer, value, rows in zip(
            answers, at, brute_force(fitted, queries, window), strict=True
        ):
            near = y[rows]
            if not len(near):
                assert np.isnan(answer).all()
                continue
            crps = np.abs(near - value).mean() - np.abs(near - near[:, None]).mean() / 2
            quantiles = np.quantile(near, levels, method="inverted_cdf")
            shares = np.mean(near <= value), np.mean(near < value)
            assert_allclose(
                answer, [near.mean(), near.var(), *quantiles, *shares, crps], atol=1e-11
            )


def test_a_window_may_start_before_the_last_one(monkeypatch):
    # Rows that skip themselves reach one further than other queries at the same place.
    monkeypatch.setattr(windows_module, "SWEEP_ROWS", 20)
    rng = np.random.default_rng(5)
    fitted, y = Places.of(rng.normal(size=(400, 1))), rng.normal(size=400)
    rows = np.repeat(rng.choice(400, 50), 2)
    queries = Places(
        fitted.points[rows], fitted.groups[rows], np.where(np.arange(100) % 2, rows, -1)
    )
    found = SortedRows.of(fitted, y).answer("ppf", queries, Window(5), np.full((100, 1), 0.5))
    assert_array_equal(
        found[:, 0], [np.median(y[r]) for r in brute_force(fitted, queries, Window(5))]
    )


@pytest.mark.parametrize("dimensions", [1, 2])
def test_a_neighbourhood_may_outgrow_the_buffers(dimensions, monkeypatch):
    monkeypatch.setattr(search_module, "BATCH_CELLS", 8)
    rng = np.random.default_rng(6)
    fitted, y = make_places(rng, 1500, dimensions, True), rng.normal(size=1500)
    queries, window = make_places(rng, 30, dimensions, True), Window(k=300)
    neighbours = Neighbours(fitted, np.full(dimensions, np.inf))
    sums = neighbours.map(lambda b: (y[b.rows] * b.weights).sum(axis=1), queries, window)
    assert_allclose(sums, [y[rows].sum() for rows in brute_force(fitted, queries, window)])


def test_a_distant_outlier_leaves_other_means_exact():
    x, y = np.arange(1000.0)[:, None], np.full(1000, 0.1)
    y[0] = 1e18
    assert_array_equal(local_means(x, y, x, k=5)[5:], 0.1)


def test_linear_tricube_means_are_lowess():
    rng = np.random.default_rng(2)
    x = rng.random(200)
    y = np.sin(6 * x) + rng.normal(size=200)
    ours = local_means(x[:, None], y, x[:, None], k=60, kernel="tricube", degree=1)
    assert_allclose(ours, lowess(y, x, frac=0.3, it=0, return_sorted=False), atol=1e-9)


def test_linear_means_reproduce_a_plane_despite_useless_columns():
    x = np.random.default_rng(3).normal(size=(300, 2))
    y = 1 + x @ [2, -3]
    points = np.column_stack([x, x.sum(axis=1), np.full(300, 0.1)])
    assert_allclose(local_means(points, y, k=20, degree=1), y, atol=1e-9)


@pytest.mark.parametrize("k", [2, 7, 40])
@pytest.mark.parametrize("distinct", [1, 6, 10**6])
def test_loess_on_a_line_is_weighted_least_squares_despite_ties(k, distinct):
    rng = np.random.default_rng(4)
    x, y = 1000.0 + rng.integers(0, distinct, 80), rng.normal(size=80)
    weights = rng.uniform(0.5, 2, 80)

    def expected(at, rows):
        away = np.abs(x[rows] - at)
        rim = np.sort(away)[k - 1]
        taper = (1 - np.minimum(away / rim, 1) ** 3) ** 3 if away.min() < rim else away == rim
        rows, shares = rows[taper > 0], (taper * weights[rows])[taper > 0]
        return np.polyfit(x[rows] - at, y[rows], int(np.ptp(x[rows]) > 0), w=shares**0.5)[-1]

    options = {"k": k, "kernel": "tricube", "degree": 1, "weights": weights}
    rows, queries = np.arange(80), np.r_[x[:9] + 0.5, 0, 2e6]
    left_out = [expected(x[i], np.delete(rows, i)) for i in rows]
    assert_allclose(local_means(x[:, None], y, **options), left_out, rtol=1e-6)
    found = local_means(x[:, None], y, queries[:, None], **options)
    assert_allclose(found, [expected(at, rows) for at in queries], rtol=1e-6)
