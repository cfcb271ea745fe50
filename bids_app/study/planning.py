"""From the options, the scans and the table of people to the samples that are analysed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bids_app.inputs.checks import CHILD_TEMPLATE
from bids_app.inputs.discovery import Finder
from bids_app.inputs.names import natural_order
from bids_app.inputs.people import People
from bids_app.options.settings import Settings
from bids_app.study.comparison import Comparison
from bids_app.study.groups import Groups
from bids_app.study.scans import CohortScans, cohort_scans
from bids_app.study.visits import VisitTable
from neurofoci.cohort.acquisition.differences import check_pet_times, with_scanner
from neurofoci.cohort.acquisition.head_size import with_head_size
from neurofoci.cohort.acquisition.steps import nuisance_roles
from neurofoci.cohort.images.scaling import ScalingRequest
from neurofoci.cohort.people.enrolment import Choices, enrol, read_outcome, with_intervals
from neurofoci.cohort.people.table import level_key
from neurofoci.cohort.sample import Participant
from neurofoci.errors import InputError, UsageError
from neurofoci.wording import listing

_FEW = 2  # another group this small may be a misspelling, so its people are named


def plan_comparisons(
    modalities: Sequence[str], finder: Finder, settings: Settings
) -> list[Comparison]:
    """A comparison for each modality and each contrast or outcome."""
    options = settings.study
    if options.contrasts and options.outcomes:
        raise UsageError(
            "Give either --contrast or --outcome, and run the other as its own command."
        )
    if settings.regions.joint and len(set(modalities)) < 2:
        raise UsageError("--joint needs several modalities, as in --modality GM pet.")
    comparisons: list[Comparison] = []
    for study in studies_of(modalities, finder, People(settings), settings, settings.regions.joint):
        if not (options.contrasts or options.outcomes):
            raise UsageError(
                "Say which groups to compare with --contrast A:B, or which number to predict with "
                f"--outcome. {study.groups.found}"
            )
        comparisons += map(study.contrast, dict.fromkeys(options.contrasts))
        comparisons += map(study.outcome, dict.fromkeys(options.outcomes))
    stems = Counter(comparison.stem for comparison in comparisons)
    if clash := [stem for stem, count in stems.items() if count > 1]:
        raise UsageError(f"Two contrasts would both be saved as {clash[0]}. Give each only once.")
    return comparisons


def studies_of(
    modalities: Sequence[str], finder: Finder, people: People, settings: Settings, is_joint: bool
) -> "list[Study]":
    found = {name: cohort_scans(name, finder, people, settings) for name in modalities}
    together = list(found.values()) if is_joint else []
    return [Study(name, scans, people, settings, together) for name, scans in found.items()]


def choices_of(settings: Settings, asked_about: str = "") -> Choices:
    options, names = settings.study, None
    if options.covariates is not None:
        given = (name.strip() for text in options.covariates for name in text.split(","))
        names = [name for name in given if name and name.lower() != "none"]
    return Choices(
        names, names is not None, asked_about, options.cv_groups, options.drop_incomplete
    )


def scaling_request(comparison: Comparison, settings: Settings) -> ScalingRequest:
    options = settings.regions
    return ScalingRequest.of(comparison.scans, options.scaling, options.reference_region)


def with_acquisition(comparison: Comparison, finder: Finder, settings: Settings) -> Comparison:
    """With the covariates that the scans' names and sidecars call for."""
    if not comparison.members:
        return comparison
    choices = choices_of(settings)
    with comparison.naming_faults():
        comparison = with_head_size(comparison, choices)
        check_pet_times(comparison, settings.preprocessing.pet_window_min)
        comparison = with_scanner(comparison, finder.raw_metadata, choices.is_exact)
    if CHILD_TEMPLATE.search(space := comparison.scans[0].space or ""):
        note = f"{space} is a template of children, but regions are named as in adults."
        return comparison.with_notes(note)
    return comparison


