"""A matrix file less its fit on the covariates."""

from pathlib import Path

import numpy as np

from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.matrix import Matrix, write_matrix
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array


def residualise_file(source: str | Path, target: Path, covariates: Array, n_jobs: int = 1) -> Array:
    """Write a .npy matrix's residuals in Fortran order. Returns each column's coefficients."""
    fit, matrix = CovariateFit(covariates), Matrix.open(source)
    if matrix.n_people != len(covariates):
        raise InputError(
            f"{source}: it has {matrix.n_people} rows. Give one for each of {len(covariates)} "
            "people."
        )
    coefficients = matrix.stack(lambda block: fit.coefficients(block).T, n_jobs=n_jobs).T
    if not np.isfinite(coefficients).all():
        raise InputError(f"{source}: it holds NaN or infinite values. Leave those voxels out.")
    blocks = fit.removed_from(matrix).map(lambda block: block, n_jobs=n_jobs)
    write_matrix(target, (matrix.n_people, matrix.n_voxels), blocks, by_voxel=True)
    return coefficients
