"""The interface that every conditional distribution shares."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import Booleans, Floats, Integers, Seed, as_generator
from ..errors import InputError
from ..parallel import parallel_map, row_slices
from ..wording import count_rows
from . import quadrature
from .checks import as_floats, common_length
from .quadrature import Rule
from .uniforms import draw_shape, open_uniform

SupportKind: TypeAlias = Literal["continuous", "discrete", "mixed"]
Integrand: TypeAlias = Callable[[Rule, Floats], Floats]
Selection: TypeAlias = slice | Integers

# A block of work holds at most this many rows and this many numbers, so that it stays in the cache.
BLOCK_ROWS = 2**15
BLOCK_CELLS = 2**17

# The answers at -inf and +inf, which no kind then has to think about.
_AT_INFINITY = {
    "_cdf": (0.0, 1.0),
    "_cdf_below": (0.0, 1.0),
    "_sf": (1.0, 0.0),
    "_log_likelihood": (-np.inf, -np.inf),
    "_mass": (0.0, 0.0),
    "_crps": (np.inf, np.inf),
    "_mgf": (np.nan, np.nan),
}


class Distribution:
    """One probability distribution for each row of a data set.

    Arguments broadcast against the rows on their last axis, as in scipy: a scalar serves every row,
    a vector has one value per row, and a matrix is (values × rows). A distribution with one row
    takes arguments of any shape. NaN gives NaN.

    Attributes
    ----------
    support_kind : {"continuous", "discrete", "mixed"}
        Whether the distribution has a density, atoms, or both.

    Notes
    -----
    A new kind implements the methods whose names start with an underscore. They see one block at a
    time, as a finite (k × rows) or (k × 1) array, and may return anything that broadcasts to it.
    """

    support_kind: SupportKind = "continuous"
    _whole_numbers = False
    # Whether the only atom is at 0, with a density above it.
    _atom_at_zero = False
    _n_rows = 1
    # The attributes that hold one entry per row, or a single entry that all rows share.
    _per_row: ClassVar[tuple[str, ...]] = ()
    # Makes numpy and pandas hand `array + distribution` over to this class.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def cdf(self, y: ArrayLike) -> Floats:
        """Return P(Y ≤ y)."""
        return self._evaluate("_cdf", y)

    def cdf_below(self, y: ArrayLike) -> Floats:
        """Return P(Y < y), which differs from `cdf` at an atom."""
        return self._evaluate("_cdf_below", y)

    def sf(self, y: ArrayLike) -> Floats:
        """Return P(Y > y)."""
        return self._evaluate("_sf", y)

    def ppf(self, u: ArrayLike) -> Floats:
        """Return inf{y : F(y) ≥ u}: the ends of the support at 0 and 1, and NaN beyond them."""
        return self._evaluate("_ppf", u, "u")

    def quantile(self, q: ArrayLike) -> Floats:
        """Return every row's quantile at every level, as (rows × levels)."""
        levels = np.atleast_1d(as_floats(q, "q"))
        if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise InputError(f"q must be a level or a flat list of levels from 0 to 1, not {q!r}.")
        return self.ppf(levels[:, None]).T

    def log_likelihood(self, y: ArrayLike) -> Floats:
        """Return the log of the mass at an atom, and of the density elsewhere."""
        return self._evaluate("_log_likelihood", y)

    def logpdf(self, y: ArrayLike) -> Floats:
        """Return the log of `pdf`."""
        if self.support_kind == "discrete":
            raise InputError("This distribution is discrete and has no density. Use pmf or logpmf.")
        return self.log_likelihood(y)

    def pdf(self, y: ArrayLike) -> Floats:
        """Return the density or, at an atom of a mixed distribution, its mass."""
        return np.exp(self.logpdf(y))

    def logpmf(self, y: ArrayLike) -> Floats:
        """Return the log of `pmf`."""
        if self.support_kind == "discrete":
            return self.log_likelihood(y)
        with np.errstate(divide="ignore"):
            return np.log(self.pmf(y))

    def pmf(self, y: ArrayLike) -> Floats:
        """Return P(Y = y)."""
        if self.support_kind == "continuous":
            raise InputError("This distribution is continuous and has no atoms. Use pdf or logpdf.")
        return self._evaluate("_mass", y)

    def crps(self, y: ArrayLike) -> Floats:
        """Return the continuous ranked probability score, ∫ (F(t) − 1{y ≤ t})² dt."""
        return self._evaluate("_crps", y)

    def mean(self) -> Floats:
        """Return each row's mean: infinite or NaN where it does not exist."""
        return self._summarise("_mean")

    def var(self) -> Floats:
        """Return each row's variance: infinite or NaN where it does not exist."""
        return self._summarise("_var")

    def std(self) -> Floats:
        """Return each row's standard deviation."""
        return np.sqrt(self.var())

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Floats:
        """Draw Y = Q(U), with U uniform.

        Parameters
        ----------
        size : int or tuple, optional
            None gives one draw per row. A number gives that many draws of every row, as
            (size × rows), or as a vector if there is one row. A tuple is the whole shape.
        rng : int or numpy.random.Generator, optional
        """
        u = open_uniform(as_generator(rng), draw_shape(size, len(self)))
        return self._evaluate("_ppf", u, overwrite=True)

    def __len__(self) -> int:
        return self._n_rows

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, slice):
            return self._take(rows)
        chosen = np.atleast_1d(np.asarray(rows))
        if chosen.dtype == bool and chosen.shape == (len(self),):
            return self._take(np.flatnonzero(chosen))
        if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
            raise InputError("Choose rows by a slice, by positions or by a mask of all the rows.")
        if np.any((chosen < -len(self)) | (chosen >= len(self))):
            raise IndexError(f"A position is out of range for {len(self)} rows.")
        return self._take(chosen.astype(np.int64) % max(1, len(self)))

    def __add__(self, shift: ArrayLike) -> Distribution:
        return self._affine(shift, 1.0)

    def __sub__(self, shift: ArrayLike) -> Distribution:
        return self._affine(-as_floats(shift, "location"), 1.0)

    def __mul__(self, factor: ArrayLike) -> Distribution:
        return self._affine(0.0, factor)

    def __truediv__(self, divisor: ArrayLike) -> Distribution:
        with np.errstate(divide="ignore"):
            return self._affine(0.0, 1 / as_floats(divisor, "scale"))

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.support_kind}, {count_rows(len(self))}>"

    # What a kind must implement.

    def _cdf(self, y: Floats) -> Floats:
        raise NotImplementedError

    def _ppf(self, u: Floats) -> Floats:
        """Return quantiles at levels strictly between 0 and 1."""
        raise NotImplementedError

    def _log_likelihood(self, y: Floats) -> Floats:
        raise NotImplementedError

    # What a kind may improve on.

    def _support(self) -> tuple[Any, Any]:
        return -np.inf, np.inf

    def _tail_index(self) -> Any:
        """Return the order from which the moments of the upper tail diverge."""
        return np.inf

    def _sf(self, y: Floats) -> Floats:
        return 1 - self._cdf(y)

    def _cdf_below(self, y: Floats) -> Floats:
        return self._cdf(y if self.support_kind == "continuous" else np.nextafter(y, -np.inf))

    def _mass(self, y: Floats) -> Floats:
        if self.support_kind == "discrete":
            return np.exp(self._log_likelihood(y))
        return self._cdf(y) - self._cdf_below(y)

    def _at_scores(self, z: Floats) -> Floats:
        """Return the quantiles at the levels Φ(z)."""
        return self._ppf(np.clip(special.ndtr(z), 1e-300, 1 - 2**-53))

    def _rule(self, *cuts: Floats) -> Rule:
        """Return a rule for ∫ f(u, Q(u)) du, where f may have kinks at `cuts`, levels by row."""
        if self._whole_numbers and (rule := quadrature.over_counts(self._ppf, self._cdf)):
            return rule
        if self.support_kind == "continuous":
            return quadrature.over_scores(self._at_scores, cuts)
        return quadrature.over_fine_steps(self._at_scores)

    def _integrate(self, integrand: Integrand, y: Any, *cuts: Floats) -> Floats:
        """Integrate over the levels of each row; `y` and each cut have one value per row."""
        y = np.broadcast_to(y, len(self))
        total, start, size = np.empty(len(self)), 0, 32
        while start < len(self):
            rows = slice(start, start + size)
            rule = self._take(rows)._rule(*(columns(cut, rows) for cut in cuts))
            terms = integrand(rule, y[rows])
            total[rows] = np.einsum("ij,ij->j", *np.broadcast_arrays(terms, rule.weights))
            if np.isnan(total[rows]).any():  # a node with no weight may overflow
                total[rows] = (terms * rule.weights).sum(axis=0, where=rule.weights > 0)
            start, size = start + size, max(1, BLOCK_CELLS // 2 // len(terms))
        return total

    def _integrate_lines(self, integrand: Integrand, *arrays: Floats) -> Floats:
        """Call `_integrate` for each line of its (k × rows) arguments."""
        if len(self) == 1:
            copies = self._take(np.zeros(len(arrays[0]), dtype=np.int64))
            return copies._integrate(integrand, *(array[:, 0] for array in arrays))[:, None]
        return np.array([self._integrate(integrand, *lines) for lines in zip(*arrays, strict=True)])

    def _crps(self, y: Floats) -> Floats:
        def pinball(rule: Rule, y: Floats) -> Floats:
            return ((rule.values > y) - rule.levels) * (rule.values - y)

        return 2 * self._integrate_lines(pinball, y, self._cdf(y))

    def _mean(self) -> Floats:
        return self._integrate(lambda rule, _: rule.values, 0.0)

    def _var(self) -> Floats:
        return self._integrate(lambda rule, mean: (rule.values - mean) ** 2, self._mean())

    def _mgf(self, t: Floats) -> Floats:
        """Return log E exp(tY) for t ≥ 0, which is infinite where the expectation is."""

        def growth(rule: Rule, t: Floats) -> Floats:
            return np.exp(t * rule.values)

        return np.log(self._integrate_lines(growth, t))

    # The machinery.

    def _set_rows(self, **fields: Any) -> None:
        self._n_rows = common_length(fields)
        vars(self).update(fields)

    def _take(self, rows: Selection) -> Self:
        taken = copy.copy(self)
        taken._n_rows = len(range(len(self))[rows]) if isinstance(rows, slice) else len(rows)
        for name in self._per_row:
            if len(values := getattr(self, name)) != 1:
                setattr(taken, name, values[rows])
        return taken

    def _ready(self) -> Distribution:
        """Return one block of rows with all that is built on demand built, for repeated use."""
        return self

    def _affine(self, location: ArrayLike, scale: ArrayLike) -> Distribution:
        from .location_scale import LocationScale

        return LocationScale(self, location, scale)

    def _block_shape(self) -> tuple[int, int]:
        """Return the most rows, and the most values over all rows, in one block."""
        return BLOCK_ROWS, BLOCK_CELLS

    def _evaluate(
        self, method: str, argument: ArrayLike, name: str = "y", overwrite: bool = False
    ) -> Floats:
        values, n_rows = np.atleast_1d(as_floats(argument, name)), len(self)
        if n_rows != 1 and values.shape[-1] not in (1, n_rows):
            hint = " For several levels in every row, use quantile(q)." if name == "u" else ""
            raise InputError(
                f"{name} has {values.shape[-1]} values on its last axis, but the distribution has "
                f"{n_rows} rows. Give one value, one per row, or a column {name}[:, None].{hint}"
            )
        shape = values.shape if n_rows == 1 else (*values.shape[:-1], n_rows)
        if 0 in shape:
            return np.empty(shape)
        values = values.reshape(-1, 1 if n_rows == 1 else values.shape[-1])
        answer = values if overwrite else np.empty((len(values), n_rows))
        most_rows, most_cells = self._block_shape()

        def fill(block: tuple[slice, slice]) -> None:
            lines, rows = block
            part = self if n_rows <= most_rows else self._take(rows)
            with np.errstate(all="ignore"):
                answer[block] = part._ready()._guarded(method, columns(values[lines], rows))

        if n_rows <= most_rows and answer.size <= most_cells:
            fill((slice(None), slice(None)))
            return answer.reshape(shape)
        line_slices = row_slices(len(values), max(1, most_cells // min(n_rows, most_rows)))
        parallel_map(fill, [(i, j) for j in row_slices(n_rows, most_rows) for i in line_slices])
        return answer.reshape(shape)

    def _guarded(self, method: str, values: Floats) -> Floats:
        """Call a kind's method on the ordinary values, and answer for the others here."""
        ordinary: Booleans = (
            (values > 0) & (values < 1) if method == "_ppf" else np.isfinite(values)
        )
        if np.count_nonzero(ordinary) == ordinary.size:
            return getattr(self, method)(values)
        ends, limits = (
            ((0.0, 1.0), self._support())
            if method == "_ppf"
            else ((-np.inf, np.inf), _AT_INFINITY[method])
        )
        answer = getattr(self, method)(np.where(ordinary, values, 0.5))
        beyond = np.where(
            values == ends[0], limits[0], np.where(values == ends[1], limits[1], np.nan)
        )
        return np.where(ordinary, answer, beyond)

    def _summarise(self, method: str) -> Floats:
        answer = np.empty(len(self))

        def fill(rows: slice) -> None:
            with np.errstate(all="ignore"):
                answer[rows] = getattr(self._take(rows)._ready(), method)()

        if len(self):
            parallel_map(fill, row_slices(len(self), self._block_shape()[0]))
        return answer

    def _cells(self, values: Floats, chosen: Booleans) -> tuple[Self, Floats]:
        """Return a distribution with one row per chosen cell of a block, and the cells' values."""
        return self._take(np.nonzero(chosen)[1]), np.broadcast_to(values, chosen.shape)[chosen]


def columns(values: Floats, rows: Selection) -> Floats:
    """Return the part of an argument that belongs to some rows; a single column serves them all."""
    return values if values.shape[-1] == 1 else values[..., rows]
