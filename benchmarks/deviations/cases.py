"""One healthy image made ill in a known way. A case gives its change, as a share of the image."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.common.planted import Maps
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.resampling import resample

Case = Callable[[np.random.Generator], Array]
SIDES = ("left", "right")
_LEAST_STROKE_MM3 = 10_000


class Cases:
    def __init__(self, maps: Maps, data: Path) -> None:
        self._grid, self._data = maps.grid, data
        self._places_mm = maps.coordinates_mm.astype(np.float32)
        self._labels, self._names = load_atlas().regions_on(maps.grid)
        mean, (x_mm, y_mm, z_mm) = maps.images.mean(axis=0), np.moveaxis(self._places_mm, -1, 0)
        is_cerebral = (np.abs(x_mm) > 12) & ((z_mm > -15) | (y_mm > -35))
        self._cortex_mm = self._places_mm[
            is_cerebral & (ndimage.uniform_filter(mean) > 0.5 * mean.max())
        ]

    def blob(self, sigma_mm: float, change: float) -> Case:
        """A Gaussian at a random place in the cerebrum, on one side."""

        def case(rng: np.random.Generator) -> Array:
            centre_mm = rng.choice(self._cortex_mm)
            offsets_mm = self._places_mm - centre_mm
            shape = np.exp(-0.5 * np.vecdot(offsets_mm, offsets_mm) / sigma_mm**2)
            return change * shape * (self._places_mm[..., 0] * centre_mm[0] > 0)

        return case

    def structure(self, name: str, change: float, both_sides: bool = False) -> Case:
        def case(rng: np.random.Generator) -> Array:
            sides = SIDES if both_sides else [rng.choice(SIDES)]
            numbers = [self._names.index(f"{side} {name}") + 1 for side in sides]
            return change * np.isin(self._labels, numbers)

        return case

    def hemisphere(self, change: float) -> Case:
        return lambda rng: change * (self._places_mm[..., 0] * rng.choice([-1, 1]) > 0)

    def back(self, change: float) -> Case:
        """Two thirds of the brain."""
        return lambda _: change * (self._places_mm[..., 1] < -5)

    def stroke(self, change: float) -> Case:
        """The shape of a real stroke of 10 mL or more."""

        def case(rng: np.random.Generator) -> Array:
            while True:
                lesion = read_volume(rng.choice(self._strokes))
                if lesion.data.sum() * lesion.grid.voxel_volume_mm3 >= _LEAST_STROKE_MM3:
                    return change * resample(lesion, self._grid)

        return case

    @cached_property
    def _strokes(self) -> list[Path]:
        return sorted(self._data.glob("soop-lesions/sub-*/anat/*.nii.gz"))
