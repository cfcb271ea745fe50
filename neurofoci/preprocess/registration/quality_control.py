"""A score for each registration, and a fixed rule that knows nothing of groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.smoothing import MaskedSmoother
from neurofoci.imaging.template import template_mask, template_on
from neurofoci.preprocess.registration.greedy import Warp
from neurofoci.preprocess.registration.head import Anatomy
from neurofoci.preprocess.registration.itk import pull

# Each lies between the scores of right and wrong scans in docs/preprocessing-validation.md.
FINE_MINIMUM = 0.75
COARSE_MINIMUM = 0.5
PAIR_MINIMUM = 0.65
COREGISTRATION_MINIMUM = 0.2
CONFIRMED_MINIMUM = 0.05  # for a BOLD or PET image that is known to show the T1w's brain
UNCONFIRMED_MINIMUM = 0.25  # for a run that is not: strangers whom nothing else refused reached 0.2
_SCALES = 0.5, 1.3  # of the template's brain, which is about a tenth longer than an adult's
_MOST_STRETCH = 1.5
_DETAIL_MM = 4, 20  # finer is noise, and wider is shading


@dataclass(frozen=True)
class RegistrationQuality:
    """`score` is the correlation of two images' anatomical detail. `fault` is None if it passed."""

    score: float
    minimum: float
    fault: str | None


def template_quality(
    warped: Volume, anatomy: Anatomy, warp: Warp, minimum: float
) -> RegistrationQuality:
    """Judge a T1w that `warp` has put on the template, wherever it has healthy tissue."""
    grid = warped.grid
    mask = template_mask(grid) & (warped.data != 0)
    if anatomy.lesion:
        mask &= pull(anatomy.lesion, warp.forward(), grid) == 0
    score = detail_correlation(warped.data, template_on(grid, "t1"), mask, grid)
    return judged(score, minimum, warp.matrix)


def detail_correlation(first: Array, second: Array, mask: Array, grid: Grid) -> float:
    """Without noise and slow shading, which say nothing of whether structures coincide."""
    if mask.sum() < 100:
        return 0.0
    first_detail, second_detail = details([first, second], mask, grid)
    return float(np.mean(first_detail * second_detail))


def details(images: Sequence[Array], mask: Array, grid: Grid) -> list[Array]:
    """Each image's anatomical detail within the mask, as z scores. A flat image gives zeros."""
    fine, broad = (MaskedSmoother(mask, grid, fwhm_mm) for fwhm_mm in _DETAIL_MM)
    bands = [(fine(image[mask]) - broad(image[mask])).astype(float) for image in images]
    return [(band - band.mean()) / (band.std() or 1) for band in bands]


def judged(
    score: float, minimum: float, matrix: Array, fault: str | None = None
) -> RegistrationQuality:
    """The verdict on a score, and on the matrix that leads away from the template.

    `fault` is any that is known already.
    """
    largest, _, smallest = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if score < minimum:
        fault = f"scores {score:.2f}, under the minimum of {minimum:g}"
    elif smallest < _SCALES[0] or largest > min(_SCALES[1], _MOST_STRETCH * smallest):
        fault = f"scales the brain by {smallest:.2f} to {largest:.2f}, which no head needs"
    return RegistrationQuality(round(score, 4), minimum, fault)
