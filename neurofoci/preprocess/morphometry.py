"""The two maps that regions takes from a T1w: the image itself, and modulated grey matter."""

import numpy as np
import SimpleITK as sitk

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.preprocess.anatomy import WORKING_MM, Anatomy
from neurofoci.preprocess.bias import robust_smooth
from neurofoci.preprocess.itk import field_of_view, mapped_points, pull
from neurofoci.preprocess.resolution import blurred, pull_smooth, regrid

_DARKEST = 0.01  # 0 is kept for what was not imaged
_PURE = 0.2  # noise and slow variation within one tissue, as a share of the gap to the next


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


def _trimmed_line(template: Array, own: Array) -> Array:
    """The person's intensity against the template's, where both show the same tissue.

    Atrophy puts fluid where the template has tissue. Left in the fit, it would tilt the line and
    so show as a change in every other voxel.
    """
    kept = np.ones(len(own), bool)
    for _ in range(4):
        line = np.polyfit(template[kept].astype(float), own[kept], 1)
        errors = np.abs(own - np.polyval(line, template))
        kept = errors <= 3 * np.median(errors)
    return line


def modulated_grey(
    anatomy: Anatomy, forward: sitk.Transform, inverse: sitk.Transform, grid: Grid
) -> Volume:
    """The person's grey-matter volume per unit of template volume: its sum is their own total."""
    grey = onto_template(grey_fraction(anatomy, forward, inverse), forward, grid).data
    points = mapped_points(forward, grid)
    gradients = np.stack([np.gradient(points, axis=axis) for axis in range(3)], axis=-1)
    jacobian = np.linalg.det(gradients) / grid.voxel_volume_mm3
    return Volume(grey * np.clip(jacobian, 0, None), grid)


def grey_fraction(anatomy: Anatomy, forward: sitk.Transform, inverse: sitk.Transform) -> Volume:
    """How much of each voxel is grey matter, taking it as a mixture of two adjacent tissues.

    Fluid beside white matter has the intensity of grey, as have dura and lesions of the white
    matter. So a voxel counts less where the template has under a quarter of grey matter.
    """
    grid, t1w = template_grid(WORKING_MM), anatomy.t1w
    prior_grey, prior_white = template_on(grid, "gm"), template_on(grid, "wm")
    warped = pull(t1w, forward, grid)
    shading = _log_shading(warped, (prior_white > 0.85) & (warped > 0), grid)
    warped, even = (
        warped / np.exp(shading),
        t1w.data / np.exp(pull_smooth(Volume(shading, grid), inverse, t1w.grid)),
    )
    prior_fluid = template_on(grid, "brain") - prior_grey - prior_white
    fluid, grey, white = (
        np.percentile(warped[(prior > 0.85) & (warped != 0)], percentile)
        for prior, percentile in [(prior_fluid, 25), (prior_grey, 50), (prior_white, 50)]
    )
    below, above = _PURE * (grey - fluid), _PURE * (white - grey)
    corners = [fluid + below, grey - below, grey + above, white - above]
    fraction = np.interp(even, corners, [0, 1, 1, 0]).astype(np.float32)
    plausible = pull_smooth(Volume(np.clip(prior_grey / 0.25, 0, 1), grid), inverse, t1w.grid)
    if anatomy.lesion:
        fraction *= 1 - regrid(anatomy.lesion, t1w.grid)
    return Volume(fraction * plausible * anatomy.mask, t1w.grid)


def _log_shading(t1w: Array, white: Array, grid: Grid) -> Array:
    """What N4 left of the bias, read from the white matter without its lesions and edges."""
    logs = np.log(t1w / np.median(t1w[white]), where=white, out=np.zeros_like(t1w))
    return robust_smooth(logs, white, grid)
