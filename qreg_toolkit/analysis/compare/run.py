"""Fit every model on every fold, and score them all on the same rows."""

from __future__ import annotations

import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...arguments import (
    Floats,
    Integers,
    Seed,
    check_choice,
    check_levels,
    check_probability,
)
from ...design.columns import read_column
from ...design.roles import read_role
from ...display.text import format_list
from ...errors import ConvergenceWarning, EstimationError, InputError, QregError, QregWarning, warn
from ...inference.residuals import independent_uniforms
from ...models.base import Results
from ...models.model import Model
from ...models.quantreg.curves import QuantileCurves
from ...wording import count_rows
from ..held_out import count_fitted_rows
from .folds import Folds, make_folds
from .pool import Pool, agreed, different_responses, same_response
from .results import Comparison
from .scores import RANKING, Averager, RowScores, readable_rows, score_rows
from .tables import Outcome

SCORED_LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
#: What a fit can raise because of the rows that it was given.
FIT_ERRORS = (QregError, ArithmeticError, np.linalg.LinAlgError)
_OTHER_MEASURE = "a density cannot be set against point masses"

_log = logging.getLogger(__name__)


def compare(
    models: Any,
    data: Any = None,
    *,
    cv: Any = 5,
    q: ArrayLike = SCORED_LEVELS,
    coverage: float = 0.9,
    rng: Seed = 0,
    score: str = "pinball",
    groups: Any = None,
    time: Any = None,
    weights: Any = None,
) -> Comparison:
    """Score models on rows that they were not fitted to.

    Parameters
    ----------
    models : mapping from names to results, or a list of results
        Any mix of kinds. Models of y and of its logarithm or square root are scored on y.
    data : frame, optional
        Held-out rows. Without them, each model is fitted again on each fold of the rows that all
        the models share, and makes every data-driven choice again.
    cv : int, scikit-learn splitter, or list of (train, test) positions
    q : float or sequence of float
        The levels of the pinball loss.
    coverage : float
        The band whose coverage, width and interval score are found.
    rng : int or Generator
        Shuffles the folds, and randomises the residuals of a discrete response.
    score : {"pinball", "crps", "interval_score", "mse", "log_score"}
        The score that picks the best model.
    groups : column name, Series or array, optional
        Rows of one group stay in one fold. By default the models' own groups; False ignores those.
    time : column name, Series, array or True, optional
        Score each stretch of time by fits to all before it. True takes the order of the rows.
    weights : column name, Series or array, optional
        Each row's weight in the scores. By default the models' weights and frequency weights.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> qt.compare({"gamma": gamma, "quantile": quantile}).table  # doctest: +SKIP
    """
    levels, coverage = check_levels(q), check_probability(coverage, "coverage")
    check_choice(score, "score", RANKING)
    given = _named(models)
    fits = _on_one_scale(given)
    samples = {name: fit.sample for name, fit in fits.items()}
    pool = Pool.of_fitted_rows(samples) if data is None else Pool.of_new_rows(samples, data)
    if data is not None:
        _refuse_fitted_rows(fits, pool)
    folds = make_folds(pool, cv, groups, time, rng)
    run = _Run(given, fits, pool, levels, coverage, weights, rng)
    for number, (train, test) in enumerate(folds.splits, 1):
        _log.info("Scoring fold %d of %d", number, len(folds.splits))
        run.score_fold(number, train, test)
    return Comparison(fits, pool, run.outcome(folds), levels, coverage, score)


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        pairs = [(str(name), _fitted(model, repr(name))) for name, model in models.items()]
    else:
        listed = models if isinstance(models, list | tuple) else [models]
        fits = [_fitted(model, f"model {number}") for number, model in enumerate(listed, 1)]
        pairs = [(fit.title, fit) for fit in fits]
    if not pairs:
        raise InputError("There is no model to compare.")
    uses = Counter(name for name, _ in pairs)
    return {
        name if uses[name] == 1 else f"{name} ({number})": fit
        for number, (name, fit) in enumerate(pairs, 1)
    }


def _fitted(model: Any, label: str) -> Results:
    if isinstance(model, Model):
        return model.fit()
    if not isinstance(model, Results):
        foreign = type(model).__module__.startswith("statsmodels")
        raise InputError(
            f"compare takes fits made by qreg_toolkit, but {label} is a {type(model).__name__}."
            + " Wrap it with from_statsmodels." * foreign
        )
    return model


