"""Painted PET with the flaws of a clinic's scans.

The painted cohort has the real regional statistics, but everyone in it has the template's anatomy
and normal noise, so the single-case t test finds nine in ten of its patients. In the real images it
found one in four. Here each person gets a real person's grey matter and an error of registration,
and some get an old infarct. Patients and controls get these alike.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.common.painted import paint
from benchmarks.common.planted import Maps, half_of, read_ixi
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import smooth

_BLUR_MM, _WHITE_UPTAKE = 10.0, 0.25  # the second against grey matter's
_SHIFT_MM, _SHIFT_FREEDOM = 1.0, 3  # a t distribution: most are registered well, and a few badly
_INFARCT_SHARE, _INFARCT_SIGMAS_MM, _INFARCT_LOSSES = 0.1, (5, 12), (0.2, 0.7)


def clinic_pet(data: Path, seed: int, half: str, sizes: tuple[int, int]) -> Maps:
    """Patients and then controls. The anatomy is that of one `half` of ixi-gm, or its mirror."""
    maps, _ = paint(data, seed, sizes=sizes)
    rng, anatomies = np.random.default_rng([seed, 1]), _anatomies(data, half, maps.grid)
    places_mm, images = maps.coordinates_mm, []
    in_brain_mm = places_mm[maps.images[0] > 0.5 * maps.images[0].max()]
    for image in maps.images:
        # Two are mixed, so that no two people have the same.
        first, second = anatomies[rng.choice(len(anatomies), 2, replace=False)]
        angle = rng.uniform(0, np.pi / 2)
        flawed = image * first ** np.cos(angle) * second[::-1] ** np.sin(angle)
        if rng.random() < _INFARCT_SHARE:
            squares = np.square(places_mm - rng.choice(in_brain_mm)).sum(axis=-1)
            shape = np.exp(-0.5 * squares / rng.uniform(*_INFARCT_SIGMAS_MM) ** 2)
            flawed *= 1 - rng.uniform(*_INFARCT_LOSSES) * shape
        shift_mm = _SHIFT_MM * rng.standard_t(_SHIFT_FREEDOM, 3)
        images.append(ndimage.shift(flawed, shift_mm / maps.grid.voxel_sizes_mm, order=1))
    return Maps(np.array(images, np.float32), maps.grid, maps.people)


def _anatomies(data: Path, half: str, grid: Grid) -> Array:
    """Each real person's blurred grey matter against the mean, as it would change the uptake."""
    real = half_of(read_ixi(data, 2), half)
    blurred = [smooth(image / image.mean(), real.grid, _BLUR_MM) for image in real.images]
    on_grid = np.array([resample(Volume(image, real.grid), grid) for image in blurred])
    on_grid += _WHITE_UPTAKE * on_grid.mean(axis=0).max()
    return on_grid / on_grid.mean(axis=0)
