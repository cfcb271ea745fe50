"""When each slice of a BOLD run was acquired, and the correction for it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid

_LOBES = 4  # volumes on each side: more would spread a spike further, for little accuracy


def slice_times(path: str | Path, metadata: Mapping[str, Any], grid: Grid) -> Array | None:
    """Each slice's time in seconds, shaped to broadcast over `grid`; None if there is no need.

    The sidecar lists slices in the file's own order, which may run against the grid's.
    """
    if not metadata.get("SliceTiming") or metadata.get("SliceTimingCorrected"):
        return None
    stored_shape = grid.stored_shape
    direction = str(metadata.get("SliceEncodingDirection", "k"))
    try:
        axis, times = "ijk".index(direction[:1]), np.array(metadata["SliceTiming"], float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{path}: in its sidecar, SliceTiming must be numbers, and SliceEncodingDirection "
            "i, j or k, with or without a minus sign."
        ) from error
    if "SliceEncodingDirection" not in metadata and stored_shape.count(len(times)) == 1:
        axis = stored_shape.index(len(times))  # a file that was reoriented after conversion
    if len(times) != stored_shape[axis] or not np.ptp(times) <= metadata["RepetitionTime"]:
        raise InputError(
            f"{path}: SliceTiming has {len(times)} values from {times.min():g} to {times.max():g}, "
            f"for {stored_shape[axis]} slices and a TR of {metadata['RepetitionTime']:g} s. Give "
            "one time in seconds for each slice in its sidecar, or remove the field."
        )
    ordered = times[::-1] if direction.endswith("-") else times
    return grid.to_ras(ordered.reshape([-1 if other == axis else 1 for other in range(3)]))


def start_time(path: str | Path, metadata: Mapping[str, Any], grid: Grid) -> float | None:
    """The time in seconds for which the first volume stands once its slices are timed.

    It is None where the sidecar says nothing of it.
    """
    stated = np.ravel(np.array(metadata.get("StartTime", metadata.get("VolumeTiming", [])), object))
    start_s = stated[0] if len(stated) else None
    if not isinstance(start_s, int | float | None):
        raise InputError(f"{path}: in its sidecar, StartTime and VolumeTiming must be numbers.")
    times_s = slice_times(path, metadata, grid)
    return start_s if times_s is None else (start_s or 0) + middle_time(times_s)


def middle_time(times_s: Array) -> float:
    return float(times_s.min() + times_s.max()) / 2


def at_middle_time(frames: Sequence[Array], index: int, times_s: Array, tr_s: float) -> Array:
    """Volume `index` as if all its slices had been acquired midway, by a Lanczos window."""
    lags = np.arange(-_LOBES, _LOBES + 1)
    distances = np.subtract.outer(lags, (middle_time(times_s) - times_s) / tr_s)
    weights = np.sinc(distances) * np.sinc(distances / _LOBES) * (np.abs(distances) < _LOBES)
    weights = (weights / weights.sum(axis=0)).astype(np.float32)
    result = np.zeros_like(frames[index])
    for weight, neighbour in zip(weights, np.clip(index + lags, 0, len(frames) - 1), strict=True):
        result += weight * frames[neighbour]
    return result
