"""A check of where output is to go, made before the work is done."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import InputError


def check_destination(path: str | os.PathLike[str], data_file: str | None) -> None:
    """Refuse to write over the data, or into a folder that is not there."""
    target, source = Path(path).expanduser(), Path(data_file or "").expanduser()
    if target.is_dir() or not target.parent.is_dir():
        cause = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise InputError(f"Cannot write {path}: {cause}.")
    if source.is_file() and target.exists() and target.samefile(source):
        raise InputError(f"{path} is the data file. Choose another name for the output.")
