import base64
import hashlib
import html
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import qreg_toolkit as qt
from qreg_toolkit.analysis import candidates
from qreg_toolkit.analysis.report import study

ENGEL = Path(__file__).parents[2] / "data" / "engel.csv"


def text(page):
    return html.unescape(re.sub(r"\s+", " ", re.sub("<[^>]+>", " ", page.html)))


def plot_labels(page):
    drawings = map(
        base64.b64decode, re.findall(r'src="data:image/svg\+xml;base64,([^"]+)', page.html)
    )
    return {label.strip() for svg in drawings for label in ElementTree.fromstring(svg).itertext()}


def rerun(page, **names):
    """Run the page's own code up to its plots."""
    exec(page.code.partition("comparison.plot")[0], names)
    return names["comparison"].table


@pytest.fixture(scope="module")
def page():
    return qt.report("foodexp ~ income", ENGEL)


@pytest.fixture
def x():
    return np.linspace(0, 1, 150)


def test_no_plot_label_relies_on_spaces_that_a_browser_collapses(page):
    labels = plot_labels(page)
    assert any("less likely" in label for label in labels)
    assert not [label for label in labels if "  " in label]


def test_the_page_is_whole_and_needs_nothing_else(page):
    sections = [
        "reading",
        "dependence",
        "bands",
        "comparison",
        "coefficients",
        "diagnostics",
        "reproduce",
    ]
    assert re.findall('<h2 id="(.*?)"', page.html) == sections
    assert all(
        link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page.html)
    )
    assert "<script" not in page.html and "not drawn" not in page.html
    assert {*page.models, "Worm plot", "Behind the best"} <= plot_labels(page)
    assert hashlib.sha256(ENGEL.read_bytes()).hexdigest() in page.html
    assert f"numpy {np.__version__}" in page.html


def test_the_reading_quotes_engels_known_slopes(page):
    assert "a change of 0.402 in the 10% quantile of foodexp, and of 0.686 in its 90%" in text(page)
    assert "Over all 5 levels, the slope varies more than by chance" in text(page)
    assert page.comparison.verdict in text(page)


def test_the_code_gives_the_same_scores(page):
    pd.testing.assert_frame_equal(rerun(page), page.comparison.table)


