"""The times of each type of discharge, from a table like BIDS's events.tsv."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.grid import Array
from neurofoci.tables import column_key, numbers, read_table

_MOST_OUTSIDE = 0.5  # of the events: more than this lie on another clock, or in another unit


@dataclass(frozen=True, eq=False)
class Discharges:
    """The events of one type in one run, in seconds."""

    onsets_s: Array
    durations_s: Array


def read_events(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """The table as text, with `onset` and `trial_type` so named, and its name in `attrs`."""
    required = ["onset", "trial_type"]
    if not isinstance(source, pd.DataFrame):
        table = read_table(source, required)
    elif set(required) <= set(source):
        table = source.map(str, na_action="ignore").astype(object).reset_index(drop=True)
        source = "The events table"
    else:
        raise InputError("The events table needs the columns onset and trial_type.")
    table = table.rename(columns=lambda n: "duration" if column_key(str(n)) == "duration" else n)
    table.attrs["name"] = str(source)
    return table


def require_types(tables: Sequence[pd.DataFrame], types: Sequence[str]) -> None:
    """Refuse a type that no table has, which is most likely misspelled."""
    present = sorted({kind for table in tables for kind in table["trial_type"].dropna()})
    if absent := [kind for kind in types if _key(kind) not in map(_key, present)]:
        raise UsageError(
            f"No events table has the trial_type {absent[0]}. They have: "
            f"{', '.join(present[:30]) or 'no type at all'}."
        )


def discharges_in(
    table: pd.DataFrame | None, types: Sequence[str], run_s: float
) -> dict[str, Discharges]:
    """The events of each of these types, in any letter case, in a run that lasts `run_s`.

    A missing duration is 0. Rows of other types are not read.
    """
    if table is None:
        return dict.fromkeys(types, Discharges(np.empty(0), np.empty(0)))
    name, found = table.attrs["name"], {}
    for kind in types:
        rows = table[table["trial_type"].fillna("").map(_key) == _key(kind)]
        onsets_s = numbers(rows["onset"], name)
        if onsets_s.isna().any():
            raise InputError(
                f"{name}, line {onsets_s.index[onsets_s.isna()][0]}: this {kind} has no onset. "
                "Give it in seconds from the first volume, or remove the row."
            )
        durations_s = (
            numbers(rows["duration"], name).fillna(0) if "duration" in rows else 0 * onsets_s
        )
        if (wrong := ~durations_s.between(0, run_s)).any():
            raise InputError(
                f"{name}, line {durations_s.index[wrong][0]}: a duration of "
                f"{durations_s[wrong].iloc[0]:g} does not fit a run of {run_s:g} s. Give seconds."
            )
        inside = (onsets_s < run_s) & (onsets_s + durations_s > -30)
        if len(rows) > 1 and np.mean(~inside) > _MOST_OUTSIDE:
            raise InputError(
                f"{name}: {np.sum(~inside)} of its {len(rows)} onsets of {kind} lie outside the "
                f"run, which lasts {run_s:g} s. Give them in seconds from the first volume."
            )
        found[kind] = Discharges(onsets_s[inside].to_numpy(), durations_s[inside].to_numpy())
    return found


def _key(trial_type: str) -> str:
    """Letter case, spacing and a closing full stop do not make another type."""
    return " ".join(unicodedata.normalize("NFKC", trial_type).casefold().rstrip(".,; ").split())
