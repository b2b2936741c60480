"""What the best model says, in plain words and one small table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import band_levels
from ...display.predictor_axis import PredictorAxis
from ...display.text import format_percent, format_pvalue, format_value
from ...errors import QregError
from ..candidates import CATALOGUE, straight_term
from ..compare.verdict import ALPHA
from .study import Study

KINDS = {
    "continuous": "a continuous number",
    "positive": "a positive number",
    "non-negative": "a positive number or exactly 0",
    "count": "a count",
    "binary": "one of two outcomes",
    "proportion": "a proportion",
    "successes": "a number of successes out of some trials",
}
_MOST_CASES = 12
# A band whose width changes by less than this factor is described as even.
_EVEN = 1.2


@dataclass(frozen=True)
class Reading:
    """`meaning` explains quantiles for this response; `findings` read the `table`."""

    meaning: str
    findings: list[str]
    table: pd.DataFrame
    held: str
    remarks: list[str]


def read(study: Study) -> Reading:
    """Describe the best model at low, middling and high values of the main predictor."""
    fit, x, y = study.on_common_scale(study.comparison.best), study.x, study.sample.response.name
    cases, typical = _cases(study), study.sample.typical()
    frame = pd.DataFrame([typical if x is None else {**typical, x: case} for case in cases])
    labels = pd.Index([_short(case) for case in cases], name=x)
    places = ["" if x is None else f"where {x} is {label}, " for label in labels]
    held = ", ".join(f"{name} = {_short(v)}" for name, v in typical.items() if name != x)
    law = fit.get_distribution(frame)
    if study.kind == "binary":
        event = f"{y} is {_success(study)}"
        table = pd.DataFrame({f"Chance that {event}": law.mean()}, index=labels)
        findings = [
            _capital(f"{places[i]}the chance that {event} is {_chance(table.iloc[i, 0])}.")
            for i in _extremes(study, law.mean())
        ]
        return Reading(_meaning(study), findings, table, held, _shape(study))
    low, high = band_levels(study.coverage)
    quantiles = fit.predict_quantiles(frame, [low, 0.5, high]).to_numpy()
    headings = [f"{format_percent(low)} quantile", "Median", f"{format_percent(high)} quantile"]
    table = pd.DataFrame(quantiles, index=labels, columns=headings).assign(Mean=law.mean())
    # With very heavy tails there is no mean.
    table = table.dropna(axis=1, how="all")
    stepped = study.kind in ("count", "successes", "non-negative")
    share = "at least " * stepped + format_percent(study.coverage)
    shown = _extremes(study, quantiles.mean(axis=1))
    findings = [
        _capital(
            f"{places[i]}the median {y} is {_short(quantiles[i, 1])}, and {share} of outcomes lie "
            f"from {_short(quantiles[i, 0])} to {_short(quantiles[i, 2])}."
        )
        for i in shown
    ]
    if len(shown) > 1:
        widths = (quantiles[:, 2] - quantiles[:, 0])[shown]
        findings += _spread(study, widths, labels[shown].tolist())
    return Reading(_meaning(study), findings, table, held, _shape(study) or _slopes(study))


def _short(value: Any) -> str:
    return format_value(value, 4)


def _capital(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]


def _chance(chance: float) -> str:
    if not 1e-4 <= chance <= 1 - 1e-4:
        return "under 0.01%" if chance < 0.5 else "over 99.99%"
    return f"{chance:.0%}" if 0.01 <= chance <= 0.99 else f"{100 * chance:.4g}%"


def _success(study: Study) -> str:
    success = study.sample.response.success
    return "1" if success is None else format_value(success)


def _cases(study: Study) -> list[Any]:
    if study.x is None:
        return ["All rows"]
    column, levels = study.sample.frame[study.x], PredictorAxis(study.sample, study.x).levels
    if levels is None:
        return list(column.quantile([0.1, 0.5, 0.9], interpolation="nearest").unique())
    common = set(column.value_counts().index[:_MOST_CASES])
    return [level for level in levels if level in common]


def _extremes(study: Study, centres: Any) -> list[int]:
    """Return the lowest and the highest case, and both ends of a number."""
    cases = {int(np.argmin(centres)), int(np.argmax(centres))}
    if PredictorAxis(study.sample, study.x).levels is None or len(centres) <= 2:
        cases |= {0, len(centres) - 1}
    return sorted(cases)


def _spread(study: Study, widths: Any, labels: list[str]) -> list[str]:
    narrow, wide = np.argmin(widths), np.argmax(widths)
    if not widths[narrow] > 0:
        return []
    if (ratio := widths[wide] / widths[narrow]) < _EVEN:
        return ["The band is about as wide at each."]
    return [
        f"The band is {ratio:.1f} times as wide at {labels[wide]} as at {labels[narrow]}, so "
        f"{study.sample.response.name} is harder to predict there."
    ]


def _shape(study: Study) -> list[str]:
    """Say so if a model that finds its own shape clearly beats all that take the formula's."""
    comparison = study.comparison
    if not (study.shaped and (comparison.differences()["p_value"][study.shaped] < ALPHA).all()):
        return []
    straight = study.x is not None and straight_term(study.sample, study.x)
    curve = f", such as s({straight})," if straight else ""
    return [
        f"The best model, {comparison.best}, finds its own shape, and clearly beats every model "
        f"that takes its shape from the formula. So read their coefficients with care: a curved "
        f"term{curve} or an interaction is probably missing."
    ]


