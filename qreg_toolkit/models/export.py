"""``get_margeff`` for the exported results that statsmodels would refuse it to."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults
from statsmodels.tools.sm_exceptions import DomainWarning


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
