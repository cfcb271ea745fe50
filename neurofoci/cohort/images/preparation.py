"""From an image to a row of the matrix, in the same way for a cohort and for new people."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from neurofoci.cohort.cells import VoxelSpace
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.smoothing import MaskedSmoother

Divisor = Literal["none", "mode", "region", "mean", "norm"]
_MODE_VOXELS = 20_000  # enough to fix the mode to a small fraction of a percent
_MODE_WIDTH, _MODE_STEPS = 0.6, 20  # of the kernel, in robust standard deviations of the ratios


@dataclass(frozen=True, eq=False)
class Preparation:
    """Smoothing within `mask` and, for images in arbitrary units, scaling.

    Attributes
    ----------
    brain : all the tissue that the images show. Checks and the scaling look at this.
    mask : the part of it that is analysed.
    typical : the cohort's mean image in `brain`, before smoothing, with a mean size of 1.
    scaling : what an image is divided by: "none"; "mode", its commonest ratio to `typical`;
        "region", its mean in `reference`; "mean", that in `brain`; or "norm", its length.
    reference : which voxels of `brain` the mode and the region are taken from.
    sides_apart : each hemisphere is smoothed on its own.
    """

    grid: Grid
    brain: Array
    mask: Array
    fwhm_mm: float
    typical: Array
    scaling: Divisor
    reference: Array
    sides_apart: bool = True

    @cached_property
    def space(self) -> VoxelSpace:
        return VoxelSpace(self.mask, self.grid, self.fwhm_mm)

    @cached_property
    def brain_space(self) -> VoxelSpace:
        return VoxelSpace(self.brain, self.grid, self.fwhm_mm)

    @cached_property
    def analysed(self) -> Array:
        """Which voxels of `brain` are in `mask`."""
        return self.mask[self.brain]

    @property
    def is_whole(self) -> bool:
        return self.space.n_voxels == self.brain_space.n_voxels

    @property
    def is_signed(self) -> bool:
        """Whether values lie on both sides of zero, as z scores do. They then have no gain."""
        return bool(self.typical.sum() < 0.9 * np.abs(self.typical).sum())

    @cached_property
    def _smoother(self) -> MaskedSmoother:
        return MaskedSmoother(self.mask, self.grid, self.fwhm_mm, self.sides_apart)

    @cached_property
    def _brain_smoother(self) -> MaskedSmoother:
        return MaskedSmoother(self.brain, self.grid, self.fwhm_mm, self.sides_apart)

    @cached_property
    def _baseline(self) -> tuple[Array, Array]:
        smoothed = self._brain_smoother(self.typical)
        voxels = np.flatnonzero(self.reference & (smoothed > 0))
        voxels = voxels[:: max(1, len(voxels) // _MODE_VOXELS)]
        return voxels, smoothed[voxels]

    def __call__(self, values: Array) -> Array:
        """Prepare `data[brain]`."""
        smoothed = self.smoothed(values)
        return smoothed / self.divisor(self.scaling, values, smoothed)

    def smoothed(self, values: Array) -> Array:
        return self._smoother(values if self.is_whole else values[self.analysed])

    def divisor(self, scaling: Divisor, values: Array, smoothed: Array) -> np.float32:
        if scaling == "region":
            return np.float32(values[self.reference].mean())
        if scaling == "mean":
            return np.float32(values.mean())
        if scaling == "norm":
            return np.float32(np.linalg.norm(smoothed) or 1)
        if scaling == "mode":
            voxels, baseline = self._baseline
            whole = smoothed if self.is_whole else self._brain_smoother(values)
            return np.float32(_mode(whole[voxels] / baseline))
        return np.float32(1)


def _mode(ratios: Array) -> float:
    """The peak of the ratios' density, by mean shift from their median.

    One person's lesion pulls a mean, and even a median, towards itself. The peak stays with the
    unaffected voxels.
    """
    centre = np.median(ratios)
    width = _MODE_WIDTH * 1.4826 * np.median(np.abs(ratios - centre))
    for _ in range(_MODE_STEPS if width else 0):
        weights = np.exp(-0.5 * np.square((ratios - centre) / width))
        centre = weights @ ratios / weights.sum()
    return float(centre)
