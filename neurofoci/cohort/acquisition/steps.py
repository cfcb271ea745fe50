"""What a scan's name and sidecars say that its values are: modulation, smoothing and tracer."""

import math
import re
from collections.abc import Iterable, Sequence

from neurofoci.cohort.acquisition.scan_record import UNSTATED_SPACE, ScanRecord
from neurofoci.cohort.people import roles
from neurofoci.tracers import tracer_in, usual_name

UNSTATED_WIDTH = "an unstated width"
_NOTHING = ("none", "false", "no", "off")
_SMOOTHING_FIELDS = r"(?i)(spatial_?)?(smooth(ing|ed)?_?(kernel_?)?(fwhm|size)?|fwhm)(_?mm)?"


def is_modulated(scan: ScanRecord) -> bool:
    """Whether a grey-matter map holds volumes. sMRIPrep's holds probabilities."""
    entities = scan.entities
    words = f"{entities.get('desc', '')} {entities.get('steps', '')}".lower()
    if "modulated" in entities:
        by_name = entities["modulated"] == "on"
    elif warp := re.search("(m0?)?wr?[pc]1", entities.get("prefix", "")):
        by_name = bool(warp[1])
    else:
        is_said = "mod" in words or scan.space == UNSTATED_SPACE
        by_name = is_said and not re.search("(un|no|non)mod", words)
    return scan.kind.is_modulated and bool(scan.metadata.get("Modulated", by_name))


def needs_head_size(scan: ScanRecord) -> bool:
    """Whether a map's values grow with the head: it is modulated, by the whole warp.

    CAT12's m0 maps and FSL-VBM's leave out the affine part, and so the size of the head. A raw
    T1w is about to get our own full modulation.
    """
    if not scan.space:
        return scan.kind.is_modulated
    is_nonlinear_only = "m0w" in scan.entities.get("prefix", "")
    is_fsl_vbm = scan.entities.get("pipeline") == "fslvbm"
    return is_modulated(scan) and not (is_nonlinear_only or is_fsl_vbm)


def smoothing_mm(scan: ScanRecord) -> float:
    """The FWHM by which the image is already smoothed: 0 for none, or NaN if it is not stated."""
    entities = scan.entities
    stated = [v for name, v in scan.metadata.items() if re.fullmatch(_SMOOTHING_FIELDS, name)]
    stated += [entities[key] for key in ("fwhm", "smooth", "smoothing", "sm") if key in entities]
    stated += re.findall(r"^s([\d.]*)(?:mm)?_?(?:[mwr]|$)", entities.get("prefix", ""))
    for word in f"{entities.get('desc', '')}+{entities.get('steps', '')}".lower().split("+"):
        stated += re.findall(r"(?<!un)(?<!no)(?<!non)(?:smooth[a-z]*|fwhm|^sm?(?=\d))(\d*)", word)
    widths = [_width_mm(value) for value in stated]
    return next((width for width in widths if width > 0), math.nan if any(widths) else 0.0)


def _width_mm(value: object) -> float:
    if str(value).lower() in (*_NOTHING, "n/a"):
        return 0.0
    number = re.search(r"\d+(\.\d+)?", str(value))
    return float(number[0]) if number else math.nan


def tracer_of(scan: ScanRecord) -> str:
    """The tracer in one spelling: FDG for trc-18FFDG, or for a TracerName of Fludeoxyglucose.

    dcm2niix may write Radiopharmaceutical alone, and older datasets name the tracer in acq-.
    """
    stated = (scan.metadata.get(name) for name in ("TracerName", "Radiopharmaceutical"))
    name = scan.entities.get("trc") or next((text for text in stated if text and text != "n/a"), "")
    in_acquisition = tracer_in(scan.entities.get("acq"))
    return in_acquisition.name if in_acquisition and not name else usual_name(name)


def units_of(scans: Iterable[ScanRecord]) -> str:
    """What the sidecars and names of all these scans say that their values are."""

    def words(scan: ScanRecord) -> set[str]:
        stated = [scan.metadata.get("Units", ""), *map(scan.entities.get, ("desc", "steps"))]
        is_ratio = {"ref", "suvr"} & scan.entities.keys()
        text = " ".join(str(word) for word in [*stated, is_ratio and "SUVR"] if word)
        return set(re.split("[ +]", text.lower()))

    return " ".join(sorted(set.intersection(*[words(scan) for scan in scans] or [set()])))


def steps_of(scan: ScanRecord) -> dict[str, str]:
    """The steps that change what the values mean, so that a model holds only for their like."""
    steps, width = {}, smoothing_mm(scan)
    if scan.kind.is_modulated:
        steps["modulation"] = "on" if is_modulated(scan) or not scan.space else "off"
    if scan.kind.has_tracer:
        steps["partial volume correction"] = scan.entities.get("pvc", "none")
        steps["reference region"] = scan.entities.get("suvr", scan.entities.get("ref", "none"))
    text = UNSTATED_WIDTH if math.isnan(width) else f"{width:.3g} mm"
    return steps | {"smoothing": text if width else "none"}


def steps_record(scans: Iterable[ScanRecord]) -> dict[str, list[str]]:
    """The values that each of `steps_of` has among these scans."""
    record: dict[str, set[str]] = {}
    for scan in scans:
        for step, value in steps_of(scan).items():
            record.setdefault(step, set()).add(value)
    return {step: sorted(values) for step, values in record.items()}


def nuisance_roles(scans: Sequence[ScanRecord]) -> list[str]:
    """The nuisance variables that are removed from these scans by default."""
    wanted = [roles.AGE, roles.SEX, roles.SITE]
    if any(map(needs_head_size, scans[:1])):
        wanted.append(roles.HEAD_SIZE)
    if any(scan.kind.is_lesion for scan in scans[:1]):
        wanted.append(roles.LESION_VOLUME)
    return wanted
