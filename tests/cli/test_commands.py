import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import qreg_toolkit as qt
from qreg_toolkit.cli import main

FORMULA = "foodexp ~ income"


@pytest.fixture
def qreg(engel, tmp_path, monkeypatch, capsys):
    """Return a function that runs the command in a folder that holds Engel's data."""
    monkeypatch.chdir(tmp_path)
    for name, rows in {"engel": engel, "old": engel[::2], "new": engel[1::2]}.items():
        rows.to_csv(f"{name}.csv", index=False)

    def run(*arguments, code=0):
        assert main(arguments) == code
        return capsys.readouterr()

    return run


def table(output):
    return pd.read_csv(io.StringIO(output.out))


def test_fit_prints_rs_values_on_standard_output_and_progress_on_standard_error(qreg):
    arguments = ["fit", "engel.csv", FORMULA, "--q", "0.1", "--q", "0.9", "--cov-type", "nid"]
    output = qreg(*arguments, "--format", "csv")
    found = table(output)
    assert_allclose(found.estimate, [110.141574, 0.40176576, 67.350872, 0.68629948], rtol=1e-7)
    assert_allclose(found.std_error, [29.397679, 0.04024017, 22.395383, 0.02849072], rtol=1e-6)
    assert output.err == "Fitted: Quantile regression, on 235 rows\n"
    quiet = qreg(*arguments, "--format", "json", "--quiet")
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(quiet.out)), found)
    assert quiet.err == ""


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ([], "Quantile regression"),
        (["--family", "gamma"], "Gamma GLM"),
        (["--errors", "t"], "Mean and variance"),
        (["--k", "20"], "Nearest neighbours"),
        (["--model", "glm"], "Gaussian GLM"),
        (["--model", "quantreg-lasso"], "Lasso quantile regression"),
    ],
)
def test_the_options_pick_the_model(qreg, options, title):
    assert qreg("fit", "engel.csv", FORMULA, *options).out.split("\n")[0].strip() == title


def test_a_lasso_prints_its_coefficients_as_csv(qreg):
    found = table(qreg("fit", "engel.csv", FORMULA, "--model", "quantreg-lasso", "-f", "csv"))
    assert list(found.term) == ["Intercept", "income"]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("e.xlsx", lambda data, name: data.to_excel(name, index=False)),
        ("e.parquet", pd.DataFrame.to_parquet),
        ("e.csv", lambda data, name: data.to_csv(name, sep=";", decimal=",", index=False)),
    ],
)
def test_any_file_that_read_table_reads(qreg, engel, name, write):
    write(engel, name)
    assert table(qreg("fit", name, FORMULA, "-f", "csv")).estimate[1] == pytest.approx(0.56018055)


def test_predict_from_a_saved_model(qreg, engel):
    qreg("fit", "old.csv", "np.log(foodexp) ~ log(income)", "-m", "glm", "--save", "fit.qreg")
    fit, new = qt.glm("log(foodexp) ~ log(income)", engel[::2]).fit(), engel[1::2]
    found = table(qreg("predict", "fit.qreg", "new.csv", "--keep", "income"))
    assert list(found) == ["income", "prediction", "lower", "upper"]
    assert_allclose(found, np.c_[new.income, fit.predict(new), fit.predict_interval(new)])
    found = table(qreg("predict", "fit.qreg", "new.csv", "-q", "0.5", "--back-transform"))
    assert_allclose(found["0.5"], np.exp(fit.predict(new)))
    options = ["--coverage", "0.8", "--calibration", "new.csv"]
    expected = qt.conformalize(fit, new, coverage=0.8).predict_interval(engel)
    assert_allclose(table(qreg("predict", "fit.qreg", "engel.csv", *options)), expected)


def test_labels_stay_text_and_a_missing_prediction_is_null(qreg):
    qreg("fit", "engel.csv", FORMULA, "--save", "fit.qreg")
    pd.DataFrame({"=id": ["=1+1", "größe"], "income": [-5e3, None]}).to_csv("x.csv", index=False)
    arguments = ["predict", "fit.qreg", "x.csv", "--keep", "=id", "-q", "0.5"]
    assert re.fullmatch(r"'=id,0\.5\n'=1\+1,-2719\.\d+\ngröße,\n", qreg(*arguments).out)
    assert json.loads(qreg(*arguments, "-f", "json").out)[1] == {"=id": "größe", "0.5": None}


def test_compare_gives_the_librarys_scores(qreg, engel):
    def fits(data):
        return [qt.glm(FORMULA, data).fit(), qt.quantreg(FORMULA, data).fit()]

    options = [FORMULA, "-m", "gaussian", "-m", "quantreg", "-f", "csv"]
    output = qreg("compare", "engel.csv", *options, "--seed", "4", "--cv", "3")
    assert_allclose(table(output).iloc[:, 1:], qt.compare(fits(engel), cv=3, rng=4).table)
    assert "Quantile regression is the clear winner" in output.err
    found = table(qreg("compare", "old.csv", *options, "--test", "new.csv", "--by", "income"))
    expected = qt.compare(fits(engel[::2]), engel[1::2]).subgroups("income")
    assert_allclose(found.coverage, expected.coverage)


