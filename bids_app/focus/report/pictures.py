"""A focus's map over the person's anatomy, as far as the output folder holds it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from bids_app.focus.results import files
from bids_app.focus.results.people import PersonResult
from bids_app.focus.results.runs import RunResult
from bids_app.inputs.names import as_label, participant_of
from bids_app.preprocess.files import sidecar_name
from bids_app.preprocess.results import Registration, warped_t1w_name
from bids_app.reports.cuts import Box, through
from bids_app.reports.layers import TEMPLATE, Overlay, Underlay
from bids_app.reports.mosaic import mosaic
from neurofoci.bids_files import read_entities
from neurofoci.findings import Finding
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.verdicts.records import SpikeVerdict
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import SPACE
from neurofoci.tables import read_json

_NATIVE = "this person's T1w, whose coordinates are the scanner's and not the template's"
_WARPED = "this person's T1w, warped to the template"
_GENERIC = "the template, as no T1w of this person is among the results"


@dataclass(frozen=True)
class Picture:
    """`under` says what lies under the map."""

    png: bytes
    under: str


def warped_anatomy(result: RunResult, registrations: list[Registration]) -> Volume | None:
    """The person's brain on the run's template: from the run's own session, if there is one."""
    session = read_entities(result.name).get("ses")
    scans = [scan for scan in registrations if scan.kind == "T1w" and scan.metrics["passed"]]
    if not scans or result.verdict.space != SPACE:
        folder = next(above for above in result.stem.parents if above.name == result.participant_id)
        kept = folder.parent / warped_t1w_name(result.participant_id)
        return read_volume(kept) if kept.exists() else None
    scan = max(scans, key=lambda scan: read_entities(scan.stem.name).get("ses") == session)
    return read_volume(scan.on_template("desc-fine_T1w.nii.gz"))


def map_picture(
    z: Volume, peak_mm: Sequence[float], title: str, warped: Volume | None, low: float = Z_THRESHOLD
) -> Picture:
    """A template-space map through a point. `warped` is the person's T1w on the template."""
    underlay, under = (Underlay.of(warped), _WARPED) if warped else (TEMPLATE, _GENERIC)
    x_mm, y_mm, z_mm = peak_mm
    return Picture(mosaic(through((x_mm, y_mm, z_mm)), [underlay, above(z, title, low)]), under)


def focus_picture(output_dir: Path, result: RunResult, warped: Volume | None) -> Picture:
    """A run's selected component, on the person's own T1w where it has been put there."""
    title, focus = "z of the selected component", result.verdict.foci[0]
    if own := own_picture(output_dir, result.native_path(files.FOCUS_MAP), focus, title):
        return own
    return map_picture(read_volume(result.path(files.FOCUS_MAP)), focus.peak_mm, title, warped)


def spike_response(person: PersonResult, kind: str, response: SpikeVerdict) -> Volume:
    """The z map for one type of spike, turned so that the response that was found is positive."""
    z = read_volume(person.path(files.spike_map(as_label(kind))))
    return Volume(response.sign * z.data, z.grid)


def own_picture(
    output_dir: Path,
    statmap: Path,
    place: Finding,
    title: str,
    low: float = Z_THRESHOLD,
    sign: int = 1,
) -> Picture | None:
    """A map in the T1w's space through its peak; None if the map or the T1w is not there."""
    if not (statmap.exists() and (t1w := _t1w_under(statmap, output_dir))):
        return None
    read = read_volume(statmap)
    if not (z := Volume(sign * read.data, read.grid)).data.any():
        return None
    highest = np.unravel_index(z.data.argmax(), z.data.shape)  # earlier releases kept no such peak
    peak_mm = place.peak_t1w_mm or tuple(apply_affine(z.grid.affine, highest))
    cuts = through(peak_mm, Box.around(z.data != 0, z.grid, 14), through(place.peak_mm)[0].side)
    return Picture(mosaic(cuts, [Underlay.from_file(t1w), above(z, title, low)]), _NATIVE)


def _t1w_under(statmap: Path, output_dir: Path) -> Path | None:
    """The T1w that a map refers to, or a copy of it."""
    reference = _reference(statmap)
    copies = sorted(
        output_dir.glob(f"{participant_of(statmap.name)}/**/*_space-T1w_{files.UNDERLAY}")
    )
    candidates = [copy for copy in copies if _reference(copy) == reference]
    candidates.append(output_dir / reference.removeprefix("bids::"))
    return next(filter(Path.is_file, candidates), None)


def _reference(image: Path) -> str:
    return read_json(image.with_name(sidecar_name(image.name)))["SpatialReference"]


def above(z: Volume, title: str, low: float) -> Overlay:
    return Overlay(z, title, low, max(float(np.ceil(z.data.max())), low + 1))
