"""What the images may go with: two groups, or a number."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from neurofoci.cohort.covariates.extremes import fences
from neurofoci.cohort.people.roles import role_of
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array

LARGEST_FAMILY = 7  # a larger group of people who stay in one fold is taken for a site
_CONTROL_NAMES = (
    r"(healthy|normal|age ?matched)? ?(controls?|volunteers?|ctrl?s?|ctl|cont?|cntl)( group)?"
    r"|(cognitively )?(normal|unimpaired)|healthy( group)?|cn|cu|hc|nc|hv|nl|td|tdc|hs|unaffected"
    r"|reference|neurotypical|no|false|negative|absent"
)


@dataclass(frozen=True, eq=False)
class TwoGroups:
    """`values` is True for `patients`."""

    values: Array
    patients: str = "patients"
    reference: str = "controls"
    noun: ClassVar[str] = "group"

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def bounded(self, rows: Array | slice = slice(None)) -> Array:
        """The values as numbers."""
        return 1.0 * self.values

    @property
    def directions(self) -> tuple[str, str]:
        return f"lower in {self.patients}", f"higher in {self.patients}"

    @property
    def strata(self) -> list[Array]:
        """The sets of people that every fold should have its share of."""
        return [self.values, ~self.values]

    @property
    def column(self) -> dict[str, Array]:
        return {"group": np.where(self.values, self.patients, self.reference)}


@dataclass(frozen=True, eq=False)
class Numeric:
    """A number for each person."""

    values: Array
    name: str = "outcome"
    noun: ClassVar[str] = "outcome"

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def bounded(self, rows: Array | slice = slice(None)) -> Array:
        """The values, with the extreme ones among `rows` brought within their fences."""
        bounded = np.array(self.values, float)
        if len(bounded):
            bounded[rows] = np.clip(bounded[rows], *fences(bounded[rows], role_of(self.name)))
        return bounded

    @property
    def directions(self) -> tuple[str, str]:
        return f"falls with {self.name}", f"rises with {self.name}"

    @property
    def strata(self) -> list[Array]:
        n_strata = int(np.clip(len(self.values) // 10, 1, 5))
        ranks = np.argsort(np.argsort(self.values, kind="stable"))
        return [ranks * n_strata // len(ranks) == number for number in range(n_strata)]

    @property
    def column(self) -> dict[str, Array]:
        return {"observed": self.values}


Outcome = TwoGroups | Numeric


def outcome_of(y: Any) -> Outcome:
    """Numbers; or two values, of which a usual name for controls is one, or else the earlier."""
    if isinstance(y, TwoGroups | Numeric):
        return y
    values = np.asarray(y)
    if values.ndim != 1 or pd.isna(values).any():
        raise InputError("Give each person one group or one number, with none missing.")
    if values.dtype == bool:
        return TwoGroups(values)
    names = np.unique(values)
    if len(names) == 2:
        reference, patients = sorted(names, key=lambda name: not means_controls(name))
        return TwoGroups(values == patients, str(patients), str(reference))
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(
            f"The outcome has {len(names)} values. Give two groups, or finite numbers."
        )
    return Numeric(values.astype(float), str(getattr(y, "name", None) or "outcome"))


def means_controls(name: object) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", str(name).casefold()))
    return bool(re.fullmatch(_CONTROL_NAMES, words))
