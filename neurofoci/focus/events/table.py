"""A table like BIDS's events.tsv, and the events of one type in it."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.grid import Array
from neurofoci.tables import column_key, numbers, read_table

UNTYPED = "event"  # the type of every row in a table without trial_type


@dataclass(frozen=True, eq=False)
class Events:
    """The events of one type in one run, in seconds.

    Attributes
    ----------
    offset_s : what was taken off the table's onsets, to count them from the first trigger.
    n_unexplained : how many lay after the scan, in a table without triggers to vouch for its clock.
    """

    onsets_s: Array
    durations_s: Array
    offset_s: float = 0.0
    n_unexplained: int = 0


def read_events(source: str | Path | pd.DataFrame, needs_types: bool = True) -> pd.DataFrame:
    """The table as text, with `onset` and `trial_type` so named, and its name in `attrs`."""
    required = ["onset", "trial_type"] if needs_types else ["onset"]
    if not isinstance(source, pd.DataFrame):
        table = read_table(source, required)
    elif set(required) <= set(source):
        table = source.map(str, na_action="ignore").astype(object).reset_index(drop=True)
        source = "The events table"
    else:
        raise InputError(f"The events table needs the columns {' and '.join(required)}.")
    usual = {column_key(name): name for name in ("duration", "trial_type")}
    table = table.rename(columns=lambda name: usual.get(column_key(str(name)), name))
    if "trial_type" not in table:
        table["trial_type"] = UNTYPED
    table.attrs["name"] = str(source)
    return table


def types_in(table: pd.DataFrame) -> list[str]:
    """One spelling of each type."""
    return list({type_key(kind): kind for kind in table["trial_type"].dropna()}.values())


def require_types(tables: Sequence[pd.DataFrame], types: Sequence[str]) -> None:
    """Refuse a type that no table has, which is most likely misspelled."""
    present = sorted({kind for table in tables for kind in types_in(table)})
    if absent := [kind for kind in types if type_key(kind) not in map(type_key, present)]:
        raise UsageError(
            f"No events table has the trial_type {absent[0]}. They have: "
            f"{', '.join(present[:30]) or 'no type at all'}."
        )


def rows_of(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """The `onset` and `duration` of one type's rows as numbers, by line. No duration means 0.

    A row that repeats an onset is the same event, exported twice.
    """
    name = table.attrs["name"]
    rows = table[table["trial_type"].fillna("").map(type_key) == type_key(kind)]
    onsets_s = numbers(rows["onset"], name)
    durations_s = numbers(rows["duration"], name).fillna(0) if "duration" in rows else 0.0
    times = pd.DataFrame({"onset": onsets_s, "duration": durations_s})
    return times[np.isnan(onsets_s) | ~onsets_s.round(3).duplicated()]


def type_key(trial_type: str) -> str:
    """Letter case, spacing and a closing full stop do not make another type."""
    return " ".join(unicodedata.normalize("NFKC", trial_type).casefold().rstrip(".,; ").split())
