"""A BOLD or PET image aligned to the person's brain, or to the template's when there is none."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.preprocess.anatomy import WORKING_MM, Anatomy, Normalised
from neurofoci.preprocess.greedy import (
    AFFINE,
    MUTUAL_INFORMATION,
    RIGID,
    SIMILARITY,
    Target,
    align,
)
from neurofoci.preprocess.itk import chain, linear
from neurofoci.preprocess.morphology import dilate, foreground
from neurofoci.preprocess.placement import crown, placed
from neurofoci.preprocess.quality import COREGISTRATION_MINIMUM, RegistrationQuality, judged
from neurofoci.preprocess.resolution import blurred, coarsened
from neurofoci.preprocess.tissues import Tissues

_SEARCH_MM, _FINAL_MM = 7, 3.5
_DEPTHS_MM, _PITCHES_DEG = (0, 25, 50), (0, -25, 25)  # a slab may lie at any height
_SLAB_MM = 80
_TYPICAL_SCALE = 0.9  # of an adult's brain against the template's


@dataclass(frozen=True, eq=False)
class Coregistration:
    """`own` brings the image onto the T1w, or the template; `to_template` goes all the way."""

    own: sitk.Transform
    to_template: sitk.Transform
    quality: RegistrationQuality


def coregister(image: Volume, person: Normalised | None, resolution_mm: float) -> Coregistration:
    """Register an image whose own point spread has a width of `resolution_mm`.

    It goes rigidly onto a person's anatomy, and affinely onto the template.
    """
    anatomy = person.anatomy if person else _template_anatomy()
    tissues = Tissues(anatomy, float(np.hypot(resolution_mm, _FINAL_MM)))
    rough, final, dof = _target(image, _SEARCH_MM), _target(image, _FINAL_MM), RIGID
    matrix = _search(rough, tissues, own_brain=person is not None)
    if not person:
        is_slab = min(image.grid.voxel_sizes_mm * image.grid.shape) < _SLAB_MM
        dof = SIMILARITY if is_slab else AFFINE
    wider = align(rough, blurred(tissues.like(rough, matrix), _SEARCH_MM), matrix, dof).matrix
    matrix = max(matrix, wider, key=lambda one: tissues.agreement(final, one))
    for _ in range(2):  # a better alignment gives a truer contrast
        matrix = align(final, tissues.like(final, matrix), matrix, dof).matrix
    score = tissues.inner_agreement(final, matrix)
    quality = judged(score, COREGISTRATION_MINIMUM, np.linalg.inv(matrix))
    own = linear(np.linalg.inv(matrix))
    return Coregistration(own, chain(person.transform, own) if person else own, quality)


def _search(image: Target, tissues: Tissues, own_brain: bool) -> Array:
    """The best of rigid fits by mutual information, from the image's points to the brain's."""
    brain, scale = tissues.brain, 1 if own_brain else 1 / _TYPICAL_SCALE
    top, brain_top = crown(image.mask, image.grid), crown(brain.data > 0, brain.grid)
    starts = [
        placed(top, brain_top - [0, 0, depth], pitch, scale)
        for depth, pitch in product(_DEPTHS_MM, _PITCHES_DEG)
    ]
    if own_brain:
        starts.append(np.eye(4))  # right when both were acquired in one sitting
    soft = blurred(brain, _SEARCH_MM)
    found = [align(image, soft, start, RIGID, MUTUAL_INFORMATION).matrix for start in starts]
    return max(found, key=lambda matrix: tissues.agreement(image, matrix))


def _target(image: Volume, voxel_mm: float) -> Target:
    """The functional image is the fixed one, so that only what it covers counts."""
    small = coarsened(image, voxel_mm)
    return Target(small.data, dilate(foreground(small), small.grid, 8), small.grid)


def _template_anatomy() -> Anatomy:
    grid = template_grid(WORKING_MM)
    return Anatomy(Volume(template_on(grid, "t1"), grid), template_mask(grid))
