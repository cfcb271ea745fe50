"""A coarse view of images, in which a failed registration stands out."""

import numpy as np
from scipy import linalg

from neurofoci.cohort.cells import Cells, VoxelSpace
from neurofoci.imaging.grid import Array

_CELL_MM = 6.0  # coarse enough to average out noise, and fine enough to show the large folds
_BLOCK_CELLS = 5  # along each edge of the blocks in which local likeness is measured
_FILLED_SHARE = 0.85  # of the brain's cells in such a block
_N_PATTERNS, _STEADY_STEPS = 3, 10  # chosen on simulated PET with deficits up to a lobe wide


class Patches:
    """The voxels of a brain, pooled into `cells` of about 6 mm."""

    def __init__(self, space: VoxelSpace) -> None:
        self.cells = Cells.cubes(space, space.steps(_CELL_MM))
        blocks = np.argwhere(self.cells.occupied) // _BLOCK_CELLS
        self._blocks: Array = np.asarray(
            np.ravel_multi_index(tuple(blocks.T), blocks.max(axis=0) + 1)
        )
        self._order = np.argsort(self.cells.of_voxel, kind="stable")
        self._starts = np.cumsum(self.cells.sizes) - self.cells.sizes

    def pool(self, values: Array, missing: Array | None = None) -> Array:
        """The mean of each cell, or NaN where it has one of the `missing` voxels."""
        means = np.add.reduceat(values.take(self._order), self._starts) / self.cells.sizes
        if missing is not None:
            means[self.cells.of_voxel[missing]] = np.nan
        return means

    def likeness(self, means: Array, typical: Array) -> float:
        """The correlation of one person's cells with the cohort's, where both are known."""
        is_known = np.isfinite(means + typical)
        if is_known.sum() < 3:
            return 0.0
        weights = self.cells.sizes[is_known] / self.cells.sizes[is_known].sum()
        x = means[is_known] - weights @ means[is_known]
        y = typical[is_known] - weights @ typical[is_known]
        spread = (weights @ x**2) * (weights @ y**2)
        return float(weights @ (x * y) / np.sqrt(spread)) if spread > 0 else 0.0

    def local_likeness(self, means: Array, typical: Array) -> float:
        """The median of that correlation within blocks of 30 mm.

        A failed registration lowers it in most blocks. A lesion, or a hemisphere that is darker
        as a whole, lowers it in few; and a block that is partly empty does not count.
        """
        is_known = np.isfinite(means + typical)
        blocks = self._blocks[is_known]
        counts = np.bincount(blocks)

        def centred(values: Array) -> Array:
            return values - (np.bincount(blocks, values) / np.maximum(counts, 1))[blocks]

        x, y = centred(means[is_known]), centred(typical[is_known])
        xx, yy, xy = (np.bincount(blocks, product) for product in (x * x, y * y, x * y))
        n_filled = np.bincount(blocks, means[is_known] != 0)
        is_full = n_filled >= np.maximum(_BLOCK_CELLS**3 / 5, _FILLED_SHARE * counts)
        correlations = xy[is_full] / np.sqrt(xx * yy + 1e-30)[is_full]
        return float(np.median(correlations)) if is_full.any() else 0.0

    def steady(self, means: Array) -> Array:
        """The half of the cells that follow the main patterns of some people's `means` least.

        A deficit shared by many patients is such a pattern, so these cells avoid it without any
        use of the groups. Each pattern is measured from its value in the cells last chosen.
        """
        usable = np.flatnonzero((means > 0).all(axis=0))
        if len(usable) < len(self.cells) / 4:
            return np.ones(len(self.cells), bool)
        changes = np.log(means[:, usable])
        changes -= changes.mean(axis=0)
        changes -= np.median(changes, axis=1, keepdims=True)
        standard = changes / (changes.std(axis=0) + 1e-9)
        last = len(means) - 1
        first = max(0, last + 1 - _N_PATTERNS)
        loadings = linalg.eigh(standard @ standard.T, subset_by_index=(first, last))[1]
        patterns = loadings.T @ changes
        is_chosen = np.ones(len(usable), bool)
        for _ in range(_STEADY_STEPS):
            distances = np.linalg.norm(patterns.T - patterns[:, is_chosen].mean(axis=1), axis=1)
            is_chosen = distances <= np.median(distances)
        return np.isin(np.arange(len(self.cells)), usable[is_chosen])
