"""Painted PET with the flaws of a clinic's scans.

The painted cohort has the real regional statistics, but everyone in it has the template's anatomy
and normal noise, so the single-case t test finds nine in ten of its patients. In the real images it
found one in four. Here each person gets a real person's grey matter, uptake around the brain and an
error of registration. Some get an old infarct or a short field of view. Patients and controls get
these alike.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage, special

from benchmarks.common.painted import paint
from benchmarks.common.planted import Maps, half_of, read_ixi
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_mask

_BLUR_MM, _WHITE_UPTAKE = 10.0, 0.25  # the second against grey matter's
_SHIFT_MM, _SHIFT_FREEDOM = 1.0, 3  # a t distribution: most are registered well, and a few badly
_INFARCT_SHARE, _INFARCT_SIGMAS_MM, _INFARCT_LOSSES = 0.1, (5, 12), (0.2, 0.7)
# Against the brain's mean, each with the standard deviation of its log.
_SCALP_UPTAKE, _EYE_UPTAKE = (0.2, 0.3), (0.6, 0.6)
_SCALP_MM, _EYE_MM, _EYE_SIGMA_MM = 16, (30, 48, -36), 7
_SHORT_SHARE, _SHORT_ENDS_MM, _TAPER_MM = 0.1, (-60, -45), 3.4  # the edge is smoothed by 8 mm


def clinic_pet(data: Path, seed: int, half: str, sizes: tuple[int, int]) -> Maps:
    """Patients and then controls. The anatomy is that of one `half` of ixi-gm, or its mirror."""
    maps, _ = paint(data, seed, sizes=sizes)
    rng, anatomies = np.random.default_rng([seed, 1]), _anatomies(data, half, maps.grid)
    flaws, images, has_infarct = _Flaws(maps, rng), [], []
    for image in maps.images:
        # Two are mixed, so that no two people have the same.
        first, second = anatomies[rng.choice(len(anatomies), 2, replace=False)]
        angle = rng.uniform(0, np.pi / 2)
        own = image * first ** np.cos(angle) * second[::-1] ** np.sin(angle)
        has_infarct.append(rng.random() < _INFARCT_SHARE)
        brain = flaws.with_infarct(own) if has_infarct[-1] else own
        images.append(flaws.scanned(flaws.with_head(brain)))
    people = maps.people.assign(has_infarct=has_infarct)
    return Maps(np.array(images, np.float32), maps.grid, people)


class _Flaws:
    def __init__(self, maps: Maps, rng: np.random.Generator) -> None:
        self._rng, self._grid, self._places_mm = rng, maps.grid, maps.coordinates_mm
        self._brain = template_mask(maps.grid)
        distances_mm = ndimage.distance_transform_edt(~self._brain, maps.grid.voxel_sizes_mm)
        self._scalp = smooth(~self._brain & (distances_mm < _SCALP_MM), maps.grid, _BLUR_MM)
        centres_mm = np.multiply(_EYE_MM, [[-1, 1, 1], [1, 1, 1]])
        self._eyes = sum(self._blob(centre_mm, _EYE_SIGMA_MM) for centre_mm in centres_mm)

    def _blob(self, centre_mm: Array, sigma_mm: float) -> Array:
        return np.exp(-0.5 * np.square(self._places_mm - centre_mm).sum(axis=-1) / sigma_mm**2)

    def with_infarct(self, image: Array) -> Array:
        rng = self._rng
        centre_mm = rng.choice(self._places_mm[self._brain])
        shape = self._blob(centre_mm, rng.uniform(*_INFARCT_SIGMAS_MM))
        return image * (1 - rng.uniform(*_INFARCT_LOSSES) * shape)

    def with_head(self, image: Array) -> Array:
        scalp, eyes = (
            uptake * self._rng.lognormal(0, spread)
            for uptake, spread in (_SCALP_UPTAKE, _EYE_UPTAKE)
        )
        return image + image[self._brain].mean() * (scalp * self._scalp + eyes * self._eyes)

    def scanned(self, image: Array) -> Array:
        shift_mm = _SHIFT_MM * self._rng.standard_t(_SHIFT_FREEDOM, 3)
        shifted = ndimage.shift(image, shift_mm / self._grid.voxel_sizes_mm, order=1)
        if self._rng.random() >= _SHORT_SHARE:
            return shifted
        heights_mm = self._places_mm[..., 2] - self._rng.uniform(*_SHORT_ENDS_MM)
        seen = special.ndtr(heights_mm / _TAPER_MM)
        return shifted * seen * (seen > 1e-3)


def _anatomies(data: Path, half: str, grid: Grid) -> Array:
    """Each real person's blurred grey matter against the mean, as it would change the uptake."""
    real = half_of(read_ixi(data, 2), half)
    blurred = [smooth(image / image.mean(), real.grid, _BLUR_MM) for image in real.images]
    on_grid = np.array([resample(Volume(image, real.grid), grid) for image in blurred])
    on_grid += _WHITE_UPTAKE * on_grid.mean(axis=0).max()
    return on_grid / on_grid.mean(axis=0)
