"""Penalised curves beside mgcv, qgam and gamlss, with the choice of smoothness included."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import qreg_toolkit as qt

from .harness import Timing, best_time, run_r
from .study_smooth import cases, run_ours, run_peer


def _beside_mgcv(family: str, n_rows: int) -> Timing:
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(n_rows, 2))
    eta = np.sin(6 * x[:, 0]) + 3 * (x[:, 1] - 0.4) ** 2
    y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.normal(size=n_rows)
    if family == "tweedie":
        y = rng.gamma(rng.poisson(np.exp(eta / 2)), np.exp(eta / 2))
    in_r = "tw()" if family == "tweedie" else family
    data = pd.DataFrame({"x": x[:, 0], "z": x[:, 1], "y": y})

    def ours() -> Any:
        return qt.glm("y ~ s(x) + s(z)", data, family).fit()

    ours()
    seconds, result = best_time(ours, 1.0)
    peer = run_r(
        f"""library(mgcv); d <- data.frame(x = x[, 1], z = x[, 2], y)
        seconds <- best_time(fit <- bam(y ~ s(x, bs = "ps", k = 20) + s(z, bs = "ps", k = 20),
                                        {in_r}, d, discrete = TRUE))
        list(seconds = seconds, fitted = head(fitted(fit), 1000))""",
        x=x,
        y=y,
    )
    # The knots differ a little, and bam rounds the predictors.
    assert np.abs(result.predict(data[:1000]) - peer["fitted"]).mean() < 0.005
    work = f"{family} GLM with two curves, {n_rows:,} rows"
    return Timing(work, seconds, "R mgcv bam, discrete", peer["seconds"])


def measure() -> Iterator[Timing]:
    for family in ("gaussian", "poisson", "tweedie"):
        yield _beside_mgcv(family, 100_000)
    named = {case.name.partition(",")[0]: case for case in cases()}
    for name, model, peer in (
        ("Motorcycle", "quantreg", "qgam"),
        ("Dutch boys", "quantreg", "rqss"),
        ("Dutch boys", "mean_variance", "gamlss"),
        ("Wave", "mean_variance", "gamlss"),
    ):
        case = named[name]._replace(splits=named[name].splits[: 2 if name == "Dutch boys" else 4])
        (loss, seconds), (peer_loss, peer_seconds) = run_ours(case, model), run_peer(case, peer)
        assert loss < 1.02 * peer_loss, (name, loss, peer_loss)
        work = f"{model} with s(x), five levels, {name} data (CPU time)"
        yield Timing(work, seconds, f"R {peer}", peer_seconds, 3)
