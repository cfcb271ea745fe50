"""What the images should predict. It owns its statistic, folds, permutations and measures."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.regions import metrics

MIN_GROUP_SIZE = 3
MAX_PEOPLE = 10_000


@dataclass(frozen=True, eq=False)
class TwoGroups:
    """`values` is True for `patients`. A positive score means patient."""

    values: Array
    patients: str = "patients"
    reference: str = "controls"

    @classmethod
    def of(cls, labels: Any) -> Self:
        """From any two values. The later in sorted order means patient."""
        labels = np.asarray(labels)
        if labels.dtype == bool:
            return cls(labels)
        if labels.ndim != 1 or pd.isna(labels).any() or len(names := np.unique(labels)) != 2:
            raise InputError("Give each person one of exactly two groups, with none missing.")
        return cls(labels == names[1], str(names[1]), str(names[0]))

    @property
    def strata(self) -> list[Array]:
        """The sets of people that every fold and resample should have its share of."""
        return [self.values, ~self.values]

    @property
    def description(self) -> dict[str, Any]:
        sizes = {self.patients: self.values.sum(), self.reference: (~self.values).sum()}
        return {"patients": self.patients, "reference": self.reference, "group_sizes": sizes}

    def take(self, rows: Array) -> Self:
        """The values of some people, or of everyone in another order."""
        return replace(self, values=self.values[rows])

    def check(self) -> None:
        sizes = self.description["group_sizes"]
        if min(sizes.values()) < MIN_GROUP_SIZE or sum(sizes.values()) > MAX_PEOPLE:
            counted = " and ".join(f"{size} {group}" for group, size in sizes.items())
            raise InputError(
                f"There are {counted} with a usable image. Cross-validation needs at least "
                f"{MIN_GROUP_SIZE} people in each group, and takes at most {MAX_PEOPLE:,} in all."
            )

    def statistic(self, scores: Array) -> float:
        """What the permutation test compares."""
        return metrics.balanced_accuracy(self.values, scores)

    def measures(self, scores: Array) -> dict[str, Any]:
        return metrics.performance(self.values, scores)

    def predictions(self, scores: Array) -> dict[str, Array]:
        names = np.array([self.reference, self.patients])
        return {"group": names[1 * self.values], "predicted": names[1 * (scores > 0)]}
