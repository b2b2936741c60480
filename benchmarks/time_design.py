"""From a frame to a design matrix, beside patsy, and one-row predictions, beside statsmodels."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import patsy
import statsmodels.formula.api as smf

import qreg_toolkit as qt
from qreg_toolkit.design import Sample

from .harness import Timing, best_time

NUMBERS = " + ".join(f"x{j}" for j in range(10))


def simulate(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x")
    data["y"] = data.sum(axis=1) + rng.normal(size=n)
    for name, count in (("region", 5), ("product", 12)):
        labels = np.array([f"{name} {j}" for j in range(count)], dtype=object)
        data[name] = labels[rng.integers(count, size=n)]
    return data


def time_design(work: str, side: str, data: pd.DataFrame, target: float) -> Timing:
    formula = f"y ~ {side}"
    seconds, sample = best_time(lambda: Sample.from_formulas({"mean": formula}, data), 1)
    peer_seconds, (_, expected) = best_time(lambda: patsy.dmatrices(formula, data), 1)
    np.testing.assert_allclose(sample.rows.exog["mean"][::97], expected[::97], atol=1e-10)
    return Timing(f"design matrix, {work}", seconds, "patsy", peer_seconds, target)


def measure() -> Iterator[Timing]:
    large, small = simulate(1_000_000), simulate(300)
    plain = f"{NUMBERS} + region + product"
    yield time_design("1,000,000 rows, 10 numeric and 2 text columns", plain, large, 5)
    declared = large.astype({"region": "category", "product": "category"})
    yield time_design("the same as Categoricals", plain, declared, 2)
    marked = f"{NUMBERS} + C(region) + C(product)"
    yield time_design("200,000 rows, the text inside C()", marked, large[:200_000], 5)
    curved = "bs(x0, df=8) + np.exp(x1) + region * x2"
    yield time_design("200,000 rows, a spline and an interaction", curved, large[:200_000], 2)
    yield time_design("300 rows", plain, small, 5)
    for work, side in (("one predictor", "x0"), ("12 predictors", plain), ("a spline", curved)):
        ours, theirs = qt.glm(f"y ~ {side}", small).fit(), smf.ols(f"y ~ {side}", small).fit()
        seconds, answer = best_time(functools.partial(ours.predict, small[:1]), 0.5)
        peer_seconds, expected = best_time(functools.partial(theirs.predict, small[:1]), 0.5)
        np.testing.assert_allclose(answer, expected)
        yield Timing(f"one-row prediction, {work}", seconds, "statsmodels", peer_seconds, 1)
