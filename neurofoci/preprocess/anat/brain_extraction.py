"""A raw T1w to a bias-corrected image and a brain mask."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_on
from neurofoci.preprocess.anat.template_warp import template_target, whole_template
from neurofoci.preprocess.registration.bias_field import bias_field, without_bias
from neurofoci.preprocess.registration.first_guess import crown, placed
from neurofoci.preprocess.registration.greedy import AFFINE, SIMILARITY, Fit, Target, align, deform
from neurofoci.preprocess.registration.head import CORE_MM, FINEST_MM, WORKING_MM, Anatomy
from neurofoci.preprocess.registration.itk import pull, voxel_centres
from neurofoci.preprocess.registration.morphology import (
    NoHeadError,
    dilate,
    erode,
    foreground,
    largest_part,
)
from neurofoci.preprocess.registration.regridding import blurred, coarsened, regrid

# Starts are on the small side: a template that is too large settles on the scalp.
_DEPTHS_MM, _PITCHES_DEG, _SCALES = (0, 20, 45), (0, -25, 25), (0.82, 0.68)
_SURE_COST = -4800  # right fits reach about -5,500, and wrong ones about -3,000
_MIDLINE_MM = 3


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
    healthy = expected & (regrid(lesion, head.grid) < 0.5) if lesion else expected
    field = bias_field(head, healthy)
    brain = _refine_mask(without_bias(head, field), expected, healthy)
    mask = regrid(Volume(smooth(brain, head.grid, 4), head.grid), t1w.grid) > 0.5
    if lesion is not None:
        mask |= regrid(lesion, t1w.grid) > 0.5
    return Anatomy(without_bias(t1w, field), mask, lesion), matrix


def find_brain(head: Volume, lesion: Volume | None) -> Array:
    """The affine from the template to a whole head, from the first of many starts that fits."""
    whole = whole_template(6)
    template_crown = crown(whole.mask, whole.grid)
    small = coarsened(head, 4)
    head_crown = crown(foreground(small), small.grid)
    guesses = [
        placed(template_crown, head_crown - [0, 0, depth], pitch, scale)
        for depth, pitch, scale in product(_DEPTHS_MM, _PITCHES_DEG, _SCALES)
    ]
    soft = blurred(head, 6)
    best = _best_fit(whole, soft, guesses)
    if best.cost >= _SURE_COST:  # as when most of a hemisphere is gone
        x_mm = voxel_centres(whole.grid)[..., 0]
        halves = [
            replace(whole, mask=whole.mask & (side * x_mm > -_MIDLINE_MM)) for side in (-1, 1)
        ]
        by_half = [_best_fit(half, soft, guesses[: len(_SCALES)]) for half in halves]
        best = min([best, *by_half], key=lambda fit: fit.cost)
    target = template_target(4, best.matrix, lesion)
    return align(target, blurred(head, 4), best.matrix, AFFINE).matrix


def _best_fit(target: Target, head: Volume, guesses: list[Array]) -> Fit:
    fits = []
    for guess in guesses:
        fits.append(align(target, head, guess, SIMILARITY))
        if fits[-1].cost < _SURE_COST:
            break
    return min(fits, key=lambda fit: fit.cost)


def _refine_mask(head: Volume, expected: Array, healthy: Array) -> Array:
    """The person's own brain tissue near the `expected` mask, with its sulci and a rim of CSF."""
    grid = head.grid
    grey, white = np.percentile(head.data[healthy], [35, 85])
    tissue = (head.data > 0.6 * grey) & (head.data < 1.3 * white) & dilate(expected, grid, 6)
    core = erode(expected, grid, 6)
    # Eroding breaks the thin bridges to dura, marrow and the orbits.
    brain = dilate(largest_part(erode(tissue | core, grid, 4)), grid, 4)
    return ndimage.binary_fill_holes(erode(dilate(brain | expected, grid, 10), grid, 8))
