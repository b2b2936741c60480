"""Simulation by the inverse transform."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arguments import Floats, Seed
from ..errors import InputError
from .base import Distribution
from .scipy_adapter import from_scipy
from .user_functions import from_cdf, from_quantile_function


def as_distribution(source: Any) -> Distribution:
    """Return one of our distributions from itself, from scipy's, or from a quantile function."""
    if isinstance(source, Distribution):
        return source
    if hasattr(getattr(source, "dist", source), "numargs"):
        return from_scipy(source)
    return from_quantile_function(getattr(source, "ppf", getattr(source, "icdf", source)))


def inverse_transform(
    quantile_function: Any = None,
    size: int | tuple[int, ...] | None = None,
    rng: Seed = None,
    *,
    cdf: Callable[[Floats], Any] | None = None,
    support: tuple[float, float] | None = None,
) -> Floats:
    """Draw Y = Q(U) with U uniform, so that Y has the quantile function Q.

    Parameters
    ----------
    quantile_function : callable or distribution
        Q as a function of a vector of levels, a scipy distribution, or one of ours.
    size : int or tuple, optional
        As for `Distribution.rvs`; one draw by default.
    rng : int or Generator, optional
        The source of randomness.
    cdf : callable, optional
        Instead of Q, a distribution function F. Then Q(u) = inf{y : F(y) ≥ u} is found numerically.
    support : pair of float, optional
        The ends within which the formula of `cdf` holds.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> waits = inverse_transform(lambda u: -np.log1p(-u), 1000, rng=0)
    >>> same = inverse_transform(cdf=lambda y: -np.expm1(-y), size=1000, rng=0)
    """
    if (quantile_function is None) == (cdf is None):
        raise InputError("Give either a quantile function or cdf=, and not both.")
    if cdf is not None:
        ends = (-np.inf, np.inf) if support is None else support
        return from_cdf(cdf, support=ends).rvs(size, rng)
    if support is not None:
        raise InputError("support= goes with cdf=; a quantile function sets its own support.")
    return as_distribution(quantile_function).rvs(size, rng)
