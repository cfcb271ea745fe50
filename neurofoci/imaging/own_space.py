"""The way between a person's T1w and the template, as a coarse field that needs no ITK to use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import read_frames, read_header, write_frames
from neurofoci.imaging.resampling import sample_at
from neurofoci.imaging.template import template_grid, template_mask

FIELD_MM = 3.0
_RIM_MM = 8  # of points around a mask, so that each template voxel at its edge is seen whole
_N_STEPS, _SLAB = 6, 24
_TEMPLATE = template_grid(2)


@dataclass(frozen=True, eq=False)
class OwnSpace:
    """`shifts_mm`, shape (3, *grid.shape), takes each RAS+ point of the T1w to the template."""

    shifts_mm: Array
    grid: Grid

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(np.array([frame.copy() for frame in read_frames(path)]), read_header(path).grid)

    def save(self, path: str | Path) -> None:
        largest_mm = max(float(np.abs(self.shifts_mm).max()), 1.0)
        write_frames(path, iter(self.shifts_mm.astype(np.float32)), self.grid, 3, 1.0, largest_mm)

    def in_template(self, points_mm: Array) -> Array:
        """Of points in the T1w, shape (n, 3)."""
        indices = apply_affine(np.linalg.inv(self.grid.affine), points_mm).T
        shifts = [
            ndimage.map_coordinates(s, indices, order=1, mode="nearest") for s in self.shifts_mm
        ]
        return points_mm + np.transpose(shifts)

    def in_t1w(self, point_mm: Array) -> Array:
        """Of one point in the template: Newton's steps from the nearest point of the field."""
        own_mm = self.grid.coordinates_mm(np.ones(self.grid.shape, bool))
        misses_mm = own_mm + self.shifts_mm.reshape(3, -1).T - point_mm
        found_mm = own_mm[np.einsum("ij,ij->i", misses_mm, misses_mm).argmin()]
        for _ in range(_N_STEPS):
            here, *beside = self.in_template(found_mm + np.vstack([np.zeros(3), np.eye(3)]))
            step_mm = np.linalg.lstsq(np.transpose(beside - here), point_mm - here)[0]
            found_mm = found_mm + step_mm.clip(-FIELD_MM, FIELD_MM)
        return found_mm

    def within(self, template_mask: Volume) -> Array:
        """The voxels of `grid` that lie in a mask of the template."""
        own_mm = self.grid.coordinates_mm(np.ones(self.grid.shape, bool))
        values = sample_at(template_mask, own_mm + self.shifts_mm.reshape(3, -1).T)
        return values.reshape(self.grid.shape) > 0.5

    def mask_on_template(self, mask: Volume) -> Volume:
        """A mask on the T1w, at 2 mm. A thin one keeps the voxels that hold most of it."""
        inside_mm = mask.grid.coordinates_mm(mask.data > 0)
        if not len(inside_mm):
            return Volume(np.zeros(_TEMPLATE.shape, bool), _TEMPLATE)
        shares = self._on_template(Volume((mask.data > 0).astype(np.uint8), mask.grid), inside_mm)
        return Volume((shares > 0) & (shares >= shares.max() / 2), _TEMPLATE)

    def brain_on_template(self, t1w: Volume) -> Volume:
        """The T1w in the template's brain, at 2 mm, as a background for template-space maps."""
        brain = template_mask(_TEMPLATE)
        inside_mm = self.grid.coordinates_mm(self.within(Volume(brain, _TEMPLATE)))
        means = self._on_template(t1w, inside_mm) if len(inside_mm) else brain
        return Volume(means * ndimage.binary_dilation(brain, iterations=2), _TEMPLATE)

    def _on_template(self, volume: Volume, around_mm: Array) -> Array:
        """The mean of the points, 1 mm apart, that fall into each voxel. It needs no inverse."""
        low_mm, high_mm = around_mm.min(axis=0) - _RIM_MM, around_mm.max(axis=0) + _RIM_MM
        shape, size = np.ceil(high_mm - low_mm).astype(int), int(np.prod(_TEMPLATE.shape))
        sums, counts = np.zeros(size), np.zeros(size)
        for start in range(0, shape[0], _SLAB):
            slab = np.indices((min(_SLAB, shape[0] - start), *shape[1:])).reshape(3, -1).T
            points_mm = low_mm + slab + [start, 0, 0]
            indices = apply_affine(np.linalg.inv(_TEMPLATE.affine), self.in_template(points_mm))
            voxels = np.ravel_multi_index(
                tuple(indices.round().astype(int).T), _TEMPLATE.shape, "clip"
            )
            sums += np.bincount(voxels, sample_at(volume, points_mm), size)
            counts += np.bincount(voxels, minlength=size)
        return (sums / np.maximum(counts, 1)).reshape(_TEMPLATE.shape)


def field_grid(t1w: Grid) -> Grid:
    """A lattice of `FIELD_MM` over a T1w's field of view."""
    steps = FIELD_MM / t1w.voxel_sizes_mm
    n_x, n_y, n_z = (int(size) + 1 for size in np.ceil((np.array(t1w.shape) - 1) / steps))
    return Grid((n_x, n_y, n_z), t1w.affine @ from_matvec(np.diag(steps)))
