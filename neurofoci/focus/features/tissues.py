"""A person's own grey and white matter, on the grid of their run."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import Source, read_volume
from neurofoci.imaging.smoothing import smooth_onto
from neurofoci.imaging.template import template_on

_BLUR_MM = 5.0  # as the template's maps are blurred by its averaging, and the run by its smoothing
_PURE = 0.85  # the template's share of a tissue, where the person's intensity of it is read
_LEAST_LIKENESS = 0.3  # to the template's grey matter; maps of another space or tissue have less


@dataclass(frozen=True, eq=False)
class Tissues:
    """The share of each voxel of a 3D grid that is grey matter, and white matter."""

    grey: Array
    white: Array

    @classmethod
    def of_template(cls, grid: Grid) -> Self:
        return cls(template_on(grid, "gm"), template_on(grid, "wm"))

    @classmethod
    def read(cls, images: list[Source], grid: Grid) -> Self:
        """From probability maps of grey and white matter, or from one T1w; in the run's space."""
        if len(images) not in (1, 2):
            raise InputError("Give the maps of grey and of white matter, or one T1w image.")
        volumes = [read_volume(image) for image in images]
        volumes = [Volume(np.nan_to_num(volume.data), volume.grid) for volume in volumes]
        if len(volumes) == 1:
            volumes = _segment(volumes[0])
        grey, white = (_as_shares(volume, grid) for volume in volumes)
        expected = template_on(grid, "gm")
        inside = template_on(grid, "brain") > 0.5
        if not np.corrcoef(grey[inside], expected[inside])[0, 1] > _LEAST_LIKENESS:
            raise InputError(
                f"{images[0]}: its grey matter does not lie where the template's does. Give it in "
                "the run's template space, or take it away."
            )
        return cls(grey, np.minimum(white, 1 - grey))


def _as_shares(volume: Volume, grid: Grid) -> Array:
    """Maps may be stored from 0 to 1, 100 or 255."""
    top = max(float(volume.data.max()), 1.0)
    return np.clip(smooth_onto(volume, grid, _BLUR_MM) / top, 0, 1)


def _segment(t1w: Volume) -> list[Volume]:
    """Each voxel of a bias-corrected brain as a mixture of the two tissues nearest in intensity."""
    template = Tissues.of_template(t1w.grid)
    grey, white = (np.median(t1w.data[share > _PURE]) for share in (template.grey, template.white))
    levels = [grey - (white - grey), grey, white]
    shares = (np.interp(t1w.data, levels, peak) for peak in ([0, 1, 0], [0, 0, 1]))
    return [Volume(share.astype(np.float32), t1w.grid) for share in shares]
