"""Quadratic roughness penalties, chosen by restricted maximum likelihood (REML).

Around a fit, the log-likelihood is taken as quadratic. Its Laplace-approximate REML is then known
for any penalties without another pass over the rows. The search finds the best, the model is
fitted again with them, and so on until they stand still (Gu 1992; Breslow and Clayton 1993).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ...arguments import Floats
from ..glm.newton import solve_semidefinite
from .curves import Curve

Result = TypeVar("Result")

# The search ends when no curve would gain or lose more degrees of freedom than this.
_SETTLED = 1e-3
_MOST_REFITS, _MOST_SWEEPS = 40, 10
# Penalties as multiples of a mild one. A start that is too smooth is safer than one that follows a
# stretch of zeros to infinity.
_LEAST, _CAUTIOUS, _GREATEST = 1e-6, 30.0, 1e12
# A curve that keeps this share of its last bend counts as straight.
_STRAIGHT = 1e-4
_GRID = np.linspace(0, 1, 65)


class Quadratic(NamedTuple):
    """An unpenalised log-likelihood around `point`, at dispersion 1.

    The dispersion is known, or else it is estimated from Pearson's χ² on `n_obs` observations.
    """

    point: Floats
    score: Floats
    information: Floats
    dispersion: float | None
    pearson: float = 0.0
    n_obs: float = 0.0

    def best_point(self, roughness: Floats) -> Floats:
        """Return the optimum under the penalty ‖roughness·point‖²."""
        pull = self.score - (roughness @ self.point) @ roughness
        return self.point + solve_semidefinite(self.information + roughness.T @ roughness, pull)


def roughness_rows(curves: Sequence[Curve], penalties: Floats) -> Floats:
    """Return R, for which ‖Rβ‖² sums each curve's penalty times its squared differences.

    Solvers take R rather than S = RᵀR, whose rounding would bend even a straight line.
    """
    return np.vstack([c.rows * size**0.5 for c, size in zip(curves, penalties, strict=True)])


def _mild_penalty(curve: Curve, information: Floats) -> float:
    """Return a penalty that damps only the fastest wiggles, for whitened coefficients."""
    reach = (curve.rows**2).sum(axis=0)
    return len(curve.rows) * (reach @ information.diagonal()) / (reach.sum() ** 2 or 1.0)


def starting_penalties(curves: Sequence[Curve], information: Floats) -> Floats:
    """Return cautious penalties, and the fixed ones, cut off where they only add rounding."""
    mild = [_mild_penalty(curve, information) for curve in curves]
    return np.array(
        [
            _CAUTIOUS * size if curve.fixed is None else min(curve.fixed, _GREATEST * size)
            for curve, size in zip(curves, mild, strict=True)
        ]
    )


def lost_df(curves: Sequence[Curve], penalties: Floats, inverse: Floats) -> Floats:
    """Return the degrees of freedom that each penalty takes, given (information + S)⁻¹."""
    return penalties * [((curve.rows @ inverse) * curve.rows).sum() for curve in curves]


def bias_meat(meat: Floats, information: Floats, penalty: Floats) -> Floats:
    """Return what the prior that a penalty S stands for adds to a sandwich's meat.

    Bands then allow for the bias of smoothing, on average along a curve (Nychka 1988).
    """
    return penalty * (np.trace(meat) / (np.trace(information) or 1.0))


def choose_penalties(
    curves: Sequence[Curve],
    penalties: Floats,
    fit: Callable[[Floats], tuple[Result, Quadratic | None]],
) -> tuple[Result, Floats]:
    """Return the fit at the best penalties, and those penalties, starting from some.

    ``fit(penalties)`` gives no `Quadratic` if it found no optimum, which ends the search.
    """
    limits, last = np.full(len(curves), np.inf), np.zeros(len(curves))
    for remaining in reversed(range(_MOST_REFITS)):
        result, local = fit(penalties)
        if local is None or not remaining:
            break
        wanted, changes = best_penalties(curves, penalties, local)
        steps = np.log(np.divide(wanted, penalties, out=np.ones(len(last)), where=changes > 0))
        last, limits = damped(steps, last, 1.2 * limits)
        if (changes * np.abs(last) <= _SETTLED * np.abs(steps)).all():
            break
        penalties = penalties * np.exp(last)
    return result, penalties


def damped(steps: Floats, last: Floats, limits: Floats) -> tuple[Floats, Floats]:
    """Return steps within their limits, and those limits.

    A penalty that turns back has its answer behind it, so halving its limit ends any cycle.
    """
    limits = np.where(steps * last < 0, np.abs(last) / 2, limits)
    return np.clip(steps, -limits, limits), limits


def best_penalties(
    curves: Sequence[Curve], penalties: Floats, local: Quadratic
) -> tuple[Floats, Floats]:
    """Optimise the penalties in turn; return them, and how far each curve's df has moved."""
    free = [j for j, curve in enumerate(curves) if curve.fixed is None and penalties[j] > 0]
    mild, penalties = [_mild_penalty(c, local.information) for c in curves], penalties.copy()
    # The differences round a cycle sum to 0, and the determinant needs independent ones.
    curves = [_independent(curve) for curve in curves]
    rank = sum(len(curve.rows) for curve, size in zip(curves, penalties, strict=True) if size)
    moved = np.zeros(len(curves))
    for _ in range(_MOST_SWEEPS if len(free) > 1 else 1):
        changes = np.zeros(len(curves))
        for j in free:
            present, penalties[j] = penalties[j], mild[j]
            path = _Path(curves, penalties, j, local, len(local.point) - rank)
            penalties[j] = path.best()
            changes[j] = path.df(penalties[j]) - path.df(present)
        moved += changes
        if np.abs(changes).max() <= 10 * _SETTLED:
            break
    return penalties, np.abs(moved)


