"""Features of component maps. Sizes are in mm and sides come from world coordinates."""

from math import dist
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from neurofoci.focus.features.geometry import NEAR_MM, MaskGeometry
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.imaging.clusters import find_clusters, side_of
from neurofoci.imaging.grid import Array, unmask

PEAK_COLUMNS = ["peak_x_mm", "peak_y_mm", "peak_z_mm"]
SECOND_COLUMNS = ["second_x_mm", "second_y_mm", "second_z_mm"]  # of the highest distant cluster
MIN_CLUSTER_MM3 = 240.0  # the thesis's 30 voxels, at 2 mm
_EDGE_MM = 6.0
_MIRROR_MM = 12.0  # the two hemispheres are alike to within about this


def spatial_features(z: Array, anatomy: MaskGeometry) -> dict[str, Any]:
    """The features of one map, which is given as the z values of the mask's voxels."""
    peak = max(float(z.max()), 1e-6)
    floor = min(max(0.25 * peak, 2.5), 0.9 * peak)  # weaker values have no energy
    energy = np.maximum(np.abs(z) - floor, 0) ** 2 + 1e-12
    raised = np.where(z > 0, energy, 1e-12)
    volume = unmask(z, anatomy.mask)
    x_mm, y_mm, z_mm = anatomy.coordinates_mm[z.argmax()].round(2)
    clusters = find_clusters(volume > Z_THRESHOLD, volume, anatomy.grid, MIN_CLUSTER_MM3)
    distant = [other for other in clusters if dist(other.peak_mm, (x_mm, y_mm, z_mm)) > NEAR_MM]
    second = max(distant, key=lambda cluster: cluster.peak_value, default=None)
    second_mm = second.peak_mm if second else [np.nan] * 3
    return {
        "side": side_of(anatomy.coordinates_mm[:, 0], raised),
        "peak_x_mm": x_mm,
        "peak_y_mm": y_mm,
        "peak_z_mm": z_mm,
        "peak_value": peak,
        **dict(zip(SECOND_COLUMNS, second_mm, strict=True)),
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
    relative = z / peak
    voxel_ml = anatomy.grid.voxel_volume_mm3 / 1000
    near = anatomy.near(z.argmax())
    mirrored_mm = anatomy.coordinates_mm[z.argmax()] * [-1, 1, 1]
    spread = np.cov(anatomy.coordinates_mm[near].T, aweights=energy[near], bias=True)
    within_voxel = np.diag(anatomy.grid.voxel_sizes_mm**2) / 12
    widths_mm = np.sqrt(np.linalg.eigvalsh(spread + within_voxel))
    is_opposite = cdist([mirrored_mm], anatomy.coordinates_mm)[0] < _MIRROR_MM
    mirror_value = z[is_opposite].max(initial=0)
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
