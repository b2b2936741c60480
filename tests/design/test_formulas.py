import math
import pickle

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from qreg_toolkit import InputError
from qreg_toolkit.design import Sample, UnseenLevelError, limits
from tests.support.design import design_of, mixed_frame, sample_of


@pytest.mark.parametrize(
    "side",
    [
        "1",
        "x + g + flag",
        "x*g + np.log(x)",
        "0 + g:C(k) + flag",
        "g*C(k)*z - 1",
        "g/x + x:z",
        "(x + z + g)**2 - x:z",
        "g:C(k)",
        "-1 + x + 1",
        "C(g, Sum)*z + C(k, Poly)",
        "0 + C(g, Helmert) + C(k, Diff)",
        "C(g, Treatment('b')) + C(k, Treatment(reference=2))",
        "C(g, levels=['c', 'a', 'b'])",
        "C(g, [[1, 0], [0, 2], [3, 3]])",
        "center(x) + standardize(z) + scale(k)",
        "bs(x, df=5):g + bs(z, knots=[0], degree=2)",
        "0 + cr(x, df=4)",
        "0 + cc(x, df=4)",
        "cr(x, df=4, constraints='center') + cc(z, df=3, constraints='center')",
        "te(cr(x, df=3), cr(z, df=3), constraints='center')",
        "I(x > 2) + I(g == 'a') + Q('z')",
        "I(~flag & (x > 2))",
    ],
)
def test_names_and_values_are_patsys(data, side):
    expected = patsy.dmatrix(side, data)
    sample = sample_of(f"y ~ {side}", data)
    terms = sample.parts["mean"]
    assert list(terms.names) == expected.design_info.column_names
    assert terms.slices == dict(expected.design_info.term_name_slices)
    assert sample.rows.exog["mean"].flags.f_contiguous
    assert_allclose(sample.rows.exog["mean"], expected, atol=1e-10)
    assert_allclose(sample.prepare(data[5:6]).exog["mean"], expected[5:6], atol=1e-10)


def test_r_functions_give_rs_columns_on_fitted_and_new_rows(r_fixture):
    fixture = r_fixture("design")
    data = pd.DataFrame(fixture["data"]).assign(y=1.0)
    for case in fixture["cases"]:
        sample = sample_of(f"y ~ {case['side']}", data)
        new = sample.prepare(pd.DataFrame(case["new"]))
        assert_allclose(sample.rows.exog["mean"], case["fitted"], atol=1e-10, err_msg=case["side"])
        assert_allclose(new.exog["mean"], case["predicted"], atol=1e-9, err_msg=case["side"])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "Int32", "float32"])
