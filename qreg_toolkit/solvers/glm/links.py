"""Link functions: the map from a linear predictor η to a mean μ, and its derivatives.

statsmodels supplies every link but the three defaults. Those are written here because its log and
logit clip the mean at 2e-16, which makes a fit depend on the units of the response.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from scipy import special

from ...arguments import Floats, check_choice

# Far below any real mean, and its square is still a number.
SMALLEST_MEAN = 1e-150

_STATSMODELS_CLASSES = {
    "identity": "Identity",
    "log": "Log",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "loglog": "LogLog",
    "cauchit": "Cauchy",
    "logc": "LogC",
    "sqrt": "Sqrt",
    "inverse": "InversePower",
    "inverse_squared": "InverseSquared",
}
_NAMES = {cls.lower(): name for name, cls in _STATSMODELS_CLASSES.items()}
_NAMES |= {"inverse_power": "inverse", "inverse_squared": "inverse_squared"}


class Link:
    """The identity link, and the interface of the others."""

    name = "identity"
    # Whether η has no units, so that a change of 1 in it is large whatever the data.
    unitless = False

    def __call__(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats, mean: Floats) -> Any:
        """Return μ′(η)."""
        return 1.0

    def bend(self, eta: Floats, mean: Floats) -> Any:
        """Return μ″(η) / μ′(η)."""
        return 0.0

    def to_statsmodels(self) -> Any:
        return _statsmodels_link(self.name)


class Log(Link):
    name = "log"
    unitless = True

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, eta: Floats) -> Floats:
        return np.maximum(np.exp(eta), SMALLEST_MEAN)

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        return mean

    def bend(self, eta: Floats, mean: Floats) -> float:
        return 1.0


class Logit(Link):
    name = "logit"
    unitless = True

    def __call__(self, mean: Floats) -> Floats:
        return special.logit(mean)

    def mean(self, eta: Floats) -> Floats:
        # As scipy's expit, but numpy's exponential vectorises.
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-eta))

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def bend(self, eta: Floats, mean: Floats) -> Floats:
        return 1 - 2 * mean


class StatsmodelsLink(Link):
    """Any instance of ``statsmodels.genmod.families.links.Link``."""

    def __init__(self, link: Any) -> None:
        from statsmodels.genmod.families import links

        self.link = link
        self.name = link_name(link) or type(link).__name__
        self.unitless = isinstance(link, links.Logit | links.Log | links.LogC)

    def __call__(self, mean: Floats) -> Floats:
        return self.link(mean)

    def mean(self, eta: Floats) -> Floats:
        return self.link.inverse(eta)

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        return self.link.inverse_deriv(eta)

    def bend(self, eta: Floats, mean: Floats) -> Floats:
        return np.nan_to_num(self.link.inverse_deriv2(eta) / self.link.inverse_deriv(eta))

    def to_statsmodels(self) -> Any:
        return self.link


_OWN = {link.name: link for link in (Link(), Log(), Logit())}


def make_link(link: Any) -> Link:
    """Return the link that a name or a statsmodels link stands for."""
    if isinstance(link, Link):
        return link
    if hasattr(link, "inverse_deriv"):
        link = link() if isinstance(link, type) else link
        return _OWN.get(link_name(link) or "") or StatsmodelsLink(link)
    if isinstance(link, str) and (power := re.fullmatch(r"power\((-?\d*\.?\d+)\)", link)):
        from statsmodels.genmod.families.links import Power

        return StatsmodelsLink(Power(float(power[1]))) if float(power[1]) else _OWN["log"]
    name = check_choice(link, "link", _STATSMODELS_CLASSES)
    return _OWN.get(name) or StatsmodelsLink(_statsmodels_link(name))


def link_name(link: Any) -> str | None:
    """Return the name that `make_link` knows a statsmodels link by, if it has one."""
    if not type(link).__module__.startswith("statsmodels."):
        return None
    if (kind := type(link).__name__.lower()) == "power":
        return f"power({np.format_float_positional(float(link.power), trim='-')})"
    return _NAMES.get(kind)


def _statsmodels_link(name: str) -> Any:
    from statsmodels.genmod.families import links

    return getattr(links, _STATSMODELS_CLASSES[name])()
