"""The images of one BIDS dataset, indexed by pybids, and the files that go with each."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_app.inputs.names import NIFTI, read_entities
from bids_app.options.settings import Settings
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.kinds import KINDS, MapKind, kind_named
from neurofoci.tables import read_json

_SUFFIXES = "|".join(kind.suffix for kind in KINDS.values())
_FILTERED_ELSEWHERE = ("fmap", "sbref", "t2w", "flair", "roi", "dwi", "asl")  # by other NiPreps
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
    rf"^/[^/]+/(ses-[^/]+/)?(anat|func|pet)/(?!sub-[^/]*_({_SUFFIXES}){NIFTI})",
)
_ENDINGS_ONLY = {  # all that pybids is asked without a filter file; it indexes a third sooner
    "name": "endings",
    "entities": [
        {"name": "suffix", "pattern": rf"_({_LABEL})\.[^/]+$"},
        {"name": "extension", "pattern": r"[^./](\.[^/]+)$"},
    ],
}


class Dataset:
    """Only image names are indexed, so a fault in a file that is not used stops nothing."""

    def __init__(self, name: str, root: Path, settings: Settings) -> None:
        if not root.is_dir():
            raise MissingInputError(
                f"{root} is not a folder. Give the top of a BIDS dataset; in a container, mount it."
            )
        self.name, self.root, self._options = name, root, settings.inputs
        self._listings: dict[tuple[Path, str], list[Path]] = {}
        self.misnamed: list[Path] = []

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
        config = ["bids", "derivatives"] if self._options.filter_file else [_ENDINGS_ONLY]
        return BIDSLayout(self.root, validate=False, config=config, indexer=indexer)

    def images(self, modality: str, filters: dict[str, Any]) -> list[Path]:
        """Every image of a modality, in any space, that has these pybids entities."""
        from bids.layout import Query

        wildcards = {None: Query.NONE, "*": Query.ANY}
        query = {
            key: value if isinstance(value, list) else wildcards.get(value, value)
            for key, value in filters.items()
        }
        query = {key: query[key] for key in query if key != "datatype"}
        kind = kind_named(modality)
        query |= {"suffix": kind.suffix} if kind.datatype else {}
        try:
            found = self._layout.get(return_type="filename", extension=[".nii", ".nii.gz"], **query)
        except (ValueError, TypeError) as error:
            raise UsageError(f"{self._options.filter_file}: {error}") from error
        paths = [self.root / Path(name).relative_to(self._layout.root) for name in found]
        # Not asked of pybids, which would take the datatype from a folder above the dataset.
        paths = [path for path in paths if _is_of(kind, path)]
        return sorted(filter(self._is_well_named, paths))

    def _is_well_named(self, path: Path) -> bool:
        in_own_folder = path.name.startswith(path.relative_to(self.root).parts[0] + "_")
        if in_own_folder and (self._options.skip_validation or re.match(_BIDS_NAME, path.name)):
            return True
        self.misnamed.append(path)
        return False

    def uri(self, path: Path) -> str:
        return f"bids:{self.name}:{path.relative_to(self.root).as_posix()}"

    def metadata(self, path: Path) -> dict[str, Any]:
        """The image's sidecars, merged by BIDS's inheritance principle."""
        entities, suffix = read_entities(path.name), path.name.split(".")[0].split("_")[-1]
        merged: dict[str, Any] = {}
        for folder in reversed(path.relative_to(self.root).parents):
            for sidecar in self.matching(self.root / folder, rf"(^|_){suffix}\.json$", entities):
                merged |= read_json(sidecar)
        return merged

    def matching(self, folder: Path, ending: str, entities: dict[str, str]) -> list[Path]:
        """The folder's files with this ending and no other entities, the most specific last."""
        if (folder, ending) not in self._listings:  # the root has an entry for every person
            found = (path for path in folder.glob("[!.]*") if re.search(ending, path.name))
            self._listings[folder, ending] = sorted(found)
        paths = self._listings[folder, ending]
        paths = [path for path in paths if read_entities(path.name).items() <= entities.items()]
        return sorted(paths, key=lambda path: len(read_entities(path.name)))


def _is_of(kind: MapKind, path: Path) -> bool:
    """Another program's map may lie in any folder, and be named by an entity, as in param-fa."""
    entities = read_entities(path.name)
    if kind.datatype:
        return path.parent.name == kind.datatype and kind.label in (None, entities.get("label"))
    names = [
        path.name.split(".")[0].split("_")[-1],
        *(entities.get(key, "") for key in ("param", "stat", "desc")),
    ]
    return kind.suffix.lower() in map(str.lower, names)


def read_filters(settings: Settings) -> dict[str, dict[str, Any]]:
    """The filter file's entities for each modality."""
    path = settings.inputs.filter_file
    given = {key.lower(): value for key, value in read_json(path).items()} if path else {}
    kinds = dict.fromkeys([*KINDS, *settings.inputs.modalities])
    if unknown := set(given) - {*map(str.lower, kinds), *_FILTERED_ELSEWHERE}:
        raise InputError(
            f"{path}: {min(unknown)} is no kind of image. Put the entities under one of "
            f"{', '.join(kinds)}."
        )
    filters = {modality: given.get(modality.lower(), {}) for modality in kinds}
    for modality, entities in filters.items():
        if not isinstance(entities, dict) or any(isinstance(v, dict) for v in entities.values()):
            raise InputError(f'{path}: write entities for {modality} as in {{"session": "02"}}.')
    return filters
