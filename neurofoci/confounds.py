"""Head motion from a confounds table like fMRIPrep's, and the volumes before the steady state."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.tables import column_key, numbers, read_table

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")


@dataclass(frozen=True, eq=False)
class Confounds:
    """`motion` has a row per volume of the file, in `MOTION_COLUMNS` order (mm, radians).

    It is None where the table has no such columns. `n_dummy` counts the leading volumes flagged
    as non-steady, and is None where the table has no flags.
    """

    motion: Array | None
    n_dummy: int | None


def read_confounds(
    source: str | Path | pd.DataFrame, bold_path: object, n_volumes: int
) -> Confounds:
    """Read the confounds of a run of `n_volumes`; `bold_path` is for messages."""
    if isinstance(source, pd.DataFrame):
        table, path = source.map(str, na_action="ignore").astype(object), "The confounds table"
    else:
        table, path = read_table(source), str(source)
    table = table.rename(columns=lambda name: column_key(str(name)))
    if len(table) != n_volumes:
        raise InputError(
            f"{path} has {len(table)} rows, but {bold_path} has {n_volumes} volumes. Give the "
            "table of this run, with the same volumes removed from both."
        )
    motion = None
    if any(column_key(name) in table for name in MOTION_COLUMNS[:3]):
        motion = np.column_stack([_complete(table, name, path) for name in MOTION_COLUMNS])
    flags = [_complete(table, name, path) for name in table if name.startswith("nonsteadystate")]
    if not flags:
        return Confounds(motion, None)
    steady = ~np.any(flags, axis=0)
    return Confounds(motion, int(steady.argmax()) if steady.any() else n_volumes)


def _complete(table: pd.DataFrame, name: str, path: str | Path) -> Array:
    if column_key(name) not in table:
        raise InputError(f"{path}: it has some motion columns, but not {name}. Give all six.")
    values = numbers(table[column_key(name)].rename(name), path).to_numpy()
    if len(gaps := np.flatnonzero(np.isnan(values))):
        raise InputError(
            f"{path}: column {name} has no value in row {gaps[0] + 1} (line "
            f"{table.index[gaps[0]]}). Restore it, or run the preprocessing again."
        )
    return values


def count_unsteady(series: Array) -> int:
    """How many volumes at the start are brighter than the magnetisation's steady state."""
    level = series.mean(axis=1, dtype=float)
    excess = level - np.median(level[:50])
    limit = max(8 * np.median(np.abs(excess[:50])), 0.02 * abs(np.median(level)))
    return int(np.argmin(excess > limit))
