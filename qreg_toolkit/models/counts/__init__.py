"""Quantile regression for counts."""

from .model import QuantRegCounts, quantreg_counts
from .results import CountQuantileResults

__all__ = ["CountQuantileResults", "QuantRegCounts", "quantreg_counts"]
