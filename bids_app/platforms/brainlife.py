"""brainlife's config.json as a BIDS dataset of links and a neurofoci command line."""

import shlex
import shutil
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.engine import terminal
from bids_app.engine.derivative import BIDS_VERSION, DESCRIPTION
from bids_app.engine.terminal import listing
from bids_app.inputs.names import as_label, build_name
from bids_app.options.settings import OPTION_GROUPS
from bids_app.platforms.brainlife_people import project_table
from neurofoci.cohort.newcomers import needs_table
from neurofoci.deviations.norms.record import shared_norms
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.tables import parse_json, read_json, read_text, write_json, write_table

# For each key of an image: its BIDS folder, and its name's ending when raw and in a template space.
IMAGES = {
    "bold": ("func", "bold", "desc-preproc_bold"),
    "t1": ("anat", "T1w", "desc-preproc_T1w"),
    "pet": ("pet", "pet", "desc-preproc_pet"),
    "gm": ("anat", None, "label-GM_probseg"),
}
# The files of the datatype neuro/fmap. Each has its sidecar under the same key with _json.
FIELD_MAP = [
    "phasediff",
    "phase1",
    "phase2",
    "fieldmap",
    "magnitude",
    "magnitude1",
    "magnitude2",
    "epi1",
    "epi2",
]
OTHER_INPUTS = ("mask", "confounds", "events", "participants", "norms", "bids", *FIELD_MAP)
_SIDECARS = [f"{key}_json" for key in FIELD_MAP]
# They name files and field maps of the dataset that the image came from, not of this task.
_LINKS = ("IntendedFor", "B0FieldSource", "B0FieldIdentifier")
_PROJECT_TABLE = "project-participants.tsv"
# The entity for each key of an input's metadata. Of two keys for one entity, the later wins.
_ENTITIES = {
    "subject": "sub",
    "session": "ses",
    "task": "task",
    "acq": "acq",
    "acquisition": "acq",
    "trc": "trc",
    "tracer": "trc",
    "rec": "rec",
    "reconstruction": "rec",
    "dir": "dir",
    "direction": "dir",
    "run": "run",
    "echo": "echo",
}
_OF_THE_IMAGE = {*_ENTITIES, "space", "datatype", "suffix", "extension"}  # not of the person
_OF_BOLD_ALONE = ("task", "dir", "echo")


@dataclass(frozen=True)
class Input:
    """A file, and what brainlife knows of it."""

    path: Path
    meta: dict[str, Any]

    def entities(self, key: str) -> dict[str, str]:
        given = [(name, self.meta.get(long)) for long, name in _ENTITIES.items()]
        entities = {
            name: as_label(str(value).removeprefix(f"{name}-"))
            for name, value in given
            if value not in (None, "") and (name not in _OF_BOLD_ALONE or key == "bold")
        }
        return {"sub": "01"} | ({"task": "rest"} if key == "bold" else {}) | entities


