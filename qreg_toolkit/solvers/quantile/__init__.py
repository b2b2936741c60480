"""Exact quantile regression."""

from .solver import QuantileFit, QuantileSolver

__all__ = ["QuantileFit", "QuantileSolver"]
