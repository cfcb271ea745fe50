"""One person's template-space image: read, and put on the cohort's grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from nibabel.affines import apply_affine

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source, read_frames, read_header, read_volume
from neurofoci.imaging.resampling import resample


@dataclass(frozen=True, eq=False)
class Image:
    """`data` is finite. It is zero where the value is `unknown`, and `outside` a brain mask.

    Each of these two is None where there is no such voxel. `data` keeps the file's order in
    memory, since turning a whole volume takes as long as reading it.
    """

    data: Array
    grid: Grid
    unknown: Array | None = None
    outside: Array | None = None

    @classmethod
    def of(cls, volume: Volume, mask: Array | None = None) -> Self:
        """NaN is a missing value, except in an image that uses it for the background."""
        data, unknown = np.asarray(volume.data, np.float32), None
        if not np.isfinite(data.sum()):
            is_finite = np.isfinite(data)
            is_background = np.count_nonzero(~is_finite) > np.count_nonzero(data == 0)
            is_background &= _faces(is_finite).mean() < 0.5
            data, unknown = np.where(is_finite, data, 0), None if is_background else ~is_finite
        if mask is None:
            return cls(data, volume.grid, unknown)
        return cls(data * mask, volume.grid, unknown, ~mask)

    def on(self, grid: Grid, zero_is_missing: bool) -> "Image":
        """This image on `grid`. A voxel that would mix in a missing one is unknown."""
        if self.grid.matches(grid):
            return self
        order = 0 if same_lattice(self.grid, grid) else 1
        is_known = self.data != 0 if zero_is_missing else np.ones(self.grid.shape, bool)
        if self.unknown is not None:
            is_known &= ~self.unknown
        known = resample(Volume(is_known.astype(np.float32), self.grid), grid, order) > 0.999
        data = resample(Volume(self.data, self.grid), grid, order)
        if self.outside is None:
            return Image(data * known, grid, ~known)
        return Image(data * known, grid, ~known, resample(Volume(self.outside, self.grid), grid, 0))


class ImageSource(Protocol):
    """An image whose grid is known before its voxels are read."""

    @property
    def grid(self) -> Grid: ...

    def read(self) -> Image: ...


@dataclass(frozen=True, eq=False)
class ImageFile:
    """A 3D image, or with `frame_weights` the weighted sum of a series' frames."""

    path: Source
    mask: Source | None = None
    frame_weights: Sequence[float] = ()

    @property
    def grid(self) -> Grid:
        return read_header(self.path).grid

    def read(self) -> Image:
        if self.frame_weights:
            frames = zip(read_frames(self.path), self.frame_weights, strict=True)
            mean = sum(frame * np.float32(weight) for frame, weight in frames if weight)
            volume = Volume(np.asarray(mean), self.grid)
        else:
            volume = read_volume(self.path)
        return Image.of(volume, read_mask_on(self.mask, volume.grid) if self.mask else None)


class Voxels:
    """Takes the voxels of a mask from volumes, in the order of `data[mask]`, but much sooner."""

    def __init__(self, indices: Array, shape: tuple[int, ...]) -> None:
        """`indices` are flat ones of any shape, in C order."""
        self.indices, self._shape = indices, shape
        self._positions: dict[tuple[int, ...], Array] = {}

    def of(self, data: Array) -> Array:
        flips = tuple(slice(None, None, -1 if step < 0 else 1) for step in data.strides)
        axes = np.argsort(-np.abs(data.strides), kind="stable")
        in_memory = data[flips].transpose(axes)
        layout = (*axes, *np.sign(data.strides))
        if layout not in self._positions:
            positions = np.empty(self._shape, np.intp)
            places = positions[flips].transpose(axes)
            places[:] = np.arange(data.size).reshape(places.shape)
            self._positions[layout] = positions.ravel()[self.indices]
        return in_memory.ravel().take(self._positions[layout])


def same_lattice(first: Grid, second: Grid) -> bool:
    """Whether two grids differ only in their extent, so that no interpolation is needed."""
    origin = apply_affine(np.linalg.inv(first.affine), second.affine[:3, 3])
    has_same_axes = np.allclose(first.affine[:3, :3], second.affine[:3, :3], atol=1e-4)
    return has_same_axes and np.allclose(origin, origin.round(), atol=1e-3)


def common_grid(grids: Sequence[Grid]) -> Grid:
    """The grid that most images have."""
    keys = [(grid.shape, grid.affine.round(3).tobytes()) for grid in grids]
    return grids[keys.index(max(dict.fromkeys(keys), key=keys.count))]


def _faces(volume: Array) -> Array:
    return np.concatenate([volume.take([0, -1], axis).ravel() for axis in range(3)])
