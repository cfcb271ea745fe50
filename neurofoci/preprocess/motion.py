"""Head motion within a series, and sampling each volume where the head then was."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurofoci.confounds import MOTION_COLUMNS
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.preprocess.greedy import RIGID, Target, align
from neurofoci.preprocess.itk import voxel_centres
from neurofoci.preprocess.morphology import dilate, foreground
from neurofoci.preprocess.resolution import along_each_axis, regrid
from neurofoci.progress import track

_SPACING_MM = 6.4  # no multiple of a usual voxel size, so that no shift is favoured
_PADDING = 3  # voxels, as far as the smoothing reaches


@dataclass(frozen=True, eq=False)
class Motion:
    """For each volume of `grid`, a matrix from the reference's RAS+ points to that volume's."""

    matrices: Array
    grid: Grid
    centre_mm: Array

    def table(self) -> pd.DataFrame:
        """Shifts of `centre_mm` in mm, and turns about it in radians: x, then y, then z."""
        shifts = self.matrices[:, :3] @ [*self.centre_mm, 1] - self.centre_mm
        turns = Rotation.from_matrix(self.matrices[:, :3, :3]).as_euler("xyz")
        return pd.DataFrame(np.hstack([shifts, turns]), columns=MOTION_COLUMNS)

    def sample(
        self, index: int, frame: Array, points_mm: Array, order: int = 1, offsets: Array | int = 0
    ) -> Array:
        """Volume `index` at the reference's points, shape (..., 3): one interpolation.

        `offsets` are the distortion at each point, in voxels.
        """
        voxels = np.moveaxis(self._voxels(index, points_mm) + offsets, -1, 0)
        if order > 1:  # as matrix products, this is ten times faster than scipy's own
            frame = along_each_axis([_spline_filter(size, order) for size in frame.shape], frame)
        return ndimage.map_coordinates(frame, voxels, np.float32, order, "reflect", prefilter=False)

    def average(self, frames: Sequence[Array], indices: Array, weights: Array) -> Volume:
        """The weighted sum of some realigned volumes, on the series' own grid."""
        points = voxel_centres(self.grid)
        terms = (
            w * self.sample(i, frames[i], points) for i, w in zip(indices, weights, strict=True)
        )
        return Volume(np.asarray(sum(terms), np.float32), self.grid)

    def seen(self, points_mm: Array, offsets: Array | int = 0) -> Array:
        """Whether each point lies in the field of view in at least 19 of 20 volumes."""
        half = np.array(self.grid.shape) / 2
        indices = range(0, len(self.matrices), 1 + len(self.matrices) // 40)
        places = (self._voxels(index, points_mm) + offsets for index in indices)
        inside = [(abs(voxels + 0.5 - half) <= half).all(axis=-1) for voxels in places]
        return np.mean(inside, axis=0) >= 0.95

    def _voxels(self, index: int, points_mm: Array) -> Array:
        return apply_affine(np.linalg.solve(self.grid.affine, self.matrices[index]), points_mm)


def estimate_motion(
    frames: Sequence[Array], grid: Grid, reference: int, metric: str, fwhm_mm: float
) -> Motion:
    """Align every volume rigidly to `frames[reference]`, both smoothed by `fwhm_mm`."""
    lattice = _inner_lattice(grid)
    fixed = regrid(_prepared(frames[reference], grid, fwhm_mm), lattice)
    head = foreground(Volume(fixed, lattice))
    target = Target(fixed, dilate(head, lattice, 1.5 * _SPACING_MM), lattice)
    matrices = np.tile(np.eye(4), (len(frames), 1, 1))
    for index in track(range(len(frames)), "head motion"):
        if index != reference and frames[index].any():
            moving = _prepared(frames[index], grid, fwhm_mm)
            matrices[index] = align(target, moving, np.eye(4), RIGID, metric).matrix
    return Motion(matrices, grid, lattice.coordinates_mm(target.mask).mean(axis=0))


@cache
def _spline_filter(size: int, order: int) -> Array:
    """The matrix from values along an axis to their spline's coefficients."""
    matrix = ndimage.spline_filter1d(np.eye(size), order, mode="reflect")
    return np.where(abs(matrix) > 1e-9, matrix, 0)  # denormal numbers would slow the product


def _prepared(frame: Array, grid: Grid, fwhm_mm: float) -> Volume:
    """Scaled, smoothed and continued past its faces, which stay put when the head moves."""
    padded = np.pad(frame / np.abs(frame).mean(), _PADDING, "edge")
    wider = Grid(padded.shape, grid.affine @ from_matvec(np.eye(3), [-_PADDING] * 3))
    return Volume(smooth(padded, wider, fwhm_mm), wider)


def _inner_lattice(grid: Grid) -> Grid:
    """Sparse points that keep clear of the outer slices, and at least 8 along each axis."""
    span = np.maximum(np.array(grid.shape) - 3.6, 1)
    steps = np.minimum(_SPACING_MM / grid.voxel_sizes_mm, span / 7.3)
    n_x, n_y, n_z = (int(size) + 1 for size in span / steps)
    return Grid((n_x, n_y, n_z), grid.affine @ from_matvec(np.diag(steps), [1.3] * 3))
