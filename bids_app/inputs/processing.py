"""What a scan's name and sidecars say was done to it: modulation, smoothing and corrections."""

import math
import re

from bids_app.inputs.pipelines import UNSTATED_SPACE
from bids_app.inputs.scan import Scan

_ABOUT_PROCESSING = ("acq", "rec", "pvc", "desc", "proc", "steps")
# BIDS itself proposes rec-acdyn, acstat, nacdyn and nacstat. ND is Siemens's "no distortion
# correction"; its DIS2D and DIS3D have one, and NORM is corrected for the coil's bias.
_CORRECTIONS = (
    r"((ct|mr)?ac(dyn|stat)?|moco|mc|pvc\w*|gdc|sdc|dis[23]d|gradwarp|n[34]|bc|"
    r"(prescan)?norm(ali[sz]ed)?|(bias|motion|dist(ortion)?|grad(ient)?|atten\w*?)?corr(ected)?)"
)
_UNCORRECTED = rf"(no|non|not|un){_CORRECTIONS}|nac(dyn|stat)?|nd|raw|orig(inal)?|none"
_NOTHING = ("none", "false", "no", "off")
_CORRECTING_FIELDS = r"(Attenuation|Scatter|NonlinearGradient|Motion)Correction|ImageDecayCorrected"
_SMOOTHING_FIELDS = r"(?i)(spatial_?)?(smooth(ing|ed)?_?(kernel_?)?(fwhm|size)?|fwhm)(_?mm)?"


def is_modulated(scan: Scan) -> bool:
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


def needs_head_size(scan: Scan) -> bool:
    """Whether a map's values grow with the head: it is modulated, by the whole warp.

    CAT12's m0 maps and FSL-VBM's leave out the affine part, and so the size of the head. A raw
    T1w is about to get our own full modulation.
    """
    if not scan.space:
        return scan.kind.is_modulated
    is_nonlinear_only = "m0w" in scan.entities.get("prefix", "")
    is_fsl_vbm = scan.entities.get("pipeline") == "fslvbm"
    return is_modulated(scan) and not (is_nonlinear_only or is_fsl_vbm)


def smoothing_mm(scan: Scan) -> float:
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


def is_uncorrected(scan: Scan) -> bool:
    """Whether its name or sidecars say that a correction was left out."""
    by_sidecar = any(
        re.fullmatch(_CORRECTING_FIELDS, name) and str(value).lower() in _NOTHING
        for name, value in scan.metadata.items()
    )
    return by_sidecar or any(re.fullmatch(_UNCORRECTED, word) for word in _words(scan))


def n_corrections(scan: Scan) -> int:
    """How many corrections its name and DICOM's image type speak of."""
    types = re.findall(r"\w+", str(scan.metadata.get("ImageType", "")).lower())
    n_named = sum(bool(re.fullmatch(_CORRECTIONS, word)) for word in [*_words(scan), *types])
    return n_named + (scan.entities.get("pvc", "none").lower() not in ("none", "nopvc"))


def _words(scan: Scan) -> list[str]:
    """Each label whole, and in parts where its capitals show them, as in acq-mprageND."""
    labels = [scan.entities[key] for key in _ABOUT_PROCESSING if key in scan.entities]
    words: list[str] = []
    for label in "+".join(labels).split("+"):
        joined = re.sub(
            r"(?<![A-Z])(No|Non|Un|^no|^non|^un)([A-Z]+)", lambda m: m[0].title(), label
        )
        words += {label.lower(), *map(str.lower, re.split("(?<=[a-z0-9])(?=[A-Z])", joined))}
    return words
