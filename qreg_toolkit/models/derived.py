"""What a result works out from its estimates, on first use."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ..parallel import single_threaded_blas

if TYPE_CHECKING:
    from functools import cached_property as derived
else:

    class derived(functools.cached_property):
        """A cached property that holds BLAS to one thread, as a solver does while it fits."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            # Python 3.11's own method would take a lock that all results share.
            with single_threaded_blas():
                return vars(instance).setdefault(self.attrname, self.func(instance))


__all__ = ["derived"]
