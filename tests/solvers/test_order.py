import numpy as np
import pytest

from qreg_toolkit.solvers.order import order_statistics


@pytest.mark.parametrize("counts", [[1] * 9, [3] * 9, [2, 0, 1, 5, 1, 0, 3, 1, 2]])
def test_a_weight_is_a_repeated_value(counts):
    values = np.random.default_rng(0).normal(size=9)
    ranks = np.arange(1.0, sum(counts) + 1)
    found = order_statistics(values, ranks, np.array(counts, dtype=float))
    np.testing.assert_array_equal(found, np.sort(np.repeat(values, counts)))
