"""One person's template-space image: read, and put on the cohort's grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from nibabel.affines import apply_affine

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source, read_frames, read_header, read_volume
from neurofoci.imaging.resampling import resample
from neurofoci.regions.covariates import count_by_group, follows


@dataclass(frozen=True, eq=False)
class Image:
    """`data` is finite, and zero wherever the value is not `known`.

    `masked` tells whether `known` follows a brain mask.
    """

    data: Array
    known: Array
    grid: Grid
    masked: bool = False

    @classmethod
    def read(
        cls, path: Source, mask: Source | None = None, frame_weights: Sequence[float] = ()
    ) -> Self:
        """Read a 3D image, or the weighted sum of a series' frames."""
        if frame_weights:
            frames = zip(read_frames(path), frame_weights, strict=True)
            mean = sum(frame * np.float32(weight) for frame, weight in frames if weight)
            volume = Volume(np.asarray(mean), read_header(path).grid)
        else:
            volume = read_volume(path)
        return cls.of(volume, read_mask_on(mask, volume.grid) if mask else None)

    @classmethod
    def of(cls, volume: Volume, mask: Array | None = None) -> Self:
        """NaN is a missing value, except in an image that uses it for the background."""
        data = np.ascontiguousarray(volume.data, np.float32)
        known = np.isfinite(data)
        if not known.all():
            background = np.count_nonzero(~known) > np.count_nonzero(data == 0)
            background &= _faces(known).mean() < 0.5
            data, known = np.where(known, data, 0), known | background
        if mask is not None:
            data, known = data * mask, known & mask
        return cls(data, known, volume.grid, mask is not None)

    def on(self, grid: Grid, zero_is_missing: bool) -> "Image":
        """This image on `grid`. A voxel that would mix in a missing one is missing."""
        if self.grid.matches(grid):
            return self
        order = 0 if same_lattice(self.grid, grid) else 1
        known = self.known & (self.data != 0) if zero_is_missing else self.known
        known = resample(Volume(known.astype(np.float32), self.grid), grid, order) > 0.999
        data = resample(Volume(self.data, self.grid), grid, order)
        return Image(data * known, known, grid, self.masked)


def same_lattice(first: Grid, second: Grid) -> bool:
    """Whether two grids differ only in their extent, so that no interpolation is needed."""
    origin = apply_affine(np.linalg.inv(first.affine), second.affine[:3, 3])
    return np.allclose(first.affine[:3, :3], second.affine[:3, :3], atol=1e-4) and np.allclose(
        origin, origin.round(), atol=1e-3
    )


def common_grid(grids: Sequence[Grid]) -> Grid:
    """The grid that most images have."""
    keys = [(grid.shape, *grid.affine.round(3).flat) for grid in grids]
    return grids[keys.index(max(dict.fromkeys(keys), key=keys.count))]


def check_resampling(names: Sequence[str], grids: Sequence[Grid], values: Array) -> None:
    """Interpolation blurs an image, so it must not go with the outcome more than by chance."""
    grid = common_grid(grids)
    moved = np.array([not same_lattice(grid, other) for other in grids])
    if follows(moved, values):
        raise InputError(
            f"The voxel grid goes with the outcome: {count_by_group(moved, values)} are off the "
            f"commonest one, such as {names[int(moved.argmax())]}. Resampling them would look "
            "like an effect. Write all images onto one grid with one pipeline."
        )


def _faces(volume: Array) -> Array:
    return np.concatenate([volume.take([0, -1], axis).ravel() for axis in range(3)])
