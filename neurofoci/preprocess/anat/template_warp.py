"""The warps that bring a person's brain onto the template."""

from dataclasses import replace
from functools import cache

import numpy as np

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.preprocess.registration.greedy import AFFINE, Target, Warp, align, deform
from neurofoci.preprocess.registration.head import WORKING_MM, Anatomy
from neurofoci.preprocess.registration.itk import linear, pull
from neurofoci.preprocess.registration.morphology import (
    dilate,
)
from neurofoci.preprocess.registration.regridding import blurred, regrid

_LESION_MARGIN_MM = 4  # for oedema, and for a mask drawn tightly
_SEAM_MM = 3


def fine_warp(anatomy: Anatomy, start: Array) -> Warp:
    """The warp that matches gyri as well as it can: for grey matter, BOLD and PET."""
    soft = blurred(anatomy.brain(WORKING_MM), 4)
    matrix = align(template_target(4, start, anatomy.lesion), soft, start, AFFINE).matrix
    brain = _healed_brain(anatomy, matrix)
    return deform(whole_template(WORKING_MM), brain, matrix, "30x30x6", (1.3, 0.6))


def coarse_warp(anatomy: Anatomy, matrix: Array) -> Warp:
    """A smooth warp that leaves atrophy visible, in place of the paper's 10 mm B-spline grid."""
    brain = blurred(_healed_brain(anatomy, matrix), 5)
    return deform(whole_template(5), brain, matrix, "20x20", (2.0, 1.0))


def stiff_warp(anatomy: Anatomy, matrix: Array) -> Warp:
    """A warp that fits only the shape of the lobes, and so leaves a lesion as large as it is."""
    target = template_target(6, matrix, anatomy.lesion)
    return deform(target, blurred(anatomy.brain(WORKING_MM), 6), matrix, "10", (3.0, 1.5))


def _healed_brain(anatomy: Anatomy, matrix: Array) -> Volume:
    """The brain with the template's tissue in place of any lesion.

    If a lesion is only masked out, the tissue around it is still drawn into it, and it loses a
    quarter of its volume.
    """
    brain = anatomy.brain(WORKING_MM)
    if not anatomy.lesion:
        return brain
    grid = template_grid(WORKING_MM)
    onto_brain = stiff_warp(anatomy, matrix).inverse()
    graft = pull(Volume(template_on(grid, "t1"), grid), onto_brain, brain.grid)
    damaged = dilate(regrid(anatomy.lesion, brain.grid) > 0.25, brain.grid, _SEAM_MM)
    healthy = ~damaged & (brain.data > 0) & (graft > 0)
    graft *= np.median(brain.data[healthy]) / np.median(graft[healthy])
    share = smooth(damaged, brain.grid, _SEAM_MM)
    return Volume(share * graft + (1 - share) * brain.data, brain.grid)


def template_target(voxel_mm: float, matrix: Array, lesion: Volume | None) -> Target:
    """The template and a rim around it, less where `matrix` puts a lesion."""
    target = whole_template(voxel_mm)
    if lesion is None:
        return target
    damaged = pull(lesion, linear(matrix), target.grid) > 0.25
    return replace(target, mask=target.mask & ~dilate(damaged, target.grid, _LESION_MARGIN_MM))


@cache
def whole_template(voxel_mm: float) -> Target:
    grid = template_grid(voxel_mm)
    rim = dilate(template_mask(grid), grid, max(voxel_mm, 4))
    return Target(template_on(grid, "t1"), rim, grid)
