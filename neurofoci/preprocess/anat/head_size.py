"""Head size: the total intracranial volume (TIV), measured at the skull of a T1w.

A brain mask shrinks with the brain. So rays are cast outwards from the mask, through any fluid,
to where the dark bone begins.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid, template_mask
from neurofoci.preprocess.anat.template_maps import imaged_brain
from neurofoci.preprocess.registration.head import CORE_MM, WORKING_MM, Anatomy, Normalised
from neurofoci.preprocess.registration.morphology import erode

_OUTLINE_FWHM_MM = 16  # wider than a gyrus, so that the rays meet the skull squarely
_STEP_MM = 0.5
_RAY_MM = np.arange(-4, 22, _STEP_MM)  # from within the cortex to the scalp of a thick skull
_SCALP_RISE = 0.25  # of white matter's intensity: more than noise, and less than muscle
_EDGE_MM = 1.1  # blur makes the bone seem to begin this late; fitted to four IXI people's labels


@dataclass(frozen=True)
class HeadSize:
    """Without `at_skull`, the image was stripped, and the volume is its brain mask's."""

    volume_ml: float
    at_skull: bool


def measure_head(person: Normalised) -> HeadSize:
    """What lies beyond the field of view is taken to be the template's share of the whole."""
    grid = template_grid(4)
    anatomy = person.anatomy
    imaged = imaged_brain(anatomy, person.transform, grid).sum() / template_mask(grid).sum()
    at_skull_mm3 = _within_skull_mm3(anatomy.working)
    volume_mm3 = at_skull_mm3 or anatomy.mask.sum() * anatomy.t1w.grid.voxel_volume_mm3
    volume_ml = float(volume_mm3 / max(imaged, 0.01)) / 1000
    return HeadSize(round(volume_ml, 1), at_skull=at_skull_mm3 is not None)


def _within_skull_mm3(anatomy: Anatomy) -> float | None:
    """None where most rays meet no scalp."""
    head, brain, grid = anatomy.t1w, anatomy.mask, anatomy.t1w.grid
    fluid = np.percentile(head.data[erode(brain, grid, CORE_MM)], 1)
    white = np.percentile(head.data[brain], 85)
    outline = Volume(smooth(brain, grid, _OUTLINE_FWHM_MM), grid)
    rays, areas_mm2 = _cast_rays(outline, head.data)
    rises = rays - np.minimum.accumulate(rays, axis=1)
    reach_scalp = rises.max(axis=1) > _SCALP_RISE * white
    if reach_scalp.mean() < 0.5:
        return None
    gaps_mm = _distance_to_bone(rays, fluid) - _EDGE_MM
    gap_mm = np.average(gaps_mm, weights=areas_mm2 * reach_scalp)
    inside_mm3 = (outline.data > 0.5).sum() * grid.voxel_volume_mm3
    radius_mm = np.cbrt(3 * inside_mm3 / (4 * np.pi))
    return float(inside_mm3 + areas_mm2.sum() * gap_mm * (1 + gap_mm / radius_mm))


def _cast_rays(outline: Volume, image: Array) -> tuple[Array, Array]:
    """The image along each normal of the surface `outline` = 0.5, and the area of each ray."""
    sizes_mm = outline.grid.voxel_sizes_mm
    inside = outline.data > 0.5
    edge = inside & ~ndimage.binary_erosion(inside)
    downhill = -np.stack([slope[edge] for slope in np.gradient(outline.data, *sizes_mm)])
    steepness = np.linalg.norm(downhill, axis=0)
    normals = downhill / steepness
    along_mm = ((outline.data[edge] - 0.5) / steepness)[:, None] + _RAY_MM
    starts = np.array(np.nonzero(edge))
    voxels_per_mm = (normals.T / sizes_mm).T
    voxels = starts[..., None] + voxels_per_mm[..., None] * along_mm
    thickness_mm = np.abs(normals.T * sizes_mm).max(axis=1)  # of the layer of edge voxels
    areas_mm2 = outline.grid.voxel_volume_mm3 / thickness_mm
    return ndimage.map_coordinates(image, voxels, order=1), areas_mm2


def _distance_to_bone(rays: Array, fluid: float) -> Array:
    """Where each ray first falls halfway from fluid to its darkest point before the scalp."""
    span = round(WORKING_MM / _STEP_MM)
    scalp = (rays[:, span:] - rays[:, :-span]).argmax(axis=1) + span // 2
    darkest = np.where(np.arange(len(_RAY_MM)) <= scalp[:, None], rays, np.inf).min(axis=1)
    level = darkest + np.maximum(fluid - darkest, 0) / 2
    return _RAY_MM[(rays <= level[:, None]).argmax(axis=1)]
