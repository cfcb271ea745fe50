"""The images of one dataset, and the files that go with each. pybids indexes the BIDS names."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bids_app.engine.superseded import SUPERSEDED
from bids_app.inputs.names import RAW_ENTITIES, build_name, comparable, natural_order
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.bids_files import NIFTI, Companions, read_entities
from neurofoci.errors import InputError, MissingInputError
from neurofoci.kinds import KINDS, MapKind, kind_named
from neurofoci.tables import read_json

_SUFFIXES = "|".join(kind.suffix for kind in KINDS.values())
_LABEL = "[A-Za-z0-9+]+"
_BIDS_NAME = rf"sub-{_LABEL}(_[a-z]+-{_LABEL})*_{_LABEL}{NIFTI}"
_NOT_INDEXED = (  # each searched in "/" plus the path under the root
    r"^/(?!sub-|$)",
    r"/\.",
    r"/(fmap|eeg|ieeg|meg|beh|figures|log|pair-[^/]*)$",
)
_NOT_AN_IMAGE = r"\.(?!nii(\.gz)?$)(?<!\.nii\.)[^./]*$"
_NOT_OUR_KINDS = (
    r"/(dwi|perf)$",
    rf"^/[^/]+/(ses-[^/]+/)?(anat|func|pet)/(?!sub-[^/]*(_({_SUFFIXES})|lesion[^/]*){NIFTI})",
)
_ENDINGS_ONLY = {  # all that pybids is asked; it indexes a third sooner than with every entity
    "name": "endings",
    "entities": [
        {"name": "suffix", "pattern": rf"_({_LABEL})\.[^/]+$"},
        {"name": "extension", "pattern": r"[^./](\.[^/]+)$"},
    ],
}
_NOT_SEARCHED = ("derivatives", "sourcedata", "code", "err", SUPERSEDED)  # err is CAT12's failures
_DEEPEST = 8  # Clinica's maps lie 7 folders down; a link may lead in a circle


class Dataset:
    """Only image names are indexed, so a fault in a file that is not used stops nothing."""

    def __init__(self, name: str, root: Path, settings: Settings) -> None:
        if not root.is_dir():
            raise MissingInputError(
                f"{root} is not a folder. Give the top of a BIDS dataset; in a container, mount it."
            )
        self.name, self.root = name, root
        self._settings, self._options = settings, settings.inputs
        self.companions = Companions()

    @cached_property
    def _layout(self) -> Any:
        from bids import BIDSLayout, BIDSLayoutIndexer  # slow, and only indexing needs it

        has_others = any(name not in KINDS for name in self._options.modalities)
        patterns = [*_NOT_INDEXED, *([_NOT_AN_IMAGE] if has_others else _NOT_OUR_KINDS)]
        if labels := "|".join(map(re.escape, self._options.participants)):
            patterns.append(rf"^/sub-(?!({labels})(/|$))")
        indexer = BIDSLayoutIndexer(
            validate=False, index_metadata=False, ignore=list(map(re.compile, patterns))
        )
        return BIDSLayout(self.root, validate=False, config=[_ENDINGS_ONLY], indexer=indexer)

    def images(self, modality: str) -> list[Path]:
        """Every image of a modality in the BIDS folders, in any space, well named or not."""
        kind = kind_named(modality)
        query = {"suffix": kind.suffix} if kind.datatype else {}
        found = self._layout.get(return_type="filename", extension=[".nii", ".nii.gz"], **query)
        paths = [self.root / Path(name).relative_to(self._layout.root) for name in found]
        # Not asked of pybids, which would take the datatype from a folder above the dataset.
        return sorted(path for path in paths if _is_of(kind, path))

    def is_well_named(self, path: Path) -> bool:
        in_own_folder = path.name.startswith(path.relative_to(self.root).parts[0] + "_")
        return in_own_folder and bool(
            self._options.skip_validation or re.match(_BIDS_NAME, path.name)
        )

    @cached_property
    def files(self) -> list[str]:
        """Every image and transform, whatever its name, as a path under the root."""
        found = []
        for top, folders, names in os.walk(self.root, followlinks=True):
            parts = Path(top).relative_to(self.root).parts
            folders[:] = [
                name
                for name in folders
                if name[0] != "." and name not in _NOT_SEARCHED and len(parts) < _DEEPEST
            ]
            wanted = (n for n in names if n[0] != "." and re.search(rf"{NIFTI}|_xfm\.", n))
            found += ["/".join([*parts, name]) for name in wanted]
        return sorted(found)

    @cached_property
    def _generated_by(self) -> object:
        return _description(self.root).get("GeneratedBy")

    def is_by(self, program: str) -> bool:
        """Whether its description names this program among those that wrote it."""
        return program in str(self._generated_by).lower()

    @cached_property
    def made_by(self) -> str:
        """The name and version of the program that wrote this derivative, if it says so."""
        programs = self._generated_by
        first = programs[0] if isinstance(programs, list) and programs else None
        if not isinstance(first, dict):
            return ""
        return f"{first.get('Name', '')} {first.get('Version', '')}".strip()

    def uri(self, path: Path) -> str:
        return f"bids:{self.name}:{path.relative_to(self.root).as_posix()}"

    def metadata(self, path: Path) -> dict[str, Any]:
        """The image's sidecars, merged by BIDS's inheritance principle."""
        return self.companions.sidecar(path, self.root)

    def raw_metadata(self, scan: Scan) -> dict[str, Any]:
        """The sidecars of the raw scan behind one of this dataset's, if those are at hand."""
        if not (scan.space and scan.kind.raw_suffix):
            return {}
        sources = [*self.raw_datasets, self]  # CAT12 and SPM write beside the raw scans by default
        sidecars = (source.metadata(source._raw_path(scan)) for source in sources)
        return next(filter(None, sidecars), {})

    def _raw_path(self, scan: Scan) -> Path:
        """sMRIPrep leaves out the session and run where it has merged several: take the first."""
        kind, entities = scan.kind, {k: v for k, v in scan.entities.items() if k in RAW_ENTITIES}
        found = (
            path
            for folder in (kind.datatype, f"ses-*/{kind.datatype}")
            for path in (self.root / scan.participant_id).glob(
                f"{folder}/sub-*_{kind.raw_suffix}.*"
            )
            if comparable(entities).items() <= comparable(read_entities(path.name)).items()
        )
        usual = self.root / f"{build_name(kind.datatype, entities)}_{kind.raw_suffix}.nii"
        return min(found, default=usual, key=lambda path: natural_order(path.name))

    @cached_property
    def raw_datasets(self) -> "list[Dataset]":
        """The others that may hold the raw scans of this one: bids_dir, or those that it names."""
        roots = dict.fromkeys([*raw_roots(self.root), self._settings.bids_dir])
        return [Dataset("raw", root, self._settings) for root in roots if root != self.root]


