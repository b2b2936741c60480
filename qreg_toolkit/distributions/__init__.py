"""Conditional distributions: one probability distribution for each row of a data set."""

from .base import Distribution
from .beta import Beta
from .binomial import Binomial
from .box_cox import BoxCox
from .delegating import Blockwise, with_missing_rows
from .empirical import Empirical
from .gamma import Gamma
from .inverse_gaussian import InverseGaussian
from .location_scale import LocationScale
from .mixture import Mixture
from .negative_binomial import NegativeBinomial
from .normal import Normal
from .poisson import Poisson
from .quantile_grid import QuantileGrid
from .scipy_adapter import from_scipy
from .student_t import StudentT
from .tables import from_density_grid, from_mass_table
from .transformed import Transformed
from .tweedie import Tweedie
from .user_functions import from_cdf, from_quantile_function

__all__ = [
    "Beta",
    "Binomial",
    "Blockwise",
    "BoxCox",
    "Distribution",
    "Empirical",
    "Gamma",
    "InverseGaussian",
    "LocationScale",
    "Mixture",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "QuantileGrid",
    "StudentT",
    "Transformed",
    "Tweedie",
    "from_cdf",
    "from_density_grid",
    "from_mass_table",
    "from_quantile_function",
    "from_scipy",
    "with_missing_rows",
]
