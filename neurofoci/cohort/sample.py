"""Who takes part in one analysis, with their scans and covariates."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from neurofoci.cohort.acquisition.scan_record import ScanRecord
from neurofoci.cohort.outcome import Numeric, Outcome, TwoGroups
from neurofoci.cohort.people.roles import AGE, main_column

ScanT = TypeVar("ScanT", bound=ScanRecord)
SampleT = TypeVar("SampleT", bound="Sample[Any]")
_MOST_YEARS_APART = 2  # between scans of two kinds that are analysed as one visit


@dataclass(frozen=True)
class Participant(Generic[ScanT]):
    """One person, with their `group` or the `value` of a numeric outcome.

    Attributes
    ----------
    scans : one, or two whose change is analysed, `years` apart if that is known.
    covariates : a float where the column is numeric, and else a level's name.
    cv_group, family : people who share one stay in one fold.
    source : the BIDS URI of the first scan, as it was found.
    date_years : the date of the first scan, in years.
    original_group : the table's group, where several are pooled into `group`.
    """

    participant_id: str
    scans: tuple[ScanT, ...] = ()
    group: str = ""
    value: float | None = None
    covariates: dict[str, float | str] = field(default_factory=dict)
    cv_group: str | None = None
    family: str | None = None
    years: float | None = None
    source: str = ""
    date_years: float | None = None
    original_group: str | None = None

    @property
    def scan(self) -> ScanT:
        return self.scans[0]


@dataclass(frozen=True)
class OtherColumn:
    """A column that is not removed: its p-value against the outcome, and a line for each group."""

    column: str
    p: float
    values: list[str]


@dataclass(frozen=True)
class Sample(Generic[ScanT]):
    """People, and what is asked: `patients` against `reference`, an `outcome_column`, or nothing.

    Attributes
    ----------
    excluded : the reason for each person left out who might have taken part.
    notes : how anything was read other than as written, and what was chosen.
    not_removed : the nuisance variables that are known, but that the user's list left out.
    scanner_fields : what the files' names and sidecars contribute to a covariate for the scanner.
    adds_lesion_volume : it becomes a covariate once the lesion maps have been read.
    """

    members: tuple[Participant[ScanT], ...]
    patients: str = ""
    reference: str = ""
    outcome_column: str = ""
    excluded: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    other_columns: tuple[OtherColumn, ...] = ()
    not_removed: tuple[str, ...] = ()
    scanner_fields: tuple[str, ...] = ()
    adds_lesion_volume: bool = False

    @property
    def ids(self) -> list[str]:
        return [member.participant_id for member in self.members]

    @cached_property
    def outcome(self) -> Outcome | None:
        if self.outcome_column:
            values = np.array([member.value for member in self.members], float)
            return Numeric(values, self.outcome_column)
        if self.patients:
            labels = np.array([member.group == self.patients for member in self.members], bool)
            return TwoGroups(labels, self.patients, self.reference)
        return None

    @property
    def covariates(self) -> pd.DataFrame:
        rows = [member.covariates for member in self.members]
        return pd.DataFrame(rows, range(len(rows)))

    @property
    def covariate_names(self) -> list[str]:
        return list(self.members[0].covariates) if self.members else []

    @property
    def cv_groups(self) -> list[str] | None:
        groups = [str(member.cv_group) for member in self.members]
        return groups if any(member.cv_group for member in self.members) else None

    @property
    def families(self) -> list[str] | None:
        """Everyone without a relative is a family of one."""
        if not any(member.family for member in self.members):
            return None
        return [member.family or f" {member.participant_id}" for member in self.members]

    @property
    def scans(self) -> list[ScanT]:
        return [scan for member in self.members for scan in member.scans]

    @property
    def is_per_year(self) -> bool:
        return bool(self.members and self.members[0].years)

    @property
    def group_sizes(self) -> dict[str, int]:
        counts = Counter(member.group for member in self.members)
        return {group: counts[group] for group in (self.patients, self.reference)}

    def without(self, reasons: Mapping[str, str]) -> Self:
        members = tuple(member for member in self.members if member.participant_id not in reasons)
        return replace(self, members=members, excluded=self.excluded | dict(reasons))

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def with_covariate(self, name: str, values: Sequence[float | str], *notes: str) -> Self:
        members = tuple(
            replace(member, covariates=member.covariates | {name: value})
            for member, value in zip(self.members, values, strict=True)
        )
        return replace(self, members=members).with_notes(*notes)

    def leaving_in(self, nuisance: str) -> Self:
        return replace(self, not_removed=tuple(dict.fromkeys([*self.not_removed, nuisance])))


def joined(parts: Mapping[str, SampleT]) -> SampleT:
    """One question asked of several kinds of map, of the people whose scans belong together."""
    by_kind = {
        kind: {member.participant_id: member for member in part.members}
        for kind, part in parts.items()
    }
    excluded = {person: why for part in parts.values() for person, why in part.excluded.items()}
    members = []
    for person in dict.fromkeys(person for people in by_kind.values() for person in people):
        visits = {kind: people[person] for kind, people in by_kind.items() if person in people}
        if lacking := [kind for kind in parts if kind not in visits]:
            excluded.setdefault(person, f"no {lacking[0]} scan")
        elif reason := _why_apart(visits):
            excluded[person] = reason
        else:
            members.append(_as_one_visit(list(visits.values())))
    fields = [name for part in parts.values() for name in part.scanner_fields]
    first = next(iter(parts.values()))
    together = replace(
        first,
        members=tuple(members),
        excluded=excluded,
        scanner_fields=tuple(dict.fromkeys(fields)),
    )
    return together.with_notes(*(note for part in parts.values() for note in part.notes))


def _why_apart(visits: Mapping[str, Participant[Any]]) -> str | None:
    if len({visit.group for visit in visits.values()}) > 1:
        return " but ".join(f"{visit.group} at the {kind} scan" for kind, visit in visits.items())
    dates = [visit.date_years for visit in visits.values()]
    ages = [
        visit.covariates.get(main_column(visit.covariates, AGE) or "") for visit in visits.values()
    ]
    for clock in (dates, ages):
        times = [time for time in clock if isinstance(time, float)]
        if times and (gap := max(times) - min(times)) > _MOST_YEARS_APART:
            return f"the {' and '.join(visits)} scans are {gap:.1f} years apart"
    return None


def _as_one_visit(visits: Sequence[Participant[ScanT]]) -> Participant[ScanT]:
    """Numbers are averaged over the scans, and levels are joined: a scanner for each kind."""
    covariates: dict[str, float | str] = {}
    for name in dict.fromkeys(name for visit in visits for name in visit.covariates):
        values = list(dict.fromkeys(v.covariates[name] for v in visits if name in v.covariates))
        if isinstance(values[0], str):
            covariates[name] = " / ".join(map(str, values))
        else:
            covariates[name] = float(np.mean(np.array(values)))
    outcomes = {visit.value for visit in visits if visit.value is not None}
    value = float(np.mean(list(outcomes))) if outcomes else None
    return replace(visits[0], covariates=covariates, value=value)
