"""Shapes, blocks and arithmetic, which all kinds share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from qreg_toolkit import InputError
from qreg_toolkit import distributions as d

THREE = d.Normal([0.0, 10, 20], 2)


def test_a_vector_is_row_by_row_and_quantile_is_always_a_grid():
    u = [0.1, 0.5, 0.9]
    assert_allclose(THREE.ppf(u), stats.norm.ppf(u, [0, 10, 20], 2))
    assert_allclose(THREE.quantile(u), stats.norm.ppf(u, [[0], [10], [20]], 2))
    assert THREE.cdf(np.zeros((4, 5, 1))).shape == (4, 5, 3)
    assert THREE[1].cdf(np.zeros((4, 5))).shape == (4, 5)


def test_shapes_of_draws():
    assert [THREE.rvs(size).shape for size in (None, 3, 7, (2, 3))] == [
        (3,),
        (3, 3),
        (7, 3),
        (2, 3),
    ]
    assert [THREE[0].rvs(size).shape for size in (None, 7, (2, 5))] == [(1,), (7,), (2, 5)]


def test_a_distribution_owns_its_parameters():
    mean = np.array([1.0, 2.0])
    law = d.Poisson(mean)
    mean[:] = 9
    law.mean()[:] = 9
    assert_array_equal(law.mean(), [1, 2])


def test_blocks_and_threads_change_nothing(monkeypatch):
    mean = np.random.default_rng(0).uniform(1, 9, 70_000)
    answers = []
    for threads in "12":
        monkeypatch.setenv("QREG_NUM_THREADS", threads)
        answers.append(d.InverseGaussian(mean, 0.3).quantile([0.1, 0.9]))
    assert_array_equal(*answers)
    assert_allclose(
        answers[0][::7000].T, stats.invgauss.ppf([[0.1], [0.9]], 0.3 * mean[::7000]) / 0.3
    )


@pytest.mark.parametrize("wrap", [np.array, pd.Series, list])
def test_location_and_scale_act_on_the_quantiles(wrap):
    g, h, q = np.array([1.0, -2, 0]), np.array([3.0, 0, 0.1]), [0.05, 0.5, 0.8]
    for law in (d.Poisson(4), d.Gamma([1, 2, 3], 0.5)):
        assert_allclose(
            (wrap(g) + wrap(h) * law).quantile(q), g[:, None] + h[:, None] * law.quantile(q)
        )
    assert_allclose(((THREE - 10) / 2).mean(), [-5, 0, 5])


def test_atoms_survive_the_rounding_of_location_and_scale():
    random = np.random.default_rng(0)
    law = 1e3 * random.normal(size=500) + random.random(500) * d.Empirical(random.normal(size=20))
    levels = np.arange(1, 21)[:, None] / 20
    assert_array_equal(law.cdf(law.ppf(levels)), levels + np.zeros(500))
    assert_allclose(law.pmf(law.ppf(levels)), 0.05)


def test_missing_rows_answer_nan_and_leave_the_others_alone():
    complete = np.array([False, True, True, False, True])
    law, y = d.with_missing_rows(THREE, complete), np.arange(5.0)
    for method in ("cdf", "sf", "pdf", "crps"):
        assert_array_equal(getattr(law, method)(y)[complete], getattr(THREE, method)(y[complete]))
    rooted = d.Transformed(law, "sqrt")
    assert_allclose(rooted.crps(y)[complete], d.Transformed(THREE, "sqrt").crps(y[complete]))
    for values in (law.mean(), law.rvs(rng=0), law.ppf(0), law.cdf(np.inf), (2 * law).var()):
        assert_array_equal(np.isnan(values), ~complete)
    for values in (rooted.mean(), rooted.crps(y), d.Transformed(law).crps(y)):
        assert_array_equal(np.isnan(values), ~complete)
    assert np.isnan(law[0].cdf([1, 2])).all()
    assert d.with_missing_rows(THREE, None) is THREE


def test_blockwise_builds_each_row_once_and_never_too_many():
    mean, built = np.arange(1000.0), []

    def build(positions):
        built.append(len(positions))
        return d.Normal(mean[positions] / 1000, 1)

    law = d.Blockwise(1000, build, block_rows=128, support_kind="continuous")
    assert_allclose(law.quantile([0.5, 0.7])[:, 0], mean / 1000)
    assert sum(built) == 1000
    assert_allclose(d.Transformed(law).crps(1), d.Transformed(d.Normal(mean / 1000)).crps(1))
    assert sum(built) == 2000
    assert max(built) <= 128


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: THREE.ppf([0.1, 0.9]), r"3 rows.*use quantile\(q\)"),
        (lambda: THREE.quantile(90), "from 0 to 1, not 90"),
        (lambda: THREE.cdf(None), "y must be numbers"),
        (lambda: THREE.pmf(1), "continuous.*Use pdf"),
        (lambda: d.Poisson(1).pdf(1), "discrete.*Use pmf"),
        (lambda: THREE.rvs((5, 2)), "must end in the number of rows, 3"),
        (lambda: THREE[[True, False]], "mask of all the rows"),
        (lambda: -1 * THREE, "scale must be finite and at least 0"),
        (lambda: THREE + THREE, "must be numbers"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_iteration_gives_the_rows():
    assert [row.mean()[0] for row in THREE] == [0, 10, 20]
