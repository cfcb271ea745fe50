"""Whether a BOLD or PET image shows the brain of a T1w, or only a brain.

How well the two agree depends on the image's contrast, so no fixed score can tell. The T1w's
mirror image is a rival of the same size and quality. It fits a stranger's image as well as the
T1w does, the person's own image much worse, and an image with left and right exchanged better.
"""

from dataclasses import dataclass

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.preprocess.registration.greedy import RIGID, Target, align
from neurofoci.preprocess.registration.quality_control import details
from neurofoci.preprocess.registration.synthetic_image import Tissues

# These limits were set on one real run and on simulated PET, with the right T1w and with 40 wrong
# ones. Strangers reached a z of 4.6, but over 4.3 only with a poor outline, and an outline of 0.69.
_SURE_Z, _DOUBT_Z = 5, 2
_POOR_OUTLINE, _GOOD_OUTLINE, _OUTLINE_LEAD = 0.55, 0.7, 0.1
_CLOSE_RIVAL = 0.6  # of the T1w's correlation: strangers mostly had 0.8, and dull slabs 0.55
_SYMMETRIC = 0.9  # a phantom; real brains correlated with their mirror images by up to 0.84
_BLOCK_MM = 20  # errors are taken as independent from this far apart
# The mirror image's share of the fit is a half for a stranger. In a blurred image of the right
# person, it reached a quarter.
MIRROR_SHARE_SHARP, MIRROR_SHARE_BLURRED = 0.05, 0.25


@dataclass(frozen=True)
class Identity:
    """An image with little detail is neither `confirmed` nor at `fault`."""

    confirmed: bool = False
    fault: str | None = None


def check_identity(
    image: Target, tissues: Tissues, matrix: Array, from_template: Array, mirror_share: float
) -> Identity:
    """`matrix` takes the image's points to the T1w's, and `from_template` the template's."""
    mirrored = _reflection(from_template) @ matrix
    mirrored = align(image, tissues.like(image, mirrored), mirrored, RIGID).matrix
    inside = tissues.inner_mask(image, matrix) & tissues.inner_mask(image, mirrored)
    if inside.sum() < 100:
        return Identity()
    fits = [tissues.fitted(image, pose, inside) for pose in (matrix, mirrored)]
    observed, direct, mirror = details([image.data, *fits], inside, image.grid)
    if not abs(np.mean(direct * mirror)) < _SYMMETRIC:
        return Identity()
    points_mm = image.grid.coordinates_mm(inside)
    weights, covariance = _regress(observed, np.array([direct, mirror]), points_mm)
    contrasts = np.array([[1, -1], [-mirror_share, 1 - mirror_share]])
    standard_errors = np.sqrt(np.diag(contrasts @ covariance @ contrasts.T))
    lead_z, mirror_z = contrasts @ weights / standard_errors
    outline = tissues.agreement(image, matrix)
    mirror_outline = tissues.agreement(image, mirrored)
    if lead_z < -_SURE_Z:
        return Identity(fault="fits better with left and right exchanged, so a header is wrong")
    if lead_z > _SURE_Z or outline > max(_GOOD_OUTLINE, mirror_outline + _OUTLINE_LEAD):
        return Identity(confirmed=outline > _POOR_OUTLINE)
    if mirror_z > _DOUBT_Z and observed @ mirror > _CLOSE_RIVAL * observed @ direct:
        return Identity(fault="fits hardly better than to its mirror image, as another head would")
    return Identity()


def _reflection(from_template: Array) -> Array:
    """Across the plane where the template's midline lies."""
    plane = np.linalg.inv(from_template)[0]
    normal = np.append(plane[:3], 0)
    return np.eye(4) - 2 * np.outer(normal, plane) / (normal @ normal)


def _regress(observed: Array, predictors: Array, points_mm: Array) -> tuple[Array, Array]:
    """Least-squares weights, and their covariance by the sandwich rule over blocks of voxels."""
    blocks = np.unique(points_mm // _BLOCK_MM, axis=0, return_inverse=True)[1].ravel()
    inverse = np.linalg.pinv(predictors @ predictors.T)
    weights = inverse @ predictors @ observed
    errors = observed - weights @ predictors
    sums = inverse @ [np.bincount(blocks, predictor * errors) for predictor in predictors]
    return weights, sums @ sums.T
