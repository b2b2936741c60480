import copy
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from qreg_toolkit import InputError
from qreg_toolkit.design import Predictor, Sample
from tests.support.design import design_of, mixed_frame, sample_of

FORMULA = "y ~ x + log(x) + C(k) + k:z + g + flag + I(~flag & (g == 'a'))"


def with_gaps(table):
    """Return the frame as Python objects, with a different row missing in each column."""
    table = table.astype(object)
    for position in range(table.shape[1]):
        table.iloc[position, position] = None
    return table


def as_arrow(table):
    return pa.table(table.to_dict("list"))


CONVERSIONS = {
    "object": lambda d: d,
    "nullable": lambda d: d.convert_dtypes(),
    "arrow dtypes": lambda d: as_arrow(d).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow dictionary": lambda d: d.assign(
        g=d.g.astype(pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())))
    ),
    "decimal": lambda d: d.assign(x=[v and decimal.Decimal(str(v)) for v in d.x]),
    "arrow decimal": lambda d: d.assign(
        x=d.x.astype(float).astype(pd.ArrowDtype(pa.decimal128(9, 3)))
    ),
    "categorical": lambda d: d.astype({"g": "category"}),
    "sparse": lambda d: d.assign(z=pd.arrays.SparseArray(d.z.astype(float))),
    "pyarrow": as_arrow,
    "polars": lambda d: pl.from_arrow(as_arrow(d)),
    "polars categorical": lambda d: pl.from_arrow(as_arrow(d)).cast({"g": pl.Categorical}),
    "polars enum": lambda d: pl.from_arrow(as_arrow(d)).cast({"g": pl.Enum(["a", "b", "c"])}),
    "dict": lambda d: d.to_dict("list"),
    "records": lambda d: d.to_dict("records"),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_every_dtype_and_library_gives_the_same_design(data, name):
    expected = design_of(FORMULA, data[6:])
    converted = CONVERSIONS[name](with_gaps(data))
    assert_frame_equal(design_of(FORMULA, converted), expected, check_index_type=False)
    new = sample_of(FORMULA, data).prepare(converted)
    assert new.complete.tolist() == [True] + [False] * 5 + [True] * 54
    assert_allclose(new.exog["mean"][1:], expected)


@pytest.mark.parametrize(
    "term", ["center(x)", "standardize(x)", "bs(x, df=4)", "cr(x, df=4)", "s(x)"]
)
def test_incomplete_and_weightless_rows_go_before_anything_is_learnt(data, term):
    data["w"], data["id"], data["unused"] = 1.0, "p", np.nan
    data.loc[0, "x"] = data.loc[1, "z"] = data.loc[2, "w"] = data.loc[3, "id"] = np.nan
    data.loc[4, ["x", "w"]] = 1000, 0
    formulas = {"mean": f"y ~ {term}", "variance": "~ z"}
    sample = Sample.from_formulas(formulas, data, roles={"weights": "w", "groups": "id"})
    assert_array_equal(sample.rows.exog["mean"], design_of(f"y ~ {term}", data[5:]))
    assert (sample.n_dropped, sample.n_missing) == (5, 4)
    assert sample.positions.tolist() == sample.frame.index.tolist() == list(range(5, 60))
    with pytest.raises(InputError, match="missing: 'x' in 1 row, 'z' in 1 row"):
        Sample.from_formulas(formulas, data, missing="raise")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[:0], "no rows"),
        (lambda d: d.assign(x=None), "No rows are left.*'x' in 60 rows"),
        (lambda d: d.assign(x=np.where(d.index < 2, np.inf, d.x)), "x is infinite .* in 2 rows"),
        (lambda d: d.assign(y=-np.inf), "y is infinite"),
        (lambda d: d.assign(x=d.x.astype(str).str.replace(".", ",")), r"as text.*'1,0.*C\(x\)"),
        (lambda d: d.assign(x=["#DIV/0!", *d.x[1:]]), "as text, such as '#DIV/0!'"),
        (lambda d: d.assign(x=["?", *map(str, d.k[1:])]), r"as text, such as '\?'"),
        (lambda d: d.assign(y=[".", *map(str, d.y[1:])]), r"as text, such as '\.'"),
        (lambda d: d.assign(x=[f"${v:,.2f}" for v in 1000 * d.x]), "numbers stored as text"),
        (lambda d: d.assign(x=[f"2020-01-0{k}" for k in d.k]), "dates stored as text"),
        (lambda d: d.assign(x=d.x * 1j), "complex"),
        (lambda d: d.assign(x=[[1]] * 60), "one number, label or date"),
        (lambda d: d.rename(columns={"z": "x"}), "more than one column named 'x'"),
        (lambda d: {"y": [1, 2], "x": [1]}, "of one length"),
        (lambda d: pl.from_pandas(d).lazy(), "collect"),
        (lambda d: "data.csv", "read_table"),
    ],
)
def test_bad_data_is_refused_with_the_cause(data, change, message):
    with pytest.raises(InputError, match=message):
        sample_of("y ~ x", change(data))


