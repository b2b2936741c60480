"""Where Y depends on X: the map of log[p(y | x) / p(y)]."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arguments import (
    Seed,
    as_generator,
    check_choice,
    check_count,
    check_positive,
    check_probability,
)
from ..design.variables import Variable, read_pair
from ..display.dependence import Side, plot_dependence
from ..display.printing import Summarised
from ..errors import InputError
from ..inference.independence import TEST_CELLS, independence_pvalue, significant_places
from ..parallel import parallel_map, single_threaded_blas
from ..solvers.dependence.binning import (
    Cells,
    category_cells,
    cross_tabulate,
    number_cells,
    rank_cells,
)
from ..solvers.dependence.density_ratio import SmoothedTable, choose_bandwidths, marginal_density

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAST_ROWS, MOST_LEVELS, MOST_CELLS, MOST_PERMUTATIONS = 10, 500, 1024, 1_000_000


def dependence_map(
    formula: str,
    data: Any,
    *,
    method: str = "ratio",
    scale: str | tuple[str, str] = "auto",
    bandwidth: float | tuple[float, float] | None = None,
    grid: int = 128,
    n_permutations: int = 999,
    alpha: float = 0.05,
    missing: str = "drop",
    rng: Seed = 0,
) -> DependenceMap:
    """Estimate log[p(y | x) / p(y)], which is 0 everywhere under independence.

    Parameters
    ----------
    formula : str
        ``"y ~ x"``. Either side may be a number, a count, a date or a category.
    data : frame
    method : {"ratio", "weighted"}
        The joint density over the product of the marginals, or the density of the rows when each
        is weighted by 1 / (p(x) p(y)).
    scale : {"auto", "linear", "rank"}, or a pair for (x, y)
        "auto" takes ranks if either range is twice that of a normal sample with its quartiles.
    bandwidth : float, or a pair for (x, y), optional
        The Gaussian kernel's standard deviation: in the variable's units, or as a share of the
        rows on a rank scale. By default it is cross-validated.
    grid : int
        The number of cells along a continuous variable.
    n_permutations : int
        The number of shuffles behind the p-value.
    alpha : float
        The chance that any region is outlined when X and Y are independent.
    missing : {"drop", "raise"}
    rng : int or Generator
        The source of the shuffles.

    Returns
    -------
    DependenceMap
    """
    check_choice(method, "method", ("ratio", "weighted"))
    scales = [check_choice(s, "scale", ("auto", "linear", "rank")) for s in _pair(scale, "scale")]
    check_count(grid, "grid", least=4, most=MOST_CELLS)
    check_count(n_permutations, "n_permutations", most=MOST_PERMUTATIONS)
    if (alpha := check_probability(alpha, "alpha")) * (n_permutations + 1) < 1 - 1e-9:
        raise InputError(
            f"{n_permutations} permutations cannot give a p-value as low as {alpha:g}."
        )
    seeds = as_generator(rng).integers(2**63, size=2).tolist()
    x, y, n_dropped = read_pair(formula, data, missing)
    if len(x.values) < LEAST_ROWS:
        raise InputError(f"A map needs at least {LEAST_ROWS} complete rows, not {len(x.values)}.")
    axes = parallel_map(lambda pair: _Axis(*pair, grid), zip((x, y), scales, strict=True))
    if scales == ["auto", "auto"] and {axis.cells.kind for axis in axes} == {"rank", "linear"}:
        axes = parallel_map(lambda variable: _Axis(variable, "rank", grid), (x, y))
    with single_threaded_blas():
        return DependenceMap(
            axes[0], axes[1], method, bandwidth, n_permutations, alpha, seeds, n_dropped
        )


class _Axis:
    """A variable's own copy, its cells for the map, and coarser ones for the test."""

    def __init__(self, variable: Variable, scale: str, grid: int) -> None:
        name, self.values, labels = variable.name, variable.values.copy(), variable.levels
        if len(labels) > MOST_LEVELS:
            raise InputError(f"{name} has {len(labels):,} levels; a map can show {MOST_LEVELS}.")
        ordered = np.sort(self.values)
        if ordered[0] == ordered[-1]:
            raise InputError(f"{name} has only one value, so nothing can depend on it.")
        self.cells = category_cells(len(labels)) if labels else number_cells(ordered, grid, scale)
        self.test_cells = self.cells if labels else rank_cells(ordered, TEST_CELLS)
        self.labels = pd.Index(labels or self.cells.values, name=name, tupleize_cols=False)
        if variable.kind == "datetime":
            self.labels = pd.to_datetime(self.labels, unit="D").round("ms")


