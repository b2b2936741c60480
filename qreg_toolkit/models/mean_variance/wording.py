"""What the summary of a mean-and-variance fit says."""

from __future__ import annotations

import math
from typing import Any

from ...display.text import format_number, format_pvalue

_METHODS = {"linear": "least squares", "huber": "Huber's M-estimator", "knn": "nearest neighbours"}
_ROWS_A_PARAMETER = 10


def describe_fit(result: Any) -> list[tuple[str, Any]]:
    """Return the facts for the head of the summary."""
    estimates, errors = result.estimates, result.model.options["errors"]
    facts: list[tuple[str, Any]] = [("Errors", "Box–Cox" if errors == "box-cox" else errors)]
    if errors == "t":
        facts.append(
            ("Error df", result.error_df if math.isfinite(result.error_df) else "infinite")
        )
    if estimates["joint"]:
        facts.append(("Method", "maximum likelihood"))
    else:
        linear = "t likelihood" if estimates["law"] == "t" else "gamma, log link"
        facts += [
            ("Mean stage", _method(result, "mean")),
            ("Variance stage", _method(result, "variance", linear)),
        ]
    if result.widening > 1:
        facts.append(("Scale widened by", result.widening))
    facts.append(("Converged", "yes" if result.converged else "no"))
    if result._coefficient_parts:
        clusters = result._joint_covariance.n_clusters
        facts.append(("Covariance", result.cov_type + (f" ({clusters:,})" if clusters else "")))
    if hasattr(result, "llf"):
        facts += [("Log-likelihood", result.llf), ("AIC", result.aic), ("BIC", result.bic)]
    return facts


def _method(result: Any, part: str, linear: str = _METHODS["linear"]) -> str:
    name = result.model.learner(part, result.fit_options).name
    k = result.estimates.get(f"{part}_learner", {}).get("k")
    return linear if name == "linear" else _METHODS.get(name, name) + (f", k = {k:,}" if k else "")


def describe_parts(result: Any) -> dict[str, str]:
    """Return the title of each part's table."""
    law = result.estimates["law"]
    if law == "box-cox":
        return {
            "mean": "Median (M)",
            "variance": "Variance: log S², where S is the spread relative to the median",
            "skewness": "Skewness: the Box–Cox power (L)",
        }
    variance = "Log squared scale of the t errors" if law == "t" else "Log variance"
    return {"mean": "Mean", "variance": variance}


def describe_scales(result: Any) -> dict[str, str]:
    """Return what each part's curves add to."""
    law, response = result.estimates["law"], result.sample.response.name
    if law == "box-cox":
        return {"mean": f"median {response}", "variance": "log S²", "skewness": "the power L"}
    variance = "log squared scale" if law == "t" else "log variance"
    return {"mean": f"mean {response}", "variance": variance}


def _narrow_bands(result: Any) -> str | None:
    """Say so if there are too few rows for bands that take the estimates as known."""
    if result.widening > 1 or result.nobs >= _ROWS_A_PARAMETER * result.n_parameters:
        return None
    return (
        f"{result.nobs:,} rows are few for {result.n_parameters:.3g} parameters, so the bands are "
        "too narrow: a 90% band then covers about 85% of new outcomes, or far fewer. Simplify the "
        "formulas, or check the coverage with qreg_toolkit.compare."
    )


def notes_on(result: Any) -> list[str]:
    """Return the sentences at the foot of the summary."""
    notes, model = list(filter(None, [_narrow_bands(result)])), result.model
    if (test := result._variance_test) is not None:
        subject = "relative variance" if result.estimates["law"] == "box-cox" else "variance"
        notes.append(
            f"Test for constant {subject} (Breusch–Pagan, Koenker's form): χ²({test.df}) = "
            f"{format_number(test.statistic, 4)}, p-value {format_pvalue(test.pvalue)}."
        )
    if model.is_flexible("mean"):
        notes.append("The variance is fitted to out-of-fold residuals.")
    if model.is_flexible("variance") and result.estimates["variance_learner"]["power"] == 0:
        notes.append(
            "Out of fold, the variance stage does no better than a constant, so it is one."
        )
    if result.estimates["law"] == "t" and result.error_df <= 2:
        notes.append("With 2 degrees of freedom or fewer, t errors have no finite variance.")
    if result.estimates["hidden"].size:
        notes.append("A variance coefficient shown as NaN is not identified by these rows.")
    return notes
