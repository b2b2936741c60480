"""Out-of-sample comparison of any mix of models.

``pool`` finds the rows that the models share, ``folds`` splits them, ``scores`` scores one fit on
one set of rows, ``run`` does so for every model and fold, ``tables`` reads the outcome, and
``results`` shows it.
"""

from .results import Comparison
from .run import compare

__all__ = ["Comparison", "compare"]
