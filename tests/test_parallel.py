import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import qreg_toolkit as qt
from qreg_toolkit.distributions import Empirical, Mixture
from qreg_toolkit.parallel import parallel_map, single_threaded_blas


def fit_everything(_=None):
    """Return the coefficients of fits large enough to be shared among threads."""
    rng = np.random.default_rng(0)
    exog = np.c_[np.ones(120_000), rng.normal(size=(120_000, 7))]
    counts = rng.poisson(np.exp(3 + exog[:, 1] / 4))
    quantiles = qt.QuantReg(counts, exog).fit([0.2, 0.5, 0.9]).params
    return np.c_[quantiles, qt.GLM(counts, exog, "poisson").fit().params].tolist()


@pytest.fixture(scope="module")
def expected():
    return fit_everything()


@pytest.mark.parametrize("threads", ["1", "3"])
def test_the_number_of_threads_changes_nothing(monkeypatch, expected, threads):
    monkeypatch.setenv("QREG_NUM_THREADS", threads)
    assert fit_everything() == expected


def test_fits_from_several_threads_agree_and_leave_blas_as_it_was(expected):
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit_everything, range(3))) == [expected] * 3
    assert threadpool_info() == before


def test_blas_is_held_and_let_go_from_any_thread():
    def counts():
        return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}

    def held():
        with single_threaded_blas():
            return counts()

    before = counts()
    with ThreadPoolExecutor(1) as pool:
        assert [held(), pool.submit(held).result(), held()] == [{1}] * 3
    assert counts() == before


@pytest.mark.parametrize("model", [qt.quantreg, qt.glm, qt.mean_variance])
def test_a_wide_fit_does_not_depend_on_the_threads_of_blas(model):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 121))).add_prefix("x")

    def figures():
        result = model("x0 ~ .", data).fit()
        if model is qt.mean_variance:
            more = result.test_constant_variance().statistic
        else:
            more = result.predict_confidence(data[:999])
        return np.r_[result.params, result.bse, np.ravel(result.cov_params()), np.ravel(more)]

    with threadpool_limits(1):
        alone = figures()
    np.testing.assert_array_equal(figures(), alone)


def test_small_questions_that_take_long_sums_do_not_depend_on_the_threads_of_blas():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(900, 333))).add_prefix("x")
    fit, samples = qt.glm("x0 ~ .", data).fit(), rng.normal(size=(4, 20, 900))

    def figures(threads):
        with threadpool_limits(threads):
            scores = [Mixture(Empirical(values)).crps(0.1) for values in samples]
            return np.r_[np.ravel(scores), np.ravel(fit.predict_confidence(data[:6]))]

    np.testing.assert_array_equal(figures(7), figures(1))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_worker_processes_agree(expected, method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(fit_everything).get(timeout=120) == expected


def test_nested_work_stays_within_the_thread_count(monkeypatch):
    monkeypatch.setenv("QREG_NUM_THREADS", "2")
    used = parallel_map(lambda _: parallel_map(lambda _: threading.get_ident(), range(9)), range(9))
    assert all(len(set(inner)) == 1 for inner in used)
    assert len({inner[0] for inner in used}) <= 2


def test_an_interrupt_abandons_the_remaining_items():
    started = []

    def work(item):
        started.append(item)
        if item == 3:
            raise KeyboardInterrupt
        threading.Event().wait(0.002)

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(1000))
    assert len(started) < 500


INTERRUPTED_FITS = """
import signal, numpy as np, qreg_toolkit as qt
exog = np.random.default_rng(0).normal(size=(200_000, 6))
model = qt.QuantReg(exog[:, 0], exog[:, 1:])
model.fit([0.3, 0.7])
signal.signal(signal.SIGALRM, signal.default_int_handler)
for milliseconds in range(5, 25):
    try:
        signal.setitimer(signal.ITIMER_REAL, milliseconds / 1000)
        model.fit(np.arange(1, 1000) / 1000)
    except KeyboardInterrupt:
        print("stopped")
"""


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_ctrl_c_inside_compiled_code_is_a_keyboard_interrupt():
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_FITS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "stopped" in done.stdout
