"""A table of people as the cohort reads it: each cell as text, and where it stands."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurofoci.errors import InputError, UsageError
from neurofoci.tables import MISSING, column_key, parse_number
from neurofoci.wording import listing

SYNONYMS = {
    "group": ("group", "diagnosis", "dx"),
    "age": ("age", "agescan", "ageatscan", "ageyears", "ageinyears", "ageyrs", "agey"),
    "sex": ("sex", "gender"),
}


@dataclass(frozen=True, slots=True)
class Cell:
    """A value, or None where it is missing, and where to find it."""

    text: str | None
    path: Path | str
    line: int
    column: str
    participant_id: str

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line} ({self.participant_id}), column {self.column}"


class PeopleTable(ABC):
    """A column is asked for by name, in any letter case or by a synonym.

    A `visit` counts a person's analysed scans from 0. Only a change has two.
    """

    path: Path | str
    n_visits = 1

    @abstractmethod
    def cell(self, person: str, name: str, visit: int = 0) -> Cell | None:
        """None if no such column speaks of this person."""

    @abstractmethod
    def names(self, people: Sequence[str]) -> list[str]:
        """The columns that speak of any of these people."""

    @abstractmethod
    def levels(self, cell: Cell) -> dict[str, str]:
        """What each code of the cell's column means, by its `level_key`."""

    def units(self, cell: Cell) -> str | None:
        """The stated units of the cell's column."""
        return None

    def no_column(self, name: str, option: str) -> UsageError:
        return UsageError(f"{self.path} has no column {name}. Add it.")

    def cells(self, people: Sequence[str], name: str, option: str) -> dict[str, Cell]:
        """Everyone's cell, filled or not. `option` is the one that named the column."""
        found = {person: self.cell(person, name) for person in people}
        if found and not any(found.values()):
            raise self.no_column(name, option)
        return {
            person: cell or Cell(None, self.path, 1, name, person) for person, cell in found.items()
        }

    def filled(self, people: Sequence[str], name: str) -> dict[str, Cell]:
        cells = {person: self.cell(person, name) for person in people}
        return {person: cell for person, cell in cells.items() if cell and cell.text is not None}

    def has_values(self, people: Sequence[str], name: str) -> bool:
        cells = (self.cell(person, name) for person in people)
        return any(cell and cell.text is not None for cell in cells)


class FrameTable(PeopleTable):
    """A DataFrame with a row for each of `people`. Messages count its lines from 0."""

    def __init__(self, frame: pd.DataFrame, people: Sequence[str], title: str) -> None:
        self.path = title
        self._rows = {person: row for row, person in enumerate(people)}
        self._frame = frame.rename(columns=str)
        self._names = {column_key(name): name for name in self._frame}
        if len(self._names) < len(self._frame.columns):
            raise InputError(f"{title}: two of the columns {listing(self._frame)} are alike.")
        self._texts: dict[str, list[str | None]] = {}

    def cell(self, person: str, name: str, visit: int = 0) -> Cell | None:
        column = next((self._names[key] for key in keys_of(name) if key in self._names), None)
        if column is None:
            return None
        if column not in self._texts:
            self._texts[column] = [_as_text(value) for value in self._frame[column]]
        row = self._rows[person]
        return Cell(self._texts[column][row], self.path, row, column, person)

    def names(self, people: Sequence[str]) -> list[str]:
        return list(self._frame)

    def levels(self, cell: Cell) -> dict[str, str]:
        dtype = self._frame[cell.column].dtype
        categories = dtype.categories if isinstance(dtype, pd.CategoricalDtype) else []
        return {level_key(str(category)): str(category) for category in categories}


def keys_of(name: str) -> list[str]:
    """The column's own key, and then those of its synonyms."""
    key = column_key(name)
    return [key, *SYNONYMS.get(key, ())]


def level_key(text: str) -> str:
    """What spellings of one level share: "AD" and "ad", or "1" and "1.0"."""
    value = parse_number(text)
    if value is None:
        return " ".join(text.casefold().split()).rstrip(".")
    return f"{value:.15g}"


def is_id_column(name: str) -> bool:
    return bool(re.search("(participant|session)id", column_key(name)))


def _as_text(value: object) -> str | None:
    if pd.isna(value):
        return None
    text = str(value).strip()
    return None if text.casefold() in MISSING else text
