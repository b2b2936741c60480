import csv
import io
import shutil
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import qreg_toolkit as qt

AWKWARD = "=<b>$a_b$|5%"


@pytest.fixture(scope="module")
def fits(dataset):
    engel = dataset("engel")
    return {
        "Quantiles": qt.quantreg("foodexp ~ income", engel).fit([0.1, 0.9], cov_type="nid"),
        "Mean": qt.glm("foodexp ~ 1", engel).fit(),
    }


def test_text_has_levels_above_and_errors_beneath(fits):
    # R's quantreg gives the first two columns; the third is the sample mean and its error.
    rows = [line.split() for line in str(qt.table(fits)).splitlines() if line.strip("=- ")]
    assert rows[:8] == [
        ["Quantiles", "Mean"],
        ["q", "=", "0.1", "q", "=", "0.9", "mean"],
        ["Intercept", "110.1", "67.35", "624.2"],
        ["(29.40)", "(22.40)", "(18.03)"],
        ["income", "0.4018", "0.6863"],
        ["(0.04024)", "(0.02849)"],
        ["Response", "foodexp", "foodexp", "foodexp"],
        ["Rows", "235", "235", "235"],
    ]


def test_the_frame_is_unrounded(fits):
    frame = qt.table(fits).to_frame()
    slope = frame["Quantiles", "q = 0.9"]["income"]
    np.testing.assert_allclose(slope[["estimate", "std_error"]], [0.68629948, 0.02849072], 1e-6)
    assert frame["Mean", "mean"]["income"].isna().all()
    assert frame["Mean", "mean"]["AIC", "fit"] == fits["Mean"].aic
    np.testing.assert_array_equal(
        frame["Quantiles"].loc["Pseudo-R¹", "fit"], fits["Quantiles"].prsquared
    )


def test_a_list_is_headed_by_titles_and_numbered_if_they_repeat(engel):
    fit = qt.quantreg("foodexp ~ income", engel).fit(0.25)
    assert qt.table(fit).to_frame().columns.tolist() == [(fit.title, "q = 0.25")]
    models = qt.table([fit, fit]).to_frame().columns.get_level_values("model")
    assert models.tolist() == [f"(1) {fit.title}", f"(2) {fit.title}"]


def test_each_part_of_a_mean_variance_model_has_a_column(engel):
    fit = qt.mean_variance("foodexp ~ income", engel).fit()
    frame = qt.table({"m": fit}).to_frame()["m"]
    assert frame.columns.tolist() == ["mean", "variance"]
    assert frame["variance"]["income", "estimate"] == fit.variance_params["income"]


def test_each_column_names_its_kind_of_standard_error(fits):
    assert ["Covariance", "nid", "nid", "nonrobust"] in map(
        str.split, str(qt.table(fits)).split("\n")
    )


def test_a_smooth_takes_one_line_and_a_back_transformed_fit_keeps_its_scale(engel):
    fit = qt.glm("log(foodexp) ~ s(income)", engel).fit()
    rows = [line.split() for line in str(qt.table(fit.back_transform())).splitlines()]
    assert [row for row in rows if "s(income)" in row[0]] == [["s(income)", "smooth"]]
    assert ["Response", "log(foodexp)"] in rows


def test_terms_digits_and_stars(fits):
    text = qt.table(fits, terms={"Intercept": "Constant"}, digits=3, stars=True).as_text()
    assert ["Constant", "110***", "67.4**", "624***"] in map(str.split, text.splitlines())
    assert "income" not in text


def test_names_stay_text(fits):
    table = qt.table({AWKWARD: fits["Quantiles"]}, terms={"income": AWKWARD})
    assert list(ET.fromstring(f"<p>{table.as_html()}</p>").itertext()).count(AWKWARD) == 2
    assert table.as_latex().count(r"=\textless{}b\textgreater{}\$a\_b\$\textbar{}5\%") == 2
    assert table.as_markdown().count(r"=&lt;b&gt;&#36;a\_b&#36;\|5%") == 3
    rows = list(csv.reader(io.StringIO(table.as_csv())))
    assert rows[2][:2] == ["'" + AWKWARD, "estimate"]
    assert float(rows[2][2]) == pytest.approx(0.40176576)


def test_refusals(fits, engel):
    with pytest.raises(qt.InputError, match="no results"):
        qt.table([])
    flexible = qt.mean_variance("foodexp ~ income", engel, mean="loess", variance="loess").fit()
    with pytest.raises(qt.InputError, match="has no coefficients"):
        qt.table([flexible])
    with pytest.raises(qt.InputError, match=r"Call \.fit\(\) first"):
        qt.table([qt.glm("foodexp ~ income", engel)])
    with pytest.raises(
        qt.InputError, match=r"No model has the term 'incme'\. Did you mean 'income'"
    ):
        qt.table(fits, terms=["incme"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("preamble", ["", r"\usepackage{booktabs,graphicx}"])
def test_the_latex_of_tables_and_summaries_compiles(engel, tmp_path, preamble):
    name = r"[a_1] $5 & 10% #\{x}^~ größe 年"
    data = engel.assign(**{name: engel.income * 1e9})
    fits = {
        name: qt.quantreg(f"foodexp ~ `{name}`", data).fit([0.1, 0.9]),
        "*": qt.mean_variance(f"foodexp ~ `{name}`", data).fit(),
    }
    parts = [qt.table(fits, stars=True), qt.compare(fits).summary()]
    body = "\n\n".join(p.as_latex() for p in parts + [fit.summary() for fit in fits.values()])
    lines = [r"\documentclass{article}", preamble, r"\begin{document}", body, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(lines), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
