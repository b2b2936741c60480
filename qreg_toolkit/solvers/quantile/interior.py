"""A start for the simplex on many columns, by Mehrotra's interior-point method.

The simplex needs several pivots a column, each limited by the speed of memory. About ten Newton
steps on the dual problem (Portnoy and Koenker 1997) find nearly the same basis with matrix
products. The simplex still finds and certifies the answer, so nothing here needs to be exact.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, lapack

from ...arguments import Floats, Integers
from ...parallel import row_slices
from ..gram import is_sparse

_MOST_STEPS = 40
# The share of the way to the nearest bound that a step may go.
_DAMPING = 0.999
# Ctrl-C is noticed between products over this many rows.
_CHUNK = 2048
_SIGNS = np.array([[-1.0], [1.0]])


def is_wide(exog: Floats) -> bool:
    """Tell whether these steps beat pivots, which profit from zeros, on a design's own columns."""
    return exog.shape[1] >= 80 and not is_sparse(exog, share=0.25)


def near_basis(
    columns: Floats, residuals: Floats, weights: Floats, q: float | Floats, outside: Floats | float
) -> tuple[Floats, Integers]:
    """Return a step towards the optimum, and the p rows most likely to be its basis.

    Parameters
    ----------
    columns : ndarray, p × n
    residuals, weights : ndarray, n or n + p
        Entries beyond the n-th belong to rows of the identity, which carry an L1 penalty.
    q : float or ndarray
        One level, or one for each row.
    outside : ndarray or float
        The gradient of a linear term in the loss.
    """
    design, p = _Design(columns), len(columns)
    weights = np.maximum(weights, 1e-6 * weights.mean())
    # A row's dual value is `slack` from its two bounds; its residual is `parts[0] - parts[1]`.
    slack = np.array([weights * q, weights * (1 - q)])
    parts = np.maximum(-_SIGNS * residuals, 0) + (np.abs(residuals).mean() / 2 or 1.0)
    moved, first_gap = np.zeros(p), np.vdot(slack, parts)
    chosen = np.zeros(len(weights), np.bool_)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            pull, products = 1 / (parts / slack).sum(axis=0), slack * parts
            basis = np.argpartition(-pull, p - 1)[:p]
            if products.sum() < 1e-3 * first_gap and np.count_nonzero(~chosen[basis]) <= p // 50:
                break
            chosen[:], chosen[basis] = False, True
            if (solve := design.newton_solver(pull)) is None:
                break
            aim, duals = -products, weights * q - slack[0]
            for corrector in (False, True):
                target = (_SIGNS * aim / slack).sum(axis=0)
                step = solve(design.sum_rows(pull * target + duals) - outside)
                of_slack = _SIGNS * (pull * (target - design.fit(step, len(pull))))
                of_parts = (aim - parts * of_slack) / slack
                share = _longest_step(parts, of_parts)
                reached = (
                    slack + _longest_step(slack, of_slack) * of_slack,
                    parts + share * of_parts,
                )
                if not corrector:
                    centring = (np.vdot(*reached) / products.sum()) ** 3
                    aim = centring * products.mean() - products - of_slack * of_parts
            # A loss with no minimum shows as a gap that grows.
            if not np.vdot(*reached) < 1e3 * first_gap:
                break
            (slack, parts), moved = reached, moved + share * step
    return moved, basis


def _longest_step(values: Floats, changes: Floats) -> float:
    return _DAMPING / max(_DAMPING, -(changes / values).min())


class _Design:
    """Products with the rows of a design, followed by those of the identity if there are more."""

    def __init__(self, columns: Floats) -> None:
        self.columns, (self.p, self.n) = columns, columns.shape

    @cached_property
    def rounded(self) -> Any:
        """Single precision takes half the time, and serves until it makes a factorisation fail."""
        return self.columns.astype(np.float32)

    def fit(self, step: Floats, count: int) -> Floats:
        return np.concatenate([step @ self.columns, step])[:count]

    def sum_rows(self, values: Floats) -> Floats:
        return self.columns @ values[: self.n] + (values[self.n :] if len(values) > self.n else 0)

    def newton_solver(self, pull: Floats) -> Callable[[Floats], Floats] | None:
        """Return a function that solves with X'·diag(pull)·X, or None if that is singular."""
        columns, of_rows, ridge = self.columns, pull[: self.n], pull[self.n :]
        if self.p > 1.5 * self.n:
            # By Woodbury's identity, a system with an equation for each row is enough.
            if (inner := _gram_solver(columns.T, 1 / ridge, 1 / of_rows)) is None:
                return None
            return lambda sums: (sums - columns @ inner(sums / ridge @ columns)) / ridge
        solve = _gram_solver(self.rounded, of_rows, ridge)
        if solve is None and self.rounded is not columns:
            self.rounded = columns
            return self.newton_solver(pull)
        return solve


def _gram_solver(columns: Any, weights: Floats, ridge: Floats) -> Callable[[Floats], Floats] | None:
    """Factorise ``columns·diag(weights)·columns' + diag(ridge)`` in the columns' precision."""
    unit = weights.max()
    # The floor keeps products out of the subnormal range, where arithmetic is slow.
    roots = np.sqrt(np.maximum(weights / unit, 1e-24)).astype(columns.dtype)
    pieces = (columns[:, rows] * roots[rows] for rows in row_slices(len(roots), _CHUNK))
    gram: Any = sum(piece @ piece.T for piece in pieces)
    gram[np.diag_indices(len(ridge))] += np.minimum(ridge / unit, 1e30)
    factor, failed = get_lapack_funcs("potrf", [gram])(gram.T, lower=True, overwrite_a=True)
    if failed:
        return None
    factor = np.asarray(factor, np.float64)
    return lambda sums: lapack.dpotrs(factor, sums / unit, lower=True)[0]
