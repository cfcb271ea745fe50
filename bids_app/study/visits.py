"""The table of people at the visits that are analysed: a row is a visit, and not a person."""

from collections.abc import Mapping, Sequence

from bids_app.inputs.people import People
from neurofoci.cohort.people.measurements import read_measurements
from neurofoci.cohort.people.roles import AGE
from neurofoci.cohort.people.table import Cell, PeopleTable
from neurofoci.errors import UsageError


class VisitTable(PeopleTable):
    """`sessions` has the label of each visit of each person, or None where there is no label."""

    def __init__(self, people: People, sessions: Mapping[str, Sequence[str | None]]) -> None:
        self.people, self.path, self._sessions = people, people.path, sessions
        self.ids = list(sessions)
        self.n_visits = max(map(len, sessions.values()), default=1)
        self._columns: dict[tuple[str, int], dict[str, Cell | None]] = {}

    def cell(self, person: str, name: str, visit: int = 0) -> Cell | None:
        column = self._columns.setdefault((name, visit), {})
        if person not in column:
            column[person] = self.people.cell(person, self._session(person, visit), name)
        return column[person]

    def _session(self, person: str, visit: int) -> str | None:
        sessions = self._sessions.get(person) or [None]
        return sessions[min(visit, len(sessions) - 1)]

    def names(self, people: Sequence[str]) -> list[str]:
        by_person = (self.people.columns(person, self._session(person, 0)) for person in people)
        return list(dict.fromkeys(name for names in by_person for name in names))

    def levels(self, cell: Cell) -> dict[str, str]:
        return self.people.levels(cell)

    def units(self, cell: Cell) -> str | None:
        return self.people.units(cell)

    def no_column(self, name: str, option: str) -> UsageError:
        return self.people.no_column(name, option)

    def years_by_date(self, people: Sequence[str]) -> dict[str, float]:
        """The time between the two visits, of those who have two different dates."""
        spans = {
            person: self.people.years_between(person, list(map(str, self._sessions[person])))
            for person in people
        }
        return {person: span for person, span in spans.items() if span}

    def years_by_age(self, people: Sequence[str]) -> dict[str, float]:
        """The same for those whose two visits each have their own age."""
        pairs = {}
        for person in people:
            first, second = self.cell(person, AGE), self.cell(person, AGE, 1)
            if first and second and first.text and second.text and first != second:
                pairs[person] = first, second
        if not pairs:
            return {}
        cells = [cell for pair in pairs.values() for cell in pair]
        ages = list(map(float, read_measurements(cells, self, AGE).values))
        spans = (second - first for first, second in zip(ages[::2], ages[1::2], strict=True))
        return dict(zip(pairs, spans, strict=True))

    def date_years(self, person: str) -> float | None:
        """The date of the first visit in years, if it has one."""
        session = self._session(person, 0)
        return self.people.time_years(person, session) if session else None
