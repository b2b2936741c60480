"""Maximum likelihood over several linear predictors at once, on the GLM's Newton iteration.

A row may have a ``"pinned"`` precision above 0. The mean passes through such a row and nothing
tells its variance, so it adds a plain squared residual where its likelihood would be unbounded.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from ...arguments import Floats
from ..blocks import Block, total
from ..glm import make_family
from ..glm.base import Curvature
from ..glm.newton import newton
from ..glm.passes import Problem, Sums
from ..gram import weighted_gram
from ..smooth.curves import weight_unit
from ..smooth.reml import Quadratic, best_penalties, choose_penalties, starting_penalties
from .designs import PARTS, ByPart, Designs, block_diagonal, part_blocks, predictor
from .laws import Law, LawTerms, student_t

# Rows are taken in pieces whose temporary arrays stay in the processor's cache.
_PIECE_ROWS = 1 << 13
# A step this small, in standard deviations, can be lost in the rounding of a response far from 0.
_ROUNDING_STEP = 1e-5


class Maximum(NamedTuple):
    """Whitened coefficients for each part, with −2 log-likelihood there."""

    point: dict[str, Floats]
    objective: float
    converged: bool
    iterations: int
    penalties: ByPart


def maximise(designs: Designs, law: Law, start: ByPart, free: ByPart, maxiter: int) -> Maximum:
    """Maximise the likelihood along the columns of `free`, choosing any curves' penalties."""
    if not any(designs.curves.get(part) for part in start):
        return _maximise_at(designs, law, start, free, {}, maxiter)
    basis, own = block_diagonal(free[part] for part in start), split_parts(start)
    by_part = [[c.on(basis[own[part]]) for c in designs.curves.get(part, ())] for part in start]
    curves, ends = list(chain(*by_part)), np.cumsum([len(listed) for listed in by_part])
    dispersion = weight_unit(designs.source)

    def around(point: ByPart) -> Quadratic:
        sums = likelihood_sums(designs, law, point, "expected")
        stacked, information = np.concatenate([*point.values()]), basis.T @ sums.curvature @ basis
        return Quadratic(stacked @ basis, sums.score @ basis, information, dispersion)

    def refit(penalties: Floats) -> tuple[Maximum, Quadratic | None]:
        nonlocal start
        by_name = dict(zip(start, np.split(penalties, ends[:-1]), strict=True))
        found = _maximise_at(designs, law, start, free, by_name, maxiter)
        start = found.point
        return found, around(start) if found.converged else None

    local = around(start)
    penalties = best_penalties(curves, starting_penalties(curves, local.information), local)[0]
    return choose_penalties(curves, penalties, refit)[0]


def split_parts(point: ByPart) -> dict[str, slice]:
    """Return the place of each part among the coefficients of all, end to end."""
    ends = accumulate(len(values) for values in point.values())
    return {part: slice(end - len(point[part]), end) for part, end in zip(point, ends, strict=True)}


def _maximise_at(
    designs: Designs, law: Law, start: ByPart, free: ByPart, penalties: ByPart, maxiter: int
) -> Maximum:
    log_variance, weight = total(designs.source, _sum_log_scale, law, designs.on_source(start))
    # The mean moves in units of the errors, so that the iteration is the same in any units.
    units = {"mean": np.exp(log_variance / weight / 2)}
    basis = block_diagonal(free[part] * units.get(part, 1.0) for part in start)
    problem = _Joint(
        designs.source,
        basis,
        # All that the iteration asks of a family is that the steps and the objective have no units.
        make_family("poisson"),
        law=law,
        designs=designs,
        start=start,
        bends=stacked_roughness(designs, start, penalties),
    )
    outcome = newton(problem, np.zeros(problem.rank), weight=weight, maxiter=maxiter)
    rounded = outcome.status == "stalled" and np.abs(outcome.step).max() < _ROUNDING_STEP
    # Near the normal, the likelihood is flat in the degrees of freedom, and nothing rests on them.
    flat_df = law is student_t and np.abs(outcome.step).argmax() == problem.rank - 1
    converged = outcome.status == "converged" or bool(
        rounded or (outcome.status == "diverged" and flat_df)
    )
    point = problem.split(outcome.point)
    return Maximum(point, float(outcome.sums.objective), converged, outcome.iterations, penalties)


def stacked_roughness(designs: Designs, point: ByPart, penalties: ByPart) -> Floats:
    """Return the rows of every penalty, on the coefficients of all parts, end to end."""
    return block_diagonal(designs.roughness(part, penalties.get(part)) for part in point)


