"""A T1w on the template, and the part of the brain that it covers."""

import numpy as np
import SimpleITK as sitk

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.template import template_mask, template_on
from neurofoci.preprocess.registration.head import Anatomy
from neurofoci.preprocess.registration.itk import field_of_view, pull
from neurofoci.preprocess.registration.regridding import blurred

_DARKEST = 0.01  # 0 is kept for what was not imaged


def onto_template(volume: Volume, transform: sitk.Transform, grid: Grid) -> Volume:
    return Volume(pull(blurred(volume, grid.voxel_sizes_mm.min()), transform, grid), grid)


def imaged_brain(anatomy: Anatomy, transform: sitk.Transform, grid: Grid) -> Array:
    """The template's brain, as far as the T1w's field of view reaches."""
    return template_mask(grid) & field_of_view(anatomy.t1w.grid, transform, grid)


def matched_t1w(anatomy: Anatomy, transform: sitk.Transform, grid: Grid, mask: Array) -> Volume:
    """The skull-stripped T1w on the template, regressed onto the template's intensities."""
    warped = onto_template(anatomy.brain(0), transform, grid).data
    inside = mask & (warped != 0)
    slope, intercept = _trimmed_line(template_on(grid, "t1")[inside], warped[inside])
    return Volume(np.maximum((warped - intercept) / slope, _DARKEST) * mask, grid)


def _trimmed_line(template: Array, person: Array) -> Array:
    """The person's intensity against the template's, where both show the same tissue.

    Atrophy puts fluid where the template has tissue. Left in the fit, it would tilt the line and
    so show as a change in every other voxel.
    """
    kept = np.ones(len(person), bool)
    for _ in range(4):
        line = np.polyfit(template[kept].astype(float), person[kept], 1)
        errors = np.abs(person - np.polyval(line, template))
        kept = errors <= 3 * np.median(errors)
    return line
