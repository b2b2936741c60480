"""Importing the package, and the first fit after installing it, each in a new process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .harness import Timing, best_time

ENGEL = Path(__file__).parent.parent / "data" / "engel.csv"
STATSMODELS = "import statsmodels.formula.api as package"
OURS = "import qreg_toolkit as package"
FIT = (
    f"; import pandas; package.quantreg('foodexp ~ income', pandas.read_csv(r'{ENGEL}')).fit().bse"
)


def process_seconds(code: str, budget: float = 3, **environment: str) -> float:
    command = [sys.executable, "-c", code]
    return best_time(
        lambda: subprocess.run(command, check=True, env=os.environ | environment), budget
    )[0]


def measure() -> Iterator[Timing | str]:
    peer = "statsmodels.formula.api", process_seconds(STATSMODELS)
    yield Timing("import", process_seconds(OURS), *peer, target=1)
    yield Timing(
        "import, and load quantreg", process_seconds(f"{OURS}; package.quantreg"), *peer, 1
    )
    with tempfile.TemporaryDirectory() as cache:
        first = process_seconds(OURS + FIT, 1e-9, NUMBA_CACHE_DIR=cache)
        later = process_seconds(OURS + FIT, NUMBA_CACHE_DIR=cache)
    yield Timing(
        "a script that fits Engel", later, "statsmodels", process_seconds(STATSMODELS + FIT)
    )
    yield f"The first such script after installing compiles for {first - later:.1f} s more."