def _on_one_scale(fits: dict[str, Any]) -> dict[str, Any]:
    if len({fit.sample.response.transform for fit in fits.values()}) == 1:
        return fits
    return {
        name: fit if fit.sample.response.transform in (None, "other") else fit.back_transform()
        for name, fit in fits.items()
    }


def _refuse_fitted_rows(fits: dict[str, Any], pool: Pool) -> None:
    for name, fit in fits.items():
        if reused := count_fitted_rows(fit.sample, readable_rows(fit, pool.frames[name])[0]):
            raise InputError(
                f"{name!r} was fitted to {reused:,} of the {len(pool):,} rows of data, and would "
                "be flattered by them. Pass only held-out rows, or no data, to cross-validate."
            )


def _row_weights(pool: Pool, given: Any) -> tuple[Floats, Floats, list[str]]:
    """Return each row's weight, 0 where it is missing; its frequency; and the columns' names."""
    sizes = pool.role("weights") if given is None else {"": pool.column(given, "weights")}
    frequencies = pool.role("freq_weights") if given is None else {}
    columns = [*sizes.values(), *frequencies.values()]
    if not columns:
        return np.ones(len(pool)), np.ones(len(pool)), []
    # One column can be a quantile regression's weights and a GLM's frequency weights.
    counts = {name: _read_weights(column) for name, column in frequencies.items()}
    products = counts | {name: _read_weights(c) * counts.get(name, 1) for name, c in sizes.items()}
    names = dict.fromkeys("given" if c.name is None else str(c.name) for c in columns)
    return agreed(products, "weights"), next(iter(counts.values()), np.ones(len(pool))), list(names)


def _read_weights(series: pd.Series) -> Floats:
    column, missing = read_column(series, "weights")
    known = np.ones(len(series), dtype=bool) if missing is None else ~missing
    weights = np.zeros(len(series))
    weights[known] = read_role("weights", column[known], "weights")
    return weights


