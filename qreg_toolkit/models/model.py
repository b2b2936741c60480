"""What every model is: prepared data and options, frozen."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ..arguments import Floats
from ..design import Rows, Sample, Terms
from ..errors import InputError, warn
from ..solvers.blocks import RowSource
from ..solvers.smooth.curves import Curve, whiten_penalised
from ..solvers.whitening import Whitened


class Model(ABC):
    """A model before fitting. Fitting never changes it.

    Attributes
    ----------
    kind : str
        The name under which results of this model are saved.
    sample : Sample
        The model's own copy of the data, with all that prepares new data in the same way.
    options : mapping
        The choices made when the model was specified.
    """

    kind: ClassVar[str]
    honours_monotone: ClassVar[bool] = False
    #: Dask workers get this object's caches too, because they cannot make passes of their own.
    caches_passes = True
    _whitened: Whitened | None = None

    def __init__(self, sample: Sample, **options: Any) -> None:
        self.sample = sample
        self.options: Mapping[str, Any] = options
        for smooth in (smooth for terms in sample.parts.values() for smooth in terms.smooths):
            if smooth.monotone and not self.honours_monotone:
                raise InputError(
                    f"Only quantreg can hold {smooth.term} monotone. Use that, or drop monotone=."
                )
        self._validate()

    @classmethod
    def restore(cls, sample: Sample, options: Mapping[str, Any]) -> Self:
        """Build a model from its parts, whatever the signature of its constructor."""
        model = cls.__new__(cls)
        Model.__init__(model, sample, **options)
        return model

    def with_data(self, data: Any) -> Self:
        """Return the same specification on other data."""
        return self.restore(self.sample.resample(data), self.options)

    @abstractmethod
    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """Estimate the model and return its results."""

    def _validate(self) -> None:  # noqa: B027  (most models have nothing to add)
        """Refuse data or options that this kind of model cannot take."""

    def source(self) -> RowSource:
        """Return the fitted rows as the solvers take them.

        The arrays are ``"endog"``, each role under its own name, and ``"offset"``, which sums the
        role and the formula's ``offset(...)`` terms. A model overrides this to derive others.
        """
        return self.sample.source(row_arrays)

    def whitened(self) -> Whitened:
        """Return the design in orthonormal coordinates, warning once of aliased columns."""
        if self._whitened is None:
            names = self.sample.parts["mean"].names
            self._whitened = whiten_terms(self.source(), names, self.curves())
        return self._whitened

    def curves(self, part: str = "mean") -> list[Curve]:
        """Return a part's ``s(x)`` curves as the solvers take them."""
        return _curves_of(self.sample.parts[part])

    def __getstate__(self) -> dict[str, Any]:
        return {"sample": self.sample, "options": self.options}

    def __repr__(self) -> str:
        formulas = ", ".join(filter(None, self.sample.formulas.values())) or "from arrays"
        return f"<{self.kind} model: {formulas}; call .fit() to estimate it>"


def row_arrays(rows: Rows) -> dict[str, Any]:
    """Return the design as ``"exog"``, with the arrays that `Model.source` describes."""
    return {**rows.roles, "exog": rows.exog["mean"], "endog": rows.y, "offset": total_offset(rows)}


def total_offset(rows: Any, part: str = "mean") -> Any:
    """Return the sum of a part's ``offset(...)`` terms and the offset role, or None."""
    offsets = [rows.offset.get(part), rows.roles.get("offset") if part == "mean" else None]
    present = [offset for offset in offsets if offset is not None]
    return sum(present[1:], present[0]) if present else None


def response_less_offset(rows: Rows) -> Floats:
    """Return what is left for the coefficients of an additive model to fit."""
    offset = total_offset(rows)
    return rows.y if offset is None else rows.y - offset


def _curves_of(terms: Terms) -> list[Curve]:
    curves = []
    for smooth in terms.smooths:
        own = np.eye(smooth.slopes.shape[1], len(terms.names), smooth.slice.start)
        rises = -smooth.slopes if smooth.monotone == "decreasing" else smooth.slopes
        curves.append(
            Curve(smooth.roughness @ own, smooth.penalty, rises @ own if smooth.monotone else None)
        )
    return curves


def whiten_terms(source: RowSource, names: Any, curves: Sequence[Curve] = ()) -> Whitened:
    """Whiten a design, naming the columns that the data cannot tell apart from earlier ones."""
    n_free = source.n_columns - sum(curve.rank for curve in curves if curve.fixed != 0)
    if source.n_rows < n_free:
        raise InputError(
            f"The model has {n_free} {'unpenalised ' * bool(curves)}coefficients but only "
            f"{source.n_rows} usable rows. Use fewer terms or more rows."
        )
    whitened = whiten_penalised(source, curves)
    if whitened.rank == 0:
        raise InputError("The model has no column that is not zero throughout.")
    if whitened.rank < len(names):
        aliased = ", ".join(repr(names[j]) for j in np.flatnonzero(~whitened.kept))
        warn(
            f"Aliased, so dropped and shown as NaN: {aliased}. In these rows each is a linear "
            "combination of the columns before it."
        )
    return whitened
