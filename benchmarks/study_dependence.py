"""The dependence map's accuracy, and the size and power of its test beside distance correlation."""

from collections.abc import Callable

import dcor
import numpy as np
import pandas as pd
from scipy import stats

import qreg_toolkit as qt

N_ROWS, POWER_SAMPLES, SIZE_SAMPLES = 200, 500, 2000

# y, from a uniform x and a standard normal e.
Response = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
NULLS: dict[str, Response] = {
    "none: normal": lambda x, e, rng: e,
    "none: Cauchy": lambda x, e, rng: rng.standard_cauchy(len(x)),
    "none: mostly-zero counts": lambda x, e, rng: rng.poisson(0.3, len(x)).astype(float),
}
ALTERNATIVES: dict[str, Response] = {
    "mean, a line: 0.7x + e": lambda x, e, rng: 0.7 * x + e,
    "mean, a wave: 0.6 sin(6πx) + e": lambda x, e, rng: 0.6 * np.sin(6 * np.pi * x) + e,
    "variance: (1 + x) e": lambda x, e, rng: (1 + x) * e,
    "variance: (0.5 + x) e": lambda x, e, rng: (0.5 + x) * e,
    "shape: skew turns at x = 0.5": lambda x, e, rng: (
        np.sign(x - 0.5) * (rng.gamma(2, size=len(x)) - 2)
    ),
    "shape: two humps past x = 0.5": lambda x, e, rng: np.where(
        x < 0.5, e, 0.95 * rng.choice([-1, 1], len(x)) + 0.312 * e
    ),
}


def accuracy(n: int, samples: int = 20) -> pd.DataFrame:
    """Return each estimator's mean absolute error against the closed form."""
    rows, normal = [], stats.norm
    for seed in range(samples):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.random(n), "e": rng.normal(size=n), "z": rng.normal(size=n)})
        for method in "ratio", "weighted":
            errors = {"method": method, "n": n}
            for formula in "I(10 * x + e) ~ x", "I(0.6 * z + 0.8 * e) ~ z", "e ~ x", "e ~ z":
                found = qt.dependence_map(formula, data, method=method).log_ratio
                x, y = np.meshgrid(found.columns, found.index)
                truth, bulk = 0 * x, (np.abs(x) < 2) & (np.abs(y) < 2)
                if "10" in formula:
                    marginal = (normal.cdf(y) - normal.cdf(y - 10)) / 10
                    truth = normal.logpdf(y, 10 * x) - np.log(marginal)
                    bulk = (np.abs(y - 10 * x) < 2) & (np.abs(x - 0.5) < 0.4)
                elif "0.6" in formula:
                    truth = normal.logpdf(y, 0.6 * x, 0.8) - normal.logpdf(y)
                    bulk = (np.abs(y - 0.6 * x) < 1.6) & (np.abs(x) < 2)
                errors[formula] = np.nanmean(np.abs(found.to_numpy() - truth)[bulk])
            rows.append(errors)
    return pd.DataFrame(rows).groupby(["n", "method"]).mean()


def distance_correlation_pvalue(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> float:
    """Shuffle dcor's double-centred distances, as its own permutation test does."""
    a, b = (dcor.double_centered(np.abs(v - v[:, None])).astype(np.float32) for v in (x, y))
    shuffles = [np.arange(len(x)), *(rng.permutation(len(x)) for _ in range(199))]
    covariances = np.array([np.vdot(a, b.take(order, 0).take(order, 1)) for order in shuffles])
    return float(np.mean(covariances >= covariances[0]))


def rejections(response: Response, samples: int, peer: bool) -> dict[str, float]:
    """Return the share of samples in which each test rejects at 5%, on 199 permutations."""
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(samples):
        x = rng.random(N_ROWS)
        y = response(x, rng.normal(size=N_ROWS), rng)
        found = qt.dependence_map("y ~ x", {"x": x, "y": y}, grid=8, n_permutations=199, rng=rng)
        pvalues.append((found.pvalue, distance_correlation_pvalue(x, y, rng) if peer else np.nan))
    return dict(pd.DataFrame(pvalues, columns=["map", "dcor"]).dropna(axis=1).le(0.05).mean())


if __name__ == "__main__":
    print(pd.concat(map(accuracy, (1_000, 20_000))).round(3).to_string(), flush=True)
    table = {name: rejections(y, SIZE_SAMPLES, peer=False) for name, y in NULLS.items()}
    table |= {name: rejections(y, POWER_SAMPLES, peer=True) for name, y in ALTERNATIVES.items()}
    print(pd.DataFrame(table).T.round(3).to_string())
