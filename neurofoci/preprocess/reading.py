"""Raw scans as arrays that the registration can take."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.confounds import count_unsteady
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_frames, read_header, read_volume
from neurofoci.preprocess.echoes import echo_weights
from neurofoci.preprocess.frames import FrameWeights
from neurofoci.preprocess.run import Run, find_blank
from neurofoci.preprocess.timing import slice_times

LEAST_SIDE_MM, MOST_SIDE_MM, LEAST_SLICES = 20, 1200, 6
_ARRIVAL_S = 60  # by then a tracer has reached the head


def read_head(path: str | Path) -> Volume:
    """A 3D image of a head, with NaN taken for background."""
    _check_extent(path)
    volume = read_volume(path)
    (data,) = _unless_blank(path, [_finite(volume.data)])
    return Volume(data, volume.grid)


def read_volumes(path: str | Path, wanted: Collection[int] | None = None) -> list[Array]:
    """All volumes, or the `wanted` ones, with NaN taken for background."""
    _check_extent(path)
    frames = enumerate(read_frames(path))
    return _unless_blank(path, [_finite(f) for i, f in frames if wanted is None or i in wanted])


def read_pet_frames(path: str | Path, chosen: FrameWeights) -> list[Array]:
    """The frames that are used. Only one that ends around the injection may be empty."""
    frames = read_volumes(path, chosen.used.tolist())
    starts_late = not chosen.window_s or chosen.window_s[0] > _ARRIVAL_S
    has_signal = np.array([frame.any() for frame in frames])
    lost = ~has_signal & (starts_late | np.logical_or.accumulate(has_signal))
    if lost.any():
        raise InputError(
            f"{path}: frame {chosen.used[lost.argmax()] + 1} is empty, and would darken the mean. "
            "Convert it again, or choose a --pet-window without that frame."
        )
    return frames


def read_run(
    paths: Sequence[str | Path],
    metadata: Mapping[str, Any],
    echo_times: Sequence[float] = (),
    n_dummy: int | None = None,
) -> Run:
    """A BOLD run from its file or its echoes. `n_dummy` overrides the count of unsteady volumes."""
    header = read_header(paths[0])
    times_s = slice_times(paths[0], metadata, header.grid)
    if n_dummy and n_dummy >= header.n_volumes:
        raise InputError(
            f"{paths[0]}: it has only {header.n_volumes} volumes. Lower --dummy-scans."
        )
    frames = _read_echoes(paths, echo_times) if len(paths) > 1 else read_volumes(paths[0])
    blank = find_blank(frames)
    if n_dummy is None:
        levels = np.array([[frame.mean(dtype=float)] for frame in frames])
        levels[blank] = np.median(np.delete(levels, blank))
        n_dummy = count_unsteady(levels)
    if set(range(n_dummy, len(frames))) <= set(blank):
        raise InputError(
            f"{paths[0]}: no volume after the first {n_dummy} shows a head. Convert it again from "
            "the scanner's files."
        )
    return Run(frames, header.grid, metadata["RepetitionTime"], n_dummy, times_s, blank)


def _read_echoes(paths: Sequence[str | Path], echo_times: Sequence[float]) -> list[Array]:
    """The combined series of a multi-echo run. Only it is ever held whole."""
    first, *others = (read_header(path) for path in paths)
    for path, header in zip(paths[1:], others, strict=True):
        if header.n_volumes != first.n_volumes or not header.grid.matches(first.grid):
            raise InputError(
                f"{path}: its grid or number of volumes differs from that of {paths[0]}. Give the "
                "echoes of one run as they were acquired."
            )
    means = [np.mean(read_volumes(path, range(0, first.n_volumes, 10)), axis=0) for path in paths]
    weights = echo_weights(means, echo_times, first.grid)
    volumes = zip(*map(read_frames, paths), strict=True)
    return [(weights * _finite(np.array(echoes))).sum(axis=0) for echoes in volumes]


def _finite(data: Array) -> Array:
    finite = np.isfinite(data)
    return data if finite.all() else np.where(finite, data, 0)


def _unless_blank(path: str | Path, frames: list[Array]) -> list[Array]:
    if not any(np.ptp(frame) and frame.max() > 0 for frame in frames):
        raise InputError(f"{path}: the image is blank. Convert it again from the scanner's files.")
    return frames


def _check_extent(path: str | Path) -> None:
    grid = read_header(path).grid
    sides = grid.voxel_sizes_mm * grid.shape
    if min(grid.shape) < LEAST_SLICES or sides.min() < LEAST_SIDE_MM or sides.max() > MOST_SIDE_MM:
        raise InputError(
            f"{path}: its {grid.shape} voxels span {' × '.join(f'{side:g}' for side in sides)} mm. "
            f"Registration needs at least {LEAST_SLICES} slices, and sides of {LEAST_SIDE_MM} to "
            f"{MOST_SIDE_MM} mm. Check the header's voxel sizes and units, or crop it to the head."
        )
