"""participants.tsv, with participants.json and any sessions.tsv: who is who."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.inputs.dataset import raw_roots
from bids_app.inputs.names import natural_order
from bids_app.options.general import StudyOptions
from bids_app.options.settings import Settings
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.tables import MISSING, column_key, parse_number, read_json, read_table

SYNONYMS = {
    "group": ("group", "diagnosis", "dx"),
    "age": ("age", "agescan", "ageatscan", "ageyears", "ageinyears", "ageyrs", "agey"),
    "sex": ("sex", "gender"),
}
_TABLE = "participants.tsv"
_DATE = r"(acq|acquisition|scan|mri|pet|exam|examination|visit|session)?date(time)?|acqtime"
_SUMMARY = r"(?i)(grand |sub)?totals?|sum|mean|average|median|sd|stdev|min|max|count|n( ?=.*)?"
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
        root, self._roots = settings.bids_dir, [settings.bids_dir, *raw_roots(settings.bids_dir)]
        found = settings.study.participants_file or _first_present(self._roots, _TABLE)
        self.path = found or root / _TABLE
        table = _read_people(found, settings.study) if found else _people_in_folders(root, required)
        sidecar = self.path.with_suffix(".json")
        descriptions = read_json(sidecar) if sidecar.exists() else {}
        self._descriptions = {column_key(name): value for name, value in descriptions.items()}
        self._columns = list(table)
        self._twice = {key for key, n in Counter(map(column_key, table)).items() if n > 1}
        self._rows: dict[str, list[Row]] = {}
        self._visits: dict[str, list[Row]] = {}
        self.respelled: dict[str, str] = {}  # each person's label as the table has it
        for line, values in table.to_dict("index").items():
            if _is_remark(values) and not os.path.lexists(root / f"sub-{values['participant_id']}"):
                continue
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
        for person in sorted(unmatched, key=natural_order):
            if _loose(person) in spelling and counts[_loose(person)] == 2:
                label = spelling[_loose(person)]
                self.respelled[label] = str(self._rows[person][0]["participantid"].text)
                self._rows[label] = [
                    {key: replace(cell, participant_id=label) for key, cell in row.items()}
                    for row in self._rows.pop(person)
                ]

    def has_exactly(self, person: str) -> bool:
        return person in self._rows

    def meant_by(self, label: str) -> str | None:
        """The one person whom a file's label stands for, however a spreadsheet has changed it."""
        if self.has_exactly(f"sub-{label}"):
            return f"sub-{label}"
        fitting = [person for person in self._rows if _loose(person) == _loose(label)]
        return fitting[0] if len(fitting) == 1 else None

    def sessions(self, person: str) -> list[str]:
        """The labels of the sessions that have a row, in the order of the rows."""
        rows = [*self._sessions_table(person), *self._rows.get(person, [])]
        texts = {_session(row): str(row["sessionid"].text) for row in rows if _session(row)}
        return [re.sub("(?i)^ses[-_]", "", text) for text in texts.values()]

    def cell(self, person: str, session: str | None, name: str) -> Cell | None:
        """The value at that session where one is given, or None if there is no such column."""
        keys, rows = _keys(name), self._rows_at(person, session)
        # A session's diagnosis need not be the study's group, as with those who later convert.
        if keys[0] == "group" and any("group" in row for row in rows):
            keys = keys[:1]
        keys = [f"{key}ses{column_key(session or '')}" for key in keys] + keys
        if twice := self._twice.intersection(keys):
            alike = [column for column in self._columns if column_key(column) in twice]
            raise InputError(f"{self.path}: the columns {listing(alike)} are alike. Rename one.")
        cells = [next((row[key] for key in keys if key in row), None) for row in rows]
        present = [cell for cell in cells if cell is not None]
        filled = [cell for cell in present if cell.text is not None]
        clash = [c for c in filled[1:] if level_key(str(c.text)) != level_key(str(filled[0].text))]
        if clash and clash[0].path == filled[0].path:
            raise InputError(
                f"{clash[0].place}: {clash[0].text!r} contradicts {filled[0].text!r} in line "
                f"{filled[0].line}. Keep one of the two rows."
            )
        return next(iter(filled + present), None)

    def _rows_at(self, person: str, session: str | None) -> list[Row]:
        """A person's only row holds for all their sessions, whichever it names."""
        own, visits = self._rows.get(person, []), self._sessions_table(person)
        if not session:
            return own + (visits if len(visits) == 1 else [])
        fitting = [row for row in [*visits, *own] if _session(row) in (None, _loose(session))]
        is_left_out = len(own) == 1 and not any(row is own[0] for row in fitting)
        return fitting + (own if is_left_out else [])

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
        """From the first of two sessions to the second, if they have different dates."""
        first, second = (
            self._date(person, one) or self._scan_date(person, one) for one in sessions
        )
        if not (first and second):
            return None
        readings = _readings([first, second])
        days = {
            (times[1].normalize() - times[0].normalize()).days
            for times in readings
            if times.notna().all()
        }
        if not days:
            cell = (first, second)[readings[0].isna().argmax()]
            raise InputError(f"{cell.place}: {cell.text!r} is not a date. Write it as 2021-03-28.")
        if days == {0}:
            return None
        if len(days) != 1 or min(days) < 0:
            raise InputError(
                f"{second.place}: {second.text!r} must be a later day than {first.text!r}, beyond "
                "doubt. Write the dates as 2021-03-28, and give --change the earlier session first."
            )
        return min(days) / 365.25

    def _date(self, person: str, session: str) -> Cell | None:
        rows = [row for row in self._rows_at(person, session) if _session(row) == _loose(session)]
        cells = [row[key] for row in rows for key in row if re.fullmatch(_DATE, key)]
        filled = [cell for cell in cells if cell.text]
        return min(filled, default=None, key=lambda cell: cell.column != "acq_time")

    def _scan_date(self, person: str, session: str) -> Cell | None:
        name = f"{person}/ses-{session}/{person}_ses-{session}_scans.tsv"
        if not (path := _first_present(self._roots, name)):
            return None
        times = read_table(path).get("acq_time", {}).items()
        return next((Cell(text, path, n, "acq_time", person) for n, text in times if text), None)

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
        """The earliest: by their dates if all have one, then sessions.tsv's rows, then labels."""
        if len(sessions) == 1:
            return min(sessions)
        ordered = sorted(sessions, key=lambda s: (s.lower() not in _FIRST_VISITS, natural_order(s)))
        rows = [_session(row) for row in self._sessions_table(person)]
        if all(_loose(session) in rows for session in sessions):
            ordered.sort(key=lambda session: rows.index(_loose(session)))
        dates = [date for session in ordered if (date := self._date(person, session))]
        return ordered[_earliest(dates) if len(dates) == len(ordered) else 0]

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


