"""The Poisson distribution."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats
from .checks import NON_NEGATIVE, parameter
from .counts import Counts
from .normal_quantiles import normal_quantiles
from .special import log_poisson, poisson_tail


class Poisson(Counts):
    """Poisson distributions.

    Parameters
    ----------
    mean : float or array_like
        One value, or one per row.
    """

    _per_row = ("mu",)

    def __init__(self, mean: ArrayLike) -> None:
        self._set_rows(mu=parameter(mean, "mean", NON_NEGATIVE), alpha=np.zeros(1))

    def _tail(self, k: Floats, upper: bool) -> Floats:
        return poisson_tail(k, self.mu, upper)

    def _log_mass(self, k: Floats) -> Floats:
        return log_poisson(k, self.mu)

    def _ppf(self, u: Floats) -> Floats:
        if np.mean(self.mu > 20) < 0.5:
            return super()._ppf(u)
        # The normal expansion of Giles (2016), with twice his bound on its error.
        w, root = normal_quantiles(u), np.sqrt(self.mu)
        x = self.mu + root * w + (1 / 3 + w**2 / 6) - (w / 36 + w**3 / 72) / root
        doubt = (1 / 20 + w**2 / 40 + w**4 / 80) / self.mu + 1e-14 * self.mu
        answer = np.floor(x - doubt)
        unsettled = ~((x + doubt < answer + 1) & (x > 10) & (self.mu > 10) & (np.abs(w) < 3))
        if unsettled.any():
            cells, levels = self._cells(u, unsettled)
            answer[unsettled] = Counts._ppf(cells, levels[None])[0]
        return answer
