"""Runs of rising levels, each solved from the one before, and the way to each level's optimum."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from ...arguments import Floats, Integers
from .band import BandSolver
from .descent import descend
from .subsample import restart
from .ties import Vertex, is_tied, solve_beside, solve_tied

# On a wide design or in a heap of ties, a level further away is no better a start than none.
NEAR_LEVEL = 0.025
LEVELS_PER_CHAIN = 12

# Up to so many bands of rows, the simplex is quicker on them all: if they are sparse, if Newton's
# method has stalled, or both.
_SPARSE_BANDS, _STALLED_BANDS = 4, 6


def chains(levels: Floats, split: bool, gap: float = 1) -> list[Integers]:
    """Return the positions of each run's levels.

    They do not depend on the number of threads, and if `split`, no step is larger than `gap`.
    """
    order = levels.argsort()
    if not split or len(levels) == 1:
        return [order]
    runs = np.array_split(order, 2 * -(-len(levels) // (2 * LEVELS_PER_CHAIN)))
    if gap == 1:
        return runs
    cuts = [1 + np.flatnonzero(np.diff(levels[run]) > gap) for run in runs]
    return [part for run, at in zip(runs, cuts, strict=True) for part in np.split(run, at)]


def solve_chain(solver: BandSolver, levels: Floats, starts: Floats) -> Integers:
    """Return each level's basis. `starts` has a row for each level, or is one central fit."""
    points: list[Floats] = []
    bases, last = np.empty((len(levels), solver.whitened.rank), dtype=np.int64), None
    for k, q in enumerate(levels.tolist()):
        if starts.ndim == 2:
            guess = starts[k]
        elif k < 2:
            guess = solver.shifted(points[-1] if points else starts, q)
        else:
            guess = extrapolated(points, levels)
        if solver.sparse and solver.source.n_rows <= _SPARSE_BANDS * solver.size:
            found = _solve_all_rows(solver, q, guess, last)
        else:
            near = last if q - levels[k - 1] <= NEAR_LEVEL else None
            route = _solve_penalised_level if solver.is_penalised else _solve_level
            found = solve_beside(solver, q, near) or route(solver, q, guess)
        bases[k], last = found.ids, found
        points.append(found.point)
    return bases


def extrapolated(points: list[Floats], levels: Floats) -> Floats:
    """Guess the next level's point from two or more. They are nearly linear in its normal score."""
    k, back = len(points), max(0, len(points) - 3)
    earlier, last, following = ndtri(levels[[back, k - 1, k]])
    return points[-1] + min((following - last) / (last - earlier), 3) * (points[-1] - points[back])


def _solve_all_rows(
    solver: BandSolver, q: float, point: Floats, last: Vertex | None = None
) -> Vertex:
    scan = solver.scan(point, q, solver.source.n_rows)
    return Vertex(*solver.finish(q, scan, None, None if last is None else last.ids))


def _solve_level(solver: BandSolver, q: float, guess: Floats) -> Vertex:
    scan, step = solver.approach(q, guess)
    few = _STALLED_BANDS * (_SPARSE_BANDS if solver.sparse else 1) * solver.size
    if step is None and solver.source.n_rows <= few:
        return _solve_all_rows(solver, q, scan.point)
    if step is None:
        solver, guess = restart(solver, q, scan.point)
        scan, step = solver.approach(q, guess, persist=True)
    if step is None and is_tied(solver, scan.point):
        return solve_tied(solver, q, scan.point)
    return Vertex(*solver.finish(q, scan, step))


def _solve_penalised_level(solver: BandSolver, q: float, guess: Floats) -> Vertex:
    scan = solver.scan(descend(solver, q, guess), q, solver.size, skip_heap=True)
    if (scan.width < 0 and is_tied(solver, scan.point)) or solver.is_in_heap(scan.point):
        return solve_tied(solver, q, scan.point)
    return Vertex(*solver.finish(q, scan, None))
