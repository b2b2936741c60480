"""Check the exact solver against HiGHS on many degenerate and ill-conditioned problems."""

import argparse
import time

from qreg_toolkit.solvers.blocks import ArrayRows
from qreg_toolkit.solvers.quantile import QuantileSolver
from qreg_toolkit.solvers.whitening import whiten
from tests.support.hard_problems import excess_loss, random_problem

# From barely more rows than columns to sizes at which the solver works on a band.
SIZES = (3, 3, 8, 8, 20, 20, 20, 60, 60, 60, 200, 200, 200, 1000, 1000, 3000, 6000, 12_000)
# Rows and columns at which the solver keeps its inverse, and starts by interior-point steps.
WIDE = (100, 200, 400, 1000, 2500), (40, 85, 130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--wide", action="store_true", help="use 40 to 130 columns")
    arguments = parser.parse_args()
    shapes = WIDE if arguments.wide else (SIZES,)
    misses, banded, worst, slowest = 0, 0, 0.0, 0.0
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        description, exog, endog, weights, q = random_problem(seed, *shapes)
        began = time.process_time()
        try:
            solver = QuantileSolver(whiten(ArrayRows(exog, endog=endog, weights=weights)))
            # Every other problem is put on a band, however small it is.
            solver.is_small &= seed % 2 == 0
            coefficients = solver.solve([q]).coefficients[0]
        except Exception as error:
            misses += 1
            print(f"seed {seed} {description} q={q:g}: {error!r}", flush=True)
            continue
        if seed > arguments.first_seed + 100:  # The first calls load compiled code.
            slowest = max(slowest, time.process_time() - began)
        banded += not solver.is_small
        excess = excess_loss(exog, endog, weights, q, coefficients)
        worst = max(worst, excess)
        if not excess <= 1e-9:
            misses += 1
            print(f"seed {seed} {description} q={q:g}: excess loss {excess:.2g}", flush=True)
    print(
        f"{arguments.count} problems ({banded} on a band), {misses} misses; "
        f"largest relative excess loss {worst:.2g}; slowest fit {slowest:.2g} s"
    )


if __name__ == "__main__":
    main()
