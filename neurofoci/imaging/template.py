"""The symmetric ICBM152 2009a template that nilearn bundles."""

from functools import cache, lru_cache
from importlib.metadata import distribution
from typing import Literal

import numpy as np
from nibabel.affines import from_matvec
from threadpoolctl import threadpool_limits

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.smoothing import smooth_onto

SPACE = "MNI152NLin2009aSym"
BRAIN_MM3 = 1.9e6
Contrast = Literal["t1", "gm", "wm", "brain"]
_HALF_WIDTH_MM, _BACK_MM, _FRONT_MM, _BOTTOM_MM, _TOP_MM = 78, -112, 78, -72, 86


def template_grid(voxel_mm: float = 2.0) -> Grid:
    """An isotropic grid around the template's brain, symmetric about x = 0."""
    low = np.floor(np.array([-_HALF_WIDTH_MM, _BACK_MM, _BOTTOM_MM]) / voxel_mm)
    high = np.ceil(np.array([_HALF_WIDTH_MM, _FRONT_MM, _TOP_MM]) / voxel_mm)
    n_x, n_y, n_z = (int(size) for size in high - low + 1)
    return Grid((n_x, n_y, n_z), from_matvec(np.eye(3) * voxel_mm, low * voxel_mm))


def template_on(grid: Grid, contrast: Contrast) -> Array:
    """The T1, or the fraction of grey matter, white matter or brain, from 0 to 1 on `grid`."""
    return _sampled(contrast, grid.shape, tuple(grid.affine.flat)).copy()


@lru_cache(maxsize=8)
def _sampled(contrast: Contrast, shape: tuple[int, int, int], affine: tuple[float, ...]) -> Array:
    grid = Grid(shape, np.reshape(affine, (4, 4)))
    fwhm_mm = float(np.sqrt(max(grid.voxel_sizes_mm.min() ** 2 - 1, 0)))  # against aliasing
    with threadpool_limits(1):  # or the cache would keep the rounding of its first caller
        return smooth_onto(load_template(contrast), grid, fwhm_mm)


def template_mask(grid: Grid) -> Array:
    """The template's brain on `grid`, ventricles included."""
    return template_on(grid, "brain") > 0.5


@cache
def load_template(contrast: Contrast) -> Volume:
    """At 1 mm, from 0 to 1. Its array is shared: do not write to it."""
    if contrast == "brain":
        t1 = load_template("t1")
        return Volume(t1.data > 0.2, t1.grid)
    # Located rather than imported: importing nilearn takes longer than a small analysis.
    name = f"nilearn/datasets/data/mni_icbm152_{contrast}_tal_nlin_sym_09a_converted.nii.gz"
    volume = read_volume(str(distribution("nilearn").locate_file(name)))
    return Volume(volume.data / volume.data.max(), volume.grid)
