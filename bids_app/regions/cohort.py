"""One scan for each person, for the regions analysis."""

import glob
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from bids_app.engine.terminal import listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.names import natural_order
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.inputs.tracers import of_tracers, tracer_of
from bids_app.options.settings import Settings
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.imaging.nifti import read_header
from neurofoci.kinds import kind_named
from neurofoci.preprocess.frames import frame_weights

FOREIGN_SPACE = "MNI152"
_VARIANTS = ("acq", "ce", "rec", "task")


def cohort_scans(
    modality: str, finder: Finder, people: People, settings: Settings
) -> dict[str, Scan]:
    """Each person's scan: the first run of the first session that has one."""
    scans = _foreign_scans(modality, finder, people, settings) or finder.scans(modality)
    if kind_named(modality).has_tracer:
        scans = _one_tracer(of_tracers(scans, finder, settings.inputs.tracers), finder)
    people.adopt_spelling({scan.participant_id for scan in scans})
    by_person = defaultdict(list)
    for scan in scans:
        by_person[scan.participant_id].append(scan)
    for person, own in by_person.items():
        first = people.first_session(person, {scan.entities.get("ses", "") for scan in own})
        by_person[person] = [scan for scan in own if scan.entities.get("ses", "") == first]
    counts = Counter(variant for own in by_person.values() for variant in set(map(_variant, own)))
    return {person: _commonest_variant(own, counts) for person, own in by_person.items()}


def _variant(scan: Scan) -> str:
    return "_".join(f"{key}-{scan.entities[key]}" for key in _VARIANTS if key in scan.entities)


def _commonest_variant(scans: list[Scan], counts: Counter[str]) -> Scan:
    most = max(counts[_variant(scan)] for scan in scans)
    tied = sorted({_variant(scan) for scan in scans if counts[_variant(scan)] == most})
    if len(tied) > 1 and tied[0]:
        raise UsageError(
            f"{scans[0].participant_id} has {scans[0].modality} scans of several kinds, "
            f"{listing(tied)}, and none is the commonest. Choose with --bids-filter-file."
        )
    chosen = [scan for scan in scans if _variant(scan) == tied[0]]
    return min(chosen, key=lambda scan: natural_order(scan.path.name))


def _one_tracer(scans: list[Scan], finder: Finder) -> list[Scan]:
    if len(found := sorted({tracer_of(finder.with_metadata(scan)) for scan in scans})) > 1:
        raise UsageError(
            f"The PET scans have several tracers: {listing(found)}. Choose one with --tracer-label."
        )
    return scans


def _foreign_scans(modality: str, finder: Finder, people: People, settings: Settings) -> list[Scan]:
    """Template-space images that have no BIDS names."""
    options, root = settings.inputs, settings.bids_dir
    ids = [p for p in people.ids if not options.participants or p[4:] in options.participants]
    if options.image_column:
        paths = _from_column(options.image_column, ids, people, root)
    elif options.image_pattern:
        paths = _from_pattern(options.image_pattern, ids, root)
    elif not finder.has(modality):
        paths = _from_usual_names(kind_named(modality).patterns, ids, root)
    else:
        return []
    if not paths and (sought := options.image_pattern or options.image_column):
        raise MissingInputError(
            f"{sought} gives no image under {root} for anyone in {people.path}. A pattern holds "
            "{participant_id} (sub-01) or {subject} (01), and may hold * and **."
        )
    if shared := [path for path, n in Counter(path for _, path in paths).items() if n > 1]:
        raise InputError(f"{shared[0]} is matched to several people. Give each their own image.")
    scans = [_foreign_scan(modality, person, path, root) for person, path in paths]
    scans = [s for s in scans if not options.sessions or s.entities.get("ses") in options.sessions]
    visits = Counter(scan.stem() for scan in scans)
    if twins := [str(scan.path) for scan in scans if visits[scan.stem()] > 1]:
        raise UsageError(f"{listing(twins, 2)} belong to one person. Narrow --image-pattern.")
    return scans


def _foreign_scan(modality: str, person: str, path: Path, root: Path) -> Scan:
    inside = path.is_relative_to(root)
    name = path.relative_to(root).as_posix() if inside else path.name
    entities = {"sub": person[4:]} | dict(re.findall(r"[/_](ses|run)-([A-Za-z0-9]+)", name))
    return Scan(path, modality, entities, FOREIGN_SPACE, f"bids:raw:{name}" if inside else "")


def _from_column(name: str, ids: list[str], people: People, root: Path) -> list[tuple[str, Path]]:
    cells = {person: people.cell(person, None, name) for person in ids}
    if not any(cells.values()):
        raise people.no_column(name, "--image-column")
    return [
        (person, root / cell.text.replace("\\", "/"))
        for person, cell in cells.items()
        if cell and cell.text
    ]


def _from_pattern(pattern: str, ids: list[str], root: Path) -> list[tuple[str, Path]]:
    """One walk of the folder finds all candidates; then each is matched to its person."""
    wide = re.sub(r"\**(\{participant_id\}|\{subject\})\**", "*", pattern)
    names = sorted(glob.glob(wide, root_dir=root, recursive=True))  # noqa: PTH207 (may be absolute)
    names = [name for name in names if name.endswith((".nii", ".nii.gz"))]
    return [
        (person, root / name)
        for person in ids
        for name in names
        if person[4:] in name and re.fullmatch(_as_regex(pattern, person), name)
    ]


def _as_regex(pattern: str, person: str) -> str:
    """A wildcard never matches the rest of a longer label: sub-1* is not sub-10."""
    label = re.escape(person[4:])
    special = {"**/": "(.*/)?", "*": "[^/]*", "?": "[^/]"}
    special |= {"{participant_id}": f"sub-{label}", "{subject}": label}
    pieces = re.split(r"(\*\*/|\*|\?|\{participant_id\}|\{subject\}|\[[\w.]+\])", pattern)
    regex = ""
    for index, piece in enumerate(pieces):
        part = special.get(piece, piece) if index % 2 else re.escape(piece)
        if index % 2 and piece.startswith("{"):
            before = "" if pieces[index - 1] or piece != "{subject}" else r"(?<!\d)"
            part = before + part + ("" if pieces[index + 1] else "(?![A-Za-z0-9])")
        regex += part
    return regex


def _from_usual_names(
    patterns: tuple[str, ...], ids: list[str], root: Path
) -> list[tuple[str, Path]]:
    for pattern in patterns:
        for top in ("sub-*/", "mri/", "struc/"):
            if paths := _from_pattern(top + pattern, ids, root):
                return paths
        if paths := _from_pattern(pattern.removeprefix("**/"), ids, root):
            return paths
    return []


def static_weights(scan: Scan, settings: Settings) -> list[float]:
    """How to average a dynamic PET image; nothing for a single volume."""
    if not scan.kind.has_tracer or (n_frames := read_header(scan.path).n_volumes) == 1:
        return []
    frames = frame_weights(
        scan.path, scan.metadata, n_frames, settings.preprocessing.pet_window_min
    )
    return np.bincount(frames.used, frames.weights, n_frames).tolist()
