import numpy as np
import pytest

from qreg_toolkit.solvers.blocks import ArrayRows
from qreg_toolkit.solvers.whitening import whiten

rng = np.random.default_rng(0)
ONE, X, Z = np.ones(500), rng.normal(size=500), rng.normal(size=500)
YEAR = rng.integers(1950, 2020, 500).astype(float)


@pytest.mark.parametrize("weights", [None, rng.uniform(0.1, 9, 500)])
@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        ([ONE, X, Z], [1, 1, 1]),
        ([ONE, YEAR, YEAR**2, YEAR**3], [1, 1, 1, 1]),
        ([ONE, X * 1e180, Z * 1e-180], [1, 1, 1]),
        ([ONE, X + 1.7e9], [1, 1]),
        ([ONE, X, 2 * X, Z], [1, 1, 0, 1]),
        ([ONE, 0 * X, X > 0, X <= 0], [1, 0, 1, 0]),
        ([ONE, X + 1e6, Z + 1e6, X - Z], [1, 1, 1, 0]),
    ],
)
def test_finds_the_rank_and_orthonormal_coordinates(columns, kept, weights):
    exog = np.column_stack(columns)
    whitened = whiten(ArrayRows(exog, weights=weights))
    assert whitened.kept.tolist() == kept
    z = whitened.source.columns.T @ whitened.transform
    w = ONE if weights is None else weights
    np.testing.assert_allclose((z.T * w) @ z / w.sum(), np.eye(sum(kept)), atol=1e-5)
    np.testing.assert_allclose(exog @ whitened.to_original, z, atol=1e-5)
