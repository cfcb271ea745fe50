"""Images that the user names, by `--image-pattern` or `--image-column`."""

import glob
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.engine.superseded import SUPERSEDED
from bids_app.inputs.dataset import Dataset
from bids_app.inputs.people import People
from bids_app.inputs.pipelines import named_scan
from bids_app.inputs.scan import Scan
from bids_app.options.general import InputOptions
from neurofoci.bids_files import NIFTI
from neurofoci.errors import InputError, MissingInputError
from neurofoci.imaging.nifti import voxel_file

_PIECES = r"(\*\*/|\*|\?|\{participant_id\}|\{subject\}|\[[\w.]+\])"


def named_scans(options: InputOptions, datasets: Sequence[Dataset], people: People) -> list[Scan]:
    """They are sought under bids_dir, which is the first dataset, and under the others."""
    modality = options.modalities[0]
    if options.image_column:
        scans = list(_from_column(options.image_column, modality, datasets, people))
    else:
        scans = [
            named_scan(modality, label, voxel_file(dataset.root / name), dataset)
            for dataset in datasets
            for label, name in _matches(str(options.image_pattern), people.ids, dataset.root)
        ]
    if not scans:
        raise MissingInputError(
            f"{options.image_column or options.image_pattern} gives no image under "
            f"{' or '.join(str(dataset.root) for dataset in datasets)} for anyone in "
            f"{people.path}. "
            "A pattern holds {participant_id} (sub-01) or {subject} (01), and may hold * and **."
        )
    # A folder of --derivatives may lie within bids_dir, and a pattern may fit both files of a pair.
    scans = list({(scan.path, scan.participant_id): scan for scan in scans}.values())
    if shared := [path for path, n in Counter(scan.path for scan in scans).items() if n > 1]:
        raise InputError(f"{shared[0]} is matched to several people. Give each their own image.")
    return scans


def _from_column(
    name: str, modality: str, datasets: Sequence[Dataset], people: People
) -> Iterator[Scan]:
    """A table with a row for each session names an image for each."""
    cells = {
        (person, session): people.cell(person, session, name)
        for person in people.ids
        for session in people.sessions(person) or [""]
    }
    if not any(cells.values()):
        raise people.no_column(name, "--image-column")
    n_sessions = Counter((person, cell.text) for (person, _), cell in cells.items() if cell)
    for (person, session), cell in cells.items():
        if cell and cell.text:
            path = voxel_file(cell.text.replace("\\", "/"))
            dataset = next(
                (place for place in datasets if (place.root / path).exists()), datasets[0]
            )
            scan = named_scan(modality, person.removeprefix("sub-"), dataset.root / path, dataset)
            visit = {"ses": session} if session and n_sessions[person, cell.text] == 1 else {}
            yield replace(scan, entities=visit | scan.entities)


def _matches(pattern: str, ids: list[str], root: Path) -> list[tuple[str, str]]:
    """Each label and its file. One walk finds all candidates; then each is matched to a person.

    A file that fits nobody may have the zeros that a spreadsheet dropped from a label.
    """
    wide = re.sub(r"\**(\{participant_id\}|\{subject\})\**", "*", pattern)
    names = [
        name
        for name in sorted(glob.glob(wide, root_dir=root, recursive=True))  # noqa: PTH207 (may be absolute)
        if re.search(NIFTI, str(voxel_file(name)))
        and (SUPERSEDED in pattern or SUPERSEDED not in Path(name).parts)
    ]
    labels = [person.removeprefix("sub-") for person in ids]
    matches = _fitting(pattern, labels, names)
    taken = {part for match in matches for part in match}
    padded = ["0" * n + label for label in labels if label not in taken for n in range(1, 5)]
    return matches + _fitting(pattern, padded, [name for name in names if name not in taken])


def _fitting(pattern: str, labels: list[str], names: list[str]) -> list[tuple[str, str]]:
    """Only the labels that occur in a name are tried on it, so the time grows with the names."""
    regex = re.compile(_as_regex(pattern))
    ranks = {label: rank for rank, label in enumerate(labels)}
    lengths = {len(label) for label in labels}
    matches = []
    for name in names:
        parts = {name[start : start + n] for n in lengths for start in range(len(name))}
        for label in parts & ranks.keys():
            if regex.fullmatch(f"{label}\0{name}"):
                matches.append((label, name))
    return sorted(matches, key=lambda match: (ranks[match[0]], match[1]))


def _as_regex(pattern: str) -> str:
    """For a label, a null character and a file's name.

    A wildcard never matches the rest of a longer label: sub-1* is not sub-10.
    """
    special = {"**/": "(.*/)?", "*": "[^/]*", "?": "[^/]"}
    special |= {"{participant_id}": "sub-(?P=label)", "{subject}": "(?P=label)"}
    pieces = re.split(_PIECES, pattern)
    regex = "(?P<label>[^\0]*)\0"
    for index, piece in enumerate(pieces):
        part = special.get(piece, piece) if index % 2 else re.escape(piece)
        if index % 2 and piece.startswith("{"):
            before = "" if pieces[index - 1] or piece != "{subject}" else r"(?<!\d)"
            part = before + part + ("" if pieces[index + 1] else "(?![A-Za-z0-9])")
        regex += part
    return regex
