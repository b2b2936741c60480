"""Reservations about a fit, in words that name the terms and rows concerned."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...arguments import Booleans, Floats, Integers
from ...design import Sample
from ...errors import ConvergenceWarning, warn
from ...solvers.mean_variance import Designs, Fit
from ...wording import count_rows, name_some


def unidentified(to_original: Floats, hidden: Floats) -> Booleans:
    """Say which coefficients move along the `hidden` whitened directions, in any units."""
    reach = np.abs(to_original).max(axis=1)
    return np.abs(to_original @ hidden).max(axis=1, initial=0) > 1e-7 * reach


def warn_about(model: Any, designs: Designs, fit: Fit) -> None:
    sample = model.sample
    if fit.hidden.size:
        lost = unidentified(designs.parts["variance"].to_original, fit.hidden)
        terms = [
            repr(name) for name, gone in zip(model.names("variance"), lost, strict=True) if gone
        ]
        warn(
            f"The variance is not identified for {_describe(sample, fit.unknown)}: the mean fits "
            f"exactly there, as in a group of one row. Shown as NaN: {name_some(terms)}. "
            "Predictions there use the typical variance."
        )
    if len(fit.flat) and fit.converged:
        warn(
            f"The residuals are all 0 for {_describe(sample, fit.flat)}, so the variance there is "
            "0 but for rounding, and its coefficients mean nothing."
        )
    elif len(fit.flat):
        method = "iterated" if fit.joint else "two-stage"
        warn(
            f"The likelihood has no maximum: the variance tends to 0 for "
            f"{_describe(sample, fit.flat)}. This is the {method} "
            "fit with normal errors instead. Use fewer terms for the variance.",
            ConvergenceWarning,
        )
    elif not fit.converged:
        warn(
            f"The fit did not converge in {fit.iterations} iterations. Use fewer terms for the "
            "variance, or look for gross outliers.",
            ConvergenceWarning,
        )


def _describe(sample: Sample, rows: Integers) -> str:
    """Name some rows by the categories that they have to themselves, and by their labels."""
    if not sample.in_memory:
        return count_rows(len(rows))
    frame, levels = sample.frame, []
    for name in sample.parts["variance"].predictors:
        if sample.predictors[name].levels:
            sizes, counts = frame[name].value_counts(), frame[name].iloc[rows].value_counts()
            levels += [
                f"{name} = {level!r}" for level, n in counts.items() if 0 < n == sizes[level]
            ]
    labels = f"row{'s' * (len(rows) > 1)} {name_some([str(label) for label in frame.index[rows]])}"
    return f"{name_some(levels)} ({labels})" if levels else labels
