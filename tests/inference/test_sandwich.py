import numpy as np
import pytest

from qreg_toolkit.errors import EstimationError
from qreg_toolkit.inference.sandwich import ScoreSums, leverage_factors, leverages

SCORES = np.random.default_rng(0).normal(size=(30, 2))
GROUPS = np.arange(30) % 7 * 1000


def test_clusters_may_span_blocks():
    parts = ScoreSums.of(SCORES[:11], GROUPS[:11]) + ScoreSums.of(SCORES[11:], GROUPS[11:])
    totals = np.array([SCORES[group == GROUPS].sum(axis=0) for group in set(GROUPS)])
    assert parts.n_clusters == 7
    np.testing.assert_allclose(parts.meat(), totals.T @ totals * 7 / 6)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_count_is_a_repeated_row(clustered):
    counts = np.arange(30) % 3 + 1
    rows = np.repeat(np.arange(30), counts)
    counted = ScoreSums.of(SCORES, GROUPS if clustered else None, counts)
    repeated = ScoreSums.of(SCORES[rows], GROUPS[rows] if clustered else None)
    np.testing.assert_allclose(counted.meat(), repeated.meat())


def test_one_cluster_is_refused():
    with pytest.raises(EstimationError, match="at least two groups"):
        ScoreSums.of(SCORES, np.zeros(30)).meat()


def test_a_row_fitted_exactly_adds_nothing():
    x = np.column_stack([np.ones(5), np.arange(5) == 0])
    leverage = leverages(x, np.linalg.inv(x.T @ x))
    np.testing.assert_allclose(leverage_factors(leverage, "HC3"), [0] + [4 / 3] * 4)