def _keys(name: str) -> list[str]:
    """The column's own key, and then those of its synonyms."""
    return [column_key(name), *SYNONYMS.get(column_key(name), ())]


def _first_present(roots: list[Path], name: str) -> Path | None:
    """A link counts even without its content, so that reading it says what to fetch."""
    return next((root / name for root in roots if os.path.lexists(root / name)), None)


def _read_people(path: Path, options: StudyOptions) -> pd.DataFrame:
    """A dash is a missing value, unless its column also has a plus. Nor is NA or the like
    missing where a contrast names it as a group."""
    named = {name.strip() for text in options.contrasts for name in re.split("[:,]", text)}
    if (table := read_table(path, ["participant_id"], keep=["-", *named])).empty:
        raise InputError(f"{path}: it has a header, but no participants.")
    is_missing = table.map(lambda text: text is not None and text.casefold() in MISSING)
    is_missing &= ~((table == "-") & (table == "+").any())
    for name in (name for name in table if column_key(name) in _keys(options.group_column)):
        is_missing[name] &= ~table[name].isin(named)
    return table.mask(is_missing, None)


def _is_remark(values: dict[str, str | None]) -> bool:
    """Whether this row is a total, a mean or a footnote below the people."""
    label, filled = values["participant_id"], [text for text in values.values() if text]
    if label is None:
        return not filled or bool(re.fullmatch(_SUMMARY, filled[0].rstrip(":")))
    is_sentence = len(filled) == 1 and bool(re.search(r"[^\w.+-]", label))
    return is_sentence or bool(re.fullmatch(_SUMMARY, label.rstrip(":")))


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
    bare = re.sub(r"^((sub|ses)[-_])+|(?<=\d)[.,]0+$", "", label.casefold())
    return re.sub(r"^0*(?=.)", "", column_key(bare))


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
