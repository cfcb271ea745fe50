"""Local contrasts: the signal at each place minus the signal around it, at three scales."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from neurofoci.focus.decomposition.background import Background, LocalFit
from neurofoci.focus.preparation import PreparedRun
from neurofoci.imaging.grid import Array

_ENOUGH_VOXELS = 24_000  # neighbours closer than the smoothing tell nothing new
_CELL_MM = 8.5  # of a body-centred lattice, which leaves no voxel 5 mm from a place
# Standard deviations of Gaussian weights. They span foci of 6 to 15 mm radius.
_PLACE_MM, _NEAR_MM, _WIDE_MM = 3.5, 5.0, 9.0
SIZES_MM, _SURROUND = (3.0, 4.5, 6.5, 9.0), 1.7
_REACH_MM = 34.0
# The sizes here were chosen on simulated and planted foci, by how many were recovered.
_OWN_MM = 24.0  # contrasts this close to a focus still hold its time course
_RING_MM, _N_COMPARED = 20.0, 90  # the ring is so many places, from this distance outwards
# In the first, coarse pass the places of each of 16 blocks share a background.
_BLOCK_EDGES_MM = ([0], [-60, -20, 20], [10])
_STEPS = np.array([s for s in np.ndindex(3, 3, 3) if s.count(1) != 1]) - 1  # faces and corners
_SHIFTS_MM = 3.5 * _STEPS / np.maximum(np.linalg.norm(_STEPS, axis=1, keepdims=True), 1)


@dataclass(frozen=True, eq=False)
class VoxelSample:
    """An even sample of a run's voxels, weighted by their noise, without its long gaps."""

    series: Array
    coordinates_mm: Array
    tr_s: float

    @classmethod
    def of(cls, run: PreparedRun) -> Self:
        step = max(int(run.mask.sum()) // _ENOUGH_VOXELS, 1)
        kept = np.argwhere(run.mask) @ round(step ** (1 / 3)) ** np.arange(3) % step == 0
        series = np.compress(kept, run.series, axis=1)
        if not run.searched.all():
            series = series[run.searched]
        series *= _voxel_weights(series)
        return cls(series, run.grid.coordinates_mm(run.mask)[kept], run.tr_s)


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
        cells = sample.coordinates_mm / _CELL_MM
        lattice = np.vstack([_distinct(np.round(cells - h)) + h for h in (0, 0.5)])
        distances, _ = KDTree(cells).query(lattice)
        places_mm = lattice[distances <= max(0.59, np.median(distances))] * _CELL_MM
        wide = _averaging(places_mm, places_mm, _WIDE_MM)
        here = _averaging(places_mm, sample.coordinates_mm, _PLACE_MM) @ sample.series.T
        near, around = _averaging(places_mm, places_mm, _NEAR_MM) @ here, wide @ here
        _, neighbours = KDTree(places_mm).query(places_mm, 15, distance_upper_bound=1.05 * _CELL_MM)
        scales = [here - near, near - around, around - wide @ around]
        background = Background.of(scales[:2], sample.tr_s)
        return cls(sample, places_mm, scales, background, wide, neighbours)

    def above_surround(self, values: Array) -> Array:
        return values - self._wide @ (self._wide @ values)

    def peaks(self, values: Array, count: int) -> Array:
        """The indices of the highest local maxima, so that one source gives only one place."""
        found = np.flatnonzero(values >= np.append(values, -np.inf)[self._neighbours].max(axis=1))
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
        return self.background.fit(courses, cdist([place_mm], self.places_mm)[0] < _OWN_MM)

    def fit_with_neighbours(self, place_mm: Array, courses: Array) -> tuple[LocalFit, float, float]:
        """`fit_at`, and how far the place's level exceeds the brain's and a surrounding ring's.

        Both are in log units, at the scale at which the place stands out most.
        """
        distances_mm = cdist([place_mm], self.places_mm)[0]
        order = np.argsort(distances_mm)
        ring = order[np.searchsorted(distances_mm[order], _RING_MM) :][:_N_COMPARED]
        groups = [order[:6], ring, order[:: max(len(order) // _N_COMPARED, 1)]]
        places = np.concatenate(groups)
        fit = self.fit_at(place_mm, np.hstack([courses, *(s[places].T for s in self.scales)]))
        levels = fit.level[courses.shape[1] :].reshape(len(self.scales), -1)
        here, around, anywhere = np.split(levels, np.cumsum([len(g) for g in groups[:2]]), axis=1)
        excess, prominence = (
            (here.max(axis=1) - np.quantile(others if others.size else here, 0.75, axis=1)).max()
            for others in (anywhere, around)
        )
        return fit.first(courses.shape[1]), excess, prominence

    def contrasts_around(self, place_mm: Array) -> Array:
        """Local contrasts, a column for each of a few nearby centres, ordered by `SIZES_MM`."""
        coordinates_mm = self.sample.coordinates_mm
        near = cdist([place_mm], coordinates_mm)[0] < _REACH_MM
        squares = cdist(coordinates_mm[near], place_mm + _SHIFTS_MM, "sqeuclidean").astype("f4")

        def mean_within(sigma_mm: float) -> Array:
            weights = np.exp(np.maximum(-0.5 * squares / sigma_mm**2, -30))
            return weights / weights.sum(axis=0)

        weights = [mean_within(sigma) - mean_within(_SURROUND * sigma) for sigma in SIZES_MM]
        return np.compress(near, self.sample.series, axis=1) @ np.hstack(weights)


def _distinct(points: Array) -> Array:
    """`np.unique` over rows of small whole numbers, many times faster."""
    return points[np.unique(points @ [2**24, 2**12, 1], return_index=True)[1]]


def _voxel_weights(series: Array) -> Array:
    """Noisy voxels count less, judged by their change between volumes.

    A strong focus raises that change too, so the weights go only half way to equal noise.
    """
    changes = np.diff(series, axis=0)
    levels = np.sqrt(np.einsum("ij,ij->j", changes, changes) / (2 * len(changes)))
    typical = np.median(levels) + 1e-30
    return 1 / (typical * np.sqrt(np.maximum(levels / typical, 0.1)))


def _averaging(places_mm: Array, coordinates_mm: Array, sigma_mm: float) -> Any:
    """A sparse matrix of Gaussian-weighted means around each place."""
    weights = KDTree(places_mm).sparse_distance_matrix(
        KDTree(coordinates_mm), 2.2 * sigma_mm, output_type="coo_matrix"
    )
    weights.data = np.exp(-0.5 * (weights.data / sigma_mm) ** 2).astype(np.float32)
    weights.data /= np.bincount(weights.row, weights.data)[weights.row]
    return weights.tocsr()
