"""The linear quantile regression model."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments import Floats, check_choice, check_levels
from ...design import Sample
from ...errors import InputError
from ...solvers.blocks import Block, RowSource
from ...solvers.quantile import QuantileSolver
from ..model import Model
from .results import QuantRegResults


class QuantileModel(Model):
    """The model Q(q | x) = x·β(q)."""

    kind = "quantreg"

    def source(self, part: str = "mean") -> RowSource:
        """Return the fitted rows, with any offset taken off the response."""
        source = super().source(part)
        return source.derive(_less_offset) if self.sample.rows.offset else source

    @cached_property
    def solver(self) -> QuantileSolver:
        """The exact solver for these rows, shared by every fit and covariance."""
        return QuantileSolver(self.whitened())

    def solve(self, levels: Floats, method: str = "exact") -> Floats:
        """Return levels × columns coefficients."""
        if method == "exact":
            return self.solver.solve(levels).coefficients
        from ...solvers.quantile.reweighting import reweighted_least_squares

        return reweighted_least_squares(self.whitened(), levels)

    def fit(
        self,
        q: ArrayLike = 0.5,
        *,
        cov_type: str | None = None,
        method: str = "exact",
        **unknown: Any,
    ) -> QuantRegResults:
        """Estimate the conditional quantiles.

        Parameters
        ----------
        q : float or sequence of float
            One level, or several, strictly between 0 and 1.
        cov_type : str, optional
            How standard errors are found, when they are first used.
        method : {"exact", "statsmodels"}
            ``"exact"`` finds a certified optimal vertex. ``"statsmodels"`` runs statsmodels'
            approximate iteration on a well-conditioned copy of the design, as a cross-check.
        """
        refuse_keywords(unknown)
        levels = check_levels(q)
        check_choice(method, "method", ("exact", "statsmodels"))
        options = {
            "q": levels.tolist() if np.ndim(q) else float(levels[0]),
            "cov_type": cov_type,
            "method": method,
        }
        estimates = {"coefficients": self.solve(levels, method), "kept": self.whitened().kept}
        return QuantRegResults(self, options, estimates)


class QuantReg(QuantileModel):
    """Quantile regression on arrays, as in statsmodels: no intercept is added.

    Parameters
    ----------
    endog : array, n
    exog : array or DataFrame, n × p
    weights : array, optional
        Each row's weight in the check loss.
    groups : array, optional
        Clusters, for the standard errors.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        weights: Any = None,
        groups: Any = None,
        missing: str = "drop",
    ) -> None:
        roles = {"weights": weights, "groups": groups}
        super().__init__(Sample.from_arrays(endog, exog, roles=roles, missing=missing))


# What users of R and statsmodels may type, and what they mean here.
_MENDS = {
    "tau": "The quantile level is q=.",
    "quantile": "The quantile level is q=.",
    "vcov": "Choose the standard errors with cov_type=.",
    "se": "Choose the standard errors with cov_type=.",
    "weights": "Give weights= to quantreg(), beside the data.",
    "groups": "Give groups= to quantreg(), beside the data.",
    "max_iter": "The exact solver needs no limit or tolerance.",
    "p_tol": "The exact solver needs no limit or tolerance.",
}


class UnknownKeywordError(InputError, TypeError):
    """A keyword that the call does not take."""


def refuse_keywords(unknown: dict[str, Any]) -> None:
    """Raise for the first of `unknown`, saying what was probably meant."""
    for name in unknown:
        raise UnknownKeywordError(f"fit() has no keyword {name!r}. {_MENDS.get(name, '')}".strip())


def _less_offset(block: Block) -> dict[str, Floats]:
    return {"endog": block["endog"] - block["offset"]}
