"""Draws, joint probabilities and one-row bands, beside the same written with scipy and NumPy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import qreg_toolkit as qt

from .harness import Timing, best_time

ROWS, DRAWS = 100_000, 10


def _race(
    work: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], rtol: float = 1e-9
) -> Timing:
    ours()
    (seconds, answer), (peer_seconds, expected) = best_time(ours, 0.3), best_time(theirs, 0.3)
    np.testing.assert_allclose(answer, expected, rtol=rtol, err_msg=work)
    return Timing(work, seconds, peer, peer_seconds)


def _moments(draws: Any) -> list[float]:
    some = np.asarray(draws).ravel("K")[::3]
    return [some.mean(), some.std()]


def _draws(name: str, fit: Any, peer: str, theirs: Callable[[], Any]) -> Timing:
    """The two sides use other random numbers, so only their moments can agree."""
    work = f"simulate {name}, {ROWS:,} rows × {DRAWS}"
    return _race(
        work,
        lambda: _moments(fit.simulate(nsim=DRAWS, rng=1)),
        peer,
        lambda: _moments(theirs()),
        rtol=0.02,
    )


def _widened_bands(rng: np.random.Generator, n: int = 2000, draws: int = 2000) -> Iterator[Timing]:
    """The peer draws coefficients and then responses, so only the average widths can agree."""
    x = rng.uniform(0, 2, n)

    def tweedie(mean: Any, dispersion: float, power: float) -> Any:
        amounts = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
        scale = dispersion * (power - 1) * mean ** (power - 1)
        return rng.gamma(amounts * (2 - power) / (power - 1), scale)

    samplers: dict[str, Callable[[Any, float, float], Any]] = {
        "tweedie": tweedie,
        "gamma": lambda mean, dispersion, _: rng.gamma(1 / dispersion, mean * dispersion),
        "negative_binomial": lambda mean, _, a: rng.negative_binomial(1 / a, 1 / (1 + a * mean)),
        "beta": lambda mean, _, precision: rng.beta(mean * precision, (1 - mean) * precision),
    }
    for family, sampler in samplers.items():
        inverse = special.expit if family == "beta" else np.exp
        data = pd.DataFrame({"x": x, "y": sampler(inverse(x), 1, 20 if family == "beta" else 1.5)})
        fit = qt.glm("y ~ x", data, family).fit()

        def simulated(fit: Any = fit, sampler: Any = sampler, inverse: Any = inverse) -> Any:
            a, b = rng.multivariate_normal(fit.params, fit.cov_params(), draws).T
            y = sampler(inverse(a + b * x[:, None]), fit.dispersion, fit.family.parameter)
            return np.ptp(np.quantile(y, [0.05, 0.95], axis=1), axis=0).mean()

        def ours(fit: Any = fit) -> Any:
            return np.ptp(fit.predict_interval(parameter_uncertainty=True).values, axis=1).mean()

        work = f"{family} band with parameter uncertainty, {n:,} rows"
        yield _race(work, ours, f"NumPy, {draws:,} draws a row", simulated, rtol=0.02)


def measure() -> Iterator[Timing]:
    rng, shape = np.random.default_rng(0), (DRAWS, ROWS)
    x = rng.uniform(0, 2, ROWS)
    data = pd.DataFrame({"x": x, "y": rng.gamma(3, np.exp(x)), "n": rng.poisson(np.exp(1 + x))})
    normal, gamma = qt.glm("y ~ x", data).fit(), qt.glm("y ~ x", data, "gamma").fit()
    poisson = qt.glm("n ~ x", data, "poisson").fit()
    laws = {
        "normal": (normal, stats.norm(normal.predict(), normal.dispersion**0.5)),
        "Poisson": (poisson, stats.poisson(poisson.predict())),
        "gamma": (gamma, stats.gamma(1 / gamma.dispersion, 0, gamma.predict() * gamma.dispersion)),
    }
    for name, (fit, law) in laws.items():
        yield _draws(name, fit, "scipy's ppf", lambda law=law: law.ppf(rng.random(shape)))
        yield _draws(name, fit, "scipy's direct sampler", lambda law=law: law.rvs(shape, rng))

    grid = qt.quantreg("y ~ x", data).fit(np.linspace(0.005, 0.995, 100))

    def from_sorted_lines() -> Any:
        lines = np.sort(grid.predict().to_numpy(), axis=1)
        return lines[np.arange(ROWS), rng.integers(lines.shape[1], size=shape)]

    yield _draws("a quantile regression", grid, "NumPy, 100 levels", from_sorted_lines)

    heavy = qt.mean_variance("y ~ x", data.assign(y=x + rng.standard_t(8, ROWS)), errors="t").fit()
    df = heavy.error_df
    scale = np.sqrt(heavy.predict_variance().to_numpy() * (df - 2) / df)
    t = stats.t(df, heavy.predict().to_numpy(), scale)
    yield _draws("t errors", heavy, "scipy's ppf", lambda: t.ppf(rng.random(shape)))

    law, values = laws["gamma"][1], np.linspace(1, 30, 20)
    yield _race(
        f"joint CDF at 20 points, {ROWS:,} rows",
        lambda: qt.joint(gamma).cdf(values, 1.5),
        "scipy",
        lambda: (law.cdf(values[:, None]) * (x <= 1.5)).mean(axis=1),
    )
    row, mean = data[:1], gamma.predict().iloc[0]
    yield _race(
        "one-row gamma band, from a frame",
        lambda: gamma.predict_interval(row).to_numpy()[0],
        "scipy, given the mean",
        lambda: stats.gamma(1 / gamma.dispersion, scale=mean * gamma.dispersion).ppf([0.05, 0.95]),
    )
    yield from _widened_bands(rng)
