from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("workers")),
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


@pytest.fixture(scope="package")
def table():
    """Rows sorted by y, with gaps, zero weights, and a category that only the largest y have."""
    rng, n = np.random.default_rng(0), 12_000
    x, z = rng.uniform(0.1, 2, n), rng.normal(size=n)
    g = rng.choice(["b", "c", "a"], n, p=[0.6, 0.38, 0.02])
    mean = np.exp(0.3 + 0.4 * x + 0.2 * (g == "c"))
    frame = pd.DataFrame(
        {
            "y": 20 + x + z + 30 * (g == "a") + (0.5 + x / 2) * rng.standard_t(8, n),
            "x": x,
            "z": np.where(rng.random(n) < 0.01, np.nan, z),
            "g": pd.array(g, dtype="string"),
            "k": rng.integers(0, 12, n),
            "w": rng.integers(0, 4, n),
            "firm": pd.array([f"f{j}" for j in rng.integers(0, 60, n)], dtype="string"),
            "count": rng.negative_binomial(3, 3 / (3 + mean)),
            "won": pd.array(np.where(rng.random(n) < x / 3, "yes", "no"), dtype="string"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    ).sort_values("y")
    frame.iloc[5000:5010, frame.columns.get_loc("x")] = np.nan
    frame.iloc[5010:5013, frame.columns.get_loc("w")] = 0
    return frame


@pytest.fixture(scope="package")
def parts(table):
    """`table` in partitions that are empty, all missing, all weightless or lack a category."""
    cuts = [0, 0, 5000, 5010, 5013, 11_000, len(table)]
    pieces = [delayed(table.iloc[start:stop]) for start, stop in pairwise(cuts)]
    assert "a" not in set(table["g"][:11_000])
    return dd.from_delayed(pieces, meta=table.iloc[:0])
