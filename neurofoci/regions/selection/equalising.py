"""Giving every person the same variance, so that permuting the labels is a fair test.

Patients are often fewer and vary more. A permuted t then finds differences where the means are
equal, and so does Welch's t, since one voxel's variance in a small group is too uncertain. Here
each person's variance is estimated over a neighbourhood, without the labels, and divided out.
"""

import numpy as np

from neurofoci.cohort.cells import Cells, pooling
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.matrix import Index, Matrix, unit_rows
from neurofoci.imaging.grid import Array

_REACH_MM = 20.0  # wide enough for a steady estimate, and narrower than a lobe
_REGION_MM = 16.0
_ENOUGH_PLACES = 8000
_LEAST_VARIANCE = 0.1  # of the average, so that nobody gets an extreme weight


def sample_of(matrix: Matrix, size: int) -> Array:
    """About `size` columns or more, evenly spread."""
    return np.arange(0, matrix.n_voxels, max(1, matrix.n_voxels // size) | 1)


def unmixed(squares: Array, basis: Array) -> Array:
    """Each person's variance, from squared residuals (places, people) that average about 1.

    Removing the covariates in `basis` mixes some of everyone's variance into each residual. Left
    in, that hides a few percent of the difference, which is enough to double the error rate.
    """
    n_people, rank = basis.shape
    leverage = np.square(basis).sum(axis=1).astype(np.float32)
    left = np.maximum(1 - leverage, 1e-3)
    plain = squares / left
    if rank**2 < n_people:  # the same product, by whichever route is shorter
        pairs = (basis[:, :, None] * basis[:, None]).reshape(n_people, -1).astype(np.float32)
        mixed = plain @ pairs @ pairs.T
    else:
        mixed = plain @ np.square(basis @ basis.T, dtype=np.float32)
    variances = np.maximum((squares - mixed + plain * leverage**2) / left**2, plain / 2)
    return np.where(left < 0.01, 1, np.maximum(variances, _LEAST_VARIANCE))


def equalised(residuals: Matrix, fit: CovariateFit, cells: Cells | None = None) -> Matrix:
    """The residuals of `fit`, with everyone's variance made alike in every region.

    Their columns are `cells`. Without those, all columns are one region.
    """
    regions = cells and Cells.cubes(cells.space, cells.space.steps(_REGION_MM))
    region_of = np.zeros(residuals.n_voxels, int)
    if regions and cells:
        region_of = regions.parents_of(cells)
    sample = sample_of(residuals, _ENOUGH_PLACES)
    squares = np.zeros((len(regions) if regions else 1, residuals.n_people), np.float32)
    for index in residuals.blocks(sample):
        block = np.square(unit_rows(residuals.voxels(index)))
        present, members = np.unique(region_of[index], return_inverse=True)
        squares[present] += pooling(members, len(present)) @ block
    if regions:
        regions.smoothed(squares, _REACH_MM, np.bincount(region_of[sample], minlength=len(regions)))
    totals = np.maximum(squares.sum(axis=1, keepdims=True), 1e-30)
    precisions = 1 / unmixed(squares * (residuals.n_people - fit.rank) / totals, fit.basis)
    weights = np.sqrt(precisions / precisions.mean(axis=1, keepdims=True))

    def equalise(block: Array, index: Index) -> Array:
        local = weights[region_of[index]]
        # One step towards the weighted fit, since the plain one leans on those who vary most.
        block -= fit.fitted(block * local * local)
        block *= local
        block -= fit.fitted(block)
        return block

    return residuals.through(equalise)
