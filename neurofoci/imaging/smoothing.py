"""Gaussian smoothing as three small matrix products, several times faster than convolving."""

import numpy as np

from neurofoci.imaging.grid import Array, Grid, Volume, bounding_box
from neurofoci.imaging.resampling import resample

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))
_STACK_VALUES = 2**21  # smoothed at once: 8 MB, which stays in the processor's cache
_BAND = 16  # columns of a kernel that are multiplied at once
_SLAB_VALUES, _LEAST_PLANES = 2**16, 8

Band = tuple[slice, slice]  # the rows and columns of a part of a kernel


def smooth(data: Array, grid: Grid, fwhm_mm: float) -> Array:
    """Smooth a finite 3D array, taking everything beyond its faces as zero."""
    return _apply(_kernels(data.shape, grid, fwhm_mm), data)


def smooth_onto(volume: Volume, grid: Grid, fwhm_mm: float) -> Array:
    """Smooth a volume and interpolate it on `grid`: in one step, where their axes are parallel."""
    to_source = np.linalg.solve(volume.grid.affine, grid.affine)
    if np.abs(to_source[:3, :3] - np.diag(to_source.diagonal()[:3])).max() > 1e-9:
        return resample(Volume(smooth(volume.data, volume.grid, fwhm_mm), volume.grid), grid)
    gaussians, kernels = _kernels(volume.grid.shape, volume.grid, fwhm_mm), []
    for axis, size in enumerate(volume.grid.shape):
        places = to_source[axis, axis] * np.arange(grid.shape[axis]) + to_source[axis, 3]
        shares = np.maximum(1 - np.abs(np.subtract.outer(np.arange(size), places)), 0)
        shares = (shares * ((places >= 0) & (places <= size - 1))).astype(np.float32)
        kernels.append(gaussians[axis] @ shares if gaussians else shares)
    return np.ascontiguousarray(_apply(kernels[::-1], volume.data.T).T)  # a file's own order


