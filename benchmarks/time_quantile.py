"""Quantile regression coefficients on the eight headline workloads."""

import statistics
from collections.abc import Iterator

import numpy as np

import qreg_toolkit as qt

from .harness import Timing, best_time, peak_bytes
from .quantile_peers import R_CONQUER, fastest_exact_peer, run_in_r, run_ours, run_statsmodels
from .quantile_workloads import HEADLINE, Workload

PATIENCE = 10


def least_squares_seconds(work: Workload) -> float:
    """Time the quickest least-squares solve there is: the normal equations."""
    exog, endog = work.exog, work.endog
    return best_time(lambda: np.linalg.solve(exog.T @ exog, endog @ exog), 0.3)[0]


def peak_memory(work: Workload) -> float:
    """Return the fit's peak extra memory, as a multiple of the design's size."""
    peak = peak_bytes(lambda: qt.QuantReg(work.endog, work.exog).fit(work.levels))
    return peak / work.exog.nbytes


def measure() -> Iterator[Timing | str]:
    ratios = []
    others = [
        "| Work | R conquer ÷ ours | statsmodels ÷ ours | Ours ÷ least squares | Memory ÷ design |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, make in HEADLINE.items():
        work = make()
        ours = run_ours(work)
        timing = Timing(name, ours.seconds, *fastest_exact_peer(work, ours), target=3)
        ratios.append(timing.ratio)
        yield timing
        inexact = [
            f"{run.seconds / ours.seconds:.1f}" if run else f"over {PATIENCE / ours.seconds:.0f}"
            for run in (run_in_r(R_CONQUER, work, PATIENCE), run_statsmodels(work, PATIENCE))
        ]
        floor = ours.seconds / least_squares_seconds(work)
        others.append(f"| {name} | {' | '.join(inexact)} | {floor:.1f} | {peak_memory(work):.1f} |")
    yield f"The geometric mean of the ratios is **{statistics.geometric_mean(ratios):.1f}×**."
    yield "\n".join(others)
