"""The binomial distribution."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .checks import parameter
from .counts import Counts
from .special import log_poisson


class Binomial(Counts):
    """Binomial distributions: the number of successes in each row's trials.

    Parameters
    ----------
    trials, probability : float or array_like
        One value, or one per row.
    """

    _per_row = ("trials", "probability", "mu", "alpha")
    trials: Floats
    probability: Floats

    def __init__(self, trials: ArrayLike, probability: ArrayLike) -> None:
        self._set_rows(
            trials=parameter(trials, "trials", "a whole number of at least 0"),
            probability=parameter(probability, "probability", "from 0 to 1"),
        )
        self.mu = self.trials * self.probability
        self.alpha = -1 / np.maximum(self.trials, 1)

    def _tail(self, k: Floats, upper: bool) -> Floats:
        if self.trials.max() <= 1:
            inside = self.probability if upper else 1 - self.probability
        else:
            function = special.betainc if upper else special.betaincc
            inside = function(k + 1, self.trials - k, self.probability)
        return np.where(k < self.trials, inside, 0.0 if upper else 1.0)

    def _log_mass(self, k: Floats) -> Floats:
        n, p = self.trials, self.probability
        if n.max() <= 1:
            inside = special.xlogy(k, p) + special.xlog1py(n - k, -p)
        else:
            inside = log_poisson(k, self.mu) + log_poisson(n - k, n * (1 - p)) - log_poisson(n, n)
        return np.where(k <= n, inside, -np.inf)

    def _support(self) -> tuple[Any, Any]:
        return self.trials * (self.probability == 1), self.trials * (self.probability > 0)

    def _var(self) -> Floats:
        return self.mu * (1 - self.probability)
