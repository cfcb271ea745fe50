"""Each person's group at the visits that are analysed, and the groups as the user names them."""

import re
from collections import Counter
from functools import cached_property

from bids_app.study.visits import VisitTable
from neurofoci.cohort.people.table import Cell, level_key
from neurofoci.errors import UsageError
from neurofoci.tables import column_key
from neurofoci.wording import listing


class Groups:
    """The values of one `column`. A level is known by its `level_key`."""

    def __init__(self, table: VisitTable, column: str) -> None:
        self._table, self._people, self._column = table, table.people, column

    @cached_property
    def of_person(self) -> dict[str, str | None]:
        """None for someone who has no group, or not the same one at each visit."""
        if column_key(self._column) == "participantid":  # as in sub-CTL07
            return {person: re.split(r"\d", person[4:])[0] or None for person in self._table.ids}
        if self._table.ids and not any(map(self._cells, self._table.ids)):
            raise self._people.no_column(self._column, "--group-column")
        named = {person: self._named(person) for person in self._table.ids}
        return {person: names[0] if len(names) == 1 else None for person, names in named.items()}

    def why_none(self, person: str) -> str:
        names = self._named(person)
        if len(names) > 1 and any(cell.text for cell in self._at_visits(person)):
            return f"{names[0]} at the first visit, but {names[1]} at the second"
        if names:
            return f"no group at this session, and {' or '.join(names)} at others"
        return f"no group in {self._people.path.name}"

    def _named(self, person: str) -> list[str]:
        texts = [cell.text for cell in self._cells(person) if cell.text]
        return list({level_key(text): text for text in texts}.values())

    def _at_visits(self, person: str) -> list[Cell]:
        visits = range(self._table.n_visits)
        return [cell for visit in visits if (cell := self._table.cell(person, self._column, visit))]

    def _cells(self, person: str) -> list[Cell]:
        """At the visits that are analysed; or if those name no group, at the person's others."""
        cells = self._at_visits(person)
        if not any(cell.text for cell in cells):
            sessions = self._people.sessions(person)
            others = (self._people.cell(person, session, self._column) for session in sessions)
            cells += filter(None, others)
        return cells

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The commonest spelling of each level."""
        counts = Counter(filter(None, self.of_person.values()))
        return {level_key(group): group for group, _ in reversed(counts.most_common())}

    @cached_property
    def _meanings(self) -> dict[str, str]:
        cells = (cell for person in self._table.ids for cell in self._cells(person))
        return next(map(self._people.levels, cells), {})

    @property
    def found(self) -> str:
        """A sentence that lists the groups."""
        counts = Counter(level_key(group) for group in self.of_person.values() if group)
        meanings = {key: f"{text}, " for key, text in self._meanings.items()}
        groups = [
            f"{self.spellings[key]} ({meanings.get(key, '')}n = {count})"
            for key, count in counts.most_common()
        ]
        is_everyone = len(self._table.ids) == len(self._people.ids)
        among = "" if is_everyone else ", within --participant-label,"
        place = f"column {self._column} of {self._people.path}{among}"
        return f"The groups in {place} are {listing(groups, 20)}."

    def levels(self, text: str) -> dict[str, str]:
        """The key and name of the group, or of each pooled one, that the table has of these.

        A group is named by its code, or by its meaning in participants.json.
        """
        key = level_key(text.strip())
        if key in self.spellings:
            return {key: self.spellings[key]}
        meant = {code: word for code, word in self._meanings.items() if level_key(word) == key}
        if len(meant) == 1 and meant.keys() <= self.spellings.keys():
            return meant
        parts = text.split(",") if "," in text else []
        return {key: name for part in parts for key, name in self.levels(part).items()}

    def required(self, text: str) -> dict[str, str]:
        """The `levels`, all of which the table must have."""
        if unknown := self._unknown(text):
            raise UsageError(f"There is no group {unknown[0]}. {self.found}")
        return self.levels(text)

    def contrast(self, text: str) -> tuple[dict[str, str], dict[str, str]]:
        """The `levels` on either side of the one colon that has groups on both."""
        splits = [(text[: colon.start()], text[colon.end() :]) for colon in re.finditer(":", text)]
        best = min(splits, key=lambda sides: sum(len(self._unknown(side)) for side in sides))
        patients, reference = map(self.required, best)
        if both := patients.keys() & reference.keys():
            raise UsageError(
                f"{text} has one group, {patients[min(both)]}, on both sides. {self.found}"
            )
        return patients, reference

    def _unknown(self, side: str) -> list[str]:
        known = map(level_key, [*self.spellings, *self.levels(side).values()])
        if level_key(side.strip()) in known:
            return []
        return [part.strip() for part in side.split(",") if not self.levels(part)]
