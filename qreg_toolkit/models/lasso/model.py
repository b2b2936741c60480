"""The specification of a lasso quantile regression, and the choice of its penalty."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments import (
    Floats,
    Integers,
    Seed,
    as_generator,
    check_count,
    check_flag,
    check_levels,
    fixed_seed,
    plain_levels,
)
from ...design import Sample
from ...errors import InputError
from ...parallel import parallel_map
from ...solvers.blocks import ArrayRows, RowSource
from ...solvers.folds import shuffled_folds
from ...solvers.quantile.lasso import Lasso
from ...solvers.quantile.quality import check_loss
from ..model import Model, response_less_offset
from ..quantreg.model import SHARED_MENDS, refuse_keywords
from .results import QuantRegLassoResults, check_penalties

_PATH_LENGTH = 30
# The path's last penalty over its first. A wide design's fit soon passes through every row.
_TALL_RATIO, _WIDE_RATIO = 1e-3, 0.05


def quantreg_lasso(
    formula: str,
    data: Any,
    *,
    standardize: bool = True,
    weights: Any = None,
    groups: Any = None,
    missing: str = "drop",
) -> QuantRegLasso:
    """Specify a quantile regression whose slopes have an L1 penalty; ``.fit(q)`` estimates it.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ ."``. It may make more columns than there are rows.
    data : frame
        A pandas, polars or pyarrow table, or a dict of arrays.
    standardize : bool
        Penalise each slope times its column's standard deviation, so that units do not matter.
        False gives the objective of scikit-learn's ``QuantileRegressor``. Either way,
        coefficients are in the columns' own units.
    weights : str, Series or array, optional
        Each row's weight in the mean check loss.
    groups : str, Series or array, optional
        Clusters, which cross-validation keeps whole.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.

    Examples
    --------
    >>> fit = qt.quantreg_lasso("y ~ .", data).fit(q=0.9)  # doctest: +SKIP
    """
    roles = {"weights": weights, "groups": groups}
    sample = Sample.from_formulas({"mean": formula}, data, roles=roles, missing=missing)
    return QuantRegLasso.restore(sample, {"standardize": standardize})


class QuantRegLasso(Model):
    """Lasso quantile regression on arrays. No intercept is added; a column of ones is one.

    Parameters
    ----------
    endog : array, n
    exog : array or DataFrame, n × p
    standardize, weights, groups, missing
        As for `quantreg_lasso`.
    """

    kind = "lasso"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        standardize: bool = True,
        weights: Any = None,
        groups: Any = None,
        missing: str = "drop",
    ) -> None:
        roles = {"weights": weights, "groups": groups}
        sample = Sample.from_arrays(endog, exog, roles=roles, missing=missing)
        super().__init__(sample, standardize=standardize)

    def _validate(self) -> None:
        self.sample.require_in_memory("The lasso")
        check_flag(self.options["standardize"], "standardize")
        if smooths := self.sample.parts["mean"].smooths:
            raise InputError(
                f"The lasso cannot take {smooths[0].term}, which needs a penalty of its own. "
                "Use quantreg for s(), or a fixed basis such as bs(x, df=6) here."
            )

    def source(self) -> RowSource:
        """Return the fitted rows, with any offset taken off the response."""
        return ArrayRows(self.sample.rows.exog["mean"], endog=self._endog, weights=self._weights)

    @cached_property
    def _endog(self) -> Any:
        return response_less_offset(self.sample.rows)

    @cached_property
    def _weights(self) -> Floats:
        return self.sample.rows.roles.get("weights", np.ones(len(self._endog)))

    @cached_property
    def intercept(self) -> int | None:
        """The position of the column that is not penalised."""
        if not self.sample.parts["mean"].has_intercept:
            return None
        return int((self.sample.rows.exog["mean"] == 1).all(axis=0).argmax())

    def _solver_for(self, rows: Any) -> Lasso:
        exog, standardize = self.sample.rows.exog["mean"], self.options["standardize"]
        return Lasso(
            exog[rows], self._endog[rows], self._weights[rows], self.intercept, standardize
        )

    @cached_property
    def solver(self) -> Lasso:
        """The exact solver for all the fitted rows."""
        return self._solver_for(slice(None))

    def default_penalties(self, q: float) -> Floats:
        """Return falling penalties, from one that leaves no slope."""
        n, p = self.sample.rows.exog["mean"].shape
        ratio = _TALL_RATIO if n > p else _WIDE_RATIO
        return self.solver.largest_penalty(q) * np.geomspace(1, ratio, _PATH_LENGTH)

    def fit(
        self,
        q: ArrayLike = 0.5,
        *,
        penalty: ArrayLike | None = None,
        cv: int = 5,
        rng: Seed = 0,
        **unknown: Any,
    ) -> QuantRegLassoResults:
        """Minimise the mean check loss plus `penalty` times the sum of the slopes' sizes.

        Parameters
        ----------
        q : float or sequence of float
            One level, or several, strictly between 0 and 1.
        penalty : float or sequence of float, optional
            A number is used at every level. From a sequence, or by default from a path of 30,
            each level takes the penalty with the least cross-validated check loss.
        cv : int
            The number of folds.
        rng : int or Generator
            Shuffles the folds. The seed is fixed now, and kept in ``fit_options``.

        Returns
        -------
        QuantRegLassoResults
        """
        refuse_keywords(unknown, SHARED_MENDS | {"alpha": "The penalty is penalty=."})
        levels = check_levels(q)
        given: Any = None if penalty is None else check_penalties(penalty)
        options: dict[str, Any] = {
            "q": plain_levels(q, levels),
            "penalty": None if penalty is None else given.reshape(np.shape(penalty)).tolist(),
            "cv": check_count(cv, "cv", least=2),
            "rng": fixed_seed(rng),
        }
        if isinstance(options["penalty"], float):
            estimates = {"penalties": np.full(len(levels), options["penalty"])}
        else:
            grids = [self.default_penalties(q) if given is None else given for q in levels]
            estimates = self._cross_validate(levels, np.array(grids), self._folds(options))
        problems = zip(levels, estimates["penalties"], strict=True)
        solved = parallel_map(self.solver.solve, [[problem] for problem in problems])
        return QuantRegLassoResults(
            self, options, estimates | {"coefficients": np.concatenate(solved)}
        )

    def _folds(self, options: dict[str, Any]) -> Integers:
        roles, count = self.sample.rows.roles, options["cv"]
        units = roles.get("groups", np.arange(len(self._endog)))
        if (n_units := units.max() + 1) < count:
            raise InputError(
                f"cv={count} needs at least {count} {'groups' if 'groups' in roles else 'rows'}, "
                f"but there are only {n_units}. Lower cv, or give a penalty."
            )
        return shuffled_folds(n_units, count, as_generator(options["rng"]))[units]

    def _cross_validate(self, levels: Floats, grids: Floats, folds: Integers) -> dict[str, Any]:
        """Score levels × penalties `grids`; each fold is standardised without its own rows."""
        exog, weights = self.sample.rows.exog["mean"], self._weights

        def score(fold: int) -> list[Floats]:
            held, losses = folds == fold, []
            solver = self._solver_for(~held)
            for q, grid in zip(levels, grids, strict=True):
                path = solver.solve((q, penalty) for penalty in grid)
                residuals = self._endog[held] - path @ exog[held].T
                losses.append(check_loss(residuals, q) @ weights[held])
            return losses

        sizes = np.bincount(folds, weights)
        by_fold = np.stack(parallel_map(score, range(len(sizes))), axis=-1) / sizes
        losses = np.average(by_fold, axis=-1, weights=sizes)
        squares = np.average((by_fold - losses[..., None]) ** 2, axis=-1, weights=sizes)
        # The fit is the same over a stretch of penalties, and rounding must not choose among them.
        best = losses <= losses.min(axis=1, keepdims=True) * (1 + 1e-10)
        return {
            "penalties": np.where(best, grids, 0).max(axis=1),
            "grids": grids,
            "losses": losses,
            "loss_errors": np.sqrt(squares / (len(sizes) - 1)),
        }
