"""Finding a stroke, a cavity or a tumour that nobody drew.

Each of them takes the place of white matter, and is darker. Atrophy does not: it leaves some white
matter under every gyrus, which a warp brings to its place.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.preprocess.anat.shading import relative_to_white
from neurofoci.preprocess.registration.greedy import Warp
from neurofoci.preprocess.registration.head import WORKING_MM
from neurofoci.preprocess.registration.itk import field_of_view, pull
from neurofoci.preprocess.registration.morphology import dilate, erode, largest_part

_GRID = template_grid(WORKING_MM)
_FWHM_MM = 10  # wider than a gyrus, which may lie where the template has a sulcus
_LEAST_EXPECTED = 0.1  # where the template has less white matter, its absence says nothing
_SURE_SHARE, _EDGE_SHARE = 0.15, 0.5  # of the template's white matter that is left
_LEAST_LOSS_ML = 1.3  # of white matter, in one place: twice what 20 healthy adults reached
_VENTRICLE_MM = 12  # wide ventricles, and the dark rims of old age, reach this far
_REACH_MM = 16  # of a lesion beyond its white matter
_MOST_OF_BRAIN = 0.5  # beyond this, it is the registration or the contrast that is wrong


def find_lesion(head: Volume, warp: Warp) -> Volume | None:
    """The lesions of a T1w, on its own grid, or None.

    `head` is not corrected for bias. `warp` is stiff, or it would fill a lesion with the tissue
    around it.
    """
    warped = pull(head, warp.forward(), _GRID)
    if not (warped[template_on(_GRID, "wm") > 0.85] > 0).any():
        return None
    t1w = relative_to_white(warped, _GRID)
    imaged = template_mask(_GRID) & field_of_view(head.grid, warp.forward(), _GRID)
    grey = float(np.median(t1w[imaged & (template_on(_GRID, "gm") > 0.85)]))
    if not 0 < grey < 1:
        return None
    whiteness = np.interp(t1w, [grey + (1 - grey) / 4, 1 - (1 - grey) / 4], [0, 1])
    expected = smooth(template_on(_GRID, "wm") * imaged, _GRID, _FWHM_MM)
    share = smooth(whiteness, _GRID, _FWHM_MM) / np.maximum(expected, 1e-3)
    judged = imaged & (expected > _LEAST_EXPECTED)
    seeds = _large_parts(judged & (share < _SURE_SHARE) & ~_near_ventricles(), expected)
    if not seeds.any():
        return None
    core = _grown(seeds, judged & (share < _EDGE_SHARE))
    # A lesion that is darker than grey matter can be followed where there was no white matter.
    level = min(float(np.median(t1w[seeds])), 0.85 * grey)
    dark = imaged & (smooth(t1w, _GRID, 3) < (level + grey) / 2)
    thick = dilate(erode(dark, _GRID, 2), _GRID, 2) & ~_ventricles()
    lesion = _grown(core, thick & dilate(core, _GRID, _REACH_MM)) & (whiteness < 0.5)
    lesion = erode(dilate(lesion, _GRID, 3), _GRID, 3)
    if lesion.sum() > _MOST_OF_BRAIN * imaged.sum():
        return None
    return Volume(pull(Volume(lesion, _GRID), warp.inverse(), head.grid) > 0.5, head.grid)


def _large_parts(mask: Array, white: Array) -> Array:
    """The connected parts in which the template has at least `_LEAST_LOSS_ML` of white matter."""
    labels, _ = ndimage.label(mask)
    volumes_ml = np.bincount(labels[mask], white[mask], 1) * _GRID.voxel_volume_mm3 / 1000
    return (volumes_ml > _LEAST_LOSS_ML)[labels]


def _grown(seeds: Array, within: Array) -> Array:
    """The seeds, and the parts of `within` that touch them."""
    labels, _ = ndimage.label(seeds | within)
    return np.isin(labels, np.unique(labels[seeds]))


@cache
def _ventricles() -> Array:
    tissue = template_on(_GRID, "gm") + template_on(_GRID, "wm")
    return largest_part(erode(template_mask(_GRID), _GRID, 16) & (tissue < 0.5))


@cache
def _near_ventricles() -> Array:
    return dilate(_ventricles(), _GRID, _VENTRICLE_MM)
