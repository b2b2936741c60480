import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from qreg_toolkit.distributions import BoxCox
from qreg_toolkit.solvers.mean_variance.laws import LAWS

Y = np.array([0.2, 1.0, 1.49, 1.5, 2.5, 6.0])
DENSITIES = {
    "normal": lambda scale, shape: stats.norm(1.5, scale),
    "t": lambda scale, shape: stats.t(np.exp(shape), 1.5, scale),
    "box-cox": lambda scale, shape: BoxCox(1.5, scale, shape),
}


@pytest.mark.parametrize("shape", [-1.5, -1e-3, 0.0, 0.03, 2.0, 9.0])
@pytest.mark.parametrize("name", LAWS)
def test_values_and_derivatives(name, shape):
    point, step = np.outer([1.5, -0.4, shape], np.ones(len(Y))), 1e-6
    terms = LAWS[name](Y, *point, "observed")
    assert_allclose(-terms.objective / 2, DENSITIES[name](np.exp(-0.2), shape).logpdf(Y), rtol=1e-9)
    for j, score in enumerate(terms.scores):
        move = step * np.eye(3)[:, [j]]
        up, down = (LAWS[name](Y, *(point + sign * move), None) for sign in (1, -1))
        assert_allclose((down.objective - up.objective) / (4 * step), score, rtol=1e-6, atol=1e-7)
        for i in range(j + 1):
            slope = (down.scores[i] - up.scores[i]) / (2 * step)
            assert_allclose(slope, terms.curvatures[i, j], rtol=1e-6, atol=1e-7)
