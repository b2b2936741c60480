"""The bootstrap's draws, and how it behaves while it runs."""

import io
import itertools
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import qreg_toolkit as qt
from qreg_toolkit.inference.quantile import bootstrap
from qreg_toolkit.solvers.quantile import QuantileSolver


@pytest.fixture
def model(engel):
    return qt.quantreg("foodexp ~ income", engel)


def test_a_pairs_draw_is_the_exact_fit_to_resampled_rows(model, engel):
    draws = model.fit(0.3, cov_type="boot", n_boot=5, rng=7).boot_params
    for number, draw in draws.iterrows():
        rng = bootstrap.stream(7, number)
        rng.standard_exponential(235)
        refit = qt.quantreg("foodexp ~ income", engel.iloc[rng.integers(235, size=235)]).fit(0.3)
        np.testing.assert_allclose(draw, refit.params)


def test_the_seed_fixes_the_draws_when_the_model_is_fitted(model):
    def errors(**seed):
        return model.fit(cov_type="boot", n_boot=20, **seed).bse.tolist()

    assert errors() == errors() != errors(rng=1)
    generator = np.random.default_rng(5)
    early = model.fit(cov_type="boot", n_boot=20, rng=generator)
    generator.random(10)
    assert early.bse.tolist() == errors(rng=np.random.default_rng(5))


def test_draws_are_unrelated_to_data_simulated_from_the_same_seed():
    rng = np.random.default_rng(0)
    x, y = rng.random(4000), rng.normal(size=4000)
    fit = qt.quantreg("y ~ x", {"x": x, "y": y}).fit(cov_type="boot", boot_method="wild", n_boot=20)
    assert fit.bse["x"] < 2 * np.sqrt(12 * np.pi / 2 / 4000)


def test_errors_and_percentile_intervals_come_from_the_draws(model):
    fit = model.fit([0.2, 0.7], cov_type="boot", n_boot=50)
    np.testing.assert_allclose(fit.cov_params(), fit.boot_params.cov())
    limits = fit.boot_params.quantile([0.05, 0.95]).T
    np.testing.assert_allclose(fit.conf_int(0.1, method="percentile"), limits)
    with pytest.raises(qt.InputError, match="no bootstrap draws"):
        model.fit().conf_int(method="percentile")


@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_draw_that_loses_a_rare_category_does_not_spoil_the_rest(size):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=300), "rare": 1.0 * (np.arange(300) < size)})
    data["y"] = data.x + 1000 * data.rare + rng.normal(size=300)
    fit = qt.quantreg("y ~ x + rare", data).fit(cov_type="boot", n_boot=200)
    assert fit.boot_params["rare"].between(994, 1006).all()
    assert 0.1 < fit.bse["rare"] < 2
    assert fit.bse["x"] == pytest.approx(np.sqrt(np.pi / 2 / 300), rel=0.35)


@pytest.mark.parametrize(
    ("terminal", "patience", "shown"), [(True, 0, True), (True, 600, False), (False, 0, False)]
)
def test_the_bar_needs_a_terminal_and_a_long_run(model, monkeypatch, terminal, patience, shown):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr("sys.stderr", stream := Stream())
    monkeypatch.setattr(bootstrap, "_PATIENCE_SECONDS", patience)
    model.fit(cov_type="boot", n_boot=10).tidy()
    assert ("Bootstrap" in stream.getvalue()) == shown


def test_ctrl_c_stops_the_draws_and_leaves_the_result_usable(model, monkeypatch):
    monkeypatch.setenv("QREG_NUM_THREADS", "2")
    fit = model.fit(cov_type="boot", n_boot=2000)
    solve, calls, interrupted_at = QuantileSolver.solve, itertools.count(), []

    def interrupting(*args, **kwargs):
        count = next(calls)
        if (
            count > 10
            and threading.current_thread() is threading.main_thread()
            and not interrupted_at
        ):
            interrupted_at.append(count)
            signal.default_int_handler(signal.SIGINT, None)
        return solve(*args, **kwargs)

    monkeypatch.setattr(QuantileSolver, "solve", interrupting)
    with pytest.raises(KeyboardInterrupt):
        fit.tidy()
    assert next(calls) < interrupted_at[0] + 200
    assert fit.bse.tolist() == model.fit(cov_type="boot", n_boot=2000).bse.tolist()
