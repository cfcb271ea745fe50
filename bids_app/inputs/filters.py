"""`--bids-filter-file`: the entities that each kind of image must have."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bids_app.inputs.names import RAW_ENTITIES
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.errors import InputError, UsageError
from neurofoci.kinds import KINDS, LESION, kind_named
from neurofoci.tables import read_json

# Each entity's allowed values. None stands for its absence, and "*" for any value.
Filter = Mapping[str, Sequence[str | int | None]]

_FOR_OTHER_PROGRAMS = ("fmap", "sbref", "t2w", "flair", "roi", "dwi", "asl")
_SET_BY_THE_KIND = ("datatype", "suffix")
_KEYS = {  # from pybids' name to that in a file's name
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "ceagent": "ce",
    "tracer": "trc",
    "reconstruction": "rec",
    "direction": "dir",
    "modality": "mod",
    "resolution": "res",
    "density": "den",
    "description": "desc",
}
_OF_DERIVATIVES = ("space", "cohort", "label", "pvc")
_NUMBERED = ("run", "echo")


class Filters:
    """Entities are matched in the files' names, so those of any program can be chosen."""

    def __init__(self, settings: Settings) -> None:
        self.path = path = settings.inputs.filter_file
        given = {key.lower(): value for key, value in read_json(path).items()} if path else {}
        kinds = dict.fromkeys([*KINDS, LESION.name, *settings.inputs.modalities])
        if unknown := set(given) - {*map(str.lower, kinds), *_FOR_OTHER_PROGRAMS}:
            raise InputError(
                f"{path}: {min(unknown)} is no kind of image. Put the entities under one of "
                f"{', '.join(kinds)}."
            )
        self._of = {name: _read(given.get(name.lower(), {}), name, path) for name in kinds}

    def names(self, modality: str, key: str) -> bool:
        return key in self._of[modality]

    def check_keys(self, modality: str, scans: Sequence[Scan]) -> None:
        """A misspelled entity with the value null would otherwise let every scan pass."""
        known = {*_KEYS.values(), *RAW_ENTITIES, *_OF_DERIVATIVES}
        known |= {key for scan in scans for key in scan.entities}
        if scans and (unknown := set(self._of[modality]) - known):
            raise UsageError(
                f"{self.path}: {min(unknown)} is no entity of the {modality} images, such as "
                f"{scans[0].path.name}. Correct it there."
            )

    def passes(self, scan: Scan) -> bool:
        """A grey-matter map and its T1w are one acquisition, so a filter for either holds for
        both. A map passes where it lacks the entity, as sMRIPrep's of several sessions does."""
        wanted = self._of[scan.modality]
        source = kind_named(scan.modality).raw_suffix
        if source and source != scan.modality:
            of_source = self._of[source]
            if "space" in scan.entities or scan.space:
                shared = RAW_ENTITIES & scan.entities.keys()
                wanted = {key: of_source[key] for key in shared & of_source.keys()} | dict(wanted)
            else:
                wanted = dict(of_source) | {
                    key: wanted[key] for key in RAW_ENTITIES & wanted.keys()
                }
        return all(
            any(_fits(key, scan.entities.get(key), value) for value in values)
            for key, values in wanted.items()
        )


def _read(entities: object, modality: str, path: Path | None) -> Filter:
    fault = InputError(f'{path}: write entities for {modality} as in {{"session": "02"}}.')
    if not isinstance(entities, dict):
        raise fault
    lists = {
        _KEYS.get(name.lower(), name.lower()): value if isinstance(value, list) else [value]
        for name, value in entities.items()
        if name.lower() not in _SET_BY_THE_KIND
    }
    if not all(
        isinstance(label, str | int | None) for values in lists.values() for label in values
    ):
        raise fault
    return lists


def _fits(key: str, found: str | None, wanted: str | int | None) -> bool:
    if found is None or wanted is None:
        return found is wanted
    label = str(wanted).strip().removeprefix(f"{key}-")
    if key in _NUMBERED or isinstance(wanted, int):
        found, label = found.lstrip("0"), label.lstrip("0")
    return label in ("*", found)
