"""The table of people as the regions analysis reads it: groups, outcomes and covariates."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bids_app.engine import terminal
from bids_app.engine.terminal import listing
from bids_app.inputs.people import SYNONYMS, Cell, People, level_key
from bids_app.regions.covariates import measured, plain_numbers
from neurofoci.errors import InputError, UsageError
from neurofoci.regions import nuisance
from neurofoci.regions.covariates import association
from neurofoci.regions.outcome import Outcome
from neurofoci.tables import column_key, parse_number

_MOST_OTHER_COLUMNS, _MOST_LEVELS = 100, 10


class Columns:
    """Each person's cells, at the session in `sessions` where the table tells sessions apart."""

    def __init__(
        self,
        people: People,
        ids: Sequence[str],
        sessions: Mapping[str, str | None],
        group_column: str,
    ) -> None:
        self.people, self.ids, self._sessions, self.group_column = (
            people,
            ids,
            sessions,
            group_column,
        )

    def cell(self, person: str, name: str) -> Cell | None:
        return self.people.cell(person, self._sessions.get(person), name)

    def cells(self, ids: Sequence[str], name: str, option: str) -> dict[str, Cell]:
        cells = {person: self.cell(person, name) for person in ids}
        if cells and not any(cells.values()):
            raise self.people.no_column(name, option)
        path = self.people.path
        return {person: cell or Cell(None, path, 1, name, person) for person, cell in cells.items()}

    def filled(self, ids: Sequence[str], name: str) -> dict[str, Cell]:
        return {p: cell for p in ids if (cell := self.cell(p, name)) and cell.text is not None}

    def names(self, ids: Sequence[str]) -> list[str]:
        own = (self.people.columns(person, self._sessions.get(person)) for person in ids)
        return list(dict.fromkeys(name for names in own for name in names))

    def numbers(self, name: str) -> tuple[dict[str, float], list[str]]:
        """A numeric outcome, of those who have a value; and notes on how it was read."""
        self.cells(self.ids, name, "--outcome")
        cells = list((known := self.filled(self.ids, name)).values())
        if not cells:
            raise InputError(f"{self.people.path}: the column {name} is empty. Fill it in.")
        if not any(parse_number(str(cell.text)) is not None for cell in cells):
            raise UsageError(
                f"The column {name} holds no numbers. To compare its groups, "
                f"use --group-column {name} --contrast A:B."
            )
        if role := {nuisance.AGE, nuisance.HEAD_SIZE} & {nuisance.role_of(name)}:
            values, notes = measured(str(min(role)), cells, self.people)
        else:
            values, notes = plain_numbers(cells), []
        return dict(zip(known, values, strict=True)), notes

    @cached_property
    def groups(self) -> dict[str, str | None]:
        if column_key(self.group_column) == "participantid":  # as in sub-CTL07
            return {person: re.split(r"\d", person[4:])[0] or None for person in self.ids}
        if self.ids and not any(map(self._group_cells, self.ids)):
            raise self.people.no_column(self.group_column, "--group-column")
        named = {person: self.groups_of(person) for person in self.ids}
        return {person: own[0] if len(own) == 1 else None for person, own in named.items()}

    def groups_of(self, person: str) -> list[str]:
        """Their group at the session analysed; or if that has none, those of their others."""
        texts = [cell.text for cell in self._group_cells(person) if cell.text]
        return list({level_key(text): text for text in texts}.values())

    def _group_cells(self, person: str) -> list[Cell]:
        cells = [self.cell(person, self.group_column)]
        if not (cells[0] and cells[0].text):
            sessions = self.people.sessions(person)
            cells += [self.people.cell(person, session, self.group_column) for session in sessions]
        return [cell for cell in cells if cell]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        counts = Counter(filter(None, self.groups.values()))
        return {level_key(group): group for group, _ in reversed(counts.most_common())}

    @cached_property
    def _meanings(self) -> dict[str, str]:
        cells = (cell for person in self.ids for cell in self._group_cells(person))
        return next(map(self.people.levels, cells), {})

    @property
    def groups_found(self) -> str:
        counts = Counter(level_key(group) for group in self.groups.values() if group)
        meanings = {key: f"{text}, " for key, text in self._meanings.items()}
        found = [
            f"{self._spellings[key]} ({meanings.get(key, '')}n = {count})"
            for key, count in counts.most_common()
        ]
        among = "" if len(self.ids) == len(self.people.ids) else ", within --participant-label,"
        place = f"column {self.group_column} of {self.people.path}{among}"
        return f"The groups in {place} are {listing(found, 20)}."

    def levels(self, text: str) -> dict[str, str]:
        """The key and name of the group, or of each pooled one, that the table has of these.

        A group is named by its code, or by its meaning in participants.json.
        """
        key = level_key(text.strip())
        if key in self._spellings:
            return {key: self._spellings[key]}
        meant = [item for item in self._meanings.items() if level_key(item[1]) == key]
        if len(meant) == 1 and meant[0][0] in self._spellings:
            return dict(meant)
        parts = text.split(",") if "," in text else []
        return {key: name for part in parts for key, name in self.levels(part).items()}

    def contrast(self, text: str) -> tuple[dict[str, str], dict[str, str]]:
        """The `levels` on either side of the one colon that has groups on both."""
        splits = [(text[: at.start()], text[at.end() :]) for at in re.finditer(":", text)]
        unknown = [[name for side in sides for name in self._unknown(side)] for sides in splits]
        if all(unknown):
            raise UsageError(f"There is no group {min(unknown, key=len)[0]}. {self.groups_found}")
        patients, reference = map(self.levels, splits[unknown.index([])])
        if both := patients.keys() & reference.keys():
            raise UsageError(
                f"{text} has one group, {patients[min(both)]}, on both sides. {self.groups_found}"
            )
        return patients, reference

    def _unknown(self, side: str) -> list[str]:
        if level_key(side.strip()) in map(
            level_key, [*self._spellings, *self.levels(side).values()]
        ):
            return []
        return [part.strip() for part in side.split(",") if not self.levels(part)]

    def known(self, outcome: Mapping[str, Any]) -> dict[str, Any]:
        """Each person's value of a model's `outcome`, where the table has one."""
        try:
            if "outcome" in outcome:
                return (
                    dict(self.numbers(outcome["outcome"])[0])
                    if self.filled(self.ids, outcome["outcome"])
                    else {}
                )
            sides = {
                key: name == "patients"
                for name in ("patients", "reference")
                for key in self.levels(outcome[name])
            }
        except UsageError:  # there is no such column, and new people need none
            return {}
        keys = {person: level_key(group) for person, group in self.groups.items() if group}
        if others := sorted({self._spellings[key] for key in keys.values() if key not in sides}):
            terminal.note(
                f"The model compares {outcome['patients']} with {outcome['reference']}, so people "
                f"in {listing(others)} are scored but count in no measure."
            )
        return {person: sides[key] for person, key in keys.items() if key in sides}

    def nuisance(self, ids: Sequence[str], roles: Sequence[str], asked_about: str) -> list[str]:
        """The columns that hold these nuisance variables, apart from the one `asked_about`."""
        question = {cell.column for cell in self.filled(ids, asked_about).values()}
        names, found = [name for name in self.names(ids) if name not in question], []
        for role in roles:
            own = [n for n in names if nuisance.role_of(n) == role and self.filled(ids, n)]
            if role == nuisance.SITE:
                found += [name for name in own if self._is_a_site(ids, name, asked_about)]
            elif role != nuisance.role_of(asked_about):
                if role == nuisance.AGE and not own:
                    own = [n for n in names if nuisance.is_birth_year(n) and self.filled(ids, n)]
                found += self._only_one(ids, role, own, question)
        return found

    def _only_one(
        self, ids: Sequence[str], role: str, names: list[str], question: set[str]
    ) -> list[str]:
        """A column by the plain name wins over others that may hold the same."""
        plain = self.filled(ids, role).values() if role in SYNONYMS else ()
        if {cell.column for cell in plain} - question:
            return [role]
        if len({tuple(cell.text for cell in self.filled(ids, n).values()) for n in names}) > 1:
            raise UsageError(
                f"{self.people.path}: the columns {' and '.join(names)} could each be the {role}. "
                "Name the right one with --covariates, along with any others to remove."
            )
        return names[:1]

    def _is_a_site(self, ids: Sequence[str], name: str, asked_about: str) -> bool:
        """A column such as `cohort` is one only if at least half of its values have both groups."""
        if not nuisance.may_be_the_group(name):
            return True
        cells = self.filled(ids, name)
        if asked_about != self.group_column or len(cells) < len(ids):
            return False
        pairs = {(level_key(str(cells[p].text)), level_key(str(self.groups[p]))) for p in ids}
        sizes = Counter(origin for origin, _ in pairs).values()
        return len(sizes) > 1 and sum(size > 1 for size in sizes) >= len(sizes) / 2

    def others(
        self, ids: Sequence[str], outcome: Outcome, used: Sequence[str]
    ) -> list[dict[str, Any]]:
        """How each further column goes with the outcome, closest first."""
        taken = {cell.column for name in used for cell in self.filled(ids, name).values()}
        names = [
            name
            for name in self.names(ids)
            if name not in taken and not re.search("(participant|session)id", column_key(name))
        ]
        found = []
        for name in names[:_MOST_OTHER_COLUMNS]:
            try:
                texts = pd.Series(
                    {row: cell.text for row, p in enumerate(ids) if (cell := self.cell(p, name))}
                ).dropna()
            except InputError:  # only a column that is used may stop the analysis
                continue
            values = texts.map(parse_number)
            column = values.astype(float) if values.notna().all() else texts.map(level_key)
            if (
                1
                < column.nunique()
                <= (np.inf if column.dtype == float else min(_MOST_LEVELS, len(column) / 2))
            ):
                own = outcome.take(column.index.to_numpy())
                p = association(column.rename(name), own.values, np.empty((len(column), 0)))
                found.append({"column": name, "p": p, "values": summaries(column, own)})
        return sorted(found, key=lambda one: one["p"])


def summaries(column: pd.Series, outcome: Outcome) -> list[str]:
    """A line of text for each group, or for everyone."""
    parts = outcome.strata if outcome.values.dtype == bool else [np.ones(len(column), bool)]
    if column.dtype.kind not in "iuf" or column.nunique() <= 2:
        texts = column.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value))
        return [
            listing(
                [f"{level}: {n}" for level, n in texts[rows].value_counts().sort_index().items()]
            )
            for rows in parts
        ]
    digits = 1 if column.std() >= 2 else 3
    lines = (
        "{:,.{d}f} ± {:,.{d}f} ({:,.{d}f} to {:,.{d}f})".format(
            *column[rows].agg(["mean", "std", "min", "max"]), d=digits
        )
        for rows in parts
    )
    return ["" if "nan" in line else line.replace("-", "−") for line in lines]
