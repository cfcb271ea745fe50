"""One image, checked against the controls' standard, with its gaps told from its cavities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from neurofoci.cohort.images.coverage import Coverage
from neurofoci.cohort.images.reading import Image, ImageSource
from neurofoci.cohort.images.standard import ImageStandard
from neurofoci.deviations.measuring.fading import Fading
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.template import template_mask

_DEPTH_MM = 12  # a cavity reaches this far into the brain; what a brain mask trims off does not
_SOLID_MM = 6  # and is this thick there, unlike the scattered zeros of a noisy image


class UnusableImageError(InputError):
    """The file can be read, but its image fails quality control."""


@dataclass(frozen=True, eq=False)
class Reading:
    """`values` are the brain's voxels. `is_known` says which have data, or is None if all do."""

    values: Array
    is_known: Array | None
    sketch: Array
    smoothness: float


@dataclass(frozen=True, eq=False)
class _ReadImage:
    image: Image

    @property
    def grid(self) -> Grid:
        return self.image.grid

    def read(self) -> Image:
        return self.image


class Reader:
    def __init__(self, standard: ImageStandard) -> None:
        self._standard, self._preparation = standard, standard.preparation

    def __call__(self, source: ImageSource) -> Reading:
        image = source.read()
        try:
            values, inspection = self._standard.admit(_ReadImage(image))
        except InputError as error:
            raise UnusableImageError(str(error).replace("training", "controls'")) from error
        image = image.on(self._preparation.grid, zero_is_missing=False)
        smoothness = self._standard.inspector.probes.usual_smoothness(image.data)
        is_missing = np.zeros(len(values), bool)
        is_missing[inspection.missing] = True
        if self._standard.zero_is_missing:
            is_cavity = self._cavities(image, is_missing)
            values[is_cavity] = 0
            is_missing &= ~is_cavity
        if self._standard.kind.has_tracer and not self._preparation.is_signed:
            is_missing |= self._fading(values, is_missing)
        is_known = ~is_missing if is_missing.any() else None
        return Reading(values, is_known, inspection.sketch, smoothness)

    def _cavities(self, image: Image, is_missing: Array) -> Array:
        """In such a map a zero means no data. But a deep hole is a loss, unless the field of
        view, a brain mask or NaN explains it."""
        grid, brain = self._preparation.grid, self._preparation.brain
        solid = np.maximum(np.round(_SOLID_MM / grid.voxel_sizes_mm), 2).astype(int)
        if is_missing.sum() < solid.prod():
            return np.zeros_like(is_missing)
        values = image.data[brain]
        is_empty = values == 0
        is_empty[self._field_of_view.missing(image, values)] = False
        cores = ndimage.minimum_filter(unmask(is_empty, brain), solid, mode="constant") & self._deep
        reach = np.ceil((_DEPTH_MM + _SOLID_MM) / grid.voxel_sizes_mm).astype(int)
        return ndimage.maximum_filter(cores, 2 * reach + 1)[brain] & is_empty

    @cached_property
    def _deep(self) -> Array:
        grid = self._preparation.grid
        brain = self._preparation.brain & template_mask(grid)
        return ndimage.distance_transform_edt(brain, grid.voxel_sizes_mm) > _DEPTH_MM

    @cached_property
    def _fading(self) -> Fading:
        return Fading(self._preparation)

    @cached_property
    def _field_of_view(self) -> Coverage:
        space, typical = self._preparation.brain_space, self._preparation.typical
        return Coverage(space, typical, self._standard.kind, zero_is_missing=False)
