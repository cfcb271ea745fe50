"""From an image to a row of the matrix, in the same way for a cohort and for new people."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.smoothing import MaskedSmoother

_MODE_VOXELS = 20_000  # enough to fix the mode to a small fraction of a percent
_MODE_WIDTH, _MODE_STEPS = 0.6, 20  # of the kernel, in robust standard deviations of the ratios


@dataclass(frozen=True, eq=False)
class Preparation:
    """Smoothing within `mask` and, for images in arbitrary units, scaling.

    Attributes
    ----------
    typical : the cohort's mean image in `mask`, before smoothing.
    scaling : "none"; "mode", by the commonest ratio to `typical`; or "region", by the mean of
        `reference`.
    reference : which voxels of `mask` the scaling looks at.
    """

    grid: Grid
    mask: Array
    fwhm_mm: float
    typical: Array
    scaling: str
    reference: Array

    @cached_property
    def _smoother(self) -> MaskedSmoother:
        return MaskedSmoother(self.mask, self.grid, self.fwhm_mm)

    @cached_property
    def _baseline(self) -> tuple[Array, Array]:
        smoothed = self._smoother(self.typical)
        voxels = np.flatnonzero(self.reference & (smoothed > 0))
        voxels = voxels[:: max(1, len(voxels) // _MODE_VOXELS)]
        return voxels, smoothed[voxels]

    def __call__(self, values: Array) -> Array:
        """Prepare `data[mask]`."""
        smoothed = self._smoother(values)
        if self.scaling == "region":
            return smoothed / values[self.reference].mean()
        if self.scaling == "mode":
            voxels, baseline = self._baseline
            return smoothed / np.float32(_mode(smoothed[voxels] / baseline))
        return smoothed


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
