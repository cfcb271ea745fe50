"""A lesion mask as findings."""

import numpy as np
from scipy import ndimage

from neurofoci.agreement.outlines import Outline
from neurofoci.agreement.records import Outlined
from neurofoci.findings import locate
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.clusters import find_clusters
from neurofoci.imaging.grid import Volume, bounding_box

_SPECK_MM3 = 50  # beside a larger part, this is a slip of the pen


def outline_lesions(mask: Volume, atlas: Atlas, caveat: str | None = None) -> list[Outlined]:
    """Each part of a template-space mask, the largest first. Its peak is its deepest point."""
    inside, depth_mm = mask.data > 0, np.zeros(mask.grid.shape, np.float32)
    if not inside.any():
        return []
    box, sizes_mm = bounding_box(inside), mask.grid.voxel_sizes_mm
    padded_mm = ndimage.distance_transform_edt(np.pad(inside[box], 1), sizes_mm)
    depth_mm[box] = ndimage.gaussian_filter(padded_mm, 1)[
        1:-1, 1:-1, 1:-1
    ]  # so that ties go inwards
    largest, *others = find_clusters(inside, depth_mm, mask.grid)
    parts = [largest, *(part for part in others if part.volume_mm3 >= _SPECK_MM3)]
    return [
        Outlined(locate(part, atlas, "lesion"), Outline.at(mask, part.peak_mm), caveat)
        for part in parts
    ]
