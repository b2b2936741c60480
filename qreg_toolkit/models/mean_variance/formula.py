"""The formula interface to the mean and the variance."""

from __future__ import annotations

from typing import Any

from ...arguments import check_choice, check_count
from ...design import Sample
from ...errors import InputError
from ...solvers.mean_variance.smoothers import SMOOTHERS
from ...wording import suggest
from .flexible import clone, is_regressor
from .model import LINEAR_MEANS, MeanVariance

ERRORS = ("normal", "t", "empirical", "box-cox")


def mean_variance(
    formula: str,
    data: Any,
    *,
    variance: Any = None,
    errors: str = "normal",
    mean: Any = "linear",
    skewness: str | None = None,
    k: int | None = None,
    variance_k: int | None = None,
    weights: Any = None,
    groups: Any = None,
    missing: str = "drop",
) -> MeanVariance:
    """Specify the model y = mean(x) + sd(x)·error, whose quantiles are mean + sd·Q(q).

    Parameters
    ----------
    formula : str
        The response and the mean's predictors, such as ``"y ~ x + z"``.
    data : frame
    variance : str, regressor or tuple, optional
        A one-sided formula for the logarithm of the variance; by default the mean's predictors.
        Or ``"loess"``, ``"knn"`` or a regressor, on the mean's predictors. A pair such as
        ``("~ x", "loess")`` gives that method its own predictors.
    errors : {"normal", "t", "empirical", "box-cox"}
        "t" estimates the degrees of freedom. "empirical" takes the standardised residuals, and
        assumes no shape. "box-cox" is Cole and Green's LMS method for a positive response: the
        formula is then the median's, and the variance is relative to the squared median.
    mean : {"linear", "huber", "loess", "knn"} or regressor
        Least squares, Huber's M-estimator, a local smoother, or anything with scikit-learn's
        ``fit`` and ``predict``, of which only copies are fitted.
    skewness : str, optional
        A one-sided formula for the Box–Cox power; by default a constant.
    k, variance_k : int, optional
        The number of neighbours of a "loess" or "knn" stage; by default cross-validated.
    weights : column name, Series or array, optional
        Sampling weights, which multiply each row's loss and do not enter its variance. For a
        variance that is inversely proportional to ``w``, write ``variance="~ offset(-log(w))"``.
    groups : column name, Series or array, optional
        Clusters of dependent rows, for standard errors and for out-of-fold residuals.
    missing : {"drop", "raise"}
        What to do with rows that have a missing value.

    Returns
    -------
    MeanVariance
        Call its ``fit``.

    Examples
    --------
    >>> result = mean_variance("foodexp ~ income", engel).fit(iterate=True)  # doctest: +SKIP
    >>> result.predict_interval(coverage=0.9)  # doctest: +SKIP
    """
    check_choice(errors, "errors", ERRORS)
    variance_formula, variance_method = _read_variance(variance)
    formulas = {"mean": formula, "variance": variance_formula}
    if errors == "box-cox":
        formulas["skewness"] = "~ 1" if skewness is None else skewness
    elif skewness is not None:
        raise InputError(f'skewness= needs errors="box-cox"; {errors} errors have no such part.')
    options = {
        "errors": errors,
        "mean": _read_method(mean, "mean", (*LINEAR_MEANS, *SMOOTHERS)),
        "variance": variance_method,
        "k": None if k is None else check_count(k, "k", least=2),
        "variance_k": None
        if variance_k is None
        else check_count(variance_k, "variance_k", least=2),
    }
    roles = {"weights": weights, "groups": groups}
    return MeanVariance(
        Sample.from_formulas(formulas, data, roles=roles, missing=missing), **options
    )


def _read_variance(variance: Any) -> tuple[str | None, Any]:
    """Return the variance's own formula, if it has one, and its method."""
    if isinstance(variance, tuple | list) and len(variance) == 2:
        return variance[0], _read_method(variance[1], "variance", ("linear", *SMOOTHERS))
    if variance is None or (isinstance(variance, str) and "~" in variance):
        return variance, "linear"
    if isinstance(variance, str) and variance not in ("linear", *SMOOTHERS):
        raise InputError(
            f"variance must be a one-sided formula such as '~ {variance}', or 'loess', 'knn' or a "
            f"regressor, not {variance!r}.{suggest(variance, SMOOTHERS)}"
        )
    return None, _read_method(variance, "variance", ("linear", *SMOOTHERS))


def _read_method(method: Any, name: str, choices: tuple[str, ...]) -> Any:
    if isinstance(method, str):
        return check_choice(method, name, choices)
    if isinstance(method, type):
        raise InputError(f"{name} needs an instance: write {method.__name__}().")
    if not is_regressor(method):
        raise InputError(
            f"{name} must be one of {', '.join(map(repr, choices))}, or a regressor with fit and "
            f"predict methods, not {type(method).__name__}."
        )
    return clone(method)
