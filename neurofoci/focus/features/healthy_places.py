"""A smooth prior by place: where healthy brains give candidates that look like a focus."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from neurofoci.focus.networks import SHIPPED
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid, template_on

FILE = "healthy_places.nii.gz"
_VOXEL_MM, _FWHM_MM = 4.0, 22.0
_EVEN_SHARE = 0.3  # of the rivals are taken to lie anywhere, since the simulator cannot know all


@dataclass(frozen=True, eq=False)
class HealthyPlaces:
    """The log of how much denser the rivals of a focus are at a place than foci are."""

    log_odds: Volume

    @classmethod
    def fit(cls, peaks_mm: Array, weights: Array) -> Self:
        """From the rivals' peaks. Foci lie anywhere in grey matter, and both sides are alike."""
        grid = template_grid(_VOXEL_MM)
        counts = np.zeros(grid.shape)
        indices = np.rint(_indices(peaks_mm, grid)).clip(0, np.subtract(grid.shape, 1)).astype(int)
        np.add.at(counts, tuple(indices.T), weights)
        rivals = smooth(counts + counts[::-1], grid, _FWHM_MM)
        foci = smooth(template_on(grid, "gm"), grid, _FWHM_MM)
        foci = np.maximum(foci, 0.2 * foci.max())
        ratio = rivals / rivals.sum() / (foci / template_on(grid, "gm").sum())
        log_odds = np.log(_EVEN_SHARE + (1 - _EVEN_SHARE) * ratio)
        return cls(Volume(log_odds.round(2).astype(np.float32), grid))

    def at(self, points_mm: Array) -> Array:
        indices = _indices(points_mm, self.log_odds.grid)
        return ndimage.map_coordinates(self.log_odds.data, indices.T, order=1, mode="nearest")

    def save(self, folder: Path) -> None:
        write_volume(folder / FILE, self.log_odds.data, self.log_odds.grid)


@cache
def shipped_places() -> HealthyPlaces:
    return HealthyPlaces(read_volume(SHIPPED / FILE))


def _indices(points_mm: Array, grid: Grid) -> Array:
    return apply_affine(np.linalg.inv(grid.affine), points_mm)
