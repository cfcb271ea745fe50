"""Where a matrix's voxels lie, and its values on coarser lattices and at wider smoothings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from nibabel.affines import from_matvec
from scipy import sparse

from neurofoci.imaging.grid import Array, Grid, Volume, unmask
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import smooth_columns
from neurofoci.parallel import thread_map
from neurofoci.regions.matrix import Index, Matrix

# Chosen on losses planted in real grey-matter maps, from a few millimetres to a hemisphere wide.
FWHM_MM, WIDER_MM = 4.0, (12.0, 28.0)


@dataclass(frozen=True, eq=False)
class VoxelSpace:
    """The voxels `data[mask]`, already smoothed by `fwhm_mm`. `wider_mm` are searched too."""

    mask: Array
    grid: Grid
    fwhm_mm: float = FWHM_MM
    wider_mm: tuple[float, ...] = WIDER_MM

    @cached_property
    def n_voxels(self) -> int:
        return int(self.mask.sum())

    def cells(self, size_mm: float, within: "Cells | None" = None) -> "Cells":
        """Cubes of about this size. Given finer ones, each is made of whole ones of those."""
        unit = within.steps if within else np.ones(3, int)
        counts = np.maximum(1, np.round(size_mm / (unit * self.grid.voxel_sizes_mm)))
        return Cells(self.mask, self.grid, unit * counts.astype(int))

    def further_mm(self, fwhm_mm: float) -> float:
        """The smoothing that takes these voxels to `fwhm_mm`."""
        return float(np.sqrt(max(fwhm_mm**2 - self.fwhm_mm**2, 0)))


class Cells:
    """The voxels of a mask, pooled into cubes of `steps` voxels. Values have a row per cell."""

    def __init__(self, mask: Array, grid: Grid, steps: Array) -> None:
        self.steps, self._voxels = steps, np.argwhere(mask).astype(np.int16)
        positions = self._voxels // steps.astype(np.int16)
        self.occupied = np.zeros(positions.max(axis=0) + 1, bool)
        self.occupied[tuple(positions.T)] = True
        self._numbers = unmask(np.arange(self.occupied.sum(), dtype=np.int32), self.occupied)
        self.of_voxel = self._numbers[tuple(positions.T)]
        self.sizes = np.bincount(self.of_voxel)
        n_x, n_y, n_z = self.occupied.shape
        self.grid = Grid(
            (n_x, n_y, n_z), grid.affine @ from_matvec(np.diag(steps), (steps - 1) / 2)
        )

    def add(self, sums: Array, block: Array, index: Index) -> None:
        """Add each voxel of a block to the row of its cell."""
        cells = self.of_voxel[index]
        low, high, n = cells.min(), cells.max() + 1, len(cells)
        members = np.ones(n, np.float32), cells - low, np.arange(n + 1)
        sums[low:high] += sparse.csc_array(members, (high - low, n)) @ block

    def sums(self, matrix: Matrix, n_jobs: int = 1) -> Array:
        sums, indices = np.zeros((len(self.sizes), matrix.n_people), np.float32), matrix.blocks()
        for index, block in zip(indices, thread_map(matrix.voxels, indices, n_jobs), strict=True):
            self.add(sums, block, index)
        return sums

    def merged(self, sums: Array, finer: "Cells") -> Array:
        """From the sums of finer cells."""
        parents = np.empty(len(finer.sizes), int)
        parents[finer.of_voxel] = self.of_voxel
        members = np.ones(len(parents), np.float32), parents, np.arange(len(parents) + 1)
        return sparse.csc_array(members, (len(self.sizes), len(parents))) @ sums

    def smoothed(self, sums: Array, fwhm_mm: float, counts: Array | None = None) -> Array:
        """The Gaussian-weighted mean around each cell, in place of the sums of `counts` voxels."""
        weights = np.array(self.sizes if counts is None else counts, np.float32)[:, None]
        for values in (sums, weights):
            smooth_columns(values, self.occupied, self.grid, fwhm_mm)
        sums /= np.maximum(weights, 1e-12)
        return sums

    def voxel_weights(self, weights: Array, fwhm_mm: float) -> Array:
        """The weights of the voxels that equal these weights of the `smoothed` cells."""
        totals = self.sizes.astype(np.float32)[:, None]
        smooth_columns(totals, self.occupied, self.grid, fwhm_mm)
        spread = weights[:, None] / totals
        smooth_columns(spread, self.occupied, self.grid, fwhm_mm)
        return spread[self.of_voxel, 0]

    def interpolation(self) -> sparse.csr_array:
        """The matrix (voxels, cells) that interpolates linearly among the occupied cells."""
        places = ((self._voxels - (self.steps - 1) / 2) / self.steps).astype(np.float32)
        below, numbers = np.floor(places).astype(np.int16), np.pad(self._numbers + self.occupied, 1)
        shares = 1 - (places - below), places - below
        corners = list(product(*(range(1 + (step > 1)) for step in self.steps)))
        cells = np.column_stack([numbers[tuple((below + 1 + corner).T)] for corner in corners])
        weights = np.column_stack(
            [shares[i][:, 0] * shares[j][:, 1] * shares[k][:, 2] for i, j, k in corners]
        )
        weights *= cells > 0
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(0, cells.size + 1, len(corners), dtype=np.int32)
        entries = weights.ravel(), np.maximum(cells - 1, 0).ravel(), starts
        return sparse.csr_array(entries, (len(places), len(self.sizes)))


def as_volume(values: Array, spaces: Sequence[VoxelSpace]) -> Array:
    """A value for each column of a matrix, as a 3D array on the grid of its first kind of map.

    Of several kinds, each voxel takes the value furthest from zero.
    """
    parts = np.split(values, np.cumsum([space.n_voxels for space in spaces])[:-1])
    merged, *others = (
        resample(Volume(unmask(part, space.mask), space.grid), spaces[0].grid, order=0)
        for part, space in zip(parts, spaces, strict=True)
    )
    for other in others:
        merged = np.where(np.abs(other) > np.abs(merged), other, merged)
    return merged
