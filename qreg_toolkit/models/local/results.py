"""A fitted local model."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Booleans, Floats
from ...design import Rows
from ...design.rows import with_gaps
from ...design.variables import predictor_variables
from ...distributions import Distribution, with_missing_rows
from ...errors import InputError, warn
from ...solvers.neighbours import Places
from ..base import Results, narrow_bands
from .estimator import Estimator


class LocalResults(Results):
    """A local fit. A row whose window holds no fitted row gets NaN, with a warning."""

    @property
    def k(self) -> int | None:
        """The number of neighbours, as given or chosen; None if there is a bandwidth."""
        return self.estimates["k"]

    @property
    def bandwidth(self) -> Any:
        """The bandwidth as given, or None."""
        return self.model.options["bandwidth"]

    def cv_scores(self) -> pd.DataFrame:
        """Return the leave-one-out pinball ``loss`` of each k that was tried; empty if none was."""
        sizes = pd.Index(self.estimates["sizes"], dtype=np.int64, name="k")
        return pd.DataFrame({"loss": self.estimates["losses"]}, sizes, dtype=np.float64)

    @property
    def title(self) -> str:
        family, shape = self.model.family, ("constant", "linear")[self.model.options["degree"]]
        if family is not None:
            return f"Local {shape} {family.name.replace('_', ' ')} likelihood"
        if shape == "linear":
            return "Local linear quantile regression"
        return "Moving window" if self.k is None else "Nearest neighbours"

    def predict_parameters(self, data: Any = None) -> pd.DataFrame:
        """Predict the parameters of the assumed family.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.

        Returns
        -------
        DataFrame
            ``mean``, then ``dispersion``, ``alpha`` or ``precision`` if the family has one. A
            Gaussian's dispersion is its variance.
        """
        if (family := self.model.family) is None:
            raise InputError(
                "This fit assumes no distribution, so has no parameters. Give family=."
            )
        second = "dispersion" if family.has_dispersion else family.parameter_name
        names = ["mean", second] if second else ["mean"]

        def parameters(rows: Rows) -> Floats:
            return self._answer(rows, self._estimator.parameters)[:, : len(names)]

        return self._by_row(data, (), parameters, names)

    @cached_property
    def _estimator(self) -> Estimator:
        return self.model.estimator(self.k, self.estimates["power"])

    def _queries(self, rows: Rows) -> tuple[Places, Booleans | None]:
        """Return the rows that have neighbours, and which those are unless they all do."""
        queries = self._estimator.neighbours.places
        if not len(rows):
            return queries[:0], None
        if rows is not self.sample.rows:  # The fitted rows are already scaled and sorted.
            queries = self.model.space.places(predictor_variables(self.sample, rows))
        if (filled := self._estimator.filled(queries)).all():
            return queries, None
        warn(
            f"The window is empty for {np.sum(~filled):,} of {len(filled):,} rows, so their "
            "answers are NaN. Widen bandwidth, or use k."
        )
        return queries[np.flatnonzero(filled)], filled

    def _answer(self, rows: Rows, compute: Callable[[Places], Floats]) -> Floats:
        queries, filled = self._queries(rows)
        return with_gaps(compute(queries), filled)

    def _predict(self, rows: Rows) -> Floats:
        return self._answer(rows, self._estimator.mean)

    def _quantiles(self, rows: Rows, levels: Floats) -> Floats:
        return self._answer(rows, lambda queries: self._estimator.quantiles(queries, levels))

    def _distribution(self, rows: Rows) -> Distribution:
        queries, filled = self._queries(rows)
        return with_missing_rows(self._estimator.distribution(queries), filled)

    def _facts(self) -> list[tuple[str, Any]]:
        options, space, width = self.model.options, self.model.space, self.bandwidth
        if isinstance(width, dict):
            width = [f"{name} {value:g}" for name, value in width.items()]
        elif width is not None and len(space.scales) > 1:
            width = f"{width:g} standard deviations"
        facts = [
            ("Neighbours (k)", self.k),
            ("Bandwidth", width),
            ("Chosen by", "cross-validation" if self.estimates["sizes"] else None),
            ("Kernel", options["kernel"]),
            ("Degree", options["degree"]),
            ("Tweedie power", self.estimates["power"]),
            ("Matched exactly", space.matched or None),
            ("Matched where possible", space.mixed or None),
        ]
        return [(label, value) for label, value in facts if value is not None]

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        if not len(losses := self.cv_scores()):
            return []
        table = losses.assign(chosen=np.where(losses.index == self.k, "<", ""))
        return [("Leave-one-out loss", table)]

    def _notes(self) -> list[str]:
        notes = []
        if len(sizes := self.estimates["sizes"]) > 1 and self.k == sizes[-1] < self.nobs:
            notes += ["The largest k that was tried did best, so a larger one may do better still."]
        if self.k is not None and self.model.family is None:
            slopes = self.model.options["degree"] * len(self.model.space.scales)
            notes += narrow_bands(self.k, 1 + slopes)
        return notes
