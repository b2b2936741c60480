"""Mean and variance by maximum likelihood beside gamlss, and a loess mean beside R's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import qreg_toolkit as qt

from .harness import Timing, best_time, run_r

DATA = Path(__file__).parent.parent / "data"
FAMILIES = {"normal": "NO", "t": "TF", "box-cox": "BCCG"}


def simulate(errors: str, n_rows: int, n_columns: int) -> pd.DataFrame:
    """Return y, whose mean and log variance both depend on all the other columns."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, n_columns - 1))
    mean, log_sd = (x @ rng.normal(size=n_columns - 1) / np.sqrt(n_columns) for _ in range(2))
    noise = np.exp(0.4 * log_sd) * (
        rng.standard_t(5, n_rows) if errors == "t" else rng.normal(size=n_rows)
    )
    y = (20 + mean) * np.exp(noise / 10) if errors == "box-cox" else mean + noise
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def _beside_gamlss(work: str, data: pd.DataFrame, errors: str, target: float) -> Timing:
    """Time the fit of the last column on the others, from the formula on."""
    formula = f"{data.columns[-1]} ~ {' + '.join(data.columns[:-1])}"

    def ours() -> Any:
        return qt.mean_variance(formula, data, errors=errors).fit(iterate=True)

    ours()
    seconds, result = best_time(ours, 1.0)
    peer = run_r(
        f"""suppressMessages(library(gamlss))
        d <- data.frame(x, y); right <- paste("~", paste(head(names(d), -1), collapse = "+"))
        mu <- as.formula(paste("y", right)); sigma <- as.formula(right)
        seconds <- best_time(fit <- gamlss(mu, sigma, data = d, family = {FAMILIES[errors]},
                                           control = gamlss.control(trace = FALSE)))
        list(seconds = seconds, llf = as.numeric(logLik(fit)))""",
        x=data.iloc[:, :-1],
        y=data.iloc[:, -1],
    )
    # gamlss stops at a change of 0.001 in the deviance, a little short of the maximum.
    assert -1e-6 < result.llf - peer["llf"] < 0.05, (result.llf, peer["llf"])
    return Timing(work, seconds, f"R gamlss {FAMILIES[errors]}", peer["seconds"], target)


def _beside_loess(n_rows: int) -> Iterator[Timing]:
    """Our residuals and variances are out of fold. R is timed without that work, and with it."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, n_rows)
    data = pd.DataFrame({"x": x, "y": np.sin(4 * x) + (0.2 + x / 2) * rng.normal(size=n_rows)})
    sizes = {"k": n_rows // 10, "variance_k": n_rows // 2}

    def ours() -> Any:
        result = qt.mean_variance("y ~ x", data, mean="loess", variance="loess", **sizes).fit()
        return result.predict(data[:1000])

    ours()
    seconds, fitted = best_time(ours, 1.0)
    peer = run_r(
        """quick <- loess.control(statistics = "none")
        both <- function() {
          mean <- loess(y ~ x, span = 0.1, degree = 1, control = quick)
          loess(abs(resid(mean)) ~ x, span = 0.5, degree = 1, control = quick)
          fitted(mean)[1:1000]
        }
        held_out <- function(y, span) {
          fold <- sample(rep_len(1:5, length(y))); fold_fit <- y
          for (f in 1:5) {
            rest <- list(x = x[fold != f], y = y[fold != f])
            fit <- loess(y ~ x, rest, span = span, degree = 1, control = quick)
            fold_fit[fold == f] <- predict(fit, data.frame(x = x[fold == f]))
          }
          fold_fit
        }
        by_folds <- function() {
          held_out(abs(y - held_out(y, 0.1)), 0.5)
          fitted(loess(y ~ x, span = 0.1, degree = 1, control = quick))[1:1000]
        }
        list(seconds = best_time(both()), by_folds = best_time(by_folds()), fitted = both())""",
        x=x,
        y=data["y"],
    )
    np.testing.assert_allclose(fitted, peer["fitted"], atol=0.01)
    work = f"loess mean and variance, {n_rows:,} rows"
    yield Timing(work, seconds, "R loess, also in five folds", peer["by_folds"], 2)
    yield Timing(work, seconds, "R loess, in sample only", peer["seconds"])


def _beside_neighbours(n_rows: int, k: int) -> Timing:
    """Both sides take residuals by leaving each row out, and then predict at new rows."""
    from sklearn.neighbors import KNeighborsRegressor

    data = simulate("normal", n_rows + 1000, 3)
    data, new = data[:n_rows], data[n_rows:]
    points, y = data.drop(columns="y"), data["y"].to_numpy()

    def ours() -> Any:
        fit = qt.mean_variance("y ~ .", data, mean="knn", variance="knn", k=k, variance_k=k).fit()
        return fit.predict(new), fit.predict_variance(new)

    def peer() -> Any:
        scaled, asked = (frame[points.columns] / points.std() for frame in (data, new))
        mean = KNeighborsRegressor(k).fit(scaled, y)
        squares = (y - y[mean.kneighbors(return_distance=False)].mean(axis=1)) ** 2
        return mean.predict(asked), KNeighborsRegressor(k).fit(scaled, squares).predict(asked)

    (seconds, answer), (peer_seconds, expected) = best_time(ours), best_time(peer)
    np.testing.assert_allclose(answer[0], expected[0], atol=1e-9)
    assert np.corrcoef(answer[1], expected[1])[0, 1] > 0.9
    work = f"{k}-neighbour mean and variance, {n_rows:,} × 2"
    return Timing(work, seconds, "scikit-learn", peer_seconds, 2)


def measure() -> Iterator[Timing]:
    work = "mean and variance by maximum likelihood"
    yield _beside_gamlss(f"{work}, 100,000 × 20", simulate("normal", 100_000, 20), "normal", 8)
    yield _beside_gamlss(f"{work}, Engel", pd.read_csv(DATA / "engel.csv"), "normal", 2)
    for errors in ("t", "box-cox"):
        yield _beside_gamlss(f"{errors} errors, 5,000 × 5", simulate(errors, 5000, 5), errors, 2)
    yield from _beside_loess(100_000)
    yield _beside_neighbours(100_000, 200)
