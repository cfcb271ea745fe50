"""The markers of an EEG recording, counted from the scanner's first trigger."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.focus.events.clock import TRIGGER_NAME, trains_of
from neurofoci.focus.events.table import type_key
from neurofoci.imaging.grid import Array

_FORMATS = (".vhdr", ".vmrk", ".edf", ".bdf")
_BOOKKEEPING = ("new segment", "syncstatus", "sync on", "sync off", "time 0")
_BEFORE_S = 30.0  # the response to an earlier event has died away before the scan
_LEAST_TRIGGERS = 10
_LEAST_TR_S = 0.3  # triggers that come faster mark slices


@dataclass(frozen=True, eq=False)
class AlignedMarkers:
    """`events` has BIDS's columns. `start_s` is the first volume's time in the recording."""

    events: pd.DataFrame
    trigger: str
    start_s: float
    n_triggers: int
    interval_s: float
    n_outside: int


def read_markers(path: Path) -> pd.DataFrame:
    """`onset` and `duration` in seconds, and `trial_type` without BrainVision's class of marker."""
    if path.suffix.casefold() not in _FORMATS:
        raise UsageError(
            f"{path}: give a BrainVision file (.vhdr or .vmrk) or an EDF+ file (.edf)."
        )
    try:
        import mne
    except ImportError as error:
        raise MissingInputError(
            "EEG files are read by MNE-Python. Install it with: pip install 'neurofoci[eeg]'"
        ) from error
    try:
        with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
            if path.suffix.casefold() == ".vmrk":
                annotations = mne.read_annotations(path)
            else:
                annotations = mne.io.read_raw(path).annotations
    except Exception as error:  # MNE's readers raise many kinds
        raise InputError(
            f"{path}: MNE-Python cannot read it ({error}). A BrainVision recording needs its three "
            "files side by side, under the names that its header gives."
        ) from error
    names = [str(name) for name in annotations.description]
    if path.suffix.casefold() in (".vhdr", ".vmrk"):
        names = [name.partition("/")[2] or name.rstrip("/") for name in names]
    names = [" ".join(name.split()) for name in names]
    markers = pd.DataFrame({"onset": annotations.onset, "duration": annotations.duration})
    markers["trial_type"] = pd.Series(names, dtype=object)
    return markers[~markers["trial_type"].map(type_key).isin(_BOOKKEEPING)]


def align_markers(
    markers: pd.DataFrame, path: Path, trigger: str | None, scan: int | None, n_skipped: int = 0
) -> AlignedMarkers:
    """The markers of one scan. `scan` counts those of the recording from 1; `path` is for messages.

    `n_skipped` triggers belong to volumes that the image file does not hold.
    """
    trigger = _trigger_name(markers, path, trigger)
    is_trigger = markers["trial_type"] == trigger
    train = _one_scan(np.unique(markers["onset"][is_trigger]), path, scan)
    if n_skipped >= len(train):
        raise UsageError(f"{path}: the scan has only {len(train)} triggers. Lower --skip.")
    train = train[n_skipped:]
    interval_s = float(np.median(np.diff(train))) if len(train) > 1 else np.inf
    events = markers[~is_trigger].assign(onset=lambda rows: rows["onset"] - train[0])
    ends_s = events["onset"] + events["duration"]
    inside = (ends_s > -_BEFORE_S) & (events["onset"] < train[-1] - train[0] + interval_s)
    events = events[inside].drop_duplicates().sort_values("onset").round(4)
    n_outside = int((~inside).sum())
    return AlignedMarkers(events, trigger, float(train[0]), len(train), interval_s, n_outside)


def _trigger_name(markers: pd.DataFrame, path: Path, given: str | None) -> str:
    counts = markers["trial_type"].value_counts()
    present = ", ".join(f"{name} ({count})" for name, count in counts[:20].items()) or "no marker"
    if given:
        wanted = {type_key(given), type_key(given.rpartition("/")[2])}
        fitting = [name for name in counts.index if type_key(name) in wanted]
    else:
        regular = [name for name in counts.index if _is_regular(markers, name)]
        fitting = [name for name in regular if TRIGGER_NAME.search(name)] or regular
    if len(fitting) != 1:
        cause = (
            f"it has no marker {given}" if given else "it is unclear which marker the scanner sent"
        )
        raise InputError(f"{path}: {cause}. Name its trigger with --trigger. It has: {present}.")
    return fitting[0]


def _is_regular(markers: pd.DataFrame, name: str) -> bool:
    intervals_s = np.diff(np.unique(markers["onset"][markers["trial_type"] == name]))
    if len(intervals_s) < _LEAST_TRIGGERS:
        return False
    typical_s = np.median(intervals_s)
    return bool(np.mean(np.abs(intervals_s - typical_s) < 0.02 * typical_s + 0.005) > 0.85)


def _one_scan(onsets_s: Array, path: Path, number: int | None) -> Array:
    """Stray triggers, as of a localiser, make no scan. A lone trigger marks a start and no end."""
    if len(onsets_s) < _LEAST_TRIGGERS:
        scans = [onsets_s[[index]] for index in range(len(onsets_s))]
    else:
        trains = trains_of(onsets_s, max(float(np.median(np.diff(onsets_s))), _LEAST_TR_S))
        scans = [train for train in trains if len(train) >= _LEAST_TRIGGERS] or trains
    if number is None and len(scans) == 1:
        return scans[0]
    if number is None or number not in range(1, len(scans) + 1):
        listed = "; ".join(
            f"{index}: {len(train)} triggers from {train[0]:.1f} s"
            for index, train in enumerate(scans[:12], 1)
        )
        raise UsageError(f"{path}: choose one of its scans with --scan. They are {listed}.")
    return scans[number - 1]
