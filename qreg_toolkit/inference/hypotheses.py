"""What every test returns, and the critical value behind every two-sided interval."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special


@dataclass(frozen=True, repr=False)
class HypothesisTest:
    """The outcome of a test, whose statistic is referred to F or to χ².

    Attributes
    ----------
    hypothesis : str
    statistic, pvalue : float
    df : int
        The number of restrictions.
    df_denom : int or None
        The denominator's degrees of freedom if the statistic is in F form; None for χ².
    by_term : DataFrame or None
        The same four figures for each term alone, where that applies.
    """

    hypothesis: str
    statistic: float
    pvalue: float
    df: int
    df_denom: int | None = None
    by_term: pd.DataFrame | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        law = f"χ²({self.df})" if self.df_denom is None else f"F({self.df}, {self.df_denom})"
        line = f"{law} = {self.statistic:.7g}, p = {self.pvalue:.5g}"
        several = self.by_term is not None and len(self.by_term) > 1
        return "\n".join([self.hypothesis, line, *([str(self.by_term)] if several else [])])


def critical_value(df: float, alpha: float) -> float:
    """Return the 1 − `alpha` quantile of |t|, or of |z| if `df` is infinite."""
    return special.ndtri(1 - alpha / 2) if np.isinf(df) else special.stdtrit(df, 1 - alpha / 2)
