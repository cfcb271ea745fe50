"""Modulated grey matter, as in voxel-based morphometry."""

import numpy as np
import SimpleITK as sitk

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.template import template_grid, template_on
from neurofoci.preprocess.anat.template_maps import (
    onto_template,
)
from neurofoci.preprocess.registration.bias_field import robust_smooth
from neurofoci.preprocess.registration.head import WORKING_MM, Anatomy
from neurofoci.preprocess.registration.itk import mapped_points, pull
from neurofoci.preprocess.registration.regridding import pull_smooth, regrid

_PURE = 0.2  # noise and slow variation within one tissue, as a share of the gap to the next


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
    if anatomy.lesion:  # it says nothing of the tissues' intensities
        warped *= pull(anatomy.lesion, forward, grid) == 0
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
