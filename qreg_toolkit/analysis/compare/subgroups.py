"""Coverage within subgroups and along a predictor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...arguments import Integers, check_count
from ...display.text import format_value
from ...errors import InputError
from .scores import Averager

# A subgroup is named in the summary only if its band misses this much more often than it should.
_NOTABLE_EXCESS = 1.5


@dataclass(frozen=True)
class Subgroups:
    """A division of the scored rows. A code of -1 is in no subgroup.

    Attributes
    ----------
    centres : Series or None
        The median of each subgroup, if they are stretches of a number or a date.
    """

    name: str
    codes: Integers
    labels: list[Any]
    centres: pd.Series | None = None


def divide(column: pd.Series, bins: Any) -> Subgroups:
    """Divide rows by the levels of a category, or into stretches of anything else."""
    name = "group" if column.name is None else str(column.name)
    ordered = column.dtype.kind in "iufmM"
    if np.ndim(bins) == 0:
        count = check_count(bins, "bins")
        if not ordered or column.iloc[:1000].nunique() <= count >= column.nunique():
            codes, levels = pd.factorize(column, sort=True)
            return Subgroups(name, codes, list(levels))
        cuts = column.quantile(np.arange(1, count) / count, interpolation="lower").unique()
    elif not ordered:
        raise InputError(f"bins can cut only numbers and dates, and {name!r} is a category.")
    else:
        cuts = pd.Series(bins).sort_values().unique()
    stretch = np.where(column.isna(), np.nan, pd.Index(cuts).searchsorted(column.fillna(cuts[0])))
    codes = pd.factorize(stretch, sort=True)[0]
    known = codes >= 0
    spans = column[known].groupby(codes[known]).agg(["min", "max", "median"])
    return Subgroups(name, codes, _span_labels(spans), spans["median"])


def _span_labels(spans: pd.DataFrame) -> list[str]:
    for digits in (4, 7, 17):
        ends = spans[["min", "max"]].map(format_value, digits=digits).to_numpy()
        labels = [" to ".join(dict.fromkeys(pair)) for pair in ends]
        if len(set(labels)) == len(labels):
            break
    return labels


def tabulate(
    groups: Subgroups, values: Mapping[str, Mapping[str, Any]], averager: Averager, coverage: float
) -> pd.DataFrame:
    """Return each model's band in each subgroup, indexed by (model, subgroup)."""
    size, codes = len(groups.labels), groups.codes + 1

    def sums(terms: Any) -> Any:
        return np.bincount(codes, terms, size + 1)[1:]

    weights, total = averager.weights, sums(averager.weights)
    # The error that the coverage would have if the band were right and the rows independent.
    least = np.sqrt(coverage * (1 - coverage) * sums(weights**2 / averager.counts)) / total
    tables = {}
    for name, own in values.items():
        means = {key: sums(weights * own[key]) / total for key in ("below", "above", "width")}
        missed, error = means["below"] + means["above"], least
        if averager.clusters is not None:
            terms = weights * ((own["below"] | own["above"]) - np.r_[0, missed][codes])
            cells, keys = pd.factorize(averager.clusters * (size + 1) + codes)
            squares = np.bincount(keys % (size + 1), np.bincount(cells, terms) ** 2, size + 1)[1:]
            error = np.maximum(least, np.sqrt(squares) / total)
        columns = {"rows": sums(None), "coverage": 1 - missed, "std_error": error, **means}
        labels = pd.Index(groups.labels, name=groups.name, tupleize_cols=False)
        tables[name] = pd.DataFrame(columns, index=labels)
    return pd.concat(tables, names=["model"])


def find_weak_spots(tables: list[pd.DataFrame], coverage: float) -> pd.DataFrame:
    """Return each model's worst subgroup, among those that chance cannot explain."""
    columns = ["model", "predictor", "subgroup", "rows", "coverage"]
    if not tables:
        return pd.DataFrame(columns=columns).set_index("model")
    flat = pd.concat(
        [
            table.rename_axis(["model", "subgroup"])
            .reset_index()
            .assign(predictor=table.index.names[1])
            for table in tables
        ],
        ignore_index=True,
    )
    # The binomial tail at the effective number of rows, corrected for all the subgroups tried.
    size = coverage * (1 - coverage) / flat["std_error"] ** 2
    misses = (1 - flat["coverage"]) * size
    chance = special.betainc(
        misses.clip(lower=1e-9), (size - misses).clip(lower=0) + 1, 1 - coverage
    )
    tried = len(flat) / flat["model"].nunique()
    notable = flat[(chance * tried < 0.05) & (misses > _NOTABLE_EXCESS * (1 - coverage) * size)]
    worst = notable.sort_values("coverage", kind="stable").drop_duplicates("model").sort_index()
    return worst[columns].set_index("model")
