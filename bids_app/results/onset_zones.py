"""`--truth`: each patient's onset zone, and the focus results scored against it."""

import re
from pathlib import Path

from bids_app.names import NATIVE_SPACES, read_entities
from bids_app.results.focus_runs import RunResult
from bids_app.terminal import listing
from neurofoci.errors import InputError, MissingInputError
from neurofoci.imaging.clusters import find_clusters
from neurofoci.imaging.grid import Volume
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
        own = [path for path in paths if path.name.startswith(f"{person}_")]
        own = [path for path in own if _space(path) not in {*NATIVE_SPACES, None}] or own
        if len(own) > 1:
            raise InputError(
                f"{person} has several onset zones: {listing([str(path) for path in own])}. Join "
                "them in one mask, or keep one."
            )
        if own:
            read_header(own[0])
            zones[person] = own[0]
    return zones


def overlaps(result: RunResult, zone_path: Path) -> tuple[bool, bool]:
    """Whether the focus mask touches the onset zone; and whether the cluster of its peak does."""
    zone = read_volume(zone_path)
    zone = Volume(zone.data > 0, zone.grid)
    if not zone.data.any():
        raise InputError(f"{zone_path}: the mask is empty. Remove it if this person is a control.")
    if result.metrics["status"] != "focus":
        return False, False
    mask_path = _mask_in_space_of(zone_path, result)
    mask = read_volume(mask_path)
    z = read_volume(str(mask_path).replace("_mask.nii", "_statmap.nii"))
    clusters = find_clusters(mask.data > 0, z.data, mask.grid)
    clusters.sort(key=lambda cluster: -cluster.peak_value)
    hits = [cluster.touches(zone) for cluster in clusters]
    return any(hits), any(hits[:1])


def _space(path: Path) -> str | None:
    return read_entities(path.name).get("space")


def _mask_in_space_of(zone_path: Path, result: RunResult) -> Path:
    template, native, space = result.mask_path, result.native_mask_path, _space(zone_path)
    if space is None and native.exists():  # only its grid can tell which space it is in
        grid = read_header(zone_path).grid
        if fitting := [path for path in (template, native) if read_header(path).grid.matches(grid)]:
            return fitting[0]
        raise InputError(
            f"{zone_path}: it could be in the template's space or the person's. Add "
            f"space-{result.metrics['space']} or space-T1w to its name."
        )
    if space in NATIVE_SPACES and not native.exists():
        raise InputError(
            f"{zone_path} is in the person's own space, but {result.name} has no transform to it. "
            f"Give the mask in space-{result.metrics['space']}."
        )
    return native if space in NATIVE_SPACES else template
