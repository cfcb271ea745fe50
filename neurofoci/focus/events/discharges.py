"""The times of each type of discharge, checked against the scan's clock."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.focus.events.clock import first_volume_s
from neurofoci.focus.events.table import Events, rows_of
from neurofoci.imaging.grid import Array

_MOST_OUTSIDE = 0.5  # of the events: more than this lie on another clock, or in another unit
_BEFORE_S = 30.0  # the response to an event this long before the scan has died away
_SINGLE_SPIKE = re.compile(
    r"^(?!.*(wave|burst|run|poly|train)).*(spike|sharp|\bied)", re.IGNORECASE
)
_LONGEST_SPIKE_S = 20.0  # a spike lasts 20 to 200 ms


def discharges_in(
    table: pd.DataFrame | None, types: Sequence[str], n_volumes: int, tr_s: float
) -> dict[str, Events]:
    """The events of each of these types, in any letter case, counted from the first volume."""
    if table is None or not types:
        return dict.fromkeys(types, Events(np.empty(0), np.empty(0)))
    name, run_s = table.attrs["name"], n_volumes * tr_s
    start_s = first_volume_s(table, n_volumes, tr_s, types)
    found = {}
    for kind in types:
        rows = rows_of(table, kind)
        _check_cells(rows, kind, name, run_s)
        onsets_s = rows["onset"].to_numpy() - (start_s or 0)
        durations_s = rows["duration"].to_numpy()
        inside = (onsets_s < run_s) & (onsets_s + durations_s > -_BEFORE_S)
        n_unexplained = 0
        if start_s is None:
            _check_onsets(onsets_s, inside, kind, name, run_s)
            n_unexplained = int(np.sum(onsets_s >= run_s))
        _check_durations(onsets_s[inside], durations_s[inside], kind, name)
        found[kind] = Events(onsets_s[inside], durations_s[inside], start_s or 0.0, n_unexplained)
    return found


def _check_cells(rows: pd.DataFrame, kind: str, name: str, run_s: float) -> None:
    if (absent := rows["onset"].isna()).any():
        raise InputError(
            f"{name}, line {rows.index[absent][0]}: this {kind} has no onset. Give it in seconds "
            "from the first volume, or remove the row."
        )
    if (wrong := ~rows["duration"].between(0, run_s)).any():
        raise InputError(
            f"{name}, line {rows.index[wrong][0]}: a duration of "
            f"{rows['duration'][wrong].iloc[0]:g} does not fit a run of {run_s:g} s. Give seconds."
        )


def _check_onsets(onsets_s: Array, inside: Array, kind: str, name: str, run_s: float) -> None:
    if len(onsets_s) > 1 and np.mean(~inside) > _MOST_OUTSIDE:
        raise InputError(
            f"{name}: {np.sum(~inside)} of its {len(onsets_s)} onsets of {kind} lie outside the "
            f"run, which lasts {run_s:g} s. Give them in seconds from the first volume."
        )
    if len(onsets_s) > 1 and onsets_s.min() >= 0 and onsets_s.max() < 1.2 * run_s / 60:
        raise InputError(
            f"{name}: all {len(onsets_s)} onsets of {kind} lie within the first "
            f"{onsets_s.max():.1f} s of a run of {run_s:g} s. They seem to be minutes. "
            "Give seconds."
        )


def _check_durations(onsets_s: Array, durations_s: Array, kind: str, name: str) -> None:
    """A discharge cannot start while one of its own type is still going on."""
    if not len(onsets_s):
        return
    order, typical_s = np.argsort(onsets_s), np.median(durations_s)
    overlaps = np.diff(onsets_s[order]) < durations_s[order][:-1] - 1
    is_too_long = _SINGLE_SPIKE.search(kind) and typical_s >= _LONGEST_SPIKE_S
    if is_too_long or (overlaps.sum() > 1 and overlaps.mean() > 0.5 and typical_s >= 10):
        raise InputError(
            f"{name}: a typical {kind} lasts {typical_s:g} s, which is too long for its name or "
            "for the gaps between them. The durations seem to be milliseconds. Give seconds."
        )
