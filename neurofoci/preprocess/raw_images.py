"""Raw scans as arrays that the registration can take."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_frames, read_header, read_volume

LEAST_SIDE_MM, MOST_SIDE_MM, LEAST_SLICES = 20, 1200, 6


def read_head(path: str | Path) -> Volume:
    """A 3D image of a head, with NaN taken for background."""
    _check_extent(path)
    volume = read_volume(path)
    (data,) = _unless_blank(path, [nan_as_zero(volume.data)])
    return Volume(data, volume.grid)


def read_volumes(path: str | Path, wanted: Collection[int] | None = None) -> list[Array]:
    """All volumes, or the `wanted` ones, with NaN taken for background."""
    _check_extent(path)
    frames = enumerate(read_frames(path))
    return _unless_blank(path, [nan_as_zero(f) for i, f in frames if wanted is None or i in wanted])


def nan_as_zero(data: Array) -> Array:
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
