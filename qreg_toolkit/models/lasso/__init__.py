"""Lasso quantile regression."""

from .model import QuantRegLasso, quantreg_lasso
from .results import LassoResults

__all__ = ["LassoResults", "QuantRegLasso", "quantreg_lasso"]
