"""How predictors become points on a common scale, and categories become groups."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Integers
from ...design.variables import Variable
from ...errors import InputError
from ...solvers.neighbours import Places, common_scale
from ...wording import suggest

# Another level adds this to a squared distance: the average for two rows of a scaled number.
MISMATCH = 2.0
# With k neighbours, categories are kept apart if this share of rows has this many of its own kind.
MOST_ROWS, ENOUGH_ALIKE = 0.9, 10


class Space:
    """The geometry of the fitted rows.

    Attributes
    ----------
    scales : dict
        Number -> what it is divided by.
    matched, mixed : list of str
        Categories on which neighbours must agree, and those that only add to the distance.
    bandwidth : float or None
        On the common scale.
    """

    def __init__(self, variables: list[Variable], k: int | None, bandwidth: Any) -> None:
        numbers = [variable for variable in variables if not variable.levels]
        self.scales = {v.name: float(common_scale(v.values[:, None])[0]) for v in numbers}
        self.bandwidth = self._scale_bandwidth(bandwidth)
        self.matched: list[str] = []
        self.mixed: list[str] = []
        # For each matched category, its combinations with the earlier ones that have any rows.
        self._combinations: list[pd.Index] = []
        groups = np.zeros(len(variables[0].values), np.int64)
        for category in sorted((v for v in variables if v.levels), key=lambda v: len(v.levels)):
            seen, crossed, sizes = np.unique(
                _cross(groups, category), return_inverse=True, return_counts=True
            )
            complete = len(seen) == (groups.max() + 1) * len(category.levels)
            served = sizes[sizes >= min(k or ENOUGH_ALIKE, ENOUGH_ALIKE)].sum()
            if bandwidth is not None or (complete and served >= MOST_ROWS * len(groups)):
                groups = crossed
                self.matched.append(category.name)
                self._combinations.append(pd.Index(seen))
            else:
                self.mixed.append(category.name)
        self.caps = np.array([np.inf] * len(numbers) + [MISMATCH] * len(self.mixed) or [np.inf])

    def places(self, variables: list[Variable]) -> Places:
        """Put rows on the common scale. A combination of levels that was not fitted is group −1."""
        named = {variable.name: variable for variable in variables}
        points = np.zeros((len(variables[0].values), len(self.caps)))
        for axis, (name, scale) in enumerate(self.scales.items()):
            points[:, axis] = named[name].values / scale
        for axis, name in enumerate(self.mixed, len(self.scales)):
            points[:, axis] = named[name].values * MISMATCH
        groups = np.zeros(len(points), np.int64)
        for name, seen in zip(self.matched, self._combinations, strict=True):
            groups = seen.get_indexer(_cross(groups, named[name])).astype(np.int64)
        return Places.of(points, groups)

    def _scale_bandwidth(self, bandwidth: Any) -> float | None:
        if not isinstance(bandwidth, Mapping):
            alone = bandwidth is not None and len(self.scales) == 1
            return bandwidth / sum(self.scales.values()) if alone else bandwidth
        for name in bandwidth:
            if name not in self.scales:
                raise InputError(
                    f"bandwidth names {name!r}, which is not a numeric predictor."
                    + suggest(name, self.scales)
                )
        if lacking := [name for name in self.scales if name not in bandwidth]:
            raise InputError(f"bandwidth needs a value for {lacking[0]!r} too.")
        self.scales = {name: bandwidth[name] for name in self.scales}
        return 1.0


def _cross(groups: Integers, category: Variable) -> Integers:
    return groups * len(category.levels) + category.values.astype(np.int64)
