"""Data with a known curve."""

import numpy as np
import pandas as pd


def wave(n=300, seed=0):
    """Return rows where y = sin(2πx) + w/2 + noise of sd 0.3, and z has no effect."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(size=n), "z": rng.uniform(size=n)})
    data = data.assign(w=rng.normal(size=n), g=rng.choice(["a", "b"], n), k=rng.integers(1, 4, n))
    data["truth"] = np.sin(2 * np.pi * data.x) + data.w / 2
    return data.assign(y=data.truth + 0.3 * rng.normal(size=n))


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def differences(result, kind="roughness", part="mean"):
    """Return each curve's matrix of differences, over all the columns of the design."""
    terms = result.sample.parts[part]
    identity = np.eye(len(terms.names))
    return [getattr(smooth, kind) @ identity[smooth.slice] for smooth in terms.smooths]
