"""Generalised linear models, beside glum, statsmodels and R."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import qreg_toolkit as qt

from .harness import Timing, best_time, run_r

DATA = Path(__file__).parent.parent / "data"


def simulate(family: str, n_rows: int, n_columns: int) -> tuple[Any, Any]:
    """Return a response, and a design with an intercept and standard normal columns."""
    rng = np.random.default_rng(0)
    exog = rng.normal(size=(n_rows, n_columns))
    exog[:, 0] = 1
    eta = 0.5 + exog @ rng.normal(size=n_columns) * 0.5 / np.sqrt(n_columns)
    mean, share = np.exp(eta), special.expit(eta)
    draw = {
        "gaussian": lambda: rng.normal(eta),
        "poisson": lambda: rng.poisson(mean),
        "binomial": lambda: rng.binomial(1, share),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "gamma": lambda: rng.gamma(3, mean / 3),
        "inverse_gaussian": lambda: rng.wald(mean, 4),
        "tweedie": lambda: rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)),
        "beta": lambda: rng.beta(20 * share, 20 * (1 - share)),
    }
    return draw[family]().astype(float), exog


def _row(work: str, ours: Any, peer: str, theirs: Any, target: float | None) -> Timing:
    """Time two functions that return coefficients, and check that these agree."""
    ours()
    seconds, mine = best_time(ours, 0.6)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        peer_seconds, answer = best_time(theirs, 1.2)
    np.testing.assert_allclose(mine, answer[: len(mine)], rtol=1e-3, atol=1e-3)
    return Timing(work, seconds, peer, peer_seconds, target)


def _beside_glum(name: str, family: Any, glum_family: str) -> Timing:
    from glum import GeneralizedLinearRegressor

    y, exog = simulate(name, 1_000_000, 20)
    slopes, link = exog[:, 1:].copy(), qt.GLM(y[:99], exog[:99], family).family.link.name

    def with_glum() -> Any:
        fit = GeneralizedLinearRegressor(family=glum_family, link=link, alpha=0).fit(slopes, y)
        return np.r_[fit.intercept_, fit.coef_]

    fixed = "" if isinstance(family, str) else ", parameter given"
    work = f"{name} GLM{fixed}, 1,000,000 × 20"
    return _row(work, lambda: qt.GLM(y, exog, family).fit().params, "glum", with_glum, 2)


def _beside_statsmodels(name: str, n_rows: int, fit: Any, target: float | None) -> Timing:
    y, exog = simulate(name, n_rows, 20)
    return _row(
        f"{name} GLM, {n_rows:,} × 20",
        lambda: qt.GLM(y, exog, name).fit().params,
        "statsmodels",
        lambda: fit(y, exog).params,
        target,
    )


def measure() -> Iterator[Timing]:
    import statsmodels.formula.api as smf
    from statsmodels.discrete.discrete_model import NegativeBinomial
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.othermod.betareg import BetaModel

    for name in ("poisson", "gaussian", "binomial", "gamma"):
        yield _beside_glum(name, name, name)
    yield _beside_glum("inverse_gaussian", "inverse_gaussian", "inverse.gaussian")
    yield _beside_glum("tweedie", families.Tweedie(var_power=1.5), "tweedie (1.5)")
    yield _beside_glum(
        "negative_binomial", families.NegativeBinomial(alpha=0.5), "negative.binomial (0.5)"
    )
    yield _beside_statsmodels(
        "poisson", 1_000_000, lambda y, x: GLM(y, x, families.Poisson()).fit(), 20
    )
    yield _beside_statsmodels(
        "negative_binomial", 100_000, lambda y, x: NegativeBinomial(y, x).fit(disp=0), 20
    )
    yield _beside_statsmodels("beta", 100_000, lambda y, x: BetaModel(y, x).fit(disp=0), 20)

    engel, gamma = pd.read_csv(DATA / "engel.csv"), families.Gamma(families.links.Log())
    yield _row(
        "Engel: formula, gamma GLM and standard errors",
        lambda: qt.glm("foodexp ~ income", engel, "gamma").fit().bse,
        "statsmodels",
        lambda: smf.glm("foodexp ~ income", engel, family=gamma).fit().bse,
        2,
    )

    rng = np.random.default_rng(0)
    stores = pd.DataFrame({"store": rng.integers(300, size=20_000), "x": rng.normal(size=20_000)})
    stores["y"] = rng.poisson(np.exp(1 + np.sin(stores.store) / 2 + stores.x / 4))
    formula = "y ~ x + C(store)"
    yield _row(
        "poisson GLM and robust errors, 20,000 rows, 300 dummies",
        lambda: qt.glm(formula, stores, "poisson").fit(cov_type="HC0").bse,
        "statsmodels",
        lambda: smf.glm(formula, stores, family=families.Poisson()).fit(cov_type="HC0").bse,
        2,
    )

    y, exog = simulate("tweedie", 2_000, 5)
    seconds, result = best_time(lambda: qt.GLM(y, exog, "tweedie").fit(), 0.6)
    code = """
    library(mgcv)
    list(time = best_time(fit <- gam(y ~ x - 1, family = tw(), method = "ML")),
         power = fit$family$getTheta(TRUE))"""
    peer = run_r(code, y=y, x=exog)
    np.testing.assert_allclose(result.power, peer["power"], atol=2e-3)
    yield Timing("tweedie GLM, power estimated, 2,000 × 5", seconds, "R mgcv", peer["time"], 2)
