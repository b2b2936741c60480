"""The analysis behind a report, and the code that repeats it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...design import Sample, as_frame
from ...design.reading import read_table
from ...display.predictor_axis import PredictorAxis
from ...errors import InputError
from ..candidates import (
    SUITED,
    Candidate,
    Fitted,
    choose,
    fit_candidates,
    keywords,
    ranking_score,
    read_sample,
    response_kind,
)
from ..compare import Comparison, compare
from ..compare.run import FIT_ERRORS

#: Models are fitted to all the rows, but compared and diagnosed on at most this many.
MOST_COMPARED = 50_000


@dataclass(frozen=True)
class Source:
    """A table, and where it came from."""

    frame: pd.DataFrame
    path: str | None
    read_options: Mapping[str, Any]

    @classmethod
    def read(cls, data: Any, read_options: Mapping[str, Any]) -> Source:
        if isinstance(data, str | os.PathLike):
            return cls(read_table(data, **read_options), os.fspath(data), read_options)
        if read_options:
            raise InputError("read_options applies only when data is the path of a file.")
        return cls(as_frame(data), None, {})

    def digest(self, sample: Sample) -> str:
        """Return the SHA-256 of the file or, for a frame, of the rows and columns used."""
        if self.path is not None:
            with Path(self.path).expanduser().open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(repr(list(sample.frame)).encode())
        digest.update(pd.util.hash_pandas_object(sample.frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()


class Study:
    """Suitable candidates, fitted and compared.

    Attributes
    ----------
    x : str or None
        The predictor along which things are drawn.
    part : DataFrame or None
        The rows on which the models were compared, if those are not all.
    ranked : list of str
        The models that were scored, the best first.
    shaped : list of str
        Those of them that take their shape from the user's formula.
    featured : str or None
        The model whose coefficients are plotted: the quantile regression, or else the best.
    """

    def __init__(
        self,
        formula: str,
        source: Source,
        kind: str | None,
        x: str | None,
        roles: Mapping[str, str | None],
        levels: list[float],
        settings: Mapping[str, Any],
    ) -> None:
        self.formula, self.source, self.levels = formula, source, levels
        self.sample = read_sample(formula, source.frame, roles)
        self.kind = kind or response_kind(self.sample)
        self.x = PredictorAxis(self.sample, x).name
        self.coverage, self.seed = settings["coverage"], settings["rng"]
        self.candidates: list[Candidate] = choose(
            SUITED[self.kind], formula, self.sample, self.x, levels
        )
        self.fitted: Fitted = fit_candidates(self.candidates, source.frame)
        self.fits = self.fitted.fits
        self.part = None
        if len(self.sample.rows) > MOST_COMPARED:
            self.part = source.frame.sample(MOST_COMPARED, random_state=self.seed)
        self.settings = {**settings, "score": ranking_score(self.kind)}
        self.comparison = self._compare()
        gaps = self.comparison.table["difference"].dropna()
        self.ranked: list[str] = gaps.sort_values(kind="stable").index.tolist()
        flexible = {candidate.name for candidate in self.candidates if candidate.is_flexible}
        self.shaped = [name for name in self.ranked if name not in flexible]
        builders = {candidate.name: candidate.builder for candidate in self.candidates}
        self.featured = min(
            self.shaped, key=lambda name: builders[name] != "quantreg", default=None
        )

    def _compare(self) -> Comparison:
        rows, fits = self.source.frame if self.part is None else self.part, dict(self.fits)
        for name in self.fits if self.part is not None else ():
            try:
                fits[name] = fits[name].refit(rows)
            except FIT_ERRORS as error:
                self.fitted.warnings[name].append(f"It was not compared. {error}")
                del fits[name]
        settings = dict(self.settings)
        if (time := settings.pop("time")) is not None:
            settings["time"] = rows[time]
        return compare(fits, **settings)

    @property
    def notes(self) -> list[str]:
        """The comparison's notes, less the warnings of models that warned on all the rows too."""
        known = tuple(f"{name} warned" for name, given in self.fitted.warnings.items() if given)
        return [note for note in self.comparison.notes if not note.startswith(known)]

    def on_common_scale(self, name: str) -> Any:
        """Return a candidate's fit to all the rows, on the scale of the formula's left side."""
        fit = self.fits[name]
        same = fit.sample.response.transform == self.sample.response.transform
        return fit if same else fit.back_transform()

    def code(self) -> str:
        """Return a script that gives the same fits and scores."""
        source, settings = self.source, dict(self.settings)
        lines = ["import numpy as np"] * ("np." in self.formula) + ["import qreg_toolkit as qt", ""]
        if source.path is None:
            lines.append("# data is the table that the report was made from.")
        else:
            arguments = ", ".join([repr(source.path), *keywords(source.read_options)])
            lines.append(f"data = qt.read_table({arguments})")
        fitted = [c for c in self.candidates if c.name in self.comparison.models]
        lines += ["models = {", *(f"    {c.name!r}: {c.code()}," for c in fitted), "}"]
        rows, models = "data", "models"
        if self.part is not None:
            rows, models = "part", "refitted"
            lines.append(f"part = data.sample({MOST_COMPARED}, random_state={self.seed})")
            lines.append("refitted = {name: fit.refit(part) for name, fit in models.items()}")
        time = [] if (column := settings.pop("time")) is None else [f"time={rows}[{column!r}]"]
        lines += [
            f"comparison = qt.compare({', '.join([models, *keywords(settings), *time])})",
            "print(comparison.summary())",
            f"comparison.plot({'' if self.x is None else repr(self.x)})",
            "comparison.plot_diagnostics()",
            "print(models[comparison.best].summary())",
        ]
        return "\n".join(lines)