def test_powers_and_differences_of_whole_numbers_do_not_wrap(dtype):
    data = pd.DataFrame({"y": [1.0, 2, 3], "x": pd.array([1, 2, 100], dtype=dtype)})
    design = design_of("y ~ 0 + I(x^2) + I(x**12) + I(2 * x^2 + 1) + I(x - 5) + I(x^-1)", data)
    assert_allclose(design.iloc[2], [1e4, 1e24, 20001, 95, 0.01])
    assert design.iloc[0, 3] == -4


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x**2", r"I\(x\*\*2\)"),
        ("y ~ x + x^3", r"I\(x\*\*3\)"),
        ("y ~ log(x)^0.5", r"I\(log\(x\)\*\*0.5\)"),
        ("y ~ x*x", r"I\(x\*\*2\)"),
        ("y ~ 2*x", r"inside I\(\)"),
        ("y ~ 1/x", r"I\(1 / x\)"),
        ("y ~ flg", "no column 'flg'. Did you mean 'flag'"),
        ("y ~ np.log(X)", "no column 'X'. Did you mean 'x'"),
        ("y ~ I(x * zz)", "no column 'zz'"),
        ("y ~ `no such`", "no column 'no such'"),
        ("y ~ nothing(x)", "calls 'nothing'"),
        ("y ~ x + (1 | g)", "Random effects"),
        ("y + z ~ x", "one response"),
        ("cbind(k, k) ~ x", "trials="),
        ("~ x", "needs a response"),
        ("y", "has one ~"),
        ("y ~ x ~ z", "has one ~"),
        ("y ~", "Nothing follows"),
        ("y ~ 0", "no terms"),
        ("y ~ (x", "Cannot read"),
        ("y ~ x z", "Join terms with"),
        ("y ~ x # z", "stray #"),
        ("y ~ offset(x):g", "interaction"),
        ("y ~ I(x.fillna(0))", "missing values are dropped before"),
        ("y ~ I(x.mean())", "one value"),
        ("y ~ log(g)", "must hold numbers"),
        ("y ~ C(g, Treatment('B'))", "Did you mean 'b'"),
        ("y ~ C(g, levels=['a', 'b'])", "does not list 'c'"),
        ("y ~ poly(k, 3)", "less than the number of distinct values"),
        ("y ~ bs(x, dof=4)", "dof"),
        ("y ~ bs(x, df=10**9)", "at most 1,000"),
        ("y ~ I(x * 9**9**9)", "Cannot compute"),
        ("y ~ log(z)", r"log\(z\) is infinite or undefined in \d+ rows"),
        ("log(k - 1) ~ x", r"log\(k - 1\) is infinite or undefined in \d+ rows"),
        ("y ~ bs(log(z), df=4)", "undefined in"),
        ("g ~ x", "must hold numbers"),
        (None, "A formula is text"),
    ],
)
def test_bad_formulas_are_refused_with_the_cause(data, formula, message):
    with pytest.raises(InputError, match=message):
        sample_of(formula, data)


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "x.shift(1).bfill()",
        "np.cumsum(x)",
        "pd.qcut(x, 3)",
        "pd.cut(x, 3)",
        "I(x - x[0])",
    ],
)
def test_terms_that_look_at_other_rows_are_refused(data, term):
    with pytest.raises(InputError, match="depends on the other rows"):
        sample_of(f"y ~ {term}", data)


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I((x - np.mean(x)) / np.std(x))",
        "I((x - mean(x)) / sd(x))",
        "I(x / max(x))",
        "I(x > x.median())",
        "x.clip(x.quantile(0.1), x.quantile(0.9))",
        "bs(x, knots=np.quantile(x, [0.3, 0.6]))",
        "pd.cut(x, [0, 2, 3, 9])",
        "x.apply(lambda v: max(v, 2))",
        "g.map({'a': 1, 'b': 4, 'c': 9})",
    ],
)
def test_summaries_keep_their_fitted_value(data, term):
    sample = sample_of(f"y ~ {term}", data)
    assert_allclose(sample.prepare(data[7:9]).exog["mean"], sample.rows.exog["mean"][7:9])


@pytest.mark.parametrize(
    "name",
    [
        "my col",
        "Sepal.Length",
        "class",
        "C",
        "Intercept",
        "größe",
        "µm",
        "a^b ~ #1",
        "2019",
        "np",
        "s",
    ],
)
def test_any_column_name_works(data, name):
    renamed = data.rename(columns={"x": name})
    spellings = [f"`{name}`", f"Q({name!r})"] + [name] * name.replace(".", "").isidentifier()
    expected = design_of("y ~ x + np.log(x) + C(k)", data).to_numpy()
    for typed in spellings:
        design = design_of(f"y ~ {typed} + np.log({typed}) + C(k)", renamed)
        assert_array_equal(design, expected)
        assert design.columns.is_unique
    assert_array_equal(design_of("y ~ .", renamed), design_of("y ~ .", data))


def test_a_name_that_needs_backticks_says_so(data):
    for name in ("my col", "price-usd"):
        with pytest.raises(InputError, match=f"backticks: `{name}`"):
            sample_of(f"y ~ {name}", data.rename(columns={"x": name}))


