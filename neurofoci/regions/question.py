"""What an analysis asks, as its results and its model record it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neurofoci.cohort.outcome import Numeric, Outcome, TwoGroups
from neurofoci.imaging.grid import Array


@dataclass(frozen=True)
class Question:
    """`patients` against `reference`, or else the name of a numeric `outcome`.

    The numbers of people are 0 where they are not known.
    """

    patients: str = ""
    reference: str = ""
    outcome: str = ""
    n_people: int = 0
    n_patients: int = 0

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        n_people = len(outcome.values)
        if isinstance(outcome, Numeric):
            return cls(outcome=outcome.name, n_people=n_people)
        return cls(outcome.patients, outcome.reference, "", n_people, int(outcome.values.sum()))

    @property
    def has_groups(self) -> bool:
        return not self.outcome

    def answered_by(self, values: Any) -> Outcome:
        if self.has_groups:
            return TwoGroups(np.array(values, bool), self.patients, self.reference)
        return Numeric(np.array(values, float), self.outcome)

    def predicted(self, scores: Array, expected: Array) -> Array:
        """For a number, `expected` is the covariates' part of the prediction."""
        if self.has_groups:
            return np.where(scores > 0, self.patients, self.reference)
        return expected + scores

    def as_json(self) -> dict[str, Any]:
        if not self.has_groups:
            return {"outcome": self.outcome, "n_people": self.n_people}
        sizes = {self.patients: self.n_patients, self.reference: self.n_people - self.n_patients}
        return {"patients": self.patients, "reference": self.reference, "group_sizes": sizes}
