"""Quantile regression coefficients on data unlike the headline workloads."""

from collections.abc import Iterator

import numpy as np
import pinball

from qreg_toolkit.solvers.blocks import ArrayRows
from qreg_toolkit.solvers.quantile import QuantileSolver
from qreg_toolkit.solvers.whitening import whiten

from .harness import Timing, best_time, run_r
from .quantile_peers import fastest_exact_peer, run_ours
from .quantile_workloads import AWKWARD


def like_for_like(name: str) -> Iterator[Timing]:
    """Time our solver beside the peer's, and our model beside the calls that check and label."""
    work = AWKWARD[name]()
    exog, endog = np.asfortranarray(work.exog), work.endog
    solver = best_time(lambda: QuantileSolver(whiten(ArrayRows(exog, endog=endog))).solve([0.5]))[0]
    routine = best_time(lambda: pinball.get_solver("br").solve(exog, endog, 0.5))[0]
    yield Timing(f"{name}, the solver alone", solver, "pinball-qr br", routine)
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
    yield from like_for_like("200 × 3")
