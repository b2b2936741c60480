"""Standard errors and confidence intervals of a linear quantile regression."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import fdtri

from ...arguments import Floats, check_choice, check_levels, check_probability
from ...design import Rows
from ...errors import EstimationError, InputError, warn
from ...inference.quantile import sandwich
from ...inference.quantile.bootstrap import Replicates, bootstrap
from ...inference.quantile.covariance import ProcessCovariance, no_errors, variances
from ...inference.quantile.rank import rank_limits
from ...inference.quantile.rows import Process
from ...inference.quantile.wald import simultaneous_critical
from ...parallel import single_threaded_blas
from ...wording import name_some
from ..derived import derived
from .coefficients import QuantileCoefficients

INTERVALS = ("wald", "simultaneous", "percentile", "rank", "rank_nid")
CONFIDENCE_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")


class QuantileUncertainty(QuantileCoefficients):
    """The covariance that ``fit_options`` name, computed on first use, and its intervals."""

    @property
    def cov_type(self) -> str:
        """The method behind the standard errors."""
        return self.fit_options["cov_type"]

    @property
    def df_resid(self) -> int:
        """The number of rows less the number of coefficients at a level."""
        return self.nobs - self.model.whitened().rank

    @property
    def n_clusters(self) -> int | None:
        """The number of clusters, if the standard errors use them."""
        used = self.cov_type in ("boot", *sandwich.CLUSTERED)
        return self.model.n_groups if used and "groups" in self.sample.role_columns else None

    @property
    def _reference_df(self) -> float:
        return self.df_resid if self.n_clusters is None else self.n_clusters - 1

    @cached_property
    def _process(self) -> Process:
        traits = "weights" in self.sample.role_columns, self.sample.parts["mean"].curved
        return Process(self._solver, self.levels, self.estimates["coefficients"], *traits)

    @property
    def _solver(self) -> Any:
        return self.model.solver

    @derived
    def _sampling(self) -> ProcessCovariance:
        options = self.fit_options
        found: ProcessCovariance
        if self.cov_type != "boot":
            found = sandwich.estimate(self._process, self.cov_type)
        else:
            settings = options["boot_method"], options["n_boot"], options["rng"]
            found = bootstrap(self._process, *settings, self.sample.rows.roles.get("groups"))
        if self.df_resid < 1:
            reason = "there are no more rows than coefficients."
            found.failures = {k: no_errors(q, reason) for k, q in enumerate(self.levels)}
        return found

    @derived
    def _covariance(self) -> Floats:
        """The joint covariance, which is NaN for a coefficient that has no standard error."""
        missing = np.isnan(self._variances)
        covariance = np.zeros((len(missing), len(missing)))
        usable = ~np.isin(np.arange(len(self.levels)), list(self._sampling.failures))
        if usable.any():
            places = np.repeat(usable, len(self._terms))
            covariance[np.ix_(places, places)] = self._sampling.joint(
                self.model.whitened().to_original, np.flatnonzero(usable)
            )
        covariance[missing], covariance[:, missing] = np.nan, np.nan
        return covariance

    @derived
    def _blocks(self) -> Floats:
        return self._sampling.blocks()

    @derived
    def _variances_and_gaps(self) -> tuple[Floats, list[str]]:
        """Levels × columns variances, and a sentence for each that is missing."""
        columns, failures = self.model.whitened().to_original, self._sampling.failures
        values, gaps = variances(columns, self._blocks), list(failures.values())
        rounding = self._process.rounding(self._process.points)
        vanished = values <= np.outer(rounding, np.hypot.reduce(columns, axis=1)) ** 2
        # A zero may also be the difference of larger terms, and so keep their rounding.
        vanished |= values <= 1e-14 * variances(np.abs(columns), np.abs(self._blocks))
        vanished &= self.estimates["kept"]
        for k in np.flatnonzero(vanished.any(axis=1)):
            gaps.append(
                f"There is no standard error at q={self.levels[k]:g} for "
                f"{', '.join(map(repr, self._terms[vanished[k]]))}: cov_type={self.cov_type!r} "
                "sees no variation there, as happens with tied responses or a rare category."
            )
        return np.where(vanished, np.nan, values), gaps

    @cached_property
    def _variances(self) -> Floats:
        if messages := self._problems:
            warn(" ".join(messages[:3]) + " The summary lists more." * (len(messages) > 3))
        return self._variances_and_gaps[0].ravel()

    @cached_property
    def _problems(self) -> list[str]:
        """A sentence for each standard error that is missing, or is given but misleads."""
        values, gaps = self._variances_and_gaps
        given, messages = np.isfinite(values).any(axis=1), list(gaps)
        edge = given & (self.nobs * np.minimum(self.levels, 1 - self.levels) < 1 - 1e-9)
        if edge.any():
            messages.append(
                f"Less than one of the {self.nobs:,} rows is expected beyond q="
                f"{self.levels[edge][0]:g}, so that fit is only the edge of the data, and its "
                "standard errors understate how far it may be from the true quantile."
            )
        if self.cov_type in sandwich.FIXED_RULES and (tied := given & self._process.tied).any():
            messages.append(
                f"Many tied responses lie on the fit at q={self.levels[tied][0]:g}, where "
                f"cov_type={self.cov_type!r} can be far out. Try the default."
            )
        if self.n_clusters is not None and given.any():
            counts = sandwich.effective_clusters(self._process)
            for smooth in self.sample.parts["mean"].smooths:
                counts[smooth.slice] = np.inf  # A penalty ties each coefficient to its neighbours.
            if names := [repr(name) for name in self._terms[counts < 3]]:
                listed = name_some(names, 3)
                messages.append(
                    f"The clustered standard errors of {listed} rest in effect on fewer than "
                    "three clusters, as a cluster's own dummy does, and may be far too small."
                )
        return messages

    def _at_levels(self, q: ArrayLike) -> Self:
        """Return this result if it has exactly these levels, or else the same fit at them."""
        levels = check_levels(q).tolist()
        if levels == self.levels.tolist():
            return self
        return self.model.fit(**{**self.fit_options, "q": levels})

    @property
    def boot_params(self) -> pd.DataFrame:
        """The bootstrap draws: a row for each, and a column for each coefficient."""
        if self.cov_type != "boot" or not isinstance(self._sampling, Replicates):
            raise InputError('There are no bootstrap draws. Fit with cov_type="boot".')
        draws = self._sampling.draws @ self.model.whitened().to_original.T
        return pd.DataFrame(self._shown(draws.reshape(len(draws), -1)), columns=self._labels)

    def conf_int(self, alpha: float = 0.05, *, method: str = "wald") -> pd.DataFrame:
        """Return 1 − `alpha` confidence limits, in columns 0 and 1 as statsmodels does.

        Parameters
        ----------
        alpha : float
        method : {"wald", "simultaneous", "percentile", "rank", "rank_nid"}
            ``"wald"`` is the estimate ± t × its standard error. ``"simultaneous"`` widens that to
            hold at all fitted levels at once, term by term. ``"percentile"`` takes quantiles of
            the bootstrap draws. ``"rank"`` inverts the rank-score test, for small samples with
            identically distributed errors; ``"rank_nid"`` lets their density vary.
        """
        alpha = check_probability(alpha, "alpha")
        if check_choice(method, "method", INTERVALS) == "wald":
            limits = self._limits(alpha)
        elif method == "simultaneous":
            margins = self._errors() * np.tile(self._simultaneous(alpha), len(self.levels))
            limits = self._coefficients[:, None] + np.outer(margins, [-1, 1])
        elif method == "percentile":
            limits = np.quantile(self.boot_params, [alpha / 2, 1 - alpha / 2], axis=0).T
            limits[np.isnan(self._variances)] = np.nan
        else:
            limits = self._rank_limits(alpha, method).reshape(-1, 2)
            if (limits[:, 0] == limits[:, 1]).any():
                warn("Tied responses on the fit shrink some rank intervals to a single point.")
        return pd.DataFrame(limits, index=self._labels)

    def _simultaneous(self, alpha: float) -> Floats:
        """Return each term's critical value over the levels that have standard errors."""
        columns = self.model.whitened().to_original
        known = np.isfinite(self._errors()).reshape(len(self.levels), -1)
        critical = np.full(len(columns), np.nan)
        for j in np.flatnonzero(known.any(axis=0)):
            covariance = self._sampling.joint(columns[[j]], np.flatnonzero(known[:, j]))
            critical[j] = simultaneous_critical(covariance, self._reference_df, alpha)
        return critical

    def _rank_limits(self, alpha: float, method: str) -> Floats:
        self.sample.require_in_memory("Rank inversion", 'Use method="wald".')
        process = self._process
        if self.n_clusters is not None:
            raise InputError(
                "Rank intervals assume independent rows, so they cannot allow for groups. "
                'Use method="wald", or fit without groups=.'
            )
        if self.df_resid < 1:
            raise EstimationError("Rank intervals need more rows than coefficients.")
        with single_threaded_blas():
            breads: Any = np.linalg.inv([process.score_gram] * len(self.levels))
            if method == "rank_nid":
                local = sandwich.classical(process, "nid")
                local.require(range(len(self.levels)))
                breads = local.breads
            return rank_limits(process, breads, alpha)

    def predict_confidence(
        self, data: Any = None, *, alpha: float = 0.05, simultaneous: bool = False
    ) -> pd.DataFrame:
        """Give confidence limits for the fitted quantile; for outcomes, use `predict_interval`.

        Parameters
        ----------
        data : frame, optional
            New rows; by default the fitted ones.
        alpha : float
            The limits have level 1 − `alpha`.
        simultaneous : bool
            Make them hold for the whole curve at once (Scheffé), rather than row by row.

        Returns
        -------
        DataFrame
            ``estimate``, ``std_error``, ``conf_low`` and ``conf_high``; under each level if `q`
            was a sequence.
        """
        alpha, whitened = check_probability(alpha, "alpha"), self.model.whitened()
        count = whitened.rank if simultaneous else 1
        critical = np.sqrt(count * fdtri(count, self._reference_df, 1 - alpha))
        self._errors()  # Warns of any level that has none.

        def compute(rows: Rows) -> Floats:
            lines = self._lines(rows, self.estimates["coefficients"])
            design = rows.exog["mean"] @ whitened.to_original
            spreads = [variances(design, block[None])[0] for block in self._blocks]
            errors = np.sqrt(np.maximum(spreads, 0)).T
            parts = [lines, errors, lines - critical * errors, lines + critical * errors]
            return np.stack(parts, axis=2).reshape(len(rows), -1)

        columns = pd.Index(CONFIDENCE_COLUMNS)
        if self._several:
            columns = pd.MultiIndex.from_product([self.levels, columns], names=["q", None])
        return self._by_row(data, self.prediction_roles, compute, columns)
