"""What the design layer promises, seen through each public model."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qreg_toolkit as qt

LINEAR = {"quantreg": qt.quantreg, "glm": qt.glm, "mean_variance": qt.mean_variance}
every_linear_model = pytest.mark.parametrize("model", LINEAR.values(), ids=LINEAR)
every_model = pytest.mark.parametrize("model", [*LINEAR.values(), qt.local], ids=[*LINEAR, "local"])
FORMULA = "y ~ log(x) + g"


@every_model
@pytest.mark.parametrize(
    "index",
    [
        pd.Index([0, 0, 1]),
        pd.Index(["z", "a", "m"]),
        pd.MultiIndex.from_arrays([[1, 1, 0], [2, 2, 2]]),
    ],
    ids=["duplicated", "unsorted", "multi-level"],
)
def test_predictions_keep_one_row_for_each_input_row(data, model, index):
    results = model(FORMULA, data).fit()
    new = data[:3].set_axis(index)
    for predict in (results.predict, results.predict_quantiles, results.predict_interval):
        whole = predict(new).to_numpy()
        gappy = predict(new.assign(x=[np.nan, *new.x[1:]]))
        assert gappy.index.equals(index)
        assert np.isnan(gappy.to_numpy()[0]).all()
        assert_allclose(gappy.to_numpy()[1:], whole[1:])
        assert np.isnan(predict(new.assign(g=None)).to_numpy()).all()
        assert predict(new[:0]).shape == (0, *whole.shape[1:])


@every_model
def test_bad_input_is_refused_at_fit_and_at_prediction(data, model):
    results = model(FORMULA, data).fit()
    for bad, message in [
        (data.drop(columns="x"), "no column 'x'"),
        (data.assign(x=0), r"log\(x\) is infinite or undefined in 60 rows"),
        (data.assign(x=["?", *map(str, data.x[1:])]), r"such as '\?'"),
    ]:
        for use in (results.predict, results.refit):
            with pytest.raises(qt.InputError, match=message):
                use(bad)
    with pytest.raises(qt.InputError, match="level 'new'"):
        results.predict(data.assign(g="new"))
    with pytest.raises(qt.InputError, match="'x' in 60 rows"):
        model(FORMULA, data.assign(x=np.nan), missing="raise")


@every_model
def test_a_fit_depends_on_nothing_but_the_values(data, model, monkeypatch):
    shift = 2.0  # noqa: F841
    formula = "y ~ I(x + shift) + g"
    results = model(formula, data).fit()
    expected = results.predict_quantiles().to_numpy()
    monkeypatch.setenv("SM_FORMULA_ENGINE", "formulaic")
    assert_array_equal(model(formula, pl.from_pandas(data)).fit().predict_quantiles(), expected)
    untouched = model(formula, data).fit()
    data.loc[:, ["x", "y"]] = 0.0
    assert_array_equal(untouched.predict_quantiles(), expected)


@every_linear_model
def test_an_offset_term_moves_the_fit(data, model):
    with_offset = model("y ~ x + offset(z)", data).fit().predict_quantiles(data)
    subtracted = model("I(y - z) ~ x", data).fit().predict_quantiles(data)
    assert_allclose(with_offset, subtracted.add(data.z, axis=0), rtol=1e-6)


@every_linear_model
def test_an_aliased_column_is_dropped_with_a_warning(data, model):
    with pytest.warns(qt.QregWarning, match=r"I\(2 \* x\)"):
        results = model("y ~ x + I(2*x)", data).fit()
    assert results.tidy().query("term == 'I(2 * x)'").estimate.isna().all()
    assert_allclose(results.predict(), model("y ~ x", data).fit().predict())


@every_linear_model
def test_fewer_rows_than_columns_is_refused(data, model):
    with pytest.raises(qt.InputError, match="only 2 usable rows"):
        model("y ~ x + z", data[:2]).fit()


@every_model
@pytest.mark.filterwarnings("ignore::qreg_toolkit.errors.QregWarning")
def test_a_constant_response_is_refused_or_predicted_exactly(data, model):
    try:
        quantiles = model("y ~ x", data.assign(y=3.0)).fit().predict_quantiles()
    except qt.QregError:
        assert model in (qt.glm, qt.mean_variance)
    else:
        assert_allclose(quantiles, 3)


def test_two_results_share_no_labels(engel, monkeypatch):
    # In pandas 2 an index of text holds objects, which can be written to.
    of_objects = functools.cache(lambda names: pd.Index(names, dtype=object))
    monkeypatch.setattr("qreg_toolkit.design.terms._built_index", of_objects)
    fits = [qt.glm("foodexp ~ income", engel).fit() for _ in range(2)]
    terms = [fit.params.index for fit in fits]
    for first, second in (terms, [fit.predict_interval().columns for fit in fits]):
        first.name = "edited"
        assert second.name is None
        assert not np.shares_memory(np.asarray(first), np.asarray(second))
