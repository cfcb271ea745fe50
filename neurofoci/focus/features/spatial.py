"""Features of component maps. Sizes are in mm and sides come from world coordinates."""

from dataclasses import dataclass
from math import dist
from typing import Any, Self

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.distance import cdist

from neurofoci.focus.features.tissues import Tissues
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.imaging.clusters import find_clusters, side_of
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.template import template_on

PEAK_COLUMNS = ["peak_x_mm", "peak_y_mm", "peak_z_mm"]
SECOND_COLUMNS = ["second_x_mm", "second_y_mm", "second_z_mm"]  # of the highest distant cluster
MIN_CLUSTER_MM3 = 240.0  # the thesis's 30 voxels, at 2 mm
_EDGE_MM = 6.0
_MISFIT_MM = 6.0  # by which a registered brain may reach beyond the template's
_DEEP_MM = 10.0  # fluid this far inside the template is no misplaced surface
_NEAR_MM = 30.0
_MIRROR_MM = 12.0  # the two hemispheres are alike to within about this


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
        reflected = apply_affine(np.linalg.inv(grid.affine), coordinates_mm * [-1, 1, 1])
        positions = unmask(np.arange(1, len(coordinates_mm) + 1), mask)
        mirror = ndimage.map_coordinates(positions, reflected.T, order=0, mode="grid-constant") - 1
        in_template = template_on(grid, "brain") > 0.3
        seen = mask if has_signal is None else unmask(has_signal, mask)
        brain = ndimage.binary_fill_holes(seen & (_depth_mm(~in_template, grid) < _MISFIT_MM))
        depth_mm = _depth_mm(np.pad(brain, 1), grid)[1:-1, 1:-1, 1:-1][mask]
        template = Tissues.of_template(grid)
        tissues = person or template
        grey, white = tissues.grey[mask], tissues.white[mask]
        # A cavity or an atrophy is fluid in the person alone, and a focus often lies beside one.
        fluid = np.clip(1 - np.maximum(grey + white, (template.grey + template.white)[mask]), 0, 1)
        is_deep = _depth_mm(ndimage.binary_fill_holes(in_template), grid)[mask] > _DEEP_MM
        sure_fluid = fluid if person else fluid * is_deep
        return cls(mask, grid, coordinates_mm, grey, white, fluid, sure_fluid, depth_mm, mirror)

    def near(self, voxel: int | np.integer) -> Array:
        """Which voxels lie within 30 mm of this one."""
        squares = cdist([self.coordinates_mm[voxel]], self.coordinates_mm, "sqeuclidean")
        return squares[0] < _NEAR_MM**2


def _depth_mm(inside: Array, grid: Grid) -> Array:
    """How far each voxel's centre lies inside a 3D mask's surface; 0 outside it."""
    to_outside_mm = ndimage.distance_transform_edt(inside, grid.voxel_sizes_mm)
    return np.maximum(to_outside_mm - grid.voxel_sizes_mm.min() / 2, 0)


def spatial_features(z: Array, anatomy: MaskGeometry) -> dict[str, Any]:
    """The features of one map, which is given as the z values of the mask's voxels."""
    peak = max(float(z.max()), 1e-6)
    energy = np.maximum(np.abs(z) - min(max(0.25 * peak, 2.5), 0.9 * peak), 0) ** 2 + 1e-12
    raised = np.where(z > 0, energy, 1e-12)
    volume = unmask(z, anatomy.mask)
    x_mm, y_mm, z_mm = anatomy.coordinates_mm[z.argmax()].round(2)
    clusters = find_clusters(volume > Z_THRESHOLD, volume, anatomy.grid, MIN_CLUSTER_MM3)
    second = max(
        (other for other in clusters if dist(other.peak_mm, (x_mm, y_mm, z_mm)) > _NEAR_MM),
        key=lambda cluster: cluster.peak_value,
        default=None,
    )
    return {
        "side": side_of(anatomy.coordinates_mm[:, 0], raised),
        "peak_x_mm": x_mm,
        "peak_y_mm": y_mm,
        "peak_z_mm": z_mm,
        "peak_value": peak,
        **dict(zip(SECOND_COLUMNS, second.peak_mm if second else [np.nan] * 3, strict=True)),
        "second_value": second.peak_value if second else 0.0,
        "n_clusters": len(clusters),
        "asymmetry": activation_asymmetry(z, anatomy),
        "laterality": activation_asymmetry(raised, anatomy) / _paired_total(raised, anatomy),
        **_tissue(energy, anatomy),
        **_shape(z, peak, raised, anatomy),
    }


def activation_asymmetry(values: Array, anatomy: MaskGeometry) -> float:
    """The thesis's eq. 6.3 over voxels that have a mirror image, with each counted in mL."""
    sides = np.sign(anatomy.coordinates_mm[:, 0].round(3)) * (anatomy.mirror >= 0)
    return abs(float(sides @ values)) * anatomy.grid.voxel_volume_mm3 / 1000


def _paired_total(values: Array, anatomy: MaskGeometry) -> float:
    return float(values[anatomy.mirror >= 0].sum()) * anatomy.grid.voxel_volume_mm3 / 1000 + 1e-12


def _tissue(energy: Array, anatomy: MaskGeometry) -> dict[str, float]:
    shares = {
        "grey_fraction": anatomy.grey,
        "white_fraction": anatomy.white,
        "fluid_fraction": anatomy.fluid,
        "sure_fluid_fraction": anatomy.sure_fluid,
        "edge_fraction": np.clip(1 - anatomy.depth_mm / _EDGE_MM, 0, 1),
    }
    return {name: np.average(share, weights=energy) for name, share in shares.items()}


def _shape(z: Array, peak: float, energy: Array, anatomy: MaskGeometry) -> dict[str, float]:
    relative, voxel_ml = z / peak, anatomy.grid.voxel_volume_mm3 / 1000
    near = anatomy.near(z.argmax())
    mirrored_mm = anatomy.coordinates_mm[z.argmax()] * [-1, 1, 1]
    spread = np.cov(anatomy.coordinates_mm[near].T, aweights=energy[near], bias=True)
    widths_mm = np.sqrt(np.linalg.eigvalsh(spread + np.diag(anatomy.grid.voxel_sizes_mm**2) / 12))
    mirror_value = z[cdist([mirrored_mm], anatomy.coordinates_mm)[0] < _MIRROR_MM].max(initial=0)
    return {
        "focality": energy[near].sum() / energy.sum(),
        "rival": relative[~near].max(initial=0),
        "rival_value": z[~near].max(initial=0),
        "mirror_value": mirror_value,
        "mirror_ratio": mirror_value / peak,
        "dipole": -relative[near].min(initial=0),
        "core_ml": np.count_nonzero(relative[near] > 0.5) * voxel_ml,
        "flatness": widths_mm[1] / widths_mm[0],
        "elongation": widths_mm[-1] / widths_mm[0],
    }
