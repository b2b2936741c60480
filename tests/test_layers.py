"""Imports run one way, inside functions too, and some libraries have one importer."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = "qreg_toolkit"
SHARED = ["__version__", "errors", "wording", "arguments", "compiled", "parallel", "files"]
LAYERS = ["solvers", "distributions", "design", "inference", "display", "models", "analysis"]
ORDER = [*SHARED, *LAYERS, "sklearn", "cli", "__main__", "__init__"]


def imports():
    """Yield the module, as a path below the package, and the full name of all that it imports."""
    for file in (ROOT / PACKAGE).rglob("*.py"):
        parts = file.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((parts[1:], alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                yield from ((parts[1:], [*base.split("."), alias.name]) for alias in node.names)


IMPORTS = list(imports())
OWN = [(module, name[1:]) for module, name in IMPORTS if name[0] == PACKAGE]


def test_a_layer_imports_only_those_before_it():
    assert [(a, b) for a, b in OWN if ORDER.index(b[0]) > ORDER.index(a[0])] == []


def test_private_names_stay_in_their_module():
    assert [(a, b) for a, b in OWN if b[-1].startswith("_") and b[-1] != "__version__"] == []


@pytest.mark.parametrize(
    ("library", "importer"),
    [
        ("patsy", "design"),
        ("dask", "design"),
        ("numba", "compiled"),
        ("sklearn", "sklearn"),
        ("typer", "cli"),
    ],
)
def test_a_library_has_one_importer(library, importer):
    assert {module[0] for module, name in IMPORTS if name[0] == library} == {importer}
