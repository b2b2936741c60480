"""Coverage of conformal bands around a wrong model, by simulation.

Run as ``python -m benchmarks.study_conformal [replications]``.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import qreg_toolkit as qt

BANDS = [(None, None), (19, None), (24, None), (99, None), (999, None), (198, "group")]


def truth(data: pd.DataFrame) -> Any:
    """Curved, skewed, and four times as wide in one group: least squares gets all three wrong."""
    return stats.gamma(2, loc=data.x**2, scale=np.where(data.group == "wide", 4, 1))


def draw(rng: np.random.Generator, n: int) -> pd.DataFrame:
    data = pd.DataFrame({"x": rng.uniform(0, 3, n), "group": rng.choice(["narrow", "wide"], n)})
    return data.assign(y=truth(data).rvs(random_state=rng))


def replicate(rng: np.random.Generator) -> list[list[float]]:
    """Return each band's true coverage overall and in each group, and its width."""
    fit, new, found = qt.glm("y ~ x", draw(rng, 15)).fit(), draw(rng, 400), []
    law, wide = truth(new), new.group == "wide"
    for n, by in BANDS:
        band = (fit if n is None else qt.conformalize(fit, draw(rng, n), by=by)).predict_interval(
            new
        )
        inside = law.cdf(band.upper) - law.cdf(band.lower)
        width = (band.upper - band.lower).mean()
        found.append([inside.mean(), inside[~wide].mean(), inside[wide].mean(), width])
    return found


def main(replications: int = 1000) -> None:
    rng = np.random.default_rng(0)
    found = np.array([replicate(rng) for _ in range(replications)])
    print("| Band | Theory | Overall | Narrow group | Wide group | Width |\n" + "|---" * 6 + "|")
    for (n, by), means in zip(BANDS, found.mean(axis=0), strict=True):
        name = "the model's own" if n is None else f"{n} rows" + ", by group" * bool(by)
        theory = "" if n is None else "≥ 90%" if by else f"{-(-9 * (n + 1) // 10) / (n + 1):.1%}"
        shares = " | ".join(f"{share:.1%}" for share in means[:3])
        print(f"| {name} | {theory} | {shares} | {means[3]:.1f} |")
    print(f"\nThe largest standard error is {stats.sem(found[:, :, :3]).max():.2%}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
