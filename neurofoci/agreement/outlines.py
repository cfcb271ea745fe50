"""The voxels of a finding, and how two such sets lie to each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial import KDTree

from neurofoci.findings import Point
from neurofoci.imaging.grid import Array, Grid, Volume, bounding_box
from neurofoci.imaging.resampling import sample_at

_FINE_MM = 2.0  # coarser voxels are divided, so that no measure depends on the grid


@dataclass(frozen=True, eq=False)
class Outline:
    """`mask` is true in the finding's voxels, and only a little larger than they are."""

    mask: Volume

    @classmethod
    def at(cls, mask: Volume, peak_mm: Point) -> Self:
        """The connected part of a mask that holds the peak, or lies nearest to it."""
        labels, n_parts = ndimage.label(mask.data, ndimage.generate_binary_structure(3, 2))
        if not n_parts:
            return cls.of_point(peak_mm)
        distances_mm = np.linalg.norm(mask.grid.coordinates_mm(labels > 0) - peak_mm, axis=1)
        part = labels == labels[labels > 0][distances_mm.argmin()]
        box = bounding_box(part)
        corner = np.array([side.start for side in box]) - 1
        data = np.pad(part[box], 1).astype(np.uint8)
        return cls(
            Volume(data, Grid(data.shape, mask.grid.affine @ from_matvec(np.eye(3), corner)))
        )

    @classmethod
    def of_point(cls, point_mm: Point) -> Self:
        """For a finding whose map was not saved."""
        affine = from_matvec(_FINE_MM * np.eye(3), np.subtract(point_mm, _FINE_MM))
        return cls(Volume(np.pad(np.ones((1, 1, 1), np.uint8), 1), Grid((3, 3, 3), affine)))

    @cached_property
    def points_mm(self) -> Array:
        """Evenly spread over its voxels, shape (n, 3)."""
        grid = self.mask.grid
        parts = np.ceil(grid.voxel_sizes_mm / _FINE_MM - 1e-3).astype(int)
        within = (np.indices(parts.tolist()).reshape(3, -1).T + 0.5) / parts - 0.5
        indices = np.argwhere(self.mask.data)[:, None] + within
        return apply_affine(grid.affine, indices.reshape(-1, 3))

    @property
    def volume_mm3(self) -> float:
        return float(self.mask.data.sum() * self.mask.grid.voxel_volume_mm3)

    def shares_at(self, points_mm: Array) -> Array:
        """1 inside and 0 outside, with a smooth edge to draw."""
        indices = apply_affine(np.linalg.inv(self.mask.grid.affine), points_mm).T
        return ndimage.map_coordinates(self.mask.data, indices, np.float32, order=1)

    def share_in(self, other: "Outline") -> float:
        """How much of this one lies within the other."""
        return float(np.mean(sample_at(other.mask, self.points_mm) > 0))

    def distance_mm(self, points_mm: Array) -> float:
        """To the nearest of these points; 0 if one lies inside."""
        if sample_at(self.mask, points_mm).any():
            return 0.0
        return float(self._tree.query(points_mm)[0].min())

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points_mm)
