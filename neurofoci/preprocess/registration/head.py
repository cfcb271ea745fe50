"""A person's T1w, as the other steps take it."""

from dataclasses import dataclass
from functools import cached_property

import SimpleITK as sitk

from neurofoci.imaging.grid import Array, Volume
from neurofoci.preprocess.registration.regridding import coarsened, regrid

FINEST_MM = 1.0
WORKING_MM = 2.0
CORE_MM = 10  # this deep in the brain, the darkest voxels are the ventricles


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A bias-corrected T1w, with its brain mask on the same grid and any lesion mask on its own."""

    t1w: Volume
    mask: Array
    lesion: Volume | None = None

    def brain(self, voxel_mm: float) -> Volume:
        """The skull-stripped image, at no finer a resolution than `voxel_mm`."""
        return coarsened(Volume(self.t1w.data * self.mask, self.t1w.grid), voxel_mm)

    @cached_property
    def working(self) -> "Anatomy":
        """The same at `WORKING_MM`."""
        head = coarsened(self.t1w, WORKING_MM)
        return Anatomy(head, regrid(Volume(self.mask, self.t1w.grid), head.grid) > 0.5, self.lesion)


@dataclass(frozen=True, eq=False)
class Normalised:
    """A person's anatomy, and the transform that brings it onto the template."""

    anatomy: Anatomy
    transform: sitk.Transform
