"""Masks as people give them: 0 and 1, 0 and 255, labels, or probabilities."""

import numpy as np
from nibabel.affines import apply_affine

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import Source, read_volume
from neurofoci.imaging.resampling import resample


def read_mask(path: Source) -> Volume:
    """The voxels above one half, or above half the top value where that is under 1."""
    volume = read_volume(path)
    values = np.where(np.isfinite(volume.data), volume.data, 0)
    return Volume(values > min(1, values.max()) / 2, volume.grid)


def read_mask_on(path: Source, grid: Grid) -> Array:
    """The voxels of `grid` whose centres lie in the mask. There must be some."""
    mask = resample(read_mask(path), grid, order=0)
    if not mask.any():
        raise InputError(
            f"{path}: the mask is empty, or lies outside the images. Give one in their space."
        )
    return mask


def touched_by(mask: Volume, grid: Grid) -> Array:
    """The voxels of `grid` that a mask reaches, even one that fits between their centres."""
    indices = np.rint(apply_affine(np.linalg.inv(grid.affine), mask.grid.coordinates_mm(mask.data)))
    within = ((indices >= 0) & (indices < grid.shape)).all(axis=1)
    touched = resample(mask, grid, order=0).copy()
    touched[tuple(indices[within].astype(int).T)] = True
    return touched