def test_numerals_are_categories_when_marked_so(data):
    text = data.assign(k=data.k.astype(str))
    expected = design_of("y ~ C(k)", data)
    assert_frame_equal(design_of("y ~ C(k)", text), expected)
    assert_array_equal(design_of("y ~ k", text.astype({"k": "category"})), expected)
    assert_array_equal(design_of("y ~ C(k)", data.assign(k=data.k + 2**60)), expected)


def test_ordered_levels_can_be_compared_on_new_text(data):
    data["g"] = pd.Categorical(data.g, ["c", "b", "a"], ordered=True)
    rows = sample_of("y ~ 0 + as.numeric(g >= 'b')", data).prepare({"g": ["a", "c"]})
    assert rows.exog["mean"].ravel().tolist() == [1, 0]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.as_unit("s"),
        lambda t: t.date,
        lambda t: t.to_period("D"),
        lambda t: t.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda t: pd.array(t, dtype=pd.ArrowDtype(pa.timestamp("ms"))),
        lambda t: t - pd.Timestamp("1970-01-01"),
    ],
)
def test_dates_and_durations_count_days(change):
    data = pd.DataFrame({"y": 1.0, "t": change(pd.to_datetime(["1970-01-11", None, "1971-01-01"]))})
    sample = sample_of("y ~ 0 + t + center(t) + I(t - t.min())", data)
    assert sample.rows.exog["mean"].tolist() == [[10, -177.5, 0], [365, 177.5, 355]]
    assert sample.predictors["t"].unit.startswith("days")
    assert sample.prepare(data[2:]).exog["mean"].tolist() == [[365, 177.5, 355]]
    assert sample.prepare(sample.typical()).exog["mean"].tolist() == [[187.5, 0, 177.5]]


def test_new_data_of_another_kind_is_converted_or_refused(data):
    data["t"] = pd.date_range("1970-01-01", periods=60)
    sample = sample_of("y ~ 0 + x + t", data)
    assert sample.prepare({"x": True, "t": "1970-01-03"}).exog["mean"].tolist() == [[1, 2]]
    for new, message in [
        ({"x": "1,5", "t": "1970-01-03"}, "as text, such as '1,5'"),
        ({"x": 1, "t": "01/02/1970"}, "must hold dates"),
        ({"x": 1, "t": 3}, "was a datetime column"),
        ({"x": 1, "t": pd.Timestamp(0, tz="UTC")}, "no time zone"),
        ({"x": np.inf, "t": "1970-01-03"}, "infinite"),
    ]:
        with pytest.raises(InputError, match=message):
            sample.prepare(new)


