"""The anatomy that a map is judged by: each voxel's tissue, depth and mirror image."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.distance import cdist

from neurofoci.focus.features.tissues import Tissues
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.template import template_on

NEAR_MM = 30.0
_MISFIT_MM = 6.0  # by which a registered brain may reach beyond the template's
_DEEP_MM = 10.0  # fluid this far inside the template is no misplaced surface


@dataclass(frozen=True, eq=False)
class MaskGeometry:
    """What is known of each voxel of the analysis mask.

    `mirror` is the position of the voxel nearest to its reflection in x = 0, or -1 where that
    lies outside the mask. `depth_mm` counts from the run's own edge. `sure_fluid` is the share of
    fluid that a misfit of the registration cannot explain.
    """

    mask: Array
    grid: Grid
    coordinates_mm: Array
    grey: Array
    white: Array
    fluid: Array
    sure_fluid: Array
    depth_mm: Array
    mirror: Array

    @classmethod
    def of(
        cls, mask: Array, grid: Grid, has_signal: Array | None = None, person: Tissues | None = None
    ) -> Self:
        """`has_signal` has an entry for each voxel of the mask. Without `person`, the tissues are
        the template's."""
        coordinates_mm = grid.coordinates_mm(mask)
        mirror = _mirror_positions(coordinates_mm, mask, grid)

        in_template = template_on(grid, "brain") > 0.3
        is_seen = mask if has_signal is None else unmask(has_signal, mask)
        is_near_template = _depth_mm(~in_template, grid) < _MISFIT_MM
        brain = ndimage.binary_fill_holes(is_seen & is_near_template)
        padded_depth_mm = _depth_mm(np.pad(brain, 1), grid)  # the image's faces are edges too
        depth_mm = padded_depth_mm[1:-1, 1:-1, 1:-1][mask]

        template = Tissues.of_template(grid)
        tissues = person or template
        grey = tissues.grey[mask]
        white = tissues.white[mask]
        # A cavity or an atrophy is fluid in the person alone, and a focus often lies beside one.
        tissue = np.maximum(grey + white, (template.grey + template.white)[mask])
        fluid = np.clip(1 - tissue, 0, 1)
        is_deep = _depth_mm(ndimage.binary_fill_holes(in_template), grid)[mask] > _DEEP_MM
        sure_fluid = fluid if person else fluid * is_deep
        return cls(mask, grid, coordinates_mm, grey, white, fluid, sure_fluid, depth_mm, mirror)

    def near(self, voxel: int | np.integer) -> Array:
        """Which voxels lie within 30 mm of this one."""
        squares = cdist([self.coordinates_mm[voxel]], self.coordinates_mm, "sqeuclidean")
        return squares[0] < NEAR_MM**2


def _mirror_positions(coordinates_mm: Array, mask: Array, grid: Grid) -> Array:
    reflected = apply_affine(np.linalg.inv(grid.affine), coordinates_mm * [-1, 1, 1])
    numbers = unmask(np.arange(1, len(coordinates_mm) + 1), mask)  # and 0 outside the mask
    return ndimage.map_coordinates(numbers, reflected.T, order=0, mode="grid-constant") - 1


def _depth_mm(inside: Array, grid: Grid) -> Array:
    """How far each voxel's centre lies inside a 3D mask's surface; 0 outside it."""
    to_outside_mm = ndimage.distance_transform_edt(inside, grid.voxel_sizes_mm)
    return np.maximum(to_outside_mm - grid.voxel_sizes_mm.min() / 2, 0)
