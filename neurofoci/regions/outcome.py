"""What the images should predict. An outcome owns its folds, permutations and measures."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.regions import metrics

MIN_GROUP_SIZE, MIN_PEOPLE, MAX_PEOPLE = 3, 10, 10_000
_STRATUM_SIZE = 8  # people who exchange labels: enough to shuffle, and still alike in covariates
LARGEST_FAMILY = 7  # a larger unit is taken for a site


@dataclass(frozen=True, eq=False)
class _Outcome:
    values: Array

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, eq=False)
class TwoGroups(_Outcome):
    """`values` is True for `patients`. A positive score means patient."""

    patients: str = "patients"
    reference: str = "controls"
    noun: ClassVar[str] = "group"
    headline: ClassVar[str] = "balanced_accuracy"

    @property
    def description(self) -> dict[str, Any]:
        sizes = {self.patients: self.values.sum(), self.reference: (~self.values).sum()}
        return {"patients": self.patients, "reference": self.reference, "group_sizes": sizes}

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

    def check(self) -> None:
        sizes = self.description["group_sizes"]
        if min(sizes.values()) < MIN_GROUP_SIZE or sum(sizes.values()) > MAX_PEOPLE:
            counted = " and ".join(f"{size} {group}" for group, size in sizes.items())
            raise InputError(
                f"There are {counted} with a usable image. Cross-validation needs at least "
                f"{MIN_GROUP_SIZE} people in each group, and takes at most {MAX_PEOPLE:,} in all."
            )

    def exchangeability(self, units: Array) -> tuple[Array, Array]:
        """Each person's block and family. Units of one group are families, which exchange labels
        with each other. In any other unit, such as a site, labels are exchanged within it."""
        n_patients = np.bincount(units, self.values)
        pure = ((n_patients == 0) | (n_patients == np.bincount(units)))[units]
        return np.where(pure, -1, units), np.where(pure, units, len(units) + np.arange(len(units)))

    def permuted(
        self, fitted: Array, blocks: Array, families: Array, rng: np.random.Generator
    ) -> Self:
        """Labels exchanged among people whose covariates make them equally likely to be patients
        (`fitted`), so that the groups keep their difference in age or site."""
        first = np.unique(families, return_index=True)[1]
        propensity = (np.bincount(families, fitted) / np.bincount(families)).round(9)
        labels = self.values[first]
        for block in np.unique(blocks):
            own = blocks[first] == block
            ranked = np.sort(values := propensity[own])
            ranks = (np.searchsorted(ranked, values) + np.searchsorted(ranked, values, "right")) / 2
            strata = (ranks * max(1, own.sum() // _STRATUM_SIZE) / own.sum()).astype(int)
            labels[own] = labels[own][_shuffled_within(strata, rng)]
        return replace(self, values=labels[families])

    def calibration(self, scores: Array, adjusted: Array) -> tuple[float, float]:
        """The gain and offset that give held-out scores a spread of 1 and a boundary at 0.

        Scores average zero over people, so with unequal groups the midpoint of the group means lies
        off zero by a share of their gap. Training scores would exaggerate that gap.
        """
        gain, share = 1 / scores.std() if scores.std() > 1e-12 else 0, self.values.mean()
        gap = gain * scores @ (self.values - share) / max(len(scores) * share * (1 - share), 1e-12)
        return gain, gap * (0.5 - share)

    def is_measurable(self) -> bool:
        return bool(min(stratum.sum() for stratum in self.strata) >= 2)

    def estimates(self, scores: Array, expected: Array) -> metrics.Estimates:
        return metrics.classification(self.values, scores)

    def baseline(self, fitted: Array, training: Array) -> Array:
        """Scores from the covariates' fit alone: its distance from the groups' midpoint."""
        means = [fitted[training & stratum].mean() for stratum in self.strata]
        return (fitted - np.mean(means)).round(12)

    def predictions(self, scores: Array, expected: Array) -> dict[str, Array]:
        return self.column | {"predicted": np.where(scores > 0, self.patients, self.reference)}

    def effect_size(self, t: Array, norm: float, freedom: int) -> tuple[Array, Array, Array]:
        """Cohen's d with its 95% interval, from t and the norm of the adjusted outcome."""
        d = t / norm
        half = metrics.Z_95 * np.sqrt(1 / norm**2 + d**2 / (2 * freedom))
        return d, d - half, d + half