class MaskedSmoother:
    """Smooths the voxels of a mask among themselves: nothing outside leaks in or dims the edge.

    Call it with `data[mask]`; it returns float32 values in the same order. With
    `sides_apart`, nothing passes from one hemisphere to the other.
    """

    def __init__(self, mask: Array, grid: Grid, fwhm_mm: float, sides_apart: bool = False) -> None:
        box = bounding_box(mask)
        mask = np.ascontiguousarray(mask[box])
        self._shape = mask.shape
        self._places = np.flatnonzero(mask)  # indexing by these is twice as fast
        self._slabs: list[_Slab] = []
        if not (kernels := _kernels(mask.shape, grid, fwhm_mm)):
            return
        if sides_apart:
            sides = grid.sides[box[0]]
            kernels[0] = kernels[0] * (np.outer(sides, sides) >= 0)
        thickness = max(_LEAST_PLANES, _SLAB_VALUES // mask[0].size)
        for sources, planes in _bands(kernels[0], thickness):
            if mask[planes].any():
                self._slabs.append(_Slab(mask, kernels, sources, planes))
        self._weights = self._sums(np.ones(len(self._places), np.float32))

    def __call__(self, values: Array) -> Array:
        if not self._slabs:
            return np.array(values, np.float32)
        smoothed = self._sums(values)
        smoothed /= self._weights
        return smoothed

    def _sums(self, values: Array) -> Array:
        box = np.zeros(self._shape, np.float32)
        box.ravel()[self._places] = values
        sums = np.empty(len(self._places), np.float32)
        for slab in self._slabs:
            slab.smooth(box, sums)
        return sums


class _Slab:
    """A few `planes` of a mask, which are smoothed from the planes `sources`.

    They stay in the processor's cache for all three axes, and the empty space around the mask is
    passed over. At 1 mm, that halves the time.
    """

    def __init__(self, mask: Array, kernels: list[Array], sources: slice, planes: slice) -> None:
        _, from_y, self._from_z = bounding_box(mask[sources])
        _, to_y, to_z = bounding_box(mask[planes])
        self._sources = sources, from_y
        self._along_x = np.ascontiguousarray(kernels[0][sources, planes].T)
        self._along_y = kernels[1][from_y, to_y]
        self._along_z = kernels[2][self._from_z, to_z]
        self._y_bands, self._z_bands = _bands(self._along_y), _bands(self._along_z)
        self._places = np.flatnonzero(mask[planes, to_y, to_z])
        n_before = np.count_nonzero(mask[: planes.start])
        self._voxels = slice(n_before, n_before + len(self._places))

    def smooth(self, box: Array, sums: Array) -> None:
        """Write this slab's part of `sums`, which has a value for each voxel of the mask."""
        sources = box[self._sources]
        after_x = self._along_x @ sources.reshape(len(sources), -1)
        after_x = after_x.reshape(-1, *sources.shape[1:])[:, :, self._from_z]
        n_planes, _, n_z = after_x.shape
        after_y = np.empty((n_planes, self._along_y.shape[1], n_z), np.float32)
        for rows, columns in self._y_bands:
            np.matmul(self._along_y[rows, columns].T, after_x[:, rows], out=after_y[:, columns])
        after_z = _banded_product(after_y.reshape(-1, n_z), self._along_z, self._z_bands)
        after_z.take(self._places, out=sums[self._voxels], mode="clip")  # "raise" would copy


def smooth_columns(values: Array, mask: Array, grid: Grid, fwhm_mm: float) -> None:
    """Smooth each column of (voxels of `mask`, images) in place, with zeros around the mask."""
    mask = mask[bounding_box(mask)]
    if kernels := _kernels(mask.shape, grid, fwhm_mm):
        filter_columns(values, mask, kernels)


def filter_columns(values: Array, mask: Array, kernels: list[Array]) -> None:
    """The same with a square matrix for each axis of `mask`."""
    (n_x, n_y, n_z), places = mask.shape, np.flatnonzero(mask)
    step = max(1, _STACK_VALUES // mask.size)
    for start in range(0, values.shape[1], step):
        columns = values[:, start : start + step]
        stack = np.zeros((mask.size, columns.shape[1]), np.float32)
        stack[places] = columns
        stack = kernels[0] @ stack.reshape(n_x, -1)
        stack = kernels[1] @ stack.reshape(n_x, n_y, -1)
        stack = kernels[2] @ stack.reshape(n_x * n_y, n_z, -1)
        columns[:] = stack.reshape(mask.size, -1)[places]


def _kernels(shape: tuple[int, ...], grid: Grid, fwhm_mm: float) -> list[Array]:
    if not fwhm_mm:
        return []
    kernels = []
    for size, sigma in zip(shape, fwhm_mm / FWHM_PER_SIGMA / grid.voxel_sizes_mm, strict=True):
        radius = int(4 * sigma + 0.5)
        offsets = np.subtract.outer(np.arange(size), np.arange(size))
        weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (np.abs(offsets) <= radius)
        total = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2).sum()
        kernels.append((weights / total).astype(np.float32))
    return kernels


def _apply(kernels: list[Array], data: Array) -> Array:
    result = np.ascontiguousarray(data, np.float32)
    for kernel in kernels:  # each product smooths the first axis and moves it to the end
        lines = result.reshape(len(kernel), -1).T
        result = _banded_product(lines, kernel, _bands(kernel))
    return result.reshape([kernel.shape[1] for kernel in kernels] or data.shape)


def _banded_product(lines: Array, kernel: Array, bands: list[Band]) -> Array:
    product = np.empty((len(lines), kernel.shape[1]), np.float32)
    for rows, columns in bands:
        np.matmul(lines[:, rows], kernel[rows, columns], out=product[:, columns])
    return product


def _bands(kernel: Array, width: int = _BAND) -> list[Band]:
    """The parts of a kernel that are not zero; or all of it, unless they are under half."""
    bands, area = [], 0
    for start in range(0, kernel.shape[1], width):
        rows = np.flatnonzero(kernel[:, start : start + width].any(axis=1))
        first, last = (rows[0], rows[-1]) if len(rows) else (0, 0)
        bands.append((slice(first, last + 1), slice(start, start + width)))
        area += (last + 1 - first) * width
    whole = slice(0, kernel.shape[0]), slice(0, kernel.shape[1])
    return bands if 2 * area < kernel.size else [whole]
