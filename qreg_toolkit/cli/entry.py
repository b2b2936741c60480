"""Run a command: results on standard output; progress, warnings and errors on standard error."""

from __future__ import annotations

import atexit
import gc
import io
import logging
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from ..errors import QregError
from .commands import app

# Keywords that messages advise, and that the command spells as options.
_KEYWORD = re.compile(
    r"(?<![\w(])(sep|decimal|dayfirst|encoding|header|skip|na_values|sheet|missing|family|trials"
    r"|multiline|exposure|offset|groups|weights|cov_type|errors|cv)=(True|False|\[[^\]]*\])?"
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run ``qreg`` and return its exit code: 1 for bad input, 2 for a misused option."""
    if arguments is None:
        # The process is ours. Python would spend over a quarter of a run's time looking for garbage
        # among the libraries' objects, as it goes and as it exits.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected stream on Windows would otherwise refuse most of Unicode.
        sys.stdout.reconfigure(encoding="utf-8")
    given = list(sys.argv[1:] if arguments is None else arguments)
    logger, handler = logging.getLogger("qreg_toolkit"), logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            return app(given or ["--help"], prog_name="qreg", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except QregError as error:
        _say("error", error)
    except MemoryError:
        _say("error", "There is not enough memory for these data.")
    except Exception as error:
        # The class of usage errors is click's in some versions of typer, and private in others.
        if not hasattr(error, "format_message"):
            raise
        _say("error", error.format_message())
        return 2
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return 1


def _say(kind: str, message: Any) -> None:
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", _KEYWORD.sub(_as_option, str(message)))
    print(f"qreg: {kind}: {text.strip()}", file=sys.stderr)


def _as_option(found: re.Match[str]) -> str:
    name, value = found[1].replace("_", "-"), found[2]
    if value in ("True", "False"):
        return f"--{name}" if value == "True" else f"--no-{name}"
    if value:
        return " ".join(f"--{name} {item.strip()}" for item in value[1:-1].split(", "))
    return f"--{name}" + " " * bool(re.match(r"""["'\w]""", found.string[found.end() :]))
