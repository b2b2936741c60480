"""Plug-in quantiles, densities and scores, beside scipy, R and scoringrules."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scoringrules
from numpy.testing import assert_allclose
from scipy import stats

from qreg_toolkit import distributions as d

from .harness import Timing, best_time, run_r

ROWS = 200_000
LEVELS = np.array([0.05, 0.5, 0.95])
U = LEVELS[:, None]


def _race(
    work: str,
    ours: Callable[[], Any],
    peer: str,
    theirs: Callable[[], Any],
    target: float | None = None,
    rtol: float = 0.0,
) -> Timing:
    ours()
    seconds, answer = best_time(ours, 0.3)
    peer_seconds, expected = best_time(theirs, 0.3)
    assert_allclose(answer, expected, rtol=rtol, err_msg=work)
    return Timing(work, seconds, peer, peer_seconds, target)


def _in_r(call: str, **arrays: Any) -> tuple[float, Any]:
    code = f"list(seconds = best_time(value <- {call}, 0.4), head = head(value, 2000))"
    answer = run_r(code, **arrays)
    return answer["seconds"], np.array(answer["head"])


def _quantiles(mean: Any) -> Iterator[Timing]:
    share = mean / (mean + 5)
    size = f"quantiles, {ROWS:,} rows × 3"
    for name, ours, frozen, target in [
        ("Poisson", lambda: d.Poisson(mean), stats.poisson(mean), None),
        (
            "negative binomial",
            lambda: d.NegativeBinomial(mean, 0.5),
            stats.nbinom(2, 2 / (2 + mean)),
            3,
        ),
        ("binomial", lambda: d.Binomial(40, share), stats.binom(40, share), 3),
        ("gamma", lambda: d.Gamma(mean, 0.4), stats.gamma(2.5, scale=0.4 * mean), 20),
        (
            "inverse Gaussian",
            lambda: d.InverseGaussian(mean, 0.1),
            stats.invgauss(0.1 * mean, scale=10),
            5,
        ),
        ("beta", lambda: d.Beta(share, 20), stats.beta(20 * share, 20 * (1 - share)), 5),
    ]:
        yield _race(
            f"{name} {size}",
            lambda ours=ours: ours().quantile(LEVELS).T,
            "scipy",
            lambda frozen=frozen: frozen.ppf(U),
            target,
            rtol=0 if hasattr(frozen, "pmf") else 1e-9,
        )
    for typical in (5, 50, 5000):
        mu = mean * typical / 5
        seconds, answer = best_time(lambda mu=mu: d.Poisson(mu).quantile(LEVELS), 0.3)
        peer_seconds, expected = _in_r("sapply(u, qpois, mu)", u=LEVELS, mu=mu)
        assert_allclose(answer[:2000], expected, rtol=0)
        yield Timing(f"Poisson {size}, means near {typical:,}", seconds, "R", peer_seconds, 3)


def _tweedie(mean: Any) -> Iterator[Timing]:
    y = d.Tweedie(mean, 2, 1.5).rvs(rng=1)
    seconds, answer = best_time(lambda: d.Tweedie(mean, 2, 1.5).pdf(y), 0.3)
    peer_seconds, expected = _in_r("tweedie::dtweedie(y, mu=mu, phi=2, power=1.5)", y=y, mu=mean)
    assert_allclose(answer[:2000], expected, rtol=1e-6)
    yield Timing(f"Tweedie density, {ROWS:,} rows", seconds, "R tweedie", peer_seconds, 2)
    few = mean[:100]
    seconds, answer = best_time(lambda: d.Tweedie(few, 2, 1.5).ppf(0.95), 0.3)
    call = "tweedie::qtweedie(rep(0.95, 100), mu=mu, phi=2, power=1.5)"
    peer_seconds, expected = _in_r(call, mu=few)
    assert_allclose(answer, expected, rtol=1e-6)
    yield Timing("Tweedie quantiles, 100 rows", seconds, "R tweedie", peer_seconds, 2)


def _scores(mean: Any) -> Iterator[Timing]:
    mean = np.minimum(mean, 30)  # scoringrules overflows on larger counts
    for name, ours, theirs in [
        ("normal", d.Normal(mean, 2), lambda y: scoringrules.crps_normal(y, mean, 2.0)),
        ("gamma", d.Gamma(mean, 0.4), lambda y: scoringrules.crps_gamma(y, 2.5, 2.5 / mean)),
        ("Poisson", d.Poisson(mean), lambda y: scoringrules.crps_poisson(y, mean)),
        (
            "negative binomial",
            d.NegativeBinomial(mean, 0.4),
            lambda y: scoringrules.crps_negbinom(y, 2.5, mu=mean),
        ),
    ]:
        y = ours.rvs(rng=2)
        yield _race(
            f"{name} CRPS, {ROWS:,} rows",
            lambda ours=ours, y=y: ours.crps(y),
            "scoringrules",
            lambda theirs=theirs, y=y: theirs(y),
            2,
            rtol=1e-8,
        )


def measure() -> Iterator[Timing]:
    mean = 5 * np.exp(0.7 * np.random.default_rng(0).standard_normal(ROWS))
    yield from _quantiles(mean)
    yield from _tweedie(mean)
    yield from _scores(mean)
