"""Which voxels of the brain an image has no data for. A lesion is data."""

import numpy as np

from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.images.reading import Image, Voxels
from neurofoci.cohort.matrix import unit_rows
from neurofoci.imaging.grid import Array
from neurofoci.kinds import MapKind

_N_DIRECTIONS = 200  # about 14 degrees apart
_MOST_POINTS = 30_000
_CAP_POINTS = 24  # the outermost in one direction
_DENSE_TISSUE = 0.4  # of the densest
_EDGE_MM = 6  # the depth to which an image must be full, inside the edge of its field of view
_FULL_SHARE = 0.7  # of the usual tissue there; a brain that ends by itself tapers off
_LEAST_CUT_MM3 = 500  # of the densest tissue; healthy brains end a little apart too
_MIDLINE_MM = 15
_MOST_EDGES = 3


class Coverage:
    """Finds missing voxels, as positions among those of `space`. `typical` is the mean image."""

    def __init__(
        self, space: VoxelSpace, typical: Array, kind: MapKind, zero_is_missing: bool
    ) -> None:
        self._space, self._kind, self._zero_is_missing = space, kind, zero_is_missing
        self.voxels = Voxels(np.flatnonzero(space.mask), space.mask.shape)
        has_edges = not (zero_is_missing or kind.is_lesion)
        self._field_of_view = _FieldOfView(space, np.abs(typical)) if has_edges else None

    def missing(self, image: Image, values: Array) -> Array:
        """`values` are the image's `voxels`."""
        if self._kind.is_lesion:
            return np.empty(0, int)
        if self._field_of_view is None:
            return self._with_margin(np.flatnonzero(values == 0))
        is_missing = self._field_of_view.beyond(values)
        if image.unknown is not None:
            is_missing |= self.voxels.of(image.unknown)
        if image.outside is not None and not self._kind.is_modulated:
            is_missing |= self.voxels.of(image.outside)
        return self._with_margin(np.flatnonzero(is_missing))

    def _with_margin(self, missing: Array) -> Array:
        """Add the neighbours of solid missing parts, which interpolation has mixed with them."""
        if not len(missing):
            return missing
        flat, (_, n_y, n_z) = self.voxels.indices, self._space.mask.shape
        around = flat[missing, None] + np.array([1, -1, n_z, -n_z, n_y * n_z, -n_y * n_z])
        is_missing = np.zeros(self._space.mask.size, bool)
        is_missing[flat[missing]] = True
        is_solid = is_missing.take(around, mode="clip").sum(axis=1) >= 3
        is_missing.put(around[is_solid], True, mode="clip")
        return np.flatnonzero(is_missing[flat])


class _FieldOfView:
    """Where a zero may be a value, only the edge of the field of view makes it a missing one.

    That edge is a plane: the image is empty beyond it, and full right up to it. A stroke or a
    resection leaves no such plane.
    """

    def __init__(self, space: VoxelSpace, typical: Array) -> None:
        self._voxels_mm = space.grid.coordinates_mm(space.mask).astype(np.float32)
        self._margin_mm = space.grid.voxel_sizes_mm.max()
        stride = 1 + space.n_voxels // _MOST_POINTS
        chosen = np.random.default_rng(0).permutation(space.n_voxels)[::stride]
        self._chosen = np.sort(chosen)
        self._points_mm = self._voxels_mm[self._chosen]
        density = typical[self._chosen] / np.percentile(typical, 98)
        self._tissue_mm3 = density * stride * space.grid.voxel_volume_mm3
        self._is_dense = density > _DENSE_TISSUE
        self._directions = np.vstack(
            [np.eye(3), -np.eye(3), _spread_directions()], dtype=np.float32
        )
        dense = np.flatnonzero(self._is_dense)
        heights = self._directions @ self._points_mm[dense].T
        n_cap = min(_CAP_POINTS, len(dense))
        self._caps = dense[np.argpartition(heights, -n_cap, axis=1)[:, -n_cap:]]

    def beyond(self, values: Array) -> Array:
        amounts = np.abs(values[self._chosen])
        is_filled = amounts != 0
        is_beyond = np.zeros(len(values), bool)
        suspects = self._directions[~is_filled[self._caps].any(axis=1)]
        if not (len(suspects) and is_filled.any()):
            return is_beyond
        unexplained = self._tissue_mm3.copy()
        for _ in range(_MOST_EDGES):
            direction, cut_mm3 = self._best_plane(suspects, is_filled, unexplained)
            if cut_mm3 < _LEAST_CUT_MM3:
                break
            heights = self._points_mm @ direction
            edge_mm = heights[is_filled].max()
            is_inside = ~is_beyond[self._chosen]
            if self._is_an_edge(direction, edge_mm - heights, amounts, is_inside):
                is_near = self._voxels_mm @ direction > edge_mm - self._margin_mm
                is_beyond |= is_near & (values == 0)
            unexplained[heights > edge_mm] = 0
        return is_beyond

    def _best_plane(
        self, directions: Array, is_filled: Array, tissue: Array
    ) -> tuple[Array, float]:
        """The direction in which the most usual tissue lies beyond the image's last voxel."""
        filled_mm = self._points_mm[is_filled]
        empty_mm, lacking = self._points_mm[~is_filled], tissue[~is_filled]
        for degrees in (7, 3, 1, 0):
            edges_mm = (directions @ filled_mm.T).max(axis=1, keepdims=True)
            cuts_mm3 = (directions @ empty_mm.T > edges_mm) @ lacking
            best = directions[cuts_mm3.argmax()]
            if cuts_mm3.max() < _LEAST_CUT_MM3 / 2:
                break
            turned = best + np.radians(degrees) * np.cross(_spread_directions(16), best)
            directions = unit_rows(np.vstack([best, turned], dtype=np.float32))
        return best, float(cuts_mm3.max())

    def _is_an_edge(
        self, direction: Array, depths_mm: Array, amounts: Array, is_inside: Array
    ) -> bool:
        inner = (depths_mm >= 0) & is_inside
        rim = inner & (depths_mm < max(_EDGE_MM, self._margin_mm))
        if not self._is_dense[rim].any():
            return False
        # An image without one hemisphere is a patient's, and not that of half a field of view.
        is_midline = abs(direction[0]) > 0.95 and abs(self._points_mm[rim, 0].mean()) < _MIDLINE_MM
        fullness = amounts[rim].sum() / self._tissue_mm3[rim].sum()
        usual_fullness = amounts[inner].sum() / self._tissue_mm3[inner].sum()
        return not is_midline and fullness > _FULL_SHARE * usual_fullness


def _spread_directions(number: int = _N_DIRECTIONS) -> Array:
    """Unit vectors that cover the sphere evenly: a Fibonacci lattice."""
    z = np.linspace(-1, 1, 2 * number + 1)[1::2]
    angles = np.pi * (1 + 5**0.5) * np.arange(number)
    radii = np.sqrt(1 - z**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), z])
