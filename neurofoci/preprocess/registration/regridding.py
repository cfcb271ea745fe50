"""An image on a coarser or finer grid, or at single points."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from neurofoci.imaging.grid import Array, Grid, Volume, bounding_box
from neurofoci.imaging.smoothing import FWHM_PER_SIGMA, smooth
from neurofoci.preprocess.registration.itk import linear, pull

_BAND = 48  # columns; the quickest for a T1w of 0.7 mm


def coarsened(volume: Volume, voxel_mm: float) -> Volume:
    """The same field of view, with no voxel side much under `voxel_mm`."""
    grid = volume.grid
    coarse = _coarse_grid(grid, voxel_mm)
    if coarse is grid:
        return volume
    sigmas = _antialiasing_mm(grid, voxel_mm) / FWHM_PER_SIGMA / grid.voxel_sizes_mm
    weights = [
        ndimage.gaussian_filter1d(shares, sigma, axis=0, mode="constant")
        for shares, sigma in zip(_linear_weights(grid, coarse), sigmas, strict=True)
    ]
    return Volume(along_each_axis(weights, volume.data), coarse)


def box_around(mask: Array, grid: Grid, margin: Array | int) -> tuple[tuple[slice, ...], Grid]:
    """The box that holds a mask and `margin` more voxels on each side, and the box's own grid."""
    sides = np.array([(side.start, side.stop) for side in bounding_box(mask)]).T
    low, high = np.maximum(sides[0] - margin, 0), np.minimum(sides[1] + margin, grid.shape)
    n_x, n_y, n_z = (int(size) for size in high - low)
    inner = Grid((n_x, n_y, n_z), grid.affine @ from_matvec(np.eye(3), low))
    return tuple(map(slice, low, high)), inner


def blurred(volume: Volume, voxel_mm: float) -> Volume:
    """Smoothed enough to be sampled every `voxel_mm` without aliasing."""
    grid = volume.grid
    return Volume(smooth(volume.data, grid, _antialiasing_mm(grid, voxel_mm)), grid)


def regrid(volume: Volume, grid: Grid) -> Array:
    """Resample within one space. Unlike `imaging.resample`, it keeps the outer half voxel."""
    axes = np.linalg.solve(volume.grid.affine, grid.affine)[:3, :3]
    if np.allclose(axes, np.diag(axes.diagonal())):
        return along_each_axis(_linear_weights(volume.grid, grid), volume.data)
    return pull(volume, linear(np.eye(4)), grid)


def pull_smooth(volume: Volume, transform: sitk.Transform, grid: Grid) -> Array:
    """`itk.pull` of a smooth image onto a finer grid, with the transform at its own resolution."""
    coarse = _coarse_grid(grid, volume.grid.voxel_sizes_mm.min())
    return regrid(Volume(pull(volume, transform, coarse), coarse), grid)


def sample(volume: Volume, points_mm: Array) -> Array:
    """Linear interpolation at points of shape (..., 3). Beyond its faces, the image continues."""
    voxels = np.moveaxis(apply_affine(np.linalg.inv(volume.grid.affine), points_mm), -1, 0)
    return ndimage.map_coordinates(volume.data, voxels, np.float32, 1, "nearest")


def along_each_axis(matrices: Sequence[Array], data: Array) -> Array:
    """Multiply by a matrix of shape (old size, new size) along each axis, in float32.

    The axes are taken in the order of memory, since transposing a large image takes longer than
    the products. The result is in ITK's order.
    """
    order = np.argsort(np.abs(data.strides))[::-1]
    result = np.ascontiguousarray(data.transpose(order), np.float32)
    for axis in order:  # each product moves the first axis to the end
        result = _banded_product(result.reshape(len(matrices[axis]), -1).T, matrices[axis])
    result = result.reshape([matrices[axis].shape[1] for axis in order])
    return np.asfortranarray(result.transpose(np.argsort(order)))


def _coarse_grid(grid: Grid, voxel_mm: float) -> Grid:
    factors = voxel_mm / grid.voxel_sizes_mm
    factors[factors < 1.2] = 1
    if (factors == 1).all():
        return grid
    shape = np.maximum(np.round(grid.shape / factors), 1)
    offset = (np.array(grid.shape) - 1 - (shape - 1) * factors) / 2
    n_x, n_y, n_z = (int(size) for size in shape)
    affine = grid.affine @ from_matvec(np.diag(factors), offset)
    return Grid((n_x, n_y, n_z), affine, grid.stored_axes)


def _banded_product(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, a few columns at a time, without the zeros far from the diagonal."""
    product = np.zeros((len(rows), matrix.shape[1]), np.float32)
    for first in range(0, matrix.shape[1], _BAND):
        columns = slice(first, first + _BAND)
        if len(used := np.flatnonzero(matrix[:, columns].any(axis=1))):
            band = slice(used[0], used[-1] + 1)
            np.matmul(rows[:, band], np.float32(matrix[band, columns]), out=product[:, columns])
    return product


def _linear_weights(source: Grid, grid: Grid) -> list[Array]:
    """Linear interpolation between grids with parallel axes, as a matrix for each axis."""
    to_source = np.linalg.solve(source.affine, grid.affine)
    weights = []
    for axis, size in enumerate(source.shape):
        places = to_source[axis, axis] * np.arange(grid.shape[axis]) + to_source[axis, 3]
        inner = places.clip(0, size - 1)
        shares = np.maximum(1 - np.abs(np.subtract.outer(np.arange(size), inner)), 0)
        weights.append(shares * (np.abs(places - inner) <= 0.5))
    return weights


def _antialiasing_mm(grid: Grid, voxel_mm: float) -> float:
    return float(np.sqrt(max(voxel_mm**2 - grid.voxel_sizes_mm.min() ** 2, 0)))
