"""From the options and the table of people to the comparisons that are run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bids_app.engine.terminal import listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.names import natural_order
from bids_app.inputs.people import Cell, People, level_key
from bids_app.options.settings import Settings
from bids_app.regions.cohort import CohortScans, cohort_scans
from bids_app.regions.columns import Columns
from bids_app.regions.comparison import Comparison, Participant
from bids_app.regions.covariates import covariate_values, measured, pooled_sites
from neurofoci.errors import InputError, UsageError
from neurofoci.kinds import kind_named
from neurofoci.regions import nuisance
from neurofoci.tables import column_key

_FEW = 2  # another group this small may be a misspelling, so its people are named


def plan_comparisons(
    modalities: Sequence[str], finder: Finder, settings: Settings
) -> list[Comparison]:
    """A comparison for each modality and each contrast or outcome."""
    people, options = People(settings), settings.study
    comparisons: list[Comparison] = []
    if options.contrasts and options.outcomes:
        raise UsageError(
            "Give either --contrast or --outcome, and run the other as its own command."
        )
    if settings.regions.joint and len(set(modalities)) < 2:
        raise UsageError("--joint needs several modalities, as in --modality GM pet.")
    for modality in dict.fromkeys(modalities):
        study = Study(modality, cohort_scans(modality, finder, people, settings), people, settings)
        if not (options.contrasts or options.outcomes):
            raise UsageError(
                "Say which groups to compare with --contrast A:B, or which number to predict with "
                f"--outcome. {study.columns.groups_found}"
            )
        comparisons += map(study.contrast, dict.fromkeys(options.contrasts))
        comparisons += map(study.outcome, dict.fromkeys(options.outcomes))
    if clash := [stem for stem, n in Counter(c.stem for c in comparisons).items() if n > 1]:
        raise UsageError(f"Two contrasts would both be saved as {clash[0]}. Give each only once.")
    return comparisons


class Study:
    """The table of people beside the `scans` of one modality."""

    def __init__(
        self, modality: str, cohort: CohortScans, people: People, settings: Settings
    ) -> None:
        self._modality, self._cohort, self._found = modality, cohort, cohort.by_person
        self._settings, self._options = settings, settings.study
        self.scans = cohort.analysed(people, settings.study.change)
        labels = settings.inputs.participants
        ids = [person for person in people.ids if not labels or person[4:] in labels]
        # Someone without a scan only needs a reason, so any one of their rows will do.
        sessions = {
            person: self.scans[person][0].entities.get("ses")
            if person in self.scans
            else next(iter(people.sessions(person)), None)
            for person in ids
        }
        self.columns = Columns(people, ids, sessions, settings.study.group_column)

    def contrast(self, text: str) -> Comparison:
        sides = self.columns.contrast(text)
        patients, reference = (",".join(side.values()) for side in sides)
        names = dict.fromkeys(sides[0], patients) | dict.fromkeys(sides[1], reference)
        groups, excluded, chosen = self.columns.groups, {}, []
        sizes = Counter(level_key(group) for group in groups.values() if group)
        for person, group in groups.items():
            if group is None:
                excluded[person] = self._why_no_group(person)
            elif level_key(group) in names:
                chosen.append(Participant(person, (), names[level_key(group)]))
            elif sizes[level_key(group)] <= _FEW:
                excluded[person] = f"group {group}"
        comparison = Comparison(
            self._modality, tuple(chosen), patients, reference, excluded=excluded
        )
        return self._completed(comparison, self._options.group_column)

    def _why_no_group(self, person: str) -> str:
        if several := self.columns.groups_of(person):
            return f"no group at this session, and {' or '.join(several)} at others"
        return f"no group in {self.columns.people.path.name}"

    def outcome(self, name: str) -> Comparison:
        values, notes = self.columns.numbers(name)
        excluded = {
            person: f"no value for {name}" for person in self.columns.ids if person not in values
        }
        chosen = tuple(Participant(person, (), value=value) for person, value in values.items())
        comparison = Comparison(
            self._modality, chosen, outcome_column=name, excluded=excluded, notes=tuple(notes)
        )
        return self._completed(comparison, name)

    def _completed(self, comparison: Comparison, asked_about: str) -> Comparison:
        """With everyone's scans and covariates, and the reason for each person who lacks one."""
        table, known = self.columns.people.path.name, set(self.columns.ids)
        wanted = [*self._found, *(f"sub-{label}" for label in self._settings.inputs.participants)]
        excluded = {person: f"not in {table}" for person in wanted if person not in known}
        chosen = [m for m in comparison.members if m.participant_id in self.scans]
        excluded |= comparison.excluded | self._why_no_scan(
            [m.participant_id for m in comparison.members if m.participant_id not in self.scans]
        )
        ids = [member.participant_id for member in chosen]
        names, not_removed = self._covariate_names(ids, asked_about)
        members, incomplete, notes = self.members(chosen, names)
        excluded |= incomplete
        comparison = replace(comparison, members=members)
        used = [*names, asked_about, *filter(None, [self._settings.inputs.image_column])]
        return replace(
            comparison,
            label=self._settings.regions.label,
            excluded={person: excluded[person] for person in sorted(excluded, key=natural_order)},
            notes=(*comparison.notes, *notes, *self._choice_notes(members)),
            other_columns=tuple(
                self.columns.others([m.participant_id for m in members], comparison.outcome, used)
            ),
            not_removed=tuple(not_removed),
        )

    def _why_no_scan(self, ids: list[str]) -> dict[str, str]:
        reasons = {p: self._cohort.unused.get(p, f"no {self._modality} scan") for p in ids}
        for person in set(ids) & set(self._found):
            lacking = [one for one in self._options.change or () if one not in self._found[person]]
            reasons[person] += f" in session {' or '.join(lacking)}"
        return reasons

    def members(
        self, chosen: Sequence[Participant], covariates: Sequence[str]
    ) -> tuple[tuple[Participant, ...], dict[str, str], tuple[str, ...]]:
        """These people with their scans and covariates; who lacks one, and why; and notes."""
        ids, people = [member.participant_id for member in chosen], self.columns.people
        columns = {name: self.columns.cells(ids, name, "--covariates") for name in covariates}
        name = self._options.cv_groups
        units = self.columns.cells(ids, name, "--cv-groups") if name else {}
        years, undated = self._years(ids)
        incomplete = undated | self._incomplete([*columns.values(), units])
        kept = [person for person in ids if person not in incomplete]
        values, notes = {}, []
        for name, cells in columns.items() if kept else ():
            read, remarks = covariate_values(name, [cells[p] for p in kept], people)
            if self._options.covariates is None and nuisance.role_of(name) == nuisance.SITE:
                pooled = pooled_sites(list(map(str, read)))
                remarks += [f"The smallest values of {name} count as one."] * (
                    len(set(pooled)) < len(set(read))
                )
                read = pooled
            values[name] = dict(zip(kept, read, strict=True))
            notes += remarks
        members = tuple(
            replace(
                member,
                scans=self.scans[person],
                covariates={name: values[name][person] for name in values},
                cv_group=level_key(str(units[person].text)) if units else None,
                years=years.get(person),
                source=self.scans[person][0].uri,
            )
            for member, person in zip(chosen, ids, strict=True)
            if person not in incomplete
        )
        if matched := [f"{people.respelled[p]} for {p}" for p in kept if p in people.respelled]:
            notes.append(f"{people.path.name} is taken to have {listing(matched, 3)}.")
        return members, incomplete, tuple(notes)

    def _years(self, ids: list[str]) -> tuple[dict[str, float | None], dict[str, str]]:
        """The time between the sessions; and if only some have dates, a reason for the rest."""
        if not (change := self._options.change):
            return {}, {}
        years = {person: self.columns.people.years_between(person, change) for person in ids}
        if not any(years.values()):
            years = self._years_by_age(ids, change)
        undated = [person for person in years if not years[person]] if any(years.values()) else []
        if undated and not self._options.drop_incomplete:
            raise InputError(
                f"The change is taken per year, but {listing(undated)} has no later date or age "
                f"for session {change[1]}. Give each session's acq_time in sub-*_sessions.tsv, or "
                "leave these people out with --drop-incomplete."
            )
        return years, dict.fromkeys(undated, "no dates for the two sessions")

    def _years_by_age(self, ids: list[str], change: Sequence[str]) -> dict[str, float | None]:
        """From each session's age, unless rounding to whole years could explain the intervals."""
        people = self.columns.people
        cells = {
            person: [people.cell(person, one, nuisance.AGE) for one in change] for person in ids
        }
        pairs = {
            p: (a, b) for p, (a, b) in cells.items() if a and b and a.text and b.text and a != b
        }
        if not pairs:
            return {}
        ages, _ = measured(nuisance.AGE, [cell for pair in pairs.values() for cell in pair], people)
        spans = [later - first for first, later in zip(ages[::2], ages[1::2], strict=True)]
        if all(span == round(span) for span in spans) and max(spans) - min(spans) <= 1:
            return {}
        known = {person: span for person, span in zip(pairs, spans, strict=True) if span > 0}
        return {person: known.get(person) for person in ids}

    def _choice_notes(self, members: Sequence[Participant]) -> list[str]:
        scans = [scan for member in members for scan in member.scans]
        return [*self._cohort.version_notes(scans), *self._session_notes(members)]

    def _session_notes(self, members: Sequence[Participant]) -> list[str]:
        if change := self._options.change:
            rate = (
                "per year"
                if members and members[0].years
                else "not per year, since the sessions have no dates that differ"
            )
            return [f"The change from ses-{change[0]} to ses-{change[1]} is analysed, {rate}."]
        several = [m for m in members if len(self._found[m.participant_id]) > 1]
        used = sorted({f"ses-{ses}" for m in members if (ses := m.scan.entities.get("ses"))})
        if not several:
            return [f"The scans are of different sessions: {listing(used, 4)}."] * (len(used) > 1)
        first = several[0].scan.entities.get("ses")
        later = min(set(self._found[several[0].participant_id]) - {first}, key=natural_order)
        return [
            f"Only each person's first session is analysed ({listing(used, 4)}). For the change "
            f"between two, use --change {first} {later}."
        ]

    def _covariate_names(self, ids: list[str], asked_about: str) -> tuple[list[str], list[str]]:
        """Those to remove; and the nuisance columns that the user's own list leaves out."""
        is_modulated, asked = kind_named(self._modality).is_modulated, self._options.covariates
        roles = [role for role in nuisance.ROLES if is_modulated or role != nuisance.HEAD_SIZE]
        if asked is None:
            return self.columns.nuisance(ids, roles, asked_about), []
        names = [name.strip() for text in asked for name in text.split(",") if name.strip()]
        names = [name for name in dict.fromkeys(names) if name.lower() != "none"]
        if column_key(asked_about) in map(column_key, names):
            raise UsageError(
                f"{asked_about} is what the images should predict, so "
                "it cannot be one of --covariates."
            )
        left = set(roles) - set(map(nuisance.role_of, [*names, asked_about]))
        known = (name for name in self.columns.names(ids) if not nuisance.may_be_the_group(name))
        return names, [name for name in known if nuisance.role_of(name) in left]

    def _incomplete(self, columns: list[dict[str, Cell]]) -> dict[str, str]:
        gaps = {p: cell for cells in columns for p, cell in cells.items() if cell.text is None}
        if gaps and not self._options.drop_incomplete:
            places = [f"{cell.participant_id} (column {cell.column})" for cell in gaps.values()]
            raise InputError(
                f"{next(iter(gaps.values())).path}: the value is n/a or empty for "
                f"{listing(places)}. Fill it in, choose other --covariates, or leave these people "
                "out with --drop-incomplete."
            )
        return {person: f"no value for {cell.column}" for person, cell in gaps.items()}
