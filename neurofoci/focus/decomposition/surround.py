"""Local contrasts: the signal at each place minus the signal around it, at three scales."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from neurofoci.focus.decomposition.background import Background, LocalFit
from neurofoci.focus.decomposition.sample import VoxelSample
from neurofoci.imaging.grid import Array

_CELL_MM = 8.5  # of a body-centred lattice, which leaves no voxel 5 mm from a place
_N_NEIGHBOURS = 15  # on that lattice, with the place itself
# Standard deviations of Gaussian weights. They span foci of 6 to 15 mm radius.
_PLACE_MM, _NEAR_MM, _WIDE_MM = 3.5, 5.0, 9.0
SIZES_MM = (3.0, 4.5, 6.5, 9.0)
_SURROUND = 1.7  # times the size
_REACH_MM = 34.0
# The sizes here were chosen on simulated and planted foci, by how many were recovered.
_OWN_MM = 24.0  # contrasts this close to a focus still hold its time course
_RING_MM = 20.0  # where the ring around a place starts
_N_NEAREST = 6  # places that stand for a peak
_N_COMPARED = 90  # places that stand for the ring, and for the whole brain
# In the first, coarse pass the places of each of 16 blocks share a background.
_BLOCK_EDGES_MM = ([0], [-60, -20, 20], [10])
# A centre, and the faces and corners of a cube around it.
_STEPS = np.array([step for step in np.ndindex(3, 3, 3) if step.count(1) != 1]) - 1
_SHIFTS_MM = 3.5 * _STEPS / np.maximum(np.linalg.norm(_STEPS, axis=1, keepdims=True), 1)


@dataclass(frozen=True, eq=False)
class LocalSignals:
    """The local contrasts of a run, at the points of a lattice.

    `scales` holds a float32 array of shape (n_places, n_volumes) for each scale.
    """

    sample: VoxelSample
    places_mm: Array
    scales: list[Array]
    background: Background
    _wide: Any
    _neighbours: Array

    @classmethod
    def of(cls, sample: VoxelSample) -> Self:
        places_mm = _lattice_mm(sample.coordinates_mm)
        wide = _averaging(places_mm, places_mm, _WIDE_MM)
        here = _averaging(places_mm, sample.coordinates_mm, _PLACE_MM) @ sample.series.T
        near = _averaging(places_mm, places_mm, _NEAR_MM) @ here
        around = wide @ here
        scales = [here - near, near - around, around - wide @ around]
        _, neighbours = KDTree(places_mm).query(
            places_mm, _N_NEIGHBOURS, distance_upper_bound=1.05 * _CELL_MM
        )
        background = Background.of(scales[:2], sample.tr_s)
        return cls(sample, places_mm, scales, background, wide, neighbours)

    def above_surround(self, values: Array) -> Array:
        return values - self._wide @ (self._wide @ values)

    def peaks(self, values: Array, count: int) -> Array:
        """The indices of the highest local maxima, so that one source gives only one place."""
        padded = np.append(values, -np.inf)  # KDTree's index of a neighbour that is absent
        found = np.flatnonzero(values >= padded[self._neighbours].max(axis=1))
        return found[np.argsort(-values[found])[:count]]

    def fit_everywhere(self) -> Iterator[tuple[Array, LocalFit]]:
        """Some places at a time, with the fit of their contrasts, one scale after the other."""
        x, y, z = map(np.digitize, self.places_mm.T, _BLOCK_EDGES_MM)
        blocks = 100 * x + 10 * y + z
        for block in np.unique(blocks):
            places = np.flatnonzero(blocks == block)
            gaps_mm, _ = KDTree(self.places_mm[places]).query(
                self.places_mm, distance_upper_bound=_OWN_MM / 2
            )
            courses = np.vstack([scale[places] for scale in self.scales]).T
            yield places, self.background.fit(courses, np.isfinite(gaps_mm))

    def fit_at(self, place_mm: Array, courses: Array) -> LocalFit:
        """Fit contrasts at one place, with the rest of the brain as their background."""
        is_near = cdist([place_mm], self.places_mm)[0] < _OWN_MM
        return self.background.fit(courses, is_near)

    def fit_with_neighbours(self, place_mm: Array, courses: Array) -> tuple[LocalFit, float, float]:
        """`fit_at`, and how far the place's level exceeds the brain's and a surrounding ring's.

        Both are in log units, at the scale at which the place stands out most.
        """
        distances_mm = cdist([place_mm], self.places_mm)[0]
        by_distance = np.argsort(distances_mm)
        nearest = by_distance[:_N_NEAREST]
        ring = by_distance[distances_mm[by_distance] >= _RING_MM][:_N_COMPARED]
        anywhere = by_distance[:: max(len(by_distance) // _N_COMPARED, 1)]
        compared = np.concatenate([nearest, ring, anywhere])
        contrasts = [scale[compared].T for scale in self.scales]
        fit = self.fit_at(place_mm, np.hstack([courses, *contrasts]))

        n_courses = courses.shape[1]
        levels = fit.level[n_courses:].reshape(len(self.scales), -1)
        here, in_ring, in_brain = np.split(levels, [len(nearest), len(nearest) + len(ring)], axis=1)
        return fit.first(n_courses), _excess(here, in_brain), _excess(here, in_ring)

    def contrasts_around(self, place_mm: Array) -> Array:
        """Local contrasts, a column for each of a few nearby centres, ordered by `SIZES_MM`."""
        coordinates_mm = self.sample.coordinates_mm
        near = cdist([place_mm], coordinates_mm)[0] < _REACH_MM
        centres_mm = place_mm + _SHIFTS_MM
        squares = cdist(coordinates_mm[near], centres_mm, "sqeuclidean").astype(np.float32)

        def mean_within(sigma_mm: float) -> Array:
            weights = np.exp(np.maximum(-0.5 * squares / sigma_mm**2, -30))
            return weights / weights.sum(axis=0)

        weights = [mean_within(sigma) - mean_within(_SURROUND * sigma) for sigma in SIZES_MM]
        return np.compress(near, self.sample.series, axis=1) @ np.hstack(weights)


def _excess(here: Array, others: Array) -> float:
    """The best level here over the others' upper quartile. Each has a row for each scale."""
    if not others.size:  # a mask so small that it has no ring
        others = here
    return (here.max(axis=1) - np.quantile(others, 0.75, axis=1)).max()


def _lattice_mm(coordinates_mm: Array) -> Array:
    """The corners and centres of cubic cells, where they have a voxel nearby."""
    cells = coordinates_mm / _CELL_MM
    corners = _distinct(np.round(cells))
    centres = _distinct(np.round(cells - 0.5)) + 0.5
    lattice = np.vstack([corners, centres])
    distances, _ = KDTree(cells).query(lattice)
    return lattice[distances <= max(0.59, np.median(distances))] * _CELL_MM


def _distinct(points: Array) -> Array:
    """`np.unique` over rows of small whole numbers, many times faster."""
    keys = points @ [2**24, 2**12, 1]
    _, firsts = np.unique(keys, return_index=True)
    return points[firsts]


def _averaging(places_mm: Array, coordinates_mm: Array, sigma_mm: float) -> Any:
    """A sparse matrix of Gaussian-weighted means around each place."""
    weights = KDTree(places_mm).sparse_distance_matrix(
        KDTree(coordinates_mm), 2.2 * sigma_mm, output_type="coo_matrix"
    )
    weights.data = np.exp(-0.5 * (weights.data / sigma_mm) ** 2).astype(np.float32)
    weights.data /= np.bincount(weights.row, weights.data)[weights.row]
    return weights.tocsr()
