"""scikit-learn estimators over this package's models, and scorers for their distributions."""

from typing import TYPE_CHECKING

from ..errors import import_extra

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn")

from .estimators import (
    GLMRegressor,
    LocalQuantileRegressor,
    MeanVarianceRegressor,
    QuantileRegressor,
)
from .scoring import (
    crps_scorer,
    get_distribution,
    make_pinball_scorer,
    pinball_scorer,
    predict_interval,
    predict_quantiles,
)

__all__ = [
    "GLMRegressor",
    "LocalQuantileRegressor",
    "MeanVarianceRegressor",
    "QuantileRegressor",
    "crps_scorer",
    "get_distribution",
    "make_pinball_scorer",
    "pinball_scorer",
    "predict_interval",
    "predict_quantiles",
]
