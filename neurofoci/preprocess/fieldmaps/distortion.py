"""Susceptibility distortion: an EPI shows each point shifted along its phase-encoding axis.

The shift in voxels is the field's offset in Hz times the total readout time, towards
`PhaseEncodingDirection`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from nibabel.orientations import axcodes2ornt
from scipy import ndimage

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.preprocess.registration.first_guess import head_target
from neurofoci.preprocess.registration.greedy import RIGID, align
from neurofoci.preprocess.registration.itk import voxel_centres
from neurofoci.preprocess.registration.regridding import blurred, sample

_READOUT_FIELDS = (
    "TotalReadoutTime",
    "EffectiveEchoSpacing",
    "EstimatedTotalReadoutTime",  # as dcm2niix writes them for Philips
    "EstimatedEffectiveEchoSpacing",
)
ENCODING_FIELDS = ("PhaseEncodingDirection", *_READOUT_FIELDS)
_READOUTS_S = 0.002, 0.3  # wider than any EPI's, to catch milliseconds
_STRETCHES = 0.2, 3  # beyond these the signal has piled up, and cannot be restored
_ALIGN_MM = 4


@dataclass(frozen=True)
class Encoding:
    """Phase encoding along `axis` of the RAS+ grid: `sign` is 1 towards higher indices, or -1."""

    axis: int
    sign: int
    readout_s: float | None


@dataclass(frozen=True, eq=False)
class Field:
    """The field's offset, and an undistorted image on the same grid by which to align it."""

    hz: Array
    magnitude: Volume


@dataclass(frozen=True, eq=False)
class Distortion:
    """For each point of the undistorted head, its shift in voxels along `axis` of the same grid."""

    shift: Volume
    axis: int

    def at(self, points_mm: Array) -> tuple[Array, Array]:
        """The offset in voxels, shape (..., 3), and the factor that restores the brightness."""
        stretch = np.clip(1 + np.gradient(self.shift.data, axis=self.axis), *_STRETCHES)
        offsets = sample(self.shift, points_mm)[..., None] * np.eye(3)[self.axis]
        return offsets, sample(Volume(stretch, self.shift.grid), points_mm)

    def reversed(self) -> "Distortion":
        return Distortion(Volume(-self.shift.data, self.shift.grid), self.axis)

    def undone(self, image: Volume) -> Volume:
        """`image` must be on the grid of the shift."""
        offsets, stretch = self.at(voxel_centres(image.grid))
        voxels = np.indices(image.grid.shape) + np.moveaxis(offsets, -1, 0)
        moved = ndimage.map_coordinates(image.data, voxels, np.float32, mode="nearest")
        return Volume(moved * stretch, image.grid)


def read_encoding(path: str | Path, metadata: Mapping[str, Any], grid: Grid) -> Encoding:
    """The sidecar speaks of the file's own axes, which may run against the grid's."""
    direction = metadata.get("PhaseEncodingDirection")
    if direction not in ("i", "j", "k", "i-", "j-", "k-"):
        raise InputError(
            f"{path}: its PhaseEncodingDirection is {direction or 'not given'}. Give i, j or k, "
            "with or without a minus sign after it, in its sidecar."
        )
    axis, flip = (int(n) for n in axcodes2ornt(grid.stored_axes)["ijk".index(direction[0])])
    sign = -flip if direction.endswith("-") else flip
    if not (name := next((name for name in _READOUT_FIELDS if name in metadata), None)):
        return Encoding(axis, sign, None)
    value = metadata[name]
    lines = grid.shape[axis] - 1 if name.endswith("Spacing") else 1
    if not (isinstance(value, int | float) and _READOUTS_S[0] < value * lines < _READOUTS_S[1]):
        raise InputError(f"{path}: its {name} is {value!r}. Give it as a number, in seconds.")
    return Encoding(axis, sign, value * lines)


def distortion_of(image: Volume, axis: int, voxels_per_hz: float, field: Field) -> Distortion:
    """Put a field on a distorted `image`, in which the head may have moved since.

    The alignment is repeated, since it is biased by whatever distortion is left.
    """
    hz = Volume(field.hz, field.magnitude.grid)
    soft = blurred(field.magnitude, _ALIGN_MM)

    def placed(matrix: Array) -> Distortion:
        points = apply_affine(matrix, voxel_centres(image.grid))
        return Distortion(Volume(voxels_per_hz * sample(hz, points), image.grid), axis)

    matrix = np.eye(4)
    for _ in range(2):
        target = head_target(placed(matrix).undone(image), _ALIGN_MM)
        matrix = align(target, soft, matrix, RIGID).matrix
    return placed(matrix)
