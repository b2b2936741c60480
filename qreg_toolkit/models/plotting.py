"""The plotting methods of every result."""

from .predictions import Predictions


class Plots(Predictions):
    """Plots that need only the conditional distribution."""
