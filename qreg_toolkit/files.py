"""Writing a file completely or not at all, and never over the data."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import InputError


def check_destination(path: str | os.PathLike[str], data_file: str | None) -> None:
    """Refuse to write over the data, or into a folder that is not there."""
    target, source = Path(path).expanduser(), Path(data_file or "").expanduser()
    if target.is_dir() or not target.parent.is_dir():
        cause = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise InputError(f"Cannot write {path}: {cause}.")
    if source.is_file() and target.exists() and target.samefile(source):
        raise InputError(f"{path} is the data file. Choose another name for the output.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once all of it is on the disk."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot save to {path}: it is a folder or a device, not a file.")
    draft = target.with_name(f".qreg-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