class Study:
    """The table of people beside the `scans` of one modality.

    For a joint model, `together` are the scans of all its modalities.
    """

    def __init__(
        self,
        modality: str,
        found: CohortScans,
        people: People,
        settings: Settings,
        together: Sequence[CohortScans] = (),
    ) -> None:
        self.modality, self._found, self._people = modality, found, people
        self._settings, self._options = settings, settings.study
        self._is_joint = len(together) > 1
        self.scans = found.analysed(people, settings.study.change, together)
        labels = set(settings.inputs.participants)
        ids = [person for person in people.ids if not labels or person[4:] in labels]
        self.table = VisitTable(people, {person: self._sessions(person) for person in ids})
        self.groups = Groups(self.table, settings.study.group_column)

    def _sessions(self, person: str) -> list[str | None]:
        if person in self.scans:
            return [scan.entities.get("ses") for scan in self.scans[person]]
        # Someone without a scan only needs a reason, so any one of their rows will do.
        return [next(iter(self._people.sessions(person)), None)]

    def contrast(self, text: str) -> Comparison:
        patients, reference = self.groups.contrast(text)
        patients_name, reference_name = ",".join(patients.values()), ",".join(reference.values())
        names = dict.fromkeys(patients, patients_name) | dict.fromkeys(reference, reference_name)
        sizes = Counter(level_key(group) for group in self.groups.of_person.values() if group)
        pooled = patients | reference if len(names) > 2 else {}
        chosen, excluded = [], {}
        for person, group in self.groups.of_person.items():
            if group is None:
                excluded[person] = self.groups.why_none(person)
            elif level_key(group) in names:
                member = self.participant(person, group=names[level_key(group)])
                chosen.append(replace(member, original_group=pooled.get(level_key(group))))
            elif sizes[level_key(group)] <= _FEW:
                excluded[person] = f"group {group}"
        comparison = Comparison(
            tuple(chosen), patients_name, reference_name, excluded=excluded, modality=self.modality
        )
        return self.completed(comparison, self._options.group_column)

    def outcome(self, name: str) -> Comparison:
        scanned = [person for person in self.table.ids if person in self.scans]
        values, notes = read_outcome(self.table, scanned or self.table.ids, name)
        lacking = [person for person in scanned if person not in values]
        comparison = Comparison(
            tuple(self.participant(p, value=values.get(p)) for p in self.table.ids),
            outcome_column=name,
            notes=tuple(notes),
            modality=self.modality,
        )
        comparison = comparison.without(dict.fromkeys(lacking, f"no value for {name}"))
        return self.completed(comparison, name)

    def participant(self, person: str, group: str = "", value: float | None = None) -> Participant:
        scans = self.scans.get(person, ())
        date_years = self.table.date_years(person) if self._is_joint else None
        source = scans[0].uri if scans else ""
        return Participant(person, scans, group, value, source=source, date_years=date_years)

    def completed(self, comparison: Comparison, asked_about: str) -> Comparison:
        """With everyone's covariates, and the reason for each person who is left out."""
        unscanned = [person for person in comparison.ids if person not in self.scans]
        comparison = comparison.without(self._not_listed() | self._why_no_scan(unscanned))
        choices = choices_of(self._settings, asked_about)
        comparison = self.with_intervals(
            enrol(comparison, self.table, choices, nuisance_roles(comparison.scans))
        )
        image_column = self._settings.inputs.image_column
        others = tuple(other for other in comparison.other_columns if other.column != image_column)
        excluded = dict(
            sorted(comparison.excluded.items(), key=lambda pair: natural_order(pair[0]))
        )
        comparison = replace(
            comparison, label=self._settings.regions.label, excluded=excluded, other_columns=others
        )
        return comparison.with_notes(
            *self.spelling_notes(comparison.ids),
            *self._found.version_notes(comparison.scans),
            *self._session_notes(comparison),
        )

    def _not_listed(self) -> dict[str, str]:
        asked = [f"sub-{label}" for label in self._settings.inputs.participants]
        listed = set(self.table.ids)
        absent = [person for person in [*self._found.by_person, *asked] if person not in listed]
        return dict.fromkeys(absent, f"not in {self._people.path.name}")

    def _why_no_scan(self, people: Sequence[str]) -> dict[str, str]:
        reasons = {}
        for person in people:
            reasons[person] = self._found.unused.get(person, f"no {self.modality} scan")
            if sessions := self._found.by_person.get(person):
                lacking = [name for name in self._options.change or () if name not in sessions]
                reasons[person] += f" in session {' or '.join(lacking)}"
        return reasons

    def intervals(self, people: Sequence[str]) -> tuple[dict[str, float], bool]:
        """The years between the two sessions; and whether they are exact enough to divide by."""
        if dated := self.table.years_by_date(people):
            return dated, True
        spans = self.table.years_by_age(people)
        are_whole = all(span == round(span) for span in spans.values())
        if are_whole and spans and max(spans.values()) - min(spans.values()) <= 1:
            return spans, False  # rounding to whole years could explain their differences
        return {person: span for person, span in spans.items() if span > 0}, bool(spans)

    def with_intervals(self, comparison: Comparison) -> Comparison:
        if not (change := self._options.change):
            return comparison
        years, is_per_year = self.intervals(comparison.ids)
        undated = [person for person in comparison.ids if person not in years]
        if undated and not (is_per_year and years):
            return comparison
        if undated and not self._options.drop_incomplete:
            raise InputError(
                f"The change is taken per year, but {listing(undated)} has no later date or age "
                f"for session {change[1]}. Give each session's acq_time in sub-*_sessions.tsv, or "
                "leave these people out with --drop-incomplete."
            )
        comparison = comparison.without(dict.fromkeys(undated, "no dates for the two sessions"))
        return with_intervals(comparison, years, is_per_year)

    def spelling_notes(self, people: Sequence[str]) -> list[str]:
        respelled = self._people.respelled
        if not (matched := [f"{respelled[p]} for {p}" for p in people if p in respelled]):
            return []
        return [f"{self._people.path.name} is taken to have {listing(matched, 3)}."]

    def _session_notes(self, comparison: Comparison) -> list[str]:
        if change := self._options.change:
            rate = "per year"
            if not comparison.is_per_year:
                rate = "not per year, since the sessions have no dates that differ"
            return [f"The change from ses-{change[0]} to ses-{change[1]} is analysed, {rate}."]
        scans = comparison.scans
        used = sorted({f"ses-{scan.entities['ses']}" for scan in scans if "ses" in scan.entities})
        several = [scan for scan in scans if len(self._found.by_person[scan.participant_id]) > 1]
        if not several:
            return [f"The scans are of different sessions: {listing(used, 4)}."] if used[1:] else []
        first = several[0].entities.get("ses")
        others = set(self._found.by_person[several[0].participant_id]) - {first}
        which = "first session with every modality" if self._is_joint else "first session"
        return [
            f"Only each person's {which} is analysed ({listing(used, 4)}). For the change "
            f"between two, use --change {first} {min(others, key=natural_order)}."
        ]
