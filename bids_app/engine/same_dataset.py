"""Telling whether an output folder's results came from the dataset that a command is given.

A path proves little: datasets move, and a container mounts each at the same place. So every job's
record holds the dataset's name and a signature of some of the images that the job read.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bids_app.engine.derivative import is_ours, linked_datasets, read_description
from bids_app.engine.publishing import RECORDS
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.errors import InputError, UsageError
from neurofoci.tables import read_json

_MOST_PEOPLE = 25  # of one job; any one of them is enough to know the dataset again
_SAMPLE_BYTES = 2**16


def describe_source(paths: Iterable[Path], settings: Settings) -> dict[str, Any]:
    """What a record holds of the dataset, for a job that reads these files.

    Only each person's largest image is signed, since masks may be alike in any two datasets.
    """
    innermost_first = sorted([*dataset_roots(settings).values(), settings.output_dir], reverse=True)
    images = [
        path for path in paths if path.name.endswith((".nii", ".nii.gz", ".img")) and path.is_file()
    ]
    largest = {}
    for path in sorted(images, key=lambda path: (path.stat().st_size, path)):
        root = next((root for root in innermost_first if path.is_relative_to(root)), None)
        if root and root != settings.output_dir:
            name = path.relative_to(root).as_posix()
            largest[_person(name)] = name, path
    signed = sorted(largest.values())[:_MOST_PEOPLE]
    return {"dataset": _name(settings.bids_dir), "images": {n: _signature(p) for n, p in signed}}


def check_same_dataset(settings: Settings) -> None:
    """Refuse to add the results of one dataset to those of another."""
    output_dir, bids_dir = settings.output_dir, settings.bids_dir
    dataset_names, images = _recorded(output_dir)
    if not images or any(_holds_any(root, images) for root in dataset_roots(settings).values()):
        return
    earlier = linked_datasets(output_dir).get("raw", bids_dir)
    if _name(bids_dir) in dataset_names:
        # A person's anatomy may come with the copy of every session.
        visits = [name for name in images if _label(name, "ses")] or list(images)
        n_here = sum(has_visit(name, settings) for name in visits)
        is_same_place = earlier.resolve() == bids_dir.resolve()
        is_all_replaced = n_here == len(visits) and all(is_asked_about(n, settings) for n in visits)
        if is_same_place and is_all_replaced:
            return
        if not n_here and _is_another_part(settings, earlier, images):
            return
    raise UsageError(
        f"{output_dir} holds the results of another dataset, which was at {earlier}. None of the "
        f"images behind them, such as {min(images)}, is in {bids_dir}. Choose another output "
        "folder. If both belong to one study, keep the first as the input and add the second "
        "with --derivatives."
    )


def has_visit(name: str, settings: Settings) -> bool:
    """Whether the input has a folder for the person and session in this file's name.

    A dataset that has no folders for people has every visit.
    """
    visit = Path(*(f"{key}-{label}" for key in ("sub", "ses") if (label := _label(name, key))))
    roots = dataset_roots(settings).values()
    if any((root / visit).is_dir() for root in roots):
        return True
    return not any(any(root.glob("sub-*/")) for root in roots)


def is_asked_about(name: str, settings: Settings) -> bool:
    """Whether the command's labels select a file with this name."""
    inputs = settings.inputs
    tasks = [inputs.task.removeprefix("task-")] if inputs.task else []
    wanted = {"sub": inputs.participants, "ses": inputs.sessions, "task": tasks}
    return all(not labels or _label(name, key) in ("", *labels) for key, labels in wanted.items())


def _recorded(output_dir: Path) -> tuple[set[str], dict[str, str]]:
    """The dataset's names, and the signature of each image, from all the records."""
    records = map(read_json, output_dir.glob(f"{RECORDS}/[!.]*.json"))
    sources = [record["source"] for record in records if record.get("source")]
    images = {name: mark for source in sources for name, mark in source["images"].items()}
    return {source["dataset"] for source in sources}, images


def _holds_any(root: Path, images: dict[str, str]) -> bool:
    """Whether a dataset has one of these images, even under a new name in its folder; or is our
    own output from one of them."""
    for name, signature in images.items():
        path = root / name
        candidates = [path] if path.exists() else path.parent.glob(f"*{_person(name)}*.nii*")
        if any(other.is_file() and _signature(other) == signature for other in candidates):
            return True
    return is_ours(_description(root)) and bool(_recorded(root)[1].items() & images.items())


def _is_another_part(settings: Settings, earlier: Path, images: dict[str, str]) -> bool:
    """Whether these may be other people or sessions of the dataset, as a cluster's job copies them.

    The name of a program, such as fMRIPrep's, is no sign of that: every study has the same.
    """
    bids_dir = settings.bids_dir
    people = set(map(_person, images))
    table = bids_dir / "participants.tsv"
    listed = set(re.findall(r"sub-\w+", table.read_text("latin-1")) if table.is_file() else [])
    if people <= listed:
        return True
    if _holds_any(earlier, images):
        return False
    here = {path.name for path in bids_dir.glob("sub-*/")}
    is_one_job = len(here) == 1 or here <= {
        f"sub-{label}" for label in settings.inputs.participants
    }
    return is_one_job or here <= people or _has_its_own_name(bids_dir)


def _has_its_own_name(root: Path) -> bool:
    makers = _description(root).get("GeneratedBy")
    makers = makers if isinstance(makers, list) else []
    programs = [maker.get("Name") for maker in makers if isinstance(maker, dict)]
    name = _name(root).lower()
    is_a_programs = bool(re.search(r"prep\b", name)) or any(
        str(program).lower() in name for program in programs
    )
    return bool(name) and not is_a_programs


def _person(name: str) -> str:
    label = _label(name, "sub")
    return label and f"sub-{label}"


def _label(name: str, key: str) -> str:
    found = re.search(f"{key}-([A-Za-z0-9+]+)", name)
    return found[1] if found else ""


def _name(root: Path) -> str:
    return str(_description(root).get("Name", ""))


def _description(root: Path) -> dict[str, Any]:
    """Nothing else needs an input's description, so a fault in it must stop no analysis."""
    try:
        return read_description(root)
    except InputError:
        return {}


def _signature(path: Path) -> str:
    """A digest of the size and of the middle of a file, where the brain is."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - _SAMPLE_BYTES, 0) // 2)
        return hashlib.sha256(b"%d" % size + file.read(_SAMPLE_BYTES)).hexdigest()[:16]
