"""The field from two EPI images with opposite phase encoding.

The same field shifts them in opposite directions. It is found as the smooth field that makes
them equal once the shift and the change of brightness are undone, by Gauss-Newton steps from
coarse to fine.
"""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.preprocess.fieldmaps.distortion import Distortion, Field
from neurofoci.preprocess.registration.first_guess import head_target
from neurofoci.preprocess.registration.greedy import RIGID, align
from neurofoci.preprocess.registration.itk import voxel_centres
from neurofoci.preprocess.registration.morphology import foreground
from neurofoci.preprocess.registration.regridding import blurred, coarsened, sample

# Chosen on known fields applied to the studyforrest run. Each level is a voxel size and a blur.
_LEVELS_MM = (9, 16), (6, 10), (6, 6), (4, 4)
_STIFFNESS = 0.05  # the cost of the shift's squared slope, against squared relative differences
_STEPS = 4
_QUANTILES = np.linspace(0, 1, 101)
_ALIGN_MM = 5


def field_from_opposites(
    first: Volume, second: Volume, axis: int, mm_per_hz: tuple[float, float]
) -> Field:
    """The field on the first's grid. `mm_per_hz` is each image's signed shift along `axis`."""
    grid = first.grid
    points = voxel_centres(grid)
    motion = np.eye(4)
    scale = float(np.mean(np.abs(mm_per_hz)))
    rates = np.array(mm_per_hz) / scale
    first = Volume(first.data / np.median(first.data[foreground(first)]), grid)
    shift_mm = Volume(np.zeros(grid.shape, np.float32), grid)

    def undone(image: Volume, rate: float) -> Volume:
        shift = rate * sample(shift_mm, points) / grid.voxel_sizes_mm[axis]
        return Distortion(Volume(shift, grid), axis).undone(image)

    for voxel_mm, fwhm_mm in _LEVELS_MM:
        other = Volume(sample(second, apply_affine(motion, points)), grid)
        # A spin echo and a gradient echo differ in contrast, which must not pass for distortion.
        first_levels = np.quantile(undone(first, rates[0]).data, _QUANTILES)
        other_levels = np.quantile(undone(other, rates[1]).data, _QUANTILES)
        other = Volume(np.interp(other.data, other_levels, first_levels).astype(np.float32), grid)
        soft = [Volume(smooth(image.data, grid, fwhm_mm), grid) for image in (first, other)]
        small = [coarsened(image, voxel_mm) for image in soft]
        coarse = small[0].grid
        images = [image.data for image in small]
        start = sample(shift_mm, voxel_centres(coarse))
        shift_mm = Volume(_improved(start, images, coarse, axis, rates), coarse)
        fixed, moving = undone(first, rates[0]), undone(other, rates[1])
        fit = align(head_target(fixed, _ALIGN_MM), blurred(moving, _ALIGN_MM), np.eye(4), RIGID)
        motion = motion @ fit.matrix
    mean = Volume((fixed.data + moving.data) / 2, grid)
    return Field(sample(shift_mm, points) / scale, mean)


def _improved(shift_mm: Array, images: list[Array], grid: Grid, axis: int, rates: Array) -> Array:
    sizes_mm = grid.voxel_sizes_mm
    voxels = np.indices(grid.shape, np.float32)
    forward = [_differences(grid.shape, other, 0) / sizes_mm[other] for other in range(3)]
    roughness = _STIFFNESS * sum(difference.T @ difference for difference in forward)
    central = _differences(grid.shape, axis, -1) / (2 * sizes_mm[axis])
    slopes = [np.gradient(image, sizes_mm[axis], axis=axis) for image in images]
    shift = shift_mm.ravel().astype(float)
    for _ in range(_STEPS):
        error, by_shift, by_slope = np.zeros((3, len(shift)))
        for side, rate, image, slope in zip((1, -1), rates, images, slopes, strict=True):
            places = voxels.reshape(3, -1).copy()
            places[axis] += rate * shift / sizes_mm[axis]
            value = ndimage.map_coordinates(image, places, order=1, mode="nearest")
            change = ndimage.map_coordinates(slope, places, order=1, mode="nearest")
            stretch = 1 + rate * (central @ shift)
            error += side * value * stretch
            by_shift += side * rate * change * stretch
            by_slope += side * rate * value
        jacobian = sparse.diags(by_shift) + sparse.diags(by_slope) @ central
        normal = (jacobian.T @ jacobian + roughness).tocsr()
        descent = -(jacobian.T @ error + roughness @ shift)
        preconditioner = sparse.diags(1 / normal.diagonal())
        step, _ = cg(normal, descent, rtol=0.02, maxiter=60, M=preconditioner)
        shift += step
    return shift.reshape(grid.shape).astype(np.float32)


def _differences(shape: tuple[int, ...], axis: int, back: int) -> sparse.csr_matrix:
    """The matrix that gives x[i + 1] - x[i + back] along an axis, held at the faces."""
    places = np.arange(shape[axis])
    rows = sparse.identity(shape[axis], format="csr")
    factors = [sparse.identity(size) for size in shape]
    factors[axis] = rows[np.minimum(places + 1, places[-1])] - rows[np.maximum(places + back, 0)]
    return sparse.kron(sparse.kron(factors[0], factors[1]), factors[2], "csr")
