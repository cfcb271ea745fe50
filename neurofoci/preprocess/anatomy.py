"""A raw T1w to a bias-corrected image, a brain mask and a warp to the template."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.preprocess.bias import bias_field, without_bias
from neurofoci.preprocess.greedy import AFFINE, SIMILARITY, Target, Warp, align, deform
from neurofoci.preprocess.itk import linear, pull
from neurofoci.preprocess.morphology import NoHeadError, dilate, erode, foreground, largest_part
from neurofoci.preprocess.placement import crown, placed
from neurofoci.preprocess.resolution import blurred, coarsened, regrid

FINEST_MM = 1.0
WORKING_MM = 2.0
# Starts are on the small side: a template that is too large settles on the scalp.
_DEPTHS_MM, _PITCHES_DEG, _SCALES = (0, 20, 45), (0, -25, 25), (0.82, 0.68)
_SURE_COST = -4800  # right fits reach about -5,500, and wrong ones about -3,000
_LESION_MARGIN_MM = 4  # for oedema, and for a mask drawn tightly
CORE_MM = 10  # this deep in the brain, the darkest voxels are the ventricles


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A bias-corrected T1w, with its brain mask on the same grid and any lesion mask on its own."""

    t1w: Volume
    mask: Array
    lesion: Volume | None = None

    def brain(self, voxel_mm: float) -> Volume:
        """The skull-stripped image, at no finer a resolution than `voxel_mm`."""
        return coarsened(Volume(self.t1w.data * self.mask, self.t1w.grid), voxel_mm)

    @cached_property
    def working(self) -> "Anatomy":
        """The same at `WORKING_MM`."""
        head = coarsened(self.t1w, WORKING_MM)
        return Anatomy(head, regrid(Volume(self.mask, self.t1w.grid), head.grid) > 0.5, self.lesion)


@dataclass(frozen=True, eq=False)
class Normalised:
    """A person's anatomy, and the transform that brings it onto the template."""

    anatomy: Anatomy
    transform: sitk.Transform


def extract_brain(t1w: Volume, lesion: Volume | None = None) -> tuple[Anatomy, Array]:
    """Correct and strip a head. Also returns a matrix from the template's points to the head's.

    Images finer than `FINEST_MM` are brought to that voxel size.
    """
    t1w = coarsened(t1w, FINEST_MM)
    head = coarsened(t1w, WORKING_MM)
    matrix = find_brain(head, lesion)
    target = template_target(4, matrix, lesion)
    rough = deform(target, blurred(head, 4), matrix, "20x20", (2.0, 0.7))
    fraction = Volume(template_on(target.grid, "brain"), target.grid)
    expected = pull(fraction, rough.inverse(), head.grid) > 0.5
    if not (erode(expected, head.grid, CORE_MM) & (head.data > 0)).sum() > 100:
        raise NoHeadError("the template fits no brain in it. Check that it is a T1w of a head.")
    field = bias_field(head, expected)
    brain = _refine_mask(without_bias(head, field), expected)
    mask = regrid(Volume(smooth(brain, head.grid, 4), head.grid), t1w.grid) > 0.5
    if lesion is not None:
        mask |= regrid(lesion, t1w.grid) > 0.5
    return Anatomy(without_bias(t1w, field), mask, lesion), matrix


def fine_warp(anatomy: Anatomy, start: Array) -> Warp:
    """The warp that matches gyri as well as it can: for grey matter, BOLD and PET."""
    brain, lesion = anatomy.brain(WORKING_MM), anatomy.lesion
    matrix = align(template_target(4, start, lesion), blurred(brain, 4), start, AFFINE).matrix
    return deform(template_target(WORKING_MM, matrix, lesion), brain, matrix, "30x30x6", (1.3, 0.6))


def coarse_warp(anatomy: Anatomy, matrix: Array) -> Warp:
    """A stiff warp that leaves atrophy visible, in place of the paper's 10 mm B-spline grid."""
    target = template_target(5, matrix, anatomy.lesion)
    return deform(target, blurred(anatomy.brain(WORKING_MM), 5), matrix, "20x20", (2.0, 1.0))


def template_target(voxel_mm: float, matrix: Array, lesion: Volume | None) -> Target:
    """The template and a rim around it, less where `matrix` puts a lesion."""
    target = _whole_template(voxel_mm)
    if lesion is None:
        return target
    damaged = pull(lesion, linear(matrix), target.grid) > 0.25
    return replace(target, mask=target.mask & ~dilate(damaged, target.grid, _LESION_MARGIN_MM))


@cache
def _whole_template(voxel_mm: float) -> Target:
    grid = template_grid(voxel_mm)
    rim = dilate(template_mask(grid), grid, max(voxel_mm, 4))
    return Target(template_on(grid, "t1"), rim, grid)


def find_brain(head: Volume, lesion: Volume | None) -> Array:
    """The affine from the template to a whole head, from the first of many starts that fits."""
    target, small, soft = _whole_template(6), coarsened(head, 4), blurred(head, 6)
    its_crown, own_crown = crown(target.mask, target.grid), crown(foreground(small), small.grid)
    fits = []
    for depth, pitch, scale in product(_DEPTHS_MM, _PITCHES_DEG, _SCALES):
        guess = placed(its_crown, own_crown - [0, 0, depth], pitch, scale)
        fits.append(align(target, soft, guess, SIMILARITY))
        if fits[-1].cost < _SURE_COST:
            break
    start = min(fits, key=lambda fit: fit.cost).matrix
    return align(template_target(4, start, lesion), blurred(head, 4), start, AFFINE).matrix


def _refine_mask(head: Volume, expected: Array) -> Array:
    """The person's own brain tissue near the `expected` mask, with its sulci and a rim of CSF."""
    grid = head.grid
    grey, white = np.percentile(head.data[expected], [35, 85])
    tissue = (head.data > 0.6 * grey) & (head.data < 1.3 * white) & dilate(expected, grid, 6)
    core = erode(expected, grid, 6)
    # Eroding breaks the thin bridges to dura, marrow and the orbits.
    brain = dilate(largest_part(erode(tissue | core, grid, 4)), grid, 4)
    return ndimage.binary_fill_holes(erode(dilate(brain | expected, grid, 10), grid, 8))
