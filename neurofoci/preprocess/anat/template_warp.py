"""The warps that bring a person's brain onto the template."""

from dataclasses import replace
from functools import cache

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.preprocess.registration.greedy import AFFINE, Target, Warp, align, deform
from neurofoci.preprocess.registration.head import WORKING_MM, Anatomy
from neurofoci.preprocess.registration.itk import linear, pull
from neurofoci.preprocess.registration.morphology import (
    dilate,
)
from neurofoci.preprocess.registration.regridding import blurred

_LESION_MARGIN_MM = 4  # for oedema, and for a mask drawn tightly


def fine_warp(anatomy: Anatomy, start: Array) -> Warp:
    """The warp that matches gyri as well as it can: for grey matter, BOLD and PET."""
    brain = anatomy.brain(WORKING_MM)
    lesion = anatomy.lesion
    matrix = align(template_target(4, start, lesion), blurred(brain, 4), start, AFFINE).matrix
    return deform(template_target(WORKING_MM, matrix, lesion), brain, matrix, "30x30x6", (1.3, 0.6))


def coarse_warp(anatomy: Anatomy, matrix: Array) -> Warp:
    """A stiff warp that leaves atrophy visible, in place of the paper's 10 mm B-spline grid."""
    target = template_target(5, matrix, anatomy.lesion)
    return deform(target, blurred(anatomy.brain(WORKING_MM), 5), matrix, "20x20", (2.0, 1.0))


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
