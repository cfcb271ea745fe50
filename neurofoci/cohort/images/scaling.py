"""Whether images are scaled, and by what."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurofoci.cohort.acquisition.scan_record import ScanRecord
from neurofoci.cohort.acquisition.steps import tracer_of, units_of
from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.images.preparation import Divisor
from neurofoci.errors import UsageError
from neurofoci.imaging.atlas import default_structures, load_atlas, reference_mask
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source
from neurofoci.imaging.reference_regions import REFERENCE_REGIONS
from neurofoci.imaging.resampling import sample_at
from neurofoci.kinds import MapKind
from neurofoci.tracers import UNNAMED, is_ratio, tracer_in, usual_name

SCALINGS = ("auto", "none", "mode")
# The usual references for FDG, as systems that few diseases strike together.
SPARED_SYSTEMS = {
    "brainstem": ("pons", "midbrain"),
    "cerebellum": (
        "cerebellar white matter",
        "cerebellar vermis I-V",
        "cerebellar vermis VI-VII",
        "cerebellar vermis VIII-X",
    ),
    "putamen": ("putamen", "pallidum"),
    "thalamus": ("thalamus",),
    "sensorimotor cortex": ("precentral gyrus", "medial precentral gyrus", "postcentral gyrus"),
    "calcarine cortex": ("calcarine cortex",),
}


@dataclass(frozen=True)
class Scaling:
    """What each image is divided by. Unless the user chose it, the mode `is_provisional`: an
    analysis that knows the outcome checks it, or replaces it by the tissue that is spared."""

    divisor: Divisor
    region: Source | None = None
    is_provisional: bool = False

    def mask(self, grid: Grid) -> Array | None:
        if self.region in REFERENCE_REGIONS:
            return reference_mask(str(self.region), grid)
        return read_mask_on(self.region, grid) if self.region else None


@dataclass(frozen=True)
class ScalingRequest:
    """What the user asked for, and what the scans say. `units` is any text, such as "SUVR"."""

    scaling: str = "auto"
    reference_region: Source | None = None
    tracer: str = ""
    units: str = ""

    @classmethod
    def of(cls, scans: Sequence[ScanRecord], scaling: str, region: Source | None) -> Self:
        """A reference region is for PET alone."""
        if not scans[0].kind.has_tracer:
            return cls(scaling, units=units_of(scans))
        return cls(scaling, region, tracer_of(scans[0]), units_of(scans))

    def resolved(self, kind: MapKind) -> Scaling:
        if self.scaling not in SCALINGS or (self.reference_region and self.scaling != "auto"):
            raise UsageError(
                f"Give either a reference region, or a scaling of {', '.join(SCALINGS)}."
            )
        if self.reference_region:
            return Scaling("region", self.reference_region)
        if self.scaling == "mode":
            return Scaling("mode")
        if self.scaling == "none" or kind.quantitative or is_ratio(self.units):
            return Scaling("none")
        known = tracer_in(self.tracer)
        if kind.has_tracer and known and known.reference_region:
            return Scaling("region", known.reference_region)
        if not kind.has_tracer or known or usual_name(self.tracer) == UNNAMED:
            return Scaling("mode", is_provisional=True)
        raise UsageError(
            f"The tracer is {self.tracer}, whose uptake may differ over most of the brain, so the "
            "images cannot be scaled to each other. Give --reference-region "
            f"({', '.join(REFERENCE_REGIONS)}, or a mask), or --scaling none if they are already "
            "quantitative."
        )


def system_voxels(space: VoxelSpace) -> dict[str, Array]:
    """The positions of each of `SPARED_SYSTEMS` among the voxels of a space, if it has any."""
    labels = sample_at(load_atlas().labels, space.grid.coordinates_mm(space.mask))
    names = default_structures()["name"]
    voxels = {
        system: np.flatnonzero(np.isin(labels, names.index[names.isin(structures)]))
        for system, structures in SPARED_SYSTEMS.items()
    }
    return {system: positions for system, positions in voxels.items() if len(positions)}
