"""The results class that every model shares."""

from __future__ import annotations

from abc import abstractmethod
from os import PathLike
from typing import Any

import pandas as pd

from ..display.printing import Summarised
from .plotting import Plots


class Results(Plots, Summarised):
    """A fitted model: predictions, plots and diagnostics, a summary, and saving."""

    @property
    @abstractmethod
    def title(self) -> str:
        """A short name for the fitted model, such as "Gamma GLM"."""

    def _facts(self) -> list[tuple[str, Any]]:
        """Return this model's (label, value) pairs for the head of the summary."""
        return []

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        """Return (title, table) pairs for the body of the summary; the index labels the rows."""
        return []

    def _notes(self) -> list[str]:
        """Return sentences for the foot of the summary."""
        return []

    def summary(self) -> Any:
        """Describe the fit.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Prints as text, and has ``as_html()`` and ``as_latex()``.
        """
        from ..display.summary import make_summary

        sample = self.sample
        facts: list[tuple[str, Any]] = [
            ("Formula" if part == "mean" else f"{part.capitalize()} formula", text)
            for part, text in sample.formulas.items()
            if text
        ] or [("Response", sample.response.name)]
        facts += [("Rows used", self.nobs), ("Rows dropped", sample.n_dropped)]
        facts += [
            (role.replace("_", " ").capitalize(), column)
            for role, column in sample.role_columns.items()
        ]
        units = [
            f"{name} is in {kind.unit}." for name, kind in sample.predictors.items() if kind.unit
        ]
        notes = units + self._notes()
        return make_summary(self.title, facts + self._facts(), self._tables(), notes)

    def back_transform(self) -> Results:
        """Return this fit on the original scale of a log, log1p or square-root response."""
        from .back_transform import back_transform

        return back_transform(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result, with the rows that it was fitted to, for `qreg_toolkit.load`."""
        from .saving import save_results

        save_results(self, path)

    def __repr__(self) -> str:
        formula = self.sample.formulas.get("mean", self.sample.response.name)
        return f"<{self.title}: {formula}, {self.nobs:,} rows>"


def narrow_bands(n_rows: int, n_coefficients: int) -> list[str]:
    """Return a note if quantiles are fitted to so few rows that a 90% band holds 85% or less."""
    # Each fitted quantile leans towards the median, by about (q − ½)·coefficients / rows.
    if n_rows > 18 * n_coefficients:
        return []
    return [
        f"Each quantile rests on {n_rows:,} rows for {n_coefficients:,} "
        f"coefficient{'s' * (n_coefficients != 1)}, so bands hold fewer new outcomes than they "
        "state. Calibrate them with conformalize."
    ]