def test_dot_leaves_out_the_response_and_roles_and_keeps_its_meaning(data):
    data["id"] = np.nan
    formulas = {"mean": "log(y) ~ . - id - flag", "variance": "~ . - id - g - flag"}
    sample = Sample.from_formulas(formulas, data, roles={"weights": "k"})
    assert sample.parts["mean"].predictors == ("x", "z", "g")
    assert sample.parts["variance"].predictors == ("x", "z")
    assert sample.n_dropped == 0
    for other in (sample.frame, data.assign(extra=1.0)):
        assert sample.resample(other).parts["mean"].names == sample.parts["mean"].names


def test_thousands_of_terms_are_fine():
    data = pd.DataFrame(np.ones((2, 1500))).add_prefix("x").assign(y=1)
    assert design_of("y ~ " + " + ".join(data.columns[:-1]), data).shape == (2, 1501)


def test_offsets_are_summed_and_stay_with_their_part(data):
    formulas = {"mean": "y ~ z + offset(log(x)) + offset(k)", "variance": None}
    sample = Sample.from_formulas(formulas, data)
    assert sample.parts["mean"].names == ("Intercept", "z")
    assert list(sample.rows.offset) == ["mean"]
    assert sample.rows.exog["variance"] is sample.rows.exog["mean"]
    assert_allclose(sample.prepare(data[:3]).offset["mean"], (np.log(data.x) + data.k)[:3])


@pytest.mark.parametrize(
    ("left", "transform"),
    [
        ("y", None),
        ("I(y)", None),
        ("np.log(y)", "log"),
        ("log(y + 1)", "log1p"),
        ("sqrt(y)", "sqrt"),
    ]
    + [(left, "other") for left in ("log(y + 2)", "log(y, 3)", "y / 2")],
)
def test_the_response_names_its_transform(data, left, transform):
    response = sample_of(f"{left} ~ x", data).response
    assert (response.name, response.column, response.transform) == (left, "y", transform)


def test_the_callers_names_are_captured_at_fit_time(data):
    knots, settings = [2.0, 3.0], {"power": 2}
    log, scale, s = math.log, 10, "unrelated"  # noqa: F841
    bend = lambda v: v ** settings["power"]  # noqa: E731, F841
    formula = "y ~ bend(x) + bs(x, knots=knots) + I(log(x) / scale) + s(z, k=4)"
    sample = Sample.from_formulas({"mean": formula}, data)
    assert_allclose(sample.rows.exog["mean"][:, [1, 7]], np.c_[data.x**2, np.log(data.x) / 10])
    knots.append(4.0)
    settings["power"] = 3
    for same in (sample, pickle.loads(pickle.dumps(sample)), sample.resample(data)):
        assert_array_equal(same.prepare(data).exog["mean"], sample.rows.exog["mean"])


def test_the_callers_function_replaces_ours_and_cannot_change_the_frame(data):
    def center(v):
        v -= 100
        return v

    sample = Sample.from_formulas({"mean": "y ~ center(x)"}, data)
    assert data.equals(mixed_frame())
    assert_allclose(sample.rows.exog["mean"][:, 1], data.x - 100)


def test_variables_never_stand_in_for_columns(data):
    x = data.x.to_numpy()
    sample = Sample.from_formulas({"mean": "y ~ z + log(x)"}, data)
    with pytest.raises(InputError, match="no column 'x'"):
        sample.prepare(data[["z"]])
    with pytest.raises(InputError, match="array outside the data"):
        Sample.from_formulas({"mean": "y ~ I(z * x)"}, data.drop(columns="x"))
    with pytest.raises(InputError, match="no column 'missing'"):
        Sample.from_formulas({"mean": "y ~ I(z * missing)"}, data.assign(x=x))


