"""The specification of a mean-and-variance model, and its fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arguments import Floats, Seed, check_count, check_flag, fixed_seed
from ...design import Rows
from ...errors import InputError
from ...inference.sandwich import choose_cov_type
from ...solvers.blocks import RowSource, total
from ...solvers.mean_variance import Designs, fit_mean_variance
from ...solvers.mean_variance.designs import View
from ...solvers.mean_variance.fit import fit_first_stage
from ...solvers.mean_variance.smoothers import SMOOTHERS
from ...solvers.smooth.curves import Curve
from ...solvers.whitening import whiten
from ..derived import derived
from ..model import Model, row_arrays, total_offset, whiten_terms
from .estimates import to_estimates
from .flexible import LEAST_ROWS, Learner, features, learn_log_variance
from .linear import LinearMeanResults
from .reservations import warn_about
from .results import MeanVarianceResults

LINEAR_MEANS = ("linear", "huber")


class MeanVariance(Model):
    """A model of the mean and the variance, as `mean_variance` returns it."""

    kind = "mean_variance"

    def is_flexible(self, part: str) -> bool:
        """Say whether the "mean" or the "variance" is fitted without coefficients."""
        method = self.options[part]
        return not (isinstance(method, str) and method in LINEAR_MEANS)

    @property
    def _has_likelihood(self) -> bool:
        return self.options["mean"] == "linear" and not self.is_flexible("variance")

    def _validate(self) -> None:
        sample, options = self.sample, self.options
        if not self._has_likelihood or options["errors"] == "empirical":
            what = "A robust or flexible stage, like empirical errors,"
            sample.require_in_memory(what, 'Use formulas, with errors="t" for heavy tails.')
        for part in ("variance", "skewness"):
            if part in sample.formulas and sample.response.column in sample.parts[part].predictors:
                raise InputError(
                    f"The {part} formula uses the response, {sample.response.column!r}, which is "
                    "not known when predicting. Use the mean's predictors instead."
                )
        for part, name in (("mean", "k"), ("variance", "variance_k")):
            if options[name] is not None and options[part] not in SMOOTHERS:
                raise InputError(f'{name}= needs {part}="loess" or {part}="knn".')
            if not self.is_flexible(part):
                continue
            if len(sample.rows) < max(LEAST_ROWS, options[name] or 0):
                raise InputError(
                    f"This flexible {part} needs at least {max(LEAST_ROWS, options[name] or 0):,} "
                    f"rows, but there are {len(sample.rows):,}."
                )
            if sample.parts[part].smooths and part in sample.formulas:
                raise InputError(
                    f"A flexible {part} finds its own curve, so its formula cannot have s(x). "
                    "Name the plain columns, or leave the curve to s(x)."
                )
            if not features(sample, sample.rows, part).size:
                raise InputError(f"A flexible {part} needs at least one predictor in its formula.")
        if options["errors"] != "box-cox":
            return
        if not self._has_likelihood:
            raise InputError(
                "Box–Cox errors are fitted by maximum likelihood, so they need the default mean "
                "and a formula for the variance. For flexible curves, write s(x) in the formulas."
            )
        if count := total(self.source(), _count_not_positive):
            raise InputError(
                f"Box–Cox errors need a positive response, but {sample.response.name} is 0 or "
                f'less in {count:,} rows. Use errors="empirical" for skewed errors of any sign.'
            )

    def fit(
        self, *, iterate: bool = False, cov_type: str | None = None, cv: int = 5, rng: Seed = 0
    ) -> MeanVarianceResults:
        """Fit the mean, then the variance of its residuals.

        Parameters
        ----------
        iterate : bool
            Go on to the maximum-likelihood fit, in which the mean is weighted by the inverse
            variance. Box–Cox errors are always fitted so.
        cov_type : {"HC3", "HC2", "HC1", "HC0", "cluster", "nonrobust"}, optional
            By default "cluster" if the model has groups, and otherwise "HC3". "nonrobust" is the
            inverse information of a maximum-likelihood fit, which trusts the law of the errors.
        cv : int
            The number of folds for the out-of-fold residuals of a flexible stage.
        rng : int or Generator
            Seeds the folds, and any regressor whose ``random_state`` is None.

        Returns
        -------
        MeanVarianceResults
        """
        iterate = check_flag(iterate, "iterate")
        if iterate and not self._has_likelihood:
            raise InputError(
                "iterate=True maximises a likelihood, so it needs the default mean and a formula "
                'for the variance. For a robust fit use errors="t"; for flexible curves, s(x).'
            )
        errors = self.options["errors"]
        joint = iterate or errors == "box-cox"

        cov_type = choose_cov_type(cov_type, "HC3", "groups" in self.sample.role_columns)
        if cov_type == "nonrobust" and not joint:
            raise InputError(
                'cov_type="nonrobust" is the inverse information of a maximum-likelihood fit, so '
                "it needs iterate=True."
            )
        options = {
            "iterate": iterate,
            "cov_type": cov_type,
            "cv": check_count(cv, "cv", least=2),
            "rng": fixed_seed(rng, 2**31),
        }
        learnt = self._learn(options)
        designs = self.designs(learnt)
        law = "normal" if errors == "empirical" else errors
        fit = fit_mean_variance(designs, law=law, robust=self._is_robust, joint=joint)
        warn_about(self, designs, fit)
        kind = MeanVarianceResults if self.is_flexible("mean") else LinearMeanResults
        result = kind(self, options, learnt | to_estimates(designs, fit))
        if any(designs.curves.values()) and not any(map(self.is_flexible, ("mean", "variance"))):
            result.estimates = {**result.estimates, "widening": result._optimism()}
        return result

    @property
    def _is_robust(self) -> bool:
        return self.options["mean"] == "huber"

    def learner(self, part: str, fit_options: Mapping[str, Any]) -> Learner:
        """Return the flexible method of the "mean" or the "variance"."""
        k = self.options["k" if part == "mean" else "variance_k"]
        method, folds, seed = self.options[part], fit_options["cv"], fit_options["rng"]
        return Learner(self.sample, part, method, k, folds, seed)

    def _learn(self, fit_options: Mapping[str, Any]) -> dict[str, Any]:
        """Fit the flexible stages. Their out-of-fold values become offsets of the other steps."""
        learnt: dict[str, Any] = {}
        mean, target = self.learner("mean", fit_options), None
        if self.is_flexible("mean"):
            target = self.sample.rows.y - self.offset("mean")
            learnt["mean_learner"], learnt["mean_held_out"] = mean.learn(target)
        if self.is_flexible("variance"):
            rows = fit_first_stage(self.designs(learnt), self._is_robust).rows
            residuals, credit = np.hstack(rows.source.map(_residuals_and_credit))
            unit = np.exp(self.offset("variance") / 2)
            nested = None if target is None else mean.nested_residuals(target)
            learnt["variance_learner"], learnt["variance_held_out"] = learn_log_variance(
                self.learner("variance", fit_options),
                residuals / unit,
                credit,
                nested and [values / unit for values in nested],
            )
        return learnt

    def offset(self, part: str, rows: Any = None) -> Any:
        """Return a part's offset, or 0, in these rows or else the fitted ones."""
        offset = total_offset(self.sample.rows if rows is None else rows, part)
        return 0.0 if offset is None else offset

    def source(self) -> RowSource:
        """Return the fitted rows with the designs of all parts, under the names of `Designs`."""
        variance = "constant" if self.is_flexible("variance") else "own"
        has_shape = self.options["errors"] in ("t", "box-cox")
        return self.sample.source(_all_arrays, None if self._shares_design else variance, has_shape)

    @property
    def _shares_design(self) -> bool:
        linear = not (self.is_flexible("mean") or self.is_flexible("variance"))
        return linear and "variance" not in self.sample.formulas

    def names(self, part: str) -> list[str]:
        """Return the names of the coefficients of the "mean", "variance" or "shape"."""
        terms = self.sample.parts.get("skewness" if part == "shape" else part)
        if terms is None or (part == "variance" and self.is_flexible(part)):
            return ["Intercept"]
        return list(terms.names)

    def curves(self, part: str = "mean") -> list[Curve]:
        """Return the penalised curves of the "mean", "variance" or "shape"."""
        if part == "shape":
            return super().curves("skewness") if "skewness" in self.sample.parts else []
        return [] if self.is_flexible(part) else super().curves(part)

    def designs(self, learnt: Mapping[str, Any]) -> Designs:
        """Return the whitened designs, with a flexible stage's out-of-fold values as its offset."""
        source = list(self._parts.values())[-1].source
        source = source.source if isinstance(source, View) else source
        for part, name in (("mean", "offset"), ("variance", "variance_offset")):
            if (held_out := learnt.get(f"{part}_held_out")) is not None:
                source = source.derive(_rows_of, name, held_out + self.offset(part))
        curves = {
            part: [curve.on(whitened.to_original) for curve in self.curves(part)]
            for part, whitened in self._parts.items()
        }
        return Designs(source, self._parts, curves)

    @derived
    def _parts(self) -> dict[str, Any]:
        """The designs, whitened in turn, so that the last one's source has all the rotated ones."""
        source, parts = self.source(), {}
        if not self.is_flexible("mean"):
            parts["mean"] = whiten_terms(source, self.names("mean"), self.curves())
            source = parts["mean"].source
        for part in ("variance", "shape")[: 1 + (self.options["errors"] in ("t", "box-cox"))]:
            if part == "variance" and self._shares_design:
                parts[part] = parts["mean"]
            else:
                parts[part] = whiten_terms(
                    View.of(source, part), self.names(part), self.curves(part)
                )
                source = parts[part].source.source  # type: ignore[attr-defined]
        return parts

    def with_columns_of(self, part: str, rows: Designs) -> Designs:
        """Return `rows` with a part's formula as its design, even if that part is flexible."""
        if not self.is_flexible(part):
            return rows
        source = rows.source.derive(_rows_of, f"{part}_exog", self.sample.rows.exog[part])
        whitened: Any = whiten(View.of(source, part))
        return Designs(whitened.source.source, {part: whitened})

    def whitened(self, part: str = "mean") -> Any:
        return self._parts[part]


def _all_arrays(rows: Rows, variance: str | None, has_shape: bool) -> dict[str, Any]:
    arrays, constant = row_arrays(rows), np.ones((len(rows), 1))
    arrays["variance_offset"] = total_offset(rows, "variance")
    if variance:
        arrays["variance_exog"] = constant if variance == "constant" else rows.exog["variance"]
    if has_shape:
        arrays["shape_exog"] = rows.exog.get("skewness", constant)
        arrays["shape_offset"] = total_offset(rows, "skewness")
    return arrays


def _count_not_positive(block: Any) -> int:
    return int(np.count_nonzero(block["endog"] <= 0))


def _rows_of(block: Any, name: str, values: Floats) -> dict[str, Floats]:
    return {name: values[block.start : block.stop]}


def _residuals_and_credit(block: Any) -> Floats:
    return np.stack([block["residual"], block["credit"]])
