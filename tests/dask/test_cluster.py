"""Fits on worker processes, held to the same fits in memory."""

import os
import pickle

import dask.dataframe as dd
import numpy as np
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import qreg_toolkit as qt
from qreg_toolkit.errors import InputError

pytestmark = pytest.mark.usefixtures("client")

FORMULA = "y ~ x + z + g"
FITS = {
    "quantreg": lambda d: qt.quantreg(FORMULA, d, weights="w").fit(0.95),
    "glm": lambda d: qt.glm(
        "count ~ x + g", d, "negative_binomial", exposure="y", groups="firm"
    ).fit(),
    "mean_variance": lambda d: qt.mean_variance(FORMULA, d, variance="~ x").fit(iterate=True),
}


@pytest.mark.parametrize("name", FITS)
def test_fit_errors_summary_and_predictions_equal_those_in_memory(name, table, parts):
    ours, expected = FITS[name](parts), FITS[name](table)
    assert_frame_equal(ours.tidy(), expected.tidy(), rtol=1e-6)
    assert str(ours.summary()) == str(expected.summary())
    assert_series_equal(ours.fittedvalues.compute(), expected.fittedvalues)
    assert_frame_equal(ours.predict_interval(parts).compute(), expected.predict_interval(table))


def test_knots_and_levels_are_settled_over_all_partitions(table, parts):
    formula = "y ~ bs(x, df=5) + center(z) + g"
    ours, expected = (qt.glm(formula, data).fit() for data in (parts, table))
    assert_series_equal(ours.params, expected.params, rtol=1e-9)


def test_an_error_on_a_worker_names_its_cause_and_partition(parts):
    fit = qt.glm("y ~ g", parts.partitions[:5]).fit()
    with pytest.raises(InputError, match="'g' has the level 'a'"):
        fit.predict(parts).compute()
    with pytest.raises(InputError, match=r"(?s)must not be negative.*partition \d"):
        qt.quantreg("y ~ x", parts.assign(w=-parts.w), weights="w")


def test_a_result_on_parquet_files_pickles_without_rows(table, tmp_path):
    dd.from_pandas(table, npartitions=3, sort=False).to_parquet(tmp_path)
    packed = pickle.dumps(qt.glm(FORMULA, dd.read_parquet(tmp_path)).fit())
    assert len(packed) < 8 * len(table)
    assert_series_equal(pickle.loads(packed).bse, qt.glm(FORMULA, table).fit().bse)


def test_a_fit_survives_a_worker_that_dies_in_the_middle_of_a_pass(client, table, parts, tmp_path):
    fuse, test_process = tmp_path / "fuse", os.getpid()

    def die_once(frame):
        try:
            fuse.unlink()
        except FileNotFoundError:
            return frame
        assert os.getpid() != test_process
        os._exit(1)

    model = qt.quantreg(FORMULA, parts.map_partitions(die_once, meta=table.iloc[:0]))
    model.whitened()
    before = set(client.run(os.getpid).values())
    fuse.touch()
    ours = model.fit(0.5)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert np.array_equal(ours.params, qt.quantreg(FORMULA, table).fit(0.5).params)
