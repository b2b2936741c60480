"""Linear hypotheses about named coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import patsy

from ..arguments import Floats
from ..errors import InputError


def linear_hypotheses(hypotheses: Any, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Return R and r of Rβ = r from text, a matrix or a pair, as statsmodels' tests take them."""
    try:
        constraint = patsy.DesignInfo(list(names)).linear_constraint(hypotheses)
    except (patsy.PatsyError, ValueError, TypeError) as error:
        listed = ", ".join(names[:12]) + ", …" * (len(names) > 12)
        raise InputError(
            f"The hypothesis cannot be read: {error}\nThe coefficients are: {listed}."
        ) from None
    return constraint.coefs, constraint.constants[:, 0]
