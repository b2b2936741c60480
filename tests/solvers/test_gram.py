"""Each way of summing X'WX against the plain product."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qreg_toolkit.solvers.blocks import Block
from qreg_toolkit.solvers.gram import weighted_gram


@pytest.mark.parametrize(("width", "filled"), [(1, 1), (7, 1), (60, 1), (60, 0.03)])
@pytest.mark.parametrize("lowest_weight", [None, 0, -1])
def test_the_sums_are_the_plain_product(width, filled, lowest_weight):
    rng = np.random.default_rng(width)
    columns = rng.normal(size=(width, 1300)) * (rng.random((width, 1300)) < filled)
    block = Block(columns, {}, 37, 1290)
    weights = None if lowest_weight is None else rng.uniform(lowest_weight, 2, len(block))
    scaled = block.exog if weights is None else block.exog * weights[:, None]
    assert_allclose(weighted_gram(block, weights), scaled.T @ block.exog, atol=1e-10)
