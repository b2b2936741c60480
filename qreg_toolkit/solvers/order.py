"""Order statistics of weighted values."""

from __future__ import annotations

import numpy as np

from ..arguments import Floats


def order_statistics(values: Floats, ranks: Floats, weights: Floats | None = None) -> Floats:
    """Return the least values at which the running total of the weights reaches `ranks`."""
    if weights is not None and (weights != weights[0]).any():
        order = np.argsort(values)
        return values[order[np.searchsorted(np.cumsum(weights[order]), ranks)]]
    places = np.ceil(ranks if weights is None else ranks / weights[0]).astype(np.int64) - 1
    return np.partition(values, places)[places]
