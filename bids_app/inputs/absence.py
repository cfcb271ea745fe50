"""Why something that the user expects is not analysed: a dataset, a person or an option."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bids_app.engine import terminal
from bids_app.engine.terminal import listing
from bids_app.inputs.catalogue import Catalogue
from bids_app.inputs.dataset import Dataset
from bids_app.inputs.names import participant_of
from bids_app.inputs.pipelines import VBM_NAMES
from bids_app.inputs.scan import Scan
from bids_app.inputs.variants import is_in_template
from neurofoci.errors import InputError, MissingInputError, NothingSelectedError
from neurofoci.kinds import GREY_MATTER, KINDS, MapKind, kind_named

# fMRIPrep, sMRIPrep and PETPrep write their transforms at every --level, and resample at "full".
_TRANSFORMS = {
    "anat": r"/sub-[^/]*_from-T1w_to-MNI[^/]*_xfm\.h5$",
    "func": r"/func/sub-[^/]*_xfm\.txt$",
    "pet": r"/pet/sub-[^/]*_xfm\.txt$",
}
_LEVEL_FULL = (
    "It holds the transforms but no images in a template space, as fMRIPrep, sMRIPrep and PETPrep "
    "leave it at --level minimal or resampling. Run that program again with --level full."
)


def nothing_found(catalogue: Catalogue, modality: str) -> InputError:
    options, kind = catalogue.options, kind_named(modality)
    text = f"{catalogue.main.root} has no {modality} scan to analyse: sought {_sought(kind)}"
    text += f", or a raw {kind.raw_suffix}." if kind.raw_suffix else "."
    found_here = catalogue.within(catalogue.main, modality)
    unusable = [
        s for s in found_here if s in catalogue.misnamed or not catalogue.why_not_selected(s)
    ]
    cause = _likely_cause(catalogue, catalogue.main, modality, unusable)
    if unusable or cause == _LEVEL_FULL:
        return MissingInputError(f"{text} {cause}")
    if options.participants or options.sessions or options.task or options.filter_file:
        for scan in found_here[:1]:
            text += f" For instance, {scan.path.name} {catalogue.why_not_selected(scan)}."
        return NothingSelectedError(f"{text} Check the labels and filters that you gave.")
    text = f"{text} {cause}".strip()
    if found := [name for name in KINDS if catalogue.selected(name)]:
        return MissingInputError(f"{text} It has {listing(found)}: choose with --modality.")
    return MissingInputError(f"{text} For images with other names, use --image-pattern.")


def check_derivatives(
    catalogue: Catalogue, modality: str, used: list[Scan], others: Sequence[str]
) -> None:
    """Stop if a folder that the user names is of no use for this modality or the `others`."""
    options, sources = catalogue.options, set(map(catalogue.dataset_of, used))
    for dataset in (given for given in catalogue.derivatives if given not in sources):
        scans = [scan for name in {modality, *others} for scan in catalogue.within(dataset, name)]
        spaces = {scan.entities.get("space", "").lower() for scan in scans} - {""}
        is_of_use = any(map(is_in_template, scans)) or str(options.space).lower() in spaces
        cause = _likely_cause(catalogue, dataset, modality, catalogue.within(dataset, modality))
        # With --participant-label, the folder may well serve the other people.
        if not is_of_use and (cause or not options.participants):
            raise MissingInputError(
                f"{dataset.root}, given by --derivatives, has no {modality} scan to use: sought "
                f"{_sought(kind_named(modality))}. {cause or 'Change --modality, or drop it.'}"
            )
        terminal.note(f"No {modality} scan is taken from {dataset.root}.")


def why_unused(catalogue: Catalogue, modality: str, ready: list[Scan]) -> dict[str, str]:
    """For each person with some image of this kind, what would keep it from being analysed
    beside the template-space scans that are `ready`."""
    source = kind_named(modality).raw_suffix or modality
    raw = [
        scan if scan in catalogue.misnamed else replace(scan, modality=modality)
        for scan in filter(catalogue.is_raw, catalogue.all(source))
    ]
    nearest_last = sorted([*raw, *catalogue.all(modality)], key=is_in_template)
    return {
        scan.participant_id: f"the image {_obstacle(catalogue, scan, ready)}: {scan.path.name}"
        for scan in nearest_last
    } | {
        person: "only the transforms were written; the template-space image needs --level full"
        for dataset in (catalogue.datasets if ready else ())
        for person in _not_resampled(catalogue, dataset, modality)
    }


def note_unheeded(catalogue: Catalogue, modality: str, used: list[Scan]) -> None:
    options, idle = catalogue.options, []
    if options.space and not any("space" in scan.entities for scan in used):
        idle.append("--space")
    if options.tracers and "pet" not in (options.modalities or [modality]):
        idle.append("--tracer-label")
    if options.task and "bold" not in options.modalities and not catalogue.task_of(modality):
        idle.append("--task-id")
    for option in idle:
        terminal.note(f"{option} has no effect on the {modality} scans.")
    if modality == "bold" and any(scan.space for scan in used):
        for dataset in catalogue.datasets:
            if lacking := _not_resampled(catalogue, dataset, modality):
                terminal.note(
                    f"{dataset.root} has only transforms for {listing(lacking)}. For their "
                    "preprocessed runs, run fMRIPrep with --level full."
                )


def has_only_transforms(catalogue: Catalogue, modality: str) -> bool:
    return any(_not_resampled(catalogue, dataset, modality) for dataset in catalogue.datasets)


def _sought(kind: MapKind) -> str:
    name = f"label-{kind.label}_{kind.suffix}" if kind.label else kind.suffix
    text = f"sub-*/[ses-*/]{kind.datatype or '*'}/sub-*_{name} images in a template space"
    return text + (f", or {VBM_NAMES}" if kind == GREY_MATTER else "")


def _not_resampled(catalogue: Catalogue, dataset: Dataset, modality: str) -> list[str]:
    """The selected people who have transforms there, and no image in any space."""
    pattern = _TRANSFORMS.get(kind_named(modality).datatype)
    if not pattern or dataset.made_by.startswith("neurofoci"):
        return []
    people = {participant_of(name) for name in dataset.files if re.search(pattern, name)}
    people -= {s.participant_id for s in catalogue.all(modality) if "space" in s.entities}
    labels = catalogue.options.participants
    return sorted(person for person in people if not labels or person[4:] in labels)


def _likely_cause(
    catalogue: Catalogue, dataset: Dataset, modality: str, unusable: list[Scan]
) -> str:
    """What the dataset's other files show, or nothing."""
    if _not_resampled(catalogue, dataset, modality):
        return _LEVEL_FULL
    if misnamed := [scan for scan in unusable if scan in catalogue.misnamed]:
        return f"{misnamed[0].path.name} {catalogue.why_not_selected(misnamed[0])}."
    if unusable:
        return (
            f"Those found, such as {unusable[-1].path.name}, are not preprocessed into an MNI "
            "space. Give raw scans as bids_dir, run the other program with an MNI template among "
            "its --output-spaces, or name an MNI-aligned space with --space."
        )
    if any(dataset.root.glob("sub-*/pair-*/")):
        return (
            "Its maps of pairs of sessions are reused only from the output folder: give the raw "
            "dataset as bids_dir, and this one as the output."
        )
    if modality == GREY_MATTER.name and any("GM_mod_merg" in name for name in dataset.files):
        return "FSL-VBM's merged image does not say who is who. Give the folder that holds struc/."
    if any(dataset.root.glob("sub-*/")) or (dataset.root / "subjects").is_dir():
        return ""
    if inner := sorted({str(path.parent) for path in dataset.root.glob("*/sub-*/")}):
        return f"It has no sub-* folder. Give one that has, such as {listing(inner, 3)}."
    return "It has no sub-* folder: give the top of the dataset, which holds them."


def _obstacle(catalogue: Catalogue, scan: Scan, ready: list[Scan]) -> str:
    def stated(image: Scan, key: str) -> str:
        return image.entities.get(key) or (key == "space" and image.space) or "none"

    if choice := catalogue.why_not_selected(scan):
        return choice
    if catalogue.is_raw(scan):
        return "is raw, and the others' images are already preprocessed"
    if not (is_in_template(scan) or catalogue.options.space):
        return "is not in a template space"
    for key in ("space", "res", "desc") if ready else ():
        if stated(scan, key) != stated(ready[0], key):
            return f"differs in {key} from the others' images, which have {stated(ready[0], key)}"
    return "is not of the version or the folder that is analysed"
