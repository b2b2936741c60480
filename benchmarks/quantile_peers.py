"""Other quantile regression solvers, each timed in a process of its own: some crash or stall."""

import multiprocessing
import subprocess
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import qreg_toolkit as qt

from .harness import best_time, run_r
from .quantile_workloads import Workload

BUDGET = 0.7
START_UP = 5.0

_EACH_LEVEL = "sapply(q, function(tau) quantreg::{}(x, y, tau)$coefficients)"
R_EXACT = {
    "R pfnb": "quantreg::rq.fit.pfnb(x, y, q)$coefficients",
    "R pfn": _EACH_LEVEL.format("rq.fit.pfn"),
    "R ppro": "quantreg::rq.fit.ppro(x, y, q)$coefficients",
    "R fn": _EACH_LEVEL.format("rq.fit.fnb"),
    "R br": _EACH_LEVEL.format("rq.fit.br"),
}
# Every solver starts from the same dense matrix.
R_SPARSE = """{sparse <- SparseM::as.matrix.csr(x)
               sapply(q, function(tau) quantreg::rq.fit.sfn(sparse, y, tau)$coefficients)}"""
R_CONQUER = """if (length(q) == 1) conquer::conquer(slopes, y, q)$coeff
               else conquer::conquer.process(slopes, y, q)$coeff"""


class Run(NamedTuple):
    seconds: float
    losses: np.ndarray


def check_losses(work: Workload, coefficients: np.ndarray) -> np.ndarray:
    losses = []
    for q, row in zip(work.levels, np.reshape(coefficients, (len(work.levels), -1)), strict=True):
        residuals = work.endog - work.exog @ row
        losses.append(residuals @ (q - (residuals < 0)))
    return np.array(losses)


def run_ours(work: Workload) -> Run:
    """Time the public array interface, which also copies and checks its input."""
    q = work.levels if len(work.levels) > 1 else work.levels[0]

    def fit() -> np.ndarray:
        return qt.QuantReg(work.endog, work.exog).fit(q).params

    fit()
    seconds, params = best_time(fit, 2 * BUDGET)
    return Run(seconds, check_losses(work, params.to_numpy().T))


def run_in_r(call: str, work: Workload, limit: float) -> Run | None:
    code = f"""
        set.seed(1)
        {"slopes <- x[, -1, drop = FALSE]" * ("slopes" in call)}
        loadNamespace("{"conquer" if "conquer" in call else "quantreg"}")
        seconds <- best_time(answer <- suppressWarnings({call}), {BUDGET})
        list(seconds = seconds, coefficients = as.vector(answer))
    """
    try:
        answer = run_r(code, limit + START_UP, x=work.exog, y=work.endog, q=work.levels)
        return Run(answer["seconds"], check_losses(work, np.array(answer["coefficients"], float)))
    except (RuntimeError, ValueError, subprocess.TimeoutExpired):
        return None


def run_in_python(fit: Callable[..., np.ndarray], work: Workload, limit: float) -> Run | None:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        warnings.simplefilter("ignore")
        exog = np.asfortranarray(work.exog)
        try:
            sender.send(best_time(lambda: [fit(exog, work.endog, q) for q in work.levels], BUDGET))
        except Exception:
            return

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        if not receiver.poll(limit + 2 * BUDGET):
            return None
        seconds, coefficients = receiver.recv()
        return Run(seconds, check_losses(work, np.array(coefficients)))
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def _python_peers() -> Iterator[tuple[str, Callable[..., np.ndarray]]]:
    import pinball
    import pyqreg

    def with_pinball(method: str, exog: np.ndarray, endog: np.ndarray, q: float) -> np.ndarray:
        return pinball.get_solver(method).solve(exog, endog, float(q)).coefficients

    for method in ("pfn", "fn", "br"):
        yield f"pinball-qr {method}", partial(with_pinball, method)
    rng = np.random.default_rng(0)
    yield "pyqreg2 preprocessed", lambda x, y, q: pyqreg.QuantReg(y, x).fit_preproc_ipm(q, rng)
    yield "pyqreg2", lambda x, y, q: pyqreg.QuantReg(y, x).fit_ipm(q)


def fastest_exact_peer(work: Workload, ours: Run) -> tuple[str, float]:
    """Return the fastest peer whose losses match ours; fail if any peer's loss is lower."""
    peers = {name: partial(run_in_python, fit) for name, fit in _python_peers()}
    peers |= {name: partial(run_in_r, call) for name, call in R_EXACT.items()}
    if np.count_nonzero(work.exog) < 0.3 * work.exog.size:
        peers["R sfn"] = partial(run_in_r, R_SPARSE)
    best = "no peer finished", 30.0
    for name, peer in peers.items():
        if (run := peer(work, best[1])) is None:
            continue
        excess = run.losses / ours.losses - 1
        assert not excess.min() < -1e-9, f"{name} found a lower loss, by {excess.min():.2g}"
        if excess.max() < 1e-7 and run.seconds < best[1]:
            best = name, run.seconds
    return best


def run_statsmodels(work: Workload, limit: float) -> Run | None:
    from statsmodels.regression.quantile_regression import QuantReg

    return run_in_python(lambda x, y, q: QuantReg(y, x).fit(q).params, work, limit)