class _Run:
    """The scores so far, and everything that went wrong on the way."""

    def __init__(
        self,
        given: dict[str, Any],
        fits: dict[str, Any],
        pool: Pool,
        levels: Floats,
        coverage: float,
        weights: Any,
        rng: Seed,
    ) -> None:
        self.given, self.fits, self.pool = given, fits, pool
        self.levels, self.coverage = levels, coverage
        self.weights, self.counts, self.weight_names = _row_weights(pool, weights)
        self.uniforms = independent_uniforms(len(pool), rng)
        self.scored: list[Integers] = []
        self.values: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.level_sums: dict[str, Any] = defaultdict(float)
        self.kinds: dict[str, set[str]] = defaultdict(set)
        self.failures: dict[str, str] = {}
        self.warned: dict[tuple[str, type], list[str]] = defaultdict(list)
        self.unseen: dict[str, None] = {}
        self.n_unscored = 0

    def score_fold(self, number: int, train: Integers, test: Integers) -> None:
        test = test[self.weights[test] > 0]
        scores = {}
        for name in [name for name in self.fits if name not in self.failures]:
            try:
                scores[name] = self._score_model(name, train, test)
            except FIT_ERRORS as error:
                if self.pool.y is None:
                    raise
                self.failures[name] = f"In fold {number}: {error}"
        if not scores:
            reasons = " ".join(f"{name!r}: {why}" for name, why in self.failures.items())
            raise EstimationError(f"No model could be cross-validated. {reasons}")
        votes = np.bincount(np.concatenate([s.positions for s in scores.values()]), minlength=1)
        shared = np.flatnonzero(votes == len(scores))
        self.n_unscored += len(test) - len(shared)
        self.unseen |= dict.fromkeys(column for s in scores.values() for column in s.unseen)
        if len(shared):
            self._keep({name: s.at(shared) for name, s in scores.items()}, test[shared])
            for name, model_scores in scores.items():
                self.kinds[name].add(model_scores.support_kind)

    def _score_model(self, name: str, train: Integers, test: Integers) -> RowScores:
        fit, frame = self.fits[name], self.pool.frames[name]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if len(train):
                refitted = self.given[name].refit(frame.iloc[train])
                fit = refitted if fit is self.given[name] else refitted.back_transform()
            scores = score_rows(
                fit, frame.iloc[test], self.levels, self.coverage, self.uniforms[test]
            )
        for category, message in {w.category: str(w.message) for w in reversed(caught)}.items():
            self.warned[name, category].append(message)
        return scores

    def _keep(self, values: dict[str, dict[str, Any]], rows: Integers) -> None:
        first = next(iter(values))
        y = values[first]["y"]
        for name, own in values.items():
            if not same_response(y, own["y"]):
                samples = self.fits[first].sample, self.fits[name].sample
                raise different_responses((first, name), samples)
            self.level_sums[name] += (self.weights[rows, None] * own.pop("losses")).sum(axis=0)
            self.values[name].append(own)
        self.scored.append(rows)

    def outcome(self, folds: Folds) -> Outcome:
        if not self.scored:
            raise InputError(f"No row can be scored for every model. {self._why_unscored()}")
        rows = np.concatenate(self.scored)
        clusters = None if folds.clusters is None else folds.clusters[rows]
        if clusters is None and np.bincount(rows).max() > 1:
            clusters = rows
        averager = Averager(self.weights[rows], self.counts[rows], clusters)
        values = {
            name: {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            for name, parts in self.values.items()
            if name not in self.failures
        }
        by_level = {name: self.level_sums[name] / averager.weights.sum() for name in values}
        notes = self._notes(len(folds.splits)) + self._settle_log_score(values)
        return Outcome(
            folds.description,
            folds.splits if self.pool.y is not None else [],
            rows,
            averager,
            self.weight_names,
            values,
            pd.DataFrame(by_level, index=pd.Index(self.levels, name="q")).T,
            self.failures,
            notes,
        )

    def _why_unscored(self) -> str:
        if self.unseen:
            columns = ", ".join(map(repr, self.unseen))
            return f"The fit had not seen their level of {columns}, or a value is missing."
        return "A value is missing, or a model makes no prediction there."

    def _notes(self, n_folds: int) -> list[str]:
        """Return what the reader must know, and warn of what changes the meaning of the scores."""
        notes = [f"{name} was not scored. {why}" for name, why in self.failures.items()]
        if self.n_unscored:
            left_out = f"Left out for every model: {count_rows(self.n_unscored)}."
            notes.append(f"{left_out} {self._why_unscored()}")
        # Incomplete held-out rows are dropped quietly, as they are in a fit.
        loud = self.unseen or self.pool.y is not None
        for note in notes if loud else []:
            warn(note)
        for (name, category), messages in self.warned.items():
            where = f" in {len(messages)} of {n_folds} folds" if n_folds > 1 else ""
            notes.append(f"{name} warned{where}: {messages[0]}")
            # Any other warning of ours has in all likelihood been given for the full fit.
            if category is ConvergenceWarning or self.pool.y is None:
                warn(notes[-1], category if issubclass(category, QregWarning) else QregWarning)
        most = max(len(fit.sample.rows) for fit in self.fits.values())
        if self.pool.y is not None and most > len(self.pool):
            notes.append(
                f"The models were fitted to different rows, so all are fitted and scored here on "
                f"the {len(self.pool):,} that they share."
            )
        if undone := [name for name in self.fits if self.fits[name] is not self.given[name]]:
            response = self.fits[undone[0]].sample.response.name
            notes.append(f"Transformed back to the scale of {response}: {format_list(undone)}.")
        return notes

    def _settle_log_score(self, values: dict[str, dict[str, Any]]) -> list[str]:
        """Keep the log score for the most models that agree, row by row, on density or mass."""
        alike, reasons = defaultdict(list), {}
        for name, own in values.items():
            measure = frozenset(self.kinds[name]), own.pop("atom").tobytes()
            fit = self.fits[name]
            if isinstance(getattr(fit, "transformed", fit), QuantileCurves):
                # Its density comes from the gaps between neighbouring quantiles: mostly noise.
                reasons[name] = "quantiles alone give no density"
            elif np.isfinite(own["log_score"]).mean() <= 0.5:
                reasons[name] = "most outcomes get no probability"
            else:
                alike[measure].append(name)
        kept = max(alike.values(), key=len, default=[])
        # One log score among several models would have nothing to be compared with.
        shown = kept if len(kept) >= min(2, len(values)) else []
        by_reason = defaultdict(list)
        for name in (name for name in values if name not in shown):
            del values[name]["log_score"]
            if name not in kept or len(alike) > 1:
                by_reason[reasons.get(name, _OTHER_MEASURE)].append(name)
        notes = [
            f"There is no log score for {format_list(names, 'or')}: {reason}."
            for reason, names in by_reason.items()
        ]
        return notes + [
            f"The log score of {name} is infinite, because it gave some outcome no probability."
            for name in shown
            if np.isposinf(values[name]["log_score"]).any()
        ]
