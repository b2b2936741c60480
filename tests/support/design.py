"""A small frame with columns of each plain kind, and short ways to build designs from it."""

import numpy as np
import pandas as pd

from qreg_toolkit.design import Sample


def mixed_frame(n=60):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, n).round(3)
    return pd.DataFrame(
        {
            "y": (2 + x + rng.gamma(2, size=n)).round(3),
            "x": x,
            "z": rng.normal(size=n).round(3),
            "k": rng.integers(1, 4, n),
            "g": rng.choice(["a", "b", "c"], n).tolist(),
            "flag": rng.random(n) < 0.5,
        }
    )


def sample_of(formula, data, **options):
    return Sample.from_formulas({"mean": formula}, data, **options)


def design_of(formula, data, **options):
    """Return the fitted design as a frame."""
    sample = sample_of(formula, data, **options)
    return pd.DataFrame(sample.rows.exog["mean"], sample.rows.index, sample.parts["mean"].names)
