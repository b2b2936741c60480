"""Stages without coefficients: loess, nearest neighbours, or the caller's own regressor.

Each sees the columns of its part's design, less the intercept. What goes on to the next step is
always predicted from other rows, because a flexible fit passes too close to its own.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from ...arguments import Floats, Integers
from ...design import Rows, Sample
from ...errors import EstimationError, InputError
from ...solvers.blocks import ArrayRows
from ...solvers.folds import others, shuffled_folds
from ...solvers.glm import fit_glm, make_family
from ...solvers.mean_variance.smoothers import Smoother, choose_k, has_few_rows
from ...solvers.whitening import whiten

LEAST_ROWS = 10


def is_regressor(candidate: Any) -> bool:
    return all(callable(getattr(candidate, name, None)) for name in ("fit", "predict"))


def clone(learner: Any) -> Any:
    """Return a copy that shares nothing with `learner`, unfitted if scikit-learn can see to it."""
    if hasattr(learner, "__sklearn_clone__"):
        return learner.__sklearn_clone__()
    return copy.deepcopy(learner)


def features(sample: Sample, rows: Rows, part: str) -> Floats:
    return rows.exog[part][:, int(sample.parts[part].has_intercept) :]


@dataclass(frozen=True)
class Learner:
    """One part's flexible method, with the rows that it learns from.

    Attributes
    ----------
    method : str or regressor
    k : int or None
        The neighbourhood of "loess" or "knn", if the caller has fixed it.
    """

    sample: Sample
    part: str
    method: Any
    k: int | None
    n_folds: int
    seed: int

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else type(self.method).__name__

    @property
    def weights(self) -> Floats | None:
        return self.sample.rows.roles.get("weights")

    @cached_property
    def points(self) -> Floats:
        return np.ascontiguousarray(features(self.sample, self.sample.rows, self.part))

    @cached_property
    def _dealt(self) -> tuple[Any, np.random.Generator]:
        """Each row's fold, which a group's rows share, and the generator that dealt them."""
        generator = np.random.default_rng(self.seed)
        groups = self.sample.rows.roles.get("groups")
        if (n_groups := len(self.points) if groups is None else int(groups.max()) + 1) < 2:
            raise InputError("Out-of-fold residuals need at least two groups, but there is one.")
        # Small numbers stay in the cache while they are read out of order.
        fold_of = shuffled_folds(n_groups, self.n_folds, generator)
        fold_of = fold_of.astype(np.min_scalar_type(self.n_folds))
        return fold_of if groups is None else fold_of[groups], generator

    @cached_property
    def folds(self) -> list[Integers]:
        """The rows of each fold, in random order."""
        fold_of, generator = self._dealt
        order = generator.permutation(len(fold_of))
        fold_of = fold_of[order]
        return [order.compress(fold_of == fold) for fold in range(int(fold_of.max()) + 1)]

    def learn(
        self, target: Floats, by_fold: list[Floats] | None = None
    ) -> tuple[dict[str, Any], Floats]:
        """Return the state for `predict`, and each row's prediction from other rows.

        If the target of one row depends on others, `by_fold` has a version free of each fold.
        """
        if isinstance(self.method, str):
            return self._learn_smoother(target, by_fold)
        held_out = np.empty(len(target))
        for fold, taught in zip(self.folds, by_fold or [target] * len(self.folds), strict=True):
            fitted = self._fitted(taught, others(fold, len(target)))
            held_out[fold] = self._checked(fitted, self.points[fold])
        return {"regressor": self._fitted(target, np.arange(len(target)))}, held_out

    def _learn_smoother(
        self, target: Floats, by_fold: list[Floats] | None
    ) -> tuple[dict[str, Any], Floats]:
        # Rows are sorted once, so that no fold needs to be.
        n_rows, order = len(target), np.argsort(self.points[:, 0])
        y, weights = target[order], None if self.weights is None else self.weights[order]
        points, fold_of = self.points.take(order, axis=0), self._dealt[0][order]
        taught = [own[order] for own in by_fold] if by_fold else [y] * (int(fold_of.max()) + 1)
        singly = by_fold is None and "groups" not in self.sample.rows.roles
        if not (k := self.k):
            places = _unsorted(np.arange(n_rows), order)
            scored = [(places[fold], own) for fold, own in zip(self.folds, taught, strict=True)]
            one_by_one = singly and has_few_rows(n_rows)
            k = choose_k(self.method, points, y, weights, None if one_by_one else scored)
        smoother, held_out = Smoother(self.method, k, points, y, weights), np.empty(n_rows)
        if singly and smoother.exact:
            held_out = smoother.predict(None)
        else:
            for fold, own in enumerate(taught):
                fitted, asked = smoother.take(np.flatnonzero(fold_of != fold), own), fold_of == fold
                held_out[asked] = self._checked(fitted, points.compress(asked, axis=0))
        return {"k": k, "target": target}, _unsorted(held_out, order)

    def nested_residuals(self, target: Floats) -> list[Floats] | None:
        """Return for each fold the out-of-fold residuals of the other rows, found without it.

        A regressor that follows its nearest rows gives two neighbours the same residual, with
        opposite signs. A variance learnt from one would then seem to predict the other. Loess and
        nearest neighbours average over enough rows to do without this.
        """
        if isinstance(self.method, str) or len(self.folds) < 3:
            return None
        residuals = [np.zeros(len(target)) for _ in self.folds]
        for (i, one), (j, other) in combinations(enumerate(self.folds), 2):
            fitted = self._fitted(target, others(np.r_[one, other], len(target)))
            residuals[i][other] = target[other] - self._checked(fitted, self.points[other])
            residuals[j][one] = target[one] - self._checked(fitted, self.points[one])
        return residuals

    def predict(self, state: Mapping[str, Any], rows: Rows) -> Floats:
        if not len(rows):
            return np.empty(0)  # scikit-learn refuses to predict for no rows.
        fitted = self._smoother(state) if "k" in state else state["regressor"]
        return self._checked(fitted, features(self.sample, rows, self.part).copy())

    def _smoother(self, state: Mapping[str, Any]) -> Smoother:
        return Smoother(self.method, state["k"], self.points, state["target"], self.weights)

    def _fitted(self, target: Floats, rows: Integers) -> Any:
        regressor = clone(self.method)
        if hasattr(regressor, "get_params") and hasattr(regressor, "set_params"):
            settings = regressor.get_params().items()
            unseeded = [
                key for key, seed in settings if key.endswith("random_state") and seed is None
            ]
            regressor.set_params(**dict.fromkeys(unseeded, self.seed))
        weights = {} if self.weights is None else {self._weight_name(): self.weights[rows]}
        regressor.fit(self.points[rows], target[rows], **weights)
        return regressor

    def _weight_name(self) -> str:
        """Return the keyword for the weights of the regressor, or of a pipeline's last step."""
        prefix, last = "", self.method
        while hasattr(last, "steps"):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        arguments = inspect.signature(last.fit).parameters.values()
        if not any(arg.name == "sample_weight" or arg.kind is arg.VAR_KEYWORD for arg in arguments):
            raise InputError(
                f"{type(last).__name__}.fit takes no sample_weight, so it cannot honour weights=."
            )
        return prefix + "sample_weight"

    def _checked(self, fitted: Any, points: Floats) -> Floats:
        predicted = np.array(fitted.predict(points), dtype=np.float64).reshape(-1)
        if len(predicted) != len(points) or not np.isfinite(predicted).all():
            raise EstimationError(
                f"The {self.part}'s regressor, {self.name}, must predict one finite number for "
                "each row, but did not."
            )
        return predicted


