"""What is known to change an image, by its name and sidecars: a row for each person."""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any

import pandas as pd

from neurofoci.cohort.acquisition.scan_record import ScanRecord
from neurofoci.cohort.people.categories import over_visits
from neurofoci.cohort.sample import Participant
from neurofoci.tables import parse_number

RawSidecars = Callable[[Any], Mapping[str, Any]]
ABSENT = "not given"
MAKE_FIELDS = ("Manufacturer", "MagneticFieldStrength")
SCANNER_FIELDS = (
    *MAKE_FIELDS,
    *("ManufacturersModelName", "InstitutionName", "DeviceSerialNumber", "StationName"),
    *("acq-", "task-", "dir-"),
)
_SETTINGS = (
    r"SoftwareVersions|ReceiveCoilName|(Repetition|Echo|Inversion)Time\w*|FlipAngle|SliceThickness"
    r"|ScanningSequence|SequenceName|PulseSequenceType|MRAcquisitionType|PixelBandwidth"
    r"|ParallelReductionFactor\w+|MultibandAccelerationFactor|PartialFourier|MTState"
    r"|ArterialSpinLabelingType|PostLabelingDelay|LabelingDuration|BackgroundSuppression"
    r"|ModeOfAdministration|AcquisitionMode|ContrastBolusIngredient"
)
_RECONSTRUCTION = (
    r"Units|\w+Correct(ed|ion)|Recon(?!Matrix)\w+|Reference(Region|Mask)\w*|Pipeline\w*"
)
# An entity's name ends in a hyphen. Those that name the person, the visit or the tracer are no
# steps.
_STEPS = (
    r"(?!(sub|ses|run|dx|diagnosis|trc)-)\w+-|Modulated|SkullStripped"
    r"|(?i:\w*(smooth|fwhm|pvc|partialvolume|suvr)\w*)"
)


class Stage(Enum):
    """Where a trait enters an image. Only for a `STEP` does "not given" mean "not done"."""

    SCANNER = auto()
    SETTING = auto()
    RECONSTRUCTION = auto()
    STEP = auto()


@lru_cache(maxsize=4096)
def stage_of(name: str) -> Stage | None:
    """None for a field that is not known to change an image."""
    if name in SCANNER_FIELDS:
        return Stage.SCANNER
    patterns = {Stage.STEP: _STEPS, Stage.RECONSTRUCTION: _RECONSTRUCTION, Stage.SETTING: _SETTINGS}
    return next((stage for stage, text in patterns.items() if re.fullmatch(text, name)), None)


def trait_table(members: Sequence[Participant[Any]], raw_sidecars: RawSidecars) -> pd.DataFrame:
    """A column for each entity, as "pvc-", and each field. Visits that differ are both given."""
    rows = []
    for member in members:
        visits = [_traits(scan, raw_sidecars) for scan in member.scans]
        names = dict.fromkeys(name for visit in visits for name in visit)
        rows.append({name: over_visits([v.get(name, ABSENT) for v in visits]) for name in names})
    table = pd.DataFrame(rows, range(len(rows))).fillna(ABSENT)
    return table.apply(_in_one_letter_case)


def _in_one_letter_case(column: pd.Series) -> pd.Series:
    return column.groupby(column.str.casefold()).transform("first")


def _traits(scan: ScanRecord, raw_sidecars: RawSidecars) -> dict[str, str]:
    found = {f"{key}-": value for key, value in scan.entities.items()}
    if "pipeline-" not in found:  # outside Clinica, it is the person's group
        found.pop("group-", None)
    stated = {**raw_sidecars(scan), **scan.metadata}
    found |= {name: _spelled(name, value) for name, value in stated.items() if stage_of(name)}
    return {name: text for name, text in found.items() if text and stage_of(name)}


def _spelled(name: str, value: object) -> str:
    """One spelling for what converters write in several: 3 and 2.89362 T, GE and GE MEDICAL."""
    if isinstance(value, list):
        return " ".join(_spelled(name, item) for item in value)
    if value is None or str(value).strip().lower() == "n/a":
        return ""
    number = parse_number(str(value))
    if number is not None and not re.search("Serial|Name|Version", name):
        rounded = round(2 * number) / 2 if name == "MagneticFieldStrength" else number
        return f"{rounded:.3g}"
    words = re.findall(r"[^\W_]+(?:[./][^\W_]+)*", str(value))
    return " ".join(words[:1] if name == "Manufacturer" else words)
