"""The covariance of quantile regression coefficients, at one level or jointly over several.

Everything is held in whitened coordinates, where the matrices are well conditioned in any units.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...arguments import Floats, Integers
from ...errors import EstimationError


@dataclass
class ProcessCovariance(ABC):
    """The sampling covariance of the whitened coefficients γ(q) over the fitted levels.

    Attributes
    ----------
    failures : dict
        For the position of each level that has no standard errors, a sentence that says why.
    """

    levels: Floats
    failures: dict[int, str]

    @abstractmethod
    def _blocks(self) -> Floats:
        """Return levels × rank × rank: each level's own covariance."""

    @abstractmethod
    def _joint(self, contrasts: Floats, positions: Integers) -> Floats:
        """Return the joint covariance of ``contrasts @ γ`` at these levels."""

    def require(self, positions: Iterable[int]) -> None:
        """Raise if any of these levels has no covariance."""
        if failed := sorted(self.failures.keys() & positions):
            raise EstimationError(self.failures[failed[0]])

    def blocks(self) -> Floats:
        """Return each level's own covariance, which is NaN for a level that has none."""
        blocks = self._blocks()
        blocks[list(self.failures)] = np.nan
        return blocks

    def joint(self, contrasts: Floats, positions: Integers | None = None) -> Floats:
        """Return the covariance of ``contrasts @ γ(q)``, stacked level after level."""
        positions = np.arange(len(self.levels)) if positions is None else positions
        self.require(positions.tolist())
        covariance = self._joint(contrasts, positions)
        return (covariance + covariance.T) / 2


def variances(contrasts: Floats, blocks: Floats) -> Floats:
    """Return levels × contrasts variances, from each level's own covariance."""
    return np.einsum("kij,ij->ki", contrasts @ blocks, contrasts)


def no_errors(q: float, reason: str) -> str:
    """Return the message for a level that has no standard errors."""
    return f"There are no standard errors at q={q:g}: {reason}"


def square_root(matrices: Floats) -> Floats:
    """Return the symmetric square root of a covariance, or of each in a stack."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.sqrt(np.abs(values))[..., None, :]) @ vectors.swapaxes(-1, -2)
