"""Quantile regression for counts."""

from .model import QuantRegCounts, quantreg_counts
from .results import QuantRegCountsResults

__all__ = ["QuantRegCounts", "QuantRegCountsResults", "quantreg_counts"]
