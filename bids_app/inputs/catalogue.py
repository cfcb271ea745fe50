"""Every image in the input folders, and which of them the user's labels and filters select."""

import glob
from functools import cached_property

from bids_app.engine import terminal
from bids_app.engine.terminal import listing
from bids_app.inputs.dataset import Dataset
from bids_app.inputs.filters import Filters
from bids_app.inputs.patterns import named_scans
from bids_app.inputs.people import People
from bids_app.inputs.pipelines import usual_scans
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.bids_files import read_entities
from neurofoci.errors import NothingSelectedError
from neurofoci.kinds import KINDS


class Catalogue:
    """`main` is bids_dir, and `derivatives` are the folders of --derivatives."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.options = settings, settings.inputs
        self.filters = Filters(settings)
        self.datasets = [Dataset(*named, settings) for named in dataset_roots(settings).items()]
        self.main, *self.derivatives = self.datasets
        self.is_named_by_user = bool(self.options.image_pattern or self.options.image_column)
        self.misnamed: set[Scan] = set()
        self._images: dict[str, list[Scan]] = {}
        self._check_labels()

    @cached_property
    def _people(self) -> People:
        return People(self._settings, required=self.is_named_by_user)

    def dataset_of(self, scan: Scan) -> Dataset:
        """An image outside all of them counts as bids_dir's."""
        prefixes = {f"bids:{dataset.name}:": dataset for dataset in self.derivatives}
        return next((prefixes[p] for p in prefixes if scan.uri.startswith(p)), self.main)

    def is_raw(self, scan: Scan) -> bool:
        is_derived = scan.space or {"space", "desc"} & set(scan.entities)
        return self.dataset_of(scan) is self.main and bool(scan.kind.raw_suffix and not is_derived)

    def all(self, modality: str) -> list[Scan]:
        """In any space and session. Only those whose name cannot state it have a `space` yet."""
        if modality not in self._images:
            scans = [s for s in self._sought(modality) if s.entities.get("part", "mag") == "mag"]
            self.filters.check_keys(modality, scans)
            self._images[modality] = scans
        return self._images[modality]

    def within(self, dataset: Dataset, modality: str) -> list[Scan]:
        return [scan for scan in self.all(modality) if self.dataset_of(scan) is dataset]

    def selected(self, modality: str) -> list[Scan]:
        return [scan for scan in self.all(modality) if not self.why_not_selected(scan)]

    def why_not_selected(self, scan: Scan) -> str | None:
        """The rest of a sentence that starts with the file's name."""
        options, entities = self.options, scan.entities
        if scan in self.misnamed:
            return "is no BIDS name; see --skip-bids-validation"
        if options.participants and entities["sub"] not in options.participants:
            return "is not of a --participant-label"
        if options.sessions and entities.get("ses") not in options.sessions:
            return "is not of a --session-label"
        if (task := self.task_of(scan.modality)) and entities.get("task") != task:
            return "is not of the --task-id"
        return None if self.filters.passes(scan) else "does not pass --bids-filter-file"

    def task_of(self, modality: str) -> str | None:
        """--task-id, if it chooses among these scans. Beside BOLD, it is for that alone."""
        task = self.options.task and self.options.task.removeprefix("task-")
        if not task or modality == "bold":
            return task
        is_alone = "bold" not in self.options.modalities and modality != "T1w"
        return task if is_alone and any("task" in s.entities for s in self.all(modality)) else None

    def _sought(self, modality: str) -> list[Scan]:
        if self.is_named_by_user:
            is_asked = modality in self.options.modalities
            return named_scans(self.options, self.datasets, self._people) if is_asked else []
        scans = []
        for dataset in self.datasets:
            for path in dataset.images(modality):
                label = path.relative_to(dataset.root).parts[0].removeprefix("sub-")
                entities = {"sub": label} | read_entities(path.name)
                scans.append(scan := Scan(path, modality, entities, uri=dataset.uri(path)))
                if not dataset.is_well_named(path):
                    self.misnamed.add(scan)
            scans += usual_scans(dataset, modality, lambda: self._people)
        return scans

    def _check_labels(self) -> None:
        """A misspelled label would otherwise select less than the user meant, unseen."""
        options, root = self.options, self.main.root
        if absent := [label for label in options.participants if not self._has("sub", label)]:
            there = sorted(path.name for path in root.glob("sub-*/")) or self._people.ids
            raise NothingSelectedError(
                f"{root} has no participant {listing(absent)}. It has "
                f"{listing([person[4:] for person in there]) or 'no sub-* folder'}."
            )
        if absent := [label for label in options.sessions if not self._has("ses", label)]:
            text = f"{root} has no session {listing(absent)}."
            if not options.participants:
                raise NothingSelectedError(f"{text} Check --session-label.")
            terminal.note(text)  # a cluster's job may have been given one person's files

    def _has(self, key: str, label: str) -> bool:
        folder = ("" if key == "sub" else "sub-*/") + glob.escape(f"{key}-{label}")
        if any(any(dataset.root.glob(f"{folder}/")) for dataset in self.datasets):
            return True
        scans = (scan for name in self.options.modalities or KINDS for scan in self.all(name))
        if any(scan.entities.get(key) == label for scan in scans):
            return True
        # Without folders for people, someone in the table may simply lack an image.
        has_folders = any(self.main.root.glob("sub-*/")) and not self.is_named_by_user
        return key == "sub" and not has_folders and self._people.has_exactly(f"sub-{label}")
