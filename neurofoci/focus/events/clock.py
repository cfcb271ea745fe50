"""The scanner's triggers, by which times on another clock are counted from the first volume."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.focus.events.table import rows_of, type_key, types_in
from neurofoci.imaging.grid import Array

# BrainVision's R128 and V 1, and what people type.
TRIGGER_NAME = re.compile(
    r"\br\s*128$|\b[vt]\s*1$|trig|scanner|volume|slice|gradient|\b(ttl|tr|mri?|fmri)\b",
    re.IGNORECASE,
)
_START_NAME = re.compile(r"(scan|mri|run).*(start|onset)|start.*(scan|mri|run)|first.vol", re.I)
_HEARTBEAT_NAME = re.compile("sync", re.IGNORECASE)  # an amplifier's status, often every 2 s
_LEAST_TRIGGERS = 10
_BREAK_TRS = 2.5  # one trigger may be missed; a longer gap parts two scans


def trains_of(onsets_s: Array, tr_s: float) -> list[Array]:
    """Sorted triggers, split into scans."""
    return np.split(onsets_s, np.flatnonzero(np.diff(onsets_s) > _BREAK_TRS * tr_s) + 1)


def first_volume_s(
    table: pd.DataFrame, n_volumes: int, tr_s: float, discharges: Collection[str] = ()
) -> float | None:
    """When the scan starts on the table's clock, by its triggers; None if it has none."""
    others = [kind for kind in types_in(table) if type_key(kind) not in map(type_key, discharges)]
    onsets_s = {kind: _readable_onsets(table, kind) for kind in others}
    for kind in others:
        if _are_triggers(kind, onsets_s[kind], n_volumes, tr_s):
            return _start_of_scan(
                onsets_s[kind], n_volumes, tr_s, f"{table.attrs['name']}: its triggers {kind}"
            )
    for kind in others:
        is_start = _START_NAME.search(kind) or "scanner" in kind.casefold()
        if is_start and discharges and not len(onsets_s[kind]):
            raise InputError(
                f"{table.attrs['name']}: its row {kind} has no readable onset, so the clock of the "
                "others is unknown. Give it in seconds, or remove the row."
            )
        if is_start and len(onsets_s[kind]) == 1:
            return float(onsets_s[kind][0])
    return None


def _readable_onsets(table: pd.DataFrame, kind: str) -> Array:
    """A fault in rows that nobody asked for stops nothing."""
    try:
        return np.sort(rows_of(table, kind)["onset"].dropna().to_numpy())
    except InputError:
        return np.empty(0)


def _are_triggers(kind: str, onsets_s: Array, n_volumes: int, tr_s: float) -> bool:
    """Under a usual name they may mark slices. Under any other, each volume must have one."""
    if len(onsets_s) < _LEAST_TRIGGERS or _HEARTBEAT_NAME.search(kind):
        return False
    intervals_s = np.diff(onsets_s)
    if TRIGGER_NAME.search(kind):
        return bool(np.median(intervals_s) < 1.05 * tr_s)
    is_regular = np.mean(np.abs(intervals_s - tr_s) < 0.02 * tr_s) > 0.9
    return bool(is_regular) and len(onsets_s) >= n_volumes - 1


def _start_of_scan(onsets_s: Array, n_volumes: int, tr_s: float, subject: str) -> float:
    """A table with a trigger at 0 is on the scanner's clock already, whatever came before."""
    if np.abs(onsets_s).min() < 0.05 * tr_s:
        return 0.0
    trains = trains_of(onsets_s, tr_s)
    lengths = [int((train[-1] - train[0]) / tr_s + 0.02) + 1 for train in trains]
    if lengths.count(n_volumes) == 1:
        return float(trains[lengths.index(n_volumes)][0])
    raise InputError(
        f"{subject} start at {onsets_s[0]:g} s and span {' and '.join(map(str, lengths[:6]))} "
        f"volumes, but the run has {n_volumes}. So it is unclear which is the first volume's. Give "
        "the onsets in seconds from that one, as `neurofoci-tools spikes` does."
    )
