"""Standard errors for quantile regression, beside R's quantreg and statsmodels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import qreg_toolkit as qt

from .harness import Timing, best_time, run_r
from .quantile_workloads import grid, simulated


def measure() -> Iterator[Timing | str]:
    yield from engel()
    yield from nid_table()
    yield from bootstrap()
    yield from rank_intervals()
    yield default_on_many_rows()


def engel() -> Iterator[Timing]:
    from statsmodels.formula.api import quantreg

    data, formula = pd.read_csv(Path(__file__).parents[1] / "data/engel.csv"), "foodexp ~ income"
    peer, _ = best_time(lambda: quantreg(formula, data).fit(q=0.5).bse)
    ours = qt.quantreg(formula, data).fit(0.5)
    np.testing.assert_allclose(ours.params, quantreg(formula, data).fit(q=0.5).params, rtol=1e-4)
    for cov_type in ("adaptive", "nid"):
        seconds, _ = best_time(
            lambda cov_type=cov_type: qt.quantreg(formula, data).fit(0.5, cov_type=cov_type).bse
        )
        yield Timing(f"Engel: formula to {cov_type} errors", seconds, "statsmodels", peer, 5)


def nid_table() -> Iterator[Timing]:
    exog, endog, _ = simulated(100_000, 20, grid(1))
    data = pd.DataFrame(exog[:, 1:]).add_prefix("x")
    formula = "y ~ " + " + ".join(data)
    data["y"] = endog
    peer, errors = run_r(
        """library(quantreg); data <- data.frame(y = y, X[, -1])
        seconds <- best_time(found <- summary(rq(y ~ ., 0.5, data, method = "pfn"), se = "nid"), 3)
        list(seconds, found$coefficients[, 2])""",
        X=exog,
        y=endog,
    )
    seconds, table = best_time(lambda: qt.quantreg(formula, data).fit(0.5, cov_type="nid").tidy())
    np.testing.assert_allclose(table["std_error"], errors, rtol=1e-3)
    yield Timing("100,000 × 20: formula to nid table", seconds, "R rq (pfn), summary", peer, 8)


def bootstrap() -> Iterator[Timing]:
    exog, endog, _ = simulated(10_000, 10, grid(1))
    peer, errors = run_r(
        """library(quantreg); fit <- rq(y ~ X - 1, 0.5, method = "fn"); set.seed(1)
        seconds <- best_time(found <- summary(fit, se = "boot", bsmethod = "pwxy", R = 200), 2)
        list(seconds, found$coefficients[, 2])""",
        X=exog,
        y=endog,
    )
    model = qt.QuantReg(endog, exog)
    for method in ("exponential", "pairs", "wild"):
        options = {"cov_type": "boot", "boot_method": method, "n_boot": 200}
        seconds, found = best_time(lambda options=options: model.fit(0.5, **options).bse)
        np.testing.assert_allclose(found, errors, rtol=0.35)
        yield Timing(f"10,000 × 10: 200 {method} bootstrap draws", seconds, "R pwxy", peer, 3)


def rank_intervals() -> Iterator[Timing]:
    for n_rows in (500, 10_000):
        exog, endog, _ = simulated(n_rows, 5, grid(1))
        peer, limits = run_r(
            """library(quantreg)
            seconds <- best_time(found <- rq.fit.br(X, y, 0.5, alpha = 0.1, ci = TRUE), 1)
            list(seconds, unname(found$coefficients[, 2:3]))""",
            X=exog,
            y=endog,
        )
        model = qt.QuantReg(endog, exog)
        seconds, found = best_time(lambda model=model: model.fit(0.5).conf_int(0.1, method="rank"))
        np.testing.assert_allclose(found, limits, atol=1e-3)
        yield Timing(f"{n_rows:,} × 5: rank intervals", seconds, "R rq.fit.br", peer, 2)


def default_on_many_rows() -> str:
    exog, endog, _ = simulated(1_000_000, 20, grid(1))
    fit, _ = best_time(lambda: qt.QuantReg(endog, exog).fit(0.5))
    whole, _ = best_time(lambda: qt.QuantReg(endog, exog).fit(0.5).bse)
    return f"1,000,000 × 20: the fit takes {fit:.2f} s, and {whole:.2f} s with default errors."
