"""statsmodels' approximate iteration, as a cross-check on the exact solver."""

from __future__ import annotations

import warnings

import numpy as np
from statsmodels.regression.quantile_regression import QuantReg
from statsmodels.tools.sm_exceptions import IterationLimitWarning

from ...arguments import Floats
from ...errors import ConvergenceWarning, warn
from ..whitening import Whitened
from .solver import gather_rows

_ITERATIONS = 5000


def reweighted_least_squares(whitened: Whitened, levels: Floats) -> Floats:
    """Return levels × columns coefficients from ``statsmodels.QuantReg``.

    Its tolerances are absolute, so it is given an orthonormal design and least-squares residuals
    of unit size. A weight scales its row, which scales that row's check loss.
    """
    rows = gather_rows(whitened)
    exog, endog, weights = rows[:-3].T, rows[-3], rows[-2] / rows[-2].mean()
    centre = (weights * endog) @ exog / len(endog)
    residuals = weights * (endog - exog @ centre)
    scale = np.median(np.abs(residuals)) or np.abs(residuals).mean() or 1.0
    model = QuantReg(residuals / scale, exog * weights[:, None], hasconst=False)
    points = []
    for q in levels:
        # Its covariance, which is not used, divides by zero on tied data.
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore", IterationLimitWarning)
            fit = model.fit(q, max_iter=_ITERATIONS, p_tol=1e-8)
        if fit.iterations == _ITERATIONS:
            warn(
                f'statsmodels did not converge at q={q:g}; use method="exact".', ConvergenceWarning
            )
        points.append(centre + scale * fit.params)
    return np.array(points) @ whitened.to_original.T