def test_the_same_input_gives_the_same_bytes_in_any_style(page, tmp_path):
    with matplotlib.rc_context({"font.size": 20, "axes.grid": True}):
        qt.report("foodexp ~ income", ENGEL, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == page.html.encode()
    assert not matplotlib.pyplot.get_fignums()


@pytest.mark.parametrize(
    ("values", "roles", "kind"),
    [
        ([-1.5, 0.2, 3.0], {}, "continuous"),
        ([0.5, 2.0, 3.0], {}, "positive"),
        ([1e-7, 2e-7, 3e-7], {}, "positive"),
        ([300, 250, 990], {}, "positive"),
        ([0.0, 2.5, 3.0], {}, "non-negative"),
        ([0, 2, 7], {}, "count"),
        ([0, 1, 1], {"exposure": "n"}, "count"),
        ([0, 2, 7], {"trials": "n"}, "successes"),
        ([0, 1, 1], {}, "binary"),
        (["no", "yes", "no"], {}, "binary"),
        ([0.0, 0.4, 0.9], {}, "proportion"),
    ],
)
def test_the_kind_of_response(values, roles, kind):
    sample = candidates.read_sample("y ~ 1", pd.DataFrame({"y": values, "n": 9}), roles)
    assert candidates.response_kind(sample) == kind


@pytest.mark.parametrize(
    ("right", "smooth", "local"),
    [
        ("x + g", "s(x) + g", "x + g"),
        ("g+`x`", "g+s(`x`)", "g+`x`"),
        ("x + I(x**2)", None, "x + I(x**2)"),
        ("x * g", None, "x * g"),
        ("bs(x, df=4) + g", None, "x + g"),
        ("g", None, "g"),
    ],
)
def test_flexible_candidates_get_a_formula_that_they_can_use(x, right, smooth, local):
    data, formula = pd.DataFrame({"x": x, "y": x, "g": ["a", "b"] * 75}), f"y ~ {right}"
    sample = candidates.read_sample(formula, data, {})
    chosen = candidates.choose(["quantreg_smooth", "local"], formula, sample)
    assert [c.formula for c in chosen] == [f"y ~ {side}" for side in (smooth, local) if side]


def test_counts_are_read_as_whole_numbers_and_get_a_rootogram(dataset):
    page = qt.report("satellites ~ width", dataset("crabs"))
    assert re.search(
        r"median satellites is \d+, and at least 90% of .* from \d+ to \d+\. ", text(page)
    )
    assert text(page).count("Overdispersion") == 2  # In the list of models, and in its summary.
    assert "Rootogram" in plot_labels(page)


def test_a_binary_response_is_read_as_chances(x):
    happened = np.random.default_rng(0).random(150) < x
    page = qt.report("y ~ x", pd.DataFrame({"x": x, "y": np.where(happened, "yes", "no")}))
    low, high = map(int, re.findall(r"the chance that y is yes is (\d+)%", text(page)))
    assert low < 25 and high > 75
    assert "Brier score" in page.comparison.verdict
    assert "Predicted chance" in plot_labels(page) and "90% band" not in plot_labels(page)


def test_a_candidate_that_cannot_be_fitted_is_listed_with_the_reason(x):
    page = qt.report(
        "y ~ x", pd.DataFrame({"x": x, "y": np.random.default_rng(0).binomial(5, x) / 5})
    )
    assert page.kind == "proportion" and list(page.failures) == ["Beta regression"]
    assert "Could not be fitted. The beta family needs values strictly between" in text(page)


def test_straight_lines_through_a_curve_are_not_read_as_findings(dataset):
    words = text(qt.report("accel ~ times", dataset("mcycle")))
    assert "a curved term, such as s(times)," in words and "one more unit of times" not in words
    assert words.count("the median accel is") == 3


def test_many_rows_are_all_fitted_and_a_sample_is_compared(x, monkeypatch):
    monkeypatch.setattr(study, "MOST_COMPARED", 100)
    data = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(x), "twice": 2 * x})
    page = qt.report("y ~ x + twice", data, rng=2**40, time="x")
    assert {fit.nobs for fit in page.models.values()} == {150}
    assert "random sample of 100 rows" in text(page) and "not drawn" not in text(page)
    with pytest.warns(qt.QregWarning):
        pd.testing.assert_frame_equal(rerun(page, data=data), page.comparison.table)


def test_names_and_labels_stay_text(x):
    name, labels = "<b>x</b> $a_1$ 5%", ["<script>", r"$\frac$", "{{ 7*7 }}"]
    y = np.random.default_rng(0).normal(x)
    data = pd.DataFrame({name: x, "<i>g": np.resize(labels, 150), "=y~": y})
    page = qt.report(f"`=y~` ~ `{name}` + `<i>g`", data, title="</title><u>")
    assert not re.search("<(b|i|u|script)>", page.html) and "not drawn" not in page.html
    assert f"Where {name} is" in text(page)
    assert {name, "=y~", *labels} <= plot_labels(page)
    pd.testing.assert_frame_equal(rerun(page, data=data), page.comparison.table)


def test_refusals_come_before_the_work(engel, tmp_path):
    engel.to_csv(file := tmp_path / "engel.csv")
    for arguments, options, message in [
        ((file, file), {}, "is the data file"),
        ((engel, tmp_path / "none" / "page.html"), {}, "there is no folder"),
        ((engel,), {"kind": "counts"}, "'count'"),
        ((engel,), {"x": "age"}, "x must name a column"),
        ((engel.assign(foodexp=1),), {}, "only one value"),
    ]:
        with pytest.raises(qt.InputError, match=message):
            qt.report("foodexp ~ income", *arguments, **options)


def test_sampling_weights_reach_every_fit_and_the_scores(x):
    rng = np.random.default_rng(3)
    # The population is nine tenths ones, and the sample half.
    data = pd.DataFrame({"x": x, "y": rng.permutation(np.arange(len(x)) % 2)})
    data["w"] = np.where(data["y"] == 1, 9000, 1000)
    page = qt.report("y ~ x", data, weights="w")
    assert not page.failures
    for fit in page.models.values():
        assert fit.predict().mean() == pytest.approx(0.9, abs=0.03)
    assert page.comparison.table["crps"].min() == pytest.approx(0.09, abs=0.01)
    assert "The maps ignore the weights" in text(page)
    pd.testing.assert_frame_equal(rerun(page, data=data), page.comparison.table)
