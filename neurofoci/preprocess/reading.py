"""Raw scans as arrays that the registration can take."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.confounds import count_unsteady
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_frames, read_header, read_volume
from neurofoci.preprocess.bold import Run
from neurofoci.preprocess.echoes import echo_weights
from neurofoci.preprocess.timing import slice_times

LEAST_SIDE_MM, MOST_SIDE_MM, LEAST_SLICES = 20, 1200, 6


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
    if n_dummy is None:
        n_dummy = count_unsteady(np.array([[frame.mean(dtype=float)] for frame in frames]))
    return Run(frames, header.grid, metadata["RepetitionTime"], n_dummy, times_s)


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
    return np.where(np.isfinite(data), data, 0)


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