def test_roles_follow_their_rows(data):
    data.index = data.index[::-1] + 100
    roles = {"weights": data.x.sort_values(), "offset": np.log(data.x), "exposure": list(data.k)}
    sample = sample_of("y ~ z", data, roles=roles | {"groups": "g", "trials": 20})
    assert_array_equal(sample.rows.roles["weights"], data.x)
    assert_array_equal(sample.rows.roles["groups"], pd.Categorical(data.g).codes)
    assert list(sample.role_columns.values()) == ["x", "offset", "exposure", "g", "trials"]
    assert_array_equal(sample.resample(sample.frame[9:]).rows.roles["offset"], np.log(data.x)[9:])
    assert sample.prepare(data[:1], roles=["trials"]).roles["trials"].tolist() == [20]
    with pytest.raises(InputError, match=r"fitted with exposure=.*needs a column 'exposure'"):
        sample.prepare(data, roles=["exposure"])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"weights": "z"}, r"weights \('z'\) must not be negative"),
        ({"weights": "X"}, "Did you mean 'x'"),
        ({"weights": "g"}, "must hold numbers"),
        ({"weights": np.zeros(60)}, "every row has a weight of 0"),
        ({"weights": np.ones(3)}, "each of the 60 rows"),
        ({"weights": pd.Series(1.0, range(1, 61))}, "index does not match"),
        ({"exposure": np.arange(60)}, "exposure must be positive.* 1 row"),
        ({"offset": np.full(60, np.inf)}, "infinite"),
        ({"trials": "x"}, "whole numbers"),
    ],
)
def test_bad_roles_are_refused(data, roles, message):
    with pytest.raises(InputError, match=message):
        sample_of("y ~ x", data, roles=roles)


@pytest.mark.parametrize(
    ("y", "success"),
    [
        ([True, False, True], True),
        (["yes", "no", "yes"], "yes"),
        (pd.Categorical(["alive", "dead", "alive"], ["dead", "other", "alive"]), "alive"),
    ],
)
def test_the_second_level_of_a_binary_response_is_the_success(y, success):
    data = pd.DataFrame({"y": y})
    for sample in (
        sample_of("y ~ 1", data, binary_response=True),
        Sample.from_arrays(data.y, np.ones((3, 1)), binary_response=True),
    ):
        assert (sample.rows.y.tolist(), sample.response.success) == ([1, 0, 1], success)
        assert sample.resample(sample.frame[:1]).rows.y.tolist() == [1]


def test_typical_values_are_valid_inputs(data):
    sample = sample_of("y ~ x + C(k) + g", data, roles={"exposure": data.x * 2, "weights": data.x})
    assert sample.predictors["k"] == Predictor("category", (1, 2, 3))
    assert sample.typical({"g": "a"}) == pytest.approx(
        {"x": data.x.median(), "k": data.k.mode()[0], "g": "a", "exposure": 2 * data.x.median()}
    )
    for at in ({"X": 1}, {"g": "d"}, {"k": 1.5}, {"x": "a"}, {"x": [1, 2]}, {"exposure": 0}, 3):
        with pytest.raises(InputError):
            sample.typical(at)


def test_a_sample_owns_its_data_and_copies(data):
    values = {name: data[name].to_numpy(copy=True) for name in data}
    sample = sample_of(FORMULA, values, roles={"weights": values["x"], "groups": values["k"]})
    before = copy.deepcopy(sample)
    assert pd.DataFrame(values).equals(mixed_frame())
    for column in values.values():
        column[:] = column[0]
    for after in (sample, pickle.loads(pickle.dumps(sample))):
        assert_frame_equal(after.frame, before.frame)
        assert_array_equal(after.rows.y, data.y)
        assert_array_equal(after.rows.roles["weights"], data.x)
    sample.frame.iloc[:, :2] = 0.0
    assert_array_equal(sample.rows.exog["mean"], before.rows.exog["mean"])


def test_taken_rows_keep_everything_in_step(data):
    rows = sample_of(
        "y ~ g + offset(x)", data.set_index(data.index * 2), roles={"weights": "k"}
    ).rows
    for chosen in (slice(3, 9), np.array([5, 5, 1]), data.flag.to_numpy()):
        taken = rows.take(chosen)
        assert taken.exog["mean"].flags.f_contiguous
        assert_array_equal(taken.exog["mean"], rows.exog["mean"][chosen])
        assert_frame_equal(taken.frame, rows.frame.iloc[chosen])
        assert_array_equal(
            np.c_[taken.y, taken.offset["mean"], taken.roles["weights"]],
            taken.frame[["y", "x", "k"]],
        )
