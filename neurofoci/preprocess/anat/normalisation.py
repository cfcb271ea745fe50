"""A raw T1w to the template, around any lesion."""

from dataclasses import dataclass

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.template import template_grid
from neurofoci.preprocess.anat.brain_extraction import extract_brain
from neurofoci.preprocess.anat.lesions import find_lesion
from neurofoci.preprocess.anat.template_maps import onto_template
from neurofoci.preprocess.anat.template_warp import fine_warp, stiff_warp
from neurofoci.preprocess.registration.greedy import Warp
from neurofoci.preprocess.registration.head import FINEST_MM, WORKING_MM, Anatomy, Normalised
from neurofoci.preprocess.registration.quality_control import (
    FINE_MINIMUM,
    RegistrationQuality,
    template_quality,
)
from neurofoci.preprocess.registration.regridding import coarsened, regrid

_MOST_ROUNDS = 3
_SETTLED = 0.1  # the share of a lesion's voxels that may still change


@dataclass(frozen=True, eq=False)
class Normalisation:
    """`registered` is the brain after the fine `warp`, which `quality` judges."""

    anatomy: Anatomy
    warp: Warp
    registered: Volume
    quality: RegistrationQuality

    @property
    def person(self) -> Normalised:
        return Normalised(self.anatomy, self.warp.forward())


def normalise(t1w: Volume, lesion: Volume | None = None) -> Normalisation:
    """Correct, strip and warp a head. Without a `lesion` mask, lesions are sought in the image."""
    anatomy, start = extract_brain(t1w, lesion) if lesion else _around_lesions(t1w)
    warp = fine_warp(anatomy, start)
    registered = onto_template(anatomy.brain(WORKING_MM), warp.forward(), template_grid(WORKING_MM))
    quality = template_quality(registered, anatomy, warp, FINE_MINIMUM)
    return Normalisation(anatomy, warp, registered, quality)


def _around_lesions(t1w: Volume) -> tuple[Anatomy, Array]:
    """`extract_brain`, again and again: a lesion shows better once it no longer steers the warp."""
    t1w = coarsened(t1w, FINEST_MM)
    head = coarsened(t1w, WORKING_MM)
    anatomy, start = extract_brain(t1w)
    for _ in range(_MOST_ROUNDS):
        known = anatomy.lesion
        found = find_lesion(head, stiff_warp(anatomy, start))
        if not found:
            break
        lesion = regrid(found, t1w.grid) > 0.5
        if known and (lesion ^ known.data).sum() < _SETTLED * known.data.sum():
            break
        anatomy, start = extract_brain(t1w, Volume(lesion, t1w.grid))
    return anatomy, start
