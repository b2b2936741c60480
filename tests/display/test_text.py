import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qreg_toolkit.display import text


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (81.482247, "81.482"),
        (0.56018055, "0.56018"),
        (-0.000123456, "-0.00012346"),
        (1.5e-9, "1.5000e-09"),
        (1234567.8, "1234568"),
        (9.999996, "10.000"),
        (3e12, "3.0000e+12"),
        (-0.0, "0"),
        (np.nan, "NaN"),
        (-np.inf, "-inf"),
        (np.int64(12345), "12,345"),
    ],
)
def test_format_number(value, shown):
    assert text.format_number(value) == shown


@given(st.floats(-1e300, 1e300, allow_subnormal=False), st.booleans())
def test_five_digits_are_right_in_any_units(value, trim):
    assert float(text.format_number(value, trim=trim)) == pytest.approx(value, rel=5.1e-5, abs=0)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ([0.1, 0.5], "0.1, 0.5"),
        (100.0, "100"),
        (np.True_, "True"),
        (None, ""),
        (pd.Timestamp("2020-03-01"), "2020-03-01"),
        (pd.Timedelta(days=3), "3 days"),
        ("a\nb\x1b[0m", "a b [0m"),
    ],
)
def test_format_value(value, shown):
    assert text.format_value(value) == shown


def test_a_pvalue_is_never_shown_as_zero():
    assert list(map(text.format_pvalue, [0, 0.0312, np.nan])) == ["<0.001", "0.031", "NaN"]


@pytest.mark.parametrize(
    ("raw", "escaped"),
    [
        ("a_b & 5% $#{}", r"a\_b \& 5\% \$\#\{\}"),
        (r"\input", r"\textbackslash{}input"),
        ("[a]--b", "{[}a{]}-{}-b"),
        ("größe α²", r"größe $\alpha$$^2$"),
        ("年", r"\ifdefined\Umathcode 年\else{[U+5E74]}\fi{}"),
        (text.Number("-1.2e-09**"), r"$-1.2\times10^{-9}{}^{**}$"),
    ],
)
def test_escape_latex(raw, escaped):
    assert text.escape_latex(raw) == escaped


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\t"])
def test_a_spreadsheet_finds_no_formula(start):
    assert text.escape_csv(f"{start}A1") == f"'{start}A1"


def test_a_negative_number_is_not_taken_for_a_formula():
    assert text.escape_csv(text.format_number(-1.23456789)) == -1.23456789
