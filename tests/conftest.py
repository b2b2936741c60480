import json
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dataset():
    """Return a function that reads a data set from data/ by name."""
    return lambda name: pd.read_csv(ROOT / "data" / f"{name}.csv")


@pytest.fixture(scope="session")
def r_fixture():
    """Return a function that reads the values written by tests/fixtures/<name>.R."""
    return lambda name: json.loads((ROOT / "tests" / "fixtures" / f"{name}.json").read_text())


@pytest.fixture
def engel(dataset):
    return dataset("engel")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
