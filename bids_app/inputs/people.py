"""participants.tsv, with participants.json and any sessions.tsv: who is who."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.inputs.dataset import raw_roots
from bids_app.inputs.dates import Reading, iso_date, readings
from bids_app.inputs.names import natural_order
from bids_app.options.general import StudyOptions
from bids_app.options.settings import Settings
from neurofoci.cohort.people.table import Cell, keys_of, level_key
from neurofoci.errors import InputError, MissingColumnError, MissingInputError, UsageError
from neurofoci.tables import MISSING, column_key, read_json, read_table

_TABLE = "participants.tsv"
# Other usual names of the column participant_id, the surest first.
_ID_COLUMNS = (
    "subject_id",
    "subject",
    "participant",
    "sub",
    "subj",
    "subj_id",
    "ptid",
    "eid",
    "id",
)
_DAYS_PER_YEAR = 365.25
_DOUBT = 0.01  # of an interval, by which two readings of its dates may differ
_DATE = r"(acq|acquisition|scan|mri|pet|exam|examination|visit|session)?date(time)?|acqtime"
_SUMMARY = r"(?i)(grand |sub)?totals?|sum|mean|average|median|sd|stdev|min|max|count|n( ?=.*)?"
_FIRST_VISITS = ("screening", "sc", "baseline", "bl", "initial", "first", "pre", "preop", "test")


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
        rows = self._all_rows(person)
        texts = {_session(row): str(row["sessionid"].text) for row in rows if _session(row)}
        return [re.sub("(?i)^ses[-_]", "", text) for text in texts.values()]

    def cell(self, person: str, session: str | None, name: str) -> Cell | None:
        """The value at that session where one is given, or None if there is no such column."""
        keys, rows = keys_of(name), self._rows_at(person, session)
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
                Path(cell.path).with_suffix(".json")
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
        first, second = (self.date_cell(person, session) for session in sessions)
        if not (first and second):
            return None
        days = {(end.date() - start.date()).days for start, end in self._read([first, second])}
        if days == {0}:
            return None
        if max(days) - min(days) > _DOUBT * max(days) or min(days) < 0:
            raise InputError(
                f"{second.place}: {second.text!r} must be a later day than {first.text!r}, beyond "
                "doubt. Write the dates as 2021-03-28, and give --change the earlier session first."
            )
        return min(days) / _DAYS_PER_YEAR

    def time_years(self, person: str, session: str) -> float | None:
        """A session's date in years, to within one, if it has a date."""
        cell = self.date_cell(person, session)
        with suppress(InputError):
            return self._read([cell])[0][0].toordinal() / _DAYS_PER_YEAR if cell else None
        return None

    def date_cell(self, person: str, session: str) -> Cell | None:
        return self._date(person, session) or self._scan_date(person, session)

    def _read(self, cells: Sequence[Cell]) -> list[list[datetime]]:
        """These dates, in each way that the study's dates can be read."""
        texts = [str(cell.text) for cell in cells]
        found = []
        for reading in [{}] if all(map(iso_date, texts)) else self._date_readings:
            dates = [iso_date(text) or reading.get(text) for text in texts]
            if None in dates:
                cell = cells[dates.index(None)]
                raise InputError(
                    f"{cell.place}: {cell.text!r} is not a date. Write it as 2021-03-28."
                )
            found.append([date for date in dates if date])
        return found

    @cached_property
    def _date_readings(self) -> list[Reading]:
        rows = [row for person in self._rows for row in self._all_rows(person)]
        texts = (row[key].text for row in rows for key in row if re.fullmatch(_DATE, key))
        return readings(text for text in texts if text and not iso_date(text))

    def _all_rows(self, person: str) -> list[Row]:
        return [*self._sessions_table(person), *self._rows.get(person, [])]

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
        return ordered[self._earliest(dates) if len(dates) == len(ordered) else 0]

    def _earliest(self, cells: list[Cell]) -> int:
        """Every way of reading the dates must agree on it."""
        firsts = {dates.index(min(dates)) for dates in self._read(cells)}
        if len(firsts) > 1:
            raise InputError(
                f"{cells[0].place}: {cells[0].text!r} does not say for sure which session came "
                "first. Write the dates as 2021-03-28T14:05:00, or choose with --session-label."
            )
        return firsts.pop()

    def _sessions_table(self, person: str) -> list[Row]:
        if person not in self._visits:
            self._visits[person] = []
            if path := _first_present(self._roots, f"{person}/{person}_sessions.tsv"):
                table = read_table(path, ["session_id"]).dropna(subset="session_id")
                lines = table.to_dict("index").items()
                self._visits[person] = [_row(cells, path, line, person) for line, cells in lines]
        return self._visits[person]


def _first_present(roots: list[Path], name: str) -> Path | None:
    """A link counts even without its content, so that reading it says what to fetch."""
    return next((root / name for root in roots if os.path.lexists(root / name)), None)


def _read_people(path: Path, options: StudyOptions) -> pd.DataFrame:
    """A dash is a missing value, unless its column also has a plus. Nor is NA or the like
    missing where a contrast names it as a group."""
    named = {name.strip() for text in options.contrasts for name in re.split("[:,]", text)}
    if (table := _read_with_ids(path, ["-", *named])).empty:
        raise InputError(f"{path}: it has a header, but no participants.")
    is_missing = table.map(lambda text: text is not None and text.casefold() in MISSING)
    is_missing &= ~((table == "-") & (table == "+").any())
    for name in (name for name in table if column_key(name) in keys_of(options.group_column)):
        is_missing[name] &= ~table[name].isin(named)
    return table.mask(is_missing, None)


def _read_with_ids(path: Path, keep: list[str]) -> pd.DataFrame:
    try:
        return read_table(path, ["participant_id"], keep)
    except MissingColumnError:
        for name in _ID_COLUMNS:
            with suppress(MissingColumnError):
                return read_table(path, [name], keep).rename(columns={name: "participant_id"})
        raise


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
