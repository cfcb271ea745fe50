"""Choosing PET scans by their tracer."""

from bids_app.engine.terminal import listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.scan import Scan
from neurofoci.cohort.acquisition.steps import tracer_of
from neurofoci.errors import NothingSelectedError
from neurofoci.tracers import usual_name


def of_tracers(scans: list[Scan], finder: Finder, wanted: tuple[str, ...]) -> list[Scan]:
    """The PET scans of the wanted tracers, or all of them."""
    if not wanted:
        return scans
    tracers = {scan: tracer_of(finder.with_metadata(scan)) for scan in scans}
    if not (kept := [scan for scan in scans if tracers[scan] in map(usual_name, wanted)]):
        found = listing(sorted(set(tracers.values())))
        raise NothingSelectedError(f"No PET scan has the tracer {listing(wanted)}. Found: {found}.")
    return kept
