"""The held-out errors by age, sex and site, so that a reader sees whether they are even."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.cohort.outcome import LARGEST_FAMILY, Outcome, TwoGroups
from neurofoci.cohort.people import roles
from neurofoci.cohort.sample import Sample
from neurofoci.imaging.grid import Array

_MOST_LEVELS = 30


@dataclass(frozen=True)
class Subgroups:
    """A way to divide the people: the `names` of its parts, and each person's part."""

    names: list[str]
    of_person: list[int]


@dataclass(frozen=True)
class GroupErrors:
    """A share is None where the subgroup has nobody of that group."""

    level: str
    n_patients: int
    n_reference: int
    sensitivity: float | None
    specificity: float | None


@dataclass(frozen=True)
class NumericErrors:
    """`bias` is the mean of the predicted less the observed."""

    level: str
    n_people: int
    mae: float
    bias: float


def subgroups_of(sample: Sample[Any]) -> dict[str, Subgroups]:
    """By each covariate that is a sex or a site, and by thirds of age."""
    table, found = sample.covariates, {}
    if age := roles.main_column(table.select_dtypes("number"), roles.AGE):
        found[age] = _thirds(table[age])
    for name, column in table.items():
        if roles.role_of(name) in (roles.SEX, roles.SITE):
            codes, names = pd.factorize(column, sort=True)
            found[name] = Subgroups(list(map(str, names)), codes.tolist())
    return found


def _thirds(ages: pd.Series) -> Subgroups:
    codes = np.searchsorted(ages.quantile([1 / 3, 2 / 3]), ages)
    codes = np.unique(codes, return_inverse=True)[1]
    spans = ages.groupby(codes).agg(["min", "max"])
    return Subgroups([f"{low:.3g} to {high:.3g}" for low, high in spans.to_numpy()], codes.tolist())


def errors_by(
    subgroups: Subgroups, outcome: Outcome, scores: Array, expected: Array
) -> list[GroupErrors | NumericErrors]:
    """Of many sites, only the larger ones are given."""
    errors: list[GroupErrors | NumericErrors] = []
    of_person = np.array(subgroups.of_person)
    for number, level in enumerate(subgroups.names):
        rows = of_person == number
        if len(subgroups.names) > _MOST_LEVELS and rows.sum() <= LARGEST_FAMILY:
            continue
        if isinstance(outcome, TwoGroups):
            patients, controls = scores[rows & outcome.values], scores[rows & ~outcome.values]
            found, cleared = _share(patients > 0), _share(controls <= 0)
            errors.append(GroupErrors(level, len(patients), len(controls), found, cleared))
        else:
            misses = (expected + scores - outcome.values)[rows]
            mae, bias = float(np.abs(misses).mean()), float(misses.mean())
            errors.append(NumericErrors(level, len(misses), mae, bias))
    return errors


def _share(is_right: Array) -> float | None:
    return float(is_right.mean()) if len(is_right) else None
