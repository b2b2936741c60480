"""What each command does. An option that was not given is absent, so the default holds."""

from __future__ import annotations

import functools
import importlib
import inspect
import logging
import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import check_choice, check_probability
from ..design.frames import select_columns
from ..design.reading import read_table
from ..errors import InputError, warn
from ..files import check_destination
from .output import print_frame

Options = dict[str, Any]

#: The models that the options alone can pick, in the order in which they are tried.
_MODELS = ("quantreg", "glm", "local", "mean_variance")
_FIT_OPTIONS = {
    "quantreg": ("q", "cov_type"),
    "glm": ("cov_type",),
    "mean_variance": ("iterate", "cov_type"),
    "local": (),
    "quantreg_counts": ("q",),
    "quantreg_lasso": ("q",),
}
_ROLES = ("weights", "exposure", "trials", "groups")

_library: Any = importlib.import_module("..", __package__)
_log = logging.getLogger(__name__)


def run(command: str, reading: Options, options: Options) -> None:
    """Do a command, with `reading` for `read_table`."""
    if reading.get("sep") == r"\t":
        reading["sep"] = "\t"
    if reading.get("sheet", "").isdecimal():
        reading["sheet"] = int(reading["sheet"])
    action = functools.partial(_ACTIONS[command], reading, **options)
    # A formula sees its caller's names. This frame offers it numpy, and none of typer's own.
    eval("_action()", {"_action": action, "np": np})


def _fit(
    reading: Options,
    file: str,
    formula: str,
    format: str,
    alpha: float,
    model: str | None = None,
    save: str | None = None,
    **options: Any,
) -> None:
    check_probability(alpha, "alpha")
    model = _choose_model(model, options)
    data = read_table(file, **reading)
    if save is not None:
        check_destination(save, file)
    if len(options.get("q", ())) == 1:
        options["q"] = options["q"][0]
    fit_options = {name: options.pop(name) for name in _FIT_OPTIONS[model] if name in options}
    result = getattr(_library, model)(formula, data, **options).fit(**fit_options)
    if format != "text" and not hasattr(result, "tidy"):
        raise InputError(f"A {model} fit has no coefficients to print. Use --format text.")
    _log.info("Fitted: %s, on %s rows", result.title, f"{result.nobs:,}")
    if save is not None:
        result.save(save)
        _log.info("Saved %s", save)
    if format == "text":
        print(result.summary())
    else:
        print_frame(result.tidy(alpha), format)


def _choose_model(model: str | None, options: Options) -> str:
    """Return the model that was named, or the first that takes all the options."""
    refused = {}
    for name in (
        [check_choice(model.replace("-", "_"), "--model", _FIT_OPTIONS)] if model else _MODELS
    ):
        taken = {*inspect.signature(getattr(_library, name)).parameters, *_FIT_OPTIONS[name]}
        refused[name] = [f"--{key.replace('_', '-')}" for key in options if key not in taken]
        if not refused[name]:
            return name
    reasons = "; ".join(f"{name} takes no {' or '.join(keys)}" for name, keys in refused.items())
    mend = " For quantiles of another model, save it and use predict --q." * ("q" in options)
    raise InputError(f"These options do not go together: {reasons}.{mend}")


def _predict(
    reading: Options,
    model: str,
    file: str,
    format: str,
    back_transform: bool,
    q: list[float] | None = None,
    coverage: float | None = None,
    calibration: str | None = None,
    keep: tuple[str, ...] = (),
) -> None:
    result, data = _library.load(model), read_table(file, codes=keep, **reading)
    if back_transform:
        result = result.back_transform()
    kept = select_columns(data, keep)
    used = {*result.sample.predictors, *result.sample.role_columns.values()}
    if any(column.dtype.kind == "O" for name, column in kept.items() if name in used):
        # A column that stayed text to keep its zeros must reach the model as numbers.
        data = read_table(file, **reading)
    parts: list[Any] = list(kept.values())
    if q is None and coverage is None:
        plain = result.predict(data)
        parts.append(
            plain.add_prefix("prediction_") if plain.ndim == 2 else plain.rename("prediction")
        )
    if q is not None:
        parts.append(result.predict_quantiles(data, q))
    if q is None or coverage is not None or calibration is not None:
        coverage, bands = 0.9 if coverage is None else coverage, result
        if calibration is not None:
            rows = read_table(calibration, **reading)
            bands = _library.conformalize(result, rows, coverage=coverage)
        parts.append(bands.predict_interval(data, coverage=coverage))
    table = pd.concat(parts, axis=1).rename(columns=str)
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise InputError(f"--keep {repeated[0]} would repeat the name of a predicted column.")
    print_frame(table, format)


def _compare(
    reading: Options,
    file: str,
    formulas: list[str],
    format: str,
    seed: int,
    model: list[str] | None = None,
    kind: str | None = None,
    test: str | None = None,
    by: str | None = None,
    time: str | None = None,
    **options: Any,
) -> None:
    from ..analysis import candidates

    data = read_table(file, **reading)
    held_out = None if test is None else read_table(test, **reading)
    scored = data if held_out is None else held_out
    columns = select_columns(scored, filter(None, [by, time]))
    roles = {role: options.pop(role, None) for role in _ROLES}
    chosen = []
    for formula in dict.fromkeys(formulas):
        sample = candidates.read_sample(formula, data, roles)
        own_kind = check_choice(
            kind or candidates.response_kind(sample), "--kind", candidates.SUITED
        )
        options.setdefault("score", candidates.ranking_score(own_kind))
        keys = [key.replace("-", "_") for key in model or candidates.SUITED[own_kind]]
        for entry in candidates.choose(dict.fromkeys(keys), formula, sample):
            chosen.append(
                replace(entry, name=f"{entry.name}: {formula}") if formulas[1:] else entry
            )
    fitted = candidates.fit_candidates(chosen, data)
    for name, reason in fitted.failures.items():
        warn(f"{name} could not be fitted. {reason}")
    for name, messages in fitted.warnings.items():
        for message in messages:
            warn(f"{name}: {message}")
    if held_out is None and roles["groups"] is not None:
        options["groups"] = data[roles["groups"]]
    if roles["weights"] in scored:
        options["weights"] = scored[roles["weights"]]
    comparison = _library.compare(
        fitted.fits, held_out, rng=seed, time=None if time is None else columns[time], **options
    )
    if format != "text":
        table = comparison.table if by is None else comparison.subgroups(columns[by])
        print_frame(table.reset_index(allow_duplicates=True), format)
        _log.info("%s", comparison.verdict)
        return
    print(comparison.summary())
    if by is not None:
        from ..display.summary import fit_terminal, frame_grid

        print("\nCoverage")
        for part in fit_terminal(comparison.coverage_by(columns[by])):
            print(frame_grid(part).as_text())


def _report(
    reading: Options, file: str, formula: str, output: str, seed: int, **options: Any
) -> None:
    path = None if output == "-" else output
    page = _library.report(formula, file, path, rng=seed, read_options=reading, **options)
    if path is None:
        sys.stdout.write(page.html)
    else:
        _log.info("%s\nWrote %s", page.comparison.verdict, path)


_ACTIONS: Options = {"fit": _fit, "predict": _predict, "compare": _compare, "report": _report}
