"""The caller's own functions and constants, as a formula saw them at fit time."""

from __future__ import annotations

import builtins
import sys
from collections import ChainMap
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from ..errors import InputError
from .expressions import Expression
from .frames import no_such_column
from .functions import FUNCTIONS

_PACKAGE = __name__.partition(".")[0]
_RESERVED = frozenset({"I", "C", "s", "offset"})


def caller_namespace() -> Mapping[str, Any]:
    """Return the names that the first stack frame outside the package can see."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame = frame.f_back
    scopes = [frame.f_locals]
    # Before Python 3.12 a comprehension has a frame of its own.
    while frame.f_back and frame.f_code.co_name in ("<listcomp>", "<dictcomp>", "<setcomp>"):
        frame = frame.f_back
        scopes.append(frame.f_locals)
    return ChainMap(*scopes, frame.f_globals)


class Captured(dict[str, Any]):
    """Captured names. They pickle even if they are lambdas or modules."""

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return cloudpickle.loads, (cloudpickle.dumps(_Rebuilt(dict(self))),)


class _Rebuilt:
    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names

    def __reduce__(self) -> tuple[Any, ...]:
        return Captured, (self.names,)


def capture(expressions: Iterable[Expression], columns: Iterable[str]) -> Captured:
    """Return copies of the caller's values for the names that the expressions use."""
    captured = Captured()
    namespace = None
    for expression in expressions:
        for name in expression.names:
            namespace = caller_namespace() if namespace is None else namespace
            called = name in expression.called
            if name in namespace and _is_callers_own(name, namespace[name], called):
                captured[name] = frozen(namespace[name])
            elif name not in FUNCTIONS and not hasattr(builtins, name):
                if not called:
                    raise no_such_column(name, columns, f" It is used in {expression.name}.")
                raise InputError(
                    f"{expression.name} calls {name!r}, which is neither a formula function nor "
                    "defined where the model is made."
                )
    return captured


def _is_callers_own(name: str, value: Any, called: bool) -> bool:
    if name not in FUNCTIONS:
        return True
    from_patsy = str(getattr(value, "__module__", "")).startswith("patsy")
    if value is FUNCTIONS[name] or from_patsy:
        return False
    # A variable named scale, or math's log, must not hide the formula function.
    return (isinstance(value, FunctionType) and name not in _RESERVED) if called else True


def frozen(value: Any) -> Any:
    """Return a copy that later edits cannot reach, with the globals that a function reads."""
    if isinstance(value, ModuleType | int | float | str):
        return value
    import cloudpickle

    try:
        return cloudpickle.loads(cloudpickle.dumps(value))
    except Exception:
        # It holds something such as a lock or a connection, which can only be shared.
        return value
