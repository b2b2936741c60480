"""Which models suit a response, for those who have not chosen their own."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arguments import check_choice
from ..design import Sample
from ..display.predictor_axis import PredictorAxis
from ..errors import EstimationError, InputError, QregWarning
from ..models.counts import quantreg_counts
from ..models.glm import glm
from ..models.local import local
from ..models.mean_variance import mean_variance
from ..models.quantreg import quantreg
from .compare.run import FIT_ERRORS

_BUILDERS: Mapping[str, Any] = {
    f.__name__: f for f in (glm, local, mean_variance, quantreg, quantreg_counts)
}
# Whole numbers that all lie above this, such as prices, are as good as continuous.
_LARGE_COUNT = 30
# Values that all lie below this are amounts in large units, or shares to which 1 is no limit.
_SMALL_SHARE = 0.1
# A predictor with fewer distinct values gets no curve.
_FEWEST_FOR_CURVE = 20
#: The roles that scale a response, by the models that take them.
_SIZES = {"glm": {"exposure", "trials"}, "quantreg_counts": {"exposure"}}
# A spline or polynomial of one column, which is captured.
_CURVE = re.compile(r"(?<![\w.`])(?:s|bs|ns|cr|cc|poly)\(\s*(`[^`]*`|[\w.]+)\s*(?:,[^()]*)?\)")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    """A model as the call that fits it, so that the same call can be run and printed."""

    name: str
    assumes: str
    builder: str
    options: Mapping[str, Any] = field(default_factory=dict)
    fit_options: Mapping[str, Any] = field(default_factory=dict)
    of_logarithm: bool = False
    curved: bool = False
    formula: str = ""

    @property
    def is_flexible(self) -> bool:
        """Whether it finds a shape that the user's formula does not give."""
        return self.curved or self.builder == "local"

    def fit(self, data: Any) -> Any:
        return _BUILDERS[self.builder](self.formula, data, **self.options).fit(**self.fit_options)

    def code(self) -> str:
        """Return the Python expression that `fit` evaluates."""
        arguments = ", ".join([repr(self.formula), "data", *keywords(self.options)])
        return f"qt.{self.builder}({arguments}).fit({', '.join(keywords(self.fit_options))})"


def _glm(name: str, assumes: str, family: str, **options: Any) -> Candidate:
    return Candidate(name, assumes, "glm", {"family": family, **options})


_LINEAR_MEAN = "A linear mean, a log-linear variance, and"
CATALOGUE = {
    "gaussian": _glm("Least squares", "A linear mean, and normal errors of one size.", "gaussian"),
    "log_normal": Candidate(
        "Log-normal", "Least squares for the logarithm of the response.", "glm", of_logarithm=True
    ),
    "gamma": _glm("Gamma GLM", "A log-linear mean, and a spread in proportion to it.", "gamma"),
    "gamma_identity": _glm(
        "Linear gamma GLM",
        "A linear mean, and a spread in proportion to it.",
        "gamma",
        link="identity",
    ),
    "inverse_gaussian": _glm(
        "Inverse Gaussian GLM", "A log-linear mean, and a long upper tail.", "inverse_gaussian"
    ),
    "tweedie": _glm("Tweedie GLM", "A log-linear mean, with a chance of exactly 0.", "tweedie"),
    "beta": _glm("Beta regression", "A logit-linear mean, strictly between 0 and 1.", "beta"),
    "poisson": _glm("Poisson GLM", "A log-linear mean, and a variance equal to it.", "poisson"),
    "negative_binomial": _glm(
        "Negative binomial", "A log-linear mean, and a larger variance.", "negative_binomial"
    ),
    "binomial": _glm("Logistic regression", "Linear log odds.", "binomial"),
    "probit": _glm("Probit", "A linear normal score of the chance.", "binomial", link="probit"),
    "cloglog": _glm(
        "Complementary log-log",
        "A chance that nears 1 faster than it nears 0.",
        "binomial",
        link="cloglog",
    ),
    "mean_variance": Candidate(
        "Mean and variance", f"{_LINEAR_MEAN} normal errors.", "mean_variance"
    ),
    "mean_variance_t": Candidate(
        "Mean and variance (t)",
        f"{_LINEAR_MEAN} heavy-tailed errors.",
        "mean_variance",
        {"errors": "t"},
        {"iterate": True},
    ),
    "quantreg": Candidate(
        "Quantile regression", "Each quantile is linear; no distribution.", "quantreg"
    ),
    "quantreg_smooth": Candidate(
        "Smooth quantiles",
        "Each quantile is a smooth curve along the main predictor; no distribution.",
        "quantreg",
        curved=True,
    ),
    "quantreg_counts": Candidate(
        "Quantiles of counts", "Each quantile is log-linear; no distribution.", "quantreg_counts"
    ),
    "local": Candidate("Nearest neighbours", "Only that similar rows behave alike.", "local"),
    "local_binomial": Candidate(
        "Nearest neighbours",
        "Only that similar rows have similar chances.",
        "local",
        {"family": "binomial"},
    ),
}
_FREE = ("quantreg", "quantreg_smooth", "local")
SUITED = {
    "continuous": ("gaussian", "mean_variance", "mean_variance_t", *_FREE),
    "positive": ("gaussian", "log_normal", "gamma", "gamma_identity", "mean_variance", *_FREE),
    "non-negative": ("gaussian", "tweedie", "mean_variance", *_FREE),
    "count": ("poisson", "negative_binomial", "quantreg_counts", "local"),
    "binary": ("binomial", "probit", "cloglog", "local_binomial"),
    "proportion": ("gaussian", "beta", *_FREE),
    "successes": ("binomial", "probit", "cloglog"),
}


