"""One scan for each person, for the regions analysis."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_app.engine.terminal import listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.names import natural_order
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.inputs.tracers import of_tracers, tracer_of
from bids_app.options.settings import Settings
from neurofoci.errors import InputError, MissingInputError, NothingSelectedError, UsageError
from neurofoci.imaging.nifti import read_header
from neurofoci.kinds import kind_named
from neurofoci.preprocess.frames import frame_weights

FOREIGN_SPACE = "MNI152"
_NOT_VARIANTS = ("sub", "ses", "run", "space", "res", "label", "desc", "echo", "part")
_UNCORRECTED = (
    r"(?i)(rec|acq|pvc)-(\w*?(nac|noac|nonac|uncorr|nopvc|nomoco)|(nd|raw|orig|none)(_|$))"
)
_CORRECTED = r"(?i)pvc-|rec-(ac|ctac|mrac|moco|mc|norm|corr)"


def cohort_scans(
    modality: str, finder: Finder, people: People, settings: Settings
) -> dict[str, dict[str, Scan]]:
    """Each person's scan in each session: the first run of the kind that most people have."""
    scans = _foreign_scans(modality, finder, people, settings) or finder.scans(modality)
    if kind_named(modality).has_tracer:
        scans = _one_tracer(of_tracers(scans, finder, settings.inputs.tracers), finder)
    people.adopt_spelling({scan.participant_id for scan in scans})
    visits = defaultdict(list)
    for scan in scans:
        visits[scan.participant_id, scan.entities.get("ses", "")].append(scan)
    counts = Counter(variant for own in visits.values() for variant in set(map(_variant, own)))
    by_person: dict[str, dict[str, Scan]] = defaultdict(dict)
    for (person, session), own in visits.items():
        by_person[person][session] = _commonest_variant(own, counts)
    return dict(by_person)


def analysed_scans(
    found: dict[str, dict[str, Scan]], people: People, change: Sequence[str] | None
) -> dict[str, tuple[Scan, ...]]:
    """Each person's first scan; or for a change, both scans of those who have both."""
    if not change:
        return {p: (own[people.first_session(p, set(own))],) for p, own in found.items()}
    if change[0] == change[1]:
        raise UsageError(f"--change needs two different sessions, not {change[0]} twice.")
    pairs = {
        p: tuple(own[s] for s in change) for p, own in found.items() if set(change) <= set(own)
    }
    if not pairs:
        sessions = sorted({session for own in found.values() for session in own} - {""})
        raise NothingSelectedError(
            f"Nobody has a scan in both {' and '.join(change)}. The sessions "
            f"are: {listing(sessions) or 'none'}."
        )
    return pairs


def _variant(scan: Scan) -> str:
    return "_".join(
        f"{key}-{value}" for key, value in scan.entities.items() if key not in _NOT_VARIANTS
    )


def _commonest_variant(scans: list[Scan], counts: Counter[str]) -> Scan:
    """An uncorrected version is taken only where there is no other, and a corrected one
    wins a tie."""
    variants = sorted({_variant(scan) for scan in scans})
    variants = [one for one in variants if not re.search(_UNCORRECTED, one)] or variants
    most = max(counts[variant] for variant in variants)
    tied = [variant for variant in variants if counts[variant] == most]
    tied = [variant for variant in tied if re.search(_CORRECTED, variant)] or tied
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
    keys = [tuple(map(scan.entities.get, ("sub", "ses", "run"))) for scan in scans]
    visits = Counter(keys)
    if twins := [str(scan.path) for scan, key in zip(scans, keys, strict=True) if visits[key] > 1]:
        raise UsageError(f"{listing(twins, 2)} belong to one person. Narrow --image-pattern.")
    return scans


def _foreign_scan(modality: str, person: str, path: Path, root: Path) -> Scan:
    inside = path.is_relative_to(root)
    name = path.relative_to(root).as_posix() if inside else path.name
    entities = dict(re.findall(r"_([a-z]+)-([A-Za-z0-9+]+)", path.name))
    entities |= {"sub": person[4:]} | dict(re.findall(r"[/_](ses|run)-([A-Za-z0-9]+)", name))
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


def is_modulated(scan: Scan) -> bool:
    """Whether a grey-matter map holds volumes. sMRIPrep's holds probabilities."""
    is_named = scan.space == FOREIGN_SPACE or "mod" in scan.entities.get(
        "desc", ""
    ).lower().replace("unmod", "")
    return scan.kind.is_modulated and bool(scan.metadata.get("Modulated", is_named))
