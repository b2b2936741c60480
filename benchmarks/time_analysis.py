"""Scores, summaries, plots, the report and the command, beside the glue that they replace."""

import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scoringrules as sr
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy import stats
from statsmodels.tools.sm_exceptions import IterationLimitWarning

import qreg_toolkit as qt
from qreg_toolkit.distributions import Gamma, Normal, Poisson

from .harness import Timing, best_time

ENGEL = Path(__file__).parent.parent / "data" / "engel.csv"
FORMULA = "y ~ x + z"
LEVELS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
BUDGET = 0.5
PEER_COMMAND = (
    "import sys, pandas, statsmodels.formula.api as smf; "
    "print(smf.quantreg(sys.argv[2], pandas.read_csv(sys.argv[1])).fit(0.5).params.iloc[-1])"
)


def simulate(n: int, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(1, 10, n), "z": rng.normal(size=n)})
    return data.assign(y=rng.gamma(5, np.exp(0.2 * data.x + 0.1 * data.z) / 5))


def race(
    work: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], rtol: float = 1e-6
) -> Timing:
    """Time two functions that must give the same numbers, or None if they only draw."""
    (seconds, answer), (peer_seconds, expected) = best_time(ours, BUDGET), best_time(theirs, BUDGET)
    if expected is not None:
        np.testing.assert_allclose(answer, expected, rtol=rtol)
    return Timing(work, seconds, peer, peer_seconds)


def time_compare(n: int) -> Timing:
    """Our side also finds every other score, for which it solves about 100 levels in each fold."""
    data = simulate(n)
    fits = [qt.glm(FORMULA, data).fit(), qt.quantreg(FORMULA, data).fit()]
    folds = qt.compare(fits).folds

    def theirs() -> Any:
        losses = np.empty((2, len(LEVELS), n))
        for train, test in folds:
            old, new = data.iloc[train], data.iloc[test]
            squares, model = smf.ols(FORMULA, old).fit(), smf.quantreg(FORMULA, old)
            mean = squares.predict(new)
            for j, q in enumerate(LEVELS):
                normal = stats.norm.ppf(q, mean, np.sqrt(squares.scale))
                lines = np.array([normal, model.fit(q).predict(new)])
                losses[:, j, test] = sr.quantile_score(new.y.to_numpy(), lines, q)
        return losses.mean(axis=(1, 2))

    work = f"compare least squares and quantile regression, 5 folds, {n:,} rows"
    peer = "statsmodels and scoringrules, pinball loss alone"
    return race(work, lambda: qt.compare(fits).table.pinball, peer, theirs, rtol=2e-3)


def time_crps(n: int) -> Iterator[Timing]:
    data = simulate(n)
    y, mean, counts = data.y.to_numpy(), data.x.to_numpy(), data.y.round().to_numpy()
    for name, law, outcomes, theirs in [
        ("normal", Normal(mean, 2), y, lambda: sr.crps_normal(y, mean, 2.0)),
        ("gamma", Gamma(mean, 0.2), y, lambda: sr.crps_gamma(y, 5.0, scale=mean / 5)),
        ("Poisson", Poisson(mean), counts, lambda: sr.crps_poisson(counts, mean)),
    ]:
        law[:10].crps(outcomes[:10])
        work = f"CRPS, {name}, {n:,} rows"
        yield race(work, lambda law=law, at=outcomes: law.crps(at), "scoringrules", theirs)


