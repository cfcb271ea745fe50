"""One kind of map as the analysis takes it, and its values on coarser lattices."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurofoci.cohort.cells import Cells, VoxelSpace
from neurofoci.cohort.matrix import Matrix
from neurofoci.imaging.grid import Array

WIDE_MM = 12.0  # chosen on losses planted in real grey-matter maps
_FINE_CELL_MM, _COARSE_STEPS_MM = 4.0, 8.0


@dataclass(frozen=True, eq=False)
class View:
    """Values with a column for each of `cells`, less their mean over people.

    They are the means of the voxels, smoothed by `further_mm` to `fwhm_mm` in all.
    """

    places: Matrix
    cells: Cells
    fwhm_mm: float
    further_mm: float = 0.0

    def voxel_weights(self, weights: Array) -> Array:
        return self.cells.voxel_weights(weights, self.further_mm)


@dataclass(frozen=True, eq=False)
class MapData:
    """A matrix whose columns are the voxels of `space`. It `may_smooth` further, or not.

    Neighbouring voxels of a smoothed image tell little that is new, so the heavy work is done on
    cells, each of which lies in one hemisphere.
    """

    matrix: Matrix
    space: VoxelSpace
    may_smooth: bool = True
    n_jobs: int = 1

    def of(self, matrix: Matrix) -> "MapData":
        """The same voxels with other values."""
        return self if matrix is self.matrix else replace(self, matrix=matrix)

    @cached_property
    def fine(self) -> View:
        """Cells of about 4 mm, or the voxels themselves if those are no smaller."""
        cells = Cells.by_side(self.space, self.space.steps(_FINE_CELL_MM))
        if cells.are_voxels:
            return View(self.matrix.centred(), cells, self.space.fwhm_mm)
        means = cells.smoothed(cells.sums(self.matrix, self.n_jobs), 0)
        return View(Matrix.of_places(means), cells, self.space.fwhm_mm)

    @cached_property
    def coarse_cells(self) -> Cells:
        """Of about 8 mm, each made of whole fine ones."""
        fine_steps = self.space.steps(_FINE_CELL_MM)
        fine_mm = fine_steps * self.space.grid.voxel_sizes_mm
        counts = np.maximum(1, np.round(_COARSE_STEPS_MM / fine_mm)).astype(int)
        return Cells.by_side(self.space, fine_steps * counts)

    def coarse_sums(self) -> Array:
        """(coarse cells, people), newly made."""
        return self.coarse_cells.sums(self.fine.places, self.n_jobs, self.fine.cells)

    def wide(self, coarse_sums: Array) -> View:
        """The view at the wide smoothing, in place of `coarse_sums`."""
        further_mm = self.space.further_mm(WIDE_MM)
        means = self.coarse_cells.smoothed(coarse_sums, further_mm)
        return View(Matrix(means.T), self.coarse_cells, WIDE_MM, further_mm)
