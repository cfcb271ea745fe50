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
from neurofoci.imaging.smoothing import FWHM_PER_SIGMA
from neurofoci.motion import in_millimetres
from neurofoci.preprocess.registration.greedy import RIGID, SQUARED_DIFFERENCE, Target, align
from neurofoci.preprocess.registration.itk import voxel_centres
from neurofoci.preprocess.registration.morphology import dilate, foreground
from neurofoci.preprocess.registration.regridding import along_each_axis, regrid, sample
from neurofoci.progress import track

_SPACING_MM = 6.4  # no multiple of a usual voxel size, so that no shift is favoured
_MOST_STEPS, _SETTLED_MM = 60, 0.005  # a usual volume takes 3 steps, and a jolt of 2 cm about 20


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
            weight * self.sample(index, frames[index], points)
            for index, weight in zip(indices, weights, strict=True)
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
    # The image continues past its faces, which stay put when the head moves.
    kernels = [
        ndimage.gaussian_filter1d(np.eye(size), fwhm_mm / FWHM_PER_SIGMA / size_mm, mode="nearest")
        for size, size_mm in zip(grid.shape, grid.voxel_sizes_mm, strict=True)
    ]

    def prepared(index: int) -> Volume:
        soft = along_each_axis(kernels, frames[index])
        return Volume(soft / np.abs(soft).mean(), grid)

    lattice = _inner_lattice(grid)
    fixed = prepared(reference)
    sparse = Volume(regrid(fixed, lattice), lattice)
    target = Target(sparse.data, dilate(foreground(sparse), lattice, 1.5 * _SPACING_MM), lattice)
    points = lattice.coordinates_mm(target.mask)
    least_squares = _LeastSquares(fixed, points)
    matrices = np.tile(np.eye(4), (len(frames), 1, 1))
    for index in track(range(len(frames)), "head motion"):
        if index == reference or not frames[index].any():
            continue
        if metric == SQUARED_DIFFERENCE:
            matrices[index] = least_squares.align(prepared(index))
        else:
            matrices[index] = align(target, prepared(index), np.eye(4), RIGID, metric).matrix
    return Motion(matrices, grid, points.mean(axis=0))


class _LeastSquares:
    """Rigid alignment of many volumes of one contrast to one, by Gauss-Newton steps.

    The derivatives are those of the fixed image, so they are computed once for all volumes. That
    makes it several times faster than a general registration.
    """

    def __init__(self, fixed: Volume, points_mm: Array) -> None:
        self._points, self._centre = points_mm, points_mm.mean(axis=0)
        self._values = sample(fixed, points_mm)
        step_mm = fixed.grid.voxel_sizes_mm.min() / 2
        differences = [
            sample(fixed, points_mm + step) - sample(fixed, points_mm - step)
            for step in step_mm * np.eye(3)
        ]
        slopes = np.transpose(differences) / (2 * step_mm)
        turns = np.cross(points_mm - self._centre, slopes)
        # The last column takes up any change of the whole volume's brightness.
        self._derivatives = np.column_stack([slopes, turns, self._values]).astype(float)

    def align(self, moving: Volume) -> Array:
        matrix = np.eye(4)
        for _ in range(_MOST_STEPS):
            voxels = apply_affine(np.linalg.solve(moving.grid.affine, matrix), self._points)
            seen = ndimage.map_coordinates(moving.data, voxels.T, order=1, cval=np.nan)
            inside = np.isfinite(seen)
            rows = self._derivatives[inside]
            errors = (self._values - seen)[inside]
            solution = np.linalg.lstsq(rows.T @ rows, rows.T @ errors)[0]
            shift, angles = solution[:3], solution[3:6]
            turn = Rotation.from_rotvec(angles).as_matrix()
            matrix = matrix @ from_matvec(turn, self._centre - turn @ self._centre + shift)
            if np.abs(in_millimetres(np.r_[shift, angles])).max() < _SETTLED_MM:
                break
        return matrix


@cache
def _spline_filter(size: int, order: int) -> Array:
    """The matrix from values along an axis to their spline's coefficients."""
    matrix = ndimage.spline_filter1d(np.eye(size), order, mode="reflect")
    return np.where(abs(matrix) > 1e-9, matrix, 0)  # denormal numbers would slow the product


def _inner_lattice(grid: Grid) -> Grid:
    """Sparse points that keep clear of the outer slices, and at least 8 along each axis."""
    span = np.maximum(np.array(grid.shape) - 3.6, 1)
    steps = np.minimum(_SPACING_MM / grid.voxel_sizes_mm, span / 7.3)
    n_x, n_y, n_z = (int(size) + 1 for size in span / steps)
    return Grid((n_x, n_y, n_z), grid.affine @ from_matvec(np.diag(steps), [1.3] * 3))
