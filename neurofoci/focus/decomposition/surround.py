"""Each place of the brain less its surround, at three scales: what only happens there."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import fft
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from neurofoci.imaging.grid import Array

_CELL_MM = 8.5  # of a body-centred lattice, which leaves no voxel 5 mm from a place
_PLACE_MM, _NEAR_MM, _WIDE_MM = 3.5, 5.0, 9.0  # standard deviations of Gaussian weights
_LOADING = 0.5  # mean eigenvalues added to the diagonal
_CENTRES_MM, _SURROUND = (3.5, 5.5, 8.0), 1.7
_REACH_MM = 32.0
_STEPS = np.array([s for s in np.ndindex(3, 3, 3) if s.count(1) != 1]) - 1  # faces and corners
_SHIFTS_MM = 3.5 * _STEPS / np.maximum(np.linalg.norm(_STEPS, axis=1, keepdims=True), 1)


@dataclass(frozen=True, eq=False)
class LocalSignals:
    """`scales` holds a float32 array of shape (n_places, n_volumes) for each scale."""

    places_mm: Array
    scales: list[Array]
    _wide: Any
    _neighbours: Array

    @classmethod
    def of(cls, series: Array, coordinates_mm: Array) -> Self:
        cells = coordinates_mm / _CELL_MM
        lattice = np.vstack([np.unique(np.round(cells - h), axis=0) + h for h in (0, 0.5)])
        distances, _ = KDTree(cells).query(lattice)
        places_mm = lattice[distances <= max(0.59, np.median(distances))] * _CELL_MM
        wide = _averaging(places_mm, places_mm, _WIDE_MM)
        own = _averaging(places_mm, coordinates_mm, _PLACE_MM) @ series.T
        near, around = _averaging(places_mm, places_mm, _NEAR_MM) @ own, wide @ own
        _, neighbours = KDTree(places_mm).query(places_mm, 15, distance_upper_bound=1.05 * _CELL_MM)
        return cls(places_mm, [own - near, near - around, around - wide @ around], wide, neighbours)

    def above_surround(self, values: Array) -> Array:
        return values - self._wide @ (self._wide @ values)

    def peaks(self, values: Array, count: int) -> Array:
        """The highest places that no neighbour outdoes, so that one source takes only one."""
        found = np.flatnonzero(values >= np.append(values, -np.inf)[self._neighbours].max(axis=1))
        return found[np.argsort(-values[found])[:count]]

    def cleaning(self) -> Array:
        """A matrix that takes out of a course what networks and artefacts put in it.

        Each cosine coefficient loses what the others predict of it, going by all places. Unlike
        plain whitening, that leaves the shape of a response alone. It also cancels a strong focus.
        """
        gram = sum(scale.T @ scale for scale in self.scales[:2])
        gram = fft.dctn(np.asarray(gram, float), norm="ortho")
        loading = _LOADING * np.trace(gram) / len(gram) + 1e-20
        precision = np.linalg.inv(gram + loading * np.eye(len(gram)))
        return fft.idctn(precision / np.diag(precision)[:, None], norm="ortho").astype(np.float32)


def contrasts_around(place_mm: Array, series: Array, coordinates_mm: Array) -> Array:
    """A column for each of a few centres and sizes, between those of the lattice."""
    near = np.linalg.norm(coordinates_mm - place_mm, axis=1) < _REACH_MM
    squares = cdist(coordinates_mm[near], place_mm + _SHIFTS_MM, "sqeuclidean").astype(np.float32)

    def mean_within(sigma_mm: float) -> Array:
        weights = np.exp(-0.5 * squares / sigma_mm**2)
        return weights / (weights.sum(axis=0) + 1e-20)

    weights = [mean_within(sigma) - mean_within(_SURROUND * sigma) for sigma in _CENTRES_MM]
    return np.compress(near, series, axis=1) @ np.hstack(weights)


def _averaging(places_mm: Array, coordinates_mm: Array, sigma_mm: float) -> Any:
    """A sparse matrix of Gaussian-weighted means around each place."""
    weights = KDTree(places_mm).sparse_distance_matrix(
        KDTree(coordinates_mm), 2.2 * sigma_mm, output_type="coo_matrix"
    )
    weights.data = np.exp(-0.5 * (weights.data / sigma_mm) ** 2).astype(np.float32)
    weights.data /= np.bincount(weights.row, weights.data)[weights.row]
    return weights.tocsr()
