"""Lasso quantile regression."""

from .model import QuantRegLasso, quantreg_lasso
from .results import QuantRegLassoResults

__all__ = ["QuantRegLasso", "QuantRegLassoResults", "quantreg_lasso"]
