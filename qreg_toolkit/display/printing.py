"""How anything that has a summary prints, and shows in a notebook."""

from __future__ import annotations

from typing import Any


class Summarised:
    """Shows its `summary`."""

    def summary(self) -> Any:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()
