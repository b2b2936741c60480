"""Exact fits to many rows, of which only a thin band near the fit reaches the simplex.

Each pass over the rows returns the gradient and the band. While Newton's step, with the Hessian
of the band, would leave the band, it is taken. Then the simplex solves the band exactly, with all
other rows kept on their sides as one linear term (Portnoy and Koenker 1997). If its answer is too
close for any other row to have crossed, that answer is optimal for all rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ...arguments import Floats, Integers
from ..blocks import Block, RowSource, pick_rows, response_moments, total
from ..gram import is_sparse, weighted_gram
from ..smooth.curves import Extended
from ..whitening import Whitened
from .dense import DenseProblem, lowest_fit, uncertified
from .interior import is_wide
from .kernels import scan_rows
from .metric import Metric, count_crossed
from .polish import interpolate

# Newton's method is given up after this many passes without halving its distance from the band.
_PATIENCE = 4
# A failed step of this many band widths shows that the start was bad, not just the step.
_FAR = 20
# Beyond this many columns, it pays to keep the zeros of a sparse design.
SPARSE_WIDTH = 50


@dataclass(slots=True)
class Scan:
    """What one pass found at `point`: sums over all rows, and the rows within `width` × reach."""

    point: Floats
    width: float
    loss: float
    gradient: Floats
    columns: Floats
    residuals: Floats
    weights: Floats
    reach: Floats
    ids: Floats


def band_size(n_rows: int, n_columns: int) -> int:
    """Return the number of rows on which the simplex costs about as much as a pass over all."""
    return int(8 * n_columns + min(n_rows / (6 * n_columns), 4 * (n_rows * n_columns) ** 0.5)) + 20


class BandSolver:
    """Solves one level at a time on a source that `with_reach` prepared."""

    def __init__(
        self,
        whitened: Whitened,
        source: RowSource,
        metric: Metric,
        flat: float,
        tilt: Floats | None,
    ) -> None:
        self.whitened, self.source, self.flat = whitened, source, flat
        self.metric, self.tilt = metric, np.zeros(source.n_columns) if tilt is None else tilt
        self.is_penalised = isinstance(source, Extended)
        self.size = band_size(source.n_rows, source.n_columns)
        # Enough rows that about 40 of them fall in a band, to tell its width before each pass.
        share = min(40 / self.size, 0.2)
        pilot = np.concatenate(source.map(_pilot_rows, share), axis=1)
        self.pilot_exog, self.pilot_endog, self.pilot_reach = pilot[:-2].T, pilot[-2], pilot[-1]
        self.sparse = source.n_columns > SPARSE_WIDTH and is_sparse(self.pilot_exog)
        self.is_wide = is_wide(self.pilot_exog) and not self.tilt.any()

    def on(self, source: RowSource) -> BandSolver:
        """Return a solver for the same design with another response or reach."""
        return BandSolver(self.whitened, source, self.metric, self.flat, self.tilt)

    def least_squares(self) -> Floats:
        """Return a least-squares fit, with wild responses pulled in so that it is a fair start."""
        ordered = np.sort(self.pilot_endog)
        low, high = ordered[len(ordered) // 50], ordered[-1 - len(ordered) // 50]
        margin = 2 * (high - low)
        moments = total(self.source, response_moments, low - margin, high + margin)
        transform = self.whitened.transform
        return transform @ (moments @ transform) / self.whitened.total_weight

    def shifted(self, point: Floats, q: float) -> Floats:
        """Return `point` with its intercept, if it has one, moved to put a share `q` below it."""
        first = self.pilot_exog[:, 0]
        if first[0] == 0 or (first != first[0]).any():
            return point
        residuals = self.pilot_endog - self.pilot_exog @ point
        rank = int(q * len(residuals))
        point = point.copy()
        point[0] += np.partition(residuals, rank)[rank] / first[0]
        return point

    def finish(
        self, q: float, scan: Scan, step: Floats | None, basis: Any = None
    ) -> tuple[Floats, Integers]:
        """Solve ever wider bands until one's answer is certified; return it and its rows' ids.

        The simplex starts a `step` from the scan's point, or from the rows whose ids are `basis`.
        """
        size = self.size
        if scan.width < 0:
            scan = self.scan(scan.point, q, size)
        while True:
            found = self._solve_band(scan, q, step, basis)
            everything = len(scan.ids) == self.source.n_rows
            if found is None and everything:
                raise uncertified(q)
            step = basis = None
            if found is not None:
                point, ids = found
                if self._swamped(scan.point, point):
                    scan, basis = self.scan(self.through(ids.astype(np.int64)), q, size), ids
                    size = int(1.3 * size)
                    continue
                if everything or self._none_crossed(scan, point):
                    return point, ids.astype(np.int64)
                size = int(1.3 * size)
                moved = self.scan(point, q, size)
                if not _worse(moved, scan):
                    scan, basis = moved, ids
                    continue
            size = 2 * max(size, len(scan.ids))
            scan = self.scan(scan.point, q, size)

    def through(self, ids: Integers) -> Floats:
        """Return the point whose fit passes through these rows."""
        return interpolate(*total(self.source, pick_rows, ids[None]))[0]

    def _swamped(self, centre: Floats, point: Floats) -> bool:
        """Tell whether residuals from `centre` lost digits that matter at `point`."""
        excess = self.metric.length(centre) / 16 - self.metric.length(point)
        if excess <= 0:
            return False
        sizes = np.abs(self.pilot_endog[self.pilot_endog != 0])
        return len(sizes) == 0 or excess > np.median(sizes)

    def _none_crossed(self, scan: Scan, point: Floats) -> bool:
        """Certify that every row outside the band is on the same side of both fits."""
        width = 0.999 * scan.width
        if self.metric.length(point - scan.point) < width:
            return True
        return not total(self.source, count_crossed, "endog", scan.point, point, width)

    def approach(
        self, q: float, start: Floats, persist: bool = False
    ) -> tuple[Scan, Floats | None]:
        """Take Newton steps, damped by a ridge, until the next would stay well inside the band.

        Returns the last pass and that next step, which is None if the steps stalled. With
        `persist` they are given longer, because no other start is left to try.
        """
        gram, p = self.whitened.gram, self.source.n_columns
        # A ridge worth a few rows keeps steps finite in directions that the band has missed.
        ridge = self.whitened.total_weight / self.source.n_rows * p**0.5
        least = ridge / 16 if persist else ridge
        # A row's reach is about √p times the distance by which a step of length 1 moves its fit.
        inside = max(0.7, p**0.5 / 5)
        scan, hessian = self.scan(start, q, self.size, skip_heap=True), None
        closest, wasted = np.inf, 0
        # A band of all rows, or of tied rows alone, shows no curvature.
        while self._rounding(scan.point) < scan.width < np.inf:
            if hessian is None:
                band = Block(scan.columns, {}, 0, len(scan.ids))
                hessian = weighted_gram(band, scan.weights / scan.reach)
            _, step, failed = lapack.dposv(hessian + ridge * gram, -2 * scan.width * scan.gradient)
            distance = self.metric.length(step) / scan.width
            if distance <= inside and not failed:
                return scan, step
            closest, wasted = (distance, 0) if distance < closest / 2 else (closest, wasted + 1)
            if failed or wasted >= _PATIENCE * (1 + persist):
                break
            trial = self.scan(scan.point + step, q, self.size, skip_heap=True)
            if not _worse(trial, scan):
                scan, hessian, ridge = trial, None, max(least, ridge / 4)
            elif distance > _FAR * inside and not persist:
                break
            else:
                curvature = ridge + step @ hessian @ step / (step @ gram @ step)
                ridge += curvature * (1 / _useful_share(scan, trial, step) - 1)
        return scan, None

    def _rounding(self, point: Floats) -> float:
        return 1e-13 * self.metric.length(point) + 1e-290

    def is_in_heap(self, point: Floats) -> bool:
        """Tell whether the rows on a fit would fill a band."""
        return self.width(point, self.size) <= self._rounding(point)

    def width(self, point: Floats, size: int, skip_heap: bool = False) -> float:
        """Return the width of a band of about `size` rows.

        With `skip_heap` it is negative, and so the band empty, if tied rows would swell it.
        """
        closeness = np.abs(self.pilot_endog - self.pilot_exog @ point) / self.pilot_reach
        rank = size * len(closeness) // self.source.n_rows
        if rank >= len(closeness):
            return np.inf
        closeness.partition(rank)
        width = max(float(closeness[rank]), self._rounding(point))
        return -1.0 if skip_heap and np.count_nonzero(closeness <= width) > 4 * rank + 4 else width

    def scan(self, point: Floats, q: float, size: int, skip_heap: bool = False) -> Scan:
        """Make one pass, with a band of about `size` rows; see `width`."""
        width = self.width(point, size, skip_heap)
        losses, gradients, bands = zip(*self.source.map(_scan_block, point, q, width), strict=True)
        loss, gradient = float(sum(losses) + self.tilt @ point), sum(gradients, self.tilt)
        band = bands[0] if len(bands) == 1 else np.concatenate(bands, axis=1)
        return Scan(point, width, loss, gradient, band[:-4], *band[-4:])

    def _solve_band(
        self, scan: Scan, q: float, step: Floats | None, basis_ids: Floats | None
    ) -> tuple[Floats, Floats] | None:
        whitened = self.whitened
        transform, sizes = whitened.transform, np.sqrt(whitened.gram.diagonal())
        low = None
        if self.sparse:
            # Orthonormal coordinates would fill in the zeros on which the simplex saves time.
            low = whitened.gram @ (transform @ lowest_fit(len(sizes))) / sizes
            transform, columns = np.diag(1 / sizes), scan.columns / sizes[:, None]
            start = None if step is None else step * sizes
        else:
            columns = transform.T @ scan.columns
            start = None if step is None else step @ whitened.gram @ transform
        inside = columns @ (scan.weights * ((scan.residuals < 0) - q))
        outside, noise = scan.gradient @ transform - inside, float(np.abs(scan.point) @ sizes)
        problem = DenseProblem(
            columns, scan.residuals, scan.weights, outside, self.flat, noise, low, self.is_wide
        )
        basis = None if basis_ids is None else np.flatnonzero(np.isin(scan.ids, basis_ids))
        found = problem.solve(np.array([q]), start, basis)
        if found is None:
            return None
        return scan.point + transform @ found[0][0], scan.ids[found[1][0]]


def _worse(trial: Scan, current: Scan) -> bool:
    return not trial.loss <= current.loss + 1e-13 * abs(current.loss)


def _useful_share(scan: Scan, trial: Scan, step: Floats) -> float:
    """Return how far along a failed step the loss is least, be it a parabola or a V."""
    before, after = float(scan.gradient @ step), float(trial.gradient @ step)
    if not after > before:
        return 0.5
    return max(0.01, min(0.5, max(before, trial.loss - scan.loss - after) / (before - after)))


def _pilot_rows(block: Block, share: float) -> Floats:
    # Steps of the golden ratio spread evenly, and fall in with no period of the rows.
    spread = np.arange(int(share * len(block)) + 1) * 0.6180339887498949
    rows = ((spread - np.floor(spread)) * len(block)).astype(np.int64)
    exog = block.columns.take(rows + block.start, axis=1)
    return np.vstack([exog, block["endog"][rows], block["reach"][rows]])


def _scan_block(
    block: Block, point: Floats, q: float, width: float
) -> tuple[float, Floats, Floats]:
    arrays = block["endog"], block.weights, block["reach"]
    sums = np.zeros(1 + len(point))
    band = scan_rows(block.columns, block.start, *arrays, point, q, width, sums)
    if block.origin:
        band[-1] += block.origin
    return sums[0], sums[1:], band
