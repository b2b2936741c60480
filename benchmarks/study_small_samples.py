"""The share of new outcomes inside the 90% bands of flexible fits to few rows.

Run as ``python -m benchmarks.study_small_samples [replications]``.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import qreg_toolkit as qt

SHAPES: dict[str, tuple[Callable[..., Any], Callable[..., Any], Any]] = {
    "line": (lambda x: x, np.ones_like, stats.norm),
    "wave": (lambda x: 2 * np.sin(6 * x), lambda x: 0.5 + x, stats.norm),
    "wave, t(5)": (lambda x: 2 * np.sin(6 * x), lambda x: 0.5 + x, stats.t(5)),
}
FITS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "two-stage": lambda data: qt.mean_variance("y ~ s(x)", data).fit(),
    "iterated": lambda data: qt.mean_variance("y ~ s(x)", data).fit(iterate=True),
    "t, iterated": lambda data: qt.mean_variance("y ~ s(x)", data, errors="t").fit(iterate=True),
    "empirical": lambda data: qt.mean_variance("y ~ s(x)", data, errors="empirical").fit(),
    "Box–Cox": lambda data: qt.mean_variance("y ~ s(x)", data, errors="box-cox").fit(),
    "local": lambda data: qt.local("y ~ x", data).fit(),
}


def band(name: str, data: pd.DataFrame, grid: Any) -> Any:
    try:
        return FITS[name](data).predict_interval({"x": grid[:, 0]})
    except qt.EstimationError:
        print(f"Left out: a {name} fit to {len(data)} rows, whose likelihood has no maximum.")
        return np.full((len(grid), 2), np.nan)


def coverage(shape: str, n_rows: int, replications: int) -> pd.Series:
    """Return each fit's mean coverage in per cent, taken from the true distribution."""
    mean, scale, errors = SHAPES[shape]
    rng, shares = np.random.default_rng(0), []
    grid = (np.arange(100)[:, None] + 0.5) / 100
    for _ in range(replications):
        x = rng.random(n_rows)
        y = 40 + mean(x) + scale(x) * errors.rvs(size=n_rows, random_state=rng)
        data = pd.DataFrame({"x": x, "y": y})
        bands = [band(name, data, grid) for name in FITS]
        below = errors.cdf((np.array(bands) - 40 - mean(grid)) / scale(grid))
        shares.append(100 * np.diff(below).mean(axis=(1, 2)))
    return pd.DataFrame(shares, columns=list(FITS)).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", qt.ConvergenceWarning)
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    table = {(shape, n): coverage(shape, n, count) for shape in SHAPES for n in (40, 100, 400)}
    print(pd.DataFrame(table).T.round(1).to_string())
