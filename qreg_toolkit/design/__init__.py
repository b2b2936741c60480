"""From formulas and frames to matrices: the only package that imports patsy.

``syntax`` and ``expressions`` parse a formula. ``frames`` and ``columns`` reduce any data to a few
plain types. ``factors`` evaluates expressions and learns levels, knots and centres, and ``terms``
lays the columns out. A ``Blueprint`` holds what was learnt and builds ``Rows`` from any data; a
``Sample`` is a blueprint with the rows that it was learnt from. ``dask`` does the same for
partitions.
"""

from .blueprint import Blueprint, Predictor, Response
from .columns import UnseenLevelError, as_numbers
from .frames import as_frame, is_dask_frame
from .namespace import caller_namespace, frozen
from .rows import Rows
from .sample import Sample
from .smooth import Smooth
from .terms import Terms

__all__ = [
    "Blueprint",
    "Predictor",
    "Response",
    "Rows",
    "Sample",
    "Smooth",
    "Terms",
    "UnseenLevelError",
    "as_frame",
    "as_numbers",
    "caller_namespace",
    "frozen",
    "is_dask_frame",
]
