"""Where voxels are. Arrays in memory always run left to right, back to front, and upwards."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from nibabel import orientations
from nibabel.affines import apply_affine, voxel_sizes
from numpy.typing import NDArray

Array = NDArray[Any]
_RAS = orientations.axcodes2ornt("RAS")


@dataclass(frozen=True, eq=False)
class Grid:
    """A voxel lattice in the axis order closest to RAS+.

    Attributes
    ----------
    shape : the three spatial sizes.
    affine : voxel indices to RAS+ mm. It may be oblique.
    stored_axes : the axis order of the file it came from, such as "LAS". Only reading and
        writing use it, so that results lie on the input's own grid.
    """

    shape: tuple[int, int, int]
    affine: Array
    stored_axes: str = "RAS"

    @classmethod
    def from_stored(cls, shape: tuple[int, ...], affine: Array) -> Self:
        """The grid of an array stored in any axis order."""
        stored = _orientation(tuple(affine.flat))
        n_x, n_y, n_z = (int(shape[axis]) for axis in np.argsort(stored[:, 0]))
        return cls(
            (n_x, n_y, n_z),
            affine @ orientations.inv_ornt_aff(stored, shape[:3]),
            "".join(orientations.ornt2axcodes(stored)),
        )

    @property
    def voxel_sizes_mm(self) -> Array:
        return voxel_sizes(self.affine)

    @property
    def voxel_volume_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def sides(self) -> Array:
        """For each plane along the first axis: -1 left of x = 0, 1 right of it, and 0 on it."""
        middle = (np.array(self.shape[1:]) - 1) / 2
        x_mm = self.affine[0, 0] * np.arange(self.shape[0]) + self.affine[0, 1:] @ [*middle, 1]
        return np.sign(x_mm) * (np.abs(x_mm) > 0.1 * self.voxel_sizes_mm[0])

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return self.to_stored(np.broadcast_to(False, self.shape)).shape

    @property
    def stored_affine(self) -> Array:
        return self.affine @ orientations.inv_ornt_aff(self._to_stored, self.shape)

    @property
    def _to_stored(self) -> Array:
        return orientations.ornt_transform(_RAS, orientations.axcodes2ornt(self.stored_axes))

    def to_stored(self, data: Array) -> Array:
        """A view of `data` in the file's axis order."""
        return orientations.apply_orientation(data, self._to_stored)

    def to_ras(self, stored: Array) -> Array:
        """A view of a stored array in this grid's axis order."""
        return orientations.apply_orientation(stored, orientations.axcodes2ornt(self.stored_axes))

    def coordinates_mm(self, mask: Array) -> Array:
        """World coordinates, shape (n, 3), in the order of `data[mask]`."""
        return apply_affine(self.affine, np.argwhere(mask))

    def matches(self, other: "Grid") -> bool:
        """Whether both have the same voxels, however they were stored."""
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=1e-3)


@lru_cache(maxsize=8)  # a cohort has one affine, and this is a third of reading a header
def _orientation(affine: tuple[float, ...]) -> Array:
    return orientations.io_orientation(np.reshape(affine, (4, 4)))


@dataclass(frozen=True, eq=False)
class Volume:
    """An array whose first three axes lie on `grid`."""

    data: Array
    grid: Grid


def unmask(values: Array, mask: Array) -> Array:
    """The inverse of `data[mask]`, with zeros outside the mask."""
    data = np.zeros(mask.shape + values.shape[1:], values.dtype)
    data[mask] = values
    return data


def bounding_box(mask: Array) -> tuple[slice, ...]:
    """The smallest box that holds a non-empty 3D mask."""
    occupied = (np.flatnonzero(mask.any(axis=others)) for others in [(1, 2), (0, 2), (0, 1)])
    return tuple(slice(indices[0], indices[-1] + 1) for indices in occupied)
