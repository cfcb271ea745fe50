"""A coarse view of images, in which missing patches and failed registrations stand out."""

import numpy as np
from scipy import linalg, ndimage

from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.regions.scales import Cells

_CELL_MM = 6.0  # coarse enough to average out noise, and fine enough to show the large folds
_BLOCK_CELLS = 5  # along each edge of the blocks in which local likeness is measured
_DENSE_TISSUE = 0.4  # of the densest: where nobody healthy has an empty 12 mm cube
_PATCH_REACH = 2  # cells around such a cube that belong to the same hole
_N_PATTERNS, _STEADY_STEPS = 3, 10  # chosen on simulated PET with deficits up to a lobe wide
_CUBE = np.ones((3, 3, 3), bool)


class Patches(Cells):
    """The voxels of a mask, pooled into cells of about 6 mm."""

    def __init__(self, mask: Array, grid: Grid) -> None:
        steps = np.maximum(1, np.round(_CELL_MM / grid.voxel_sizes_mm)).astype(int)
        super().__init__(mask, grid, steps)
        self._fill = self.sizes / steps.prod()
        self._blocks = Cells(self.occupied, self.grid, np.full(3, _BLOCK_CELLS)).of_voxel

    def pool(self, values: Array, missing: Array) -> Array:
        """The mean of each cell, or NaN where any of its voxels is missing."""
        means = np.bincount(self.of_voxel, values) / self.sizes
        means[self.of_voxel[missing]] = np.nan
        return means.astype(np.float32)

    def holes(self, means: Array) -> Array:
        """Which cells of whom, (people, cells), lie in a patch with no data.

        In a grey-matter map, zero may mean no grey matter. It is taken for no data around a
        12 mm cube that is all zeros where other people have dense tissue.
        """
        if not (empty := means == 0).any():
            return empty
        usual = np.nansum(means, axis=0) / np.maximum(1, np.sum(np.abs(means) > 0, axis=0))
        dense = _DENSE_TISSUE * np.percentile(usual, 98)
        expected = ndimage.uniform_filter(unmask(usual * self._fill, self.occupied), 2) > dense
        holes = np.zeros_like(empty)
        for person in np.flatnonzero(empty.any(axis=1)):
            filled = unmask(~empty[person], self.occupied)
            if (seeds := expected & ~ndimage.maximum_filter(filled, 2)).any():
                patch = ndimage.binary_dilation(seeds, _CUBE, _PATCH_REACH, ~filled)
                holes[person] = ndimage.binary_dilation(patch & self.occupied, _CUBE)[self.occupied]
        return holes

    def steady(self, means: Array) -> Array:
        """The half of the cells that follow the cohort's main patterns of variation least.

        A deficit shared by many patients is such a pattern, so these cells avoid it without any
        use of the groups. Each pattern is measured from its value in the cells last chosen.
        """
        usable = np.flatnonzero((means > 0).all(axis=0))
        if len(usable) < len(self.sizes) / 4:
            return np.ones(len(self.sizes), bool)
        changes = means[:, usable]
        np.log(changes, out=changes)
        changes -= changes.mean(axis=0)
        changes -= np.median(changes, axis=1, keepdims=True)
        standard = changes / (changes.std(axis=0) + 1e-9)
        gram, last = standard @ standard.T, len(means) - 1
        del standard
        main = linalg.eigh(gram, subset_by_index=(max(0, last + 1 - _N_PATTERNS), last))[1]
        patterns = main.T @ changes
        chosen = np.ones(len(usable), bool)
        for _ in range(_STEADY_STEPS):
            distances = np.linalg.norm(patterns.T - patterns[:, chosen].mean(axis=1), axis=1)
            chosen = distances <= np.median(distances)
        return np.isin(np.arange(len(self.sizes)), usable[chosen])

    def likeness(self, means: Array, typical: Array) -> float:
        """The correlation of one person's cells with the cohort's, where both are known."""
        known = np.isfinite(means + typical)
        if known.sum() < 3:
            return 0.0
        (first, product), (_, second) = np.cov(
            means[known], typical[known], aweights=self.sizes[known]
        )
        return float(product / np.sqrt(first * second)) if first * second > 0 else 0.0

    def local_likeness(self, means: Array, typical: Array) -> float:
        """The median of that correlation within blocks of 30 mm.

        A failed registration lowers it in most blocks. A lesion, or a hemisphere that is darker
        as a whole, lowers it in few.
        """
        known = np.isfinite(means + typical)
        x, y, blocks = means[known].astype(float), typical[known].astype(float), self._blocks[known]
        counts = np.bincount(blocks)
        x, y = (v - (np.bincount(blocks, v) / np.maximum(counts, 1))[blocks] for v in (x, y))
        xx, yy, xy = (np.bincount(blocks, product) for product in (x * x, y * y, x * y))
        full = counts >= _BLOCK_CELLS**3 / 5
        return float(np.median(xy[full] / np.sqrt(xx * yy + 1e-30)[full])) if full.any() else 0.0
