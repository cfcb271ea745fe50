"""The images of programs that do not follow BIDS: CAT12, SPM, FSL-VBM and Clinica.

What a name or folder says of the processing becomes an entity, such as `prefix` for SPM's letters.
Versions are then chosen, filtered and compared between people like those with BIDS names.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from bids_app.inputs.dataset import Dataset
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from neurofoci.bids_files import NIFTI, read_entities
from neurofoci.cohort.acquisition.scan_record import UNSTATED_SPACE
from neurofoci.imaging.nifti import Header
from neurofoci.kinds import GREY_MATTER, kind_named
from neurofoci.tables import read_json, read_text

VBM_NAMES = "mwp1* of CAT12, mwc1* of SPM, *_GM_to_template_GM_mod of FSL-VBM"

# Each step of SPM or CAT12 puts a letter in front: s smoothed, m modulated (m0 by the non-linear
# part alone), w warped, r realigned. c1 and p1 are grey matter. CAT12's longitudinal maps are
# mwp1r, or mwmwp1r by its ageing model.
_SMOOTHED = r"s[\d.]*(?:mm)?_?"
_GREY_MATTER = re.compile(rf"(?:{_SMOOTHED})?(?:mwmw|m0w|mw|w)r?[pc]1")
_WARPED = re.compile(rf"(?:{_SMOOTHED})?(?:m0?)?w[mwrau]*(?:[pc][1-3]m?r?)?")
_FSL_VBM = re.compile(rf"_GM_to_template_GM_mod{NIFTI}")
_USUAL_FOLDERS = r"(sub-[^/]*|mri|struc)/|[^/]*$"
_CAPS = re.compile(
    r"(?:^|/)subjects/sub-[^/]+/ses-[^/]+/"
    r"(?P<pipeline>t1/spm|t1_linear|flair_linear|pet/preprocessing|pet_linear|dwi/dti_based)"
    r"(?:.*/group-(?P<group>[^/]+))?"
)
_CAPS_PIPELINES = {"t1/spm": "t1volume", "pet/preprocessing": "petvolume", "dwi/dti_based": "dti"}
_STEP_WORDS = re.compile(  # in a name of the user's own making
    r"(no|non|un)?(pvc\w*|pve|rbv|gtm|ac|moco|smooth\w*|mod|modulated|corr|corrected|masked|"
    r"harmoni[sz]ed|combat|denoised)|nac|suv_?r?|dvr|(fwhm|sm|s)\d+mm|(fwhm|sm)\d+"
)
_WIDTH = r"(\d+(?:\.\d+)?)"


def usual_scans(dataset: Dataset, modality: str, people: Callable[[], People]) -> list[Scan]:
    """The dataset's images of this modality that have these programs' usual names."""
    scans = list(_clinica_scans(dataset, modality))
    return scans + (_vbm_scans(dataset, people) if modality == GREY_MATTER.name else [])


def named_scan(modality: str, label: str, path: Path, dataset: Dataset) -> Scan:
    """A template-space image of this person, with all that its name and folders say."""
    inside = path.is_relative_to(dataset.root)
    name = path.relative_to(dataset.root).as_posix() if inside else path.name
    entities = dict(re.findall(r"_([a-z]+)-([A-Za-z0-9+]+)", path.name)) | {"sub": label}
    entities |= dict(re.findall(r"(?:^|[/_])(ses|run)-([A-Za-z0-9]+)", name))
    words = re.findall(r"(?<![a-z0-9])[a-z0-9]+(?![a-z0-9-])", name.lower())
    told = {
        "prefix": _prefix(path.name, label),
        "pipeline": "fslvbm" if _FSL_VBM.search(name) else "",
        "steps": "+".join(sorted(set(filter(_STEP_WORDS.fullmatch, words)) - {label.lower()})),
    }
    entities |= {key: value for key, value in told.items() if value}
    entities |= _clinica_entities(path.as_posix())
    return Scan(path, modality, entities, UNSTATED_SPACE, dataset.uri(path) if inside else "")


def _prefix(name: str, label: str) -> str:
    if before := re.match(r"([a-z0-9_.]*)sub-", name):
        if _GREY_MATTER.match(before[1]) or re.fullmatch(rf"({_SMOOTHED})?[a-z0-9]*", before[1]):
            return before[1].rstrip("_")
        return ""
    start = _GREY_MATTER.match(name)
    head = name[: max(name.find(label, start.end() if start else 0), 0)]
    found = _WARPED.fullmatch(head) or start
    return found[0] if found else ""


def _clinica_entities(name: str) -> dict[str, str]:
    """Clinica's `group` is the set of people whose DARTEL template the image was warped to."""
    if not (found := _CAPS.search(name)):
        return {}
    pipeline = _CAPS_PIPELINES.get(found["pipeline"], found["pipeline"].replace("_", ""))
    return {"pipeline": pipeline} | ({"group": found["group"]} if found["group"] else {})


