"""How each image was made, by its name and sidecars: a table with a row for each person."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from bids_app.inputs.processing import is_modulated, smoothing_mm
from bids_app.inputs.scan import Scan
from bids_app.regions.comparison import Participant
from neurofoci.tables import parse_number

RawSidecars = Callable[[Scan], dict[str, Any]]
ABSENT, UNSTATED_WIDTH = "not given", "an unstated width"

# What belongs to the person or the day. The tracer and the times have checks of their own.
_PERSONAL = re.compile(
    r"(?i)^(sub|ses|run|dx|diagnosis|trc)-$|^group$|patient|subject|participant|diagnos|sex|gender"
    r"|^age|body|source|intended|paired|headsize$|date(time)?$|uid$|comment|physician|operator"
    r"|accession|^(acquisition|series|study|instance)(time|number|id)|spatialreference"
    r"|tracer|pharmaceutical|inject|infusion|glucose|molar|radioactivity|radionuclide|purity"
    r"|^timezero|^frame|^scanstart|correction(time|factor)|decayfactor|calibration|(scale|rescale)"
    r"|^sar$|shim|txrefamp|imagingfrequency|imageorientation|tableposition|rate$|scatterfraction"
)


def table_of(members: Sequence[Participant], raw_sidecars: RawSidecars) -> pd.DataFrame:
    """A column for each entity, as "pvc-", and each sidecar field that may say how images were
    made. Two visits that differ are both given."""
    rows = []
    for member in members:
        own = [_traits(scan, raw_sidecars) for scan in member.scans]
        names = dict.fromkeys(name for one in own for name in one)
        rows.append(
            {n: " then ".join(dict.fromkeys(one.get(n, ABSENT) for one in own)) for n in names}
        )
    table = pd.DataFrame(rows, range(len(rows))).fillna(ABSENT)
    return table.apply(lambda column: column.groupby(column.str.casefold()).transform("first"))


def steps_of(scan: Scan) -> dict[str, str]:
    """The steps that change what the values mean, so that a model holds only for their like."""
    steps, width = {}, smoothing_mm(scan)
    if scan.kind.is_modulated:
        steps["modulation"] = "on" if is_modulated(scan) or not scan.space else "off"
    if scan.kind.has_tracer:
        steps["partial volume correction"] = scan.entities.get("pvc", "none")
        steps["reference region"] = scan.entities.get("suvr", scan.entities.get("ref", "none"))
    text = UNSTATED_WIDTH if math.isnan(width) else f"{width:.3g} mm"
    return steps | {"smoothing": text if width else "none"}


def steps_record(scans: Iterable[Scan]) -> dict[str, list[str]]:
    """The values that each of `steps_of` has among these scans."""
    record: dict[str, set[str]] = {}
    for scan in scans:
        for step, value in steps_of(scan).items():
            record.setdefault(step, set()).add(value)
    return {step: sorted(values) for step, values in record.items()}


def _traits(scan: Scan, raw_sidecars: RawSidecars) -> dict[str, str]:
    found = {f"{key}-": value for key, value in scan.entities.items()}
    if "pipeline-" not in found:  # outside Clinica, it is the person's group
        found.pop("group-", None)
    stated = raw_sidecars(scan) | scan.metadata
    found |= {name: _spelled(name, value) for name, value in stated.items()}
    return {name: text for name, text in found.items() if text and not _PERSONAL.search(name)}


def _spelled(name: str, value: object) -> str:
    """One spelling for what converters write in several: 3 and 2.89362 T, GE and GE MEDICAL."""
    if isinstance(value, list):
        return " ".join(_spelled(name, item) for item in value)
    if value is None or str(value).strip().lower() == "n/a":
        return ""
    if (number := parse_number(str(value))) is not None and not re.search(
        "Serial|Name|Version", name
    ):
        return f"{round(2 * number) / 2 if name == 'MagneticFieldStrength' else number:.3g}"
    words = re.findall(r"[^\W_]+(?:[./][^\W_]+)*", str(value))
    return " ".join(words[:1] if name == "Manufacturer" else words)
