"""The specification of a GLM, and its fit."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...arguments import Floats, check_count
from ...design import Sample
from ...errors import ConvergenceWarning, InputError, warn
from ...inference.glm.tweedie import POWER_RANGE, fit_tweedie
from ...inference.sandwich import choose_cov_type
from ...solvers.blocks import Block, RowSource, total
from ...solvers.glm import Family, GLMFit, fit_glm, make_family
from ...solvers.glm.smooth import fit_smooth_glm
from ..model import Model
from .checks import (
    ResponseKind,
    check_response,
    convergence_message,
    overdispersion_message,
    separation_message,
)
from .results import GLMResults
from .specification import family_options


def glm(
    formula: str,
    data: Any,
    family: Any = "gaussian",
    *,
    link: Any = None,
    exposure: Any = None,
    offset: Any = None,
    trials: Any = None,
    weights: Any = None,
    var_weights: Any = None,
    freq_weights: Any = None,
    groups: Any = None,
    missing: str = "drop",
) -> GLM:
    """Specify a generalised linear model from a formula.

    Parameters
    ----------
    formula : str
        Such as ``"satellites ~ width"``.
    data : frame
        A pandas, polars or pyarrow table, or a dict of columns.
    family : str or statsmodels family
        ``"gaussian"``, ``"poisson"``, ``"binomial"``, ``"negative_binomial"``, ``"gamma"``,
        ``"inverse_gaussian"``, ``"tweedie"`` or ``"beta"``. By name, the negative binomial's α and
        the Tweedie power are estimated; a statsmodels family fixes them, and brings its link.
    link : str or statsmodels link, optional
        By default the identity for Gaussian, the logit for binomial and beta, and else the log.
    exposure : column name, Series or array, optional
        Multiplies the mean, under the log link.
    offset : column name, Series or array, optional
        Is added to the linear predictor.
    trials : column name, Series or array, optional
        The number of trials, when a binomial response counts successes.
    weights : column name, Series or array, optional
        Sampling weights, as from a survey. Their scale does not matter.
    var_weights : column name, Series or array, optional
        Divide each row's variance, as when it is the average of that many observations.
    freq_weights : column name, Series or array, optional
        How many times each row was observed.
    groups : column name, Series or array, optional
        Clusters of dependent rows, for the standard errors.
    missing : {"drop", "raise"}
        What to do with incomplete rows.

    Returns
    -------
    GLM
        Call its ``fit()``.
    """
    options = family_options(family, link)
    roles = {"exposure": exposure, "offset": offset, "trials": trials, "groups": groups}
    roles |= {"weights": weights, "var_weights": var_weights, "freq_weights": freq_weights}
    return glm_from_options(formula, data, options, roles, missing)


def glm_from_options(
    formula: str, data: Any, options: dict[str, Any], roles: dict[str, Any], missing: str = "drop"
) -> GLM:
    """Build a formula model from options that are already checked."""
    binary = options["family"] == "binomial"
    sample = Sample.from_formulas(
        {"mean": formula}, data, roles=roles, missing=missing, binary_response=binary
    )
    return GLM.restore(sample, options)


class GLM(Model):
    """A generalised linear model on arrays, as in statsmodels: no intercept is added.

    Parameters
    ----------
    endog : array_like
        The response. For a binomial model, two columns are successes and failures.
    exog : array_like, rows × columns
    family, link, exposure, offset, trials, weights, var_weights, freq_weights, groups, missing
        As for `glm`.
    """

    kind = "glm"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        family: Any = "gaussian",
        *,
        link: Any = None,
        exposure: Any = None,
        offset: Any = None,
        trials: Any = None,
        weights: Any = None,
        var_weights: Any = None,
        freq_weights: Any = None,
        groups: Any = None,
        missing: str = "drop",
    ) -> None:
        options = family_options("gaussian" if family is None else family, link)
        binary = options["family"] == "binomial"
        if binary and trials is None and np.shape(endog)[1:] == (2,):
            outcomes = endog if hasattr(endog, "iloc") else np.asarray(endog)
            endog, trials = getattr(outcomes, "iloc", outcomes)[:, 0], outcomes.sum(axis=1)
        roles = {"exposure": exposure, "offset": offset, "trials": trials, "groups": groups}
        roles |= {"weights": weights, "var_weights": var_weights, "freq_weights": freq_weights}
        sample = Sample.from_arrays(
            endog, exog, roles=roles, missing=missing, binary_response=binary
        )
        super().__init__(sample, **options)

    def _validate(self) -> None:
        family, roles = self._plain_family, self.sample.role_columns
        if "trials" in roles and family.name != "binomial":
            raise InputError(f'trials= needs family="binomial", not {family.name!r}.')
        if "exposure" in roles and family.link.name != "log":
            raise InputError(
                f"exposure= needs the log link, not the {family.link.name} link. To add a term "
                "to the linear predictor, use offset=."
            )
        if {"weights", "freq_weights"} <= {*roles}:
            raise InputError("Give weights= for a survey or freq_weights= for repeats, not both.")
        kind = self._response_kind
        # Decided once, so that every fold of a cross-validation reads the weights in the same way.
        averaged = family.discrete and "var_weights" in roles and not kind.whole
        averaged = averaged and (family.name != "binomial" or kind.whole_when_weighted)
        self.options = {"averaged": averaged, **self.options}

    @cached_property
    def _plain_family(self) -> Family:
        options = self.options
        return make_family(options["family"], options["link"], options["parameter"])

    @cached_property
    def family(self) -> Family:
        """The family, before anything is estimated."""
        return replace(self._plain_family, averaged=self.options["averaged"])

    @cached_property
    def _response_kind(self) -> ResponseKind:
        sample = self.sample
        has_trials = "trials" in sample.role_columns
        return check_response(self.source(), self._plain_family, sample.response.name, has_trials)

    def source(self) -> RowSource:
        return self._source

    @cached_property
    def _source(self) -> RowSource:
        return self.for_solver(super().source())

    def for_solver(self, source: RowSource) -> RowSource:
        """Return rows with their roles turned into what the solver reads."""
        roles = {*self.sample.role_columns}
        if "weights" in roles:
            source = source.derive(_as_frequencies, self._average_weight)
        return source.derive(solver_arrays) if roles - {"offset", "groups"} else source

    @cached_property
    def _average_weight(self) -> float:
        source = super().source()
        return float(total(source, _sum_role, "weights")) / source.n_rows

    @cached_property
    def n_observations(self) -> float:
        """The number of rows, counting each as often as its frequency weight says."""
        if "freq_weights" not in self.sample.role_columns:
            return self.source().n_rows
        return float(total(self.source(), _sum_role, "freq_weights"))

    def fit(self, *, cov_type: str | None = None, maxiter: int = 100) -> GLMResults:
        """Estimate the model by maximum likelihood.

        Parameters
        ----------
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"}, optional
            By default ``"cluster"`` if the model has groups, ``"HC3"`` if it has sampling
            weights, and else the classical covariance.
        maxiter : int
            The most Newton steps.

        Returns
        -------
        GLMResults
        """
        grouped, sampled = (role in self.sample.role_columns for role in ("groups", "weights"))
        cov_type = choose_cov_type(cov_type, "HC3" if sampled else "nonrobust", grouped)
        if sampled and cov_type == "nonrobust":
            raise InputError(
                "Classical standard errors are wrong for sampling weights. Leave out cov_type, or "
                "pass var_weights= if the weights divide each row's variance."
            )
        maxiter = check_count(maxiter, "maxiter")
        fit, estimates = self._estimate(maxiter)
        estimates["warnings"] = self._warn_of(fit)
        return GLMResults(self, {"cov_type": cov_type, "maxiter": maxiter}, estimates)

    def _estimate(self, maxiter: int) -> tuple[GLMFit, dict[str, Any]]:
        family, dispersion = self.family, None

        def with_power(*args: Any, **options: Any) -> GLMFit:
            nonlocal dispersion
            fit, dispersion = fit_tweedie(*args, **options)
            return fit

        method = with_power if family.name == "tweedie" and family.free else fit_glm
        fit, penalties = fit_smooth_glm(
            self.whitened(), family, self.curves(), self.n_observations, maxiter, method
        )
        return fit, {
            "coefficients": fit.coefficients,
            "parameter": fit.family.parameter,
            "dispersion": dispersion,
            "penalties": penalties,
            "converged": fit.converged,
            "iterations": fit.iterations,
        }

    def _warn_of(self, fit: GLMFit) -> list[str]:
        """Raise each reservation about the fit as a warning, and return them for the summary."""
        family, whitened, kind = self.family, self.whitened(), self._response_kind
        found: list[str | None] = []
        if family.discrete and not (kind.whole_when_weighted if family.averaged else kind.whole):
            others = (
                'trials=, or family="beta"' if family.name == "binomial" else "exposure= for rates"
            )
            found.append(
                f"The response {self.sample.response.name!r} is not a whole number of counts. The "
                "coefficients stand, with a robust cov_type, but the likelihood is 0 and the "
                f"bands are those of counts. Consider {others}."
            )
        elif fit.converged and family.discrete:
            weighted = "var_weights" in self.sample.role_columns and not family.averaged
            found.append(
                overdispersion_message(fit, self.n_observations - fit.effective_df, weighted)
            )
        terms = self.sample.parts["mean"]
        if fit.converged and family.name == "binomial" and terms.smooths:
            found.append(separation_message(fit))
        if family.name == "tweedie" and family.free:
            low, high = np.isclose(fit.family.parameter, POWER_RANGE)
            if low or high:
                found.append(
                    f"The Tweedie power is at its limit of {fit.family.parameter:.2f}. These data "
                    f'suggest family="{"poisson" if low else "gamma"}".'
                )
        messages = [message for message in found if message]
        for message in messages:
            warn(message)
        if not fit.converged:
            names = np.array(terms.names, object)
            for smooth in terms.smooths:
                names[smooth.slice] = smooth.name
            messages.append(convergence_message(fit, whitened, names.tolist()))
            warn(messages[-1], ConvergenceWarning)
        return messages


def solver_arrays(block: Block) -> dict[str, Floats]:
    """Turn exposure, trials and both kinds of weight into what the solver reads."""
    arrays = {}
    if "exposure" in block.arrays:
        arrays["offset"] = np.log(block["exposure"]) + block.get("offset", 0.0)
    if "trials" in block.arrays:
        arrays["endog"] = block["endog"] / block["trials"]
    factors = [block[n] for n in ("trials", "var_weights", "freq_weights") if n in block.arrays]
    if factors:
        arrays["weights"] = np.prod(factors, axis=0)
    return arrays


def _as_frequencies(block: Block, average: float) -> dict[str, Floats]:
    """Sampling weights act as frequencies that add up to the rows, except in a sum's variance."""
    return dict.fromkeys(("freq_weights", "sampling_weights"), block["weights"] / average)


def _sum_role(block: Block, role: str) -> float:
    return block[role].sum()
