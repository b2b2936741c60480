from . import distributions as distributions
from .analysis.compare import compare as compare
from .analysis.conformal import conformalize as conformalize
from .analysis.dependence import dependence_map as dependence_map
from .analysis.joint import joint as joint
from .analysis.report import report as report
from .analysis.table import table as table
from .design.reading import read_table as read_table
from .display.distribution import plot_distribution as plot_distribution
from .distributions.sampling import inverse_transform as inverse_transform
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import EstimationError as EstimationError
from .errors import InputError as InputError
from .errors import QregError as QregError
from .errors import QregWarning as QregWarning
from .models.from_statsmodels import from_statsmodels as from_statsmodels
from .models.glm import GLM as GLM
from .models.glm import glm as glm
from .models.loading import load as load
from .models.local import local as local
from .models.mean_variance import mean_variance as mean_variance
from .models.quantreg import QuantReg as QuantReg
from .models.quantreg import quantreg as quantreg

__version__: str
