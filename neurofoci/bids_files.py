"""The sidecars and masks that go with an image, by BIDS's inheritance principle."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from neurofoci.tables import parse_number, read_json

NIFTI = r"\.(nii|img)(\.gz)?$"  # a pair of .hdr and .img goes by the name of its voxels
_NUMBERS = (
    *("EchoTime", "EchoTime1", "EchoTime2", "StartTime"),
    *("TotalReadoutTime", "EstimatedTotalReadoutTime"),
    *("EffectiveEchoSpacing", "EstimatedEffectiveEchoSpacing"),
)
_FLAGS = ("SliceTimingCorrected", "ImageDecayCorrected")


def read_entities(name: str) -> dict[str, str]:
    """The entities of a file name or stem, spelled as they are there."""
    pairs = PurePath(name).name.split(".")[0].split("_")
    return dict(pair.split("-", 1) for pair in pairs if "-" in pair)


def dataset_root(path: Path) -> Path:
    """The folder above the image's sub-* folder, or else the image's own."""
    person = f"sub-{read_entities(path.name).get('sub')}"
    folders = (folder.parent for folder in path.parents[:3] if folder.name == person)
    return next(folders, path.parent)


def _read_sidecar(path: Path) -> dict[str, Any]:
    """Whoever edits one by hand may put a number in quotes, or "false", which would be true."""
    sidecar = read_json(path)
    for key in (*_NUMBERS, *_FLAGS):
        if isinstance(text := sidecar.get(key), str):
            flag = {"true": True, "false": False}.get(text.strip().casefold())
            value = flag if key in _FLAGS else parse_number(text.strip())
            sidecar[key] = text if value is None else value
    return sidecar


class Companions:
    """Finds the files that apply to an image. Each folder is listed once."""

    def __init__(self) -> None:
        self._names: dict[Path, list[str]] = {}
        self._fitting: dict[tuple[Path, str], list[tuple[str, dict[str, str]]]] = {}

    def matching(self, folder: Path, ending: str, entities: Mapping[str, str]) -> list[Path]:
        """The folder's files with this ending and no other entities, the most specific last."""
        if (folder, ending) not in self._fitting:
            names = (name for name in self._listed(folder) if re.search(ending, name))
            described = [(name, read_entities(name)) for name in names]
            self._fitting[folder, ending] = sorted(described, key=lambda pair: len(pair[1]))
        candidates = self._fitting[folder, ending]
        return [folder / name for name, stated in candidates if stated.items() <= entities.items()]

    def _listed(self, folder: Path) -> list[str]:
        if folder not in self._names:
            names = os.listdir(folder) if os.access(folder, os.R_OK) else []  # noqa: PTH208 (speed)
            self._names[folder] = sorted(name for name in names if not name.startswith("."))
        return self._names[folder]

    def sidecar(self, path: Path, root: Path | None = None) -> dict[str, Any]:
        """The image's sidecars, merged from `root` down. Under another name, the one beside it."""
        entities = read_entities(path.name)
        if not path.name.startswith("sub-"):
            beside = Path(re.sub(NIFTI, ".json", str(path)))
            return _read_sidecar(beside) if beside.suffix == ".json" and beside.is_file() else {}
        root = root or dataset_root(path)
        suffix = path.name.split(".")[0].split("_")[-1]
        merged: dict[str, Any] = {}
        for folder in reversed(path.relative_to(root).parents):
            for found in self.matching(root / folder, rf"(^|_){suffix}\.json$", entities):
                merged |= _read_sidecar(found)
        return merged

    def brain_mask(self, path: Path) -> Path | None:
        """The desc-brain_mask beside a template-space image, in the same space."""
        entities = read_entities(path.name) | {"desc": "brain"}
        masks = self.matching(path.parent, f"_mask{NIFTI}", entities)
        space = entities.get("space")
        in_space = [mask for mask in masks if read_entities(mask.name).get("space") == space]
        return in_space[-1] if space and in_space else None
