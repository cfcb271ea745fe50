"""The outcome and covariates, and the folds, resamples and permutations drawn from them."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.outcome import Numeric, Outcome, TwoGroups, outcome_of
from neurofoci.tables import numbers, read_table

Resampling = Literal["halves", "bootstrap"]


class Stream(IntEnum):
    """Independent random numbers for each purpose, from one seed."""

    FOLDS, INNER_FOLDS, RESAMPLES, NULL_MAPS, PERMUTATIONS = range(5)

    def generator(self, seed: int, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, self.value, number])


@dataclass(frozen=True, eq=False)
class Design:
    """A row per person.

    Attributes
    ----------
    outcome : what is predicted.
    covariates : (people, terms), without an intercept.
    units : numbers that people share when they must stay in one fold, such as a site's.
    blocks : outcomes are only exchanged among people with the same number.
    families : people with the same number exchange their outcomes together.
    """

    outcome: Outcome
    covariates: Array
    units: Array
    blocks: Array
    families: Array

    @classmethod
    def of(cls, labels: Any, covariates: Any = None, units: Any = None) -> Self:
        """`labels` are numbers, or two values of which the later in sorted order means patient."""
        n = len((outcome := outcome_of(labels)).values)
        terms = np.empty((n, 0)) if covariates is None else np.column_stack([covariates])
        numbered = np.arange(n) if units is None else _numbered(units)
        blocks, families = outcome.exchangeability(numbered)
        return cls(outcome, terms.astype(float), numbered, blocks, _numbered(families))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a TSV of `label` (1 or 0, or a number), optionally `unit`, and numeric
        covariates."""
        table = read_table(path, ["label"])
        units = table.pop("unit").to_numpy(str) if "unit" in table else None
        columns = pd.DataFrame({name: numbers(column, path) for name, column in table.items()})
        values = set(labels := columns["label"].to_numpy())
        if (len(values) < 3 and values != {0, 1}) or columns.isna().any(axis=None):
            raise InputError(
                f"{path}: label must be 1 or 0, with both present, or a "
                "numeric outcome; and no cell empty."
            )
        outcome = TwoGroups(labels == 1) if len(values) == 2 else Numeric(labels)
        return cls.of(outcome, columns.drop(columns="label").to_numpy(), units)

    def save(self, path: str | Path) -> None:
        table = pd.DataFrame(self.covariates).add_prefix("covariate_")
        units = [f"{unit:06}" for unit in self.units]
        table.assign(label=1 * self.labels, unit=units).to_csv(path, sep="\t", index=False)

    @property
    def labels(self) -> Array:
        return self.outcome.values

    @cached_property
    def fit(self) -> CovariateFit:
        return CovariateFit(self.covariates)

    def subset(self, rows: Array) -> Self:
        return self.of(self.outcome.take(rows), self.covariates[rows], self.units[rows])

    def response(self, rows: Array | slice = slice(None)) -> Array:
        """The labels of `rows` less their fit on the covariates, at unit norm; zero elsewhere."""
        response = np.zeros(len(self.labels))
        response[rows] = CovariateFit(self.covariates, rows).residuals(self.labels * 1.0)[rows]
        norm = np.linalg.norm(response)
        return response / norm if norm > 1e-6 * np.ptp(self.labels * 1.0) else 0 * response

    def folds(self, n_folds: int, rng: np.random.Generator) -> Array:
        """Each person's fold, from 0: whole units, with each group spread as evenly as they allow.

        There are fewer folds if there are fewer units, or fewer people in a group.
        """
        counts = np.column_stack([np.bincount(self.units, y) for y in self.outcome.strata])
        totals = counts.sum(axis=0)
        filled = np.zeros((max(1, int(min(n_folds, len(counts), *totals))), len(totals)))
        shares, fold_of_unit = counts / np.maximum(totals, 1), np.empty(len(counts), int)
        order = rng.permutation(len(counts))
        for unit in order[np.argsort(-shares[order].sum(axis=1), kind="stable")]:
            crowding = (filled @ shares[unit]).round(12)
            fold_of_unit[unit] = fold = np.lexsort([filled @ totals, crowding])[0]
            filled[fold] += shares[unit]
        return fold_of_unit[self.units]

    def resamples(self, kind: Resampling, number: int, rng: np.random.Generator) -> Array:
        """How often each person is drawn in each resample, within groups: (number, people).

        Of half-samples, the second `number / 2` are the complements of the first.
        """
        groups = map(np.flatnonzero, self.outcome.strata)
        counts = np.zeros((number if kind == "bootstrap" else number // 2, len(self.labels)))
        for extra, rows in enumerate(groups):
            size = len(rows)
            if kind == "bootstrap":
                counts[:, rows] = rng.multinomial(size, np.full(size, 1 / size), number)
            else:
                half = np.arange(size) < (size + extra) // 2
                counts[:, rows] = rng.permuted(np.tile(half, (len(counts), 1)), axis=1)
        return counts if kind == "bootstrap" else np.vstack([counts, 1 - counts])

    def permuted(self, rng: np.random.Generator) -> Self:
        return replace(self, outcome=self.permuted_outcome(rng))

    def permuted_outcome(self, rng: np.random.Generator) -> Outcome:
        """As it might have been by chance, with the same relation to the covariates."""
        fitted = self.fit.fitted(self.labels * 1.0)
        return self.outcome.permuted(fitted, self.blocks, self.families, rng)


def _numbered(values: Any) -> Array:
    return np.unique(values, return_inverse=True)[1]
