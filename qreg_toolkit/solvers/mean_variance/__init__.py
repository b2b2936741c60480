"""Models of the form y = mean(x) + scale(x)·error, fitted in stages or by maximum likelihood.

The source of rows holds ``"endog"``, optionally ``"weights"``, and the arrays named in `designs`.
"""

from .designs import Designs
from .fit import Fit, fit_mean_variance

__all__ = ["Designs", "Fit", "fit_mean_variance"]
