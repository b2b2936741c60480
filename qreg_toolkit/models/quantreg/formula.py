"""The formula interface to quantile regression."""

from __future__ import annotations

from typing import Any

from ...design import Sample
from .model import QuantileModel
from .smooth import SmoothQuantileModel


def quantreg(
    formula: str, data: Any, *, weights: Any = None, groups: Any = None, missing: str = "drop"
) -> QuantileModel:
    """Specify a quantile regression; ``.fit(q)`` estimates it.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x + log(z)"``.
    data : frame
        A pandas, polars or pyarrow table, or a dict of arrays.
    weights : str, Series or array, optional
        Each row's weight in the check loss.
    groups : str, Series or array, optional
        Clusters, for the standard errors.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.

    Examples
    --------
    >>> fit = qt.quantreg("foodexp ~ income", engel).fit(q=[0.1, 0.5, 0.9])  # doctest: +SKIP
    """
    roles = {"weights": weights, "groups": groups}
    sample = Sample.from_formulas({"mean": formula}, data, roles=roles, missing=missing)
    return (SmoothQuantileModel if sample.parts["mean"].smooths else QuantileModel)(sample)
