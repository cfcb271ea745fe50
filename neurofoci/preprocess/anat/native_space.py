"""Template-space results, put back on the person's own anatomy."""

import numpy as np
import SimpleITK as sitk
from nibabel.affines import from_matvec
from scipy import ndimage, optimize

from neurofoci.imaging.grid import Array, Grid, Volume, bounding_box
from neurofoci.preprocess.registration.itk import pull
from neurofoci.preprocess.registration.regridding import coarsened

_PROBE_MM = 3
_REACH_MM = 8  # around the map, so that no probe misses it


def onto_anatomy(volume: Volume, transform: sitk.Transform, grid: Grid, order: int) -> Array:
    """`itk.pull`, computed only where the map is not zero: most of a T1w lies outside it."""
    result = np.zeros(grid.shape, np.float32, order="F")
    steps = np.maximum(_PROBE_MM // grid.voxel_sizes_mm, 1).astype(int)
    probe = _part(grid, np.zeros(3), np.ceil(grid.shape / steps), steps)
    reach = int(_REACH_MM // volume.grid.voxel_sizes_mm.min()) + 1
    near = ndimage.maximum_filter(volume.data != 0, 2 * reach + 1)
    reached = pull(Volume(near, volume.grid), transform, probe, 0) > 0
    if not reached.any():
        return result
    sides = zip(bounding_box(reached), steps, strict=True)
    box = tuple(slice(side.start * step, side.stop * step) for side, step in sides)
    corner = np.array([side.start for side in box])
    part = _part(grid, corner, np.array(result[box].shape), np.ones(3))
    result[box] = pull(volume, transform, part, order)
    return result


def point_on_anatomy(point_mm: Array, transform: sitk.Transform) -> Array:
    """Where a RAS+ point of the template lies in the T1w, by the transform of `onto_anatomy`."""
    to_lps = np.array([-1.0, -1.0, 1.0])

    def miss_mm(in_t1w_mm: Array) -> Array:
        return np.array(transform.TransformPoint((in_t1w_mm * to_lps).tolist())) * to_lps - point_mm

    def slopes(in_t1w_mm: Array) -> Array:
        return optimize.approx_fprime(in_t1w_mm, miss_mm, _PROBE_MM)

    return optimize.least_squares(miss_mm, np.asarray(point_mm, float), slopes, method="lm").x


def underlay(t1w: Volume) -> Volume:
    """The T1w in bytes, and no finer than 1 mm."""
    small = coarsened(t1w, 1)
    levels = np.clip(small.data / np.percentile(small.data[small.data > 0], 99.8), 0, 1)
    return Volume((255 * levels).astype(np.uint8), small.grid)


def _part(grid: Grid, corner: Array, shape: Array, steps: Array) -> Grid:
    n_x, n_y, n_z = (int(size) for size in shape)
    return Grid((n_x, n_y, n_z), grid.affine @ from_matvec(np.diag(steps).astype(float), corner))
