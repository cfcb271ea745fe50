"""The outcome and covariates, and the folds, resamples and permutations drawn from them."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from neurofoci.cohort.building import check_sample, with_exclusions
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.outcome import Numeric, Outcome, TwoGroups, outcome_of
from neurofoci.cohort.sample import Sample
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.regions.exchanging import Exchanger, exchangeability, numbered
from neurofoci.tables import numbers, read_table

Resampling = Literal["halves", "bootstrap"]
MIN_GROUP_SIZE, MIN_PEOPLE, MAX_PEOPLE = 3, 10, 100_000


class Stream(IntEnum):
    """Independent random numbers for each purpose, from one seed."""

    FOLDS, INNER_FOLDS, RESAMPLES, NULL_MAPS, PERMUTATIONS = range(5)

    def generator(self, seed: int, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, self.value, number])


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    """As in scikit-learn, None draws from NumPy's global generator."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int((random_state or np.random).randint(2**31 - 1))


@dataclass(frozen=True, eq=False)
class Design:
    """A row per person.

    Attributes
    ----------
    outcome : what is predicted.
    covariates : (people, terms), without an intercept.
    units : numbers that people share when they must stay in one fold, such as a site's.
    relatives : the numbers of families within those units, if any are known.
    """

    outcome: Outcome
    covariates: Array
    units: Array
    relatives: Array | None = None

    @classmethod
    def of(
        cls, labels: Any, covariates: Any = None, units: Any = None, relatives: Any = None
    ) -> Self:
        """Make a design from arrays.

        Parameters
        ----------
        labels : array-like of shape (people,)
            Numbers; or two values, such as booleans in which True means patient.
        covariates : array-like of shape (people,) or (people, terms), optional
            Numbers, which enter as they are.
        units, relatives : array-like of shape (people,), optional
            People with equal values stay in one fold. A family goes with its first member's unit.

        Returns
        -------
        Design
        """
        outcome = outcome_of(labels)
        n_people = len(outcome.values)
        terms = np.empty((n_people, 0)) if covariates is None else np.column_stack([covariates])
        if units is None:
            units, relatives = np.arange(n_people) if relatives is None else relatives, None
        units = numbered(np.asarray(units, str if np.asarray(units).dtype == object else None))
        if relatives is not None:
            _, firsts, relatives = np.unique(relatives, return_index=True, return_inverse=True)
            units = numbered(units[firsts][relatives])
        return cls(outcome, terms.astype(float), units, relatives)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a TSV of `label`, optionally `unit` and `family`, and numeric covariates."""
        table = read_table(path, ["label"])
        units, relatives = (
            table.pop(name).to_numpy(str) if name in table else None for name in ("unit", "family")
        )
        columns = pd.DataFrame({name: numbers(column, path) for name, column in table.items()})
        labels = columns["label"].to_numpy()
        distinct = set(labels)
        if (len(distinct) < 3 and distinct != {0, 1}) or columns.isna().any(axis=None):
            raise InputError(
                f"{path}: label must be 1 or 0, with both present, or a numeric outcome; and no "
                "cell empty."
            )
        outcome = TwoGroups(labels == 1) if len(distinct) == 2 else Numeric(labels)
        return cls.of(outcome, columns.drop(columns="label").to_numpy(), units, relatives)

    def save(self, path: str | Path) -> None:
        table = pd.DataFrame(self.covariates).add_prefix("covariate_")
        table["label"] = 1 * self.labels
        table["unit"] = [f"{unit:06}" for unit in self.units]
        if self.relatives is not None:
            table["family"] = [f"{family:06}" for family in self.relatives]
        table.to_csv(path, sep="\t", index=False)

    @property
    def labels(self) -> Array:
        return self.outcome.values

    @property
    def has_groups(self) -> bool:
        return isinstance(self.outcome, TwoGroups)

    @cached_property
    def fit(self) -> CovariateFit:
        return CovariateFit(self.covariates)

    @cached_property
    def _exchangeability(self) -> tuple[Array, Array]:
        return exchangeability(self.outcome, self.units, self.relatives)

    @property
    def families(self) -> Array:
        """People with the same number exchange their outcomes together, and count as one."""
        return self._exchangeability[1]

    def subset(self, rows: Array) -> Self:
        relatives = None if self.relatives is None else self.relatives[rows]
        return self.of(self.outcome.take(rows), self.covariates[rows], self.units[rows], relatives)

    def response(self, rows: Array | slice = slice(None)) -> Array:
        """The outcome of `rows` less its fit on the covariates, at unit norm; zero elsewhere."""
        values, response = self.outcome.bounded(rows), np.zeros(len(self.labels))
        response[rows] = CovariateFit(self.covariates, rows).residuals(values)[rows]
        norm = np.linalg.norm(response)
        return response / norm if norm > 1e-6 * np.ptp(values[rows]) else 0 * response

    def folds(self, n_folds: int, rng: np.random.Generator) -> Array:
        """Each person's fold, from 0: whole units, with each group spread as evenly as they allow.

        There are fewer folds if there are fewer units, or fewer people in a group.
        """
        counts = np.column_stack([np.bincount(self.units, y) for y in self.outcome.strata])
        totals = counts.sum(axis=0)
        n_folds = max(1, int(min(n_folds, len(counts), *totals)))
        order = rng.permutation(len(counts))
        if len(counts) == len(self.units):  # everyone alone: deal out one stratum after another
            fold_of_unit = np.empty(len(counts), int)
            dealt = order[np.argsort(counts[order].argmax(axis=1), kind="stable")]
            fold_of_unit[dealt] = np.arange(len(dealt)) % n_folds
        else:
            fold_of_unit = _balanced_folds(counts, n_folds, order)
        return fold_of_unit[self.units]

    def resamples(self, kind: Resampling, number: int, rng: np.random.Generator) -> Array:
        """How often each person is drawn in each resample, within groups: (number, people).

        Of half-samples, the second `number / 2` are the complements of the first, and a family
        is never divided.
        """
        if kind == "bootstrap":
            counts = np.zeros((number, len(self.labels)))
            for rows in map(np.flatnonzero, self.outcome.strata):
                counts[:, rows] = rng.multinomial(
                    len(rows), np.full(len(rows), 1 / len(rows)), number
                )
            return counts
        firsts = np.unique(self.families, return_index=True)[1]
        halves = np.zeros((number // 2, len(firsts)), np.float32)
        for turn, stratum in enumerate(self.outcome.strata):
            families = np.flatnonzero(stratum[firsts])
            is_drawn = np.arange(len(families)) < (len(families) + turn % 2) // 2
            halves[:, families] = rng.permuted(np.tile(is_drawn, (len(halves), 1)), axis=1)
        return np.vstack([halves, 1 - halves])[:, self.families]

    @cached_property
    def exchanger(self) -> Exchanger:
        fitted = self.fit.fitted(self.outcome.bounded())
        return Exchanger(self.outcome, fitted, *self._exchangeability)

    def permuted(self, rng: np.random.Generator) -> Self:
        return replace(self, outcome=replace(self.outcome, values=self.exchanger(rng)))


def _balanced_folds(counts: Array, n_folds: int, order: Array) -> Array:
    """The largest unit first, each to the fold that has least of its strata so far."""
    totals = counts.sum(axis=0)
    shares = counts / np.maximum(totals, 1)
    filled, fold_of_unit = np.zeros((n_folds, len(totals))), np.empty(len(counts), int)
    for unit in order[np.argsort(-shares[order].sum(axis=1), kind="stable")]:
        crowding = (filled @ shares[unit]).round(12)
        fold = np.lexsort([filled @ totals, crowding])[0]
        fold_of_unit[unit] = fold
        filled[fold] += shares[unit]
    return fold_of_unit


def design_of(sample: Sample[Any]) -> Design:
    """Refuses a sample that is too small or too large, or whose covariates leave nothing."""
    assert sample.outcome is not None
    try:
        _check_size(sample.outcome)
    except InputError as error:
        raise with_exclusions(error, sample) from error
    check_sample(sample)
    table = sample.covariates
    covariates = Encoding.of(table).columns(table)
    return Design.of(sample.outcome, covariates, sample.cv_groups, sample.families)


def _check_size(outcome: Outcome) -> None:
    n_people = len(outcome.values)
    if isinstance(outcome, TwoGroups):
        n_patients = int(outcome.values.sum())
        if min(n_patients, n_people - n_patients) < MIN_GROUP_SIZE or n_people > MAX_PEOPLE:
            raise InputError(
                f"There are {n_patients} {outcome.patients} and {n_people - n_patients} "
                f"{outcome.reference} with a usable image. Cross-validation needs at least "
                f"{MIN_GROUP_SIZE} people in each group, and takes at most {MAX_PEOPLE:,} in all."
            )
    elif not MIN_PEOPLE <= n_people <= MAX_PEOPLE:
        raise InputError(
            f"There are {n_people:,} people with a usable image and a value of {outcome.name}. "
            f"It takes from {MIN_PEOPLE} to {MAX_PEOPLE:,}."
        )
    elif len(np.unique(outcome.values)) < 3:
        raise InputError(f"{outcome.name} has under three values. Compare groups with --contrast.")
