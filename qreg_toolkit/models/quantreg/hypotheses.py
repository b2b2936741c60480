"""Tests and contrasts across the levels of a quantile regression, and between models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...arguments import Floats, check_names, check_probability
from ...errors import InputError
from ...inference.hypotheses import HypothesisTest
from ...inference.quantile.wald import f_test, row_space
from ...solvers.blocks import Block
from ...wording import list_levels
from ..model import total_offset
from .coefficients import Interquantile
from .uncertainty import QuantileUncertainty


class QuantileHypotheses(QuantileUncertainty):
    """Wald tests on the joint covariance, made in whitened coordinates so that any units do."""

    def test_equal_slopes(self, terms: str | Sequence[str] | None = None) -> HypothesisTest:
        """Test that the slopes are the same at all fitted levels (Koenker and Bassett 1982).

        Parameters
        ----------
        terms : str or sequence of str, optional
            Terms of the formula, or single coefficients; by default all but the intercept.

        Returns
        -------
        HypothesisTest
            ``statistic`` in F form, ``pvalue``, ``df``, ``df_denom``, and ``by_term``, a table
            with the test of each term alone.
        """
        if len(self.levels) < 2:
            raise InputError(
                "Slopes are compared across levels, but one was fitted. Use q=[0.1, 0.5, 0.9], say."
            )
        chosen = self._columns_by_term(terms)
        tests = {name: self._equal_across_levels(columns) for name, columns in chosen.items()}
        figures = ["statistic", "pvalue", "df", "df_denom"]
        rows = [[getattr(test, figure) for figure in figures] for test in tests.values()]
        joint = self._equal_across_levels(sorted(set().union(*chosen.values())))
        return replace(joint, by_term=pd.DataFrame(rows, pd.Index(tests, name="term"), figures))

    def _columns_by_term(self, terms: Any) -> dict[str, list[int]]:
        """Return the columns, aliased ones apart, of the named terms or of all slopes."""
        design, kept = self.sample.parts["mean"], np.asarray(self.estimates["kept"])
        places = np.arange(len(kept))
        known = {name: places[part][kept[part]].tolist() for name, part in design.slices.items()}
        if terms is None:
            ends = np.vstack(self.model.source().map(_column_ends))
            constant = set(places[kept & (ends == ends[0]).all(axis=0)])
            if not constant:
                raise InputError(
                    "The model has no intercept, so some coefficient must change with the level. "
                    "Name the slopes to compare with terms=."
                )
            terms = [name for name, columns in known.items() if set(columns) - constant]
        known = {name: [j] * int(kept[j]) for j, name in enumerate(design.names)} | known
        if not (names := check_names(terms, known, "term")):
            raise InputError("There are no slopes to compare.")
        for name in names:
            if not known[name]:
                raise InputError(f"The term {name!r} is aliased, so it has no value.")
        return {name: known[name] for name in names}

    def _contrasted(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Return levels × contrasts estimates of ``contrasts @ γ``, and their joint covariance."""
        points = self.model.whitened().from_original(self.estimates["coefficients"].T)
        covariance = self._sampling.joint(contrasts)
        self._errors()  # Warns of any that mislead.
        return (contrasts @ points).T, covariance

    def _equal_across_levels(self, columns: list[int]) -> HypothesisTest:
        estimates, covariance = self._contrasted(
            row_space(self.model.whitened().to_original[columns])
        )
        differences = np.diff(estimates, axis=0).ravel()
        steps = np.diff(np.diff(covariance.reshape(estimates.shape * 2), axis=0), axis=2)
        count = len(differences)
        df = self.nobs * len(self.levels) - count if self.n_clusters is None else self._reference_df
        hypothesis = f"Equal slopes at q = {list_levels(self.levels)} ({self.cov_type} covariance)"
        return f_test(hypothesis, differences, steps.reshape(count, count), df)

    def interquantile(self, low: float = 0.25, high: float = 0.75) -> Interquantile:
        """Estimate β(high) − β(low): how each term moves the spread between two quantiles.

        Levels that were not fitted are fitted now, with the same options.

        Parameters
        ----------
        low, high : float
            The two levels.

        Returns
        -------
        Interquantile
            Has ``params``, ``bse``, ``conf_int``, ``tidy``, ``summary`` and the tests.
        """
        low, high = check_probability(low, "low"), check_probability(high, "high")
        if not low < high:
            raise InputError(f"low must be below high, but they are {low:g} and {high:g}.")
        fit = self if {low, high} <= set(self.levels.tolist()) else self._at_levels([low, high])
        positions = np.array([fit.levels.tolist().index(q) for q in (low, high)])
        columns = self.model.whitened().to_original
        joint = fit._sampling.joint(columns, positions).reshape(2, len(columns), 2, len(columns))
        missing = np.isnan(fit._variances.reshape(-1, len(columns))[positions]).all(axis=0)
        covariance = np.diff(np.diff(joint, axis=0), axis=2)[0, :, 0]
        covariance[missing], covariance[:, missing] = np.nan, np.nan
        differences = fit.params[high] - fit.params[low]
        return Interquantile(low, high, differences, covariance, self._reference_df, self.cov_type)

    def test_nested(self, restricted: Any) -> HypothesisTest:
        """Test that a smaller model is enough, jointly at all the levels of this fit.

        Parameters
        ----------
        restricted : quantile regression, fitted or not
            Has the same rows, response and weights, and columns that are combinations of this
            model's. It need not share their names: a straight line is nested in a spline.

        Returns
        -------
        HypothesisTest
            ``statistic`` in F form, ``pvalue``, ``df`` and ``df_denom``.
        """
        estimates, covariance = self._contrasted(self._beyond(restricted))
        levels = list_levels(self.levels)
        hypothesis = f"The smaller model is enough at q = {levels} ({self.cov_type} covariance)"
        return f_test(hypothesis, estimates.ravel(), covariance, self._reference_df)

    def _beyond(self, restricted: Any) -> Floats:
        """Return orthonormal whitened directions that the restricted model lacks."""
        model = getattr(restricted, "model", restricted)
        if getattr(model, "kind", None) != self.model.kind:
            raise InputError(
                f"restricted must be a linear quantile regression, not {type(restricted).__name__}."
            )
        ours, theirs = self.sample.rows, model.sample.rows
        if len(ours) != len(theirs):
            raise InputError(
                f"The models have {len(ours):,} and {len(theirs):,} rows. Fit both to the same "
                "rows, dropping any with a missing value first."
            )
        for name, first, second in (
            ("responses", ours.y, theirs.y),
            ("weights", ours.roles.get("weights"), theirs.roles.get("weights")),
            ("offsets", total_offset(ours), total_offset(theirs)),
        ):
            if not np.array_equal(np.asarray(first), np.asarray(second)):
                raise InputError(f"The models are not nested: their {name} differ.")
        large = ours.exog["mean"] @ self.model.whitened().to_original
        small = theirs.exog["mean"] @ model.whitened().to_original
        if small.shape[1] >= large.shape[1]:
            raise InputError(
                "The restricted model must be the smaller one: call larger.test_nested(smaller)."
            )
        recipe = np.linalg.lstsq(large, small, rcond=None)[0]
        if np.linalg.norm(small - large @ recipe) > 1e-5 * np.linalg.norm(small):
            raise InputError(
                "The models are not nested: the restricted one has a column that is not a "
                "combination of the larger one's."
            )
        return np.linalg.svd(recipe)[0][:, small.shape[1] :].T


def _column_ends(block: Block) -> Floats:
    return np.array([block.exog.min(axis=0), block.exog.max(axis=0)])
