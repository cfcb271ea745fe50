"""Connected sets of voxels, and the side that each lies on."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from neurofoci.imaging.grid import Array, Grid

MIDLINE_MM = 8.0
_ONE_SIDED = 0.75


@dataclass(frozen=True, eq=False)
class Cluster:
    """`coordinates_mm` has a row per voxel; `peak_value` keeps its sign."""

    coordinates_mm: Array
    volume_mm3: float
    peak_mm: tuple[float, float, float]
    peak_value: float

    @property
    def n_voxels(self) -> int:
        return len(self.coordinates_mm)

    @property
    def side(self) -> str:
        return side_of(self.coordinates_mm[:, 0])


def find_clusters(
    mask: Array, values: Array, grid: Grid, min_volume_mm3: float = 0.0
) -> list[Cluster]:
    """The parts of a 3D mask whose voxels share a face or an edge, largest first.

    A cluster's peak is where `values` is furthest from zero.
    """
    labels, _ = ndimage.label(mask, ndimage.generate_binary_structure(3, 2))
    clusters = []
    for indices in ndimage.value_indices(labels, ignore_value=0).values():
        if (volume_mm3 := len(indices[0]) * grid.voxel_volume_mm3) >= min_volume_mm3:
            coordinates_mm = apply_affine(grid.affine, np.column_stack(indices))
            peak = np.abs(values[indices]).argmax()
            x, y, z = coordinates_mm[peak].round(2).tolist()
            clusters.append(
                Cluster(coordinates_mm, volume_mm3, (x, y, z), float(values[indices][peak]))
            )
    return sorted(clusters, key=lambda cluster: -cluster.n_voxels)


def side_of(x_mm: Array, weights: Array | None = None) -> str:
    """Left, right, midline or bilateral, from the world x of voxels in a template space.

    One side needs three quarters of the weight. Otherwise the voxels are midline when they lie
    close to x = 0, with half of the weight within `MIDLINE_MM`, and else bilateral.
    """
    if np.average(x_mm < -1e-3, weights=weights) >= _ONE_SIDED:
        return "left"
    if np.average(x_mm > 1e-3, weights=weights) >= _ONE_SIDED:
        return "right"
    near = np.average(np.abs(x_mm) <= MIDLINE_MM, weights=weights)
    return "midline" if near >= 0.5 else "bilateral"
