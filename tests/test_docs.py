"""The examples in the README and the manual, and the vignettes, run without error or warning."""

import re
import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}


@pytest.fixture(autouse=True)
def beside_the_data(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_of_a_page_run(page):
    exec(compile(EXAMPLES[page], page, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("vignettes/*.py")))
def test_a_vignette_prints_and_draws(script, capsys):
    runpy.run_path(str(ROOT / "vignettes" / script))
    assert capsys.readouterr().out
    assert plt.get_fignums()
