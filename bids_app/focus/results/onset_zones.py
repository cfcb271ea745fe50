"""`--truth`: each patient's onset zone, and the focus results scored against it."""

import re
from pathlib import Path

from bids_app.engine.terminal import listing
from bids_app.focus.results.people import PersonResult
from bids_app.inputs.names import NATIVE_SPACES
from neurofoci.bids_files import read_entities
from neurofoci.errors import InputError, MissingInputError
from neurofoci.focus.fitting.evaluation import Overlap, overlap
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.masks import read_mask, touched_by
from neurofoci.imaging.nifti import read_header, read_volume


def find_zones(truth_dir: Path, participants: set[str]) -> dict[str, Path]:
    """The onset zone of each of these people who has one; one in a template space wins."""
    paths = sorted(truth_dir.rglob("sub-*_mask.nii*"))
    paths = [path for path in paths if re.search(r"(?i)_label-SOZ_.*nii(\.gz)?$", path.name)]
    if not paths:
        raise MissingInputError(
            f"{truth_dir} holds no sub-*_label-SOZ_mask.nii.gz. Give --truth the folder with the "
            "patients' onset zones."
        )
    zones = {}
    for person in participants:
        masks = [path for path in paths if path.name.startswith(f"{person}_")]
        in_template = [path for path in masks if _space(path) not in {*NATIVE_SPACES, None}]
        masks = in_template or masks
        if not masks:
            continue
        if len(masks) > 1:
            raise InputError(
                f"{person} has several onset zones: {listing([str(path) for path in masks])}. "
                "Join them in one mask, or keep one."
            )
        if not read_mask(masks[0]).data.any():
            raise InputError(
                f"{masks[0]}: the mask is empty. Remove it if this person is a control."
            )
        zones[person] = masks[0]
    return zones


def overlap_with(person: PersonResult, zone_path: Path) -> Overlap:
    """Whether a person's best focus touches an onset zone on any grid."""
    if person.verdict.status != "focus":
        return Overlap(False, False)
    z = _map_in_space_of(zone_path, person)
    return overlap(z.data, touched_by(read_mask(zone_path), z.grid), z.grid)


def _space(path: Path) -> str | None:
    return read_entities(path.name).get("space")


def _map_in_space_of(zone_path: Path, person: PersonResult) -> Volume:
    template, native, space = person.z_map(), person.native_map(), _space(zone_path)
    if space is None and native:  # only its grid can tell which space it is in
        grid = read_header(zone_path).grid
        if template.grid.matches(grid):
            return template
        if read_header(native).grid.matches(grid):
            return read_volume(native)
        raise InputError(
            f"{zone_path}: it could be in the template's space or the person's. Add "
            f"space-{person.verdict.space} or space-T1w to its name."
        )
    if space not in NATIVE_SPACES:
        return template
    if not native:
        raise InputError(
            f"{zone_path} is in the person's own space, but {person.participant_id} has no "
            f"transform to it. Give the mask in space-{person.verdict.space}."
        )
    return read_volume(native)