def test_compare_puts_several_formulas_on_one_scale(qreg):
    output = qreg("compare", "engel.csv", FORMULA, "log(foodexp) ~ log(income)", "-m", "gaussian")
    assert "Transformed back to the scale of foodexp" in output.out


def test_compare_fits_a_terminal_and_loses_no_column(qreg):
    text = qreg("compare", "engel.csv", FORMULA, "--by", "income", "--cv", "2").out
    assert max(map(len, text.splitlines())) <= 80
    summary, coverage = text.split("\nCoverage\n")
    headings = " ".join(re.findall(r"^model .*", summary, re.MULTILINE)).split()
    assert {"pinball", "behind", "se", "log_score", "width", "0.05", "0.95"} <= set(headings)
    assert "Least squares" in coverage and "Nearest neighbours" in coverage


def test_a_cell_that_looks_like_rows_is_read_with_the_option_that_the_error_names(qreg, engel):
    engel.insert(1, "note", ["a,5\n2,b,6\n3,c", *["d"] * 234])
    engel.to_csv("notes.csv", index=False)
    assert "pass --multiline." in qreg("fit", "notes.csv", FORMULA, code=1).err
    assert "235 rows" in qreg("fit", "notes.csv", FORMULA, "--multiline").err


def test_report_writes_its_page_and_nothing_on_standard_output(qreg, tmp_path):
    output = qreg("report", "engel.csv", "foodexp ~ 1", "-o", "page.html", "--kind", "continuous")
    assert output.out == "" and output.err.endswith("Wrote page.html\n")
    assert "qt.read_table(&#39;engel.csv&#39;)" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["fit", "none.csv", FORMULA], 1, "none.csv: No such file"),
        (["fit", "engel.csv", "food ~ income"], 1, "Did you mean 'foodexp'?"),
        (["fit", "engel.csv", FORMULA, "--q", "90"], 1, "write 0.9"),
        (["fit", "engel.csv", FORMULA, "--q", "0.5", "--family", "gamma"], 1, "do not go together"),
        (["fit", "engel.csv", FORMULA, "--weights", "w"], 1, "given as --weights"),
        (["fit", "engel.csv", FORMULA, "--k", "9", "-f", "csv"], 1, "no coefficients"),
        (["fit", "engel.csv", FORMULA, "--save", "engel.csv"], 1, "is the data file"),
        (["predict", "engel.csv", "new.csv"], 1, "not a saved qreg_toolkit result"),
        (["compare", "engel.csv", FORMULA, "-m", "forest"], 1, "'quantreg'"),
        (["report", "engel.csv", FORMULA, "-o", "none/page.html"], 1, "there is no folder"),
        (["fit", "engel.csv"], 2, "FORMULA"),
        (["fit", "engel.csv", FORMULA, "--tau", "0.5"], 2, "--tau"),
        (["fit", "engel.csv", FORMULA, "--q", "half"], 2, "--q"),
    ],
)
def test_an_error_is_one_line(qreg, arguments, code, message):
    output = qreg(*arguments, code=code)
    assert output.out == "" and re.fullmatch(r"qreg: error: .*\n", output.err)
    assert message in output.err


@pytest.mark.parametrize("command", ["fit", "predict", "compare", "report"])
def test_help_gives_an_example(qreg, command):
    assert command in qreg().out
    assert f"\n  qreg {command} " in qreg(command, "--help").out


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "qreg_toolkit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: qreg" in done.stdout and "typer" in done.stderr and "numpy" not in done.stderr


def test_a_kept_identifier_keeps_its_leading_zeros(qreg):
    qreg("fit", "engel.csv", FORMULA, "--save", "fit.qreg")
    pd.DataFrame({"id": ["007", "120"], "income": [500, 900]}).to_csv("x.csv", index=False)
    lines = qreg("predict", "fit.qreg", "x.csv", "--keep", "id").out.splitlines()
    assert [line.split(",")[0] for line in lines] == ["id", "007", "120"]


def test_a_kept_predictor_with_leading_zeros_is_still_a_number(qreg):
    qreg("fit", "engel.csv", FORMULA, "--save", "fit.qreg")
    pd.DataFrame({"income": ["0500", "1000"]}).to_csv("x.csv", index=False)
    out = qreg("predict", "fit.qreg", "x.csv", "--keep", "income", "-q", "0.5").out
    assert re.fullmatch(r"income,0\.5\n0500,361\.57\d+\n1000,641\.66\d+\n", out)