def raw_roots(root: Path) -> list[Path]:
    """Where a derivative's raw dataset may be: around it, or linked as "raw"."""
    roots = [above.parent for above in root.parents[:2] if above.name == "derivatives"]
    links = _description(root).get("DatasetLinks")
    if isinstance(links, dict) and isinstance(links.get("raw"), str):
        roots.append(root / unquote(links["raw"].removeprefix("file://")))
    return [other for other in roots if other != root and os.path.isdir(other)]  # noqa: PTH112 (may be forbidden)


def _description(root: Path) -> dict[str, Any]:
    """No analysis needs dataset_description.json, so a fault in it stops none."""
    with suppress(InputError):
        return read_json(root / "dataset_description.json")
    return {}


def _is_of(kind: MapKind, path: Path) -> bool:
    """Another program's map may lie in any folder, and be named by an entity, as in param-fa."""
    entities = read_entities(path.name)
    if kind.datatype:
        return path.parent.name == kind.datatype and kind.label in (None, entities.get("label"))
    names = [
        path.name.split(".")[0].split("_")[-1],
        *(entities.get(key, "") for key in ("param", "stat", "desc", "label")),
    ]
    if kind.is_lesion:  # as in desc-T1lesion_mask
        return any("lesion" in name.lower() for name in names)
    return kind.suffix.lower() in map(str.lower, names)
