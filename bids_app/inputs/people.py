"""participants.tsv, with participants.json and any sessions.tsv: who is who."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.inputs.names import natural_order
from bids_app.options.settings import Settings
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.tables import column_key, parse_number, read_json, read_table

SYNONYMS = {
    "group": ("group", "diagnosis", "dx"),
    "age": ("age", "agescan", "ageatscan", "ageyears", "ageinyears", "ageyrs", "agey"),
    "sex": ("sex", "gender"),
}
_TABLE = "participants.tsv"
_DATES = ("acqtime", "acqdate", "scandate", "examdate", "date")
_FIRST_VISITS = ("screening", "sc", "baseline", "bl", "initial", "first", "pre", "preop", "test")


@dataclass(frozen=True)
class Cell:
    """A value, or None where it is missing, and where to find it."""

    text: str | None
    path: Path
    line: int
    column: str
    participant_id: str

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line} ({self.participant_id}), column {self.column}"


Row = dict[str, Cell]


class People:
    """The table of people. A column is asked for by name, in any letter case or by a synonym.

    Where a table is not `required` and there is none, the people are the sub-* folders.
    """

    def __init__(self, settings: Settings, required: bool = True) -> None:
        root, self._roots = settings.bids_dir, _roots(settings.bids_dir)
        found = settings.study.participants_file or _first_present(self._roots, _TABLE)
        self.path = found or root / _TABLE
        table = _read_people(found) if found else _people_in_folders(root, required)
        sidecar = self.path.with_suffix(".json")
        descriptions = read_json(sidecar) if sidecar.exists() else {}
        self._descriptions = {column_key(name): value for name, value in descriptions.items()}
        self._columns = list(table)
        self._twice = {key for key, n in Counter(map(column_key, table)).items() if n > 1}
        self._rows: dict[str, list[Row]] = {}
        self._visits: dict[str, list[Row]] = {}
        for line, values in table.to_dict("index").items():
            if values["participant_id"] is None:
                raise InputError(f"{self.path}, line {line}: participant_id is empty. Fill it in.")
            person = "sub-" + re.sub("(?i)^sub[-_]", "", values["participant_id"]).rstrip(".")
            self._rows.setdefault(person, []).append(_row(values, self.path, line, person))

    @property
    def ids(self) -> list[str]:
        return sorted(self._rows, key=natural_order)

    def adopt_spelling(self, found: set[str]) -> None:
        """Match rows to people whose label a spreadsheet changed: 01 to 1, or its letter case."""
        strangers, unmatched = found - set(self._rows), set(self._rows) - found
        counts = Counter(map(_loose, [*strangers, *unmatched]))
        spelling = {_loose(person): person for person in strangers}
        for person in unmatched:
            if _loose(person) in spelling and counts[_loose(person)] == 2:
                label = spelling[_loose(person)]
                self._rows[label] = [
                    {key: replace(cell, participant_id=label) for key, cell in row.items()}
                    for row in self._rows.pop(person)
                ]

    def cell(self, person: str, session: str | None, name: str) -> Cell | None:
        """The value at that session where one is given, or None if there is no such column."""
        keys = [column_key(name), *SYNONYMS.get(_meaning(name), ())]
        keys = [f"{key}ses{column_key(session or '')}" for key in keys] + keys
        if twice := self._twice.intersection(keys):
            alike = [column for column in self._columns if column_key(column) in twice]
            raise InputError(f"{self.path}: the columns {listing(alike)} are alike. Rename one.")
        rows = self._rows_at(person, session)
        cells = [next((row[key] for key in keys if key in row), None) for row in rows]
        present = [cell for cell in cells if cell is not None]
        filled = [cell for cell in present if cell.text is not None]
        clash = [cell for cell in filled[1:] if cell.text != filled[0].text]
        if clash and clash[0].path == filled[0].path:
            raise InputError(
                f"{clash[0].place}: {clash[0].text!r} contradicts {filled[0].text!r} in line "
                f"{filled[0].line}. Keep one of the two rows."
            )
        return next(iter(filled + present), None)

    def _rows_at(self, person: str, session: str | None) -> list[Row]:
        """A person's only row holds for all their sessions, whichever it names."""
        own = self._rows.get(person, [])
        if not session:
            return own
        fitting = [
            row
            for row in [*self._sessions_table(person), *own]
            if _session(row) in (None, _loose(session))
        ]
        return fitting + own * (len(own) == 1 and not any(row is own[0] for row in fitting))

    def columns(self, person: str, session: str | None) -> list[str]:
        """The names of all the columns that speak of this person."""
        rows = self._rows_at(person, session)
        return list(dict.fromkeys(cell.column for row in reversed(rows) for cell in row.values()))

    def has(self, person: str) -> bool:
        """Whether they have a row, however a spreadsheet has changed its label."""
        return person in self._rows or _loose(person) in map(_loose, self._rows)

    def units(self, cell: Cell) -> str | None:
        """What participants.json, or the sidecar of a sessions table, states for this column."""
        descriptions = self._descriptions
        if cell.path != self.path:
            paths = [root / "sessions.json" for root in self._roots] + [
                cell.path.with_suffix(".json")
            ]
            for path in filter(Path.exists, paths):
                descriptions = descriptions | {column_key(k): v for k, v in read_json(path).items()}
        description = descriptions.get(column_key(cell.column))
        stated = (
            description.get("Units", description.get("units"))
            if isinstance(description, dict)
            else None
        )
        return str(stated) if stated else None

    def years_between(self, person: str, sessions: Sequence[str]) -> float | None:
        """From the first of two sessions to the second, if both have a date."""
        rows = [
            [row for row in self._rows_at(person, one) if _session(row) == _loose(one)]
            for one in sessions
        ]
        cells = [
            next((row[key] for row in own for key in _DATES if key in row and row[key].text), None)
            for own in rows
        ]
        if not (cells[0] and cells[1]):
            return None
        days = {times.diff().dt.days.fillna(0)[1] for times in _readings([cells[0], cells[1]])}
        if len(days) > 1 or not min(days) > 0:
            raise InputError(
                f"{cells[1].place}: {cells[1].text!r} must be a later "
                f"day than {cells[0].text!r}, beyond "
                "doubt. Write the dates as 2021-03-28, and give --change the earlier session first."
            )
        return min(days) / 365.25

    def no_column(self, name: str, option: str) -> UsageError:
        return UsageError(
            f"{self.path} has no column {name}. Its columns are {listing(self._columns, 40)}. "
            f"Choose among them with {option}."
        )

    def levels(self, cell: Cell) -> dict[str, str]:
        """What participants.json says that each code of this column means."""
        description = self._descriptions.get(column_key(cell.column))
        levels = description.get("Levels") if isinstance(description, dict) else None
        return {
            level_key(code): str(text.get("Description", code) if isinstance(text, dict) else text)
            for code, text in (levels if isinstance(levels, dict) else {}).items()
        }

    def first_session(self, person: str, sessions: set[str]) -> str:
        """The earliest: by sessions.tsv's dates if all have one, then its rows, then the labels."""
        if len(sessions) == 1:
            return min(sessions)
        labels = {_loose(session): session for session in sessions}
        rows = [row for row in self._sessions_table(person) if _session(row) in labels]
        if set(map(_session, rows)) != set(labels):
            return min(sessions, key=lambda s: (s.lower() not in _FIRST_VISITS, natural_order(s)))
        dated = all("acqtime" in row and row["acqtime"].text for row in rows)
        first = _earliest([row["acqtime"] for row in rows]) if dated else 0
        return labels[str(_session(rows[first]))]

    def _sessions_table(self, person: str) -> list[Row]:
        if person not in self._visits:
            self._visits[person] = []
            if path := _first_present(self._roots, f"{person}/{person}_sessions.tsv"):
                table = read_table(path, ["session_id"]).dropna(subset="session_id")
                lines = table.to_dict("index").items()
                self._visits[person] = [_row(cells, path, line, person) for line, cells in lines]
        return self._visits[person]


