"""The mean, then the variance: y = mean(x) + sd(x)·error."""

from .formula import mean_variance
from .linear import LinearMeanResults
from .model import MeanVariance
from .results import MeanVarianceResults

__all__ = ["LinearMeanResults", "MeanVariance", "MeanVarianceResults", "mean_variance"]
