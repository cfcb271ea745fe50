"""How healthy people come to differ more from each other with age."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from neurofoci.cohort.people import roles
from neurofoci.deviations.norms.searches import SEARCHES, SMALL_PLACES
from neurofoci.imaging.grid import Array

_DOUBTED_T2 = 2.0  # a slope is shrunk to nothing unless the square of its t is larger


@dataclass(frozen=True)
class SpreadByAge:
    """The log of the spread is a line in `column`, which ends at the controls' `span`."""

    column: str = ""
    mean: float = 0.0
    slope: float = 0.0
    span: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, table: pd.DataFrame, dispersions: Array) -> Self:
        column = age_column(table)
        if column is None or table[column].nunique() < 2:
            return cls()
        ages = table[column].to_numpy(float)
        (slope, _), covariance = np.polyfit(ages, np.log(dispersions), 1, cov=True)
        shrunk = slope * max(0, 1 - _DOUBTED_T2 * covariance[0, 0] / (slope**2 + 1e-30))
        return cls(
            column, float(ages.mean()), float(shrunk), (ages.min().item(), ages.max().item())
        )

    def factors(self, table: pd.DataFrame) -> Array:
        """(people, searches): what each t is divided by. Small places have their own correction."""
        ages = table[self.column].to_numpy(float) if self.column else np.zeros(len(table))
        is_corrected = [search.layer not in SMALL_PLACES for search in SEARCHES]
        return np.exp(np.outer(self.slope * (np.clip(ages, *self.span) - self.mean), is_corrected))


def age_column(table: pd.DataFrame) -> str | None:
    numeric = list(table.select_dtypes("number"))
    return roles.main_column(numeric, roles.AGE) or next(filter(roles.is_birth_year, numeric), None)
