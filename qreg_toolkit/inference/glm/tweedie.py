"""Maximum likelihood for the Tweedie dispersion and power, around fits of the mean.

The density is a series, so its derivatives are taken by differences. The mean is orthogonal to both
parameters, so alternating between them converges in a few rounds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ...arguments import Floats
from ...distributions import Tweedie
from ...solvers.blocks import Block, RowSource, total
from ...solvers.glm import Family, GLMFit, fit_glm
from ...solvers.glm.passes import Problem, linear_predictor
from ...solvers.whitening import Whitened
from .likelihood import with_parameter

# At 1 the distribution collapses onto a lattice, and at 2 it is the gamma.
POWER_RANGE = (1.01, 1.99)
_DIFFERENCE = 1e-4
_SUBSAMPLE = 10_000


def fit_tweedie(
    whitened: Whitened,
    family: Family,
    *,
    roughness: Floats | None = None,
    start: Floats | None = None,
    maxiter: int = 100,
) -> tuple[GLMFit, float]:
    """Return the fit at the maximum-likelihood power, and the dispersion there."""
    power, dispersion = family.parameter or 1.5, None
    thinning = whitened.source.n_rows // max(_SUBSAMPLE, 60 * whitened.rank)
    if thinning >= 4 and start is None:
        few = Problem(whitened.source, whitened.transform, family).thinned(thinning | 1).source
        rows = None if roughness is None else roughness / thinning**0.5
        rough, dispersion = fit_tweedie(
            replace(whitened, source=few), family, roughness=rows, maxiter=15
        )
        power = rough.family.parameter
    size = math.inf
    for _ in range(maxiter):
        fixed = with_parameter(family, power)
        fit = fit_glm(whitened, fixed, roughness=roughness, start=start, maxiter=maxiter)
        likelihood = _Likelihood.of(whitened, fixed, fit.point)
        dispersion = dispersion or likelihood.rough_dispersion(fit.deviance)
        if size < 1e-5 or not dispersion > 0:
            return fit, dispersion
        dispersion, power, size = likelihood.climb(dispersion, free_power=True)
        start = fit.coefficients
    return replace(fit, status="maxiter"), dispersion or 0.0


def tweedie_dispersion(whitened: Whitened, family: Family, gamma: Floats, deviance: float) -> float:
    """Return the maximum-likelihood dispersion at a given power and whitened coefficients."""
    likelihood = _Likelihood.of(whitened, family, gamma)
    dispersion = likelihood.rough_dispersion(deviance)
    for _ in range(100 if dispersion > 0 else 0):
        dispersion, _, size = likelihood.climb(dispersion, free_power=False)
        if size < 1e-5:
            break
    return dispersion


@dataclass(frozen=True)
class _Likelihood:
    """The log-likelihood at fixed means, as a function of (log φ in units of `typical`, power).

    φ has the units of y to the power 2 − p, so without a typical mean the two would be collinear.
    """

    source: RowSource
    family: Family
    coefficients: Floats
    typical: float
    n_positive: float

    @classmethod
    def of(cls, whitened: Whitened, family: Family, gamma: Floats) -> _Likelihood:
        coefficients = whitened.transform @ gamma
        log_mean, count = total(whitened.source, _sum_log_means, family, coefficients)
        return cls(whitened.source, family, coefficients, math.exp(log_mean / count), count)

    def rough_dispersion(self, deviance: float) -> float:
        """The saddlepoint estimate, in which only positive responses have a free density."""
        return max(deviance, 0.0) / self.n_positive

    def _natural(self, point: Floats) -> tuple[float, float]:
        return math.exp(point[0]) * self.typical ** (2 - point[1]), float(point[1])

    def _at(self, points: Floats) -> Floats:
        pairs = [self._natural(point) for point in points]
        return total(self.source, _sum_log_likelihoods, self.family, self.coefficients, pairs)

    def climb(self, dispersion: float, *, free_power: bool) -> tuple[float, float, float]:
        """Take one Newton step, and return the dispersion, the power and the size of the step."""
        power, h = self.family.parameter, _DIFFERENCE
        point = np.array([math.log(dispersion / self.typical ** (2 - power)), power])
        moves = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)])
        here, up, down, *others = self._at(point + h * moves[: 6 if free_power else 3])
        slope, bend = (up - down) / (2 * h), (2 * here - up - down) / h**2
        step = np.array([slope / abs(bend), 0.0])
        if free_power:
            right, left, both = others
            cross = (up + right - both - here) / h**2
            curvature = [[bend, cross], [cross, (2 * here - right - left) / h**2]]
            values, vectors = np.linalg.eigh(curvature)
            step = vectors / np.abs(values) @ vectors.T @ [slope, (right - left) / (2 * h)]
            allowed = np.clip(power + np.clip(step[1], -0.2, 0.2), *POWER_RANGE) - power
            if abs(allowed - step[1]) > 1e-12:
                step = np.array([(slope - cross * allowed) / abs(bend), allowed])
        step /= max(1.0, abs(step[0]))
        while np.abs(step).max() > 1e-3 and not self._at(point + step[None])[0] >= here:
            step /= 2
        return *self._natural(point + step), float(np.abs(step).max())


def _sum_log_means(block: Block, family: Family, coefficients: Floats) -> tuple[float, float]:
    counts = (block["endog"] > 0) * block.get("freq_weights", 1.0)
    return counts @ np.log(family.mean(linear_predictor(block, coefficients))), counts.sum()


def _sum_log_likelihoods(
    block: Block, family: Family, coefficients: Floats, pairs: list[tuple[float, float]]
) -> Floats:
    y, mean = block["endog"], family.mean(linear_predictor(block, coefficients))
    weights, counts = block.get("var_weights", np.ones(len(y))), block.get("freq_weights", 1.0)
    dispersions, powers = np.transpose(pairs)
    sums = np.empty(len(pairs))
    # The series is summed once for a power, whatever the dispersions.
    for power in np.unique(powers):
        spread = dispersions[powers == power, None] / weights
        law = Tweedie(np.tile(mean, len(spread)), spread.ravel(), power)
        logs = law.log_likelihood(np.tile(y, len(spread))).reshape(spread.shape)
        sums[powers == power] = (logs * counts).sum(axis=1)
    return sums
