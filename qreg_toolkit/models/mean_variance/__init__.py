"""The mean, then the variance: y = mean(x) + sd(x)·error."""

from .model import MeanVariance, mean_variance
from .results import LinearMeanResults, MeanVarianceResults

__all__ = ["LinearMeanResults", "MeanVariance", "MeanVarianceResults", "mean_variance"]
