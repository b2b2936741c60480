"""The data sets and models of tests/fixtures/glm.R."""

import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import qreg_toolkit as qt

DATA = Path(__file__).parents[2] / "data"


def _read(name):
    frame = pd.read_csv(DATA / f"{name}.csv")
    row = np.arange(1, len(frame) + 1)
    return frame.assign(w=row % 3 + 1, g=row % 20)


crabs = _read("crabs").assign(
    mated=lambda d: (d.satellites > 0) * 1, size=lambda d: d.width.round()
)
sizes = (
    crabs.assign(crabs=1).groupby("size", as_index=False)[["mated", "crabs", "satellites"]].sum()
)
sizes = sizes.assign(share=sizes.mated / sizes.crabs, rate=sizes.satellites / sizes.crabs)
engel = _read("engel").assign(share=lambda d: d.foodexp / d.income)
melbourne = _read("melbourne")[:730].assign(rise=lambda d: (d.today - d.yesterday).clip(lower=0))

_FOOD, _SATELLITES = ("foodexp ~ log(income)", engel), ("satellites ~ width", crabs)
CASES = {
    "gaussian": ("foodexp ~ income", engel, "gaussian", {}),
    "gaussian_weights": ("foodexp ~ income", engel, "gaussian", {"var_weights": "w"}),
    "gaussian_log": (*_FOOD, "gaussian", {"link": "log"}),
    "poisson": (*_SATELLITES, "poisson", {}),
    "poisson_exposure": ("satellites ~ size", sizes, "poisson", {"exposure": "crabs"}),
    "poisson_weights": (*_SATELLITES, "poisson", {"var_weights": "w"}),
    "poisson_sqrt": (*_SATELLITES, "poisson", {"link": "sqrt"}),
    **{
        f"binomial_{link}": ("mated ~ width + dark", crabs, "binomial", {"link": link})
        for link in ("logit", "probit", "cloglog", "cauchit")
    },
    "binomial_trials": ("mated ~ size", sizes, "binomial", {"trials": "crabs"}),
    "binomial_shares": ("share ~ size", sizes, "binomial", {"var_weights": "crabs"}),
    "negative_binomial": (*_SATELLITES, "negative_binomial", {}),
    "negative_binomial_weights": (*_SATELLITES, "negative_binomial", {"var_weights": "w"}),
    "gamma": (*_FOOD, "gamma", {}),
    "gamma_inverse": (*_FOOD, "gamma", {"link": "inverse"}),
    "gamma_weights": (*_FOOD, "gamma", {"var_weights": "w"}),
    "inverse_gaussian": (*_FOOD, "inverse_gaussian", {}),
    "tweedie": ("rise ~ yesterday", melbourne, "tweedie", {}),
    "beta_logit": ("share ~ log(income)", engel, "beta", {}),
    "beta_probit": ("share ~ log(income)", engel, "beta", {"link": "probit"}),
}


def quiet_fit(model, **options):
    """Fit without the warning that the crabs are overdispersed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Overdispersion")
        return model.fit(**options)


@functools.cache
def fitted(case, cov_type=None):
    formula, data, family, options = CASES[case]
    groups = "g" if cov_type == "cluster" else None
    return quiet_fit(qt.glm(formula, data, family, groups=groups, **options), cov_type=cov_type)
