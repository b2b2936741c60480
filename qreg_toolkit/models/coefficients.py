"""Tables, intervals and tests for anything that has coefficients and a covariance."""

from __future__ import annotations

from abc import ABC, abstractmethod
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..arguments import Booleans, Floats, check_probability
from ..errors import EstimationError, InputError
from ..inference.hypotheses import critical_value


class Coefficients(ABC):
    """The statsmodels-style interface to estimates, written once.

    A subclass gives flat arrays, in which an aliased coefficient and its covariance are 0; they are
    shown as NaN. Make `_covariance` a cached property, so that a fit alone does not pay for it.
    """

    @property
    @abstractmethod
    def _labels(self) -> pd.Index:
        """The terms, or a two-level index such as (q, term) whose last level is the term."""

    @property
    @abstractmethod
    def _coefficients(self) -> Floats:
        """One estimate per label."""

    @property
    @abstractmethod
    def _kept(self) -> Booleans:
        """False for each label that is aliased."""

    @property
    @abstractmethod
    def _covariance(self) -> Floats:
        """The joint covariance of the estimates."""

    @property
    def _variances(self) -> Floats:
        """The diagonal of `_covariance`, for subclasses that can find it more cheaply."""
        return self._covariance.diagonal()

    @property
    def _reference_df(self) -> float:
        """Degrees of freedom of the t reference distribution; infinite for the normal."""
        return np.inf

    def _labelled(self, values: Floats) -> Any:
        """Return one value per label in the shape that users see."""
        return pd.Series(values, index=self._labels)

    def _shown(self, values: Floats) -> Floats:
        return np.where(self._kept, values, np.nan)

    def _errors(self) -> Floats:
        return np.sqrt(self._shown(self._variances))

    def _statistics(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._coefficients / self._errors()

    def _pvalues(self) -> Floats:
        return 2 * special.stdtr(self._reference_df, -np.abs(self._statistics()))

    def _limits(self, alpha: float) -> Floats:
        """Return labels × 2 confidence limits."""
        critical = critical_value(self._reference_df, alpha)
        return self._coefficients[:, None] + np.outer(self._errors(), [-critical, critical])

    @property
    def params(self) -> Any:
        """The estimates."""
        return self._labelled(self._shown(self._coefficients))

    @property
    def bse(self) -> Any:
        """The standard errors."""
        return self._labelled(self._errors())

    @property
    def tvalues(self) -> Any:
        """The estimates over their standard errors."""
        return self._labelled(self._statistics())

    @property
    def pvalues(self) -> Any:
        """Two-sided p-values for each coefficient being zero."""
        return self._labelled(self._pvalues())

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return 1 − `alpha` confidence limits, in columns 0 and 1 as statsmodels does."""
        return pd.DataFrame(self._limits(check_probability(alpha, "alpha")), index=self._labels)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the estimates; joint over (level, term) for several levels."""
        covariance = np.where(np.outer(self._kept, self._kept), self._covariance, np.nan)
        return pd.DataFrame(covariance, index=self._labels, columns=self._labels)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return one row per coefficient.

        Parameters
        ----------
        alpha : float
            The confidence limits have level 1 − `alpha`.

        Returns
        -------
        DataFrame
            ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``, ``conf_low`` and
            ``conf_high``, after ``q`` or ``part`` where they apply.
        """
        labels, limits = self._labels, self._limits(check_probability(alpha, "alpha"))
        outer = {name: labels.get_level_values(name) for name in labels.names[:-1]}
        return pd.DataFrame(
            {
                **outer,
                "term": labels.get_level_values(-1),
                "estimate": self._shown(self._coefficients),
                "std_error": self._errors(),
                "statistic": self._statistics(),
                "p_value": self._pvalues(),
                "conf_low": limits[:, 0],
                "conf_high": limits[:, 1],
            }
        )

    def _coefficient_table(self) -> pd.DataFrame:
        """Return the coefficients under the headings of a statsmodels summary."""
        letter = "z" if np.isinf(self._reference_df) else "t"
        headings = ["coef", "std err", letter, f"P>|{letter}|", "[0.025", "0.975]"]
        table = Coefficients.tidy(self).iloc[:, -len(headings) :]
        return table.set_axis(headings, axis=1).set_axis(self._labels)

    def t_test(self, r_matrix: Any) -> Any:
        """Test linear hypotheses one at a time, as statsmodels does.

        Parameters
        ----------
        r_matrix : str, array or tuple
            Text such as ``"x = 1, z = 0"``, a matrix R for Rβ = 0, or a pair (R, r) for Rβ = r.
            With several levels, name a coefficient as ``x[0.9]``.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return self._contrast("t_test", r_matrix)

    def wald_test(self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True) -> Any:
        """Test linear hypotheses jointly, as statsmodels does.

        Parameters
        ----------
        r_matrix : str, array or tuple
            As for `t_test`.
        use_f : bool, optional
            Refer to F instead of chi-squared. By default, wherever single coefficients refer to t.
        scalar : bool
            Return the statistic as a number rather than a 1 × 1 array.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return self._contrast("wald_test", r_matrix, use_f=use_f, scalar=scalar)

    def _contrast(self, test: str, hypotheses: Any, **options: Any) -> Any:
        from statsmodels.base.model import LikelihoodModelResults

        from ..design.hypotheses import linear_hypotheses

        names = [
            f"{label[-1]}[{label[0]}]" if isinstance(label, tuple) else str(label)
            for label in self._labels
        ]
        matrix, values = linear_hypotheses(hypotheses, names)
        if matrix[:, ~self._kept].any():
            raise InputError("The hypothesis involves an aliased coefficient, which has no value.")
        covariance = self._covariance
        if (missing := np.isnan(covariance.diagonal()) & matrix.any(axis=0)).any():
            raise EstimationError(f"{names[missing.argmax()]} has no standard error to test with.")
        covariance = np.where(np.isnan(covariance), 0, covariance)
        # Unit errors keep statsmodels' rank test from mistaking small units for dependence.
        if test == "wald_test":
            errors = np.sqrt(((matrix @ covariance) * matrix).sum(axis=1))
            errors[errors == 0] = 1
            matrix, values = matrix / errors[:, None], values / errors
        df = self._reference_df
        model = SimpleNamespace(data=SimpleNamespace(cov_names=names, param_names=names))
        results = LikelihoodModelResults(
            model, self._coefficients, covariance, use_t=bool(np.isfinite(df))
        )
        results.df_resid = df
        return getattr(results, test)((matrix, values), **options)
