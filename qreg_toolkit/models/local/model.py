"""The specification of a local model, and its fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...arguments import check_choice, check_count, check_positive
from ...design import Sample
from ...design.variables import predictor_variables
from ...errors import InputError
from ...solvers.glm import FAMILIES, Family, make_family
from ...solvers.neighbours import KERNELS, Neighbours, SortedRows, Window
from ..glm.checks import check_response
from ..glm.specification import family_options
from ..model import Model
from .estimator import Estimator
from .results import LocalResults
from .space import Space
from .tuning import choose_power, choose_size


def local(
    formula: str,
    data: Any,
    *,
    k: int | None = None,
    bandwidth: float | Mapping[str, float] | None = None,
    kernel: str = "uniform",
    degree: int = 0,
    family: Any = None,
    weights: Any = None,
    missing: str = "drop",
) -> Local:
    """Specify a model that answers each x from the rows near it.

    Parameters
    ----------
    formula : str
        Such as ``"accel ~ times"``. Numbers are divided by their standard deviations, and
        neighbours share their categories where the data allow.
    data : frame
    k : int, optional
        The number of neighbours; rows tied with the last are kept too. With neither `k` nor
        `bandwidth`, leave-one-out pinball loss chooses `k`.
    bandwidth : float or dict, optional
        The window's half-width, or a Gaussian kernel's standard deviation. It is in the
        predictor's units if there is one number, and in standard deviations if there are several.
        A dict gives each its own, in its own units.
    kernel : {"uniform", "triangular", "epanechnikov", "tricube", "gaussian"}
    degree : {0, 1}
        0 takes each neighbourhood as it is. 1 fits it linearly, which removes the bias of a slope.
    family : str or statsmodels family, optional
        As for `glm`. It gives local likelihood: that distribution, with parameters that vary
        freely. By default no distribution is assumed.
    weights : column name, Series or array, optional
        Multiply the kernel's weights.
    missing : {"drop", "raise"}

    Returns
    -------
    Local
        Call its ``fit()``.
    """
    if k is not None and bandwidth is not None:
        raise InputError("Give k or bandwidth, not both.")
    if isinstance(bandwidth, Mapping):
        bandwidth = {name: check_positive(width, "bandwidth") for name, width in bandwidth.items()}
    elif bandwidth is not None:
        bandwidth = check_positive(bandwidth, "bandwidth")
    if (degree := check_count(degree, "degree", least=0)) > 1:
        raise InputError(f"degree must be 0 or 1, not {degree}.")
    assumed = (
        {"family": None, "parameter": None} if family is None else family_options(family, None)
    )
    name, link = assumed["family"], assumed.pop("link", None)
    if name and degree and link != (usual := FAMILIES[name].default_link):
        raise InputError(f"A local {name} fit of degree 1 uses the {usual} link, and no other.")
    sample = Sample.from_formulas(
        {"mean": formula},
        data,
        roles={"weights": weights},
        missing=missing,
        binary_response=name == "binomial",
    )
    return Local(
        sample,
        k=None if k is None else check_count(k, "k"),
        bandwidth=bandwidth,
        kernel=check_choice(kernel, "kernel", KERNELS),
        degree=degree,
        **assumed,
    )


class Local(Model):
    """A local model before fitting; `local` makes one."""

    kind = "local"

    def _validate(self) -> None:
        n, k, name = len(self.sample.rows), self.options["k"], self.sample.response.name
        if k is not None and k > n:
            raise InputError(f"k is {k:,}, but there are only {n:,} usable rows.")
        if self.family is not None:
            whole = check_response(self.source(), self.family, name, trials=False).whole
            if self.family.discrete and not whole:
                raise InputError(f"The {self.family.name} family needs whole numbers in {name!r}.")
        self.space  # noqa: B018  (refuses predictors and bandwidths that it cannot use)

    @cached_property
    def family(self) -> Family | None:
        """The assumed family, if there is one."""
        name = self.options["family"]
        return None if name is None else make_family(name, None, self.options["parameter"])

    @cached_property
    def space(self) -> Space:
        """The common scale of the predictors."""
        if not (variables := predictor_variables(self.sample, self.sample.rows)):
            raise InputError("A local model needs a predictor, as in 'y ~ x'.")
        return Space(variables, self.options["k"], self.options["bandwidth"])

    @cached_property
    def _untuned(self) -> Estimator:
        rows, space, options = self.sample.rows, self.space, self.options
        assert rows.y is not None
        places = space.places(predictor_variables(self.sample, rows))
        neighbours = Neighbours(places, space.caps, rows.roles.get("weights"))
        window = Window(options["k"], space.bandwidth, options["kernel"])
        equal = window.kernel == "uniform" and neighbours.weights is None
        line = SortedRows.of(places, rows.y) if equal and space.caps.tolist() == [np.inf] else None
        return Estimator(neighbours, line, rows.y, window, options["degree"], self.family)

    def estimator(self, k: int | None, power: float | None) -> Estimator:
        """Return the method with this number of neighbours, and this Tweedie power if any."""
        untuned, family = self._untuned, self.family
        if family is not None and power is not None:
            family = replace(family, parameter=power, free=False)
        return replace(untuned, window=replace(untuned.window, k=k), family=family)

    def fit(self) -> LocalResults:
        """Index the rows, and cross-validate whatever was left open.

        Returns
        -------
        LocalResults
        """
        k = self.options["k"]
        sizes: list[int] = []
        losses: list[float] = []
        power = (
            1.5 if self.options["family"] == "tweedie" and not self.options["parameter"] else None
        )
        estimator = self.estimator(k, power)
        if k is None and self.options["bandwidth"] is None:
            k, sizes, losses = choose_size(estimator)
        if power is not None:
            power = choose_power(self.estimator(k, power))
        return LocalResults(self, {}, {"k": k, "power": power, "sizes": sizes, "losses": losses})
