"""What a scan's name and sidecars say was done to it: which corrections it has had."""

import re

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
