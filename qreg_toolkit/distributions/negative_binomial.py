"""The negative binomial distribution."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Floats
from .checks import NON_NEGATIVE, parameter
from .counts import Counts
from .special import log_poisson, poisson_tail


class NegativeBinomial(Counts):
    """Negative binomial distributions with variance ``mean + alpha * mean**2``.

    Parameters
    ----------
    mean, alpha : float or array_like
        One value, or one per row. An `alpha` of 0 gives the Poisson distribution.
    """

    _per_row = ("mu", "alpha")

    def __init__(self, mean: ArrayLike, alpha: ArrayLike) -> None:
        self._set_rows(
            mu=parameter(mean, "mean", NON_NEGATIVE), alpha=parameter(alpha, "alpha", NON_NEGATIVE)
        )

    def _tail(self, k: Floats, upper: bool) -> Floats:
        k, mu, alpha = np.broadcast_arrays(k, self.mu, self.alpha)
        excess, answer = alpha * mu, np.empty(k.shape)
        poisson, far = alpha * (1 + mu) < 1e-15, excess > 1e-3
        answer[poisson] = poisson_tail(k[poisson], mu[poisson], upper)
        function = special.betaincc if upper else special.betainc
        answer[far] = function(1 / alpha[far], k[far] + 1, 1 / (1 + excess[far]))
        # Near the Poisson, 1 / (1 + αμ) would round towards 1, so its complement is used.
        near = ~(poisson | far)
        function = special.betainc if upper else special.betaincc
        answer[near] = function(k[near] + 1, 1 / alpha[near], excess[near] / (1 + excess[near]))
        return answer

    def _log_mass(self, k: Floats) -> Floats:
        # The mass is size / (size + k) times a binomial one, itself a ratio of Poisson masses.
        size = 1 / np.maximum(self.alpha, 1e-18)
        total, share = size + k, (size + k) / (size + self.mu)
        binomial = log_poisson(k, self.mu * share) + log_poisson(size, size * share)
        return binomial - log_poisson(total, total) - np.log1p(k / size)
