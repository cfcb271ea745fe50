"""A BOLD or PET image aligned to the person's brain, or to the template's when there is none."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk
from nibabel.affines import apply_affine

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.preprocess.registration.first_guess import crown, head_target, placed
from neurofoci.preprocess.registration.greedy import (
    AFFINE,
    MUTUAL_INFORMATION,
    RIGID,
    SIMILARITY,
    Target,
    align,
)
from neurofoci.preprocess.registration.head import WORKING_MM, Anatomy, Normalised
from neurofoci.preprocess.registration.itk import chain, linear, linear_part
from neurofoci.preprocess.registration.mirror_test import (
    MIRROR_SHARE_BLURRED,
    MIRROR_SHARE_SHARP,
    check_identity,
)
from neurofoci.preprocess.registration.quality_control import (
    CONFIRMED_MINIMUM,
    COREGISTRATION_MINIMUM,
    UNCONFIRMED_MINIMUM,
    RegistrationQuality,
    judged,
)
from neurofoci.preprocess.registration.regridding import blurred
from neurofoci.preprocess.registration.synthetic_image import Tissues

_SEARCH_MM, _FINAL_MM = 7, 3.5  # about two voxels of a usual run, and one
_DEPTHS_MM, _PITCHES_DEG = (0, 25, 50), (0, -25, 25)  # a slab may lie at any height
_ASIDE_MM = (0, 0, 0), (-20, 0, 0), (20, 0, 0)
_SLAB_MM = 80  # a thinner image says too little about the brain's height to be scaled along it
_SURE_AGREEMENT = 0.75  # right fits of a whole brain reached 0.7 to 0.95, and wrong ones 0.55
_SETTLED_MM = 1.5  # after a smaller move, the contrast is as it was
_SIGN_MARGIN = 0.03  # in the real run, shifts of up to 10 mm gave a difference of 0.04 to 0.05
_TYPICAL_SCALE = 0.9  # of an adult's brain against the template's


@dataclass(frozen=True, eq=False)
class Coregistration:
    """`linear` brings the image onto the T1w, or the template; `to_template` goes all the way."""

    linear: sitk.Transform
    to_template: sitk.Transform
    quality: RegistrationQuality


@dataclass(frozen=True, eq=False)
class Rivals:
    """A run's mean without its field map, and with it reversed. Neither may fit better."""

    uncorrected: Volume
    reversed: Volume


def coregister(
    image: Volume, person: Normalised | None, resolution_mm: float, rivals: Rivals | None = None
) -> Coregistration:
    """Register an image whose own point spread has a width of `resolution_mm`.

    It goes rigidly onto a person's anatomy, and affinely onto the template.
    """
    is_pet = resolution_mm > 0
    anatomy = person.anatomy if person else _template_anatomy()
    tissues = Tissues(anatomy, float(np.hypot(resolution_mm, _FINAL_MM)))
    rough, final = head_target(image, _SEARCH_MM), head_target(image, _FINAL_MM)
    is_slab = min(image.grid.voxel_sizes_mm * image.grid.shape) < _SLAB_MM
    dof = RIGID if person else SIMILARITY if is_slab else AFFINE
    matrix = _search(rough, tissues, person is not None, is_slab, is_pet)
    wider = align(rough, blurred(tissues.like(rough, matrix), _SEARCH_MM), matrix, dof).matrix
    matrix = max(matrix, wider, key=lambda fit: tissues.agreement(final, fit))
    points = final.grid.coordinates_mm(final.mask)
    for _ in range(2):  # a better alignment gives a truer contrast
        before = matrix
        matrix = align(final, tissues.like(final, before), before, dof).matrix
        if np.linalg.norm(apply_affine(matrix - before, points), axis=1).mean() < _SETTLED_MM:
            break
    minimum, fault = COREGISTRATION_MINIMUM, None
    if person:
        share = MIRROR_SHARE_BLURRED if is_pet else MIRROR_SHARE_SHARP
        identity = check_identity(final, tissues, matrix, linear_part(person.transform), share)
        fault = identity.fault
        if identity.confirmed:
            minimum = CONFIRMED_MINIMUM
        elif not is_pet:
            minimum = UNCONFIRMED_MINIMUM
    if rivals:
        fault = _field_map_fault(final, rivals, tissues, matrix, dof) or fault
    inverse = np.linalg.inv(matrix)
    if is_pet and person:  # too lenient without the mirror test
        score = tissues.even_agreement(final, matrix)
    else:
        score = tissues.inner_agreement(final, matrix)
    quality = judged(score, minimum, inverse, fault)
    onto_anatomy = linear(inverse)
    to_template = chain(person.transform, onto_anatomy) if person else onto_anatomy
    return Coregistration(onto_anatomy, to_template, quality)


def _search(
    image: Target, tissues: Tissues, is_same_head: bool, is_slab: bool, is_pet: bool
) -> Array:
    """The best of rigid fits by mutual information, from the image's points to the brain's."""
    brain = tissues.brain
    scale = 1 if is_same_head else 1 / _TYPICAL_SCALE
    top = crown(image.mask, image.grid)
    brain_top = crown(brain.data > 0, brain.grid)
    starts = [
        placed(top, brain_top - [0, 0, depth], pitch, scale)
        for depth, pitch in product(_DEPTHS_MM, _PITCHES_DEG)
    ]
    if is_same_head:
        starts.append(np.eye(4))  # right when both were acquired in one sitting
    soft, found = blurred(brain, _SEARCH_MM), []
    for start in starts:
        matrix = align(image, soft, start, RIGID, MUTUAL_INFORMATION).matrix
        found.append((tissues.agreement(image, matrix), matrix))
        if found[-1][0] > _SURE_AGREEMENT and not is_slab:
            return matrix
    # Mutual information pulls a PET with one dark hemisphere onto the middle of the brain.
    for offset in _ASIDE_MM if is_pet else ():
        start = placed(top, brain_top + offset, 0, scale)
        synthetic = blurred(tissues.like(image, start), _SEARCH_MM)
        matrix = align(image, synthetic, start, RIGID).matrix
        found.append((tissues.agreement(image, matrix), matrix))
    return max(found, key=lambda fit: fit[0])[1]


def _field_map_fault(
    image: Target, rivals: Rivals, tissues: Tissues, matrix: Array, dof: int
) -> str | None:
    """Only a field that mends the run when it is reversed has the wrong sign."""

    def score_of(rival: Volume) -> float:
        target = head_target(rival, _FINAL_MM)
        fit = align(target, tissues.like(target, matrix), matrix, dof)
        return tissues.inner_agreement(target, fit.matrix)

    score = tissues.inner_agreement(image, matrix)
    without, with_reversed = score_of(rivals.uncorrected), score_of(rivals.reversed)
    if with_reversed > max(score + _SIGN_MARGIN, without):
        return (
            f"is better with its field map reversed ({with_reversed:.2f} against {score:.2f}). One "
            "sign is wrong: PhaseEncodingDirection of the run or of its opposite scans, the order "
            "of phase1 and phase2, or the field map's own. Correct only that one, or add --ignore "
            "fieldmaps"
        )
    if without > score + _SIGN_MARGIN:
        return (
            f"is better without its field map ({without:.2f} against {score:.2f}), and reversing "
            "it does not help. Check the field map's files, Units and echo times, and the run's "
            "readout time and axis of phase encoding; or add --ignore fieldmaps"
        )
    return None


def _template_anatomy() -> Anatomy:
    grid = template_grid(WORKING_MM)
    return Anatomy(Volume(template_on(grid, "t1"), grid), template_mask(grid))
