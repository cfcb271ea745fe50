"""Which scans a command works on. docs/inputs.md states the rules."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from bids_app.engine.terminal import listing
from bids_app.inputs.companions import with_companions, with_raw_sidecar
from bids_app.inputs.dataset import Dataset, read_filters
from bids_app.inputs.names import NIFTI, build_name, natural_order, read_entities
from bids_app.inputs.scan import Scan
from bids_app.inputs.variants import acquisition, in_one_template, one_per_run
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.errors import InputError, MissingInputError, NothingSelectedError
from neurofoci.kinds import KINDS, kind_named
from neurofoci.tables import read_json


class Finder:
    """Finds scans in bids_dir and in any --derivatives."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._options = settings, settings.inputs
        self._filters = read_filters(settings)
        roots = dataset_roots(settings)
        self._datasets = {name: Dataset(name, root, settings) for name, root in roots.items()}
        self._main = self._datasets["raw"]
        self._raw_datasets = [self._main]
        if (parent := settings.bids_dir.parent).name == "derivatives":
            self._raw_datasets.insert(0, Dataset("raw", parent.parent, settings))
        self._images: dict[str, list[Scan]] = {}
        if absent := [
            label
            for label in self._options.participants
            if not any((root / f"sub-{label}").is_dir() for root in roots.values())
            and not (self._options.image_pattern or self._options.image_column)
        ]:
            there = sorted(path.name[4:] for path in self._main.root.glob("sub-*/"))
            raise NothingSelectedError(
                f"{self._main.root} has no participant {listing(absent)}. It has {listing(there)}."
            )

    def anatomical_modalities(self) -> list[str]:
        """What a contrast is run on by default: the template-space images, or else the raw."""
        kinds = [kind for kind in KINDS.values() if kind.name != "bold"]
        return [kind.name for kind in kinds if self._in_template(kind.name)] or [
            kind.name for kind in kinds if kind.raw_suffix == kind.suffix and self._raw(kind.name)
        ]

    def has(self, modality: str) -> bool:
        return bool(self._selected(modality))

    def scans(self, modality: str) -> list[Scan]:
        """Every scan of a modality, with its companions but before `check_scans`.

        Template-space scans win over raw ones: run by run for BOLD, and for a whole cohort
        otherwise, since two pipelines in one cohort would differ more than its groups do.
        """
        ready = self._in_template(modality)
        done = {acquisition(scan) for scan in ready}
        raw = [] if ready and modality != "bold" else self._raw(modality)
        scans = [*ready, *(scan for scan in raw if acquisition(scan) not in done)]
        if not scans:
            raise self._nothing(modality)
        t1ws = defaultdict(list)
        for t1w in self._all("T1w") if modality in ("bold", "pet") else ():
            t1ws[_dataset_of(t1w), t1w.participant_id].append(t1w)
        found = []
        for scan in one_per_run(scans):
            name = _dataset_of(scan)
            found.append(
                with_companions(scan, self._datasets[name], t1ws[name, scan.participant_id])
            )
        return sorted(found, key=lambda scan: natural_order(scan.stem()))

    def with_metadata(self, scan: Scan) -> Scan:
        name = _dataset_of(scan)
        if name not in self._datasets or not scan.path.name.startswith("sub-"):
            sidecar = Path(re.sub(NIFTI, ".json", str(scan.path)))
            has_one = sidecar.suffix == ".json" and sidecar.is_file()
            return replace(scan, metadata=read_json(sidecar)) if has_one else scan
        own = replace(
            scan,
            metadata=self._datasets[name].metadata(scan.path),
            echoes=tuple(map(self.with_metadata, scan.echoes)),
        )
        return with_raw_sidecar(own, self._datasets[name], self._settings)

    def raw_metadata(self, scan: Scan) -> dict[str, Any]:
        """The sidecars of the raw scan behind a derivative, where its dataset is at hand."""
        if not (scan.space and scan.kind.raw_suffix):
            return {}
        entities = {
            key: value for key, value in scan.entities.items() if key in dict(acquisition(scan))
        }
        name = f"{build_name(scan.kind.datatype, entities)}_{scan.kind.raw_suffix}.nii"
        return {
            k: v for raw in self._raw_datasets for k, v in raw.metadata(raw.root / name).items()
        }

    def unused(self, modality: str) -> dict[str, str]:
        """For each person, the name of some image of this kind, whether or not it can be used."""
        source = kind_named(modality).raw_suffix
        scans = [*(self._all(source) if source else ()), *self._all(modality)]
        return {scan.participant_id: scan.path.name for scan in scans}

    def rejection(self, scan: Scan) -> str | None:
        """Why our own quality control rejected this scan, if an earlier output is the input."""
        steps = ("registration", "coarse") if scan.modality == "T1w" else ("registration",)
        for desc in steps if scan.space else ():
            entities = scan.entities | {"desc": desc}
            for path in self._main.matching(scan.path.parent, r"_metrics\.json$", entities):
                if (metrics := read_json(path)).get("passed") is False:
                    return f"{scan.path.name} failed quality control: it {metrics['fault']}."
        return None

    def _all(self, modality: str) -> list[Scan]:
        if modality not in self._images:
            self._images[modality] = [
                Scan(path, modality, read_entities(path.name), uri=dataset.uri(path))
                for dataset in self._datasets.values()
                for path in dataset.images(modality, self._filters[modality])
                if read_entities(path.name).get("part", "mag") == "mag"
            ]
        return self._images[modality]

    def _selected(self, modality: str) -> list[Scan]:
        options = self._options
        task = options.task.removeprefix("task-") if options.task and modality == "bold" else None
        return [
            scan
            for scan in self._all(modality)
            if (not options.sessions or scan.entities.get("ses") in options.sessions)
            and (not task or scan.entities.get("task") == task)
        ]

    def _raw(self, modality: str) -> list[Scan]:
        if self._options.space and self._in_template(modality):
            return []
        source = kind_named(modality).raw_suffix
        scans = self._selected(source) if source else []
        return [
            replace(scan, modality=modality)
            for scan in scans
            if _dataset_of(scan) == "raw" and not {"space", "desc"} & set(scan.entities)
        ]

    def _in_template(self, modality: str) -> list[Scan]:
        scans = [scan for scan in self._selected(modality) if "space" in scan.entities]
        if modality == "bold" and "desc" not in self._filters[modality]:
            scans = [scan for scan in scans if scan.entities.get("desc", "preproc") == "preproc"]
        return in_one_template(scans, modality, self._options.space)

    def _nothing(self, modality: str) -> InputError:
        options, root = self._options, self._main.root
        kind = kind_named(modality)
        sought = kind.suffix
        if kind.label:
            sought = f"label-{kind.label}_{sought} or a raw {kind.raw_suffix}"
        text = f"{root} has no {modality} scan to analyse: sought sub-*/[ses-*/]"
        text += f"{kind.datatype or '*'}/sub-*_{sought} images, raw or in a template space."
        if others := [scan.path.name for scan in self._selected(modality)]:
            return MissingInputError(
                f"{text} Those found, such as {others[0]}, are neither raw nor preprocessed into "
                "an MNI space. Give the raw dataset, or name an MNI-aligned space with --space."
            )
        if options.participants or options.sessions or options.task or options.filter_file:
            return NothingSelectedError(f"{text} Check the labels and filters that you gave.")
        if self._main.misnamed:
            text += f" {self._main.misnamed[0].name} is no BIDS name; see --skip-bids-validation."
        if not any(root.glob("sub-*/")):
            text += " It has no sub-* folder: give the top of the dataset, which holds them."
        if found := [name for name in KINDS if self._all(name)]:
            return MissingInputError(f"{text} It has {listing(found)}: choose with --modality.")
        return MissingInputError(f"{text} For images with other names, use --image-pattern.")


def _dataset_of(scan: Scan) -> str:
    return scan.uri.split(":")[1] if scan.uri else ""
