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
# The j-th of k responses exceeds j / (k + 1) of new ones. So if k + 1 is a multiple of this, equal
# weights put each multiple of 5% in its true place; with fewer neighbours, no band holds 90%.
CALIBRATED = 20
TWEEDIE_POWERS = np.arange(11, 20) / 10


def choose_size(estimator: Estimator) -> tuple[int, list[int], list[float]]:
    """Return the best k, the values tried, and the pinball loss of rows left out under each."""
    most_rows, most_k = _budget(estimator)
    places = estimator.neighbours.places
    point_of_row = places.distinct()[1]
    repeats = np.bincount(point_of_row)
    if not estimator.slides:
        # Rows that repeat one point make every window large, so fewer rows are scored.
        most_rows = int(most_rows * np.clip(most_k * len(places) / (repeats @ repeats), 0.05, 1))
    queries, weights = _held_out(estimator, most_rows)
    y, twins = estimator.y[queries.skip, None], repeats[point_of_row[queries.skip]] - 1
    most_k = min(most_k, int(estimator.neighbours.group_sizes.max()))
    k = min(LEAST_K * (1 + estimator.degree * places.points.shape[1]), most_k)
    equal = estimator.window.kernel == "uniform" and estimator.neighbours.weights is None
    calibrated = equal and estimator.degree == 0 and estimator.family is None
    enough = min(CALIBRATED - 1, most_k) if calibrated else 0
    by_row: dict[int, Floats] = {}
    losses: list[float] = []
    loss = np.empty(len(queries))
    while True:
        trial = replace(estimator, window=replace(estimator.window, k=k))
        # Until k outgrows a row's twins, they are its whole window, and its loss stands.
        if len(rows := np.flatnonzero(twins < (k if losses else np.inf))):
            misses = y[rows] - trial.quantiles(queries[rows], LEVELS)
            loss[rows] = check_loss(misses, LEVELS).mean(axis=1)
        by_row[k] = loss.copy()
        losses.append(float(np.average(loss, weights=weights)))
        least = min(losses)
        rising = min(losses[-PATIENCE:]) > least and losses[-1] > least * (1 + CLEARLY_WORSE)
        if k == most_k or (rising and k >= enough):
            break
        k = min(_next_size(k, calibrated), most_k)
    sizes = list(by_row)
    few = sum(size < enough for size in sizes)
    best, wide = _best_size(sizes, losses), _best_size(sizes[few:], losses[few:])
    # Too few neighbours for a 90% band must win by a standard error.
    gains = by_row[wide] - by_row[best]
    return best if gains.mean() > gains.std() / len(gains) ** 0.5 else wide, sizes, losses


def _next_size(k: int, calibrated: bool) -> int:
    grown = round(k * GROWTH)
    if not calibrated or grown < CALIBRATED - 1:
        return grown
    return CALIBRATED * max(round(grown / CALIBRATED), (k + 1) // CALIBRATED + 1) - 1


def _best_size(sizes: list[int], losses: list[float]) -> int:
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
