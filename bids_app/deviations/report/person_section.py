"""What deviations supplies to the participant's page."""

from dataclasses import dataclass
from typing import Any

from bids_app.deviations.report.pictures import LEAST_Z, Scene, warped_anatomy, z_overlay
from bids_app.deviations.results import PublishedAssessment, read_assessments
from bids_app.preprocess.results import Registration
from bids_app.reports.packing import pack_overlay, pack_underlay
from bids_app.reports.page import Figure, Page, Section, records
from neurofoci.deviations.assessing.verdict import Deviation, measured_in
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.kinds import kind_named

_MOST_PICTURED = 2
_CENTRE_MM = 0, -18, 10


@dataclass(frozen=True)
class Drawn:
    """The pictures and the table of a usable image.

    Attributes
    ----------
    under : what lies under the map.
    peaks : a picture through each of the first findings.
    browser : what clusters.js takes. A control without a finding has none, to keep the page small.
    regions : the most unusual first.
    """

    under: str
    levels: Figure
    peaks: list[Figure]
    browser: dict[str, Any] | None
    regions: list[dict[str, Any]]
    least_z: float = LEAST_Z


@dataclass(frozen=True)
class Shown:
    """`measure` is what can be lower or higher, such as "PET uptake"."""

    result: PublishedAssessment
    anchor: str
    measure: str
    drawn: Drawn | None


def participant_section(page: Page, registrations: list[Registration]) -> Section | None:
    """None if the person has not been assessed."""
    if not (results := read_assessments(page.output_dir, page.name)):
        return None
    shown = [
        Shown(
            result,
            anchor_of(result),
            measured_in(kind_named(result.modality)),
            _draw(page, result, registrations),
        )
        for result in results
    ]
    return Section("deviations_participant.html", shown, scripts=("clusters.js",))


def anchor_of(result: PublishedAssessment) -> str:
    """Of its part of the page."""
    return result.stem.name.partition("_")[2]


def _draw(
    page: Page, result: PublishedAssessment, registrations: list[Registration]
) -> Drawn | None:
    if not result.statmap_path:
        return None
    z, name = read_volume(result.statmap_path), result.stem.name
    scene, places = Scene.of(result, z), result.findings or result.unconfirmed
    levels = page.picture(f"{name}_desc-levels", scene.levels(), "The z map in axial slices")
    peaks = [
        page.picture(f"{name}_desc-finding{number}", scene.through(place), f"z in {place.place}")
        for number, place in enumerate(result.findings[:_MOST_PICTURED], 1)
    ]
    browser = None
    if places or not result.is_control:
        browser = _browser(page, z, places, warped_anatomy(result, registrations))
    regions = result.read_regions()
    sizes = regions[["z", "asymmetry_z"]].abs().max(axis=1)
    order = regions.assign(size=-sizes).sort_values(["p_fwe", "size", "z"], kind="stable").index
    return Drawn(scene.under, levels, peaks, browser, records(regions.loc[order]))


def _browser(
    page: Page, z: Volume, places: list[Deviation], anatomy: Volume | None
) -> dict[str, Any]:
    own = {"Own T1w, on the template": pack_underlay(anatomy)} if anatomy else {}
    return {
        "underlays": page.underlays(own, template_first=False),
        "overlays": [pack_overlay(z_overlay(z))],
        "start": places[0].peak_mm if places else _CENTRE_MM,
        "map_of_kind": {},
    }
