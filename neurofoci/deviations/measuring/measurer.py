"""All the numbers by which one image is compared with the controls'."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurofoci.deviations.expectations import Expectation
from neurofoci.deviations.measuring.level import LevelReference
from neurofoci.deviations.measuring.places import Places
from neurofoci.deviations.measuring.reading import Reading, UnusableImageError
from neurofoci.imaging.grid import Array

_LEAST_RATIO = 0.05  # to the typical image, so that a cavity has a log
_LEAST_REFERENCE = 0.5  # the share of the reference region that an image must have


@dataclass(frozen=True, eq=False)
class Unscaled:
    """An image's ratio to the typical one at each place, and its mean in any reference region."""

    ratios: Array
    reference_mean: float

    @classmethod
    def of(cls, reading: Reading, places: Places) -> Self:
        ratios = places.ratios(reading.values, reading.is_known)
        if np.isnan(ratios[places.is_searched]).all():
            raise UnusableImageError("it has no data in the voxels that are analysed")
        if places.preparation.scaling != "region":
            return cls(ratios, 1.0)
        typical, reference = places.preparation.typical, places.preparation.reference
        known = reference if reading.is_known is None else reference & reading.is_known
        if known.sum() < _LEAST_REFERENCE * reference.sum():
            raise UnusableImageError("it lacks most of the reference region")
        mean = reading.values[known].sum() / typical[known].sum() * typical[reference].mean()
        if not mean > 0:
            raise UnusableImageError("it is zero or negative in the reference region")
        return cls(ratios, float(mean))


@dataclass(frozen=True, eq=False)
class Measurer:
    """A person's measures are the scaled ratio at each place, the left less the right for each
    pair of places, and the log of what the image was divided by. NaN stands for no data."""

    places: Places
    expectation: Expectation
    level_reference: LevelReference

    def __len__(self) -> int:
        return len(self.places) + self.places.pairs.shape[1] + 1

    def __call__(self, image: Unscaled) -> Array:
        divisor = image.reference_mean
        if self.expectation.scaling == "spared":
            wide = image.ratios[self.places.layers["wide"]]
            divisor = self.level_reference.level(wide, self.expectation.sign)
        scaled = image.ratios / np.float32(divisor)
        return np.concatenate(
            [scaled, self._asymmetries(scaled), [np.log(divisor)]], dtype=np.float32
        )

    def _asymmetries(self, scaled: Array) -> Array:
        """Whole structures are compared in logs, so that a small pair's difference counts as much
        as a large pair's. A cell may hold almost nothing, so its log would be wild."""
        places, sides = self.places, scaled[self.places.pairs]
        if not places.preparation.is_signed:
            is_structure = places.pairs[0] >= places.layers["regions"].start
            sides[:, is_structure] = np.log(np.maximum(sides[:, is_structure], _LEAST_RATIO))
        return sides[0] - sides[1]

    def split(self, measures: Array) -> tuple[Array, Array, Array]:
        """Of one person: the places, the pairs, and the level."""
        n_places = len(self.places)
        return measures[:n_places], measures[n_places:-1], measures[-1]