def likelihood_sums(designs: Designs, law: Law, point: ByPart, curvature: Curvature) -> Sums:
    """Return the totals on the whitened coefficients of all parts, end to end."""
    objective, score, second = total(
        designs.source, _sum_terms, law, designs.on_source(point), curvature
    )
    basis = block_diagonal(designs.parts[part].transform for part in point)
    with np.errstate(all="ignore"):
        return Sums(objective, 0.0, score @ basis, curvature and basis.T @ second @ basis)


@dataclass(frozen=True, kw_only=True)
class _Joint(Problem):
    """The likelihood at ``start + transform @ point``, whose roughness rows are `bends`."""

    law: Law
    designs: Designs
    start: ByPart
    bends: Floats

    def split(self, point: Floats) -> dict[str, Floats]:
        moves = self.transform @ point
        return {
            part: self.start[part] + moves[own] for part, own in split_parts(self.start).items()
        }

    def penalised_sums(self, point: Floats, curvature: Curvature = None) -> Sums:
        parts, basis = self.split(point), self.transform
        sums = likelihood_sums(self.designs, self.law, parts, curvature)
        stacked = np.concatenate(list(parts.values()))
        with np.errstate(all="ignore"):
            objective, _, score, second = sums.penalised(self.bends, stacked)
            return Sums(objective, 0.0, score @ basis, curvature and basis.T @ second @ basis)


def row_terms(block: Block, law: Law, coefficients: ByPart, curvature: Curvature) -> LawTerms:
    """Return what each row contributes, before its weight."""
    mean, log_variance, shape = (predictor(block, part, coefficients) for part in PARTS)
    y = block["endog"]
    terms = law(y, mean, log_variance, shape, curvature)
    pinned = block.get("pinned")
    if pinned is None:
        return terms

    def unless_pinned(values: Floats, instead: Any) -> Floats:
        return np.where(pinned > 0, instead, values)

    pull = pinned * (y - mean)
    return LawTerms(
        unless_pinned(terms.objective, pull * (y - mean)),
        [unless_pinned(score, 0.0 if i else pull) for i, score in enumerate(terms.scores)],
        {
            pair: unless_pinned(values, 0.0 if any(pair) else pinned)
            for pair, values in terms.curvatures.items()
        },
    )


def _pieces(block: Block) -> list[Block]:
    starts = range(block.start, block.stop, _PIECE_ROWS)
    return [replace(block, start=i, stop=min(i + _PIECE_ROWS, block.stop)) for i in starts]


def curvature_matrix(
    blocks: Mapping[int, Block], curvatures: Mapping[tuple[int, int], Floats], weights: Floats
) -> Floats:
    """Sum the rows' curvatures into a symmetric matrix over the columns of all `blocks`."""
    ends = np.cumsum([0, *(len(block.columns) for block in blocks.values())])
    spans = {i: slice(ends[place], ends[place + 1]) for place, i in enumerate(blocks)}
    matrix = np.zeros((ends[-1], ends[-1]))
    for (i, j), values in curvatures.items():
        if i not in blocks or j not in blocks:
            continue
        if blocks[i] is blocks[j]:
            product = weighted_gram(blocks[i], weights * values)
        else:
            product = blocks[i].exog.T @ (blocks[j].exog.T * (weights * values)).T
        matrix[spans[i], spans[j]], matrix[spans[j], spans[i]] = product, product.T
    return matrix


def _sum_terms(block: Block, law: Law, coefficients: ByPart, curvature: Curvature) -> tuple:
    objective: Any = 0.0
    score: Any = 0.0
    second: Any = 0.0
    # A trial step may leave the law's range; the caller sees NaN and takes a shorter one.
    with np.errstate(all="ignore"):
        for piece in _pieces(block):
            terms, weights = row_terms(piece, law, coefficients, curvature), piece.weights
            blocks = part_blocks(piece, coefficients)
            objective += weights @ terms.objective
            score += np.concatenate([(weights * terms.scores[i]) @ blocks[i].exog for i in blocks])
            if curvature:
                second += curvature_matrix(blocks, terms.curvatures, weights)
    return objective, score, second


def _sum_log_scale(block: Block, law: Law, coefficients: ByPart) -> tuple[float, float]:
    weights = block.weights
    with np.errstate(all="ignore"):
        precision = row_terms(block, law, coefficients, "expected").curvatures[0, 0]
        return -weights @ np.log(precision), weights.sum()
