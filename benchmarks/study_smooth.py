"""Held-out pinball loss and CPU time of s(x), beside R's rqss, qgam and gamlss.

    python -m benchmarks.study_smooth

Every method predicts the same five quantiles of the same held-out rows, sorted within each row.
A cell gives the loss, and in brackets the CPU time, over those of the peer with the least loss.
A second table gives the coverage of the confidence limits, where the truth is known.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

import qreg_toolkit as qt
from qreg_toolkit.arguments import Floats

from .harness import run_r

DATA = Path(__file__).parent.parent / "data"
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
FAMILIES = {"normal": "NO", "t": "TF", "box-cox": "BCCG"}
REPLICATES, TEST_ROWS = 4, 5000

# Each defines fit_and_predict(train, test). terms() wraps every predictor in a smoother.
PEERS = {
    "rqss": """library(quantreg)
    room <- sfn.control(warn.mesg = FALSE)
    if (length(inputs) > 1) room[c("nsubmax", "nnzlmax", "tmpmax")] <- 1e6
    fit_and_predict <- function(train, test) {
      # rqss cannot extrapolate, and leaves its penalty to the caller: here, the best SIC of nine.
      for (v in inputs) test[[v]] <- pmin(pmax(test[[v]], min(train[[v]])), max(train[[v]]))
      sapply(levels, function(q) {
        fits <- lapply(diff(range(train$x0)) * 10^seq(-2.5, 0.5, length.out = 9), function(l)
          rqss(terms("y ~", paste0("qss(%s, lambda = ", l, ")")), tau = q, data = train,
               control = room))
        predict(fits[[which.min(sapply(fits, AIC, k = -1))]], test[inputs])
      })
    }""",
    "qgam": """library(qgam)
    fit_and_predict <- function(train, test) {
      model <- list(terms("y ~", "s(%s, k = 20)"), terms("~", "s(%s)"))
      fit <- mqgam(model, train, levels, control = list(progress = FALSE))
      sapply(levels, function(q) qdo(fit, q, predict, newdata = test))
    }""",
    "gamlss": """library(gamlss)
    fit_and_predict <- function(train, test) {
      fit_with <- function(term) do.call(gamlss, list(
        terms("y ~", term), terms("~", term), if (family == "BCCG") terms("~", term) else ~1,
        family = family, data = train, trace = FALSE, n.cyc = 100))
      # The default choice of penalty stops with an error on some folds.
      fit <- tryCatch(fit_with("pb(%s)"), error = function(e) fit_with("pb(%s, method = 'GAIC')"))
      at <- predictAll(fit, newdata = test[inputs], data = train)
      sapply(levels, function(q) do.call(paste0("q", family), c(list(q), at[fit$parameters])))
    }""",
}


class Case(NamedTuple):
    """Pairs of training and test rows, whose columns are x0, x1, ... and y."""

    name: str
    errors: str
    splits: list[tuple[pd.DataFrame, pd.DataFrame]]


def _folds(name: str, count: int) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    data = pd.read_csv(DATA / f"{name}.csv").set_axis(["x0", "y"], axis=1)
    fold = np.random.default_rng(0).permutation(len(data)) % count
    return [(data[fold != k], data[fold == k]) for k in range(count)]


def _simulated(name: str, errors: str, n_rows: int, width: int, response: Callable) -> Case:
    rng = np.random.default_rng(1)

    def draw(size: int) -> pd.DataFrame:
        x = rng.uniform(size=(size, width))
        return pd.DataFrame(x).add_prefix("x").assign(y=response(rng, size, *x.T))

    splits = [(draw(n_rows), draw(TEST_ROWS)) for _ in range(REPLICATES)]
    return Case(f"{name}, {n_rows:,} rows", errors, splits)


def _wave(rng: np.random.Generator, n: int, x: Floats) -> Floats:
    return np.sin(3 * np.pi * x) + (0.2 + 0.6 * x) * rng.normal(size=n)


def _peak(rng: np.random.Generator, n: int, x: Floats) -> Floats:
    return (2 + x + 3 * np.exp(-100 * (x - 0.4) ** 2)) * rng.gamma(8, 1 / 8, n)


def _additive(rng: np.random.Generator, n: int, x: Floats, z: Floats, w: Floats) -> Floats:
    return 2 * np.sin(np.pi * x) + np.exp(2 * z) / 2 + w + rng.standard_t(3, n) / 2


def cases() -> Iterator[Case]:
    yield Case("Motorcycle, 10 folds", "normal", _folds("mcycle", 10))
    yield Case("Dutch boys, 2 folds", "box-cox", _folds("dutch_boys", 2))
    yield _simulated("Wave, growing spread", "normal", 300, 1, _wave)
    yield _simulated("Peak, gamma errors", "box-cox", 1000, 1, _peak)
    yield _simulated("Three curves, t errors", "t", 500, 3, _additive)


def pinball(case: Case, predictions: list[Floats]) -> float:
    """Return the mean loss over all held-out rows and levels."""
    y = np.concatenate([test["y"] for _, test in case.splits])
    residuals = y[:, None] - np.sort(np.concatenate(predictions), axis=1)
    return float(np.mean(residuals * (LEVELS - (residuals < 0))))


def run_ours(case: Case, model: str) -> tuple[float, float]:
    """Return the held-out loss, and the CPU seconds for one fit with its predictions."""
    side = " + ".join(f"s({name})" for name in case.splits[0][0].columns[:-1])
    skewness = f"~ {side}" if case.errors == "box-cox" else None

    def predict(train: pd.DataFrame, test: pd.DataFrame) -> Floats:
        if model == "quantreg":
            fit = qt.quantreg(f"y ~ {side}", train).fit(LEVELS)
        else:
            spec = qt.mean_variance(f"y ~ {side}", train, errors=case.errors, skewness=skewness)
            fit = spec.fit(iterate=True)
        return fit.predict_quantiles(test, LEVELS).to_numpy()

    predict(*case.splits[0])
    began = time.process_time()
    predictions = [predict(*split) for split in case.splits]
    return pinball(case, predictions), (time.process_time() - began) / len(predictions)


def run_peer(case: Case, peer: str) -> tuple[float, float]:
    """Return the same for a peer in R."""
    arrays = {}
    for k, (train, test) in enumerate(case.splits):
        arrays |= {f"train{k}": train, f"test{k}": test}
    answers = run_r(
        f"""family <- "{FAMILIES[case.errors]}"
        inputs <- paste0("x", seq_len(ncol(train0) - 1) - 1)
        terms <- function(left, term) as.formula(paste(left, paste(sprintf(term, inputs),
                                                                   collapse = " + ")))
        read <- function(name, k) setNames(data.frame(get(paste0(name, k))), c(inputs, "y"))
        {PEERS[peer]}
        lapply(0:{len(case.splits) - 1}, function(k) {{
          used <- system.time(quantiles <- fit_and_predict(read("train", k), read("test", k)))
          list(quantiles = unname(quantiles), seconds = used[[1]] + used[[2]])
        }})""",
        timeout=1800,
        levels=LEVELS,
        **arrays,
    )
    loss = pinball(case, [np.array(answer["quantiles"], dtype=float) for answer in answers])
    # The median leaves out the first call's loading of code, as our warm-up does.
    return loss, float(np.median([answer["seconds"] for answer in answers]))


def coverage(n_rows: int, replicates: int = 500) -> dict[str, Floats]:
    """Return how often 95% limits hold the truth: along the curve, and for a linear term."""
    rng, hits = np.random.default_rng(2), defaultdict(list)
    for _ in range(replicates):
        x, noise = rng.uniform(size=n_rows), rng.normal(size=n_rows)
        data = pd.DataFrame({"x": x, "z": x + rng.normal(size=n_rows) / 2})
        signal = np.sin(2 * np.pi * x) + data["z"] / 2
        counts = data.assign(y=rng.poisson(np.exp(signal)))
        data["y"], formula = signal + (0.3 + 0.4 * x) * noise, "y ~ s(x) + z"
        fits = {
            "`glm`, Poisson": (qt.glm(formula, counts, "poisson").fit(), 0.5),
            "`glm`, Gaussian, HC3": (qt.glm(formula, data).fit(cov_type="HC3"), 0.5),
            "`mean_variance`": (qt.mean_variance(formula, data).fit(), 0.5),
            "`mean_variance`, iterated": (qt.mean_variance(formula, data).fit(iterate=True), 0.5),
        }
        model = qt.quantreg(formula, data)
        fits |= {f"`quantreg`, q = {q}": (model.fit(q), q) for q in (0.5, 0.9)}
        for name, (fit, q) in fits.items():
            curve = fit.smooth_curves()
            curve = curve[curve["part"] == "mean"] if "part" in curve else curve
            truth, fitted = (np.sin(2 * np.pi * v) + 0.4 * ndtri(q) * v for v in (curve["x"], x))
            inside = (truth - fitted.mean()).between(curve["conf_low"], curve["conf_high"])
            low, high = fit.conf_int().loc["z"]
            hits[name].append([inside.mean(), low <= 0.5 <= high])
    return {name: np.mean(found, axis=0) for name, found in hits.items()}


def print_coverage() -> None:
    small, large = coverage(200), coverage(2000)
    print("| Model | Curve, 200 rows | Slope, 200 rows | Curve, 2,000 rows | Slope, 2,000 rows |")
    print("|---" * 5 + "|")
    for name in small:
        print("| " + " | ".join([name, *(f"{v:.1%}" for v in (*small[name], *large[name]))]) + " |")


def print_losses() -> None:
    ours = ("quantreg", "mean_variance")
    print("| Data | " + " | ".join([*(f"`{name}`" for name in ours), *PEERS]) + " |")
    print("|---" * (1 + len(ours) + len(PEERS)) + "|")
    for case in cases():
        peers = [run_peer(case, peer) for peer in PEERS]
        best, its_seconds = min(peers)
        rows = [*(run_ours(case, model) for model in ours), *peers]
        cells = [f"{loss / best:.3f} ({seconds / its_seconds:.2g})" for loss, seconds in rows]
        print("| " + " | ".join([case.name, *cells]) + " |", flush=True)


if __name__ == "__main__":
    print_losses()
    print()
    print_coverage()
