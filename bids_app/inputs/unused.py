"""Images that look like part of an analysed scan, and are not used."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from bids_app.engine import terminal
from bids_app.inputs.names import comparable, natural_order
from bids_app.inputs.scan import Scan
from neurofoci.bids_files import NIFTI, read_entities

_OF_A_PART = ("echo", "part", "chunk")
_LESION = "lesion|roi"


def note_unused(scans: Collection[Scan], with_field_maps: bool) -> None:
    """Name further echoes, parts and versions, misnamed files, and field maps of no run."""
    parts = [
        part for scan in scans if not scan.space or scan.modality == "bold" for part in _parts(scan)
    ]
    used = {_without_ending(path) for path in _used_files(parts)}
    related = {path for part in parts for path in _related(part, with_field_maps)}
    if unused := [path.name for path in related if _without_ending(path) not in used]:
        terminal.note(
            "These images seem to belong to analysed scans, and are not used: "
            f"{terminal.listing(sorted(unused, key=natural_order), 40)}."
        )


def _parts(scan: Scan) -> list[Scan]:
    return [scan, scan.t1w] if scan.t1w and not scan.space else [scan]


def _used_files(scans: Iterable[Scan]) -> Iterator[Path]:
    for scan in scans:
        yield from filter(None, (scan.path, scan.lesion))
        yield from (echo.path for echo in scan.echoes)
        yield from (Path(image.path) for image in scan.field_map)


def _related(scan: Scan, with_field_maps: bool) -> Iterator[Path]:
    """Those beside it that have its suffix and entities, and a raw run's field maps."""
    suffix = _without_ending(scan.path).name.rpartition("_")[2]
    words = {"bold": "bold(?!ref)|sbref", "T1w": f"T1w|{_LESION}"}.get(suffix, suffix)
    identity = {
        key: value for key, value in comparable(scan.entities).items() if key not in _OF_A_PART
    }
    for path in _images_in(scan.path.parent):
        has_entities = identity.items() <= comparable(read_entities(path.name)).items()
        if has_entities and re.search(f"(?i)[_-]({words})", path.name):
            yield path
    if with_field_maps and scan.modality == "bold" and not scan.space:
        yield from _images_in(scan.path.parent.with_name("fmap"))


def _images_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if re.search(NIFTI, path.name)]


def _without_ending(path: Path) -> Path:
    return Path(re.sub(NIFTI, "", str(path)))
