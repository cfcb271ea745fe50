"""Operations on masks, with distances in mm whatever the voxel size."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.preprocess.registration.itk import to_array, to_image
from neurofoci.preprocess.registration.regridding import box_around

_SMALLEST_MM3 = 30_000  # a fiftieth of an adult brain, so that a thin slab passes


class NoHeadError(InputError):
    """Raised on arrays, so the message does not name the file."""


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Say in which file no head was found."""
    try:
        yield
    except NoHeadError as error:
        raise InputError(f"{path}: {error}") from error


def dilate(mask: Array, grid: Grid, radius_mm: float) -> Array:
    grown = np.zeros(mask.shape, bool)
    if mask.any():
        box, _ = box_around(mask, grid, np.ceil(radius_mm / grid.voxel_sizes_mm).astype(int))
        squares = np.where(mask[box], np.float32(0), np.float32(np.inf))
        for axis, size_mm in enumerate(grid.voxel_sizes_mm.tolist()):
            _spread(np.moveaxis(squares, axis, 0), size_mm, int((radius_mm + 1e-3) / size_mm))
        grown[box] = squares <= (radius_mm + 1e-3) ** 2
    return grown


def _spread(squares: Array, size_mm: float, reach: int) -> None:
    """Carry squared distances along the first axis, in place.

    For a reach of a few voxels, this is several times faster than a whole distance transform.
    """
    before = squares.copy(order="K")
    for step in range(1, reach + 1):
        further = before + (step * size_mm) ** 2
        np.minimum(squares[step:], further[:-step], out=squares[step:])
        np.minimum(squares[:-step], further[step:], out=squares[:-step])


def erode(mask: Array, grid: Grid, radius_mm: float) -> Array:
    """The faces of the image do not count as an edge."""
    return mask & ~dilate(ndimage.binary_dilation(mask) & ~mask, grid, radius_mm)


def largest_part(mask: Array) -> Array:
    labels, count = ndimage.label(mask)
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax() if count else mask


def foreground(volume: Volume) -> Array:
    """The largest bright object, filled: the head of a T1w, the brain of an EPI or FDG image."""
    # The square root keeps bright fat, or tissue near a coil, from setting the threshold.
    values = np.sqrt(np.clip(volume.data, 0, np.percentile(volume.data, 99)))
    bright = to_array(sitk.OtsuThreshold(to_image(values, volume.grid), 0, 1)) > 0
    found = ndimage.binary_fill_holes(largest_part(ndimage.binary_opening(bright)))
    if found.sum() * volume.grid.voxel_volume_mm3 < _SMALLEST_MM3:
        raise NoHeadError("no head can be seen in it. Look at the image, and at its voxel sizes.")
    return found
