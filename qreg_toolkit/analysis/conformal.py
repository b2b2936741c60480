"""Bands with a finite-sample coverage guarantee, from any model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arguments import Floats, Integers, band_levels, check_choice, check_probability
from ..design import Rows, as_frame
from ..design.frames import align, column_names, select_columns
from ..display.printing import Summarised
from ..display.text import format_percent, format_value
from ..errors import InputError
from ..models.base import Results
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
        labels = self._labels(calibration)
        codes, self._groups = pd.factorize(labels[_complete(rows)], sort=True)
        if not (codes >= 0).any():
            raise InputError("The calibration data has no complete row.")
        grouped = codes >= 0
        self._rows, self._codes = rows if grouped.all() else rows.take(grouped), codes[grouped]
        self.nobs = len(self._rows)
        self._range = _natural_range(result, self._rows)
        self._found: dict[float, pd.DataFrame] = {}
        self.corrections()

    def _labels(self, frame: pd.DataFrame) -> pd.Series:
        if self.by is None:
            return pd.Series(pd.Categorical.from_codes(np.zeros(len(frame), int), [_ALL_ROWS]))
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
        misses = np.array([lower - rows.y, rows.y - upper])
        worst, level = misses.max(axis=0), coverage if joint else (1 + coverage) / 2
        counts = np.where(np.isnan(worst), 0, rows.roles.get("freq_weights", 1.0))
        sizes: Any = np.bincount(self._codes, counts)
        self._require_rows(sizes, level, coverage)
        sides = [worst] if joint else misses
        moves = [_conformal_quantiles(side, counts, self._codes, level) for side in sides]
        columns = {
            "rows": sizes.round().astype(int),
            "raw_coverage": np.bincount(self._codes, counts * (worst <= 0)) / sizes,
            "lower": moves[0],
            "upper": moves[-1],
        }
        name = self.by if isinstance(self.by, str) else "group"
        return pd.DataFrame(columns, index=pd.Index(list(self._groups), name=name))

    def _require_rows(self, sizes: Floats, level: float, coverage: float) -> None:
        short = np.ceil((sizes + 1) * level - _SLACK) > sizes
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
        moves = self.corrections(coverage)[["lower", "upper"]].to_numpy()
        band = self.result.predict_interval(data, coverage=coverage)
        codes = self._codes_of(self.sample.frame if data is None else as_frame(data))
        outwards = np.vstack([moves, [np.nan, np.nan]])[codes] * [-1, 1]
        raw = band.to_numpy()
        limits = raw + outwards
        # A response that ties with the deciding calibration row must not fall out by rounding.
        rounded = (limits != np.rint(limits)) | (raw != np.rint(raw))
        limits += rounded * np.spacing(np.abs(raw) + np.abs(outwards)) * [-2, 2]
        # Where narrowing leaves nothing, a single point keeps the guarantee.
        crossed = limits[:, 0] > limits[:, 1]
        limits[crossed] = limits[crossed].mean(axis=1, keepdims=True)
        return pd.DataFrame(limits.clip(*self._range), index=band.index, columns=band.columns)

    def _codes_of(self, frame: pd.DataFrame) -> Integers:
        labels = self._labels(frame)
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


def _conformal_quantiles(scores: Floats, counts: Floats, codes: Integers, level: float) -> Floats:
    """Return the ⌈(n + 1) · level⌉-th smallest score of each group of n."""
    order = np.argsort(scores)
    # A stable sort of small integers is a radix sort, and so nearly free.
    order = order[np.argsort(codes.astype(np.min_scalar_type(codes.max()))[order], kind="stable")]
    sizes = np.bincount(codes, counts)
    ranks = np.cumsum(sizes) - sizes + np.ceil((sizes + 1) * level - _SLACK)
    return scores[order][np.searchsorted(np.cumsum(counts[order]), ranks - _SLACK)]


def _natural_range(result: Any, rows: Rows) -> tuple[float, float]:
    """Return 0 and 1 where the model and all the data agree that the response ends there."""
    some = rows.spaced(200)
    lowest, highest = result._distribution(some).quantile([0, 1]).T
    y = np.concatenate([rows.y, result.sample.rows.y])
    return (
        0.0 if (lowest == 0).all() and y.min() >= 0 else -np.inf,
        1.0 if (highest == 1).all() and y.max() <= 1 else np.inf,
    )
