"""Coverage of quantile regression intervals, and the size of its tests, by simulation.

Run ``python -m benchmarks.study_coverage [REPLICATIONS]``. An interval that a method cannot give
counts as a miss, and a test that it cannot make as a rejection.
"""

import functools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import qreg_toolkit as qt

DATA = Path(__file__).parents[1] / "data"
LEVELS = [0.5, 0.9]
SIZES = (200, 1000)
METHODS = ("adaptive", "nid", "ker")
Array = np.ndarray

# Each is x, and (a, b, the law of e) in y = 1 + x + (a + b·x)·e.
DESIGNS: dict[str, tuple[Callable[..., Array], float, float, Any]] = {
    "constant variance": (lambda rng, n: rng.normal(size=n), 1, 0, stats.norm()),
    "two groups": (lambda rng, n: 1.0 * (np.arange(n) < n // 5), 1, 4, stats.norm()),
    "lognormal x": (lambda rng, n: rng.lognormal(size=n), 0.1, 1, stats.norm()),
    "t₃ noise": (lambda rng, n: rng.uniform(0, 2, n), 1, 1, stats.t(3)),
}


def with_constant(x: Array) -> Array:
    return np.c_[np.ones(len(x)), x]


def covers(fit: Any, slopes: Array, **options: Any) -> Array:
    """Say at each level whether the interval for the first slope holds the truth."""
    limits = fit.conf_int(**options).to_numpy().reshape(len(fit.levels), -1, 2)[:, 1]
    return (limits[:, 0] <= slopes) & (slopes <= limits[:, 1])


def rejects(fit: Any) -> bool:
    try:
        return fit.test_equal_slopes().pvalue < 0.05
    except qt.EstimationError:
        return True


def independent_rows(replications: int) -> Iterator[list[Any]]:
    misses = []
    for seed, (name, n) in enumerate(product(DESIGNS, SIZES)):
        rng, (predictor, a, b, law) = np.random.default_rng([2027, seed]), DESIGNS[name]
        slopes, hits = 1 + b * law.ppf(LEVELS), []
        for _ in range(replications):
            x = predictor(rng, n)
            model = qt.QuantReg(1 + x + (a + b * x) * law.rvs(n, rng), with_constant(x))
            hits.append([covers(model.fit(LEVELS, cov_type=c), slopes) for c in METHODS])
        for q, shares in zip(LEVELS, 100 * np.mean(hits, axis=0).T, strict=True):
            misses.append(np.abs(shares - 95))
            yield [name, n, str(q), *shares]
    yield ["mean distance from 95", "", "", *(f"{miss:.2f}" for miss in np.mean(misses, axis=0))]


def parabola(rng: np.random.Generator, n: int) -> tuple[Any, Array]:
    """The best line has slope 0 by symmetry."""
    x = rng.uniform(-2, 2, n)
    return qt.QuantReg(x * x + rng.normal(size=n), with_constant(x)), np.zeros(2)


def weighted(rng: np.random.Generator, n: int) -> tuple[Any, Array]:
    x, weights = rng.uniform(0, 2, n), rng.lognormal(size=n)
    model = qt.QuantReg((1 + x) * rng.normal(size=n), with_constant(x), weights=weights)
    return model, stats.norm.ppf(LEVELS)


def rare_category(rng: np.random.Generator, n: int) -> tuple[Any, Array]:
    return qt.QuantReg(rng.normal(size=n), with_constant(np.arange(n) < 6)), np.zeros(2)


def many_slopes(rng: np.random.Generator, n: int) -> tuple[Any, Array]:
    x = rng.uniform(0, 2, (n, 10))
    return qt.QuantReg((1 + x[:, 0]) * rng.normal(size=n), with_constant(x)), stats.norm.ppf(LEVELS)


@functools.cache
def nations(first: str, second: str) -> tuple[Array, Array, Array]:
    """Return gapminder as a population with unit normal noise, and its first slopes."""
    data = pd.read_csv(DATA / "gapminder.csv")
    exog = with_constant(np.c_[np.log(data[[first, second]]), data["year"] - 1980])
    endog, noise = data["lifeExp"].to_numpy(), stats.norm.ppf(np.arange(0.005, 1, 0.01))
    whole = qt.QuantReg(np.add.outer(endog, noise).ravel(), exog.repeat(len(noise), axis=0))
    return exog, endog, whole.fit(LEVELS).params.to_numpy()[1]


def sampled(columns: Sequence[Any], rng: np.random.Generator, n: int) -> tuple[Any, Array]:
    exog, endog, slopes = nations(*columns)
    rows = rng.integers(len(endog), size=n)
    return qt.QuantReg(endog[rows] + rng.normal(size=n), exog[rows]), slopes


def harder_designs(replications: int) -> Iterator[list[Any]]:
    designs: dict[str, Callable[..., Any]] = {
        "a line fitted to a parabola": parabola,
        "lognormal weights": weighted,
        "a category of six rows": rare_category,
        "ten slopes": many_slopes,
        "gapminder, log(pop)": functools.partial(sampled, ["pop", "gdpPercap"]),
        "gapminder, log(gdpPercap)": functools.partial(sampled, ["gdpPercap", "pop"]),
    }
    for seed, (name, design) in enumerate(designs.items()):
        rng, hits = np.random.default_rng([2028, seed]), []
        for _ in range(replications):
            model, slopes = design(rng, 300)
            hits.append([covers(model.fit(LEVELS, cov_type=c), slopes) for c in METHODS[:2]])
        for q, shares in zip(LEVELS, 100 * np.mean(hits, axis=0).T, strict=True):
            yield [name, str(q), *shares]


def resampled(name: str, response: str, predictors: list[str], noise: float) -> Callable[..., Any]:
    """Treat a data set as a population, with normal noise in its response."""
    data = pd.read_csv(DATA / f"{name}.csv")
    endog, exog = data[response].to_numpy(), with_constant(data[predictors])

    def draw(rng: np.random.Generator, n: int) -> Any:
        rows = rng.integers(len(endog), size=n)
        return qt.QuantReg(endog[rows] + noise * rng.normal(size=n), exog[rows])

    return draw


def saturating(rng: np.random.Generator, n: int) -> Any:
    x = rng.pareto(3, n)
    return qt.QuantReg(x / (0.5 + x) + 0.1 * rng.normal(size=n), with_constant(x))


def logarithmic(rng: np.random.Generator, n: int) -> Any:
    x = rng.lognormal(0, 1.2, n)
    return qt.QuantReg(np.log1p(x) + 0.2 * rng.standard_t(4, n), with_constant(x))


def wrong_lines(replications: int) -> Iterator[list[Any]]:
    """A line through a curve, on skewed predictors. The truth is the fit to two million rows."""
    raw = resampled("gapminder", "lifeExp", ["gdpPercap", "pop"], 1)
    designs = [
        ("x / (0.5 + x), Pareto x", saturating, 500),
        ("log(1 + x), lognormal x", logarithmic, 1000),
        ("gapminder, raw gdpPercap", raw, 300),
        ("gapminder, raw gdpPercap", raw, 1700),
        ("Engel", resampled("engel", "foodexp", ["income"], 20), 235),
    ]
    levels = [0.1, *LEVELS]
    methods: list[dict[str, Any]] = [{"cov_type": name} for name in METHODS]
    methods.append({"cov_type": "boot", "n_boot": 100})
    for seed, (name, design, n) in enumerate(designs):
        rng = np.random.default_rng([2031, seed])
        slopes = design(rng, 2_000_000).fit(levels).params.to_numpy()[1]
        models = (design(rng, n) for _ in range(replications))
        hits = [[covers(model.fit(levels, **m), slopes) for m in methods] for model in models]
        for q, shares in zip(levels, 100 * np.mean(hits, axis=0).T, strict=True):
            yield [name, n, str(q), *shares]


def counts(rng: np.random.Generator, n: int) -> Any:
    x = rng.integers(4, size=n)
    return qt.QuantReg(rng.poisson(1.5 + x), with_constant(x))


def ratings(rng: np.random.Generator, n: int) -> Any:
    group = rng.choice(3, n, p=[0.5, 0.2, 0.3])
    y = np.clip(np.round(rng.normal(np.array([3.3, 2.6, 3.6])[group])), 1, 5)
    return qt.QuantReg(y, with_constant(np.c_[group == 1, group == 2]))


def two_factors(rng: np.random.Generator, n: int) -> Any:
    a, b = rng.integers(5, size=n), rng.integers(4, size=n)
    dummies = np.c_[np.eye(5)[a, 1:], np.eye(4)[b, 1:]]
    return qt.QuantReg(rng.poisson(2 + 0.35 * a + 0.25 * b), with_constant(dummies))


def rounded(step: float, rng: np.random.Generator, n: int) -> Any:
    x = rng.integers(2, size=n)
    return qt.QuantReg(step * np.round(rng.normal(0.13 + 0.4 * x) / step), with_constant(x))


def three_factors(rng: np.random.Generator, n: int) -> Any:
    a, b, c = (rng.integers(count, size=n) for count in (2, 3, 6))
    y = np.clip(np.round(rng.normal(2.4 + 0.45 * a - 0.3 * b + 0.2 * c, 1.1)), 1, 5)
    return qt.QuantReg(y, with_constant(np.c_[a, np.eye(3)[b, 1:], np.eye(6)[c, 1:]]))


def holds(low: Any, high: Any, truth: Array) -> Array:
    """Allow for rounding, as a limit may be the very tie that is true."""
    return np.asarray((low - 1e-9 <= truth) & (truth <= high + 1e-9))


def ties(replications: int) -> Iterator[list[Any]]:
    """The coefficient that is covered least. The truth is the fit to two million rows."""
    designs: list[tuple[str, Callable[..., Any], int]] = [
        ("Poisson, x in 0 to 3", counts, 500),
        ("ratings of 1 to 5, three groups", ratings, 500),
        ("Poisson, two factors", two_factors, 1000),
        ("Poisson, two factors", two_factors, 5000),
        ("two groups, rounded to sd / 2", functools.partial(rounded, 0.5), 500),
        ("two groups, rounded to sd / 20", functools.partial(rounded, 0.05), 500),
        ("ratings of 1 to 5, three factors", three_factors, 2000),
    ]
    for seed, (name, design, n) in enumerate(designs):
        rng, hits, errors = np.random.default_rng([2032, seed]), [], []
        truth = design(rng, 2_000_000).fit(LEVELS).params.to_numpy().T.ravel()
        for _ in range(replications):
            model = design(rng, n)
            fit, boot = model.fit(LEVELS), model.fit(LEVELS, cov_type="boot", n_boot=50)
            limits = fit.conf_int(), boot.conf_int(), boot.conf_int(method="percentile")
            hits.append([holds(table[0], table[1], truth) for table in limits])
            errors.append(fit.bse.mean())
        least = 100 * np.mean(hits, axis=0).reshape(3, len(LEVELS), -1).min(axis=2)
        for q, shares, error in zip(LEVELS, least.T, np.mean(errors, axis=0), strict=True):
            yield [name, n, str(q), *shares, f"{error:.2f}"]


def wave(rated: bool, rng: np.random.Generator, n: int) -> pd.DataFrame:
    x, t = rng.uniform(size=n), rng.integers(2, size=n)
    centre = 2.8 + 0.8 * np.sin(5 * x) + 0.35 * t
    y = np.clip(np.round(rng.normal(centre)), 1, 5) if rated else rng.poisson(centre)
    return pd.DataFrame({"x": x, "t": t, "y": y})


def tied_curves(replications: int) -> Iterator[list[Any]]:
    """A curve at 20 places, and a dummy beside it. The truth is the fit to 300,000 rows."""
    grid = pd.DataFrame({"x": np.linspace(0.025, 0.975, 20), "t": 0})
    designs = [(False, "s(x)", 500), (False, "s(x)", 2000), (True, "s(x)", 1000)]
    for seed, (rated, curve, n) in enumerate([*designs, (True, "bs(x, df=6)", 1000)]):
        rng, formula, along, beside = (
            np.random.default_rng([2034, seed]),
            f"y ~ t + {curve}",
            [],
            [],
        )
        unpenalised = formula.replace(" s(x)", " s(x, penalty=0)")
        whole = qt.quantreg(unpenalised, wave(rated, rng, 300_000)).fit(LEVELS)
        # Unlike `predict`, these are not sorted where levels cross.
        truth = whole.predict_confidence(grid).to_numpy()[:, ::4]
        for _ in range(replications):
            fit = qt.quantreg(formula, wave(rated, rng, n)).fit(LEVELS)
            band = fit.predict_confidence(grid).to_numpy()
            along.append(holds(band[:, 2::4], band[:, 3::4], truth))
            beside.append(covers(fit, whole.params.loc["t"].to_numpy()))
        places = 100 * np.mean(along, axis=0)
        columns = places.mean(axis=0), places.min(axis=0), 100 * np.mean(beside, axis=0)
        for q, *shares in zip(LEVELS, *columns, strict=True):
            yield [f"{'ratings' if rated else 'Poisson'}, `{curve}`", n, str(q), *shares]


def many_restrictions(replications: int) -> Iterator[list[Any]]:
    for n, count in ((300, 5), (300, 40), (1000, 20)):
        rng, found = np.random.default_rng([2033, n, count]), []
        for _ in range(replications):
            endog, exog = rng.normal(size=n), with_constant(rng.normal(size=(n, count)))
            model, slopes = qt.QuantReg(endog, exog), np.eye(count + 1)[1:]
            found.append([model.fit(q).wald_test(slopes).pvalue < 0.05 for q in LEVELS])
        yield [n, count, *100 * np.mean(found, axis=0)]


def equal_slopes(replications: int) -> Iterator[list[Any]]:
    for n, (count, levels) in product(SIZES, [(1, [0.1, 0.5, 0.9]), (3, [0.25, 0.5, 0.75])]):
        rng, found = np.random.default_rng([2029, n, count]), []
        for _ in range(replications):
            x = rng.normal(size=(n, count))
            model = qt.QuantReg(x.sum(axis=1) + rng.normal(size=n), with_constant(x))
            found.append([rejects(model.fit(levels, cov_type=c)) for c in METHODS[:2]])
        yield [n, count, ", ".join(map(str, levels)), *100 * np.mean(found, axis=0)]


def clusters(replications: int) -> Iterator[list[Any]]:
    """Ten rows a cluster, which share half the variance of the error and of (log) x."""
    for count, varying in product((30, 100), (False, True)):
        rng, hits = np.random.default_rng([2030, count, varying]), []
        groups, slopes = np.repeat(np.arange(count), 10), 1 + varying * stats.norm.ppf(LEVELS)
        for _ in range(replications):
            shared, own = rng.normal(size=(2, count)), rng.normal(size=(2, len(groups)))
            x, error = (shared[:, groups] + own) / np.sqrt(2)
            x = np.exp(x) if varying else x
            y = 1 + x + (0.1 + x if varying else 1) * error
            model = qt.QuantReg(y, with_constant(x), groups=groups)
            methods = ("cluster", "cluster_ker", "adaptive")
            hits.append([covers(model.fit(LEVELS, cov_type=c), slopes) for c in methods])
        for q, shares in zip(LEVELS, 100 * np.mean(hits, axis=0).T, strict=True):
            yield ["lognormal x" if varying else "constant variance", count, str(q), *shares]


def show(title: str, headings: Sequence[str], rows: Iterable[list[Any]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        cells = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(replications: int = 2000) -> None:
    warnings.simplefilter("ignore", qt.QregWarning)
    show("Coverage, %", ["Design", "n", "q", *METHODS], independent_rows(replications))
    show("Coverage at n = 300, %", ["Design", "q", *METHODS[:2]], harder_designs(replications))
    headings = ["Design", "n", "q", *METHODS, "boot"]
    show("Coverage under a wrong model, %", headings, wrong_lines(replications // 4))
    headings = ["Design", "n", "q", "adaptive", "boot", "percentile", "Mean error"]
    show("Coverage with ties, %", headings, ties(replications // 8))
    headings = ["Design", "n", "q", "Curve, mean", "Curve, least", "Dummy"]
    show("Coverage of curves with ties, %", headings, tied_curves(replications // 8))
    headings = ["n", "Slopes", *(f"q = {q}" for q in LEVELS)]
    show("Size of the 5% test of no slopes, %", headings, many_restrictions(replications // 4))
    headings = ["n", "Slopes", "Levels", *METHODS[:2]]
    show("Size of the 5% equal-slopes test, %", headings, equal_slopes(replications))
    headings = ["Design", "Clusters", "q", "cluster", "cluster_ker", "adaptive"]
    show("Coverage with clusters, %", headings, clusters(replications))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
