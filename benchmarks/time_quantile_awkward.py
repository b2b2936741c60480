"""Quantile regression coefficients on data unlike the headline workloads."""

from collections.abc import Iterator

from .harness import Timing
from .quantile_peers import fastest_exact_peer, run_ours
from .quantile_workloads import AWKWARD


def measure() -> Iterator[Timing]:
    for name, make in AWKWARD.items():
        work = make()
        ours = run_ours(work)
        yield Timing(name, ours.seconds, *fastest_exact_peer(work, ours), target=1)