def _clinica_scans(dataset: Dataset, modality: str) -> Iterator[Scan]:
    if not (dataset.root / "subjects").is_dir():
        return
    kind = kind_named(modality)
    ending = "_segm-graymatter_.*_probability" if kind == GREY_MATTER else f"_{kind.suffix}"
    for name in dataset.files:
        if (stated := _clinica_entities(name)) and re.search(
            f"(?i)/sub-[^/]*{ending}{NIFTI}", name
        ):
            path = dataset.root / name
            yield Scan(path, modality, read_entities(name) | stated, uri=dataset.uri(path))


def _vbm_scans(dataset: Dataset, people: Callable[[], People]) -> list[Scan]:
    """A copy in some other folder gives way to the map in the program's own."""
    paths = [
        path
        for path in map(PurePosixPath, dataset.files)
        if _GREY_MATTER.match(path.name) or _FSL_VBM.search(path.name)
        if "avg_" not in path.name  # the mean of a person's sessions
    ]
    usual = {path for path in paths if re.match(_USUAL_FOLDERS, str(path))}
    names = {path.name for path in usual}
    labels = {p: _owner(p, people()) for p in paths if p in usual or p.name not in names}
    return [
        named_scan(GREY_MATTER.name, label, dataset.root / path, dataset)
        for path, label in labels.items()
        if label
    ]


def _owner(path: PurePosixPath, people: People) -> str | None:
    """The label that the map's name starts with, or else that of one of its folders."""
    prefix = _GREY_MATTER.match(path.name)
    source = path.name[prefix.end() if prefix else 0 :]
    if stated := re.search(r"sub-(([^_.]+).*)", source):
        listed = (label for label in _beginnings(stated[1]) if people.has_exactly(f"sub-{label}"))
        return next((label for label in listed if len(label) > len(stated[2])), stated[2])
    folders = [folder.removeprefix("sub-") for folder in reversed(path.parent.parts)]
    if stated := re.search(r"(?:^|/)sub-([^/_]+)", str(path)):
        return stated[1]
    for label in [*_beginnings(source), *_beginnings(source.removeprefix("r")), *folders]:
        if person := people.meant_by(label):
            return label if label.isalnum() else person.removeprefix("sub-")
    return None


def _beginnings(name: str) -> list[str]:
    """Up to each mark of punctuation, the longest first."""
    return [name[: mark.start()] for mark in re.finditer(r"[\W_]", name)][::-1]


def with_own_records(scan: Scan) -> Scan:
    """With the sidecar beside it, and CAT12's report."""
    sidecar = Path(re.sub(NIFTI, ".json", str(scan.path)))
    stated = read_json(sidecar) if sidecar.suffix == ".json" and sidecar.is_file() else {}
    return replace(scan, metadata=scan.metadata | _cat12_report(scan.path) | stated)


def with_spm_smoothing(scan: Scan, header: Header) -> Scan:
    """With the smoothing that SPM notes in the header, unless a sidecar states it."""
    widths = re.findall(rf"(?:conv|Smoothed )\({_WIDTH}", header.description)
    if not widths:
        return scan
    noted = {"SmoothingFWHM": math.hypot(*map(float, widths))}
    return replace(scan, metadata=noted | scan.metadata)


def _cat12_report(path: Path) -> dict[str, Any]:
    """The total intracranial volume in mL, and CAT12's version."""
    if not (prefix := _GREY_MATTER.match(path.name)):
        return {}
    name = f"cat_{re.sub(NIFTI, '', path.name[prefix.end() :])}.xml"
    places = [path.with_name(name), path.parents[1] / "report" / name]
    if not (report := next(filter(Path.is_file, places), None)):
        return {}
    text = read_text(report)
    found: dict[str, Any] = {}
    # A report may first describe each of its fields in words, under the same tags.
    measures = "".join(re.findall(r"(?s)<subjectmeasures\b.*?</subjectmeasures>", text))
    if volume := re.search(rf"<vol_TIV\b[^>]*>\s*({_WIDTH}([eE]\+?\d+)?)\s*<", measures):
        found |= {"HeadSize": float(volume[1]), "HeadSizeSource": "CAT12"}
    if version := re.search(r"<version_cat\b[^>]*>\s*([^<\s]*\d[^<\s]*)", text):
        found["PipelineVersion"] = f"CAT12 {version[1]}"
    return found
