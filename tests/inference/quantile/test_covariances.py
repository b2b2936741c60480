"""Standard errors of quantile regression: known truths, invariants and awkward data."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import qreg_toolkit as qt
from qreg_toolkit.solvers import blocks

BOOT = {"cov_type": "boot", "n_boot": 30}
INDEPENDENT = [
    *({"cov_type": name} for name in ("adaptive", "nid", "ker", "iid")),
    *({**BOOT, "boot_method": name} for name in ("pairs", "exponential", "wild")),
]
CLUSTERED = [
    {"cov_type": "cluster"},
    {"cov_type": "cluster_ker"},
    {**BOOT, "boot_method": "cluster"},
]


def name_of(options):
    return options.get("boot_method", options["cov_type"]) + "_boot" * ("n_boot" in options)


every_method = pytest.mark.parametrize("options", INDEPENDENT + CLUSTERED, ids=name_of)


def fanned(n, seed=0):
    """y = x + (1 + x)·e with normal e, and weights and clusters that have no bearing on y."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 2, n)
    y, w = x + (1 + x) * rng.normal(size=n), rng.uniform(0.2, 3, n)
    return pd.DataFrame({"x": x, "y": y, "w": w, "cluster": rng.permutation(n) // 5})


def fitted(data, options, q=(0.3, 0.8), formula="y ~ x", weights="w"):
    groups = "cluster" if options in CLUSTERED else None
    return qt.quantreg(formula, data, weights=weights, groups=groups).fit(q, **options)


@pytest.mark.parametrize(
    "options",
    [{"cov_type": name} for name in ("adaptive", "nid", "ker", "cluster", "cluster_ker")],
    ids=name_of,
)
def test_the_joint_covariance_nears_its_closed_form(options):
    data, levels = fanned(70_000), np.array([0.3, 0.8])
    exog, w = np.c_[np.ones(len(data)), data.x], data.w.to_numpy()
    bread = np.linalg.inv(exog.T * (w / (1 + exog[:, 1])) @ exog)
    densities = stats.norm.pdf(stats.norm.ppf(levels))
    bridge = np.minimum.outer(levels, levels) - np.outer(levels, levels)
    truth = np.kron(bridge / np.outer(densities, densities), bread @ (exog.T * w**2 @ exog) @ bread)
    np.testing.assert_allclose(fitted(data, options).cov_params(), truth, rtol=0.2)


@pytest.mark.parametrize("method", ["pairs", "exponential", "wild"])
def test_weighted_bootstraps_agree_with_the_sandwich_across_levels(method):
    data = fanned(4000)
    options = {"cov_type": "boot", "boot_method": method, "n_boot": 300}
    drawn, analytic = fitted(data, options), fitted(data, {})
    np.testing.assert_allclose(drawn.bse, analytic.bse, rtol=0.3)
    correlation = drawn.boot_params.corr().loc[(0.3, "x"), (0.8, "x")]
    assert correlation == pytest.approx(0.06 / np.sqrt(0.21 * 0.16), abs=0.15)


def test_the_cluster_sandwich_is_the_formula_of_parente_and_santos_silva():
    data, q = fanned(400), 0.3
    fit = fitted(data, {"cov_type": "cluster_ker"}, q)
    exog, u, w = np.c_[np.ones(400), data.x], fit.resid.to_numpy(), data.w.to_numpy()
    z = stats.norm.ppf(q)
    h = (1.5 * (stats.norm.ppf(0.975) * stats.norm.pdf(z)) ** 2 / (2 * z * z + 1) / 400) ** (1 / 3)
    width = stats.median_abs_deviation(u) * (stats.norm.ppf(q + h) - stats.norm.ppf(q - h))
    bread = np.linalg.inv(exog.T * (w * (abs(u) <= width)) @ exog / (2 * width))
    sums = pd.DataFrame(exog * (w * (q - (u < 0)))[:, None]).groupby(data.cluster).sum().to_numpy()
    np.testing.assert_allclose(fit.cov_params(), bread @ sums.T @ sums @ bread * 80 / 79)


@pytest.mark.parametrize(
    ("x", "spread"),
    [
        (lambda rng: 1.0 * (np.arange(200) < 40), lambda x: 1 + 4 * x),
        (lambda rng: rng.lognormal(size=200), lambda x: 0.1 + x),
        (lambda rng: 1.0 * (np.arange(200) < 5), np.ones_like),
    ],
    ids=["two groups", "lognormal x", "rare category"],
)
def test_default_intervals_cover(x, spread):
    rng, hits = np.random.default_rng(3), []
    slopes = np.diff(spread(np.array([0.0, 1.0]))) * stats.norm.ppf([0.5, 0.9])
    for _ in range(400):
        column = x(rng)
        model = qt.QuantReg(spread(column) * rng.normal(size=200), np.c_[np.ones(200), column])
        low, high = model.fit([0.5, 0.9]).conf_int().to_numpy()[1::2].T
        hits.append((low <= slopes) & (slopes <= high))
    assert np.mean(hits, axis=0).min() >= 0.89
    assert np.mean(hits) <= 0.98


def test_default_errors_hold_where_a_wrong_model_makes_the_fits_cross(dataset):
    """They cross at the most populous countries. The truth is the spread over many samples."""
    rng, data = np.random.default_rng(5), dataset("gapminder")
    exog = np.c_[np.ones(1704), np.log(data[["pop", "gdpPercap"]]), data.year - 1980]
    fits = [
        qt.QuantReg(data.lifeExp.to_numpy()[rows] + rng.normal(size=600), exog[rows]).fit(0.9)
        for rows in rng.integers(1704, size=(300, 600))
    ]
    spread = np.std([fit.params.iloc[1] for fit in fits])
    assert np.mean([fit.bse.iloc[1] for fit in fits]) == pytest.approx(spread, rel=0.12)


@every_method
def test_errors_follow_units_and_ignore_shifts_and_the_scale_of_weights(options):
    data = fanned(301)
    moved = data.assign(x=(data.x + 20_000) * 1e4, y=data.y * 1e-6, w=data.w * 1e5)
    np.testing.assert_allclose(
        fitted(moved, options).bse.loc["x"], fitted(data, options).bse.loc["x"] * 1e-10, rtol=1e-6
    )


@every_method
def test_weightless_rows_aliased_columns_and_other_levels_change_nothing(options):
    data = fanned(301)
    padded = pd.concat([data, fanned(20, 1).assign(w=0.0)], ignore_index=True)
    with pytest.warns(qt.QregWarning, match="Aliased"):
        other = fitted(padded, options, [0.8, 0.5, 0.3], "y ~ x + I(2 * x)")
    assert other.bse.iloc[2].isna().all()
    np.testing.assert_allclose(other.bse[[0.3, 0.8]][:2], fitted(data, options).bse, rtol=1e-6)


@every_method
def test_blocks_and_threads_change_nothing(options, monkeypatch):
    data = fanned(12_000)
    monkeypatch.setenv("QREG_NUM_THREADS", "1")
    whole = fitted(data, options).cov_params()
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 30_000)
    alone = fitted(data, options).cov_params()
    monkeypatch.setenv("QREG_NUM_THREADS", "2")
    np.testing.assert_array_equal(fitted(data, options).cov_params(), alone)
    np.testing.assert_allclose(alone, whole, rtol=1e-8)


@every_method
def test_errors_survive_saving_pickling_and_refitting(options, tmp_path):
    data = fanned(200)
    fit = fitted(data, options)
    expected = fit.cov_params()
    np.testing.assert_allclose(np.diag(expected), fit.tidy().std_error ** 2)
    fit.save(tmp_path / "fit.qreg")
    for copy in (qt.load(tmp_path / "fit.qreg"), pickle.loads(pickle.dumps(fit)), fit.refit(data)):
        np.testing.assert_allclose(copy.cov_params(), expected)


def test_groups_make_the_default_clustered_and_copies_of_rows_add_nothing():
    data = fanned(2000).assign(cluster=np.arange(2000))
    copies = qt.quantreg("y ~ x", pd.concat([data] * 4), groups="cluster").fit()
    assert (copies.cov_type, copies.n_clusters) == ("cluster", 2000)
    np.testing.assert_allclose(copies.bse, qt.quantreg("y ~ x", data).fit().bse, rtol=0.15)


@pytest.mark.parametrize("options", CLUSTERED, ids=name_of)
def test_a_coefficient_that_rests_on_one_cluster_is_named(options):
    data = fanned(200).assign(treated=lambda frame: 1.0 * (frame.cluster == 0))
    with pytest.warns(qt.QregWarning, match="of 'treated' rest in effect on fewer than three"):
        fitted(data, options, 0.5, "y ~ x + treated").tidy()


def awkward_data():
    rng, data = np.random.default_rng(4), fanned(200)
    return {
        "extreme level": (data, "y ~ x", 0.01),
        "mostly zeros": (data.assign(y=rng.poisson(0.15, 200)), "y ~ x", 0.5),
        "counts": (data.assign(y=rng.poisson(2, 200)), "y ~ x", 0.5),
        "tied group": (data.assign(y=data.y * (data.x > 1)), "y ~ I(x > 1)", 0.5),
        "lone row": (data.assign(lone=np.arange(200) == 0), "y ~ x + lone", 0.5),
        "five rows": (data[:5].assign(cluster=range(5)), "y ~ x", 0.5),
    }


@pytest.mark.parametrize("case", awkward_data())
def test_the_default_gives_usable_errors_on_awkward_data(case):
    data, formula, q = awkward_data()[case]
    errors = qt.quantreg(formula, data).fit(q).bse
    assert errors.between(0.01, 20).all()


@every_method
def test_no_error_is_a_silent_nan_or_zero(options, recwarn):
    warnings.simplefilter("always")
    for case, (data, formula, q) in awkward_data().items():
        recwarn.clear()
        variances = np.diag(fitted(data, options, q, formula, None).cov_params())
        assert (variances > 1e-6).all() or recwarn.pop(qt.QregWarning), case
        assert not (variances == 0).any(), case


@pytest.mark.parametrize(
    ("y", "rows", "q", "message"),
    [
        ("3 + 0 * x", 50, 0.5, "fits at all levels around it coincide"),
        ("0.1 * x + 0.3", 50, 0.5, "fits at all levels around it coincide"),
        ("y", 2, 0.5, "no more rows than coefficients"),
        ("y", 200, 0.001, "only the edge of the data"),
    ],
)
def test_the_warning_and_the_summary_say_why(y, rows, q, message):
    data = fanned(rows)
    fit = qt.quantreg("y ~ x", data.assign(y=data.eval(y))).fit(q)
    with pytest.warns(qt.QregWarning, match=message):
        assert message in " ".join(str(fit.summary()).split())


def test_a_level_without_errors_does_not_block_tests_at_the_others():
    data = fanned(300).assign(y=lambda frame: (frame.y - frame.x).clip(lower=0))
    model = qt.quantreg("y ~ x", data)
    fit = model.fit([0.1, 0.9], cov_type="nid")
    with pytest.warns(qt.QregWarning, match="no standard errors at q=0.1"):
        found = fit.t_test("x[0.9] = 0")
    assert found.sd.item() == pytest.approx(model.fit(0.9, cov_type="nid").bse["x"])
    with pytest.raises(qt.EstimationError, match=r"x\[0.1\] has no standard error"):
        fit.wald_test("x[0.1] = x[0.9]")
    with pytest.raises(qt.EstimationError, match=r"no standard errors at q=0\.1"):
        fit.test_equal_slopes()


def test_a_rank_limit_lies_in_the_step_where_a_linear_program_puts_it(engel):
    """The score is the slope of the profiled loss. Engel's duplicated rows lie on this fit."""
    q, n = 0.02, len(engel)
    fit = qt.quantreg("foodexp ~ income", engel).fit(q)
    exog = np.c_[np.ones(n), engel.income]
    critical = stats.t.ppf(0.95, n - 2) * np.sqrt(q * (1 - q) / np.linalg.inv(exog.T @ exog)[0, 0])

    def loss(intercept):
        dual = optimize.linprog(
            intercept - engel.foodexp, A_eq=[engel.income], b_eq=[0], bounds=(q - 1, q)
        )
        return -dual.fun

    lower = fit.conf_int(0.1, method="rank").iloc[0, 0]
    inside, outside = ((loss(a - 0.01) - loss(a)) / 0.01 for a in (lower, lower - 0.5))
    assert inside < critical < outside


def test_rank_limits_among_tied_optima_ignore_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    for _ in range(25):
        exog = np.c_[np.ones(100), rng.normal(size=100)]
        endog = exog[:, 1] + rng.normal(size=100)
        forward, backward = (
            qt.QuantReg(endog[::step], exog[::step]).fit(0.3).conf_int(0.1, method="rank")
            for step in (1, -1)
        )
        np.testing.assert_allclose(forward, backward, rtol=1e-9)


def test_rank_intervals_cover_when_the_rows_below_are_a_whole_number():
    rng, covered = np.random.default_rng(1), []
    for _ in range(600):
        exog = np.c_[np.ones(20), rng.normal(size=20)]
        limits = qt.QuantReg(rng.normal(size=20), exog).fit(0.5).conf_int(0.1, method="rank")
        covered.append(limits.iloc[1, 0] < 0 < limits.iloc[1, 1])
    assert 0.87 < np.mean(covered) < 0.95


def test_rank_intervals_are_unbounded_on_few_rows_and_warn_of_ties():
    data = fanned(300)
    assert np.isinf(qt.quantreg("y ~ x", data[:4]).fit().conf_int(method="rank")).all(axis=None)
    with pytest.warns(qt.QregWarning, match="single point"):
        qt.quantreg("y ~ x", data.assign(y=1.0 * (data.w > 2.8))).fit().conf_int(method="rank")


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (None, {"cov_type": "cluster"}, "Give groups="),
        (None, {"cov_type": "boot", "boot_method": "cluster"}, "Give groups="),
        (None, {"cov_type": "robust"}, "must be one of 'adaptive'"),
        (None, {"cov_type": "rank"}, "use conf_int"),
        (None, {"n_boot": 100}, "only with cov_type"),
        (None, {"cov_type": "boot", "n_boot": 1}, "at least 2"),
        (None, {"cov_type": "boot", "n_boot": 10**9}, "at most 1,000,000"),
        (None, {"cov_type": "boot", "rng": -1}, "rng must be"),
        (None, {"vcov": "robust"}, "with cov_type="),
        ("cluster", {"cov_type": "boot", "boot_method": "wild"}, "cannot allow for groups"),
        (np.zeros(50), {}, "at least two groups"),
    ],
)
def test_a_bad_choice_of_covariance_is_refused_at_the_fit(groups, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.quantreg("y ~ x", fanned(50), groups=groups).fit(**options)


def test_default_covers_where_the_fits_of_a_wrong_model_pinch_together():
    def draw(rng, n):
        x = rng.lognormal(sigma=0.5, size=n)
        return qt.QuantReg((1 + 0.2 * rng.normal(size=n)) / x, np.c_[np.ones(n), x])

    rng, levels = np.random.default_rng(0), [0.5, 0.9]
    truth = draw(rng, 400_000).fit(levels).params.iloc[1]
    fits = [draw(rng, 400).fit(levels) for _ in range(200)]
    hits = [abs(fit.params.iloc[1] - truth) < 1.96 * fit.bse.iloc[1] for fit in fits]
    assert np.mean(hits, axis=0).min() > 0.87


def test_default_errors_count_remote_rows_that_a_wrong_model_misses():
    """The remote rows all lie below a line through a logarithm, whatever the level.

    The truth is the sandwich of Angrist, Chernozhukov and Fernández-Val, with known densities.
    """
    rng, n, levels = np.random.default_rng(1), 1500, np.array([0.1, 0.9])

    def draw(size):
        x = rng.lognormal(size=size)
        return np.log1p(x) + 0.2 * rng.normal(size=size), np.c_[np.ones(size), x]

    y, exog = draw(400_000)
    errors = np.median([qt.QuantReg(*draw(n)).fit(levels).bse.iloc[1] for _ in range(60)], axis=0)
    for q, error in zip(levels, errors, strict=True):
        line = qt.QuantReg(y, exog).fit(q).fittedvalues.to_numpy()
        bread = np.linalg.inv(exog.T * stats.norm.pdf(line, np.log1p(exog[:, 1]), 0.2) @ exog)
        truth = bread @ (exog.T * (q - (y < line)) ** 2 @ exog) @ bread * len(y) / n
        assert error == pytest.approx(np.sqrt(truth[1, 1]), rel=0.2)


def test_summary_notes_a_formula_that_misses_a_pattern():
    data = fanned(600).assign(bent=lambda d: d.y + 8 * (d.x - 1) ** 2, count=lambda d: d.y // 3)

    def noted(formula, **roles):
        fit = qt.quantreg(formula, data, **roles).fit([0.02, 0.5, 0.9])
        return "misses a pattern" in str(fit.summary())

    assert noted("bent ~ x")
    assert noted("bent ~ x", groups="cluster", weights="w")
    assert not any(map(noted, ["y ~ x", "bent ~ s(x)", "bent ~ 1", "count ~ I(x > 1)"]))


def test_a_joint_test_of_many_slopes_keeps_its_size():
    rng, slopes, rejections = np.random.default_rng(6), np.eye(31)[1:], []
    for _ in range(60):
        model = qt.QuantReg(rng.normal(size=300), np.c_[np.ones(300), rng.normal(size=(300, 30))])
        rejections += [model.fit(q).wald_test(slopes).pvalue < 0.05 for q in (0.5, 0.9)]
    assert np.mean(rejections) < 0.08


def test_a_category_with_no_row_beyond_the_fit_keeps_its_error():
    """The fit passes through the lowest of nine rows, whose spread is that of a normal minimum."""
    rng, exog = np.random.default_rng(7), np.c_[np.ones(500), np.arange(500) < 9]
    errors = [qt.QuantReg(rng.normal(size=500), exog).fit(0.1).bse.iloc[1] for _ in range(100)]
    assert np.median(errors) > 0.95 * rng.normal(size=(10_000, 9)).min(axis=1).std()


def rated(n, seed):
    """Ratings in three groups. The medians, 3, 4 and 2, are each close to the next rating."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n, p=[0.6, 0.35, 0.05])
    y = np.round(rng.normal(np.array([3.2, 3.55, 2.4])[group]))
    return pd.DataFrame({"y": y, "group": list(np.array(list("abc"))[group])})


@pytest.mark.parametrize("groups", [None, np.arange(600) // 5], ids=["rows", "clusters"])
def test_default_intervals_cover_where_tied_responses_make_the_fit_jump(groups):
    fits = (qt.quantreg("y ~ group", rated(600, seed), groups=groups).fit() for seed in range(100))
    hits = [
        (low <= [3, 1, -1]) & (high >= [3, 1, -1])
        for low, high in (fit.conf_int().to_numpy().T for fit in fits)
    ]
    assert np.mean(hits, axis=0).min() >= 0.93


def test_default_intervals_cover_the_slope_of_small_counts():
    """The truth is the fit to the Poisson probabilities themselves, by a linear program."""
    x, y = (grid.ravel() for grid in np.mgrid[:4, :25])
    chances, rng = stats.poisson.pmf(y, 0.6 + 1.15 * x), np.random.default_rng(8)
    for q in (0.5, 0.9):
        bounds = np.outer(chances, [q - 1, q])
        dual = optimize.linprog(-y, A_eq=[np.ones(100), x], b_eq=[0, 0], bounds=bounds)
        slope, hits = -dual.eqlin.marginals[1], []
        for column in rng.integers(4, size=(100, 500)):
            model = qt.QuantReg(rng.poisson(0.6 + 1.15 * column), np.c_[np.ones(500), column])
            low, high = model.fit(q).conf_int().iloc[1]
            hits.append(low <= slope <= high)
        assert np.mean(hits) >= 0.9


def test_ties_widen_errors_only_by_a_step_that_is_near():
    """Rounding to 0.1, which is about one standard error, less than doubles the errors."""
    ratios = []
    for seed in range(20):
        data = fanned(2000, seed).assign(x=lambda frame: frame.x.round())
        exact, rounded = (qt.quantreg("y ~ x", d).fit([0.5, 0.9]) for d in (data, data.round(1)))
        ratios.append(rounded.bse / exact.bse)
    assert np.median(ratios, axis=0).max() < 2
    assert qt.quantreg("y ~ group", rated(200_000, 0)).fit().bse.max() < 0.1


def test_errors_among_ties_ignore_units_shifts_and_the_order_of_rows():
    data = fanned(601).assign(x=lambda frame: (2 * frame.x).round(), y=lambda frame: frame.y // 2)
    moved = data.assign(x=(data.x + 2000) * 1e4, y=data.y * 1e-6, w=data.w * 1e5)[::-1]
    fit = fitted(data, {})
    np.testing.assert_allclose(fitted(moved, {}).bse.loc["x"], fit.bse.loc["x"] * 1e-10, rtol=1e-6)
    np.testing.assert_allclose(np.diag(fit.cov_params()), fit.tidy().std_error ** 2)
