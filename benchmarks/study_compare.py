"""How often a comparison names a clear winner, or a weak spot, by simulation.

Run as ``python -m benchmarks.study_compare [replications]``.
"""

import sys

import numpy as np
import pandas as pd

import qreg_toolkit as qt

# Each is (the two formulas, the share of the variance that belongs to clusters of 10 rows).
CASES = {
    "Equally good predictors": (("y ~ a", "y ~ b"), 0.0),
    "The same, in clusters, with `groups=`": (("y ~ a", "y ~ b"), 0.8),
    "The second adds a useless predictor": (("y ~ a + b", "y ~ a + b + noise"), 0.0),
    "The second adds a real predictor": (("y ~ a", "y ~ a + b"), 0.0),
}


def replicate(
    rng: np.random.Generator, n: int, formulas: tuple[str, str], shared: float
) -> list[bool]:
    """Say whether each model wins clearly, and whether the first has a weak spot."""
    cluster = np.arange(n) // 10
    values = np.sqrt(shared) * rng.normal(size=(n, 4))[cluster]
    values += np.sqrt(1 - shared) * rng.normal(size=(n, 4))
    data = pd.DataFrame(values, columns=["a", "b", "noise", "y"])
    data["y"] += 0.5 * (data.a + data.b)
    fits = {formula: qt.glm(formula, data).fit() for formula in formulas}
    found = qt.compare(fits, groups=cluster if shared else None, rng=rng)
    behind = found.differences().p_value < 0.05
    return [*behind[::-1], formulas[0] in found.weak_spots.index]


def main(replications: int = 500) -> None:
    rng = np.random.default_rng(0)
    print(
        "| Models | Rows | First wins | Second wins | First has a weak spot |\n" + "|---" * 5 + "|"
    )
    for name, case in CASES.items():
        for n in (200, 2000):
            shares = np.mean([replicate(rng, n, *case) for _ in range(replications)], axis=0)
            print(f"| {name} | {n:,} | " + " | ".join(f"{s:.1%}" for s in shares) + " |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
