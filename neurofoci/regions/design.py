"""Who is in which group, and the folds, resamples and permutations drawn from that."""

from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.outcome import TwoGroups
from neurofoci.tables import numbers, read_table, write_table

Resampling = Literal["halves", "bootstrap"]
_STRATUM_SIZE = 8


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
    blocks : numbers that people share when their outcomes may be exchanged.
    """

    outcome: TwoGroups
    covariates: Array
    units: Array
    blocks: Array

    @classmethod
    def of(cls, labels: Any, covariates: Any = None, units: Any = None) -> Self:
        """`labels` is an outcome, or two values of which the later in order means patient."""
        outcome = labels if isinstance(labels, TwoGroups) else TwoGroups.of(labels)
        n = len(outcome.values)
        terms = np.empty((n, 0)) if covariates is None else np.column_stack([covariates])
        numbers = np.arange(n) if units is None else np.unique(units, return_inverse=True)[1]
        return cls(outcome, terms.astype(float), numbers, numbers)

    @property
    def labels(self) -> Array:
        return self.outcome.values

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a TSV of `label` (1 or 0), optionally `unit`, and any numeric covariates."""
        table = read_table(path, ["label"])
        units = table.pop("unit").to_numpy(str) if "unit" in table else None
        columns = {name: numbers(column, path) for name, column in table.items()}
        labels, covariates = columns.pop("label"), np.array(list(columns.values())).T
        if set(labels) != {0, 1} or np.isnan(covariates).any():
            raise InputError(f"{path}: label must be 1 or 0, with both present, and no cell empty.")
        return cls.of(labels.to_numpy(), covariates if columns else None, units)

    def save(self, path: str | Path) -> None:
        table = pd.DataFrame(self.covariates).add_prefix("covariate_")
        units = [f"{unit:06}" for unit in self.units]
        write_table(path, table.assign(label=self.labels.astype(int), unit=units))

    def subset(self, rows: Array) -> Self:
        return self.of(self.outcome.take(rows), self.covariates[rows], self.units[rows])

    def response(self, rows: Array | slice = slice(None)) -> Array:
        """The labels of `rows` less their fit on the covariates, at unit norm; zero elsewhere."""
        response = np.zeros(len(self.labels))
        response[rows] = CovariateFit(self.covariates, rows).residuals(self.labels * 1.0)[rows]
        norm = np.linalg.norm(response)
        return response / norm if norm > 1e-6 else 0 * response

    def folds(self, n_folds: int, rng: np.random.Generator) -> Array:
        """Each person's fold, from 0: whole units, with each group spread as evenly as they allow.

        There are fewer folds if there are fewer units, or fewer people in a group.
        """
        counts = np.column_stack([np.bincount(self.units, y) for y in self.outcome.strata])
        totals = counts.sum(axis=0)
        filled = np.zeros((max(1, int(min(n_folds, len(counts), *totals))), 2))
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
        """Labels exchanged among people whose covariates make them equally likely to be patients.

        The groups thus keep their difference in age or site. Units that each hold one group only
        (families of patients) exchange labels whole; otherwise labels stay within their unit.
        """
        propensity = self.labels - CovariateFit(self.covariates).residuals(self.labels * 1.0)
        sizes, n_patients = np.bincount(self.blocks), np.bincount(self.blocks, self.labels)
        if np.all((n_patients == 0) | (n_patients == sizes)):
            unit_propensity = np.bincount(self.blocks, propensity) / sizes
            labels = _exchange(n_patients > 0, unit_propensity, rng)[self.blocks]
            return replace(self, outcome=replace(self.outcome, values=labels))
        labels = self.labels.copy()
        for unit in range(len(sizes)):
            rows = self.blocks == unit
            labels[rows] = _exchange(labels[rows], propensity[rows], rng)
        return replace(self, outcome=replace(self.outcome, values=labels))


def _exchange(labels: Array, propensity: Array, rng: np.random.Generator) -> Array:
    """Shuffle within runs of neighbours in propensity. Ties share a run."""
    values = propensity.round(9)
    n_strata = max(1, len(values) // _STRATUM_SIZE)
    ranked = np.sort(values)
    mid_ranks = (np.searchsorted(ranked, values) + np.searchsorted(ranked, values, "right")) / 2
    strata = (mid_ranks * n_strata / len(values)).astype(int)
    exchanged = np.empty_like(labels)
    exchanged[np.argsort(strata, kind="stable")] = labels[
        np.lexsort([rng.random(len(labels)), strata])
    ]
    return exchanged
