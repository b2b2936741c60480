import copy
import csv
import io
import pickle
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from qreg_toolkit.display.summary import frame_grid, make_summary

AWKWARD = "=<b>$a_b$ & 5%"


@pytest.fixture
def summary():
    table = pd.DataFrame(
        {"coef": [81.482247, -0.56018055, np.nan], "P>|t|": [1e-9, 0.25, np.nan]},
        index=["Intercept", AWKWARD, "aliased"],
    )
    formula = "y ~ " + " + ".join(f"x{i}" for i in range(40))
    facts = [("Formula", formula), ("Rows used", 12345), (AWKWARD, AWKWARD)]
    return make_summary(AWKWARD, facts, [(AWKWARD, table)], [AWKWARD])


def test_it_is_a_statsmodels_summary(summary):
    assert isinstance(summary, Summary)
    assert all(isinstance(table, SimpleTable) for table in summary.tables)
    assert summary.tables[1].data[1] == ["Intercept", "81.482", "<0.001"]
    summary.add_extra_txt(["A remark."])
    assert repr(summary).endswith("A remark.")


def test_text_wraps_a_long_formula_and_aligns_decimal_points(summary):
    lines = str(summary).splitlines()
    assert max(map(len, lines)) <= 78
    assert "x39" in str(summary)
    assert "12,345" in str(summary)
    assert len({line.index(".") for line in lines if "81.48" in line or "0.560" in line}) == 1


def test_html_keeps_text_as_text(summary):
    page = ET.fromstring(f"<div>{summary.as_html()}</div>")
    assert page.find(".//b") is None
    assert list(page.itertext()).count(AWKWARD) == 6


def test_latex_keeps_text_as_text(summary):
    assert summary.as_latex().count(r"=\textless{}b\textgreater{}\$a\_b\$ \& 5\%") == 6


def test_csv_has_full_numbers_and_no_formula(summary):
    rows = list(csv.reader(io.StringIO(summary.as_csv())))
    assert ["'" + AWKWARD, "-0.56018055", "0.25"] in rows
    assert not any(cell.startswith("=") for row in rows for cell in row)


def test_it_can_be_copied_and_pickled(summary):
    assert pickle.loads(pickle.dumps(summary)).as_csv() == summary.as_csv()
    assert copy.deepcopy(summary).as_html() == summary.as_html()


def test_a_frame_with_two_levels_each_way():
    frame = pd.DataFrame(
        [[1, 0.25, "yes"]],
        index=pd.MultiIndex.from_tuples([(0.125, "x")], names=["q", "term"]),
        columns=pd.MultiIndex.from_tuples([("A", "n"), ("A", "share"), ("B", "ok")]),
    )
    assert frame_grid(frame).text_lines() == [
        "                   A        B",
        "               ---------   ---",
        "q       term   n   share   ok",
        "------------------------------",
        "0.125   x      1    0.25   yes",
    ]
