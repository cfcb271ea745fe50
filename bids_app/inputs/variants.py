"""One version of each scan, out of its spaces, resolutions, kinds of processing and echoes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bids_app.engine.terminal import listing
from bids_app.inputs.names import NATIVE_SPACES, comparable, natural_order
from bids_app.inputs.processing import is_uncorrected, n_corrections
from bids_app.inputs.scan import Scan
from neurofoci.bids_files import NIFTI
from neurofoci.cohort.acquisition.steps import is_modulated, smoothing_mm
from neurofoci.errors import InputError, NothingSelectedError, UsageError
from neurofoci.imaging.nifti import read_frames, read_header

_SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym", "MNI152NLin2009aSym")
_DESCS = ("modulated", "preproc", None)
_TEMPLATE = re.compile("MNI|ICBM|IXI549|Talairach", re.IGNORECASE)
_OF_A_DERIVATIVE = {"space", "cohort", "res", "label", "desc", "echo", "part"}
_NOT_A_VERSION = {"sub", "ses", "run", *_OF_A_DERIVATIVE} - {"cohort"}
# The endings of a prefix, best first: CAT12 before SPM, and full modulation before the non-linear.
_CROSS_SECTIONAL = ("mwp1", "m0wp1", "mwc1")
_LONGITUDINAL = ("mwmwp1r", "mwp1r")


def in_one_template(scans: list[Scan], modality: str, wanted: str | None) -> list[Scan]:
    """Of scans that have a space, those in the `wanted` template, or else in the commonest.

    A VBM map does not name its template, so it is taken unless other images name the wanted one.
    """
    unstated = [scan for scan in scans if scan.space]
    scans = [replace(scan, space=scan.entities["space"]) for scan in scans if not scan.space]
    if wanted:
        spaces = sorted({str(scan.space) for scan in scans} - NATIVE_SPACES)
        scans = [s for s in scans if str(s.space).lower() == wanted.lower()] or unstated
        if wanted in NATIVE_SPACES or (spaces and not scans):
            raise NothingSelectedError(
                f"No {modality} image is in a template space named {wanted}. The template "
                f"spaces found are: {listing(spaces) or 'none'}. Change --space."
            )
    else:
        scans = [scan for scan in scans if is_in_template(scan)] + unstated
    if modality != "bold":
        scans = without_uncorrected(scans)
    scans = _commonest(scans, lambda scan: scan.space, _SPACES)
    scans = _commonest(scans, lambda scan: scan.entities.get("res"), (None, "2", "02"))
    return _one_desc(scans)


def is_in_template(scan: Scan) -> bool:
    return bool(_TEMPLATE.match(scan.space or scan.entities.get("space", "")))


def acquisition(scan: Scan) -> frozenset[tuple[str, str]]:
    """What a raw scan and its derivatives have in common."""
    pairs = comparable(scan.entities).items()
    return frozenset((key, value) for key, value in pairs if key not in _OF_A_DERIVATIVE)


def visit(scan: Scan) -> tuple[str, str]:
    return scan.participant_id, scan.entities.get("ses", "")


def grouped(scans: Iterable[Scan], by: Callable[[Scan], Hashable]) -> list[list[Scan]]:
    groups = defaultdict(list)
    for scan in scans:
        groups[by(scan)].append(scan)
    return list(groups.values())


def without_uncorrected(scans: Iterable[Scan]) -> list[Scan]:
    """An uncorrected or unmodulated version stays only where that visit has no other."""
    kept = []
    for versions in grouped(scans, lambda scan: (visit(scan), scan.entities.get("trc"))):
        corrected = [scan for scan in versions if not is_uncorrected(scan)] or versions
        kept += list(filter(is_modulated, corrected)) or corrected
    return kept


def _commonest(
    scans: list[Scan], value_of: Callable[[Scan], str | None], preferred: Sequence[str | None]
) -> list[Scan]:
    """The scans with one value: that which most have, and then the preferred."""
    tied = _tied(scans, value_of)
    best = next((value for value in [*preferred, *tied] if value in tied), None)
    return [scan for scan in scans if value_of(scan) == best]


def _tied(scans: list[Scan], value_of: Callable[[Scan], str | None]) -> list[str | None]:
    """BOLD counts by runs. Other scans count by visits, since each gives one to an analysis."""
    units = {(value_of(s), acquisition(s) if s.modality == "bold" else visit(s)) for s in scans}
    counts = Counter(value for value, _ in units)
    return sorted((value for value in counts if counts[value] == max(counts.values())), key=str)


def _one_desc(scans: list[Scan]) -> list[Scan]:
    def desc(scan: Scan) -> str | None:
        return scan.entities.get("desc")

    corrected = {
        desc(s) for s in scans if n_corrections(replace(s, entities={"desc": str(desc(s))}))
    }
    tied = _tied(scans, desc)
    preferred = [*corrected] if len(corrected) == 1 else []
    if len(tied) > 1 and not set(tied) & {*preferred, *_DESCS}:
        modality = scans[0].modality
        raise UsageError(
            f"The {modality} images come as {listing([f'desc-{value}' for value in tied])}. "
            f'Choose with --bids-filter-file: {{"{modality}": {{"desc": "{tied[0]}"}}}}.'
        )
    return _commonest(scans, desc, [*preferred, *_DESCS])


def without_copies(scans: Iterable[Scan]) -> list[Scan]:
    """SPM reads no .nii.gz, so people unpack a .nii beside it. The two count once."""
    images = grouped(scans, lambda scan: re.sub(NIFTI, "", str(scan.path)))
    return [files[0] if len(files) == 1 else _one_of(files) for files in images]


def _one_of(copies: list[Scan]) -> Scan:
    """The packed one if it can be read, so that unpacking outdates no result."""
    readable = {}
    for scan in sorted(copies, key=lambda scan: scan.path, reverse=True):
        with suppress(InputError):
            header, volume = read_header(scan.path), next(read_frames(scan.path))
            readable[scan] = np.r_[header.n_volumes, header.grid.affine.ravel(), volume.ravel()]
    first, *others = readable.values() or [np.empty(0)]
    if any(o.shape != first.shape or not np.allclose(o, first, equal_nan=True) for o in others):
        raise InputError(
            f"{copies[0].path} and {copies[1].path.name} hold different images. Remove one."
        )
    return next(iter(readable), copies[0])


def one_per_run(scans: Iterable[Scan]) -> list[Scan]:
    """Raw echoes are joined. Of preprocessed ones, the combined series wins, then echo 2."""

    def run(scan: Scan) -> Hashable:
        return acquisition(scan), scan.modality != "bold" and scan.entities.get("cohort")

    joined = []
    for files in grouped(scans, run):
        echoes = {scan.entities.get("echo", "").lstrip("0"): scan for scan in files}
        if len(echoes) < len(files):
            raise InputError(
                f"{listing([str(scan.path) for scan in files])} are the same scan. Remove one, or "
                "choose with --bids-filter-file or --image-pattern."
            )
        ordered = [echoes[echo] for echo in sorted(echoes, key=natural_order)]
        if "" in echoes or len(ordered) == 1 or ordered[0].space:
            joined.append(echoes.get("") or echoes.get("2") or ordered[0])
        else:
            entities = {key: value for key, value in ordered[0].entities.items() if key != "echo"}
            joined.append(replace(ordered[0], entities=entities, echoes=tuple(ordered)))
    return joined


def version(scan: Scan) -> str:
    """The entities that tell it from the other scans of its visit, apart from the run."""
    pairs = sorted(scan.entities.items())
    return "_".join(f"{key}-{value}" for key, value in pairs if key not in _NOT_A_VERSION)


def best_version(scans: list[Scan], counts: Counter[str], for_change: bool) -> Scan:
    """Of one visit's scans, the first run of the version that most visits have, by `counts`."""
    scans = without_uncorrected(scans)
    ranks = {scan: (counts[version(scan)], *_merits(scan, for_change)) for scan in scans}
    best = [scan for scan in scans if ranks[scan] == max(ranks.values())]
    plainest = min(best, key=lambda scan: (len(scan.entities), natural_order(scan.path.name)))
    shared = set(version(plainest).split("_")) - {""}
    if not all(shared <= set(version(scan).split("_")) for scan in best):
        raise UsageError(
            f"{plainest.participant_id} has {plainest.modality} scans of several kinds, "
            f"{listing(sorted(set(map(version, best))))}, and none is the commonest. Choose with "
            "--bids-filter-file."
        )
    return plainest


def _merits(scan: Scan, for_change: bool) -> tuple[int, ...]:
    """What settles a tie, in this order."""
    entities = scan.entities
    prefixes = _LONGITUDINAL + _CROSS_SECTIONAL if for_change else _CROSS_SECTIONAL + _LONGITUDINAL
    fitting = [entities.get("prefix", "").endswith(prefix) for prefix in prefixes]
    return (
        n_corrections(scan),
        "suvr" in entities,
        smoothing_mm(scan) == 0,
        "group" in entities,  # Clinica's DARTEL aligns more closely than its segmentation
        *fitting,
    )
