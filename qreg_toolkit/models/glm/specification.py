"""From what users call a family and a link to the options of a model."""

from __future__ import annotations

from typing import Any

from ...arguments import check_choice
from ...errors import InputError, warn
from ...solvers.glm import FAMILIES, make_link
from ...solvers.glm.links import link_name

STATSMODELS_FAMILIES = {
    "gaussian": "Gaussian",
    "poisson": "Poisson",
    "binomial": "Binomial",
    "negative_binomial": "NegativeBinomial",
    "gamma": "Gamma",
    "inverse_gaussian": "InverseGaussian",
    "tweedie": "Tweedie",
}
_NAMED_POWERS = {0: "gaussian", 2: "gamma", 3: "inverse_gaussian"}


def family_options(family: Any, link: Any) -> dict[str, Any]:
    """Return the family's name, its link, and its parameter if the caller has fixed that."""
    parameter = None
    if hasattr(family, "loglike_obs"):
        if link is not None:
            raise InputError("Give the link once: in the statsmodels family, or as link=.")
        if isinstance(family, type):
            raise InputError(f"family needs an instance: write {family.__name__}().")
        family, link, parameter = read_statsmodels_family(family)
        if family == "negative_binomial" and parameter == 1:
            warn(
                "This statsmodels family fixes the negative binomial's α at 1, which is its "
                'default. To estimate α, use family="negative_binomial".'
            )
    return options_of(check_choice(family, "family", FAMILIES), link, parameter)


def options_of(name: str, link: Any, parameter: float | None) -> dict[str, Any]:
    """Return a model's options, in which a link is its name wherever it has one."""
    link = FAMILIES[name].default_link if link is None else link
    link = link() if isinstance(link, type) else link
    make_link(link)
    return {"family": name, "link": link_name(link) or link, "parameter": parameter}


def read_statsmodels_family(family: Any) -> tuple[str, Any, float | None]:
    """Return the name, link and fixed parameter of a statsmodels family."""
    names = {cls: name for name, cls in STATSMODELS_FAMILIES.items()}
    kind = type(family)
    if kind.__name__ not in names or not kind.__module__.startswith("statsmodels."):
        raise InputError(
            f"The family {kind.__name__} has no known distribution. Use one of "
            f"{', '.join(map(repr, FAMILIES))}."
        )
    name, parameter = names[kind.__name__], None
    if name == "negative_binomial":
        if not (parameter := float(family.alpha)) >= 0:
            raise InputError(f"The negative binomial's α must not be negative, but is {parameter}.")
    elif name == "tweedie" and family.var_power in _NAMED_POWERS:
        name = _NAMED_POWERS[family.var_power]
    elif name == "tweedie" and not 1 < (parameter := float(family.var_power)) < 2:
        raise InputError(
            f"A Tweedie power must lie strictly between 1 and 2, but var_power is {parameter:g}. "
            'To estimate the power, use family="tweedie".'
        )
    return name, family.link, parameter
