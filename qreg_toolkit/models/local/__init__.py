"""Estimates that assume no model function: each x is answered from the rows near it."""

from .model import Local, local
from .results import LocalResults

__all__ = ["Local", "LocalResults", "local"]