def _slopes(study: Study) -> list[str]:
    """Read the quantile regression's outer slopes, if the main predictor has one slope."""
    x, terms, fit = study.x, study.sample.parts["mean"], study.fits.get(CATALOGUE["quantreg"].name)
    term = None if x is None else straight_term(study.sample, x)
    if fit is None or term is None or len(study.levels) < 2:
        return []
    low, high = min(study.levels), max(study.levels)
    slopes = fit.params.iloc[terms.slices[term].start]
    if slopes.isna().any():
        return []
    return [
        f"By quantile regression, one more unit of {x} goes with a change of "
        f"{format_value(slopes[low], 3)} in the {format_percent(low)} quantile of "
        f"{study.sample.response.name}, and of {format_value(slopes[high], 3)} in its "
        f"{format_percent(high)} quantile. {_equal_slopes(fit, term)}The slopes compare groups "
        "of rows; they do not say what would happen to one row if it changed."
    ]


def _equal_slopes(fit: Any, term: str) -> str:
    try:
        pvalue = fit.test_equal_slopes(term).pvalue
    except QregError:
        # The coefficient table says why there are no standard errors.
        return ""
    if np.isnan(pvalue):
        return ""
    shown = f"p = {format_pvalue(pvalue)}".replace("= <", "< ")
    amount = "more" if pvalue < ALPHA else "no more"
    return (
        f"Over all {len(fit.levels)} levels, the slope varies {amount} than by chance ({shown}). "
    )


def _meaning(study: Study) -> str:
    y, share = study.sample.response.name, format_percent(study.coverage)
    if study.kind == "binary":
        return (
            f"{y} has two outcomes, so every quantile is one or the other, and a band says little. "
            f"The chance that {y} is {_success(study)} is the whole distribution: read that. The "
            "median only says whether the chance is above one half."
        )
    low, high = map(format_percent, band_levels(study.coverage))
    general = (
        f"The {high} quantile is the value of {y} that {high} of rows with the same predictors do "
        f"not exceed. The {share} band runs from the {low} quantile to the {high} quantile. It "
        "says where single outcomes fall, and is not a confidence interval for their mean."
    )
    steps = (
        f"Because {y} moves in whole steps, a band with its ends included holds more than {share}."
    )
    particular = {
        "positive": f"Where {y} has a long upper tail, its mean lies above its median.",
        "non-negative": "A quantile of 0 means that at least that share of such rows are 0.",
        "count": steps,
        "successes": steps,
        "proportion": "Least squares and quantile regression do not know that a proportion stays "
        "between 0 and 1, so their bands can leave that range.",
    }
    return f"{general} {particular.get(study.kind, '')}".strip()
