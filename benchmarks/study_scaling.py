"""How time and memory grow with ten times the rows, on the main paths.

python -m benchmarks.study_scaling [MOST_ROWS]

The aim is at most twelve times the time, and ten times the peak of allocated memory.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import qreg_toolkit as qt

from .harness import best_time, peak_bytes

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
        "quantreg with s(x)": lambda: qt.quantreg("y ~ s(x0) + x1", data).fit(0.9),
        "lasso": lambda: qt.quantreg_lasso(FORMULA, data).fit(0.9, penalty=1e-3),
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
    """Return the best time, and the peak of allocated megabytes."""
    # This is the warm-up too: a virtual machine is slow to supply memory the first time.
    peak = peak_bytes(work)
    return min(best_time(work, 0.5)[0] for _ in range(2)), peak / 1e6


def main(most_rows: int = 10_000_000) -> None:
    sizes = [most_rows // 1000, most_rows // 100, most_rows // 10, most_rows]
    for work in paths(simulate(sizes[0])).values():
        work()
    costs = [{name: cost(work) for name, work in paths(simulate(n)).items()} for n in sizes]
    steps = "".join(f" × to {n:,} |" for n in sizes[1:])
    print(f"| Work | Seconds, {sizes[0]:,} rows |{steps} Seconds | Peak MB | Most × in memory |")
    print("|---|" + "--:|" * 7)
    for name in costs[0]:
        figures = np.array([found[name] for found in costs])
        slower, larger = (figures[1:] / figures[:-1]).T
        cells = [f"{figures[0, 0]:.2g}", *(f"{ratio:.1f}" for ratio in slower)]
        cells += [f"{figures[-1, 0]:.2f}", f"{figures[-1, 1]:,.0f}", f"{larger.max():.1f}"]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
