"""Fits to Parquet files that are larger than the workers' memory, and to a small Dask frame.

``QREG_DASK_ROWS`` sets the number of rows. The files take 80 bytes a row in the temporary folder.
"""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import qreg_toolkit as qt
from qreg_toolkit.design.dask.partitions import Partitions

from .harness import Timing, best_time

ROWS = int(os.environ.get("QREG_DASK_ROWS", 50_000_000))
ROWS_PER_FILE = 250_000
SMALL_ROWS = 100_000
LEVEL = 0.9
PREDICTORS = [f"x{j}" for j in range(1, 10)]
FORMULA = "y ~ " + " + ".join(PREDICTORS)


def simulate(n_rows: int, seed: int) -> pd.DataFrame:
    """Draw y = 1 + Σx + (1 + x₁)·t₃, with x₁ uniform on (0, 2) and the others standard normal."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((len(PREDICTORS), n_rows))
    x[0] = rng.uniform(0, 2, n_rows)
    y = 1 + x.sum(axis=0) + (1 + x[0]) * rng.standard_t(3, n_rows)
    return pd.DataFrame({"y": y, **dict(zip(PREDICTORS, x, strict=True))})


def write_file(number: int, folder: str) -> None:
    # Random doubles do not compress.
    path = Path(folder, f"{number:05}.parquet")
    simulate(ROWS_PER_FILE, number).to_parquet(path, compression=None, use_dictionary=False)


def check_optimal(data: Any, params: Any) -> None:
    """Check the linear program's optimality conditions, with none of the package's code."""

    def sums(frame: pd.DataFrame) -> pd.Series:
        x = np.c_[np.ones(len(frame)), frame[PREDICTORS]]
        residuals = frame["y"].to_numpy() - x @ params
        on = np.abs(residuals) < 1e-12
        return pd.Series([(((residuals < 0) - LEVEL) * ~on @ x, x[on])])

    gradients, bases = zip(*data.map_partitions(sums, meta=(None, object)).compute(), strict=True)
    duals = np.linalg.solve(np.vstack(bases).T, sum(gradients))
    assert (np.abs(duals - LEVEL + 0.5) <= 0.5 + 1e-6).all(), duals


@dataclass
class Usage:
    """Passes in units of the whole data, and the largest resident bytes of one process."""

    seconds: float = 0
    passes: float = 0
    client: int = 0
    worker: int = 0


def peak_bytes() -> int:
    """Return the most memory that this process has held, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


@contextmanager
def watching(
    client: Client, before_pass: Callable[[float], None] = lambda _: None
) -> Iterator[Usage]:
    usage, done, process, run = Usage(), threading.Event(), psutil.Process(), Partitions.map

    def counted(partitions: Partitions, function: Any, own: Any, *args: Any) -> Any:
        before_pass(usage.passes)
        usage.passes += len(own) / len(partitions)
        return run(partitions, function, own, *args)

    def sample() -> None:
        while not done.wait(0.02):
            usage.client = max(usage.client, process.memory_info().rss)

    sampler, began = threading.Thread(target=sample), time.perf_counter()
    sampler.start()
    try:
        with mock.patch.object(Partitions, "map", counted):
            yield usage
    finally:
        usage.seconds = time.perf_counter() - began
        done.set()
        sampler.join()
    usage.worker = max(client.run(peak_bytes).values())


def small(client: Client) -> Iterator[Timing]:
    frame = simulate(SMALL_ROWS, 0)
    data = client.persist(dd.from_pandas(frame, npartitions=4))
    for name, specify in (("quantreg", qt.quantreg), ("glm", qt.glm)):

        def fit(source: Any, specify: Any = specify) -> Any:
            return specify(FORMULA, source).fit().params

        np.testing.assert_allclose(fit(data), fit(frame), rtol=1e-10)
        ours, in_memory = best_time(lambda: fit(data))[0], best_time(lambda: fit(frame), 0.5)[0]
        yield Timing(f"{name}, {SMALL_ROWS:,} × 10 in 4 partitions", ours, "in memory", in_memory)


def large(client: Client, folder: str) -> Iterator[Timing | str]:
    n_files = ROWS // ROWS_PER_FILE
    client.gather(client.map(write_file, range(n_files), folder=folder))
    data = dd.read_parquet(folder)
    read_seconds = best_time(lambda: data.sum().compute(), 0.1)[0]
    resting = psutil.Process().memory_info().rss

    workers = set(client.run(os.getpid).values())
    killing = threading.Timer(read_seconds / 3, psutil.Process(min(workers)).kill)
    with watching(client, lambda passes: killing.start() if passes == 3 else None) as quantile:
        fit = qt.quantreg(FORMULA, data).fit(LEVEL)
    killing.join()
    assert min(workers) not in client.run(os.getpid).values()
    check_optimal(data, fit.params.to_numpy())
    with watching(client) as covariance:
        assert fit.bse.notna().all()
    with watching(client) as mean:
        errors = qt.glm(FORMULA, data).fit().bse
    assert errors.notna().all()

    size = f"{n_files * ROWS_PER_FILE:,} × 10"
    runs = {
        "quantreg, losing a worker": quantile,
        "its standard errors": covariance,
        "glm with standard errors": mean,
    }
    for name, usage in runs.items():
        yield Timing(f"{name}, {size}", usage.seconds, "Dask's sum(), one pass", read_seconds)
    stored = sum(path.stat().st_size for path in Path(folder).iterdir())
    yield (
        f"The data are {stored / 1e9:.2g} GB in {n_files} Parquet files, and each of 2 workers is "
        "capped at 1 GB, with Dask's MALLOC_TRIM_THRESHOLD_ unset. "
        "One worker was killed during the quantile fit's fourth pass, and the "
        "answer met the optimality conditions in a separate check. The client's process holds the "
        f"scheduler too, and took {resting / 1e6:,.0f} MB before the fits."
    )
    lines = ["| Work | Passes | Client's peak (MB) | A worker's peak (MB) |", "|---|--:|--:|--:|"]
    lines += [
        f"| {name} | {usage.passes:.1f} | {usage.client / 1e6:,.0f} | {usage.worker / 1e6:,.0f} |"
        for name, usage in runs.items()
    ]
    yield "\n".join(lines)


def measure() -> Iterator[Timing | str]:
    with (
        tempfile.TemporaryDirectory() as folder,
        # Dask's default has glibc hand every array's memory back at once, and fault it in again.
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield from small(client)
        yield from large(client, folder)