def test_levels_are_those_of_the_fitted_rows(data):
    data["g"] = pd.Categorical(data.g, ["unused", "c", "a", "b", "dropped"])
    data.loc[0, ["g", "y"]] = "dropped", np.nan
    sample = sample_of("y ~ g", data)
    assert sample.parts["mean"].names == ("Intercept", "g[T.a]", "g[T.b]")
    assert sample.prepare({"g": ["b"]}).exog["mean"].tolist() == [[1, 0, 1]]


@pytest.mark.parametrize(
    ("term", "column", "values"),
    [
        ("g", "g", [None, "a", "d", "d"]),
        ("C(g, Sum):x", "g", [None, "a", "d", "d"]),
        ("s(x, by=g, k=4)", "g", [None, "a", "d", "d"]),
        ("C(k)", "k", [np.nan, 1.0, 7.0, 7.0]),
    ],
)
def test_an_unseen_level_names_itself_and_its_rows(data, term, column, values):
    with pytest.raises(
        UnseenLevelError, match=f"'{column}' has the level ('d'|7) in 2 rows"
    ) as info:
        sample_of(f"y ~ {term}", data).prepare(data[:4].assign(**{column: values}))
    error = pickle.loads(pickle.dumps(info.value))
    assert (error.column, error.positions.tolist()) == (column, [2, 3])


def test_oversized_designs_are_refused_by_name(data, monkeypatch):
    n = 30_000
    wide = pd.DataFrame(
        {"y": 1.0, "id": np.arange(n), "a": np.arange(n) % 150, "b": np.arange(n) % 149}
    )
    with pytest.raises(InputError, match=r"C\(id\) would make 29,999 columns.*10,000"):
        sample_of("y ~ C(id)", wide)
    with pytest.raises(InputError, match=r"C\(a\):C\(b\) would make"):
        sample_of("y ~ C(a):C(b)", wide)
    with pytest.raises(InputError, match="more than 50,000 terms"):
        sample_of("y ~ .*.", pd.DataFrame(np.ones((1, 300))).assign(y=1))
    monkeypatch.setattr(limits, "memory_limit", lambda: 1e7)
    with pytest.raises(InputError, match=r"30,000 rows × 150 columns.*widest term is C\(a\)"):
        sample_of("y ~ C(a)", wide)


PIECES = [
    *"xzgky.012++-*/:^(()),`'\"~=[]é$\\|!\0\n",
    *(f"{name}(" for name in ("I", "C", "s", "bs", "cr", "poly", "log", "offset", "Q", "te")),
    *("flag", "0.5", "**", "df=", "by=", ".mean()", "'a'", "lambda"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8), st.sampled_from(["", " "]))
def test_any_text_gives_a_finite_design_or_an_input_error(pieces, gap):
    try:
        design = design_of("y ~ " + gap.join(pieces), mixed_frame())
    except InputError:
        return
    assert np.isfinite(design.to_numpy()).all()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x > 0.5 & flag", [0, 0, 1, 0]),
        ("~flag & x > 0.5", [0, 0, 0, 1]),
        ("x > 0.8 | g == 'a|b' & flag", [1, 0, 0, 1]),
        ("(x > 0.5) & (g == 'c')", [0, 0, 1, 1]),
        ("x < 0.2 or x > 0.8", [1, 0, 0, 1]),
    ],
)
def test_comparisons_bind_more_tightly_than_logic_as_in_r(condition, expected):
    data = {"y": [1, 2, 3, 5], "x": [0.1, 0.3, 0.6, 0.9], "g": ["a|b", "a|b", "c", "c"]}
    data["flag"] = [True, False, True, False]
    sample = Sample.from_formulas({"mean": f"y ~ I({condition})"}, data)
    assert_array_equal(sample.rows.exog["mean"][:, 1], expected)


def test_the_response_cannot_predict_itself():
    with pytest.raises(InputError, match="y is on both sides"):
        Sample.from_formulas({"mean": "y ~ x + y"}, {"y": [1, 2, 4], "x": [1, 2, 3]})