def keywords(options: Mapping[str, Any]) -> list[str]:
    """Write keyword arguments as Python."""
    return [f"{name}={value!r}" for name, value in options.items()]


def split_formula(formula: str) -> tuple[str, str]:
    """Return the two sides of a valid formula; a quoted name may hold a tilde of its own."""
    left = re.match(r"""(`[^`]*`|'[^']*'|"[^"]*"|[^~])*""", formula)
    end = left.end() if left else 0
    return formula[:end].strip(), formula[end + 1 :].strip()


def read_sample(formula: str, data: Any, roles: Mapping[str, Any]) -> Sample:
    """Read a formula whose response may have two labels, refusing what no model could fit."""
    try:
        return Sample.from_formulas({"mean": formula}, data, roles=roles, binary_response=True)
    except InputError:
        # This says more about a column of numbers that holds some text.
        return Sample.from_formulas({"mean": formula}, data, roles=roles)


def response_kind(sample: Sample) -> str:
    """Return the key of `SUITED` that describes the response."""
    y, roles = sample.rows.y, sample.role_columns
    lowest, highest = y.min(), y.max()
    if lowest == highest:
        raise InputError(
            f"{sample.response.name} has only one value, so there is nothing to model."
        )
    if "trials" in roles:
        return "successes"
    if lowest < 0 or sample.response.transform not in (None, "other"):
        return "continuous"
    if (y == np.rint(y)).all():
        sized = "exposure" in roles or sample.rows.offset
        if highest == 1 and not sized:
            return "binary"
        if lowest < _LARGE_COUNT or sized:
            return "count"
    if _SMALL_SHARE < highest <= 1:
        return "proportion"
    return "positive" if lowest > 0 else "non-negative"


def ranking_score(kind: str) -> str:
    """Return the score that ranks models: a few quantiles say little about a small count."""
    return "crps" if kind in ("binary", "count", "successes") else "pinball"


def choose(
    keys: Iterable[str],
    formula: str,
    sample: Sample,
    x: str | None = None,
    levels: Sequence[float] = (0.5,),
) -> list[Candidate]:
    """Return entries of the catalogue for this formula, each with the roles that it can take.

    The smooth one is left out unless the main predictor `x` is a straight line in the formula.
    """
    chosen = []
    for key in keys:
        entry = CATALOGUE[check_choice(key, "model", CATALOGUE)]
        if own := _formula_for(entry, formula, sample, PredictorAxis(sample, x).name):
            options = {**entry.options, **_roles_for(entry, sample.role_columns)}
            fit_options = {"q": list(levels)} if "quantreg" in entry.builder else entry.fit_options
            chosen.append(replace(entry, formula=own, options=options, fit_options=fit_options))
    return chosen


def _formula_for(entry: Candidate, formula: str, sample: Sample, x: str | None) -> str | None:
    left, right = split_formula(formula)
    if entry.of_logarithm:
        return f"log({left}) ~ {right}"
    if entry.builder == "local" and _CURVE.search(right):
        return f"{left} ~ " + _CURVE.sub(r"\1", right)
    if not entry.curved:
        return formula
    if x is None or straight_term(sample, x) is None:
        return None
    curved, count = re.subn(rf"(^|\+ *)(`?{re.escape(x)}`?)(?= *(\+|$))", r"\1s(\2)", right)
    enough = sample.frame[x].nunique() >= _FEWEST_FOR_CURVE
    return f"{left} ~ {curved}" if count == 1 and enough else None


def straight_term(sample: Sample, x: str) -> str | None:
    """Return the term that is the number `x` itself, if no other term uses that column."""
    name = re.compile(rf"(?<![\w.]){re.escape(x)}(?![\w.(])")
    using = [term for term in sample.parts["mean"].slices if name.search(term)]
    alone = [term.strip("`") for term in using] == [x]
    return using[0] if alone and sample.predictors[x].kind == "number" else None


def _roles_for(entry: Candidate, roles: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(roles)
    if entry.builder == "local":
        given.pop("groups", None)
    return given


@dataclass
class Fitted:
    """By candidate's name: its fit, the reason that it has none, and the warnings that it gave."""

    fits: dict[str, Any] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=dict)


def fit_candidates(candidates: Sequence[Candidate], data: Any) -> Fitted:
    """Fit those that can be fitted, raising only if none can."""
    if not candidates:
        raise InputError("quantreg_smooth needs a plain term that is a number with many values.")
    fitted = Fitted()
    for candidate in candidates:
        name, taken = candidate.name, _SIZES.get(candidate.builder, set())
        if sizes := _SIZES["glm"] & {*candidate.options} - taken:
            fitted.failures[name] = f"It cannot take {' or '.join(sorted(sizes))} into account."
            continue
        _log.info("Fitting: %s", name)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", QregWarning)
            try:
                fitted.fits[name] = candidate.fit(data)
            except FIT_ERRORS as error:
                fitted.failures[name] = str(error)
        ours = (str(w.message) for w in caught if issubclass(w.category, QregWarning))
        fitted.warnings[name] = list(dict.fromkeys(ours))
    if not fitted.fits:
        reasons = {why: name for name, why in reversed(fitted.failures.items())}
        listed = " ".join(f"{name}: {why}" for why, name in reversed(reasons.items()))
        raise EstimationError(f"No model could be fitted. {listed}")
    return fitted