class DependenceMap(Summarised):
    """A map of log[p(y | x) / p(y)], with a test of independence that runs on first use.

    Attributes
    ----------
    log_ratio : DataFrame
        y grid × x grid, labelled in the variables' own units. NaN where the data cannot tell.
    mutual_information : float
        The mean log ratio over the rows, in nats.
    bandwidth : tuple of float
        For (x, y); 0 for a category.
    scale : tuple of str
        How x and y were treated: "linear", "rank", "discrete" or "category".
    nobs, n_dropped : int
    """

    def __init__(
        self,
        x: _Axis,
        y: _Axis,
        method: str,
        bandwidth: Any,
        n_permutations: int,
        alpha: float,
        seeds: list[int],
        n_dropped: int,
    ) -> None:
        self._x, self._y, self._seeds = x, y, seeds
        self.method, self.n_permutations, self.alpha = method, n_permutations, alpha
        self.nobs, self.n_dropped = len(x.values), n_dropped
        self.scale = x.cells.kind, y.cells.kind
        counts = cross_tabulate(x.values, y.values, x.cells, y.cells)
        if bandwidth is None:
            self.bandwidth = choose_bandwidths(counts, x.cells, y.cells)
        else:
            across, down = _pair(bandwidth, "bandwidth")
            self.bandwidth = _check_bandwidth(across, x.cells), _check_bandwidth(down, y.cells)
        kernels = x.cells.kernel(self.bandwidth[0]), y.cells.kernel(self.bandwidth[1])
        self._table = table = SmoothedTable(counts, *kernels)
        ratio = table.plain_ratio() if method == "ratio" else table.weighted_ratio(x.cells, y.cells)
        self._log_ratio = table.masked_log(ratio)
        self.log_ratio = pd.DataFrame(self._log_ratio, y.labels, x.labels, copy=True)
        self.mutual_information = table.mutual_information()

    @cached_property
    def pvalue(self) -> float:
        """The permutation p-value of independence. It does not depend on how the map is drawn."""
        x, y, rng = self._x, self._y, as_generator(self._seeds[0])
        counts = cross_tabulate(x.values, y.values, x.test_cells, y.test_cells)
        with single_threaded_blas():
            return independence_pvalue(counts, x.test_cells, y.test_cells, self.n_permutations, rng)

    @cached_property
    def significant(self) -> pd.DataFrame:
        """Where the log ratio differs from 0, allowing for every place having been looked at."""
        found = np.isfinite(self._log_ratio) & (self.pvalue <= self.alpha)
        if found.any():
            rng = as_generator(self._seeds[1])
            with single_threaded_blas():
                found &= significant_places(self._table, self.alpha, rng)
        return pd.DataFrame(found, self._y.labels, self._x.labels)

    @property
    def marginal_x(self) -> pd.Series:
        """The density of x on the plotted scale, or its shares if it is discrete or a category."""
        return self._marginal(self._x, self._table.x_kernel, self._table.counts.sum(axis=0))

    @property
    def marginal_y(self) -> pd.Series:
        """The same for y."""
        return self._marginal(self._y, self._table.y_kernel, self._table.counts.sum(axis=1))

    def _marginal(self, axis: _Axis, kernel: Any, counts: Any) -> pd.Series:
        return pd.Series(marginal_density(axis.cells, kernel, counts), axis.labels)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the map: red where knowing x makes y less likely, blue where more, grey if unknown.

        The marginals stand at its sides, and significant regions are outlined.

        Returns
        -------
        matplotlib.axes.Axes
            Those of the map itself.
        """
        x = Side(self._x.cells, self.marginal_x)
        y = Side(self._y.cells, self.marginal_y)
        title = f"Mutual information {self.mutual_information:.3f} nats, {self._verdict()}"
        return plot_dependence(self._log_ratio, self.significant.to_numpy(), x, y, title, ax)

    def summary(self) -> Any:
        """Describe the map and its test, as text, HTML or LaTeX."""
        from ..display.summary import make_summary

        facts = [
            ("Variables (x, y)", [self._x.labels.name, self._y.labels.name]),
            ("Rows used", self.nobs),
            ("Rows dropped", self.n_dropped),
            ("Estimator", self.method),
            ("Scales (x, y)", list(self.scale)),
            ("Bandwidths (x, y)", list(self.bandwidth)),
            ("Mutual information", self.mutual_information),
            ("Permutations", self.n_permutations),
            ("Test of independence", self._verdict()),
        ]
        return make_summary("Dependence map", facts)

    def _verdict(self) -> str:
        least = self.pvalue * (self.n_permutations + 1) < 1.5
        return f"p {'≤' if least else '='} {self.pvalue:.3g}"

    def __repr__(self) -> str:
        return (
            f"<Dependence map: {self._y.labels.name} ~ {self._x.labels.name}, {self.nobs:,} rows, "
            f"mutual information {self.mutual_information:.3f}>"
        )


def _pair(value: Any, name: str) -> list[Any]:
    pair = list(value) if isinstance(value, tuple | list | np.ndarray) else [value, value]
    if len(pair) != 2:
        raise InputError(f"{name} must be one value, or a pair for (x, y), not {value!r}.")
    return pair


def _check_bandwidth(value: Any, cells: Cells) -> float:
    return 0.0 if cells.kind == "category" else check_positive(value, "bandwidth")
