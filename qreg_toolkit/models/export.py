"""What the statsmodels results of every model share."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults
from statsmodels.tools.sm_exceptions import DomainWarning

from ..arguments import Booleans, Floats
from ..design import Sample


def labelled_data(sample: Sample, y: Floats, kept: Booleans) -> tuple[pd.Series, pd.DataFrame]:
    """Return copies of `y` and of the design without its aliased columns, under their names."""
    rows, names = sample.rows, sample.parts["mean"].labels
    return (
        pd.Series(y, rows.index, name=sample.response.name, copy=True),
        pd.DataFrame(rows.exog["mean"][:, kept], rows.index, names[kept], copy=True),
    )


def name_covariance(exported: Any, cov_type: str) -> None:
    """Make statsmodels' summary say where the standard errors come from."""
    exported.cov_type = cov_type
    exported.cov_kwds = {"description": f"Covariance ({cov_type}) from qreg_toolkit."}


class MarginalEffects:
    """Lends a GLM's marginal effects to linear results, and to a GLM that has an offset."""

    def get_margeff(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Return marginal effects, with the options of statsmodels' ``GLMResults.get_margeff``."""
        model = self.model
        offset: Any = getattr(model, "offset", None)
        if isinstance(self, GLMResults) and offset is None:
            return GLMResults.get_margeff(self, *args, **kwargs)
        # An offset is a last column, whose coefficient is known to be 1.
        extra = int(offset is not None)
        exog = np.column_stack([model.exog, *[offset] * extra])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DomainWarning)
            twin = GLM(model.endog, exog, getattr(model, "family", None), hasconst=True)
        params = np.pad(self.params, (0, extra), constant_values=1)
        results = GLMResults(twin, params, np.pad(self.cov_params(), (0, extra)), 1.0)
        margins = results.get_margeff(*args, **kwargs)
        own = slice(np.count_nonzero(model.exog.var(axis=0)))
        margins.results, margins.margeff = self, margins.margeff[..., own]
        if hasattr(margins, "margeff_se"):
            margins.margeff_se = margins.margeff_se[own]
            margins.margeff_cov = margins.margeff_cov[own, own]
        return margins
