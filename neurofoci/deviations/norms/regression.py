"""Each measure's mean, given the covariates, and its spread among the controls."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.regression import CovariateFit, with_intercept
from neurofoci.cohort.people.categories import POOLED
from neurofoci.imaging.grid import Array

FEWEST_ALIKE = 3  # controls with one level of a covariate; the fit of fewer would be their image
_ROWS_AT_ONCE = 32
_LEAST_SPREAD = 0.02  # of the median spread; a place that hardly varies would magnify rounding


@dataclass(frozen=True, eq=False)
class Design:
    """Takes covariates to terms that are orthonormal among the controls.

    Attributes
    ----------
    fallbacks : for each categorical covariate, the level that stands in for a rare or new one.
    to_terms : (1 + columns of the encoding, terms).
    """

    encoding: Encoding
    fallbacks: dict[str, str]
    to_terms: Array

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        table, fallbacks = table.copy(), {}
        for name in table.select_dtypes(exclude="number"):
            counts = table[name].value_counts().sort_index()
            has_pool = counts.get(POOLED, 0) >= FEWEST_ALIKE
            fallbacks[name] = POOLED if has_pool else str(counts.idxmax())
            table[name] = table[name].where(
                table[name].map(counts) >= FEWEST_ALIKE, fallbacks[name]
            )
        encoding = Encoding.of(table)
        fit = CovariateFit(encoding.columns(table))
        return cls(encoding, fallbacks, fit.coefficients(fit.basis.T).T)

    def terms(self, table: pd.DataFrame) -> Array:
        """A row for each person."""
        known = {
            name: table[name].where(table[name].isin(levels.names), self.fallbacks[name])
            for name, levels in self.encoding.levels.items()
            if name in table
        }
        columns = self.encoding.columns(table.assign(**known))
        return (with_intercept(columns) @ self.to_terms).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some people against the controls: a row for each. `t` is NaN where they have no data."""

    expected: Array
    t: Array
    freedom: int


@dataclass(frozen=True, eq=False)
class Regression:
    """`coefficients` is (terms, measures), and `squares` has each sum of squared residuals."""

    n_controls: int
    coefficients: Array
    squares: Array

    @classmethod
    def of(cls, measures: Array, rows: Array, terms: Array) -> Self:
        """From these `rows` of (people, measures). `terms` has a row for each of those."""
        totals, counts = np.zeros((2, measures.shape[1]))
        for _, block in in_blocks(measures, rows):
            totals += np.nansum(block, axis=0)
            counts += np.isfinite(block).sum(axis=0)
        mean = (totals / np.maximum(counts, 1)).astype(np.float32)
        slopes, squares = np.zeros((terms.shape[1], len(mean))), np.zeros(len(mean))
        for part, block in in_blocks(measures, rows):
            centred = np.where(np.isnan(block), 0, block - mean).astype(float)
            slopes += terms[part].T @ centred
            squares += np.einsum("ij,ij->j", centred, centred)
        squares -= np.square(slopes).sum(axis=0)
        squares *= (len(rows) - 1) / np.maximum(counts - 1, 1)  # for those without data
        squares = np.maximum(squares, _LEAST_SPREAD**2 * np.median(squares) + 1e-30)
        squares[counts <= max(len(rows) / 2, terms.shape[1] + 1)] = np.inf
        coefficients = slopes + np.outer(terms.sum(axis=0), mean)
        return cls(len(rows), coefficients.astype(np.float32), squares.astype(np.float32))

    @property
    def freedom(self) -> int:
        return self.n_controls - len(self.coefficients)

    def against_all(self, measures: Array, terms: Array) -> Comparison:
        """Of new people: the single-case t, with covariates."""
        expected = terms @ self.coefficients
        return Comparison(expected, self._t(measures - expected, self.spreads(terms)), self.freedom)

    def spreads(self, terms: Array) -> Array:
        """Of new people about their expected values, with the error of those included."""
        leverage = np.vecdot(terms, terms)[:, None]
        return np.sqrt(self.squares / self.freedom * (1 + leverage))

    def against_others(self, measures: Array, terms: Array) -> Comparison:
        """Of controls: what `against_all` would give if each had been left out of the fit."""
        residuals = measures - terms @ self.coefficients
        kept = np.maximum(1 - np.vecdot(terms, terms), 1e-3)[:, None]
        squares = np.maximum(self.squares - residuals**2 / kept, 1e-5 * self.squares)
        spread = np.sqrt(squares / (self.freedom - 1) * kept)
        t = self._t(residuals, spread)
        return Comparison(measures - residuals / kept, t, self.freedom - 1)

    def _t(self, residuals: Array, spread: Array) -> Array:
        return np.where(np.isfinite(self.squares), residuals / spread, np.float32(np.nan))


def in_blocks(measures: Array, rows: Array) -> Iterator[tuple[slice, Array]]:
    """Parts of `rows` with their measures, so that a large cohort can stay on the disk."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        yield part, np.asarray(measures[rows[part]])
