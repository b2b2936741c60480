"""A fit's peak of allocated memory, as a multiple of its design, for several shapes of design.

python -m benchmarks.study_memory

The aim is at most 2, of which the model's own copy of the data takes a little over 1.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import qreg_toolkit as qt

from .harness import peak_bytes

SHAPES = ((1_000, 5), (3_000, 500), (2_000_000, 2), (2_000_000, 5), (1_000_000, 20))


def fits(n_rows: int, n_columns: int) -> dict[str, Callable[[], Any]]:
    rng = np.random.default_rng(0)
    exog = np.c_[np.ones(n_rows), rng.normal(size=(n_rows, n_columns - 1))]
    endog, counts = exog.sum(axis=1) + rng.normal(size=n_rows), rng.poisson(3, n_rows) * 1.0
    shifted = exog + 1e5 * (np.arange(n_columns) == 1)
    data = pd.DataFrame(exog[:, 1:]).add_prefix("x").assign(y=endog)
    return {
        "`QuantReg`": lambda: qt.QuantReg(endog, exog).fit(),
        "the same, on counts": lambda: qt.QuantReg(counts, exog).fit(),
        "the same, badly conditioned": lambda: qt.QuantReg(endog, shifted).fit(),
        "`GLM`, Poisson": lambda: qt.GLM(counts, exog, "poisson").fit(),
        "`mean_variance`": lambda: qt.mean_variance("y ~ .", data).fit(),
        "`QuantRegLasso`": lambda: qt.QuantRegLasso(endog, exog).fit(penalty=0.02),
    }


def main() -> None:
    for shape in ((30_000, 5), *SHAPES[:2]):  # Compiling would count as memory.
        for fit in fits(*shape).values():
            fit()
    columns = [
        {name: peak_bytes(fit) / (8 * n * p) for name, fit in fits(n, p).items()} for n, p in SHAPES
    ]
    print("| Fit |" + "".join(f" {n:,} × {p} |" for n, p in SHAPES))
    print("|---|" + "--:|" * len(SHAPES))
    for name in columns[0]:
        print(f"| {name} |" + "".join(f" {column[name]:.1f} |" for column in columns))


if __name__ == "__main__":
    main()
