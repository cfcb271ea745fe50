"""Which tracer and units a PET scan has, however they are spelled."""

import re
from collections.abc import Iterable

from bids_app.engine.terminal import listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.scan import Scan
from neurofoci.errors import NothingSelectedError
from neurofoci.tracers import tracer_in, usual_name


def of_tracers(scans: list[Scan], finder: Finder, wanted: tuple[str, ...]) -> list[Scan]:
    """The PET scans of the wanted tracers, or all of them."""
    if not wanted:
        return scans
    tracers = {scan: tracer_of(finder.with_metadata(scan)) for scan in scans}
    if not (kept := [scan for scan in scans if tracers[scan] in map(usual_name, wanted)]):
        found = listing(sorted(set(tracers.values())))
        raise NothingSelectedError(f"No PET scan has the tracer {listing(wanted)}. Found: {found}.")
    return kept


def tracer_of(scan: Scan) -> str:
    """The tracer in one spelling: FDG for trc-18FFDG, or for a TracerName of Fludeoxyglucose.

    dcm2niix may write Radiopharmaceutical alone, and older datasets name the tracer in acq-.
    """
    stated = (scan.metadata.get(name) for name in ("TracerName", "Radiopharmaceutical"))
    name = scan.entities.get("trc") or next((text for text in stated if text and text != "n/a"), "")
    in_acquisition = tracer_in(scan.entities.get("acq"))
    return in_acquisition.name if in_acquisition and not name else usual_name(name)


def units_of(scans: Iterable[Scan]) -> str:
    """What the sidecars and names of all these scans say that their values are."""

    def words(scan: Scan) -> set[str]:
        stated = [scan.metadata.get("Units", ""), *map(scan.entities.get, ("desc", "steps"))]
        is_ratio = {"ref", "suvr"} & scan.entities.keys()
        text = " ".join(str(word) for word in [*stated, is_ratio and "SUVR"] if word)
        return set(re.split("[ +]", text.lower()))

    return " ".join(sorted(set.intersection(*[words(scan) for scan in scans] or [set()])))
