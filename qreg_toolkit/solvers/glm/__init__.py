"""Maximum likelihood for generalised linear models, by Newton's method over blocks of rows.

The source of rows holds ``"endog"`` and, optionally, ``"offset"``, ``"weights"`` (the product of
every kind of weight) and ``"freq_weights"`` (the factor of that product that counts rows).
"""

from .base import Family
from .families import FAMILIES, make_family
from .fit import GLMFit, fit_glm
from .links import Link, make_link

__all__ = ["FAMILIES", "Family", "GLMFit", "Link", "fit_glm", "make_family", "make_link"]
