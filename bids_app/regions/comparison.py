"""Who takes part in one contrast or outcome, with one modality or with all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_app.inputs.names import as_label
from bids_app.inputs.scan import Scan
from neurofoci.regions.outcome import Numeric, Outcome, TwoGroups

JOINT = "joint"


@dataclass(frozen=True)
class Participant:
    """One person, with their `group` or the `value` of a numeric outcome.

    Attributes
    ----------
    scans : one, or two whose change is analysed, `years` apart if that is known.
    covariates : a float where the column is numeric, and else a level's name.
    source : the BIDS URI of the first scan, as it was found.
    """

    participant_id: str
    scans: tuple[Scan, ...]
    group: str = ""
    value: float | None = None
    covariates: dict[str, float | str] = field(default_factory=dict)
    cv_group: str | None = None
    years: float | None = None
    source: str = ""

    @property
    def scan(self) -> Scan:
        return self.scans[0]


@dataclass(frozen=True)
class Comparison:
    """`patients` against `reference`, or else a numeric `outcome_column`.

    Attributes
    ----------
    members : sorted by participant.
    excluded : the reason for each person left out who might have taken part.
    notes : how anything was read other than as written, and what was chosen.
    other_columns : how each column that is not removed goes with the outcome.
    not_removed : the nuisance variables that are known, but that --covariates left out.
    scanner_fields : what the files' names and sidecars contribute to a covariate for the scanner.
    """

    modality: str
    members: tuple[Participant, ...]
    patients: str = ""
    reference: str = ""
    outcome_column: str = ""
    label: str | None = None
    excluded: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    other_columns: tuple[dict[str, Any], ...] = ()
    not_removed: tuple[str, ...] = ()
    scanner_fields: tuple[str, ...] = ()

    @property
    def question(self) -> str:
        """The first entity of its files' names."""
        if self.outcome_column:
            return f"outcome-{as_label(self.outcome_column)}"
        return f"contrast-{as_label(self.patients)}vs{as_label(self.reference)}"

    @property
    def stem(self) -> str:
        return f"group/{self.question}_mod-{self.modality}" + (
            f"_label-{self.label}" if self.label else ""
        )

    @property
    def title(self) -> str:
        return (
            f"{self.outcome_column or f'{self.patients} against {self.reference}'}, {self.modality}"
        )

    @property
    def outcome(self) -> Outcome:
        if self.outcome_column:
            return Numeric(np.array([m.value for m in self.members], float), self.outcome_column)
        labels = np.array([member.group == self.patients for member in self.members], bool)
        return TwoGroups(labels, self.patients, self.reference)

    @property
    def covariates(self) -> pd.DataFrame:
        return pd.DataFrame(
            [member.covariates for member in self.members], range(len(self.members))
        )

    @property
    def scans(self) -> list[Scan]:
        return [scan for member in self.members for scan in member.scans]

    @property
    def group_sizes(self) -> dict[str, int]:
        counts = Counter(member.group for member in self.members)
        return {group: counts[group] for group in (self.patients, self.reference)}

    def with_scans(self, ready: Mapping[Scan, Scan], failed: Mapping[Scan, str]) -> Self:
        """The same people after preprocessing, without those whose scan failed."""
        lost = {m.participant_id: failed[s] for m in self.members for s in m.scans if s in failed}
        members = tuple(
            replace(member, scans=tuple(ready.get(scan, scan) for scan in member.scans))
            for member in self.members
            if member.participant_id not in lost
        )
        return replace(self, members=members, excluded=self.excluded | lost)

    def with_covariate(self, name: str, values: Sequence[float | str], note: str) -> Self:
        pairs = zip(self.members, values, strict=True)
        members = tuple(replace(m, covariates=m.covariates | {name: value}) for m, value in pairs)
        return replace(self, members=members, notes=(*self.notes, note))


def joint_of(parts: Sequence[Comparison]) -> Comparison:
    """One question asked of several modalities at once, of the people who have them all."""
    by_person = [{member.participant_id: member for member in part.members} for part in parts]
    excluded = {who: why for part in parts for who, why in part.excluded.items()}
    members = []
    for person in dict.fromkeys(who for own in by_person for who in own):
        if not all(person in own for own in by_person):
            lacking = [
                p.modality for p, own in zip(parts, by_person, strict=True) if person not in own
            ]
            excluded.setdefault(person, f"no {lacking[0]} scan")
            continue
        covariates: dict[str, float | str] = {}
        for own in by_person:
            for name, value in own[person].covariates.items():
                known = covariates.setdefault(name, value)
                if isinstance(known, str) and value not in known.split(" / "):
                    covariates[name] = f"{known} / {value}"  # a scanner for each modality
        members.append(replace(by_person[0][person], covariates=covariates))
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    fields = tuple(dict.fromkeys(name for part in parts for name in part.scanner_fields))
    return replace(
        parts[0],
        modality=JOINT,
        members=tuple(members),
        excluded=excluded,
        notes=notes,
        scanner_fields=fields,
    )


def by_question(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    questions = dict.fromkeys(one.question for one in comparisons)
    return [[one for one in comparisons if one.question == question] for question in questions]