def _unsorted(values: Any, order: Integers) -> Any:
    restored = np.empty_like(values)
    restored[order] = values
    return restored


def learn_log_variance(
    learner: Learner, residuals: Floats, weights: Floats, by_fold: list[Floats] | None
) -> tuple[dict[str, Any], Floats]:
    """Learn the log variance up to a constant; return its state and its out-of-fold values.

    The learner is given absolute residuals, whose mean is proportional to the standard deviation
    and has lighter tails than their squares. Its predictions are then held to what they achieve out
    of fold: a floor keeps them positive, and a power below 1 flattens what is only noise.
    """
    informative = weights > 0
    unit = float(np.average(np.abs(residuals), weights=weights))
    sizes = np.where(informative, np.abs(residuals) / unit, 1.0)
    state, held_out = learner.learn(sizes, by_fold and [np.abs(r) / unit for r in by_fold])
    count = max(LEAST_ROWS, int(np.sqrt(len(sizes))), int(np.count_nonzero(held_out <= 0)))
    lowest = np.flatnonzero(held_out <= np.partition(held_out, count - 1)[count - 1])
    floor = max(
        float(sizes[lowest[np.argsort(held_out[lowest], kind="stable")[:count]]].mean()), 1e-6
    )
    logs = 2 * np.log(np.maximum(held_out, min(floor, 1.0)))

    exog = np.column_stack([np.ones(len(logs)), logs])[informative]
    rows = ArrayRows(exog, endog=sizes[informative] ** 2 + 1e-12, weights=weights[informative])
    power = float(np.clip(fit_glm(whiten(rows), make_family("gamma")).coefficients[1], 0, 1))
    return state | {"floor": min(floor, 1.0), "power": power}, power * logs


def predict_log_variance(learner: Learner, state: Mapping[str, Any], rows: Rows) -> Floats:
    return 2 * state["power"] * np.log(np.maximum(learner.predict(state, rows), state["floor"]))
