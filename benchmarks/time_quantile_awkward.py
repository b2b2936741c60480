"""Quantile regression coefficients on data unlike the headline workloads."""

from collections.abc import Iterator

import pinball

from .harness import Timing, best_time, run_r
from .quantile_peers import fastest_exact_peer, run_ours
from .quantile_workloads import AWKWARD


def beside_model_interfaces(name: str) -> Iterator[Timing]:
    """Time a small fit beside the calls that the peers' users make, which also check and label."""
    work = AWKWARD[name]()
    ours, slopes = run_ours(work).seconds, work.exog[:, 1:].copy()
    estimator = best_time(lambda: pinball.QuantileRegressor().fit(slopes, work.endog))[0]
    yield Timing(name, ours, "pinball-qr's QuantileRegressor", estimator)
    yield Timing(
        name, ours, "R rq", run_r("best_time(quantreg::rq(y ~ x))", x=slopes, y=work.endog)
    )


def measure() -> Iterator[Timing]:
    for name, make in AWKWARD.items():
        work = make()
        ours = run_ours(work)
        yield Timing(name, ours.seconds, *fastest_exact_peer(work, ours), target=1)
    yield from beside_model_interfaces("200 × 3")
