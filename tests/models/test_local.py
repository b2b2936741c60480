import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.neighbors import NearestNeighbors

import qreg_toolkit as qt
from tests.support.contract import check_contract

LEVELS = [0.0625, 0.5, 0.875]
METHODS = {
    "sliding": {},
    "tapered": {"kernel": "tricube"},
    "linear": {"degree": 1},
    "gaussian": {"family": "gaussian"},
    "gamma": {"family": "gamma", "degree": 1},
}
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def simulate(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.random(n), 1000 * rng.normal(size=n)
    y = np.exp(np.sin(5 * x) + 0.3 * rng.normal(size=n))
    return pd.DataFrame({"x": x, "z": z, "g": rng.choice(list("abc"), n), "y": y})


DATA, NEW = simulate(400), simulate(12, seed=1)


@pytest.mark.parametrize("predictors", [["x"], ["x", "z"]])
def test_neighbours_match_scikit_learn_on_standardised_predictors(predictors):
    scale = DATA[predictors].std()
    search = NearestNeighbors(n_neighbors=33).fit(DATA[predictors] / scale)
    near = DATA.y.to_numpy()[search.kneighbors(NEW[predictors] / scale, return_distance=False)]
    res = qt.local("y ~ " + "+".join(predictors), DATA, k=33).fit()
    expected = np.quantile(near, LEVELS, axis=1, method="inverted_cdf").T
    assert_array_equal(res.predict_quantiles(NEW, LEVELS), expected)
    assert_allclose(res.predict(NEW), near.mean(axis=1))
    law = res.get_distribution(NEW)
    assert_allclose(law.cdf(NEW.y), (near <= NEW[["y"]].to_numpy()).mean(axis=1))
    assert_allclose(law.var(), near.var(axis=1))


@pytest.mark.parametrize(
    ("kernel", "weight"),
    [
        ("uniform", lambda u: 1.0 * (u <= 1)),
        ("triangular", lambda u: np.maximum(1 - u, 0)),
        ("epanechnikov", lambda u: np.maximum(1 - u**2, 0)),
        ("tricube", lambda u: np.maximum(1 - u**3, 0) ** 3),
        ("gaussian", stats.norm.pdf),
    ],
)
def test_a_bandwidth_gives_nadaraya_watson_weights(kernel, weight):
    weights = weight(np.abs(NEW[["x"]].to_numpy() - DATA.x.to_numpy()) / 0.1)
    weights /= weights.sum(axis=1, keepdims=True)
    res = qt.local("y ~ x", DATA, bandwidth=0.1, kernel=kernel).fit()
    assert_allclose(res.predict(NEW), weights @ DATA.y, atol=1e-7)
    assert_allclose(res.get_distribution(NEW).cdf(1.0), weights @ (DATA.y <= 1), atol=1e-7)


def test_bandwidths_for_several_predictors():
    by_name = {"x": 0.8 * DATA.x.std(ddof=0), "z": 0.8 * DATA.z.std(ddof=0)}
    away = np.hypot(*((DATA[name] - NEW[name][0]) / width for name, width in by_name.items()))
    for bandwidth in 0.8, by_name:
        res = qt.local("y ~ x + z", DATA, bandwidth=bandwidth).fit()
        assert res.predict(NEW[:1])[0] == pytest.approx(DATA.y[away <= 1].mean())


def test_degree_one_solves_the_weighted_linear_program():
    res = qt.local("y ~ x", DATA, bandwidth=0.15, kernel="epanechnikov", degree=1).fit()
    answers = res.predict_quantiles(NEW[:3], [0.8, 0.3])
    for (row, q), answer in answers.stack().items():
        gap = DATA.x - NEW.x[row]
        near = np.abs(gap) < 0.15
        weights, design = 1 - (gap[near] / 0.15) ** 2, np.c_[np.ones(near.sum()), gap[near]]
        bounds = np.c_[(q - 1) * weights, q * weights]
        dual = optimize.linprog(-DATA.y[near], A_eq=design.T, b_eq=[0, 0], bounds=bounds)
        assert answer == pytest.approx(-dual.eqlin.marginals[0], rel=1e-8)
    assert_allclose(res.get_distribution(NEW[:3]).quantile([0.8, 0.3]), answers)


def test_degree_one_returns_tied_counts_exactly():
    counts = DATA.assign(y=np.random.default_rng(0).choice([1, 2, 2, 2, 2, 3], 400))
    assert_array_equal(qt.local("y ~ x", counts, k=80, degree=1).fit().predict_quantiles(q=0.5), 2)


def draw(family, mean, rng):
    return {
        "gaussian": lambda: rng.normal(mean),
        "poisson": lambda: rng.poisson(5 * mean),
        "binomial": lambda: rng.binomial(1, mean),
        "negative_binomial": lambda: rng.poisson(5 * rng.gamma(2, mean)),
        "gamma": lambda: rng.gamma(3, mean),
        "inverse_gaussian": lambda: rng.wald(mean, 2),
        "beta": lambda: rng.beta(8 * mean, 8 - 8 * mean),
        "tweedie": lambda: rng.gamma(rng.poisson(3 * mean), 1.0),
    }[family]()


FAMILIES = [
    "gaussian",
    "poisson",
    "binomial",
    "negative_binomial",
    "gamma",
    "inverse_gaussian",
    "beta",
]


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_local_likelihood_is_the_glm_of_the_window(family, degree):
    data = DATA.assign(y=draw(family, 0.3 + 0.4 * DATA.x, np.random.default_rng(2)))
    law = (
        qt.local("y ~ x", data, bandwidth=0.2, family=family, degree=degree)
        .fit()
        .get_distribution(NEW)
    )
    for row in range(2):
        window = data[np.abs(data.x - NEW.x[row]) <= 0.2]
        fit = qt.glm("y ~ x" if degree else "y ~ 1", window, family).fit()
        expected = fit.get_distribution(NEW[row : row + 1])
        assert_allclose(law[row].mean(), expected.mean(), rtol=1e-6)
        assert_allclose(law[row].var(), expected.var(), rtol=1e-5)


def test_local_likelihood_weights_each_row_by_the_kernel():
    res = qt.local("y ~ x", DATA, bandwidth=0.1, kernel="gaussian", family="gamma", degree=1).fit()
    gap = DATA.x.to_numpy() - 0.4

    def loss(p):
        scale = np.exp(p[0] + p[1] * gap - p[2])
        return -stats.norm.pdf(gap / 0.1) @ stats.gamma.logpdf(DATA.y, np.exp(p[2]), scale=scale)

    best = optimize.minimize(loss, [1, 0, 2]).x
    assert_allclose(res.predict_parameters({"x": [0.4]}), np.exp([[best[0], -best[2]]]), rtol=1e-4)


def test_tweedie_power_is_found():
    data = simulate(3000)
    data["y"] = draw("tweedie", 0.3 + 0.4 * data.x, np.random.default_rng(3))
    res = qt.local("y ~ x", data, k=300, family="tweedie").fit()
    assert res.estimates["power"] == 1.5
    assert res.get_distribution({"x": [0.5]}).cdf(0) == pytest.approx(np.exp(-1.5), abs=0.06)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("k", [1, 2, 6])
@pytest.mark.parametrize("family", [*FAMILIES, "tweedie"])
def test_tiny_neighbourhoods_give_finite_quantiles(family, k, degree):
    data = DATA[:60].assign(y=draw(family, 0.05 + 0.5 * DATA.x[:60], np.random.default_rng(4)))
    res = qt.local("y ~ x", data, k=k, family=family, degree=degree).fit()
    assert np.isfinite(res.predict_quantiles(NEW)).all(axis=None)


def test_separated_windows_fall_back_on_their_share():
    data = pd.DataFrame({"x": np.arange(20.0), "y": ["no"] * 10 + ["yes"] * 10})
    res = qt.local("y ~ x", data, k=5, family="binomial", degree=1).fit()
    assert_allclose(res.predict({"x": [2, 9, 17]}), [0, 0.4, 1])


@each_method
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_ties_make_no_answer_depend_on_row_order_or_units(formula, method):
    data, new = (frame.round({"x": 1, "z": -3}) for frame in (DATA, NEW))
    expected = qt.local(formula, data, k=50, **method).fit().predict_quantiles(new)
    shuffled = data.sample(frac=1, random_state=0)
    shuffled, new = (frame.assign(x=frame.x * 3e-7 + 1e-5) for frame in (shuffled, new))
    assert_allclose(
        qt.local(formula, shuffled, k=50, **method).fit().predict_quantiles(new), expected
    )


@each_method
def test_an_empty_window_is_nan_with_a_warning(method):
    res = qt.local("y ~ x", DATA, bandwidth=0.05, **method).fit()
    for x, known in ([0.5, 9, np.nan], [True, False, False]), ([9.0], [False]):
        for ask in res.predict, res.predict_interval, lambda d: res.get_distribution(d).cdf(1.0):
            with pytest.warns(qt.QregWarning, match="window is empty for 1 of"):
                answer = pd.DataFrame(ask({"x": x}))
            assert answer.notna().all(axis=1).tolist() == known
    assert len(res.get_distribution(NEW[:0]).mean()) == 0


def test_a_row_on_the_rim_of_a_taper_is_no_neighbour():
    data = pd.DataFrame({"x": [0.1, 0.5, 0.9], "y": [1.0, 2.0, 4.0]})
    assert qt.local("y ~ x", data, bandwidth=0.2).fit().predict({"x": [0.3]})[0] == 1.5
    assert qt.local("y ~ x", data, k=2, kernel="tricube").fit().predict({"x": [0.3]})[0] == 1.5
    with pytest.warns(qt.QregWarning, match="empty"):
        law = (
            qt.local("y ~ x", data, bandwidth=0.2, kernel="tricube")
            .fit()
            .get_distribution({"x": [0.3]})
        )
    assert np.isnan(law.mean()).all()


@each_method
def test_neighbours_share_their_category(method):
    res = qt.local("y ~ x * g", DATA, k=30, **method).fit()
    alone = qt.local("y ~ x", DATA[DATA.g == "b"], k=30, **method).fit()
    assert_allclose(res.predict_quantiles(NEW.assign(g="b")), alone.predict_quantiles(NEW))
    assert "Matched exactly" in str(res.summary())


def test_categories_alone_give_each_group_its_own_distribution():
    assert_allclose(qt.local("y ~ g", DATA).fit().predict(), DATA.groupby("g").y.transform("mean"))


def test_thin_categories_add_to_the_distance():
    data = DATA.assign(site=np.arange(400) % 100)
    res = qt.local("y ~ x + C(site)", data, k=12).fit()
    away = ((data.x - 0.5) / data.x.std(ddof=0)) ** 2 + 2 * (data.site != 7)
    expected = data.y[away.nsmallest(12).index].mean()
    assert res.predict({"x": [0.5], "site": [7]})[0] == pytest.approx(expected)


@pytest.mark.parametrize("method", [{}, {"degree": 1}, {"family": "gamma"}])
def test_a_weight_of_two_is_a_repeated_row(method):
    data = DATA.assign(w=np.arange(400) % 3)
    weighted = qt.local("y ~ x", data, bandwidth=0.1, weights="w", **method).fit()
    repeated = qt.local("y ~ x", data.loc[data.index.repeat(data.w)], bandwidth=0.1, **method).fit()
    assert_allclose(weighted.predict_quantiles(NEW), repeated.predict_quantiles(NEW))


@pytest.mark.parametrize("method", [{}, {"kernel": "tricube"}, {"degree": 1}])
def test_cross_validation_is_leave_one_out(method):
    data, levels = DATA[:40], np.arange(0.05, 1, 0.1)
    res = qt.local("y ~ x", data, **method).fit()
    fits = (qt.local("y ~ x", data.drop(i), k=res.k, **method).fit() for i in range(40))
    held_out = pd.concat(
        fit.predict_quantiles(data[i : i + 1], levels) for i, fit in enumerate(fits)
    )
    misses = data[["y"]].to_numpy() - held_out.to_numpy()
    assert res.cv_scores()["loss"][res.k] == pytest.approx(
        np.mean(misses * (levels - (misses < 0)))
    )
    assert res.k == res.cv_scores()["loss"].idxmin()
    assert "cross-validation" in str(res.summary())


def test_every_k_is_scored_leaving_one_out_among_tied_rows():
    rng, levels = np.random.default_rng(0), np.arange(1, 20, 2) / 20
    x, y = np.repeat([0, 1, 3, 7, 15], [1, 6, 8, 20, 45]), rng.normal(size=80)
    scores = qt.local("y ~ x", pd.DataFrame({"x": x, "y": y})).fit().cv_scores()["loss"]
    away = np.abs(x[:, None] - x) + np.diag(np.full(80, np.inf))
    for k, loss in scores.items():
        near = away <= np.sort(away)[:, [min(k, 79) - 1]]
        ranks = [np.ceil(np.round(levels * row.sum(), 9)).astype(int) - 1 for row in near]
        misses = y[:, None] - [np.sort(y[row])[j] for row, j in zip(near, ranks, strict=True)]
        assert loss == pytest.approx(np.mean(misses * (levels - (misses < 0))))


def test_few_rows_give_bands_that_cover_unless_the_curve_needs_fewer_neighbours():
    rng, shares = np.random.default_rng(0), []
    for _ in range(40):
        x = rng.random(1050)
        data = pd.DataFrame({"x": x, "y": x + rng.normal(size=1050)})
        res = qt.local("y ~ x", data[:50]).fit()
        shares.append(data.y[50:].between(*res.predict_interval(data[50:]).to_numpy().T).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.02)
    assert res.cv_scores().index.tolist() == [5, 7, 10, 14, 19, 39, 50]
    assert qt.local("y ~ x", data[:50].assign(y=lambda d: d.y + 50 * d.x)).fit().k < 19


def test_the_chosen_k_is_calibrated_and_follows_the_signal_not_the_order():
    data, test = simulate(3000), simulate(4000, seed=5)
    res = qt.local("y ~ x", data, kernel="triangular").fit()
    assert test.y.between(*res.predict_interval(test).to_numpy().T).mean() == pytest.approx(
        0.9, abs=0.02
    )
    assert_allclose(res.refit(data[::-1]).cv_scores()["loss"], res.cv_scores()["loss"])
    assert qt.local("y ~ z", data).fit().k > 3 * qt.local("y ~ x", data).fit().k


@pytest.mark.parametrize("formula", ["log(y) ~ x", "log(y) ~ x + z"])
def test_back_transform_averages_on_the_original_scale(formula):
    direct = qt.local(formula.replace("log(y)", "y"), DATA, k=25).fit()
    undone = qt.local(formula, DATA, k=25).fit().back_transform()
    assert_allclose(undone.predict(NEW), direct.predict(NEW))


@each_method
def test_results_survive_copying_and_saving(method, tmp_path):
    data = DATA[:80].copy()
    res = qt.local("y ~ log(x) + g", data, **method).fit()
    expected = res.predict_quantiles(NEW)
    data[["x", "y"]] = 1.0
    res.save(tmp_path / "fit.qreg")
    for copy in res, pickle.loads(pickle.dumps(res)), qt.load(tmp_path / "fit.qreg"):
        assert_array_equal(copy.predict_quantiles(NEW), expected)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"k": 5, "bandwidth": 1}, "not both"),
        ("y ~ x", {"k": 0.3}, "k must be a whole number"),
        ("y ~ x", {"k": 401}, "only 400 usable rows"),
        ("y ~ x", {"bandwidth": 0}, "bandwidth must be a positive number"),
        ("y ~ x + z", {"bandwidth": {"x": 1}}, "needs a value for 'z'"),
        ("y ~ x", {"bandwidth": {"X": 1}}, "Did you mean 'x'"),
        ("y ~ x", {"degree": 2}, "degree must be 0 or 1"),
        ("y ~ x", {"kernel": "gauss"}, "Did you mean 'gaussian'"),
        ("y ~ x", {"family": "poisson"}, "needs whole numbers"),
        ("z ~ x", {"family": "gamma"}, "needs values above 0"),
        ("y ~ 1", {}, "needs a predictor"),
        ("y ~ bs(x, df=4)", {}, "Name the variable alone"),
        ("y ~ x + offset(z)", {}, "cannot take offset"),
    ],
)
def test_bad_input_is_refused(formula, options, message):
    with pytest.raises(qt.InputError, match=message):
        qt.local(formula, DATA, **options)


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_repeated_queries_each_get_their_own_argument(decimals):
    data = DATA.assign(x=DATA.x.round(decimals), z=np.sign(DATA.z))
    law = qt.local("y ~ x + z", data, k=1).fit().get_distribution()
    ranks = data.groupby(["x", "z"]).y.rank(pct=True)
    assert_allclose(law.cdf(np.array([data.y, 0 * data.y])), [ranks, 0 * ranks])


