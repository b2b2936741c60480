"""The exceptions and warnings that the package raises."""

from __future__ import annotations

import importlib
import inspect
import warnings
from types import ModuleType


class QregError(Exception):
    """Base class of every error that the package raises on purpose."""


class InputError(QregError, ValueError):
    """An argument, formula, data set or file cannot be used; the message names the cause."""


class UnknownKeywordError(InputError, TypeError):
    """A keyword that the call does not take."""


class EstimationError(QregError, RuntimeError):
    """The input is valid, but these data cannot give the estimate that was asked for."""


class MissingExtraError(QregError, ImportError):
    """A feature needs an optional dependency that is not installed."""


class QregWarning(UserWarning):
    """A result stands, with a reservation that the analyst should know."""


class ConvergenceWarning(QregWarning):
    """An iteration stopped before it met its tolerance."""


def warn(message: str, category: type[QregWarning] = QregWarning) -> None:
    """Warn at the caller's line, however deep inside the package the cause was found."""
    frame, level, inside = inspect.currentframe(), 1, (__package__, "functools", "contextlib")
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in inside:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which is not installed. "
            f'Install it with: pip install "qreg_toolkit[{extra}]"'
        ) from error