class Config:
    """Keys name inputs, or options without their dashes: `group_column` is `--group-column`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values = {
            key: value for key, value in read_json(path).items() if value not in (None, "", [])
        }
        is_group = {"contrast", "outcome", "controls"} & set(self._values)
        self.level = "group" if is_group else "participant"

    def options(self) -> list[str]:
        known = {
            flag.lstrip("-").replace("-", "_"): (flag, option.metadata["arguments"])
            for group in OPTION_GROUPS.values()
            for option in fields(group)
            for flag in option.metadata["flags"]
        }
        keys = [key for key in self._values if key not in (*IMAGES, *OTHER_INPUTS, *_SIDECARS)]
        if unknown := [key for key in keys if key not in known and not key.startswith("_")]:
            raise UsageError(
                f"{self.path}: {listing(unknown)} is neither an input nor an option. The inputs "
                f"are {listing([*IMAGES, *OTHER_INPUTS])}; `neurofoci --help` lists the options."
            )
        words = [_as_words(*known[key], self._values[key]) for key in keys if key in known]
        if "participants" in self._values:
            words.append([f"--participants-file={self._participants_file()}"])
        words.append([f"--norms={norms.path}" for norms in self._inputs("norms")])
        return [word for option in words for word in option]

    def dataset(self, folder: Path) -> Path:
        """The dataset that the config names, or else its images linked into `folder`."""
        if whole := self._inputs("bids"):
            return whole[0].path
        images = {key: self._inputs(key) for key in IMAGES if key in self._values}
        if not images:
            raise MissingInputError(f"{self.path} names no input: give {listing([*IMAGES])}.")
        shutil.rmtree(folder, ignore_errors=True)
        for key, inputs in images.items():
            for image in inputs:
                self._link_image(folder, key, image)
        self._link_events(folder)
        self._link_field_maps(folder)
        write_json(folder / DESCRIPTION, {"Name": "brainlife inputs", "BIDSVersion": BIDS_VERSION})
        if self._needs_table() and "participants" not in self._values:
            write_table(folder / "participants.tsv", self._people_in_metadata(images))
        return folder

    def _needs_table(self) -> bool:
        encodings = (shared_norms(norms.path).encoding for norms in self._inputs("norms"))
        return self.level == "group" or any(map(needs_table, encodings))

    def _participants_file(self) -> Path:
        """A table as it is; or the project's JSON, pasted or in a file, written as a table."""
        given, source = self._values["participants"], self.path
        if isinstance(given, str) and given.lstrip().startswith(("[", "{")):
            given = parse_json(given, f"{source}, participants")
        elif isinstance(given, str) or (isinstance(given, list) and isinstance(given[0], str)):
            if (source := self._inputs("participants")[-1].path).suffix != ".json":
                return source
            given = parse_json(read_text(source), source)
        write_table(table := self.path.with_name(_PROJECT_TABLE), project_table(given, source))
        if (columns := source.with_name("participants_column.json")).exists():
            write_json(table.with_suffix(".json"), read_json(columns))
        return table

    def _people_in_metadata(self, images: dict[str, list[Input]]) -> pd.DataFrame:
        table = _people(images)
        if set(table) <= {"participant_id", "session_id"}:
            raise MissingInputError(
                f"{self.path}: the images' metadata give no group, age or sex. brainlife keeps "
                "those in the project's Participants Info, which a task cannot read. Paste that "
                "into the parameter `participants`."
            )
        return table

    def _inputs(self, key: str) -> list[Input]:
        """The i-th path of a key goes with the i-th entry of `_inputs` that has the key."""
        value = self._values.get(key, [])
        paths = [self.path.parent / str(p) for p in (value if isinstance(value, list) else [value])]
        entries = [item for item in self._values.get("_inputs", []) if key in item.get("keys", [])]
        if len(paths) <= 1 and not entries:
            return [Input(path, {}) for path in paths]
        if len(entries) != len(paths) or any(
            str(entry.get("subdir") or "") not in str(path)
            for entry, path in zip(entries, paths, strict=True)
        ):
            raise InputError(
                f"{self.path}: the {len(paths)} paths of {key} do not match its {len(entries)} "
                "entries in _inputs, so whose they are is unknown. List both in the same order."
            )
        return [Input(p, _metadata(e)) for p, e in zip(paths, entries, strict=True)]

    def _link_image(self, folder: Path, key: str, image: Input) -> None:
        datatype, raw_ending, template_ending = IMAGES[key]
        is_anatomy_of_another = key == "t1" and bool({"bold", "pet"} & set(self._values))
        space = self._values.get("space") or image.meta.get("space")
        space = as_label(str(space)) if space and not is_anatomy_of_another else None
        if not (ending := template_ending if space else raw_ending):
            raise UsageError(f"{self.path}: {key} must be in a template space. Name it in `space`.")
        entities = image.entities(key)
        stem = folder / build_name(datatype, entities | {"space": space})
        self._link(f"{stem}_{ending}{_extension(image.path)}", image.path)
        write_json(f"{stem}_{ending}.json", _sidecar(image.meta))
        if key == "bold" and space:
            run = folder / build_name(datatype, entities)
            for mask in self._companions("mask"):
                self._link(f"{stem}_desc-brain_mask{_extension(mask)}", mask)
            for table in self._companions("confounds"):
                self._link(f"{run}_desc-confounds_timeseries.tsv", table)

    def _link_events(self, folder: Path) -> None:
        """They are a file of the run's own datatype, so they come in the order of the runs."""
        tables, runs = self._inputs("events"), self._inputs("bold")
        if tables and len(tables) != len(runs):
            raise UsageError(f"{self.path}: give one path of events for each path of bold.")
        named = {}  # a run's echoes share one table
        for table, run in zip(tables, runs, strict=False):
            if table.path.exists():
                named[build_name("func", run.entities("bold") | {"echo": None})] = table.path
        for name, path in named.items():
            self._link(f"{folder / name}_events.tsv", path)

    def _link_field_maps(self, folder: Path) -> None:
        """Each is meant for the runs of its subject and session, or for all if it names none."""
        runs = self._inputs("bold")
        served = []
        for key in FIELD_MAP:
            images = self._inputs(key)
            sidecars = [item.path for item in self._inputs(f"{key}_json")]
            for index, image in enumerate(images):
                if not image.path.exists():
                    continue
                if not (meant := [run for run in runs if _is_same_visit(image, run)]):
                    raise InputError(
                        f"{self.path}: no bold has the subject and session of {image.path}."
                    )
                served += meant
                names = [build_name("func", run.entities("bold")) for run in meant]
                sidecar = _sidecar(image.meta | _read_sidecar(image, sidecars[index : index + 1]))
                sidecar["IntendedFor"] = [f"bids::{name}_bold.nii.gz" for name in names]
                stem = folder / _field_map_name(key, image, meant[0])
                self._link(f"{stem}{_extension(image.path)}", image.path)
                write_json(f"{stem}.json", sidecar)
        for run in runs:
            if run.meta.get("B0FieldSource") and run not in served:
                terminal.note(
                    f"{run.path} is not corrected for distortion: the task has no field map."
                )

    def _companions(self, key: str) -> list[Path]:
        """brainlife gives a path for a datatype's optional file even where there is none."""
        paths = [item.path for item in self._inputs(key) if item.path.exists()]
        if paths and (len(paths) > 1 or len(self._inputs("bold")) > 1):
            raise UsageError(f"{self.path}: with {key}, give one run for each task.")
        return paths

    def _link(self, name: str, target: Path) -> None:
        link = Path(name)
        if not target.is_file():
            raise MissingInputError(f"{self.path}: the input {target} does not exist.")
        if link.exists():
            raise InputError(
                f"{self.path}: {target} and {link.readlink()} have the same subject, session, "
                "acquisition and run. Leave one out, or tell them apart in their metadata."
            )
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)


