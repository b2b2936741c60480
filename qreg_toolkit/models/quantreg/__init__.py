"""Quantile regression."""

from .formula import quantreg
from .model import QuantileModel, QuantReg
from .results import QuantRegResults

__all__ = ["QuantReg", "QuantRegResults", "QuantileModel", "quantreg"]
