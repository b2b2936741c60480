"""Data whose mean and variance are known."""

import numpy as np
import pandas as pd


def spreading(n=400, seed=0, errors=None):
    """Return y = 1 + 2x + exp(0.75x)·error, whose log variance is 1.5x."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 2, n)
    noise = rng.normal(size=n) if errors is None else errors(rng, n)
    group = rng.choice(["b", "c", "d"], n)
    return pd.DataFrame({"x": x, "g": group, "y": 1 + 2 * x + np.exp(0.75 * x) * noise})


def curved(n=600, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(0, 2, n), rng.normal(size=n)
    mean, sd = np.sin(4 * x), 0.2 + (x - 0.7) ** 2
    return pd.DataFrame(
        {"x": x, "z": z, "mean": mean, "sd": sd, "y": mean + sd * rng.normal(size=n)}
    )


def coverage(result, data, share=0.9):
    band = result.predict_interval(data, coverage=share)
    return data["y"].between(band["lower"], band["upper"]).mean()


def labelled(frame):
    """Add the weights and groups of tests/fixtures/mean_variance.R."""
    row = np.arange(1, len(frame) + 1)
    return frame.assign(w=row % 3 + 1, g=row % 20)
