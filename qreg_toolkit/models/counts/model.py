"""The specification of a quantile regression for counts, and its fit."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments import Booleans, Floats, Seed, check_count, check_levels, fixed_seed, plain_levels
from ...design import Rows, Sample
from ...errors import InputError, warn
from ...inference.quantile.jittered import unsupported
from ...solvers.quantile.jittered import Jittered
from ..model import Model, total_offset
from ..quantreg.model import SHARED_MENDS, refuse_keywords
from .results import QuantRegCountsResults

MAX_JITTERS = 100_000
# Beyond this, floats are too coarse to hold a count's jitter.
MAX_COUNT = 1e12


def quantreg_counts(
    formula: str,
    data: Any,
    *,
    exposure: Any = None,
    weights: Any = None,
    groups: Any = None,
    missing: str = "drop",
) -> QuantRegCounts:
    """Specify Machado and Santos Silva's quantile regression for counts; ``.fit(q)`` estimates it.

    With U uniform on [0, 1), the quantile of Y + U is q + exposure·exp(x·γ(q)). That of Y follows
    from it, and is a whole number that is never negative.

    Parameters
    ----------
    formula : str
        Such as ``"satellites ~ width"``.
    data : frame
        A pandas, polars or pyarrow table, or a dict of arrays.
    exposure : str, Series or array, optional
        Multiplies exp(x·γ). New data must have it too.
    weights : str, Series or array, optional
        Each row's weight in the check loss.
    groups : str, Series or array, optional
        Clusters, for the standard errors.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.

    Examples
    --------
    >>> fit = qt.quantreg_counts("satellites ~ width", crabs).fit([0.5, 0.9])  # doctest: +SKIP
    """
    roles = {"exposure": exposure, "weights": weights, "groups": groups}
    sample = Sample.from_formulas({"mean": formula}, data, roles=roles, missing=missing)
    return QuantRegCounts.restore(sample, {})


class QuantRegCounts(Model):
    """Quantile regression for counts on arrays, as in statsmodels: no intercept is added.

    Parameters
    ----------
    endog : array, n
    exog : array or DataFrame, n × p
    exposure, weights, groups, missing
        As for `quantreg_counts`.
    """

    kind = "counts"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        exposure: Any = None,
        weights: Any = None,
        groups: Any = None,
        missing: str = "drop",
    ) -> None:
        roles = {"exposure": exposure, "weights": weights, "groups": groups}
        super().__init__(Sample.from_arrays(endog, exog, roles=roles, missing=missing))

    def _validate(self) -> None:
        self.sample.require_in_memory("Quantile regression for counts")
        y, name = np.asarray(self.sample.rows.y), self.sample.response.name
        if len(wrong := y[(y < 0) | (y != np.rint(y))]):
            raise InputError(
                f"The response {name} must be counts 0, 1, 2, ..., but is {wrong[0]:.15g} or the "
                f"like in {len(wrong):,} of the rows. For a rate, give the count and exposure=."
            )
        if y.max() > MAX_COUNT:
            raise InputError(
                f"The response {name} reaches {y.max():g}, and the limit is {MAX_COUNT:g}. Counts "
                "so large are as good as continuous: use quantreg on their logarithm."
            )
        if smooths := self.sample.parts["mean"].smooths:
            raise InputError(
                f"Quantile regression for counts cannot choose the smoothness of "
                f"{smooths[0].term}. Use a fixed basis such as bs(x, df=4), or s() in glm."
            )

    def offset(self, rows: Rows) -> Floats:
        """Return what the exposure and any ``offset()`` terms add to x·γ."""
        offset = total_offset(rows)
        logs = np.log(rows.roles.get("exposure", np.ones(len(rows))))
        return logs if offset is None else logs + offset

    @cached_property
    def problem(self) -> Jittered:
        """The fitted rows, as the solver and the covariance take them."""
        rows: Any = self.sample.rows
        weights = rows.roles.get("weights", np.ones(len(rows)))
        return Jittered(self.whitened(), rows.y, self.offset(rows), weights)

    def solve(self, levels: Floats, n_jitters: int | None, rng: int) -> Floats:
        """Return levels × columns coefficients."""
        problem = self.problem
        points = problem.average(levels, n_jitters, rng) if n_jitters else problem.limit(levels)
        return points @ problem.whitened.to_original.T

    def fit(
        self, q: ArrayLike = 0.5, *, n_jitters: int | None = None, rng: Seed = 0, **unknown: Any
    ) -> QuantRegCountsResults:
        """Estimate the conditional quantiles.

        Parameters
        ----------
        q : float or sequence of float
            One level, or several, strictly between 0 and 1.
        n_jitters : int, optional
            Average the fits to this many random jitters, as the original method does. By default
            the loss itself is averaged over all jitters, in closed form, so nothing is random.
        rng : int or Generator
            The source of those jitters. The seed is fixed now, and kept in ``fit_options``.

        Returns
        -------
        QuantRegCountsResults
        """
        refuse_keywords(unknown, SHARED_MENDS)
        levels, seed = check_levels(q), fixed_seed(rng)
        if n_jitters is not None:
            n_jitters = check_count(n_jitters, "n_jitters", most=MAX_JITTERS)
        options = {"q": plain_levels(q, levels), "n_jitters": n_jitters, "rng": seed}
        estimates = {
            "coefficients": self.solve(levels, n_jitters, seed),
            "kept": self.whitened().kept,
            "unbounded": self._unbounded(),
        }
        results = QuantRegCountsResults(self, options, estimates)
        for message in results._unbounded_note():
            warn(message)
        return results

    def _unbounded(self) -> Booleans:
        """Mark the coefficients that a set of zeros drives without bound, at any level."""
        problem = self.problem
        if not unsupported(problem, problem.counts == 0).any():
            return np.zeros(len(problem.whitened.kept), dtype=np.bool_)
        eta = problem.limit(np.array([0.5]))[0] @ problem.columns + problem.offset
        return unsupported(problem, (problem.counts == 0) & (eta < np.log(1e-6)))
