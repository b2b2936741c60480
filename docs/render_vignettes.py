"""A MkDocs hook that runs each vignette and adds it to the manual with its output and figures."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jupytext
import matplotlib.pyplot as plt
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: Any) -> Files:
    plt.switch_backend("Agg")
    for script in sorted((ROOT / "vignettes").glob("*.py")):
        figures: dict[str, bytes] = {}
        with contextlib.chdir(ROOT):
            page = "\n\n".join(_sections(script, figures))
        for name, content in {f"{script.stem}.md": page.encode(), **figures}.items():
            files.append(File.generated(config, f"vignettes/{name}", content=content))
    return files


def _sections(script: Path, figures: dict[str, bytes]) -> Iterator[str]:
    """Yield the page's Markdown, and put the pictures that it names in `figures`."""
    variables: dict[str, Any] = {"__name__": "__main__"}
    for cell in jupytext.read(script).cells:
        if cell.cell_type != "code":
            yield cell.source
            continue
        yield f"```python\n{cell.source}\n```"
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(cell.source, script, "exec"), variables)
        if printed.getvalue():
            yield f"```text\n{printed.getvalue()}```"
        for number in plt.get_fignums():
            name, picture = f"{script.stem}_{len(figures) + 1}.png", io.BytesIO()
            plt.figure(number).savefig(picture, dpi=110)
            figures[name] = picture.getvalue()
            yield f"![The figure drawn by the code above]({name})"
        plt.close("all")
