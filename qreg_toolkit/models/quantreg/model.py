"""The linear quantile regression model."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from ...arguments import (
    Floats,
    Seed,
    check_choice,
    check_count,
    check_levels,
    fixed_seed,
    plain_levels,
)
from ...design import Sample
from ...errors import InputError, UnknownKeywordError
from ...inference.quantile.bootstrap import BOOT_METHODS
from ...inference.quantile.sandwich import CLUSTERED, COV_TYPES
from ...solvers.blocks import Block, RowSource
from ...solvers.quantile import QuantileSolver
from ..model import Model
from .results import QuantRegResults

DEFAULT_DRAWS = 500
MAX_DRAWS = 1_000_000


class QuantileModel(Model):
    """The model Q(q | x) = x·β(q)."""

    kind = "quantreg"

    def source(self) -> RowSource:
        """Return the fitted rows, with any offset taken off the response."""
        source = super().source()
        return source.derive(_less_offset) if self.sample.example.offset else source

    @cached_property
    def solver(self) -> QuantileSolver:
        """The exact solver for these rows, shared by every fit and covariance."""
        return QuantileSolver(self.whitened())

    def solve(self, levels: Floats, method: str = "exact") -> Floats:
        """Return levels × columns coefficients."""
        if method == "exact":
            return self.solver.solve(levels).coefficients
        self.sample.require_in_memory('method="statsmodels"', "Use the exact method.")
        from ...solvers.quantile.reweighting import reweighted_least_squares

        return reweighted_least_squares(self.whitened(), levels)

    def fit(
        self,
        q: ArrayLike = 0.5,
        *,
        cov_type: str | None = None,
        method: str = "exact",
        boot_method: str | None = None,
        n_boot: int | None = None,
        rng: Seed = 0,
        **unknown: Any,
    ) -> QuantRegResults:
        """Estimate the conditional quantiles.

        Parameters
        ----------
        q : float or sequence of float
            One level, or several, strictly between 0 and 1.
        cov_type : {"adaptive", "nid", "ker", "iid", "cluster", "cluster_ker", "boot"}, optional
            How standard errors are found, when they are first used. The default is
            ``"adaptive"``, or ``"cluster"`` if the model has groups. ``"nid"``, ``"ker"`` and
            ``"iid"`` are those of R's quantreg.
        method : {"exact", "statsmodels"}
            ``"exact"`` finds a certified optimal vertex. ``"statsmodels"`` runs statsmodels'
            approximate iteration on a well-conditioned copy of the design, as a cross-check.
        boot_method : {"pairs", "exponential", "wild", "cluster"}, optional
            For ``cov_type="boot"``: resample rows (the default), give them exponential weights,
            or redraw the residuals' signs. If the model has groups, the first two act on whole
            clusters, and ``"cluster"`` is another name for ``"pairs"``.
        n_boot : int, optional
            The number of bootstrap draws; by default 500.
        rng : int or Generator, optional
            The source of the draws. The seed is fixed now, and kept in ``fit_options``.
        """
        refuse_keywords(unknown, _MENDS)
        levels = check_levels(q)
        check_choice(method, "method", ("exact", "statsmodels"))
        options = {
            "q": plain_levels(q, levels),
            "method": method,
            **self._covariance_options(cov_type, boot_method, n_boot, rng),
        }
        estimates = {"coefficients": self.solve(levels, method), "kept": self.whitened().kept}
        return QuantRegResults(self, options, estimates)

    def _covariance_options(
        self, cov_type: str | None, boot_method: str | None, n_boot: int | None, rng: Seed
    ) -> dict[str, Any]:
        """Check the choice of covariance now, so that no mistake waits for its first use."""
        grouped = "groups" in self.sample.role_columns
        if cov_type is None:
            cov_type = "cluster" if grouped else "adaptive"
        elif cov_type == "rank":
            raise InputError('Rank inversion gives intervals only: use conf_int(method="rank").')
        check_choice(cov_type, "cov_type", COV_TYPES)
        if not grouped and (cov_type in CLUSTERED or boot_method == "cluster"):
            raise InputError("Clustered errors need clusters. Give groups= beside the data.")
        if grouped and cov_type in ("boot", *CLUSTERED) and self.n_groups < 2:
            raise InputError("Clustered errors need at least two groups, but these rows have one.")
        if cov_type != "boot":
            if boot_method is not None or n_boot is not None:
                raise InputError('boot_method and n_boot apply only with cov_type="boot".')
            return {"cov_type": cov_type}
        self.sample.require_in_memory("The bootstrap", "Use any other cov_type.")
        boot_method = "pairs" if boot_method is None else boot_method
        if check_choice(boot_method, "boot_method", BOOT_METHODS) == "wild" and grouped:
            raise InputError('The wild bootstrap cannot allow for groups. Use "exponential".')
        n_boot = DEFAULT_DRAWS if n_boot is None else n_boot
        n_boot, seed = check_count(n_boot, "n_boot", least=2, most=MAX_DRAWS), fixed_seed(rng)
        return {"cov_type": cov_type, "boot_method": boot_method, "n_boot": n_boot, "rng": seed}

    @cached_property
    def n_groups(self) -> int:
        """The number of clusters, for a model that has groups."""
        return self.sample.n_groups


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
SHARED_MENDS = {
    "tau": "The quantile level is q=.",
    "quantile": "The quantile level is q=.",
    "seed": "The seed is rng=.",
    "random_state": "The seed is rng=.",
    "weights": "Give weights= to the model, beside the data.",
    "groups": "Give groups= to the model, beside the data.",
}
_MENDS = {
    **SHARED_MENDS,
    "vcov": "Choose the standard errors with cov_type=.",
    "se": "Choose the standard errors with cov_type=.",
    "R": "The number of bootstrap draws is n_boot=.",
    "bsmethod": "The kind of bootstrap is boot_method=.",
    "cov_kwds": "Give groups= to quantreg(), beside the data; n_boot= and rng= go to fit().",
    "max_iter": "The exact solver needs no limit or tolerance.",
    "p_tol": "The exact solver needs no limit or tolerance.",
}


def refuse_keywords(unknown: dict[str, Any], mends: dict[str, str]) -> None:
    """Raise for the first of `unknown`, saying what was probably meant."""
    for name in unknown:
        raise UnknownKeywordError(f"fit() has no keyword {name!r}. {mends.get(name, '')}".strip())


def _less_offset(block: Block) -> dict[str, Floats]:
    return {"endog": block["endog"] - block["offset"]}