def _sidecar(meta: dict[str, Any]) -> dict[str, Any]:
    """BIDS spells sidecar keys with a capital, and brainlife its own without."""
    return {key: value for key, value in meta.items() if key[:1].isupper() and key not in _LINKS}


def _read_sidecar(image: Input, given: list[Path]) -> dict[str, Any]:
    """The one that the task names, or else the one beside the image."""
    beside = image.path.with_name(f"{image.path.name.partition('.')[0]}.json")
    return next((read_json(path) for path in (*given, beside) if path.is_file()), {})


def _is_same_visit(field_map: Input, run: Input) -> bool:
    stated = [key for key in ("subject", "session") if field_map.meta.get(key)]
    names = [_ENTITIES[key] for key in stated]
    return all(field_map.entities("fmap")[name] == run.entities("bold").get(name) for name in names)


def _field_map_name(key: str, image: Input, run: Input) -> str:
    visit = {name: run.entities("bold").get(name) for name in ("sub", "ses")}
    entities = image.entities(key) | visit
    if key.startswith("epi"):
        return f"{build_name('fmap', entities | {'dir': key.removeprefix('epi')})}_epi"
    return f"{build_name('fmap', entities)}_{key}"


def _as_words(flag: str, arguments: dict[str, Any], value: Any) -> list[str]:
    """Values are joined to their flag, so that none can pass for another option."""
    if arguments.get("action") in ("store_true", "count"):
        return [flag] if str(value).lower() not in ("false", "0") else []
    if "nargs" not in arguments:
        return [f"{flag}={value}"]
    try:
        items = value if isinstance(value, list) else shlex.split(str(value))
    except ValueError as error:
        raise UsageError(f"The value of {flag} has an unpaired quotation mark: {value}") from error
    if isinstance(count := arguments["nargs"], int):  # argparse takes these only as separate words
        if len(items) != count:
            raise UsageError(f"{flag} takes {count} values, not {value}.")
        return [flag, *map(str, items)]
    return [f"{flag}={item}" for item in items]


def _extension(image: Path) -> str:
    return ".nii" if image.suffix == ".nii" else ".nii.gz"


def _people(images: dict[str, list[Input]]) -> pd.DataFrame:
    """A row for each image, with what its metadata say of the person: group, age, sex..."""
    rows = [
        {"participant_id": f"sub-{image.entities(key)['sub']}"}
        | ({"session_id": session} if (session := image.entities(key).get("ses")) else {})
        | {
            name: value
            for name, value in image.meta.items()
            if name[:1].islower()
            and name not in _OF_THE_IMAGE
            and isinstance(value, str | int | float)
        }
        for key, inputs in images.items()
        for image in inputs
    ]
    return pd.DataFrame(rows)


def _metadata(entry: dict[str, Any]) -> dict[str, Any]:
    """brainlife drops a file's name, so only a tag or the metadata can tell a modulated map."""
    tags = [*(entry.get("tags") or []), *(entry.get("datatype_tags") or [])]
    is_modulated = "modulated" in (str(tag).lower() for tag in tags)
    return ({"Modulated": True} if is_modulated else {}) | (entry.get("meta") or {})
