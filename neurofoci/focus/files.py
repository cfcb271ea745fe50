"""A run's analysis as files, from which it can be decided and drawn again."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurofoci import migrations
from neurofoci.confounds import MOTION_COLUMNS
from neurofoci.focus.maps import Components
from neurofoci.focus.preparation import read_series, stored_positions
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.verdicts.records import PersonVerdict, RunVerdict, SpikeVerdict
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import read_frames, read_header, read_volume, write_frames
from neurofoci.motion import framewise_displacement
from neurofoci.records import from_json
from neurofoci.tables import read_json, read_own_table, write_table


@dataclass(frozen=True)
class SavedRun:
    """The files of one run that a person's verdict is made from."""

    name: str
    metrics_file: str
    mixing_file: str
    components_file: str
    decomposition_file: str
    summary_file: str
    peaks_file: str | None = None

    def decided(self) -> DecidedRun:
        table = read_component_table(self.metrics_file)
        mixing = read_mixing(self.mixing_file)
        record = read_decomposition(self.decomposition_file)
        threshold = read_json(self.summary_file)["threshold"]
        signals = read_own_table(self.peaks_file) if self.peaks_file else None
        return DecidedRun(self.name, table, mixing, record, threshold, signals)

    def z_map(self, number: int) -> Volume:
        (z,) = islice(read_frames(self.components_file), number - 1, number)
        return Volume(z, read_header(self.components_file).grid)


def read_decomposition(path: str | Path) -> dict[str, Any]:
    """The record of how a run was prepared and decomposed."""
    return migrations.decomposition(read_json(path))


def read_component_table(path: str | Path) -> pd.DataFrame:
    return migrations.component_table(read_own_table(path))


def read_run_verdict(path: str | Path) -> RunVerdict:
    return from_json(RunVerdict, migrations.run_verdict(read_json(path)), path)


def read_person_verdict(path: str | Path) -> PersonVerdict:
    return from_json(PersonVerdict, migrations.person_verdict(read_json(path)), path)


def read_spike_verdicts(path: str | Path) -> dict[str, SpikeVerdict]:
    content = migrations.spike_verdicts(read_json(path)["spikes"])
    return from_json(dict[str, SpikeVerdict], content, path)


def mixing_table(mixing: Array) -> pd.DataFrame:
    names = [f"component_{number}" for number in range(1, mixing.shape[1] + 1)]
    return pd.DataFrame(mixing, columns=names)


def write_mixing(path: str | Path, mixing: Array) -> None:
    write_table(path, mixing_table(mixing))


def read_mixing(path: str | Path) -> Array:
    return read_own_table(path).to_numpy(float)


def write_rows(
    path: str | Path, rows: Array, mask: Array, grid: Grid, tr_s: float = 1.0, scaled: bool = False
) -> None:
    """A 4D image with a volume for each row of in-mask values; if `scaled`, in 16 bits."""
    positions, stored = stored_positions(mask, grid), np.zeros(mask.size, np.float32)
    volume = grid.to_ras(stored.reshape(grid.stored_shape, order="F"))

    def filled_with(row: Array) -> Array:
        stored[positions] = row
        return volume

    peak = float(max(rows.max(), -rows.min())) if scaled else None
    write_frames(path, map(filled_with, rows), grid, len(rows), tr_s, peak)


def read_components(
    maps_path: str | Path, mixing_path: str | Path, mask_path: str | Path, tr_s: float
) -> Components:
    """Read the files desc-ica_components, desc-ica_mixing and desc-ica_mask."""
    volume = read_volume(mask_path)
    mask = volume.data > 0
    return Components(
        read_series(maps_path, mask), read_mixing(mixing_path), mask, volume.grid, tr_s
    )


def write_timeseries(
    path: str | Path, timeline: Timeline, change: Array, motion: Array | None
) -> None:
    """A row per analysed volume; the motion columns are there only if motion is known."""
    table = pd.DataFrame({"time_s": timeline.times_s, "volume_change": change})
    table["censored"] = timeline.censored.astype(int)
    if motion is not None:
        table["framewise_displacement"] = framewise_displacement(motion)
        table[list(MOTION_COLUMNS)] = motion
    write_table(path, table)


def read_motion(timeseries_path: str | Path) -> Array | None:
    table = read_own_table(timeseries_path)
    return np.asarray(table[list(MOTION_COLUMNS)], float) if MOTION_COLUMNS[0] in table else None