def level_key(text: str) -> str:
    """What spellings of one level share: "AD" and "ad", or "1" and "1.0"."""
    value = parse_number(text)
    return " ".join(text.casefold().split()).rstrip(".") if value is None else f"{value:.15g}"


def _meaning(name: str) -> str:
    """The default column that this name stands for, if any."""
    return column_key(name) if column_key(name) in SYNONYMS else ""


def _roots(root: Path) -> list[Path]:
    """A derivative under a dataset's derivatives folder uses that dataset's tables too."""
    return [root, root.parent.parent] if root.parent.name == "derivatives" else [root]


def _first_present(roots: list[Path], name: str) -> Path | None:
    """A link counts even without its content, so that reading it says what to fetch."""
    return next((root / name for root in roots if os.path.lexists(root / name)), None)


def _read_people(path: Path) -> pd.DataFrame:
    """A dash is a missing value, unless its column also has a plus."""
    if (table := read_table(path, ["participant_id"], keep=["-"])).empty:
        raise InputError(f"{path}: it has a header, but no participants.")
    return table.mask((table == "-") & ~(table == "+").any(), None)


def _people_in_folders(root: Path, table_is_required: bool) -> pd.DataFrame:
    if table_is_required:
        raise MissingInputError(
            f"{root} has no {_TABLE}. Give the top of the dataset; add a table with the columns "
            "participant_id and group; or name one with --participants-file."
        )
    return pd.DataFrame({"participant_id": [path.name for path in root.glob("sub-*/")]})


def _row(values: dict[str, str | None], path: Path, line: int, person: str) -> Row:
    return {column_key(name): Cell(text, path, line, name, person) for name, text in values.items()}


def _session(row: Row) -> str | None:
    text = row["sessionid"].text if "sessionid" in row else None
    return text and _loose(text)


def _loose(label: str) -> str:
    """What is left of a label after a spreadsheet: sub-01, SUB-01 and 1 are one person."""
    return re.sub(r"^((sub|ses)[-_])?0*(?=.)", "", label.casefold())


def _readings(cells: list[Cell]) -> list[pd.Series]:
    """The dates as ISO's; or else with the month, the day and the year first."""
    texts = pd.Series([cell.text for cell in cells])
    readings = [pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")]
    if readings[0].isna().any():
        texts = texts.mask(texts.str.match(r"\d+:"))  # a time of day alone would be today's
        readings = [
            pd.to_datetime(texts, format="mixed", utc=True, errors="coerce", **order)
            for order in ({}, {"dayfirst": True}, {"yearfirst": True})
        ]
    return readings


def _earliest(cells: list[Cell]) -> int:
    """Every way of reading the dates must agree on it."""
    readings = _readings(cells)
    if any(times.isna().any() for times in readings) or len({t.argmin() for t in readings}) > 1:
        cell = cells[readings[0].isna().argmax()]
        raise InputError(
            f"{cell.place}: {cell.text!r} does not say for sure which session came first. Write "
            "the dates as 2021-03-28T14:05:00, or choose with --session-label."
        )
    return readings[0].argmin()
