import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from qreg_toolkit import InputError
from qreg_toolkit.design import Sample


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n", [10, 400_000])
def test_the_design_is_an_own_column_major_copy_without_incomplete_rows(order, n):
    exog = np.array(np.random.default_rng(0).normal(size=(n, 3)), order=order)
    endog = np.arange(n, dtype=float)
    rows = Sample.from_arrays(endog, exog).rows
    assert rows.exog["mean"].flags.f_contiguous
    assert not np.shares_memory(rows.exog["mean"], exog)
    assert not np.shares_memory(rows.y, endog)
    assert_array_equal(rows.exog["mean"], exog)
    exog[-1, 2] = endog[0] = np.nan
    sample = Sample.from_arrays(endog, exog)
    assert_array_equal(sample.rows.exog["mean"], exog[1:-1])
    assert_array_equal(sample.rows.index, endog[1:-1])
    exog[-1, 2] = np.inf
    with pytest.raises(InputError, match="exog is infinite or undefined in 1 row"):
        Sample.from_arrays(endog, exog)


def test_new_data_is_an_array_or_a_frame(data):
    sample = Sample.from_arrays(data.y.to_numpy(), np.c_[data.x, np.ones(60), data.z])
    assert sample.parts["mean"].names == ("x1", "const", "x2")
    assert sample.parts["mean"].has_intercept
    for new in (np.array([[2, 1, 3]]), [2, 1, 3], {"x2": 3, "x1": 2}, pd.DataFrame([[2, 1, 3]])):
        assert sample.prepare(new).exog["mean"].tolist() == [[2, 1, 3]]
    assert sample.prepare([[2, 1, None], [2, 1, 3]]).complete.tolist() == [False, True]
    with pytest.raises(InputError, match="the 3 columns"):
        sample.prepare(np.ones((4, 2)))


def test_pandas_input_is_matched_by_name_and_index(data):
    exog = data[["x", "k"]].convert_dtypes().assign(const=1)
    roles = {"weights": data.k[::-1] - 1}
    sample = Sample.from_arrays(data.y[::-1], exog, roles=roles)
    used = data[data.k > 1]
    for same in (sample, pickle.loads(pickle.dumps(sample)), sample.resample(sample.frame)):
        assert_array_equal(same.rows.y, used.y)
        assert_array_equal(same.rows.roles["weights"], used.k - 1)
        assert_array_equal(same.prepare(data[["z", "k", "x"]]).exog["mean"], exog.astype(float))
        assert list(same.predictors) == ["x", "k"]


@pytest.mark.parametrize(
    ("endog", "exog", "options", "message"),
    [
        (np.ones(3), np.ones((4, 2)), {}, "each of the 4 rows"),
        (np.ones((4, 2)), np.ones((4, 2)), {}, "each of the 4 rows"),
        (np.ones(0), np.ones((0, 2)), {}, "no rows"),
        (np.ones(2), np.ones((2, 0)), {}, "no columns"),
        (np.ones(2), np.ones((2, 2, 2)), {}, "must be a matrix"),
        (np.ones(2), [["a"], ["b"]], {}, "must hold numbers"),
        (np.ones(2), [1, np.nan], {"missing": "raise"}, "'exog' in 1 row"),
        (np.ones(2), np.ones(2), {"roles": {"weights": "w"}}, "not a column name"),
        ("y ~ x", pd.DataFrame({"x": [1.0]}), {}, "endog must have"),
    ],
)
def test_bad_arrays_are_refused(endog, exog, options, message):
    with pytest.raises(InputError, match=message):
        Sample.from_arrays(endog, exog, **options)