def time_conformal(n: int) -> Iterator[Timing]:
    """Our side checks that no calibration row was used in the fit; the second peer does too."""
    old, calibration, new = (simulate(n, seed) for seed in range(3))
    fit, squares = qt.glm(FORMULA, old).fit(), smf.ols(FORMULA, old).fit()

    def theirs() -> Any:
        errors = (calibration.y - squares.predict(calibration)).abs().to_numpy()
        reach = np.sort(errors)[-(-9 * (n + 1) // 10) - 1]
        return squares.predict(new).to_numpy()[:, None] + [-reach, reach]

    def checked() -> Any:
        assert not len(np.intersect1d(old.y, calibration.y))
        return theirs()

    def ours() -> Any:
        return qt.conformalize(fit, calibration).predict_interval(new)

    work = f"conformal band, {n:,} rows"
    yield race(work, ours, "statsmodels and NumPy", theirs)
    yield race(work, ours, "the same, checking for fitted rows", checked)


def time_summary(n: int) -> Timing:
    data = simulate(n)

    def summarised(fit: Any) -> Any:
        fit.summary().as_text()
        return fit.params

    return race(
        f"quantile regression and its summary, {n:,} rows",
        lambda: summarised(qt.quantreg(FORMULA, data).fit()),
        "statsmodels",
        lambda: summarised(smf.quantreg(FORMULA, data).fit()),
        rtol=1e-2,
    )


def rendered(draw: Callable[[Figure], Any]) -> Callable[[], None]:
    def render() -> None:
        figure = Figure(figsize=(8, 6), layout="constrained")
        draw(figure)
        figure.savefig(io.BytesIO(), format="png")

    return render


def time_plots(n: int) -> Iterator[Timing]:
    """The plain plots draw every point; ours draw at most 5,000."""
    data = simulate(n)
    fit = qt.glm("y ~ x", data).fit()
    line, sd = fit.params.to_numpy()[::-1], np.sqrt(fit.dispersion)

    def bands(figure: Figure) -> None:
        ax, grid = figure.subplots(), np.linspace(1, 10, 240)
        ax.scatter(data.x, data.y, s=4)
        ax.fill_between(grid, *stats.norm.interval(0.9, np.polyval(line, grid), sd), label="Band")
        ax.plot(grid, np.polyval(line, grid), label="Median")
        ax.legend(loc="upper left")

    def diagnostics(figure: Figure) -> None:
        z, levels = (data.y - np.polyval(line, data.x)) / sd, (np.arange(n) + 0.5) / n
        pit, worm, calibration, along = figure.subplots(2, 2).flat
        pit.hist(stats.norm.cdf(z), 20)
        worm.plot(stats.norm.ppf(levels), np.sort(z) - stats.norm.ppf(levels), ".")
        calibration.plot(stats.norm.cdf(np.sort(z)), levels)
        along.scatter(data.x, z, s=4)

    for name, side, ours, theirs in [
        ("bands", 1, lambda figure: fit.plot_bands(ax=figure.subplots()), bands),
        ("diagnostics", 2, lambda figure: fit.plot_diagnostics(figure=figure), diagnostics),
    ]:
        work = f"plot {name}, {n:,} rows"
        yield race(work, rendered(ours), "plain matplotlib", rendered(theirs))
        if n <= 5000:
            empty = rendered(lambda figure, side=side: figure.subplots(side, side))
            yield race(work, rendered(ours), "empty axes, the floor", empty)


def python(*arguments: Any) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def time_commands(file: Path, formula: str, size: str, limit: int) -> Iterator[Timing]:
    """Time whole processes, with the start of Python and the reading of the file."""

    def ours() -> float:
        output = python("-m", "qreg_toolkit", "fit", file, formula, "--format", "csv")
        return pd.read_csv(io.StringIO(output)).estimate.iloc[-1]

    def theirs() -> float:
        return float(python("-c", PEER_COMMAND, file, formula))

    yield race(f"qreg fit, {size}", ours, "a pandas and statsmodels script", theirs, rtol=1e-3)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        python("-m", "qreg_toolkit", "report", file, formula, "-o", Path(folder, "report.html"))
        seconds = time.perf_counter() - began
    yield Timing(f"qreg report, {size}", seconds, "its time limit", limit, target=1)


def measure() -> Iterator[Timing]:
    warnings.filterwarnings("ignore", category=IterationLimitWarning)
    # Fills numba's cache, which a user does once.
    qt.report(FORMULA, simulate(300))
    yield time_compare(250)
    yield time_compare(20_000)
    for n in (1_000, 1_000_000):
        yield from time_crps(n)
        yield from time_conformal(n)
        yield from time_plots(n)
    yield time_summary(250)
    yield time_summary(100_000)
    yield from time_commands(ENGEL, "foodexp ~ income", "Engel", 10)
    with tempfile.TemporaryDirectory() as folder:
        simulate(1_000_000).to_csv(file := Path(folder, "large.csv"), index=False)
        yield from time_commands(file, FORMULA, "1,000,000 rows", 60)
