"""An `ImageStandard` as JSON and arrays, within a stored model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from neurofoci.archives import checked_array
from neurofoci.cohort.images.preparation import Divisor, Preparation
from neurofoci.cohort.images.standard import ImageStandard, Limits
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import MAX_VOXELS
from neurofoci.kinds import MapKind
from neurofoci.records import to_json


@dataclass(frozen=True)
class _Description:
    kind: MapKind
    space: str
    tracer: str
    zero_is_missing: bool
    limits: Limits
    shape: tuple[int, int, int]
    stored_axes: str
    fwhm_mm: float
    scaling: Divisor
    sides_apart: bool


def stored_standard(standard: ImageStandard) -> tuple[dict[str, Any], dict[str, Array]]:
    preparation, grid = standard.preparation, standard.preparation.grid
    description = _Description(
        kind=standard.kind,
        space=standard.space,
        tracer=standard.tracer,
        zero_is_missing=standard.zero_is_missing,
        limits=standard.limits,
        shape=grid.shape,
        stored_axes=grid.stored_axes,
        fwhm_mm=preparation.fwhm_mm,
        scaling=preparation.scaling,
        sides_apart=preparation.sides_apart,
    )
    arrays = {
        "affine": grid.affine,
        "brain": np.packbits(preparation.brain),
        "mask": np.packbits(preparation.mask),
        "typical": preparation.typical,
        "reference": preparation.reference,
    }
    return to_json(description), arrays


def restored_standard(content: dict[str, Any], arrays: Mapping[str, Array]) -> ImageStandard:
    """Call it within `open_archive`, which names the file in any fault."""
    stated = msgspec.convert(content, _Description)
    brain, mask = (_unpacked(arrays[name], stated.shape) for name in ("brain", "mask"))
    if (mask & ~brain).any():
        raise ValueError("its mask lies outside its brain")
    preparation = Preparation(
        grid=Grid(stated.shape, checked_array(arrays, "affine", 4, 4), stated.stored_axes),
        brain=brain,
        mask=mask,
        fwhm_mm=stated.fwhm_mm,
        typical=checked_array(arrays, "typical", brain.sum()),
        scaling=stated.scaling,
        reference=checked_array(arrays, "reference", brain.sum()).astype(bool),
        sides_apart=stated.sides_apart,
    )
    return ImageStandard(
        stated.kind, stated.space, stated.tracer, stated.zero_is_missing, preparation, stated.limits
    )


def _unpacked(bits: Array, shape: tuple[int, int, int]) -> Array:
    size = math.prod(shape)
    if not 0 < size <= min(MAX_VOXELS, 8 * bits.size):
        raise ValueError("its grid and mask disagree")
    return np.unpackbits(bits, count=size).view(bool).reshape(shape)
