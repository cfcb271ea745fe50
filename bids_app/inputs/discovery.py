"""Which scans a command works on. docs/inputs.md states the rules."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bids_app.inputs.dataset import SUFFIXES, Dataset, dataset_roots, read_filters
from bids_app.inputs.scan import DATATYPES, Scan
from bids_app.names import NATIVE_SPACES, NIFTI, comparable, natural_order, read_entities
from bids_app.settings import Settings
from bids_app.terminal import listing
from neurofoci.errors import InputError, MissingInputError, NothingSelectedError, UsageError
from neurofoci.tables import read_json

SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym", "MNI152NLin2009aSym")
_TEMPLATE = re.compile("MNI|ICBM|IXI549|Talairach", re.IGNORECASE)
_OF_A_DERIVATIVE = {"space", "cohort", "res", "label", "desc", "echo", "part"}


class Finder:
    """Finds scans in bids_dir and in any --derivatives."""

    def __init__(self, settings: Settings) -> None:
        self._options = settings.inputs
        self._filters = read_filters(settings)
        roots = dataset_roots(settings)
        self._datasets = {name: Dataset(name, root, settings) for name, root in roots.items()}
        self._main = self._datasets["raw"]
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
        return [m for m in ("T1w", "GM", "pet") if self._in_template(m)] or [
            m for m in ("T1w", "pet") if self._raw(m)
        ]

    def has(self, modality: str) -> bool:
        return bool(self._selected(modality))

    def scans(self, modality: str) -> list[Scan]:
        """Every scan of a modality, with its companions but before `checks.complete`.

        Template-space scans win over raw ones: run by run for BOLD, and for a whole cohort
        otherwise, since two pipelines in one cohort would differ more than its groups do.
        """
        ready = self._in_template(modality)
        done = {_acquisition(scan) for scan in ready}
        raw = [] if ready and modality != "bold" else self._raw(modality)
        scans = [*ready, *(scan for scan in raw if _acquisition(scan) not in done)]
        if not scans:
            raise self._nothing(modality)
        scans = _one_per_run(scans)
        return sorted(map(self._with_companions, scans), key=lambda s: natural_order(s.stem()))

    def with_metadata(self, scan: Scan) -> Scan:
        name = scan.uri.split(":")[1] if scan.uri else ""
        if name not in self._datasets or not scan.path.name.startswith("sub-"):
            return scan
        return replace(
            scan,
            metadata=self._datasets[name].metadata(scan.path),
            echoes=tuple(map(self.with_metadata, scan.echoes)),
        )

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
        scans = self._selected("T1w" if modality == "GM" else modality)
        return [
            replace(scan, modality=modality)
            for scan in scans
            if scan.uri.startswith("bids:raw:") and not {"space", "desc"} & set(scan.entities)
        ]

    def _in_template(self, modality: str) -> list[Scan]:
        scans = [scan for scan in self._selected(modality) if "space" in scan.entities]
        if modality == "bold" and "desc" not in self._filters[modality]:
            scans = [scan for scan in scans if scan.entities.get("desc", "preproc") == "preproc"]
        spaces = sorted({scan.entities["space"] for scan in scans} - NATIVE_SPACES)
        if wanted := self._options.space:
            scans = [s for s in scans if s.entities["space"].lower() == wanted.lower()]
            if wanted in NATIVE_SPACES or (spaces and not scans):
                raise NothingSelectedError(
                    f"No {modality} image is in a template space named {wanted}. The template "
                    f"spaces found are: {listing(spaces) or 'none'}. Change --space."
                )
        else:
            scans = [scan for scan in scans if _TEMPLATE.match(scan.entities["space"])]
        scans = _keep_commonest(scans, "space", SPACES)
        scans = _keep_commonest(scans, "res", (None, "2", "02"))
        scans = _keep_commonest(scans, "desc", ("modulated", "preproc", None), strict=True)
        return [replace(scan, space=scan.entities["space"]) for scan in scans]

    def _with_companions(self, scan: Scan) -> Scan:
        dataset, folder = self._datasets[scan.uri.split(":")[1]], scan.path.parent
        t1w = self._anatomy(scan) if scan.modality in ("bold", "pet") else None
        if scan.space is None:
            anatomy = t1w or (scan if DATATYPES[scan.modality] == "anat" else None)
            lesion = self._lesion(anatomy) if anatomy else None
            return replace(scan, t1w=t1w and replace(t1w, lesion=lesion), lesion=lesion)
        masks = dataset.matching(folder, f"_mask{NIFTI}", scan.entities | {"desc": "brain"})
        masks = [path for path in masks if read_entities(path.name).get("space") == scan.space]
        confounds = dataset.matching(
            folder, r"_(timeseries|regressors)\.tsv$", scan.entities | {"desc": "confounds"}
        )
        to_t1w = t1w and dataset.matching(
            t1w.path.parent,
            rf"_from-{scan.space}_.*_xfm\.h5$",
            t1w.entities | {"from": scan.space, "to": "T1w", "mode": "image"},
        )
        return replace(
            scan,
            mask=_last(masks),
            confounds=_last(confounds) if scan.modality == "bold" else None,
            t1w=t1w,
            to_t1w=_last(to_t1w or []),
        )

    def _anatomy(self, scan: Scan) -> Scan | None:
        """The T1w from the scan's own dataset and session, or else the person's first."""
        candidates = [
            t1w
            for t1w in self._all("T1w")
            if t1w.entities["sub"] == scan.entities["sub"]
            and t1w.uri.split(":")[1] == scan.uri.split(":")[1]
            and "space" not in t1w.entities
            and t1w.entities.get("desc") == ("preproc" if scan.space else None)
        ]
        return min(
            candidates,
            default=None,
            key=lambda t1w: (
                t1w.entities.get("ses") != scan.entities.get("ses"),
                "ce" in t1w.entities,
                natural_order(t1w.path.name),
            ),
        )

    def _lesion(self, t1w: Scan) -> Path | None:
        entities = t1w.entities | {"label": "lesion"}
        return _last(self._main.matching(t1w.path.parent, f"lesion_(roi|mask){NIFTI}", entities))

    def _nothing(self, modality: str) -> InputError:
        options, root = self._options, self._main.root
        sought = "label-GM_probseg or a raw T1w" if modality == "GM" else SUFFIXES[modality]
        text = f"{root} has no {modality} scan to analyse: sought sub-*/[ses-*/]"
        text += f"{DATATYPES[modality]}/sub-*_{sought} images, raw or in a template space."
        if others := [scan.path.name for scan in self._selected(modality)]:
            return MissingInputError(
                f"{text} Those found, such as {others[0]}, are neither raw nor preprocessed into "
                "an MNI space. Give the raw dataset, or name an MNI-aligned space with --space."
            )
        if options.participants or options.sessions or options.task or options.filter_file:
            return NothingSelectedError(f"{text} Check the labels and filters that you gave.")
        if self._main.misnamed:
            text += f" {self._main.misnamed[0].name} is no BIDS name; see --skip-bids-validation."
        if found := [name for name in SUFFIXES if self._all(name)]:
            return MissingInputError(f"{text} It has {listing(found)}: choose with --modality.")
        return MissingInputError(f"{text} For images with other names, use --image-pattern.")


def _last(paths: list[Path]) -> Path | None:
    return paths[-1] if paths else None


def _acquisition(scan: Scan) -> frozenset[tuple[str, str]]:
    """What a raw scan and its derivatives have in common."""
    pairs = comparable(scan.entities).items()
    return frozenset((key, value) for key, value in pairs if key not in _OF_A_DERIVATIVE)


def _keep_commonest(
    scans: list[Scan], key: str, preferred: tuple[str | None, ...], strict: bool = False
) -> list[Scan]:
    """Keep one value of an entity: the one that most scans have, then the preferred."""
    counts = Counter(value for value, _ in {(s.entities.get(key), _acquisition(s)) for s in scans})
    tied = sorted((value for value in counts if counts[value] == max(counts.values())), key=str)
    best = next((value for value in preferred if value in tied), tied[0] if tied else None)
    if strict and len(tied) > 1 and best not in preferred:
        raise UsageError(
            f"The {scans[0].modality} images come as {listing([f'{key}-{v}' for v in tied])}. "
            f'Choose with --bids-filter-file: {{"{scans[0].modality}": {{"{key}": "{best}"}}}}.'
        )
    return [scan for scan in scans if scan.entities.get(key) == best]


def _one_per_run(scans: Iterable[Scan]) -> list[Scan]:
    """Raw echoes are joined. Of preprocessed ones, the combined series wins, then echo 2."""
    runs = defaultdict(list)
    for scan in scans:
        runs[_acquisition(scan)].append(scan)
    joined = []
    for files in runs.values():
        echoes = {scan.entities.get("echo", "").lstrip("0"): scan for scan in files}
        if len(echoes) < len(files):
            raise InputError(
                f"{listing([str(scan.path) for scan in files])} are the same scan. Remove one, or "
                "choose with --bids-filter-file."
            )
        ordered = [echoes[echo] for echo in sorted(echoes, key=natural_order)]
        if "" in echoes or len(ordered) == 1 or ordered[0].space:
            joined.append(echoes.get("") or echoes.get("2") or ordered[0])
        else:
            entities = {key: value for key, value in ordered[0].entities.items() if key != "echo"}
            joined.append(replace(ordered[0], entities=entities, echoes=tuple(ordered)))
    return joined
