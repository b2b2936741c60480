"""The diagnostics methods of every result."""

from .predictions import Predictions


class Diagnostics(Predictions):
    """Diagnostics that need only the conditional distribution."""