@each_method
def test_distributions_keep_the_contract(method):
    check_contract(qt.local("y ~ x", DATA, k=60, **method).fit().get_distribution(NEW), rows=3)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_wide_windows_take_little_memory_on_any_number_of_threads(formula, monkeypatch):
    data = simulate(4000)
    qt.local(formula, DATA, k=5).fit().get_distribution().crps(DATA.y)
    law, scores = qt.local(formula, data, k=2000).fit().get_distribution(), []
    for threads in "1", "2":
        monkeypatch.setenv("QREG_NUM_THREADS", threads)
        tracemalloc.start()
        scores.append(law.crps(data.y))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 4000 * 2000 * 8 / 3
    assert_array_equal(*scores)


@pytest.mark.parametrize(("k", "degree", "narrow"), [(10, 0, True), (20, 1, True), (80, 1, False)])
def test_summary_says_when_few_neighbours_make_bands_narrow(k, degree, narrow):
    rng = np.random.default_rng(0)
    old, new = (pd.DataFrame({"x": rng.random(3000), "y": rng.random(3000)}) for _ in range(2))
    fit = qt.local("y ~ x", old, k=k, degree=degree).fit()
    band = fit.predict_interval(new)
    assert (new.y.between(band.lower, band.upper).mean() < 0.85) == narrow
    assert ("conformalize" in str(fit.summary())) == narrow
