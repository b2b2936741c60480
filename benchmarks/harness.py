"""Timing of our code beside a peer, in one run."""

import json
import os
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# R code can call best_time(expression) and read each array by its name.
_R_PRELUDE = """
best_time <- function(expression, budget = 1.5) {
  call <- substitute(expression); caller <- parent.frame(); times <- c()
  while (length(times) < 200 && sum(times) < budget) {
    began <- Sys.time(); eval(call, caller)
    times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
  }
  min(times)
}
"""


@dataclass(frozen=True)
class Timing:
    """One row of the benchmark table. `target` is the ratio that we aim for, if there is one."""

    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def best_time(function: Callable[[], Any], budget: float = 1.5) -> tuple[float, Any]:
    """Return the best time of as many calls as fit in `budget` seconds, and the last answer.

    Call `function` once beforehand if its first call may compile for longer than the budget.
    """
    times: list[float] = []
    while len(times) < 200 and sum(times) < budget:
        began = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - began)
    return min(times), answer


def peak_bytes(function: Callable[[], Any]) -> int:
    """Return the most memory that one call has allocated at a time."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run_r(code: str, timeout: float = 600, **arrays: Any) -> Any:
    """Run R code on numeric arrays and return the value of its last expression, through JSON.

    The ``RSCRIPT`` environment variable names the interpreter if it is not on the path.
    """
    with tempfile.TemporaryDirectory() as folder:
        lines = [_R_PRELUDE]
        for name, values in arrays.items():
            array = np.asarray(values, dtype=np.float64)
            array.T.tofile(Path(folder, name))
            read = f'readBin("{name}", "double", {array.size})'
            lines.append(f"{name} <- " + (f"matrix({read}, {len(array)})", read)[array.ndim < 2])
        lines.append(f"answer <- local({{\n{code}\n}})")
        lines.append('jsonlite::write_json(answer, "answer.json", auto_unbox = TRUE, digits = NA)')
        Path(folder, "script.R").write_text("\n".join(lines))
        command = [os.environ.get("RSCRIPT", "Rscript"), "script.R"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=timeout)
        if done.returncode:
            raise RuntimeError(f"R failed:\n{done.stderr}")
        return json.loads(Path(folder, "answer.json").read_text())