def _independent(curve: Curve) -> Curve:
    rows = curve.rows
    if len(rows) < 2:
        return curve
    values, vectors = np.linalg.eigh(rows @ rows.T)
    if values[0] > 1e-14 * values[-1]:
        return curve
    return Curve(vectors[:, values > 1e-14 * values[-1]].T @ rows, curve.fixed)


class _Path:
    """The criterion along the penalty of curve `j`, in closed form from one factorisation."""

    def __init__(
        self, curves: Sequence[Curve], penalties: Floats, j: int, local: Quadratic, n_free: int
    ) -> None:
        rows, self.mild, self.local = curves[j].rows, penalties[j], local
        every = roughness_rows(curves, penalties)
        differences = every @ local.point
        pull = local.score - differences @ every
        solved = solve_semidefinite(local.information + every.T @ every, np.c_[pull, rows.T])
        shares, directions = np.linalg.eigh(self.mild * rows @ solved[:, 1:])
        #: In each direction, the shares of the mild penalty and of all else in the precision.
        self.own, self.rest = np.clip(shares, 1e-300, 1), np.clip(1 - shares, 0, 1)
        self.squares = self.mild * (rows @ (local.point + solved[:, 0]) @ directions) ** 2
        self.misfit = local.pearson + differences @ differences - pull @ solved[:, 0]
        self.df_resid = max(local.n_obs - n_free, 1.0)

    def df(self, penalty: float) -> float:
        return float((self.rest / (self.rest + self.own * (penalty / self.mild))).sum())

    def _criterion(self, logs: Floats) -> Floats:
        """Return −2 log REML, up to a constant, at these logarithms of penalty / mild."""
        ratios = np.exp(logs)
        precisions = self.rest + self.own * ratios[:, None]
        misfits = (ratios - 1) * (self.squares / precisions).sum(axis=1)
        volume = np.log(precisions / ratios[:, None]).sum(axis=1)
        if self.local.dispersion is not None:
            return volume + misfits / self.local.dispersion
        rounding = 1e-13 * abs(self.misfit) + 1e-300
        return volume + self.df_resid * np.log(np.maximum(self.misfit + misfits, rounding))

    def best(self) -> float:
        """Search the whole range, since a straight line is often a second, local optimum."""
        low, high = np.log([_LEAST, 1 / max(_STRAIGHT * self.own.min(), 1 / _GREATEST)])
        for _ in range(4):
            logs = low + (high - low) * _GRID
            values = self._criterion(logs)
            # Of penalties that only rounding tells apart, the greatest.
            k = np.flatnonzero(values <= values.min() + 1e-9)[-1]
            low, high = logs[max(k - 1, 0)], logs[min(k + 1, len(logs) - 1)]
        return float(self.mild * np.exp(logs[k]))
