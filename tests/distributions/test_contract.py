import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from qreg_toolkit import distributions as d
from tests.support.contract import check_contract

MEANS = np.array([0.3, 2.0, 17.0, 420.0])
SAMPLE = np.random.default_rng(0).standard_t(6, size=(4, 41))
LEVELS = np.linspace(0.01, 0.99, 99)
GRID = stats.gamma.ppf(LEVELS, [[2], [3], [5], [9]]) / 4


def grid_rows(positions):
    return d.QuantileGrid(LEVELS, GRID[positions])


KINDS = {
    "normal": lambda: d.Normal(MEANS, [1, 2, 0.01, 50]),
    "normal with points": lambda: d.Normal(MEANS, [1, 0, 2, 0]),
    "one row": lambda: d.Normal(),
    "t": lambda: d.StudentT([1, 1.8, 5, np.inf]),
    "poisson": lambda: d.Poisson([0, 0.3, 17, 420, 1e7]),
    "binomial": lambda: d.Binomial([1, 20, 5000, 7, 7], [0.3, 0.9, 0.4, 0, 1]),
    "bernoulli": lambda: d.Binomial(1, [0.3, 0.9]),
    "negative binomial": lambda: d.NegativeBinomial(MEANS, [3, 0, 1e-9, 0.8]),
    "gamma": lambda: d.Gamma(MEANS, [2, 1, 0.1, 1e-5]),
    "inverse gaussian": lambda: d.InverseGaussian(MEANS, [3, 1, 1e-5, 0.01]),
    "tweedie": lambda: d.Tweedie(MEANS, [2, 1, 3, 0.02], 1.5),
    "tweedie near poisson": lambda: d.Tweedie([0.5, 9], 1, 1.05),
    "tweedie near gamma": lambda: d.Tweedie([0.5, 9], 1, 1.9),
    "beta": lambda: d.Beta([0.1, 0.5, 0.7], [8, 2, 900]),
    "box-cox": lambda: d.BoxCox(MEANS, [0.1, 0.3, 0.5, 0.12], [-1.5, 0, 1.2, -0.3]),
    "scaled t": lambda: MEANS + MEANS[::-1] * d.StudentT(6),
    "scaled sample": lambda: d.LocationScale(d.Empirical(SAMPLE[0]), MEANS, [0.1, 0, 3, 1e-3]),
    "scaled counts": lambda: 0.1 + d.Poisson(MEANS) / 7,
    "scaled grid": lambda: MEANS + MEANS * d.QuantileGrid(LEVELS, GRID[0]),
    "empirical": lambda: d.Empirical(SAMPLE.round(1)),
    "weighted": lambda: d.Empirical(SAMPLE, np.maximum(SAMPLE[::-1], 0)),
    "shared atoms": lambda: d.Empirical(SAMPLE[0], np.abs(SAMPLE)),
    "one atom": lambda: d.Empirical([3.0]),
    "grid": lambda: d.QuantileGrid(LEVELS, GRID),
    "crossing grid": lambda: d.QuantileGrid(np.linspace(0.1, 0.9, 41), SAMPLE),
    "tied grid": lambda: d.QuantileGrid(LEVELS, np.floor(GRID * [[1], [2], [3], [0]])),
    "log-normal": lambda: d.Transformed(d.Normal(np.log(MEANS), 0.6)),
    "log1p sample": lambda: d.Transformed(MEANS / 100 + 0.3 * d.Empirical(SAMPLE[0]), "log1p"),
    "log10 grid": lambda: d.Transformed(d.QuantileGrid(LEVELS, GRID / 4), "log10"),
    "log2 gamma": lambda: d.Transformed(d.Gamma([1, 2], 0.05), "log2"),
    "log blockwise": lambda: d.Transformed(d.Blockwise(4, grid_rows, block_rows=3)),
    "squared normal": lambda: d.Transformed(d.Normal(MEANS, 1), "sqrt"),
    "squared tied grid": lambda: d.Transformed(d.QuantileGrid(LEVELS, GRID.round() - 1), "sqrt"),
    "normal mixture": lambda: d.Mixture(d.Normal([0, 1, 5, 7], [1, 2, 1, 1]), [1, 3]),
    "count mixture": lambda: d.Mixture(d.Poisson(MEANS), [[1, 3], [1, 1]]),
    "marginal": lambda: d.Mixture(d.Gamma([1, 2, 3], 0.3)),
    "sample mixture": lambda: d.Mixture(d.Empirical(SAMPLE)),
    "blockwise": lambda: d.Blockwise(4, grid_rows, block_rows=3),
    "quantile function": lambda: d.from_quantile_function(lambda u, x: -x * np.log1p(-u), MEANS),
    "stepped function": lambda: d.from_quantile_function(
        lambda u: np.ceil(6 * u), support_kind="discrete"
    ),
    "cdf": lambda: d.from_cdf(lambda y, x: -np.expm1(-y / x), MEANS, support=(0, np.inf)),
    "censored cdf": lambda: d.from_cdf(stats.norm.cdf, support=(0, np.inf), support_kind="mixed"),
    "scipy": lambda: d.from_scipy(stats.weibull_min(2, scale=MEANS)),
    "discrete scipy": lambda: d.from_scipy(stats.geom([0.1, 0.6])),
    "mass table": lambda: d.from_mass_table(
        pd.DataFrame([[1, 0, 3], [0, 2, 2]], columns=[5, 1, 2])
    ),
    "density grid": lambda: d.from_density_grid(pd.DataFrame(np.maximum(SAMPLE, 0))),
    "complete rows": lambda: d.with_missing_rows(d.Poisson([1, 9]), [True, False, True])[::2],
}


@pytest.mark.parametrize("kind", KINDS)
def test_contract(kind):
    distribution = KINDS[kind]()
    check_contract(distribution)
    copied = pickle.loads(cloudpickle.dumps(distribution))
    assert_array_equal(copied.quantile([0.3]), distribution.quantile([0.3]))


@pytest.mark.parametrize("method", ["_cdf", "_ppf", "_log_likelihood", "_crps", "_mean", "_var"])
def test_the_contract_notices_a_wrong_method(method):
    def wrong(self, *arguments):
        return 0.9 * getattr(d.Gamma, method)(self, *arguments)

    with pytest.raises(AssertionError):
        check_contract(type("Wrong", (d.Gamma,), {method: wrong})(MEANS, 0.5))
