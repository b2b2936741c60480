"""What every result with ``s(x)`` terms shows of them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..arguments import Booleans, Floats, check_names, check_probability
from ..design import Smooth, Terms
from ..errors import InputError
from ..inference.hypotheses import critical_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..display.terms import Panel

_GRID_SIZE = 200


class SmoothPart(NamedTuple):
    """The curves of one linear predictor.

    Attributes
    ----------
    key : mapping
        What tells it from the others of its result, such as ``{"q": 0.5}``.
    part : str
        Its formula, as a key of ``sample.parts``.
    scale : str
        What its curves add to.
    penalties, edf : ndarray
        One value for each curve.
    """

    key: Mapping[str, Any]
    part: str
    scale: str
    penalties: Floats
    edf: Floats


def curve_df(terms: Terms, kept: Booleans, lost: Floats) -> Floats:
    """Return each curve's effective degrees of freedom, given those that its penalty takes."""
    return np.maximum([kept[smooth.slice].sum() for smooth in terms.smooths] - lost, 0.0)


class SmoothTerms:
    """The table and the plot of the penalised curves."""

    model: Any

    @abstractmethod
    def _smooth_parts(self) -> list[SmoothPart]:
        """Return each linear predictor that has curves."""

    @abstractmethod
    def _smooth_estimates(self, part: SmoothPart) -> tuple[Floats, Floats, float]:
        """Return its coefficients, their covariance, and the degrees of freedom of their t."""

    @property
    def smooths(self) -> pd.DataFrame:
        """A row for each curve: ``term``, ``edf`` and ``penalty``, after ``q`` or ``part``.

        ``edf`` is the effective degrees of freedom, which are 1 for a straight line.
        """
        rows = [
            {**part.key, "term": smooth.name, "edf": edf, "penalty": penalty}
            for part in self._smooth_parts()
            for smooth, edf, penalty in zip(self._own(part), part.edf, part.penalties, strict=True)
        ]
        return pd.DataFrame(rows, columns=None if rows else ["term", "edf", "penalty"])

    def _own(self, part: SmoothPart) -> tuple[Smooth, ...]:
        return self.model.sample.parts[part.part].smooths

    def _smooth_tables(self) -> list[tuple[str, pd.DataFrame]]:
        if (table := self.smooths).empty:
            return []
        return [("Smooth terms", table.set_index(list(table.columns[:-2])))]

    def smooth_curves(
        self, terms: str | Sequence[str] | None = None, *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Return each ``s(x)`` curve on a grid, with pointwise confidence limits.

        Parameters
        ----------
        terms : str or sequence of str, optional
            Names of curves, of their terms or of their columns; by default all.
        alpha : float
            The limits have level 1 − `alpha`.

        Returns
        -------
        DataFrame
            ``term``, ``x``, ``estimate``, ``std_error``, ``conf_low`` and ``conf_high``, after
            ``q`` or ``part`` where they apply. A curve averages 0 over its fitted rows.
        """
        lines = [line.table for panel in self._panels(terms, alpha) for line in panel.lines]
        return pd.concat(lines, ignore_index=True)

    def plot_terms(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        figure: Figure | None = None,
    ) -> Figure:
        """Plot each ``s(x)`` curve with its confidence band, on the scale of the linear predictor.

        Parameters
        ----------
        terms, alpha
            As for `smooth_curves`.
        figure : Figure, optional
            An empty figure to draw in.

        Returns
        -------
        Figure
            With a panel for each curve.
        """
        from ..display.terms import plot_terms

        return plot_terms(list(self._panels(terms, alpha)), alpha, figure)

    def _panels(self, terms: str | Sequence[str] | None, alpha: float) -> Iterator[Panel]:
        from ..display.predictor_axis import PredictorAxis
        from ..display.terms import Line, Panel

        alpha, sample = check_probability(alpha, "alpha"), self.model.sample
        parts = self._smooth_parts()
        chosen = _choose([smooth for part in parts for smooth in self._own(part)], terms)
        for name in dict.fromkeys(part.part for part in parts):
            alike = [part for part in parts if part.part == name]
            estimates = [self._smooth_estimates(part) for part in alike]
            for j, smooth in enumerate(sample.parts[name].smooths):
                if smooth not in chosen:
                    continue
                group = {} if smooth.by is None else {smooth.by: smooth.group}
                rows = sample.frame
                rows = rows[rows[smooth.by] == smooth.group] if group else rows
                axis = PredictorAxis(sample, smooth.column)
                grid = axis.grid(rows, _GRID_SIZE)
                frame = pd.DataFrame({**sample.typical(group), **grid}, index=grid.index)
                basis, lines = sample.prepare(frame).exog[name][:, smooth.slice], []
                for part, (coefficients, covariance, df) in zip(alike, estimates, strict=True):
                    curve = basis @ coefficients[smooth.slice]
                    squares = ((basis @ covariance[smooth.slice, smooth.slice]) * basis).sum(axis=1)
                    error = np.sqrt(np.maximum(squares, 0))
                    reach = error * critical_value(df, alpha)
                    table = {**part.key, "term": smooth.name, "x": grid[smooth.column]}
                    table |= {"estimate": curve, "std_error": error}
                    table |= {"conf_low": curve - reach, "conf_high": curve + reach}
                    lines.append(Line(part.key.get("q"), part.edf[j], pd.DataFrame(table)))
                yield Panel(smooth.name, alike[0].scale, axis, rows, lines)


def _choose(smooths: list[Smooth], terms: str | Sequence[str] | None) -> list[Smooth]:
    if not smooths:
        raise InputError("The model has no penalised curve. Write one as s(x) in its formula.")
    if terms is None:
        return smooths
    known = [name for s in smooths for name in (s.name, s.term, s.column)]
    if not (names := check_names(terms, known, "curve")):
        raise InputError("terms is empty; name at least one curve.")
    return [s for s in smooths if {s.name, s.term, s.column} & {*names}]
