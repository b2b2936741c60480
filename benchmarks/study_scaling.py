"""How time and memory grow with ten times the rows, on the main paths.

python -m benchmarks.study_scaling [ROWS]

The aim is at most twelve times the CPU time, and ten times the peak of allocated memory.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import qreg_toolkit as qt

LEVELS = (0.1, 0.5, 0.9)
FORMULA = "y ~ x0 + x1 + x2 + x3 + x4"


def simulate(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((n_rows, 5))).add_prefix("x")
    mean = np.exp(data.x0 + data.x1 / 2)
    return data.assign(y=rng.gamma(3, mean / 3))


def paths(data: pd.DataFrame) -> dict[str, Callable[[], Any]]:
    quantiles, gamma = qt.quantreg(FORMULA, data), qt.glm(FORMULA, data, "gamma")
    fits = {"quantile": quantiles.fit(LEVELS), "gamma": gamma.fit()}
    loess: dict[str, Any] = {"mean": "loess", "variance": "loess", "k": len(data) // 10}
    exog = data.to_numpy()
    return {
        "NumPy's Xβ, for the effect of the cache": lambda: exog @ np.ones(exog.shape[1]),
        "NumPy's argsort, for the same": lambda: data.x0.to_numpy().argsort(),
        "quantreg, 3 levels": lambda: qt.quantreg(FORMULA, data).fit(LEVELS).params,
        "quantreg and its errors": lambda: qt.quantreg(FORMULA, data).fit(LEVELS).bse,
        "quantreg distribution and CRPS": lambda: (
            quantiles.fit(LEVELS).get_distribution().crps(data.y)
        ),
        "gamma GLM and its errors": lambda: qt.glm(FORMULA, data, "gamma").fit().bse,
        "gamma distribution and CRPS": lambda: fits["gamma"].get_distribution().crps(data.y),
        "mean_variance": lambda: qt.mean_variance(FORMULA, data).fit(iterate=True),
        "mean_variance by loess": lambda: qt.mean_variance(
            "y ~ x0", data, **loess, variance_k=len(data) // 2
        ).fit(),
        "local, 1 predictor": lambda: qt.local("y ~ x0", data, k=200).fit().predict_interval(),
        "local, 2 predictors": lambda: qt.local("y ~ x0 + x1", data, k=20).fit().predict(),
        "simulate, 10 draws": lambda: fits["gamma"].simulate(nsim=10, rng=0),
        "dependence_map": lambda: qt.dependence_map("y ~ x0", data),
        "compare, 2 folds": lambda: qt.compare(fits, cv=2).table,
    }


def cost(work: Callable[[], Any]) -> tuple[float, float]:
    """Return the least CPU seconds of three calls, and the peak megabytes."""
    # Even a long call needs a warm-up: a virtual machine is slow to supply memory the first time.
    work()
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak / 1e6


def main(n_rows: int = 50_000) -> None:
    small, large = paths(simulate(n_rows)), paths(simulate(10 * n_rows))
    print(f"| Work | Seconds, {n_rows:,} rows | {10 * n_rows:,} rows | Ratio | Peak MB | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, work in small.items():
        (seconds, memory), (more_seconds, more_memory) = cost(work), cost(large[name])
        print(
            f"| {name} | {seconds:.4f} | {more_seconds:.4f} | {more_seconds / seconds:.1f} "
            f"| {more_memory:.0f} | {more_memory / memory:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
