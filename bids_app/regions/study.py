"""From the options and the table of people to the comparisons that are run."""

import re
from collections import Counter
from collections.abc import Sequence

from bids_app.engine.terminal import listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.names import natural_order
from bids_app.inputs.people import Cell, People, level_key
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.regions.cohort import cohort_scans
from bids_app.regions.comparison import Comparison, Participant
from bids_app.regions.covariates import covariate_values
from neurofoci.errors import InputError, UsageError
from neurofoci.tables import column_key

DEFAULT_COVARIATES = ("age", "sex")
_FEW = 2  # another group this small may be a misspelling, so its people are named


def plan_comparisons(
    modalities: Sequence[str], finder: Finder, settings: Settings
) -> list[Comparison]:
    """A comparison for each modality and contrast."""
    people, comparisons = People(settings), []
    for modality in dict.fromkeys(modalities):
        study = Study(people, cohort_scans(modality, finder, people, settings), settings)
        if not settings.study.contrasts:
            raise UsageError(
                f"Say which groups to compare with --contrast A:B. {study.groups_found}"
            )
        contrasts = dict.fromkeys(settings.study.contrasts)
        comparisons += [study.comparison(modality, *contrast) for contrast in contrasts]
    if clash := [stem for stem, n in Counter(c.stem for c in comparisons).items() if n > 1]:
        raise UsageError(f"Two contrasts would both be saved as {clash[0]}. Give each only once.")
    return comparisons


class Study:
    """The table of people beside the scans of one modality."""

    def __init__(self, people: People, scans: dict[str, Scan], settings: Settings) -> None:
        self._people, self._scans, self._options = people, scans, settings.study
        labels = settings.inputs.participants
        self._ids = [person for person in people.ids if not labels or person[4:] in labels]

    def comparison(self, modality: str, patients: str, reference: str) -> Comparison:
        groups = self._groups()
        names = dict([self._find_group(patients), self._find_group(reference)])
        if len(names) < 2:
            raise UsageError(f"{patients} and {reference} are one group. {self.groups_found}")
        table = self._people.path.name
        excluded = {person: f"not in {table}" for person in self._scans if person not in groups}
        chosen, sizes = {}, Counter(level_key(group) for group in groups.values() if group)
        for person, group in groups.items():
            if group is None:
                excluded[person] = f"no group in {table}"
            elif level_key(group) in names and person not in self._scans:
                excluded[person] = f"no {modality} scan"
            elif level_key(group) in names:
                chosen[person] = names[level_key(group)]
            elif sizes[level_key(group)] <= _FEW:
                excluded[person] = f"group {group}"
        members, incomplete, notes = self.members(chosen, self._covariate_names(list(chosen)))
        excluded |= incomplete
        excluded = {person: excluded[person] for person in sorted(excluded, key=natural_order)}
        patients, reference = names.values()
        return Comparison(patients, reference, modality, members, excluded, notes)

    def members(
        self, groups: dict[str, str], covariates: Sequence[str]
    ) -> tuple[tuple[Participant, ...], dict[str, str], tuple[str, ...]]:
        """These people with their covariates; who lacks one, and why; and notes on the reading."""
        columns = {name: self._cells(list(groups), name, "--covariates") for name in covariates}
        name = self._options.cv_groups
        blocks = self._cells(list(groups), name, "--cv-groups") if name else {}
        incomplete = self._incomplete([*columns.values(), blocks])
        kept = [person for person in groups if person not in incomplete]
        values, notes = {}, []
        for name, cells in columns.items() if kept else ():
            read, remarks = covariate_values(name, [cells[p] for p in kept], self._people)
            values[name] = dict(zip(kept, read, strict=True))
            notes += remarks
        members = tuple(
            Participant(
                person,
                groups[person],
                self._scans[person],
                {name: values[name][person] for name in values},
                level_key(str(blocks[person].text)) if blocks else None,
            )
            for person in kept
        )
        return members, incomplete, tuple(notes)

    @property
    def groups_found(self) -> str:
        counts = Counter(level_key(group) for group in self._groups().values() if group)
        spellings, meanings = self._spellings(), self._meanings()
        found = [
            f"{spellings[key]} ({f'{meanings[key]}, ' if key in meanings else ''}n = {count})"
            for key, count in counts.most_common()
        ]
        column = self._options.group_column
        among = "" if len(self._ids) == len(self._people.ids) else ", within --participant-label,"
        place = f"column {column} of {self._people.path}{among}"
        return f"The groups in {place} are {listing(found, 20)}."

    def _cell(self, person: str, name: str) -> Cell | None:
        session = self._scans[person].entities.get("ses") if person in self._scans else None
        return self._people.cell(person, session, name)

    def _cells(self, ids: list[str], name: str, option: str) -> dict[str, Cell]:
        cells = {person: self._cell(person, name) for person in ids}
        if cells and not any(cells.values()):
            raise self._people.no_column(name, option)
        path = self._people.path
        return {person: cell or Cell(None, path, 1, name, person) for person, cell in cells.items()}

    def _groups(self) -> dict[str, str | None]:
        name = self._options.group_column
        if column_key(name) == "participantid":  # the letters that a label starts with: sub-CTL07
            return {person: re.split(r"\d", person[4:])[0] or None for person in self._ids}
        return {p: cell.text for p, cell in self._cells(self._ids, name, "--group-column").items()}

    def _spellings(self) -> dict[str, str]:
        counts = Counter(filter(None, self._groups().values()))
        return {level_key(group): group for group, _ in reversed(counts.most_common())}

    def _meanings(self) -> dict[str, str]:
        cells = (self._cell(person, self._options.group_column) for person in self._ids)
        return next((self._people.levels(cell) for cell in cells if cell), {})

    def _find_group(self, name: str) -> tuple[str, str]:
        """The level's key and name, from its code or its meaning in participants.json."""
        key, spellings = level_key(name), self._spellings()
        if key in spellings:
            return key, spellings[key]
        meant = [item for item in self._meanings().items() if level_key(item[1]) == key]
        if len(meant) != 1 or meant[0][0] not in spellings:
            raise UsageError(f"There is no group {name}. {self.groups_found}")
        return meant[0]

    def _covariate_names(self, ids: list[str]) -> list[str]:
        asked = self._options.covariates
        if asked is not None:
            names = [name.strip() for text in asked for name in text.split(",") if name.strip()]
            return [name for name in dict.fromkeys(names) if name.lower() != "none"]

        def column(name: str) -> set[str]:
            cells = (self._cell(person, name) for person in ids)
            return {cell.column for cell in cells if cell and cell.text}

        grouping = column(self._options.group_column)
        return [name for name in DEFAULT_COVARIATES if column(name) - grouping]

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
