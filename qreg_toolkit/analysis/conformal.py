"""Bands with a finite-sample coverage guarantee, from any model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arguments import Booleans, Floats, Integers, band_levels, check_choice, check_probability
from ..compiled import kernel
from ..design import Rows, as_frame
from ..design.frames import align, column_names, select_columns
from ..display.printing import Summarised
from ..display.text import format_percent, format_value
from ..errors import InputError
from ..models.base import Results
from ..solvers.order import order_statistics
from ..wording import count_rows, quote
from .held_out import count_fitted_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALL_ROWS = "all rows"
# Keeps (n + 1) · coverage whole where it is so in decimals, as for n = 19 and 0.95.
_SLACK = 1e-9


def conformalize(
    result: Any,
    calibration: Any,
    *,
    by: str | Callable[[pd.DataFrame], Any] | None = None,
    coverage: float = 0.9,
    tails: str = "joint",
) -> ConformalBands:
    """Widen or narrow a model's bands so that they cover, even if the model is wrong.

    This is the conformalised quantile regression of Romano, Patterson and Candès (2019). A new row
    that is exchangeable with the calibration rows lies in its band with probability at least
    `coverage`.

    Parameters
    ----------
    result : fitted model
    calibration : frame
        Rows, with their responses, that were not used in the fit.
    by : column name or function of a frame, optional
        Calibrate each group alone, so that the guarantee holds within it.
    coverage : float
        The default of `predict_interval`, which can calibrate any other too.
    tails : {"joint", "separate"}
        Move both limits by the same amount, or each so that it misses half as often.

    Returns
    -------
    ConformalBands
    """
    if not isinstance(result, Results):
        mend = " Call its fit() first." if hasattr(result, "fit") else ""
        raise InputError(f"conformalize takes a fitted model, not a {type(result).__name__}.{mend}")
    if not (by is None or isinstance(by, str) or callable(by)):
        raise InputError(
            "by must be a column name or a function of a frame, so that new rows can be grouped "
            f"too, not a {type(by).__name__}."
        )
    check_choice(tails, "tails", ("joint", "separate"))
    return ConformalBands(result, as_frame(calibration), by, coverage, tails)


class ConformalBands(Summarised):
    """A model's bands, corrected by its errors on calibration rows.

    Attributes
    ----------
    result : the fitted model
    nobs : int
        The number of calibration rows.
    """

    def __init__(
        self, result: Any, calibration: pd.DataFrame, by: Any, coverage: float, tails: str
    ) -> None:
        self.result, self.sample, self.by, self.tails = result, result.sample, by, tails
        self.coverage = check_probability(coverage, "coverage")
        counted = self.sample.role_columns.get("freq_weights") in column_names(calibration)
        roles = (*result.distribution_roles, *["freq_weights"] * counted)
        rows = self.sample.prepare(calibration.copy(), roles=roles, response=True)
        if reused := count_fitted_rows(self.sample, rows):
            raise InputError(
                f"{reused:,} of the {len(rows):,} calibration rows were used in the fit, which "
                "voids the guarantee. Set rows aside before fitting, and calibrate on those."
            )
        self._groups = pd.Index([_ALL_ROWS])
        self._members: list[Any] = [slice(None)]
        if by is not None:
            labels = self._labels(calibration)[_complete(rows)]
            codes, self._groups = pd.factorize(labels, sort=True)
            if not (grouped := codes >= 0).all():
                rows, codes = rows.take(grouped), codes[grouped]
            # A stable sort of small integers is a radix sort, and so nearly free.
            order = np.argsort(codes.astype(np.min_scalar_type(len(self._groups))), kind="stable")
            self._members = np.split(order, np.cumsum(np.bincount(codes))[:-1])
        if not len(rows):
            raise InputError("The calibration data has no complete row.")
        self._rows, self.nobs = rows, len(rows)
        self._range = _natural_range(result, self._rows)
        self._found: dict[float, pd.DataFrame] = {}
        self.corrections()

    def _labels(self, frame: pd.DataFrame) -> pd.Series:
        if callable(self.by):
            return align(self.by(frame), frame.index, "The result of by")
        return select_columns(frame, [self.by])[self.by]

    def corrections(self, coverage: float | None = None) -> pd.DataFrame:
        """Return how far the limits move outwards; a negative amount narrows the band.

        Returns
        -------
        DataFrame
            By group: the calibration ``rows``, the ``raw_coverage`` of the model's own band in
            them, and the corrections ``lower`` and ``upper``.
        """
        coverage = self.coverage if coverage is None else check_probability(coverage, "coverage")
        if coverage not in self._found:
            self._found[coverage] = self._calibrate(coverage)
        return self._found[coverage].copy()

    def _calibrate(self, coverage: float) -> pd.DataFrame:
        rows, joint = self._rows, self.tails == "joint"
        lower, upper = self.result._quantiles(rows, band_levels(coverage)).T
        below, above = lower - rows.y, rows.y - upper
        worst, level = np.maximum(below, above), coverage if joint else (1 + coverage) / 2
        counts = rows.roles.get("freq_weights")

        def totals(chosen: Booleans) -> Floats:
            add = np.count_nonzero if counts is None else np.sum
            terms = chosen if counts is None else chosen * counts
            return np.array([add(terms[group]) for group in self._members], dtype=float)

        # A row without a band has the score NaN, which is not counted and sorts last.
        sizes = totals(~np.isnan(worst))
        ranks = np.ceil((sizes + 1) * level - _SLACK)
        self._require_rows(ranks > sizes, sizes, level, coverage)
        moves = [
            [
                order_statistics(scores[group], rank, None if counts is None else counts[group])
                for group, rank in zip(self._members, ranks - _SLACK, strict=True)
            ]
            for scores in ([worst] if joint else [below, above])
        ]
        columns = {
            "rows": sizes.round().astype(int),
            "raw_coverage": totals(worst <= 0) / sizes,
            "lower": moves[0],
            "upper": moves[-1],
        }
        name = self.by if isinstance(self.by, str) else "group"
        return pd.DataFrame(columns, index=pd.Index(list(self._groups), name=name))

    def _require_rows(self, short: Booleans, sizes: Floats, level: float, coverage: float) -> None:
        if not short.any():
            return
        least = int(np.ceil(level / (1 - level) - 1e-6))
        need = f"A {format_percent(coverage)} band needs at least {least:,} calibration rows"
        if self.by is None:
            raise InputError(f"{need}, but there are {sizes[0]:g}. Add rows or lower the coverage.")
        raise InputError(
            f"{need} in each group, but {short.sum():,} of the {len(sizes):,} groups have fewer: "
            f"{quote(self._groups[short].tolist())}. Merge groups, add rows or lower the coverage."
        )

    def predict_interval(self, data: Any = None, *, coverage: float | None = None) -> pd.DataFrame:
        """Predict the calibrated band.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones, for which there is no guarantee.
        coverage : float, optional
            By default that given to `conformalize`.

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``.
        """
        coverage = self.coverage if coverage is None else coverage
        moves = self.corrections(coverage).to_numpy()[:, -2:]
        band = self.result.predict_interval(data, coverage=coverage)
        # A row whose group is missing has the code −1, and so the last line.
        outwards = np.vstack([moves * [-1, 1], [np.nan, np.nan]])[self._codes_of(data)]
        limits = np.empty((2, len(band)))
        lower, upper = band.to_numpy().T
        _move(lower, upper, outwards, *self._range, limits)
        return pd.DataFrame(limits.T, index=band.index, columns=band.columns, copy=False)

    def _codes_of(self, data: Any) -> Integers:
        """Return the group of each row, or the one that all rows share."""
        if self.by is None:
            return np.zeros(1, dtype=np.int64)
        labels = self._labels(self.sample.frame if data is None else as_frame(data))
        codes = self._groups.get_indexer(labels)
        if (unseen := (codes < 0) & labels.notna().to_numpy()).any():
            raise InputError(
                f"No calibration row was in the group {quote(labels[unseen].unique().tolist())}, "
                f"so there is no guarantee for {count_rows(int(unseen.sum()))} of the data."
            )
        return codes

    def plot_bands(
        self,
        x: Any = None,
        *,
        coverage: ArrayLike | None = None,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        ax: Axes | None = None,
        points: bool = True,
    ) -> Axes:
        """Plot the calibrated bands around the model's median, as a result's `plot_bands` does.

        If the groups are a column that the model does not use, `at` chooses one of them; by default
        the largest is drawn.

        Parameters
        ----------
        x, at, by, ax, points
            As for a result's `plot_bands`.
        coverage : float or sequence of float, optional
            By default that given to `conformalize`.

        Returns
        -------
        Axes
        """
        from ..display.bands import plot_bands
        from ..display.style import label_axes

        at, fixed, title = dict(at or {}), {}, "Conformal band"
        if isinstance(self.by, str) and self.by not in self.sample.typical():
            fixed[self.by] = at.pop(self.by, self.corrections()["rows"].idxmax())
            title += f" for {self.by} = {format_value(fixed[self.by])}"
        ax = plot_bands(
            _InGroup(self, fixed),
            x,
            coverage=self.coverage if coverage is None else coverage,
            at=at,
            by=by,
            ax=ax,
            points=points,
            steps=self.result._predicts_counts,
            median=lambda frame: self.result.predict_quantiles(frame, 0.5),
        )
        label_axes(ax, title=title)
        return ax

    def summary(self) -> Any:
        """Describe the calibration, as text, HTML or LaTeX."""
        from ..display.summary import make_summary

        facts = [
            ("Model", self.result.title),
            ("Response", self.sample.response.name),
            ("Coverage", format_percent(self.coverage)),
            ("Calibration rows", self.nobs),
            ("Tails", self.tails),
        ]
        scope = "on average over all rows" if self.by is None else "on average within each group"
        note = (
            f"The guarantee holds {scope}, not at each value of the predictors, and for new rows "
            "that are exchangeable with the calibration rows."
        )
        tables = [("Outward correction of each limit", self.corrections())]
        return make_summary("Conformal bands", facts, tables, [note])

    def __repr__(self) -> str:
        return f"<Conformal bands of a {self.result.title}, calibrated on {self.nobs:,} rows>"


class _InGroup:
    """Conformal bands for rows that lack the column which names their group."""

    def __init__(self, bands: ConformalBands, fixed: Mapping[str, Any]) -> None:
        self.bands, self.sample, self.fixed = bands, bands.sample, fixed

    def predict_interval(self, frame: pd.DataFrame, *, coverage: float) -> pd.DataFrame:
        return self.bands.predict_interval(frame.assign(**self.fixed), coverage=coverage)


def _complete(rows: Rows) -> Any:
    return slice(None) if rows.complete is None else rows.complete


@kernel
def _move(
    lower: Floats, upper: Floats, moves: Floats, least: float, most: float, out: Floats
) -> None:
    """Fill `out` with the limits, each moved by its own line of `moves` or by the only one."""

    def moved(limit: float, move: float, side: int) -> float:
        # A response that ties with the deciding calibration row must not fall out by rounding.
        whole = limit == np.rint(limit) and limit + move == np.rint(limit + move)
        return limit + move + (0.0 if whole else side * 2.0**-51 * (abs(limit) + abs(move)))

    for i in range(len(lower)):
        line = min(i, len(moves) - 1)
        a, b = moved(lower[i], moves[line, 0], -1), moved(upper[i], moves[line, 1], 1)
        # Where narrowing leaves nothing, a single point keeps the guarantee.
        if a > b:
            a = b = (a + b) / 2
        out[0, i] = least if a < least else most if a > most else a
        out[1, i] = least if b < least else most if b > most else b


def _natural_range(result: Any, rows: Rows) -> tuple[float, float]:
    """Return 0 and 1 where the model and all the data agree that the response ends there."""
    some = rows.spaced(200)
    lowest, highest = result._distribution(some).quantile([0, 1]).T
    seen = (rows.y, result.sample.rows.y)
    return (
        0.0 if (lowest == 0).all() and all(y.min() >= 0 for y in seen) else -np.inf,
        1.0 if (highest == 1).all() and all(y.max() <= 1 for y in seen) else np.inf,
    )
