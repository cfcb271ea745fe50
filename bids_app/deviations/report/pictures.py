"""A person's z map, over their own anatomy as far as the output folder holds it."""

from dataclasses import dataclass
from typing import Self

from bids_app.deviations.results import PublishedAssessment
from bids_app.preprocess.results import Registration
from bids_app.reports.colours import WHITE
from bids_app.reports.cuts import TEMPLATE_BOX, Box, Cut, through
from bids_app.reports.layers import TEMPLATE, Layer, Outline, Overlay, Underlay
from bids_app.reports.mosaic import mosaic
from neurofoci.bids_files import read_entities
from neurofoci.deviations.assessing.verdict import Deviation
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import SPACE

LEAST_Z, _FULL_Z = 2.0, 5.0  # the same for everyone, so that two pictures can be compared
_LEVELS = 0.22, 0.34, 0.46, 0.58, 0.7, 0.82  # of the brain's height
_MARGIN_MM = 12
_NATIVE = "this person's T1w, whose coordinates are the scanner's and not the template's"
_GENERIC = "the template, as no T1w of this person is among the results"


def z_overlay(z: Volume) -> Overlay:
    return Overlay(z, "z against the controls", LEAST_Z, _FULL_Z, signed=True)


@dataclass(frozen=True, eq=False)
class Scene:
    """The layers of one assessment, on the T1w if it `is_native`."""

    layers: list[Layer]
    box: Box
    is_native: bool

    @classmethod
    def of(cls, result: PublishedAssessment, z: Volume) -> Self:
        """`z` is the map in the template space."""
        underlay, box, mask_path = TEMPLATE, TEMPLATE_BOX, result.mask_path
        is_native = False
        if result.t1w_path and result.t1w_statmap_path:
            z, mask_path = read_volume(result.t1w_statmap_path), result.t1w_mask_path
            underlay, is_native = Underlay.of(read_volume(result.t1w_path)), True
            box = Box.around(z.data != 0, z.grid, _MARGIN_MM)
        layers: list[Layer] = [underlay, z_overlay(z)]
        if result.findings and mask_path:
            layers.append(Outline.of(read_volume(mask_path), WHITE))
        return cls(layers, box, is_native)

    @property
    def under(self) -> str:
        return _NATIVE if self.is_native else _GENERIC

    def levels(self) -> bytes:
        return mosaic([Cut(2, self.box.at(2, level), self.box) for level in _LEVELS], self.layers)

    def through(self, finding: Deviation) -> bytes:
        peak_mm = finding.peak_t1w_mm if self.is_native else None
        side = through(finding.peak_mm)[0].side
        return mosaic(through(peak_mm or finding.peak_mm, self.box, side), self.layers)


def warped_anatomy(result: PublishedAssessment, registrations: list[Registration]) -> Volume | None:
    """The person's brain on the template of the map: from its own session, if there is one."""
    scans = [scan for scan in registrations if scan.kind == "T1w" and scan.metrics["passed"]]
    if not (scans and result.statmap_path):
        return None
    if read_entities(result.statmap_path.name)["space"] != SPACE:
        return None
    scan = max(scans, key=lambda scan: read_entities(scan.stem.name).get("ses") == result.session)
    return read_volume(scan.on_template("desc-fine_T1w.nii.gz"))
