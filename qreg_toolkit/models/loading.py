"""Reading a saved result."""

from __future__ import annotations

import functools
import importlib
import json
import os
import pkgutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..design import Sample, caller_namespace, frozen
from ..errors import InputError, QregError
from .base import Results
from .file_format import FORMAT, MANIFEST, VERSION, checksum, decode
from .model import Model
from .saving import design_check


def load(path: str | os.PathLike[str], *, names: Mapping[str, Any] | None = None) -> Any:
    """Load a result that was written by its ``save`` method.

    Loading evaluates the file's formula, which is Python code. Load only files that you trust.

    Parameters
    ----------
    path : str or path
    names : mapping, optional
        Your own functions that the formula calls, by name, since a file holds no code. By
        default they are looked for where `load` is called.

    Returns
    -------
    Results
        It predicts exactly as the saved result did.
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                _check_version(manifest, path)
                if manifest["checksum"] != checksum(manifest, archive):
                    raise ValueError("it has changed since it was saved")
                return _rebuild(decode(manifest, archive), names or {})
        except QregError:
            raise
        except Exception as error:
            # Damage can surface as nearly any error of zipfile, json, NumPy or pandas.
            raise InputError(
                f"{path} is truncated or damaged, or is not a saved qreg_toolkit result "
                f"({type(error).__name__}: {error})."
            ) from error


def _check_version(manifest: Mapping[str, Any], path: Any) -> None:
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    if manifest["version"] > VERSION:
        raise InputError(
            f"{path} has format version {manifest['version']}, which is newer than the "
            f"{VERSION} that this qreg_toolkit reads. Upgrade qreg_toolkit."
        )


def _rebuild(saved: Mapping[str, Any], names: Mapping[str, Any]) -> Results:
    model_class = _find_class(Model, saved["model"], saved["kind"])
    results_class = _find_class(Results, saved["results"], saved["kind"])
    for name, place in saved["references"].items():
        saved["sample"]["request"]["captured"][name] = _resolve(name, place, names)
    sample = Sample.from_state(saved["sample"])
    expected = saved["design_check"]
    if not (np.abs(design_check(sample) - expected) <= 1e-9 * np.abs(expected).max(axis=0)).all():
        suspects = ", ".join(saved["references"]) or "a function in it"
        raise InputError(
            f"The formula no longer gives the design that was fitted: {suspects} is not what it "
            "was when the result was saved."
        )
    model = model_class.restore(sample, saved["options"])
    results = results_class(model, saved["fit_options"], saved["estimates"])
    return results.back_transform() if saved["back_transformed"] else results


def _resolve(name: str, place: list[str] | None, names: Mapping[str, Any]) -> Any:
    if name in names:
        return frozen(names[name])
    if place:
        try:
            return functools.reduce(getattr, place[1:], importlib.import_module(place[0]))
        except (ImportError, AttributeError):
            pass
    if name in (namespace := caller_namespace()):
        return frozen(namespace[name])
    origin = f" ({'.'.join(place)}, which cannot be imported here)" if place else ""
    raise InputError(
        f"The saved formula uses your own {name!r}{origin}, and a file holds no code. "
        f"Define it before loading, or pass load(path, names={{{name!r}: ...}})."
    )


def _find_class(base: type, name: str, kind: str) -> Any:
    """Return one of our own subclasses by name, so that a file outlives a move between modules."""
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for module in sorted(modules, key=lambda module: not kind.startswith(module)):
        importlib.import_module(f".{module}", __package__)
        family = [base]
        for member in family:
            if member.__name__ == name and member.__module__.startswith(f"{__package__}."):
                return member
            family += member.__subclasses__()
    raise InputError(
        f"The file holds a {kind} model ({name}), which this qreg_toolkit does not have. "
        "Upgrade qreg_toolkit."
    )
