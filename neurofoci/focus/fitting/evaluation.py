"""Scoring a run's result against the truth, by the thesis's definitions."""

from dataclasses import dataclass

import numpy as np

from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.imaging.clusters import find_clusters
from neurofoci.imaging.grid import Array, Grid


@dataclass(frozen=True)
class Overlap:
    """Whether the z > 5 map, and the cluster that holds its peak, touch the onset zone."""

    anywhere: bool
    peak_cluster: bool


def overlap(z: Array, onset_zone: Array, grid: Grid) -> Overlap:
    """How a 3D z map overlaps a mask on its grid. A patient is found when `anywhere` holds."""
    if not (z[onset_zone] > Z_THRESHOLD).any():
        return Overlap(False, False)
    return Overlap(True, bool((peak_cluster(z, grid, Z_THRESHOLD) & onset_zone).any()))


def peak_cluster(values: Array, grid: Grid, threshold: float) -> Array:
    """The mask of the voxels above `threshold` that are connected to the highest one."""
    mask = np.zeros(grid.shape, bool)
    if clusters := find_clusters(values > threshold, values, grid):
        highest = max(clusters, key=lambda cluster: cluster.peak_value).coordinates_mm
        indices = np.linalg.solve(grid.affine[:3, :3], (highest - grid.affine[:3, 3]).T)
        mask[tuple(np.rint(indices).astype(int))] = True
    return mask
