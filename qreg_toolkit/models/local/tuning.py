"""The choices that leave-one-out cross-validation makes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arguments import Floats
from ...errors import InputError
from ...solvers.neighbours import Places
from ...solvers.quantile.quality import check_loss
from .estimator import Estimator

LEVELS = np.arange(0.05, 1, 0.1).round(2)
LEAST_K, GROWTH = 5, 1.4
# (Rows that are scored, the largest k tried), by how much a query costs.
SLIDING, WEIGHTED, ITERATIVE = (20_000, 50_000), (2_000, 2_500), (1_000, 2_500)
# The search ends when this many sizes in a row are worse than the best, the last by this share.
PATIENCE, CLEARLY_WORSE = 3, 0.01
TWEEDIE_POWERS = np.arange(11, 20) / 10


def score_sizes(estimator: Estimator) -> tuple[list[int], list[float]]:
    """Return growing values of k, and the mean pinball loss of rows left out under each."""
    most_rows, most_k = _budget(estimator)
    places = estimator.neighbours.places
    if not estimator.slides and len(places) > most_k:
        # Rows that repeat one point make every window large, so fewer rows are scored.
        repeats = np.bincount(places.distinct()[1])
        most_rows = int(most_rows * np.clip(most_k * len(places) / (repeats @ repeats), 0.05, 1))
    queries, weights = _held_out(estimator, most_rows)
    y = estimator.y[queries.skip, None]
    most_k = min(most_k, int(np.bincount(places.groups).max()))
    k = min(LEAST_K * (1 + estimator.degree * places.points.shape[1]), most_k)
    sizes: list[int] = []
    losses: list[float] = []
    while True:
        trial = replace(estimator, window=replace(estimator.window, k=k))
        loss = check_loss(y - trial.quantiles(queries, LEVELS), LEVELS).mean(axis=1)
        sizes.append(k)
        losses.append(float(np.average(loss, weights=weights)))
        best = min(losses)
        if k == most_k or (
            min(losses[-PATIENCE:]) > best and losses[-1] > best * (1 + CLEARLY_WORSE)
        ):
            return sizes, losses
        k = min(round(k * GROWTH), most_k)


def best_size(sizes: list[int], losses: list[float]) -> int:
    """Return the first k whose loss is the least, up to rounding."""
    return sizes[int(np.argmax(np.array(losses) <= min(losses) * (1 + 1e-10)))]


def choose_power(estimator: Estimator) -> float:
    """Return the Tweedie power under which rows that are left out are likeliest."""
    assert estimator.family is not None
    queries, weights = _held_out(estimator, ITERATIVE[0])
    families = [replace(estimator.family, parameter=power) for power in TWEEDIE_POWERS]
    laws = (replace(estimator, family=family).distribution(queries) for family in families)
    logs = np.array([law.log_likelihood(estimator.y[queries.skip]) for law in laws])
    # A row whose neighbours are all alike is next to impossible under every power.
    telling = logs.max(axis=0) > np.median(logs) - 50
    return float(TWEEDIE_POWERS[np.argmax(logs[:, telling] @ weights[telling])])


def _budget(estimator: Estimator) -> tuple[int, int]:
    if estimator.slides:
        return SLIDING
    return ITERATIVE if estimator.degree or estimator.family is not None else WEIGHTED


def _held_out(estimator: Estimator, most_rows: int) -> tuple[Places, Floats]:
    """Return rows spread evenly over the sorted data, so that their order does not matter."""
    places, weights = estimator.neighbours.places, estimator.neighbours.weights
    weights = np.ones(len(places)) if weights is None else weights
    rows = np.arange(len(places))
    if len(rows) > most_rows:
        rows = places.order(weights, estimator.y)
        rows = rows[((np.arange(most_rows) + 0.5) * len(rows) / most_rows).astype(np.int64)]
    queries = places.held_out(rows)
    queries = queries[np.flatnonzero(estimator.filled(queries))]
    if not len(queries):
        raise InputError("No row has a neighbour, so nothing can be cross-validated. Give k=.")
    return queries, weights[queries.skip]
