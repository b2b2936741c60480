"""Writing a result to a file, completely or not at all."""

from __future__ import annotations

import json
import os
import sys
import zipfile
from types import ModuleType
from typing import Any

import numpy as np

from .. import __version__
from ..arguments import Floats
from ..design import Sample
from ..errors import InputError, warn
from ..files import replacing
from .file_format import FORMAT, MANIFEST, VERSION, Encoder, UnsavableError, checksum

_PACKAGE = __name__.partition(".")[0]
_CHECKED_ROWS = 64


def save_results(
    results: Any, path: str | os.PathLike[str], *, back_transformed: bool = False
) -> None:
    """Write a result and its fitted rows to `path`, for `qreg_toolkit.load`.

    With `back_transformed`, loading gives ``results.back_transform()``.
    """
    encode = Encoder()
    sample = results.model.sample
    try:
        state = sample.state()
        references = _take_out_references(state)
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": __version__,
            "kind": results.model.kind,
            "model": _class_name(results.model),
            "results": _class_name(results),
            "back_transformed": back_transformed,
            "options": encode(results.model.options),
            "fit_options": encode(results.fit_options),
            "estimates": encode(results.estimates),
            "sample": encode(state),
            "references": references,
            "design_check": encode(design_check(sample)),
        }
    except UnsavableError as error:
        raise InputError(
            f"This result cannot be saved, because it holds {error}, and a saved file holds only "
            "JSON and arrays. Use pickle or joblib for it."
        ) from None
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in encode.arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        text = json.dumps(manifest | {"checksum": checksum(manifest, archive)}, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
    if own := [name for name, place in references.items() if place is None]:
        warn(
            f"The file holds no code, so it lacks your {', '.join(own)}. Define the same before "
            f"loading, or pass load(path, names={{{own[0]!r}: ...}})."
        )


def design_check(sample: Sample) -> Floats:
    """Return some fitted rows, by which a load proves that it rebuilt the same design."""
    rows = sample.rows
    spread = np.unique(np.linspace(0, len(rows) - 1, _CHECKED_ROWS).astype(np.int64))
    arrays: list[Any] = [rows.y, *rows.offset.values(), *rows.exog.values()]
    return np.column_stack([array[spread] for array in arrays])


def _class_name(value: Any) -> str:
    if type(value).__module__.partition(".")[0] != _PACKAGE:
        raise UnsavableError(f"your own class {type(value).__name__}")
    return type(value).__name__


def _take_out_references(state: dict[str, Any]) -> dict[str, list[str] | None]:
    """Remove the captured names that are not data, and return where each can be imported."""
    captured = state.get("request", {}).get("captured", {})
    references = {}
    for name, value in list(captured.items()):
        try:
            Encoder()(value)
        except UnsavableError:
            references[name] = _import_path(captured.pop(name))
    return references


def _import_path(value: Any) -> list[str] | None:
    """Return a module and the attribute of it that is `value`, if there are such."""
    if isinstance(value, ModuleType):
        return [value.__name__]
    name = getattr(value, "__name__", "")
    # A ufunc may not say which module it is from.
    for module in (getattr(value, "__module__", None), "numpy", "scipy.special"):
        if module != "__main__" and vars(sys.modules.get(module or "", sys)).get(name) is value:
            return [str(module), name]
    return None