@dataclass(frozen=True, eq=False)
class Numeric(_Outcome):
    """A score is the predicted distance from what the covariates lead one to expect."""

    name: str = "outcome"
    noun: ClassVar[str] = "outcome"
    headline: ClassVar[str] = "r"

    @property
    def description(self) -> dict[str, Any]:
        return {"outcome": self.name, "n_people": len(self.values)}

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

    def check(self) -> None:
        if not MIN_PEOPLE <= len(self.values) <= MAX_PEOPLE:
            raise InputError(
                f"There are {len(self.values):,} people with a usable image and a value of "
                f"{self.name}. It takes from {MIN_PEOPLE} to {MAX_PEOPLE:,}."
            )
        if len(np.unique(self.values)) < 3:
            raise InputError(f"{self.name} has under three values. Compare groups with --contrast.")

    def exchangeability(self, units: Array) -> tuple[Array, Array]:
        """Families exchange values whole, with others of their size. Sites exchange within."""
        sizes = np.bincount(units)[units]
        small = sizes <= LARGEST_FAMILY
        return np.where(small, -sizes, units), np.where(
            small, units, len(units) + np.arange(len(units))
        )

    def permuted(
        self, fitted: Array, blocks: Array, families: Array, rng: np.random.Generator
    ) -> Self:
        """Freedman and Lane (1983): the covariates' fit stays, and the residuals are exchanged."""
        first = np.unique(families, return_index=True)[1]
        donors = _shuffled_within(blocks[first], rng)[families]
        residuals = np.empty(len(fitted))
        residuals[np.argsort(donors, kind="stable")] = (self.values - fitted)[
            np.argsort(families, kind="stable")
        ]
        return replace(self, values=fitted + residuals)

    def calibration(self, scores: Array, adjusted: Array) -> tuple[float, float]:
        """The slope of the adjusted outcome on held-out scores, which shrinks a weak predictor."""
        return max(float(scores @ adjusted), 0) / max(float(scores @ scores), 1e-30), 0.0

    def is_measurable(self) -> bool:
        return len(self.values) >= 5

    def estimates(self, scores: Array, expected: Array) -> metrics.Estimates:
        return metrics.regression(self.values - expected, scores)

    def baseline(self, fitted: Array, training: Array) -> Array:
        return fitted - self.values.mean()

    def predictions(self, scores: Array, expected: Array) -> dict[str, Array]:
        return self.column | {"predicted": expected + scores, "adjusted": self.values - expected}

    def effect_size(self, t: Array, norm: float, freedom: int) -> tuple[Array, Array, Array]:
        """The partial correlation with its 95% interval."""
        z, half = np.arcsinh(t / np.sqrt(freedom)), metrics.Z_95 / np.sqrt(max(freedom - 1, 1))
        return np.tanh(z), np.tanh(z - half), np.tanh(z + half)


Outcome = TwoGroups | Numeric


def outcome_of(y: Any) -> Outcome:
    """Two values are groups, of which the later in sorted order means patient."""
    if isinstance(y, _Outcome):
        return cast(Outcome, y)
    values = np.asarray(y)
    if values.ndim != 1 or pd.isna(values).any():
        raise InputError("Give each person one group or one number, with none missing.")
    if values.dtype == bool:
        return TwoGroups(values)
    if len(names := np.unique(values)) == 2:
        return TwoGroups(values == names[1], str(names[1]), str(names[0]))
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(
            f"The outcome has {len(names)} values. Give two groups, or finite numbers."
        )
    return Numeric(values.astype(float), str(getattr(y, "name", None) or "outcome"))


def described(description: dict[str, Any], values: Any) -> Outcome:
    """The outcome that gave this `description`."""
    if "outcome" in description:
        return Numeric(np.array(values, float), description["outcome"])
    return TwoGroups(np.array(values, bool), description["patients"], description["reference"])


def _shuffled_within(strata: Array, rng: np.random.Generator) -> Array:
    """A permutation that keeps every position in its stratum."""
    order = np.empty(len(strata), int)
    order[np.argsort(strata, kind="stable")] = np.lexsort([rng.random(len(strata)), strata])
    return order
