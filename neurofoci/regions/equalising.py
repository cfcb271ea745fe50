"""Giving every person the same variance, so that permuting the labels is a fair test.

Patients are often fewer and vary more. A permuted t then finds differences where the means are
equal, and so does Welch's t, since one voxel's variance in a small group is too uncertain. Here
each person's variance is estimated over a neighbourhood, without the labels, and divided out.
"""

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.matrix import Index, Matrix, unit_rows
from neurofoci.regions.scales import VoxelSpace

_REACH_MM, _CELL_MM = 20.0, 8.0  # wide enough for a steady estimate, and narrower than a lobe
_ENOUGH_VOXELS = 24_000  # one for each 4 mm cube of a brain
_LEAST_VARIANCE = 0.1  # of the average, so that nobody gets an extreme weight


def sample_of(matrix: Matrix, size: int) -> Array:
    """About `size` voxels or more, evenly spread."""
    return np.arange(0, matrix.n_voxels, max(1, matrix.n_voxels // size) | 1)


def unmixed(squares: Array, basis: Array) -> Array:
    """Each person's variance, from squared residuals (places, people) that average about 1.

    Removing the covariates in `basis` mixes some of everyone's variance into each residual. Left
    in, that hides a few percent of the difference, which is enough to double the error rate.
    """
    leverage = np.square(basis).sum(axis=1).astype(np.float32)
    left = np.maximum(1 - leverage, 1e-3)
    plain, rank = squares / left, basis.shape[1]
    if rank**2 < len(basis):  # the same product, by whichever route is shorter
        pairs = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1).astype(np.float32)
        mixed = plain @ pairs @ pairs.T
    else:
        mixed = plain @ np.square(basis @ basis.T, dtype=np.float32)
    variances = np.maximum((squares - mixed + plain * leverage**2) / left**2, plain / 2)
    return np.where(left < 0.01, 1, np.maximum(variances, _LEAST_VARIANCE))


def equalised(matrix: Matrix, fit: CovariateFit, space: VoxelSpace | None) -> Matrix:
    """The residuals of the covariates, with everyone's variance made alike in every region.

    Without a `space`, all the voxels are one region.
    """
    residuals, freedom = fit.removed_from(matrix), matrix.n_people - fit.rank
    cells = space.cells(_CELL_MM) if space else None
    region = cells.of_voxel if cells else np.zeros(matrix.n_voxels, int)
    sample = sample_of(matrix, _ENOUGH_VOXELS)
    squares = np.zeros((region.max() + 1, matrix.n_people), np.float32)
    for index in matrix.blocks(sample):
        block = freedom * np.square(unit_rows(residuals.voxels(index)))
        if cells:
            cells.add(squares, block, index)
        else:
            squares += block.sum(axis=0) / len(sample)
    if cells:
        cells.smoothed(squares, _REACH_MM, np.bincount(region[sample], minlength=len(squares)))
    precisions = 1 / unmixed(squares, fit.basis)
    weights = np.sqrt(precisions / precisions.mean(axis=1, keepdims=True))

    def equalise(block: Array, index: Index) -> Array:
        own = weights[region[index]]
        # One step towards the weighted fit, since the plain one leans on those who vary most.
        block -= fit.fitted(block * own * own)
        block *= own
        block -= fit.fitted(block)
        return block

    return residuals.through(equalise)
