"""The outcome as a Python program gives it: who the patients are is never guessed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.cohort.outcome import means_controls
from neurofoci.cohort.people.enrolment import read_outcome
from neurofoci.cohort.people.table import FrameTable
from neurofoci.cohort.sample import Participant, Sample
from neurofoci.errors import InputError, UsageError
from neurofoci.wording import listing


@dataclass(frozen=True)
class Classes:
    """The values of `y` that mean patient, and those that mean control."""

    patients: list[Any]
    reference: list[Any]

    @property
    def labels(self) -> tuple[Any, Any]:
        """What `predict` gives for a control and for a patient. Pooled groups join their names."""
        reference, patients = (
            values[0] if len(values) == 1 else ",".join(map(str, values))
            for values in (self.reference, self.patients)
        )
        return reference, patients


def classes_of(y: pd.Series, contrast: Sequence[Any] | str | None) -> Classes | None:
    """None for a numeric outcome."""
    values = pd.unique(np.asarray(y)).tolist()
    if contrast is not None:
        return _stated_classes(contrast, values)
    if len(values) > 2 and y.dtype.kind in "iuf":
        return None
    found = listing(sorted(map(str, values)))
    if len(values) != 2:
        raise InputError(
            f"y has {len(values)} groups: {found}. Name two with contrast=(patients, controls), or "
            "give numbers in a numeric type."
        )
    controls = [value for value in values if value == 0 or means_controls(value)]
    if len(controls) != 1:
        raise UsageError(
            f"Which of {found} are the patients? Say so with contrast=(patients, controls)."
        )
    return Classes([value for value in values if value not in controls], controls)


def _stated_classes(contrast: Sequence[Any] | str, values: list[Any]) -> Classes:
    sides = contrast.split(":") if isinstance(contrast, str) else list(contrast)
    if len(sides) != 2:
        raise UsageError(f"contrast must name the patients and then the controls, not {contrast}.")
    patients, reference = (list(side) if np.ndim(side) else [side] for side in sides)
    if unknown := [name for name in [*patients, *reference] if name not in values]:
        raise UsageError(
            f"y has no group {unknown[0]}. It has {listing(sorted(map(str, values)))}."
        )
    if set(patients) & set(reference):
        raise UsageError(f"contrast has one group on both sides: {contrast}.")
    return Classes(patients, reference)


def sample_with_outcome(
    members: Sequence[Participant[Any]], y: pd.Series, classes: Classes | None
) -> Sample[Any]:
    """People of neither group are left out."""
    ids = [member.participant_id for member in members]
    if classes is None:
        name = "outcome" if y.name is None else str(y.name)
        values, notes = read_outcome(FrameTable(y.to_frame(name), ids, "y"), ids, name)
        valued = tuple(replace(m, value=values[m.participant_id]) for m in members)
        return Sample(valued, outcome_column=name, notes=tuple(notes))
    reference, patients = map(str, classes.labels)
    if y.dtype.kind == "b":
        reference, patients = "controls", "patients"
    names = dict.fromkeys(classes.patients, patients) | dict.fromkeys(classes.reference, reference)
    pairs = zip(members, y, strict=True)
    grouped = tuple(
        replace(member, group=names[value]) for member, value in pairs if value in names
    )
    return Sample(grouped, patients, reference)
