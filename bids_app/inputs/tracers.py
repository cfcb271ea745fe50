"""Which tracer and units a PET scan has, however they are spelled."""

import re
from collections.abc import Iterable

from bids_app.engine.terminal import listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.scan import Scan
from neurofoci.errors import NothingSelectedError


def of_tracers(scans: list[Scan], finder: Finder, wanted: tuple[str, ...]) -> list[Scan]:
    """The PET scans of the wanted tracers, or all of them."""
    if not wanted:
        return scans
    tracers = {scan: tracer_of(finder.with_metadata(scan)) for scan in scans}
    if not (kept := [scan for scan in scans if tracers[scan] in map(tracer_named, wanted)]):
        found = listing(sorted(set(tracers.values())))
        raise NothingSelectedError(f"No PET scan has the tracer {listing(wanted)}. Found: {found}.")
    return kept


def tracer_of(scan: Scan) -> str:
    """The tracer in one spelling: FDG for trc-18FFDG, or for a TracerName of Fludeoxyglucose."""
    return tracer_named(scan.entities.get("trc") or scan.metadata.get("TracerName"))


def tracer_named(name: object) -> str:
    plain = re.sub(r"[\W_]", "", str(name or "unnamed").upper())
    plain = re.sub("^(18F|F18|11C|C11|15O|O15)|(18F|F18|11C|C11)$", "", plain)
    return "FDG" if re.search("FLU(ORO)?2?DE(S)?OXYD?GLUCOSE", plain) else plain


def units_of(scans: Iterable[Scan]) -> str:
    """What the sidecars and names say that the values are, if they agree."""

    def stated(scan: Scan) -> str:
        words = (
            scan.metadata.get("Units"),
            scan.entities.get("desc"),
            "ref" in scan.entities and "SUVR",
        )
        return " ".join(str(word) for word in words if word).lower()

    return min(found) if len(found := set(map(stated, scans))) == 1 else ""
