"""Where a matrix's voxels lie, and its values on coarser lattices and at wider smoothings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy import ndimage, sparse

from neurofoci.cohort.matrix import Index, Matrix
from neurofoci.imaging.grid import Array, Grid, Volume, unmask
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import FWHM_PER_SIGMA, filter_columns
from neurofoci.parallel import thread_map

FWHM_MM = 4.0


@dataclass(frozen=True, eq=False)
class VoxelSpace:
    """The voxels `data[mask]`, already smoothed by `fwhm_mm`."""

    mask: Array
    grid: Grid
    fwhm_mm: float = FWHM_MM

    @cached_property
    def n_voxels(self) -> int:
        return int(self.mask.sum())

    @cached_property
    def indices(self) -> Array:
        """Of each voxel along each axis: (3, voxels)."""
        return np.array(np.nonzero(self.mask), np.int16)

    def steps(self, size_mm: float) -> Array:
        """How many voxels come closest to this length, along each axis."""
        return np.maximum(1, np.round(size_mm / self.grid.voxel_sizes_mm)).astype(int)

    def further_mm(self, fwhm_mm: float) -> float:
        """The smoothing that takes these voxels to `fwhm_mm`."""
        return float(np.sqrt(max(fwhm_mm**2 - self.fwhm_mm**2, 0)))


class Cells:
    """The voxels of a space, pooled into boxes. Values have a row per cell.

    Attributes
    ----------
    occupied : which boxes of the lattice hold a voxel, and so are cells.
    of_voxel, sizes : each voxel's cell, and each cell's number of voxels.
    plane_sides : for each plane of cells along the first axis, -1 on the left and 1 on the right.
    """

    def __init__(self, space: VoxelSpace, planes: Sequence[Array], sides: Array) -> None:
        """For each axis, `planes` has the lattice's plane of each plane of voxels. Nothing is
        smoothed or interpolated between planes of the first axis whose `sides` are opposite."""
        self.space, self._voxel_sides = space, sides
        positions = tuple(plane[index] for plane, index in zip(planes, space.indices, strict=True))
        self.occupied = np.zeros([plane[-1] + 1 for plane in planes], bool)
        self.occupied[positions] = True
        self._numbers = np.full(self.occupied.shape, -1, np.int32)
        self._numbers[self.occupied] = np.arange(self.occupied.sum())
        self.of_voxel = self._numbers[positions]
        self.sizes = np.bincount(self.of_voxel)
        self._centres = [_means_by(plane, np.arange(len(plane))) for plane in planes]
        self.plane_sides = np.sign(_means_by(planes[0], sides))

    @classmethod
    def cubes(cls, space: VoxelSpace, steps: Array) -> Self:
        """Of `steps` voxels, counted from the grid's corner."""
        planes = [
            np.arange(size) // step for size, step in zip(space.grid.shape, steps, strict=True)
        ]
        return cls(space, planes, np.zeros(space.grid.shape[0]))

    @classmethod
    def by_side(cls, space: VoxelSpace, steps: Array) -> Self:
        """Counted from the midline, so that each lies in one hemisphere, or in the plane x = 0."""
        sides, (_, n_y, n_z) = space.grid.sides, space.grid.shape
        from_midline = np.where(sides < 0, np.cumsum(sides[::-1] < 0)[::-1], np.cumsum(sides > 0))
        signed = sides * np.ceil(from_midline / steps[0])
        along_x = np.unique(signed, return_inverse=True)[1]
        return cls(space, [along_x, np.arange(n_y) // steps[1], np.arange(n_z) // steps[2]], sides)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def are_voxels(self) -> bool:
        return len(self) == len(self.of_voxel)

    @property
    def sides(self) -> Array:
        return self.plane_sides[np.nonzero(self.occupied)[0]]

    def sums(self, matrix: Matrix, n_jobs: int = 1, finer: "Cells | None" = None) -> Array:
        """Over each cell's voxels: (cells, people). The matrix may hold the means of `finer`
        cells."""
        parents, counts = self.of_voxel, None
        if finer is not None and not finer.are_voxels:
            parents, counts = self.parents_of(finer), finer.sizes.astype(np.float32)[:, None]

        def pooled(index: Index) -> tuple[Array, Array]:
            block = matrix.voxels(index) if counts is None else matrix.voxels(index) * counts[index]
            cells, members = np.unique(parents[index], return_inverse=True)
            return cells, pooling(members, len(cells)) @ block

        sums = np.zeros((len(self), matrix.n_people), np.float32)
        for cells, part in thread_map(pooled, matrix.blocks(), n_jobs):
            sums[cells] += part
        return sums

    def parents_of(self, finer: "Cells") -> Array:
        """The cell in which each finer cell lies."""
        parents = np.empty(len(finer), int)
        parents[finer.of_voxel] = self.of_voxel
        return parents

    def means(self, values: Array) -> Array:
        """Of one value for each voxel."""
        return np.bincount(self.of_voxel, values) / self.sizes

    def smoothed(self, sums: Array, fwhm_mm: float, counts: Array | None = None) -> Array:
        """The Gaussian-weighted mean around each cell, in place of the sums of `counts` voxels."""
        weights = np.array(self.sizes if counts is None else counts, np.float32)[:, None]
        self._blur(sums, fwhm_mm)
        self._blur(weights, fwhm_mm)
        sums /= np.maximum(weights, 1e-12)
        return sums

    def voxel_weights(self, weights: Array, fwhm_mm: float) -> Array:
        """The weights of the voxels that equal these weights of the `smoothed` cells."""
        totals = self.sizes.astype(np.float32)[:, None]
        self._blur(totals, fwhm_mm)
        spread = weights[:, None] / totals
        self._blur(spread, fwhm_mm)
        return spread[self.of_voxel, 0]

    def _blur(self, values: Array, fwhm_mm: float) -> None:
        if not fwhm_mm:
            return
        kernels = []
        for centres, voxel_mm in zip(self._centres, self.space.grid.voxel_sizes_mm, strict=True):
            sigmas = np.subtract.outer(centres, centres) * voxel_mm * FWHM_PER_SIGMA / fwhm_mm
            kernels.append(np.exp(-0.5 * sigmas**2).astype(np.float32) * (np.abs(sigmas) <= 4))
        kernels[0] *= np.outer(self.plane_sides, self.plane_sides) >= 0
        filter_columns(values, self.occupied, kernels)

    def neighbours(self) -> Array:
        """Each cell's next one along each axis, or -1 if there is none on its side: (3, cells)."""
        numbers = np.pad(self._numbers, (0, 1), constant_values=-1)
        places, sides = np.argwhere(self.occupied), self.sides
        following = np.array([numbers[tuple((places + step).T)] for step in np.eye(3, dtype=int)])
        return np.where(sides[following] == sides, following, -1)

    def to_midline(self, values: Array) -> Array:
        """Each cell in the plane x = 0 takes the least of its own value and its two neighbours'."""
        volume = np.full(self.occupied.shape, np.inf)
        volume[self.occupied] = values
        for plane in np.flatnonzero(self.plane_sides == 0):
            volume[plane] = volume[max(plane - 1, 0) : plane + 2].min(axis=0)
        return volume[self.occupied]

    def highest_nearby(self, values: Array, reach_mm: float = 0) -> Array:
        """Around each cell: within this reach, and at least among the adjoining ones."""
        cell_mm = self.space.grid.voxel_sizes_mm * np.divide(
            self.space.grid.shape, self.occupied.shape
        )
        size = 1 + 2 * np.maximum(1, np.round(reach_mm / cell_mm)).astype(int)
        return ndimage.maximum_filter(unmask(values, self.occupied), size)[self.occupied]

    def on_voxels(self, values: Array) -> Array:
        """One value for each cell, interpolated linearly among the cells of each voxel's side."""
        if self.are_voxels:
            return values
        return self._spread(values) / self._reach

    @cached_property
    def _reach(self) -> Array:
        return self._spread(np.ones(len(self)))

    def _spread(self, values: Array) -> Array:
        volume = unmask(values.astype(np.float32), self.occupied)
        for shares in self._shares:  # each product replaces the first axis, and moves it to the end
            volume = np.tensordot(volume, shares, (0, 1))
        return volume[self.space.mask]

    @cached_property
    def _shares(self) -> list[Array]:
        """For each axis: (planes of voxels, planes of cells)."""
        shares = []
        for centres, size in zip(self._centres, self.space.grid.shape, strict=True):
            hats = [np.interp(np.arange(size), centres, peak) for peak in np.eye(len(centres))]
            shares.append(np.array(hats, np.float32).T)
        shares[0] *= np.equal.outer(self._voxel_sides, self.plane_sides)
        return shares

    def interpolation(self, voxels: Array) -> sparse.csr_array:
        """The matrix (these voxels, cells) that does what `on_voxels` does."""
        if self.are_voxels:
            return pooling(voxels, len(self)).T.tocsr()
        corners = []  # for each axis, the two planes of cells around each voxel, with their shares
        for shares, index in zip(self._shares, self.space.indices[:, voxels], strict=True):
            planes = np.argsort(-shares, axis=1)[:, :2]
            largest = np.take_along_axis(shares, planes, axis=1)
            corners.append(list(zip(planes[index].T, largest[index].T, strict=True)))
        cells, weights = [], []
        for (x, x_share), (y, y_share), (z, z_share) in product(*corners):
            cells.append(self._numbers[x, y, z])
            weights.append(x_share * y_share * z_share * (cells[-1] >= 0))
        normalised = np.transpose(weights / np.sum(weights, axis=0))
        starts = np.arange(0, normalised.size + 1, len(cells))
        entries = normalised.ravel(), np.maximum(cells, 0).T.ravel(), starts
        return sparse.csr_array(entries, (len(voxels), len(self)))


def _means_by(numbers: Array, values: Array) -> Array:
    return np.bincount(numbers, values) / np.bincount(numbers)


def pooling(rows: Array, n_rows: int) -> sparse.csc_array:
    """The matrix that adds each row of a block to one of `n_rows`: the one that `rows` names."""
    entries = np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1)
    return sparse.csc_array(entries, (n_rows, len(rows)))


def as_volume(values: Array, space: VoxelSpace, grid: Grid) -> Array:
    """A value for each voxel of a space, as a 3D array on `grid`."""
    return resample(Volume(unmask(values, space.mask), space.grid), grid, order=0)
