"""What a cohort's images are like, and which images fall short of that.

The same rules judge the cohort's own images and those of new people. None knows the groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neurofoci.cohort.images.inspection import Inspection, Inspector
from neurofoci.cohort.images.preparation import Preparation
from neurofoci.cohort.images.probes import opposed, share_their_sides
from neurofoci.cohort.images.reading import ImageSource
from neurofoci.cohort.images.survey import read_as
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.kinds import MapKind

# Set on 178 sound and 3 failed grey-matter maps: robust standard deviations, and a drop in r.
_OUTLIER_Z, _OUTLIER_DROP = 5.0, 0.1
_MAX_LEVEL_RATIO = 3.0  # beyond any atrophy, and short of percent against fractions


@dataclass(frozen=True)
class Limits:
    """What an image must reach.

    Attributes
    ----------
    likeness, local_likeness : an image is misregistered when it is below both.
    level : the cohort's median level.
    has_sides : everyone had the asymmetries of their mean, so a mirror image would show.
    """

    likeness: float = -1.0
    local_likeness: float = -1.0
    level: float = 1.0
    has_sides: bool = False

    @classmethod
    def of(cls, inspections: Sequence[Inspection]) -> Self:
        return cls(
            _outlier_limit(np.array([image.likeness for image in inspections])),
            _outlier_limit(np.array([image.local_likeness for image in inspections])),
            float(np.median([image.level for image in inspections])),
            share_their_sides(np.array([image.asymmetry for image in inspections])),
        )


def _outlier_limit(likeness: Array) -> float:
    """Below this, a person is both an extreme outlier and far from the cohort's median."""
    mismatch = np.log(np.maximum(1 - likeness, 1e-9))
    median = np.median(mismatch)
    extreme = median + _OUTLIER_Z * 1.4826 * np.median(np.abs(mismatch - median))
    return float(min(1 - np.exp(extreme), np.median(likeness) - _OUTLIER_DROP))


@dataclass(frozen=True, eq=False)
class ImageStandard:
    """One kind of map as a cohort had it: how it is checked, and how it is prepared."""

    kind: MapKind
    space: str
    tracer: str
    zero_is_missing: bool
    preparation: Preparation
    limits: Limits = Limits()

    @cached_property
    def inspector(self) -> Inspector:
        return Inspector(self.preparation, self.kind, self.zero_is_missing)

    def fault(self, inspection: Inspection) -> str | None:
        """Why an image cannot be used. A lesion map has no faults that could be told."""
        if self.kind.is_lesion:
            return None
        if not inspection.level:
            return "empty image"
        limits = self.limits
        is_unlike = inspection.likeness < limits.likeness
        if is_unlike and inspection.local_likeness < limits.local_likeness:
            return (
                "misregistered, or another kind of image: correlation with the cohort's mean "
                f"image {inspection.likeness:.2f}, below {limits.likeness:.2f}"
            )
        ratio = inspection.level / limits.level
        has_units = self.preparation.scaling == "none" and not self.preparation.is_signed
        if has_units and not 1 / _MAX_LEVEL_RATIO < ratio < _MAX_LEVEL_RATIO:
            return f"other units: values {ratio:.3g} times the cohort's"
        return None

    def admit(self, source: ImageSource) -> tuple[Array, Inspection]:
        """A new image's voxels in the brain, and its measures. A fault raises InputError."""
        values, inspection = self.inspector(read_as(self.kind, source, self.preparation.grid))
        if self.limits.has_sides and self._is_mirrored(values):
            raise InputError("left and right are swapped, compared with the training images")
        if fault := self.fault(inspection):
            raise InputError(fault)
        return values, inspection

    def _is_mirrored(self, values: Array) -> bool:
        both = np.array([self.inspector.masked_asymmetry(values), self._typical_asymmetry])
        return bool(opposed(both, reference=np.array([False, True]))[0])

    @cached_property
    def _typical_asymmetry(self) -> Array:
        return self.inspector.masked_asymmetry(self.preparation.typical)
