import numpy as np
import pandas as pd
import pytest

import qreg_toolkit as qt
from qreg_toolkit.analysis.held_out import count_fitted_rows

RESPONSES = {
    "continuous": lambda rng, x: rng.normal(x),
    "counts": lambda rng, x: rng.poisson(x / 50),
    "large counts": lambda rng, x: rng.poisson(20 * x),
    "three prices each": lambda rng, x: 10 * x + rng.integers(0, 3, len(x)),
    "one price each": lambda rng, x: 10 * x,
    "rare events": lambda rng, x: 1 * (rng.random(len(x)) < 0.03),
}


def draw(rng, n, response):
    x = rng.integers(1, 200, n)
    return pd.DataFrame({"x": x, "y": RESPONSES[response](rng, x)})


def count(old, new):
    sample = qt.quantreg("y ~ x", old).sample
    return count_fitted_rows(sample, sample.prepare(new, response=True))


@pytest.mark.parametrize("response", RESPONSES)
def test_new_rows_pass_although_values_and_labels_recur(response):
    rng = np.random.default_rng(0)
    for n_old, n_new in [(2000, 500), (100, 100), (500, 20), (100, 2000)]:
        assert count(draw(rng, n_old, response), draw(rng, n_new, response)) == 0


@pytest.mark.parametrize("response", RESPONSES)
def test_fitted_rows_are_known_by_their_labels(response):
    data = draw(np.random.default_rng(1), 600, response)
    assert count(data[:400], data[250:]) == 150


@pytest.mark.parametrize("response", ["continuous", "large counts"])
def test_fitted_rows_are_known_by_their_values_after_the_labels_are_reset(response):
    data = draw(np.random.default_rng(2), 600, response)
    assert count(data[:400], data[250:].reset_index(drop=True)) == pytest.approx(150, abs=8)


def test_one_fitted_row_is_found_among_many_new_ones():
    rng = np.random.default_rng(3)
    old, new = (draw(rng, 50_000, "continuous") for _ in range(2))
    new.index += len(old)
    assert count(old, new) == 0
    assert count(old, pd.concat([new, old[7:8].astype(float)])) == 1
