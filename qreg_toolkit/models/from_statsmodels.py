"""Take over a formula fit made with statsmodels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..design import as_frame
from ..errors import InputError, warn
from ..inference.sandwich import COV_TYPES
from ..solvers.quantile.quality import check_loss
from .base import Results
from .glm.model import glm_from_options
from .glm.specification import options_of, read_statsmodels_family
from .quantreg import quantreg

_FAMILIES = {
    "OLS": ("gaussian", "identity"),
    "WLS": ("gaussian", "identity"),
    "Logit": ("binomial", "logit"),
    "Probit": ("binomial", "probit"),
    "Poisson": ("poisson", "log"),
    "NegativeBinomial": ("negative_binomial", "log"),
}
_MODELS = (*_FAMILIES, "GLM", "QuantReg")
# Two fits are the same if their predictions differ by this share of the residuals' size.
_SAME_FIT = 0.01


def from_statsmodels(result: Any) -> Results:
    """Give a statsmodels formula fit the bands, distributions and comparisons of this package.

    The model is fitted again from its formula and data, with its weights, exposure, offset and
    covariance type. A warning says so if that gives a different answer.

    Parameters
    ----------
    result
        From ``fit()`` of a formula ``OLS``, ``WLS``, ``GLM``, ``QuantReg``, ``Logit``, ``Probit``,
        ``Poisson`` or ``NegativeBinomial``.

    Returns
    -------
    QuantRegResults or GLMResults
    """
    model, kind = _read_model(result)
    frame = as_frame(model.data.frame)
    used = np.ones(len(frame), dtype=np.bool_)
    used[getattr(model.data, "missing_row_idx", [])] = False
    if used.sum() != len(model.endog):
        raise _changed()
    if kind == "QuantReg":
        ours = quantreg(model.formula, frame).fit(result.q)
    else:
        ours = _fit_glm(result, kind, frame, lambda values: _as_role(values, frame, used))
    if not np.array_equal(ours.sample.positions, np.flatnonzero(used)[_has_weight(model)]):
        raise _changed()
    _compare(ours, result, kind)
    return ours


def _read_model(result: Any) -> tuple[Any, str]:
    """Return the model and its kind, refusing what cannot be fitted again here."""
    model = getattr(result, "model", None)
    kind = type(model).__name__
    if kind not in _MODELS or not type(model).__module__.startswith("statsmodels."):
        given = type(result).__name__ if model is None else f"a fit of {kind}"
        hint = " Call its fit() first." if given in _MODELS else ""
        raise InputError(
            f"from_statsmodels takes a fitted {', '.join(_MODELS)}, not {given}.{hint}"
        )
    if not isinstance(getattr(model, "formula", None), str):
        raise InputError(
            "from_statsmodels needs a fit made from a formula. For arrays, use qreg_toolkit.GLM or "
            "qreg_toolkit.QuantReg."
        )
    if type(result).__name__.startswith(("Regularized", "L1")) or hasattr(result, "constraints"):
        raise InputError("from_statsmodels cannot take a regularised or constrained fit.")
    if getattr(model, "loglike_method", "nb2") == "nb1":
        raise InputError("Only the negative binomial with variance μ + αμ² (nb2) is supported.")
    return model, kind


def _fit_glm(result: Any, kind: str, frame: pd.DataFrame, as_role: Callable[[Any], Any]) -> Any:
    model, formula = result.model, result.model.formula
    if kind == "GLM":
        options = options_of(*read_statsmodels_family(model.family))
    else:
        is_geometric = getattr(model, "loglike_method", None) == "geometric"
        options = options_of(*_FAMILIES[kind], 1.0 if is_geometric else None)
    arrays = {role: values for role, values in _weights(model).items() if (values != 1).any()}
    arrays["offset"] = getattr(model, "offset", None)
    if (log_exposure := getattr(model, "exposure", None)) is not None:
        arrays["exposure"] = np.exp(log_exposure)
    if np.any(getattr(model, "n_trials", 1) != 1):
        # The left side is "successes + failures".
        formula = f"{model.endog_names[0]} ~{formula.partition('~')[2]}"
        arrays["trials"] = model.n_trials
    cov_type = result.cov_type.upper() if result.cov_type.lower()[:2] == "hc" else result.cov_type
    if cov_type == "cluster" and np.ndim(groups := np.squeeze(result.cov_kwds["groups"])) == 1:
        arrays["groups"] = groups
    elif cov_type == "cluster" or cov_type not in COV_TYPES:
        warn(f"This {cov_type} covariance has no counterpart here, so the errors are classical.")
        cov_type = "nonrobust"
    roles = {role: as_role(values) for role, values in arrays.items() if values is not None}
    if options["link"] == "log" and "exposure" not in roles and arrays["offset"] is not None:
        # offset=np.log(data.time) is an exposure, which new data can then supply.
        with np.errstate(over="ignore"):
            exposure = as_role(np.exp(arrays["offset"]))
        if isinstance(exposure, str) and not isinstance(roles["offset"], str):
            roles |= {"exposure": exposure, "offset": None}
    ours = glm_from_options(formula, frame, options, roles).fit(cov_type=cov_type)
    if cov_type == "nonrobust" and kind == "GLM" and abs(ours.scale / result.scale - 1) > 1e-3:
        warn(
            f"statsmodels' errors use a scale of {result.scale:.4g}, and these use "
            f'{ours.scale:.4g}. For errors that allow any dispersion, fit with cov_type="HC3".'
        )
    return ours


def _weights(model: Any) -> dict[str, Any]:
    if type(model).__name__ == "GLM":
        return {"var_weights": model.var_weights, "freq_weights": model.freq_weights}
    return {"var_weights": model.weights} if type(model).__name__ == "WLS" else {}


def _has_weight(model: Any) -> Any:
    factors = [np.ones(len(model.endog)), getattr(model, "n_trials", 1), *_weights(model).values()]
    return np.all(np.broadcast_arrays(*factors), axis=0)


def _as_role(values: Any, frame: pd.DataFrame, used: Any) -> Any:
    """Return the column that holds these values, so that new data can supply it, or else them."""
    values = np.broadcast_to(np.asarray(values), used.sum())
    numeric = values.dtype.kind in "iuf"
    matches = [
        name
        for name, column in frame.items()
        if numeric
        and isinstance(name, str)
        and column.dtype.kind in "iuf"
        and np.allclose(column.to_numpy(float, na_value=np.nan)[used], values, 1e-12, 0)
    ]
    if matches:
        return matches[0]
    return pd.Series(values, np.flatnonzero(used)).reindex(range(len(used))).to_numpy()


def _compare(ours: Any, result: Any, kind: str) -> None:
    """Refuse if the data have changed, and warn if our fit is not theirs."""
    model, rows = result.model, ours.sample.rows
    kept, trials = _has_weight(model), rows.roles.get("trials", 1.0)
    y = model.endog[kept] * trials
    theirs = np.asarray(result.fittedvalues if kind == "GLM" else result.predict())[kept] * trials
    if ours.sample.response.success is not None and np.array_equal(rows.y, 1 - y):
        warn(
            f"statsmodels modelled the other outcome. Here {ours.sample.response.success!r} is the "
            "success, so the coefficients have the opposite signs."
        )
        return
    if not np.allclose(rows.y, y, rtol=1e-9, atol=1e-9 * np.abs(y).max()):
        raise _changed()
    mine = ours.predict().to_numpy()
    if kind == "QuantReg":
        # The optimum need not be unique, so the check losses are compared.
        loss, their_loss = (check_loss(y - fit, result.q).sum() for fit in (mine, theirs))
        differs = abs(their_loss - loss) > 1e-4 * loss + 1e-6 * np.abs(y).mean()
        detail = f"its check loss is {their_loss:.6g}, and the exact optimum's is {loss:.6g}"
    else:
        gap = np.linalg.norm(mine - theirs)
        differs = not gap <= _SAME_FIT * np.linalg.norm(y - mine) + 1e-9 * np.linalg.norm(y)
        detail = f"fitted values differ by up to {np.abs(mine - theirs).max():.3g}"
    if differs:
        warn(
            f"This fit differs from statsmodels': {detail}. It had not converged, a term such as "
            "I(x^2) means something else there, or the data have been edited since."
        )


def _changed() -> InputError:
    return InputError(
        "The data frame no longer holds the rows that statsmodels fitted. Fit the model again."
    )
