"""The mean, then the variance: y = mean(x) + sd(x)·error."""

from .linear import LinearMeanResults
from .model import MeanVariance, mean_variance
from .results import MeanVarianceResults

__all__ = ["LinearMeanResults", "MeanVariance", "MeanVarianceResults", "mean_variance"]
