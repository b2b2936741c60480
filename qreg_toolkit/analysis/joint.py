"""The joint distribution of X and Y: a fitted conditional distribution times a marginal for X."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Booleans, Floats, Seed, as_generator, check_choice, check_count
from ..design import as_frame
from ..distributions import Distribution, Mixture
from ..distributions.checks import as_floats, check_weights
from ..distributions.quadrature import between
from ..distributions.sampling import as_distribution
from ..distributions.uniforms import open_uniform
from ..errors import InputError, warn
from ..models.base import Results
from ..models.diagnostics import WEIGHT_ROLES
from ..parallel import row_slices
from ..wording import suggest

# The levels that cut a continuous X into panels: even in the middle, and ever finer in the tails.
_PANELS = np.union1d(np.linspace(0, 1, 401), special.ndtr(np.linspace(-7, 7, 281)))
_CELLS = 2**23
_SIDES = ("right", "left", "both", "neither")


def joint(result: Results, x: Any = None) -> Joint:
    """Join a fitted distribution of Y given X to a distribution for X.

    Parameters
    ----------
    result : Results
        Any fitted model.
    x : frame or distribution, optional
        The distribution of X: by default the fitted rows, with their weights. Other rows give a
        counterfactual; they are weighted if they have the fit's weight column. A model with one
        predictor also takes a scipy distribution, or one of ours.

    Returns
    -------
    Joint
    """
    if not isinstance(result, Results):
        raise InputError(f"joint needs a fitted model, from .fit(), not a {type(result).__name__}.")
    if hasattr(x, "cdf"):
        return _JointOverLaw(result, as_distribution(x))
    return Joint(result, _Population(result, x))


class _Population:
    """Rows of X, with weights that sum to 1 and the distribution of Y in each."""

    def __init__(self, result: Results, data: Any, weights: Floats | None = None) -> None:
        sample = result.sample
        frame = sample.frame if data is None else as_frame(data).copy()
        rows = result._rows(None if data is None else frame, result.distribution_roles)
        if not len(rows):
            raise InputError("x has no complete row.")
        if rows.complete is not None:
            if weights is not None:
                raise InputError("The model cannot predict at some values that x can take.")
            warn(
                f"x has a missing value in {len(frame) - len(rows):,} of its {len(frame):,} rows, "
                "which are left out."
            )
            frame = frame[rows.complete]
        named = (sample.role_columns.get(role) for role in WEIGHT_ROLES)
        weighting = [name for name in named if name is not None and name in frame]
        if weights is None:
            weights = check_weights(frame[weighting].astype(float).prod(axis=1, skipna=False))[0]
        outcome = [name for name in [sample.response.column] if name not in sample.predictors]
        self.frame = frame.drop(columns=outcome + weighting, errors="ignore").reset_index(drop=True)
        self.levels = {name: predictor.levels for name, predictor in sample.predictors.items()}
        self.weights = weights / weights.sum()
        self.distribution = result._distribution(rows)

    def column(self, name: Any) -> pd.Series:
        if name not in self.frame:
            raise InputError(f"x has no column {name!r}.{suggest(name, self.frame.columns)}")
        column = self.frame[name]
        if column.isna().any():
            raise InputError(f"{name!r} has missing values, so its probabilities are unknown.")
        return column

    def within(self, name: Any, condition: Any, closed: str) -> Booleans:
        """Mark the rows whose column is in an interval, equals a value, or is in a set of them."""
        column = self.column(name)
        ordered = column.dtype.kind in "iufmM"
        if not (ordered and isinstance(condition, tuple | list)):
            chosen = list(condition) if pd.api.types.is_list_like(condition) else [condition]
            if ordered:
                return np.any([self.within(name, (v, v), "both") for v in chosen], axis=0)
            known = {*column.unique(), *self.levels.get(name, ())}
            for value in chosen:
                if value not in known:
                    raise InputError(f"{name!r} is never {value!r}.{suggest(value, known)}")
            return column.isin(chosen).to_numpy()
        low, high = _interval(condition, f"The interval of {name!r}")
        inside = np.ones(len(column), dtype=bool)
        try:
            if low is not None:
                inside &= np.asarray(column >= low if closed in ("left", "both") else column > low)
            if high is not None:
                inside &= np.asarray(
                    column <= high if closed in ("right", "both") else column < high
                )
        except TypeError:
            raise InputError(f"{name!r} cannot be compared with {condition!r}.") from None
        return inside


class Joint:
    """The joint distribution of the predictors and the response. Made by `joint`."""

    def __init__(self, result: Results, population: _Population) -> None:
        self.result = result
        self._whole = population

    def cdf(self, y: ArrayLike, x: Any = None) -> Any:
        """Return P(Y ≤ y, X ≤ x) = ∫ F(y | u) dF_X(u) over u ≤ x.

        Parameters
        ----------
        y : float or array_like
        x : float, array_like or mapping, optional
            Upper limits: for the model's only predictor, or by column. A column that is left out
            has no limit. They broadcast against `y`.

        Returns
        -------
        float or ndarray
        """
        limits = self._by_column(x)
        try:
            values, *bounds = np.broadcast_arrays(as_floats(y, "y"), *limits.values())
        except ValueError as error:
            raise InputError(f"y and x must be numbers whose shapes broadcast: {error}") from None
        population = self._population(list(limits.values()))
        pairs = [
            _comparable(population.column(name), bound.ravel())
            for name, bound in zip(limits, bounds, strict=True)
        ]
        distinct, which = np.unique(values.ravel(), return_inverse=True)
        needed = np.ones(len(population.weights), dtype=bool)
        for column, bound in pairs:
            needed &= column <= np.fmax.reduce(bound, initial=-np.inf)
        law, weights = population.distribution[needed], population.weights[needed]
        totals = _DominatedSums([(column[needed], bound) for column, bound in pairs])
        answer = np.empty(values.size)
        members = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
        for block in row_slices(len(distinct), max(1, _CELLS // len(needed))):
            terms = law.cdf(distinct[block, None]) * weights
            for line, points in zip(terms, members[block], strict=True):
                answer[points] = totals(line, points)
        for given in (values.ravel(), *(bound for _, bound in pairs)):
            answer[np.isnan(given)] = np.nan
        return np.minimum(answer, 1).reshape(values.shape)[()]

    def prob(self, y: Any = None, x: Any = None, *, closed: str = "right") -> float:
        """Return the probability that Y is in an interval and X in a box.

        Parameters
        ----------
        y : pair or float, optional
            ``(a, b)`` means a < Y ≤ b, with None for no limit. One number means Y equals it.
        x : mapping, optional
            For each column, an interval as for `y`, a value, or a set of values; for categories a
            list too. A model with one predictor also takes the condition alone.
        closed : {"right", "left", "both", "neither"}
            Which ends belong to the intervals. It matters for counts and for tied values.

        Returns
        -------
        float
        """
        check_choice(closed, "closed", _SIDES)
        box = self._by_column(x)
        population = self._population(list(box.values()))
        inside = population.weights > 0
        for name, condition in box.items():
            inside &= population.within(name, condition, closed)
        distribution = population.distribution[inside]
        if y is not None and np.ndim(y) == 0:
            y, closed = (y, y), "both"
        low, high = _interval((None, None) if y is None else y, "y")
        up_to = distribution.cdf if closed in ("right", "both") else distribution.cdf_below
        down_to = distribution.cdf_below if closed in ("left", "both") else distribution.cdf
        shares = up_to(np.inf if high is None else high) - down_to(-np.inf if low is None else low)
        return float(np.clip(np.sum(shares * population.weights[inside]), 0, 1))

    @cached_property
    def marginal(self) -> Distribution:
        """The distribution of Y averaged over X, as a distribution with one row."""
        return Mixture(self._whole.distribution, self._whole.weights)

    def sample(self, n: int, *, rng: Seed = None) -> pd.DataFrame:
        """Draw `n` pairs from two uniforms: X = Q_X(U₁), then Y = Q(U₂ | X).

        Parameters
        ----------
        n : int
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DataFrame
            The columns of X, then the response under the name of the formula's left side.
        """
        first, second = open_uniform(as_generator(rng), (2, check_count(n, "n")))
        frame, distribution = self._draw_x(first)
        frame = frame.reset_index(drop=True)
        frame[self.result.sample.response.name] = distribution.ppf(second)
        return frame

    def __repr__(self) -> str:
        sample = self.result.sample
        names = ", ".join(map(str, [*sample.predictors, sample.response.name]))
        return f"<Joint distribution of {names}>"

    def _draw_x(self, u: Floats) -> tuple[pd.DataFrame, Distribution]:
        cumulative = np.cumsum(self._whole.weights)
        rows = np.searchsorted(cumulative, u * cumulative[-1])
        return self._whole.frame.iloc[rows], self._whole.distribution[rows]

    def _population(self, conditions: list[Any]) -> _Population:
        """Return rows that stand for X, none of them astride an end of these conditions."""
        return self._whole

    def _by_column(self, x: Any) -> Mapping[Any, Any]:
        if x is None or isinstance(x, Mapping | pd.DataFrame):
            return {} if x is None else dict(x.items())
        return {_only_predictor(self.result, "Give x by column, as in x={'name': ...}."): x}


class _JointOverLaw(Joint):
    """X follows a distribution, which is integrated over its levels by Gauss–Legendre panels."""

    def __init__(self, result: Results, law: Distribution) -> None:
        self._name = _only_predictor(result, "Draw rows of the predictors, and pass them as x.")
        if len(law) != 1:
            raise InputError(f"x must be a single distribution, not {len(law)} of them.")
        self.result, self._law = result, law
        self._whole = self._cut_at(np.empty(0))

    def _cut_at(self, cuts: Floats) -> _Population:
        law = self._law
        if law.support_kind == "discrete":
            with np.errstate(all="ignore"):
                _, values, weights = law._rule()
        else:
            edges = np.unique(np.r_[_PANELS, law.cdf(cuts), law.cdf_below(cuts)])
            levels, weights = between(edges[:, None], 4)
            values = law.ppf(np.clip(levels, 1e-300, 1 - 2**-53))
        used = weights.ravel() > 0
        return _Population(self.result, {self._name: values.ravel()[used]}, weights.ravel()[used])

    def _population(self, conditions: list[Any]) -> _Population:
        listed = [list(c) if isinstance(c, set | frozenset) else c for c in conditions]
        cuts = np.concatenate([[], *(as_floats(c, "x").ravel() for c in listed)])
        return self._cut_at(cuts[np.isfinite(cuts)]) if len(cuts) else self._whole

    def _draw_x(self, u: Floats) -> tuple[pd.DataFrame, Distribution]:
        frame = pd.DataFrame({self._name: self._law.ppf(u)})
        return frame, self.result.get_distribution(frame)


class _DominatedSums:
    """Sums of terms over the rows whose columns are all at most a point's bounds."""

    def __init__(self, pairs: list[tuple[Floats, Floats]]) -> None:
        self.pairs = pairs
        if len(pairs) == 1:
            self.bounds, self.places = np.unique(pairs[0][1], return_inverse=True)
            self.bins = np.searchsorted(self.bounds, pairs[0][0])

    def __call__(self, terms: Floats, points: Any) -> Any:
        if not self.pairs:
            return terms.sum()
        if len(self.pairs) == 1:
            return np.bincount(self.bins, terms, len(self.bounds)).cumsum()[self.places[points]]
        masks = (np.all([x <= bound[i] for x, bound in self.pairs], axis=0) for i in points)
        return [terms.sum(where=mask) for mask in masks]


def _comparable(column: pd.Series, bounds: Any) -> tuple[Floats, Floats]:
    """Return a column and its upper limits as numbers on one scale."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float), as_floats(bounds, f"The limit of {column.name!r}")
    if column.dtype.kind not in "mM":
        raise InputError(f"{column.name!r} is a category, so X ≤ x has no meaning. Use prob.")
    origin, second = column.min(), pd.Timedelta(seconds=1)
    limits = pd.Series(bounds).astype(column.dtype)
    return ((column - origin) / second).to_numpy(), ((limits - origin) / second).to_numpy()


def _interval(ends: Any, name: str) -> tuple[Any, Any]:
    if np.ndim(ends) != 1 or len(ends) != 2 or any(end != end for end in ends):
        raise InputError(
            f"{name} must be a pair (low, high), with None for no limit, not {ends!r}."
        )
    low, high = ends
    if low is not None and high is not None and low > high:
        raise InputError(f"{name} must have its lower end first, not {ends!r}.")
    return low, high


def _only_predictor(result: Results, mend: str) -> Any:
    names = list(result.sample.predictors)
    if len(names) != 1:
        raise InputError(f"The model has {len(names)} predictors, not one. {mend}")
    return names[0]
