"""Bootstrap draws of the coefficients at all levels together, each an exact fit."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arguments import Floats, Integers
from ...parallel import parallel_map
from ...solvers.blocks import Block
from ...solvers.quantile import QuantileFit
from ..sandwich import leverages
from .adaptive import adaptive_parts
from .covariance import ProcessCovariance, no_errors
from .rows import Process, residuals

BOOT_METHODS = ("pairs", "exponential", "wild", "cluster")
# A row that a draw leaves out keeps a trace of weight, so a lost category rests on its own rows.
_TRACE = 1e-7
_PATIENCE_SECONDS = 2

Draw = Callable[[np.random.Generator], Floats]


@dataclass
class Replicates(ProcessCovariance):
    """The covariance of `draws`, which are draws × levels × rank."""

    draws: Floats

    def _blocks(self) -> Floats:
        deviations = (self.draws - self.draws.mean(axis=0)).transpose(1, 0, 2)
        return deviations.transpose(0, 2, 1) @ deviations / (len(self.draws) - 1)

    def _joint(self, contrasts: Floats, positions: Integers) -> Floats:
        values = (self.draws[:, positions] @ contrasts.T).reshape(len(self.draws), -1)
        return np.atleast_2d(np.cov(values, rowvar=False))


def bootstrap(
    process: Process, method: str, n_boot: int, seed: int, groups: Integers | None
) -> Replicates:
    """Refit `n_boot` times. Each draw has its own stream, so threads do not change the result."""
    from tqdm import tqdm

    whitened, levels = process.whitened, process.levels
    start = process.solver.solve(levels)
    draw = _wild(process, start) if method == "wild" else _weighted(process, start, method, groups)
    # None keeps the bar out of logs and pipes, but would take a notebook for one.
    hidden = False if "ipykernel" in sys.modules else None
    with tqdm(
        total=n_boot, desc="Bootstrap", delay=_PATIENCE_SECONDS, leave=False, disable=hidden
    ) as bar:

        def run(number: int) -> Floats:
            coefficients = draw(stream(seed, number))
            bar.update()
            return coefficients

        found = np.concatenate(parallel_map(run, range(n_boot)))
    draws = whitened.from_original(found.T).T.reshape(n_boot, len(levels), -1)
    spreads = np.ptp(draws, axis=0).max(axis=1)
    reason = "every bootstrap draw gives the same fit, as happens with tied responses."
    failed = spreads <= 10 * process.rounding(process.points)
    if method == "wild":
        reason = "the wild bootstrap cannot move the many tied responses that lie on the fit."
        failed |= process.tied
    else:
        draws += _lone_row_shifts(process, n_boot, stream(seed, n_boot))
    failures = {int(k): no_errors(levels[k], reason) for k in np.flatnonzero(failed)}
    return Replicates(levels, failures, draws)


def stream(seed: int, number: int) -> np.random.Generator:
    """Return the generator of one draw, apart from any that made the data from the same seed."""
    # default_rng([0, 0]) is default_rng(0), and a key of one number is that of a spawned child.
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(2**31, number)))


def _lone_row_shifts(process: Process, n_boot: int, rng: np.random.Generator) -> Floats | float:
    """Give a row that has a coefficient to itself the residual of a random row in each draw.

    Every fit passes through such a row whatever its weight, so it would seem to have no error.
    """
    whitened = process.whitened
    lone = (
        np.concatenate(whitened.source.map(_lone_rows, process.inverse_gram)) @ whitened.transform
    )
    if not len(lone):
        return 0.0
    pools = np.array([np.concatenate(whitened.source.map(residuals, *fit)) for fit in process.fits])
    pools -= pools.mean(axis=1, keepdims=True)
    chosen = rng.integers(process.n_rows, size=(n_boot, len(lone)))
    return pools[:, chosen].transpose(1, 0, 2) @ lone / whitened.total_weight


def _lone_rows(block: Block, inverse_gram: Floats) -> Floats:
    weights = block.weights
    lone = leverages(block.exog, inverse_gram, weights) > 1 - 1e-8
    return block.exog[lone] * weights[lone, None]


def _weighted(process: Process, start: QuantileFit, method: str, groups: Integers | None) -> Draw:
    """Resample rows or whole clusters, or give them exponential weights."""
    count = process.n_rows if groups is None else int(groups.max()) + 1
    given = process.gather("weights") if process.weighted else 1.0

    def draw(rng: np.random.Generator) -> Floats:
        weights = rng.standard_exponential(count)
        if method != "exponential":
            weights = _TRACE * weights + np.bincount(rng.integers(count, size=count), None, count)
        weights = given * (weights if groups is None else weights[groups])
        return process.solver.solve(process.levels, start=start, weights=weights).coefficients

    return draw


def _wild(process: Process, start: QuantileFit) -> Draw:
    """Redraw each residual's side, with the leverage correction of Feng, He and Hu (2011)."""
    whitened, levels = process.whitened, process.levels
    transform, endog = whitened.transform, process.gather("endog")
    breads = transform @ np.linalg.pinv(adaptive_parts(process)[0], hermitian=True) @ transform.T
    parts = [
        np.concatenate(whitened.source.map(_wild_parts, q, *fit, bread), axis=1)
        for q, fit, bread in zip(levels, process.fits, breads, strict=True)
    ]

    def draw(rng: np.random.Generator) -> Floats:
        # One uniform per row serves every level, which gives the levels their correlation.
        ranks = rng.random(len(endog))
        return np.concatenate(
            [
                process.solver.solve(
                    [q],
                    start=QuantileFit(start.coefficients[[k]], start.bases[[k]]),
                    endog=endog - residual + 2 * size * ((ranks >= q) - q),
                ).coefficients
                for k, (q, (residual, size)) in enumerate(zip(levels, parts, strict=True))
            ]
        )

    return draw


def _wild_parts(block: Block, q: float, point: Floats, rounding: float, bread: Floats) -> Floats:
    values = residuals(block, point, rounding)
    pull = leverages(block.exog, bread, block.get("weights", 1.0)) * (q - (values < 0))
    return np.array([values, np.abs(values + pull)])
