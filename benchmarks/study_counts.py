"""How often the 95% intervals of quantile regression for counts hold the truth.

python -m benchmarks.study_counts
"""

import warnings

import numpy as np
import pandas as pd

import qreg_toolkit as qt

LEVELS = [0.1, 0.5, 0.9]
SIZES = (100, 1000)
SAMPLES = 1000
DESIGNS = (
    "Poisson, mean 0.25",
    "Poisson, mean 4",
    "Poisson, exposure 1 to 10",
    "negative binomial, mean 6",
    "zero-inflated Poisson",
    "log-normal Poisson, mean 600",
    "clusters of 5",
)


def simulate(design: str, n: int, rng: np.random.Generator) -> qt.QuantRegCounts:
    """Return a model of new data, with a normal predictor and a dummy that is 1 in a quarter."""
    size = 5 if design == "clusters of 5" else 1
    x, dummy = rng.normal(size=n // size).repeat(size), rng.random(n) < 0.25
    exposure, mean = rng.uniform(1, 10, n), np.exp(0.5 * x + 0.3 * dummy)
    factors = (
        0.2,
        3,
        exposure,
        5 * rng.exponential(size=n),
        4 * (rng.random(n) > 0.35),
        500 * np.exp(rng.normal(size=n) * (0.1 + 0.4 * dummy)),
        3 * rng.gamma(4, 0.25, n // size).repeat(size),
    )
    return qt.QuantRegCounts(
        rng.poisson(mean * factors[DESIGNS.index(design)]),
        np.c_[np.ones(n), x, dummy],
        exposure=exposure if "exposure" in design else None,
        groups=np.arange(n) // size if size > 1 else None,
    )


def coverage(design: str, n: int, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return levels × slopes percentages. An interval that does not exist counts as a miss."""
    held = np.zeros(len(truth))
    for _ in range(SAMPLES):
        low, high = simulate(design, n, rng).fit(LEVELS).conf_int().to_numpy().T
        held += (low <= truth) & (truth <= high)
    return 100 * held.reshape(len(LEVELS), -1)[:, 1:] / SAMPLES


def main() -> None:
    warnings.simplefilter("ignore", qt.QregWarning)
    rng, rows = np.random.default_rng(2005), {}
    for design in DESIGNS:
        # No design is exactly log-linear, so the truth is what the estimator tends to.
        truth = simulate(design, 500_000, rng).fit(LEVELS).params.to_numpy().T.ravel()
        for n in SIZES:
            rows[design, n] = [f"{a:.0f}, {b:.0f}" for a, b in coverage(design, n, truth, rng)]
    print(pd.DataFrame.from_dict(rows, "index", columns=LEVELS).to_string())


if __name__ == "__main__":
    main()
