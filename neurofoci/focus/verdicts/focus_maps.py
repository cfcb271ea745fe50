"""The map of a focus, from the runs that show it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurofoci.findings import Point
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.selection.places import Place
from neurofoci.imaging.clusters import Cluster, find_clusters
from neurofoci.imaging.grid import Array, Grid, Volume, unmask
from neurofoci.imaging.resampling import resample, sample_at

MAX_FOCUS_MAPS = 9  # that are saved and drawn
_PEAK_REACH_MM = 24.0

MapReader = Callable[[int, int], Volume]
"""The z map of a run, by its index, and a component, by its number."""


@dataclass(frozen=True, eq=False)
class FocusMap:
    """The mean z map of the runs that show a focus, and where it is above the threshold."""

    z: Array
    mask: Array
    grid: Grid

    @classmethod
    def empty(cls, grid: Grid) -> Self:
        return cls(np.zeros(grid.shape, np.float32), np.zeros(grid.shape, bool), grid)

    def core_near(self, point_mm: Array) -> Cluster:
        """The voxels around the highest one near a point, down to half of its z."""
        points_mm, z = self.grid.coordinates_mm(self.mask), self.z[self.mask]
        near = np.linalg.norm(points_mm - point_mm, axis=1) <= _PEAK_REACH_MM
        if not near.any():
            x_mm, y_mm, z_mm = point_mm.tolist()
            return Cluster(point_mm[None], self.grid.voxel_volume_mm3, (x_mm, y_mm, z_mm), 0.0)
        core = unmask(near & (z >= z[near].max() / 2), self.mask)
        return max(find_clusters(core, self.z, self.grid), key=lambda cluster: cluster.peak_value)


def core_mask(z: Volume, peak_mm: Point) -> Volume:
    """Where a focus's map is above the threshold, and reaches half of its value at the peak."""
    (peak_z,) = sample_at(z, np.array([peak_mm]))
    return Volume(z.data > max(Z_THRESHOLD, peak_z / 2), z.grid)


def pooled_map(place: Place, places: list[Place], read_map: MapReader) -> FocusMap:
    """The mean map of a focus, on the grid of its best run.

    Two `places` in one component share its map, and each gets the nearer voxels of the mask.
    """
    rows = place.best_of_each_run
    best, *others = map(read_map, rows["run"], rows["component"])
    stack = np.array([best.data, *(resample(other, best.grid) for other in others)])
    n_runs = np.maximum(np.count_nonzero(stack, axis=0), 1).astype(np.float32)
    z = stack.sum(axis=0) / n_runs
    if not (z > Z_THRESHOLD).any():
        z = best.data
    mask = z > Z_THRESHOLD
    points_mm = best.grid.coordinates_mm(mask)
    distances_mm = np.linalg.norm(points_mm - place.peak_mm, axis=1)
    is_nearest = np.ones(len(points_mm), bool)
    for other in places:
        if len(other.members.merge(rows, on=["run", "component"])):
            is_nearest &= distances_mm <= np.linalg.norm(points_mm - other.peak_mm, axis=1)
    return FocusMap(z, unmask(is_nearest, mask), best.grid)
