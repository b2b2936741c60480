"""A fit of log y or √y, carried back to the scale of y."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import Floats
from ..design import Response, Rows, Sample
from ..design.frames import is_dask
from ..distributions import Distribution, Transformed
from ..distributions.transformed import TRANSFORMS
from ..errors import InputError, warn
from .base import Results
from .model import Model
from .quantreg.curves import QuantileCurves


def back_transform(results: Results) -> Results:
    """Return a fit on the scale of its response's column; itself, if it is on that scale."""
    response = results.sample.response
    if response.transform is None:
        return results
    if response.transform not in TRANSFORMS:
        known = ", ".join(f"{name}(y)" for name in TRANSFORMS)
        raise InputError(
            f"The response {response.name} cannot be transformed back. That takes one of {known}, "
            "where y is a column."
        )
    return BackTransformed(results)


def _undone(quantiles: Any, transform: str) -> Any:
    undone = quantiles.copy()
    undone[:] = TRANSFORMS[transform].undo_exactly(np.asarray(quantiles))
    return undone


class _OriginalScale(Sample):
    """The same rows and designs, with the response's own column as y."""

    def __init__(self, transformed: Sample) -> None:
        self.transformed = transformed
        self.column = str(transformed.response.column)
        self.response = Response(self.column, self.column)
        for name in ("in_memory", "n_missing", "formulas", "role_columns", "parts", "predictors"):
            setattr(self, name, getattr(transformed, name))

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        return self._with_column(self.transformed.rows)

    @property
    def kept(self) -> Any:  # type: ignore[override]
        return self.transformed.kept

    @property
    def n_rows(self) -> int:
        return self.transformed.n_rows

    @property
    def n_dropped(self) -> int:
        return self.transformed.n_dropped

    def lazily(self, data: Any, roles: Collection[str], label: Callable[[Rows], Any]) -> Any:
        return self.transformed.lazily(data, roles, lambda rows: label(self._with_column(rows)))

    def _with_column(self, rows: Rows) -> Rows:
        if rows.y is None or not len(rows):
            return rows
        rows = copy.copy(rows)
        rows.y = np.array(rows.source()[self.column], dtype=np.float64)
        return rows

    def prepare(self, data: Any, *, roles: Collection[str] = (), response: bool = False) -> Rows:
        return self._with_column(self.transformed.prepare(data, roles=roles, response=response))

    def resample(self, data: Any) -> Sample:
        return _OriginalScale(self.transformed.resample(data))


class _BackTransformedModel(Model):
    kind = "back-transformed"
    honours_monotone = True

    def __init__(self, transformed: Model) -> None:
        super().__init__(_OriginalScale(transformed.sample), **transformed.options)
        self.transformed = transformed

    def with_data(self, data: Any) -> _BackTransformedModel:
        return _BackTransformedModel(self.transformed.with_data(data))

    def fit(self, *args: Any, **kwargs: Any) -> Results:
        return BackTransformed(self.transformed.fit(*args, **kwargs))

    def __reduce__(self) -> tuple[Any, ...]:
        return _BackTransformedModel, (self.transformed,)


class BackTransformed(Results):
    """A fit of a transformed response, with every prediction on the original scale.

    Quantiles are the inverse transform of the fit's own, and `predict` gives them for a quantile
    regression. Otherwise it gives the mean, an integral over the whole distribution, which exceeds
    the inverse transform of the fitted mean. One that does not exist is infinite, with a warning.

    Attributes
    ----------
    transformed : Results
        The fit itself, with its coefficients, on the scale of the formula's left side.
    """

    def __init__(self, transformed: Results) -> None:
        model = _BackTransformedModel(transformed.model)
        super().__init__(model, transformed.fit_options, transformed.estimates)
        self.transformed = transformed
        self._name = str(transformed.sample.response.transform)
        for roles in ("prediction_roles", "distribution_roles"):
            setattr(self, roles, transformed.distribution_roles)

    def __reduce__(self) -> tuple[Any, ...]:
        return BackTransformed, (self.transformed,)

    def __getattr__(self, name: str) -> Any:
        hint = ""
        if not name.startswith("_") and hasattr(type(vars(self).get("transformed")), name):
            hint = f" It belongs to the transformed scale: use .transformed.{name}."
        raise AttributeError(f"A back-transformed result has no {name!r}.{hint}")

    @cached_property
    def title(self) -> str:
        """The fit's own title, marked as back-transformed."""
        return f"{self.transformed.title}, back-transformed"

    def _undo(self, quantiles: Any) -> Any:
        """Return quantiles on the original scale, keeping any labels."""
        if is_dask(quantiles):
            return quantiles.map_partitions(_undone, self._name, meta=quantiles._meta)
        return _undone(quantiles, self._name)

    def _own(self, rows: Rows) -> Rows:
        """Return the rows as the fit knows them; it may treat its own rows specially."""
        own = self.sample.in_memory and rows is self.sample.rows
        return self.transformed.sample.rows if own else rows

    def _distribution(self, rows: Rows) -> Distribution:
        return Transformed(self.transformed._distribution(self._own(rows)), self._name)

    def _quantiles(self, rows: Rows, levels: Floats) -> Floats:
        return self._undo(self.transformed._quantiles(self._own(rows), levels))

    def _predict(self, rows: Rows) -> Floats:
        if isinstance(self.transformed, QuantileCurves):
            return self._undo(self.transformed._predict(self._own(rows)))
        mean = self._distribution(rows).mean()
        if infinite := np.count_nonzero(np.isinf(mean)):
            warn(
                f"The mean of {self.sample.response.name} is infinite in {infinite:,} of "
                f"{len(mean):,} rows: the fitted tail of {self.transformed.sample.response.name} "
                "is too heavy for it to exist. Use the median, predict_quantiles(q=0.5), or a "
                'model with a lighter tail, such as errors="empirical".'
            )
        return mean

    @property
    def _columns(self) -> Floats | None:
        return self.transformed._columns

    def predict_interval(
        self, data: Any = None, *, coverage: float = 0.9, **options: Any
    ) -> pd.DataFrame:
        """Predict the fit's own band, which takes the same `options`, on the original scale."""
        return self._undo(self.transformed.predict_interval(data, coverage=coverage, **options))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result, with the rows that it was fitted to, for `qreg_toolkit.load`."""
        from .saving import save_results

        save_results(self.transformed, path, back_transformed=True)

    def _facts(self) -> list[tuple[str, Any]]:
        return [("Predictions of", self.sample.response.name), *self.transformed._facts()]

    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        return self.transformed._tables()

    def _notes(self) -> list[str]:
        left, column = self.transformed.sample.response.name, self.sample.response.name
        notes = [f"The figures above are on the scale of {left}; predictions are of {column}."]
        if self._name == "sqrt":
            notes.append(f"Any probability of a negative {left} goes to {column} = 0.")
        return [*self.transformed._notes(), *notes]
