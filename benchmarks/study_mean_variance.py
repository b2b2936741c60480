"""Coverage of the intervals, size of the test, and coverage of the bands, by simulation.

Run as ``python -m benchmarks.study_mean_variance [replications]``.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

import qreg_toolkit as qt

Errors = Callable[[np.random.Generator, int], Any]

# Each has mean 0 and variance 1.
ERRORS: dict[str, Errors] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "t(5)": lambda rng, n: rng.standard_t(5, n) * np.sqrt(3 / 5),
    "gamma(2)": lambda rng, n: (rng.gamma(2, size=n) - 2) / np.sqrt(2),
}
FITS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "two-stage": ({}, {}),
    "iterated": ({}, {"iterate": True}),
    "iterated, nonrobust": ({}, {"iterate": True, "cov_type": "nonrobust"}),
    "t, iterated": ({"errors": "t"}, {"iterate": True}),
    "Huber": ({"mean": "huber"}, {}),
}
STAGES: dict[str, dict[str, Any]] = {
    "linear": {},
    "loess": {"mean": "loess", "variance": "loess"},
    "knn": {"mean": "knn", "variance": "knn"},
    "forest": {"mean": RandomForestRegressor(40), "variance": RandomForestRegressor(40)},
}
MEAN_SLOPE, VARIANCE_SLOPE = 2.0, 1.5


def linear_data(rng: np.random.Generator, n: int, errors: Errors, slope: float) -> pd.DataFrame:
    x, z = rng.uniform(0, 2, n), rng.normal(size=n)
    y = 1 + MEAN_SLOPE * x - z + np.exp(slope * x / 2) * errors(rng, n)
    return pd.DataFrame({"x": x, "z": z, "y": y})


def intervals(replications: int) -> pd.DataFrame:
    """Return how often the 95% intervals hold the slopes of x, as "mean / variance"."""
    cells = {}
    for law, errors in ERRORS.items():
        for n in (100, 1000):
            rng, hits = np.random.default_rng(0), dict.fromkeys(FITS, 0.0)
            for _ in range(replications):
                data = linear_data(rng, n, errors, VARIANCE_SLOPE)
                for name, (model, options) in FITS.items():
                    fit = qt.mean_variance("y ~ x + z", data, **model).fit(**options)
                    low, high = np.transpose(
                        [part.conf_int().loc["x"] for part in (fit, fit.variance)]
                    )
                    truth = np.array([MEAN_SLOPE, VARIANCE_SLOPE])
                    hits[name] += ((low <= truth) & (truth <= high)) * 100 / replications
            cells[law, n] = {name: "{:.0f} / {:.0f}".format(*hit) for name, hit in hits.items()}
            # Under skewed errors, a robust centre is not the mean, and its truth is not known.
            if law == "gamma(2)":
                cells[law, n] |= dict.fromkeys(["t, iterated", "Huber"], "")
            constant = (linear_data(rng, n, errors, 0.0) for _ in range(replications))
            tests = (
                qt.mean_variance("y ~ x + z", d).fit().test_constant_variance() for d in constant
            )
            cells[law, n]["test size"] = f"{np.mean([test.pvalue < 0.05 for test in tests]):.1%}"
    return pd.DataFrame(cells).T


def curved_data(rng: np.random.Generator, n: int) -> pd.DataFrame:
    x, z = rng.uniform(0, 2, n), rng.normal(size=n)
    sd = 0.2 + (x - 0.7) ** 2
    return pd.DataFrame({"x": x, "z": z, "sd": sd, "y": np.sin(4 * x) + sd * rng.normal(size=n)})


def bands(replications: int) -> pd.DataFrame:
    """Return the coverage and width of 90% bands on new rows, from 1,000 rows along a curve."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(replications):
        data, new = curved_data(rng, 1000), curved_data(rng, 4000)
        for name, model in STAGES.items():
            band = qt.mean_variance("y ~ x + z", data, **model).fit().predict_interval(new)
            inside = new["y"].between(band["lower"], band["upper"])
            width = (band["upper"] - band["lower"]).mean() / (2 * 1.6449 * new["sd"].mean())
            quiet, noisy = inside[new["sd"] < 0.3].mean(), inside[new["sd"] > 1].mean()
            rows.append((name, inside.mean(), quiet, noisy, width))
    columns = ["stages", "coverage", "where sd < 0.3", "where sd > 1", "width / ideal"]
    return pd.DataFrame(rows, columns=columns).groupby("stages", sort=False).mean().round(3)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(intervals(count).to_string(), bands(max(1, count // 100)).to_string(), sep="\n\n")
