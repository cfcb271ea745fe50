"""The field map that a raw dataset names for a run, by B0FieldSource or by IntendedFor."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from bids_app.engine import terminal
from bids_app.inputs.dataset import Dataset
from bids_app.inputs.names import comparable, natural_order
from bids_app.inputs.scan import Scan
from neurofoci.bids_files import NIFTI, read_entities
from neurofoci.errors import InputError

_IN_FMAP = f"_(phasediff|phase[12]|magnitude[12]?|fieldmap|epi){NIFTI}"
_IN_FUNC = f"_(bold|sbref){NIFTI}"


def suffix_of(path: Path) -> str:
    return path.name.split(".")[0].rpartition("_")[2]


def field_map_images(run: Scan, dataset: Dataset) -> list[Path]:
    """Every image in the person's `fmap` folders, whichever run it is for."""
    return _images(dataset.root / run.participant_id, "fmap", _IN_FMAP)


def with_field_map(run: Scan, dataset: Dataset) -> Scan:
    """A raw run that has its metadata, with its checked field map if it has one."""
    from neurofoci.preprocess.fieldmaps import field_images  # slow, and only raw runs need it

    def described(path: Path, metadata: dict[str, Any]) -> field_images.FieldImage:
        fields = {key: metadata[key] for key in field_images.SIDECAR_FIELDS if key in metadata}
        return field_images.FieldImage(str(path), suffix_of(path), fields)

    try:
        images = [described(path, dataset.metadata(path)) for path in find_field_map(run, dataset)]
        if images:
            field_images.check_field_map(described(run.path, run.metadata), images)
            images = field_images.needed_images(described(run.path, run.metadata), images)
    except InputError as error:
        advice = "To go without the field map, add --ignore fieldmaps."
        raise type(error)(f"{error} {advice}") from error
    if not images and field_map_images(run, dataset):
        terminal.note(
            f"{run.path.name} is not corrected for distortion: no field map names it in "
            "IntendedFor, and its sidecar has no B0FieldSource."
        )
    return replace(run, field_map=tuple(images))


def find_field_map(run: Scan, dataset: Dataset) -> list[Path]:
    """The images of the run's field map, or none. The likeliest to be its own come first."""
    candidates = field_map_images(run, dataset)
    sets = _by_identifier(run, dataset, candidates) or _by_intention(run, dataset, candidates)
    chosen = min(sets, default=[], key=lambda paths: min(_distance(run, path) for path in paths))
    # Usually only one image of a gradient-echo field map has the link in its sidecar.
    named = {_acquisition(path) for path in chosen if suffix_of(path) != "epi"}
    others = [p for p in candidates if _acquisition(p) in named and suffix_of(p) != "epi"]
    return sorted(dict.fromkeys([*chosen, *others]), key=lambda path: _distance(run, path))


def _by_identifier(run: Scan, dataset: Dataset, candidates: list[Path]) -> list[list[Path]]:
    if not (sources := _texts(run.metadata.get("B0FieldSource"))):
        return []
    itself = {run.path, *(echo.path for echo in run.echoes)}
    # A single-band reference has more contrast than its run, so it comes first.
    scans = _images(dataset.root / run.participant_id, "func", _IN_FUNC)
    scans = sorted(scans, key=lambda path: suffix_of(path) == "bold")
    sets = defaultdict(list)
    for path in [*candidates, *(path for path in scans if path not in itself)]:
        for name in set(_texts(dataset.metadata(path).get("B0FieldIdentifier"))) & set(sources):
            sets[name, read_entities(path.name).get("ses")].append(path)
    if not sets and not _by_intention(run, dataset, candidates):
        raise InputError(
            f"{run.path}: its B0FieldSource is {sources[0]}, but no other image of this person "
            "has that B0FieldIdentifier. Correct the sidecars."
        )
    return [sets[key] for key in sorted(sets, key=lambda key: sources.index(key[0]))]


def _by_intention(run: Scan, dataset: Dataset, candidates: list[Path]) -> list[list[Path]]:
    """Names are compared without folder or ending, since datasets spell those in many ways."""
    names = {scan.path.name.split(".")[0] for scan in (run, *run.echoes)}
    sets = defaultdict(list)
    for path in candidates:
        intended = _texts(dataset.metadata(path).get("IntendedFor"))
        if names & {PurePosixPath(text.replace("\\", "/")).name.split(".")[0] for text in intended}:
            session = read_entities(path.name).get("ses")
            sets[("epi", session) if suffix_of(path) == "epi" else _acquisition(path)].append(path)
    return list(sets.values())


def _distance(run: Scan, path: Path) -> list[bool]:
    """The run's own session comes first, then its own number, then its own acquisition."""
    wanted, found = comparable(run.entities), comparable(read_entities(path.name))
    is_another_run = suffix_of(path) in ("bold", "sbref")
    session, *others = (found.get(key) != wanted.get(key) for key in ("ses", "run", "acq"))
    return [session, is_another_run, *others]


def _images(person: Path, datatype: str, ending: str) -> list[Path]:
    paths = [*person.glob(f"{datatype}/sub-*"), *person.glob(f"ses-*/{datatype}/sub-*")]
    paths = [path for path in paths if re.search(ending, path.name)]
    paths = [path for path in paths if read_entities(path.name).get("part", "mag") == "mag"]
    return sorted(paths, key=lambda path: natural_order(path.name))


def _acquisition(path: Path) -> str:
    return path.name.rpartition("_")[0]


def _texts(value: Any) -> list[str]:
    return [
        text
        for text in (value if isinstance(value, list) else [value])
        if isinstance(text, str) and text
    ]
