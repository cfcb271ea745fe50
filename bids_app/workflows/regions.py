"""The regions analysis: a workflow for each modality, and a job for each contrast in it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.utility import Merge
from nipype.pipeline.engine import Node, Workflow

from bids_app.inputs.cohort import tracer_of
from bids_app.inputs.comparison import Comparison, Member
from bids_app.inputs.scan import Scan
from bids_app.jobs import Job
from bids_app.settings import Settings
from bids_app.workflows.memory import regions_gb
from neurofoci import __version__
from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.frames import frame_weights
from neurofoci.regions.covariates import check_covariates
from neurofoci.regions.design import Design
from neurofoci.regions.images import follows_groups
from neurofoci.regions.validation import check_folds, check_group_sizes, make_folds
from neurofoci.tables import read_json
from nipype_interfaces.regions import (
    CrossValidate,
    FitClassifier,
    PermuteLabels,
    Residualise,
    StabilitySelection,
)
from nipype_interfaces.regions_cohort import BuildMatrix, ReadImages
from nipype_interfaces.regions_results import GatherPermutations, SummariseRegions, TabulateClusters

DEFAULT_FWHM_MM = 4.0
_CHUNK_SIZE, _MAX_CHUNKS = 25, 200
_IMAGES = {  # the end of the file's name: its step, output and description
    "desc-stable_mask": ("stability", "stable_file", "Voxels selected stably"),
    "desc-selection_probseg": ("stability", "selection_file", "Selection probability"),
    "desc-importance_statmap": (
        "stability",
        "importance_file",
        "Mean selection probability over lambda",
    ),
    "desc-effect_statmap": ("stability", "effect_file", "Partial correlation with being a patient"),
    "desc-selected_mask": ("classifier", "selected_file", "Voxels that the classifier uses"),
    "desc-weights_statmap": ("classifier", "weights_file", "The classifier's weights"),
    "desc-analysis_mask": ("matrix", "mask_file", "Voxels analysed"),
    "desc-mean_statmap": ("matrix", "mean_file", "Mean of the smoothed and scaled images"),
}
_OTHER_FILES = {
    "participants.tsv": ("matrix", "people_file"),
    "model.npz": ("classifier", "model_file"),
    "clusters.tsv": ("clusters", "out_file"),
    "predictions.tsv": ("summary", "predictions_file"),
    "metrics.json": ("summary", "metrics_file"),
}


def check_comparison(comparison: Comparison, settings: Settings) -> None:
    """Refuse what the table of people already rules out."""
    members, options = comparison.members, settings.regions
    if options.permutation_shard and options.permutation_shard[1] > options.permutations:
        raise UsageError("--permutation-shard I/N needs --permutations of at least N.")
    labels = np.array([member.group == comparison.patients for member in members])
    try:
        check_group_sizes(comparison.group_sizes)
        check_covariates(pd.DataFrame([member.covariates for member in members]), labels)
        if comparison.modality == "pet":
            _check_anatomies(members, labels)
        if settings.study.cv_groups:
            design = Design.of(labels, units=np.array([member.cv_group for member in members]))
            check_folds(design, make_folds(design, settings.analysis.seed))
    except InputError as error:
        title = f"{comparison.patients} against {comparison.reference}, {comparison.modality}"
        raise type(error)(f"{title}: {error}") from error


def _check_anatomies(members: Sequence[Member], labels: Array) -> None:
    """Raw PET is registered less closely without a T1w, so that must not follow the groups."""
    alone = np.array([not (member.scan.space or member.scan.t1w) for member in members])
    if follows_groups(alone, labels):
        raise InputError(
            f"{alone[labels].sum()} of {labels.sum()} patients and {alone[~labels].sum()} of "
            f"{(~labels).sum()} others have no T1w. Their coarser registration would look like a "
            "group difference. Add the T1w scans, or register everyone without one: give "
            '--bids-filter-file with {"t1w": {"acquisition": "none"}}.'
        )


def regions_jobs(comparisons: Sequence[Comparison], settings: Settings) -> list[Job]:
    by_modality = defaultdict(list)
    for comparison in comparisons:
        check_comparison(comparison, settings)
        by_modality[comparison.modality].append(comparison)
    return [job for same in by_modality.values() for job in _modality_jobs(same, settings)]


def _modality_jobs(comparisons: list[Comparison], settings: Settings) -> list[Job]:
    scans = list(dict.fromkeys(member.scan for c in comparisons for member in c.members))
    reader = ReadImages(
        in_files=[str(scan.path) for scan in scans],
        mask_files=[str(scan.mask or "") for scan in scans],
        frame_weights=[static_weights(scan, settings) for scan in scans],
    )
    workflow, read = Workflow("regions"), Node(reader, "read", mem_gb=0.5)
    experiments = [_Experiment(workflow, comparison, settings) for comparison in comparisons]
    for experiment in experiments:
        experiment.add_matrix(read, {scan: number for number, scan in enumerate(scans)})
    # What the permutations depend on: every input so far, the procedure and the seed.
    inputs = Job("", workflow, {}).fingerprint()
    key = f"{inputs}-{settings.regions.procedure}-{settings.analysis.seed}"
    if shard := settings.regions.permutation_shard:
        return [experiment.shard_job(key, *shard) for experiment in experiments]
    return [experiment.job(key) for experiment in experiments]


def static_weights(scan: Scan, settings: Settings) -> list[float]:
    """How to average a dynamic PET image; nothing for a single volume."""
    if scan.modality != "pet" or (n_frames := read_header(scan.path).n_volumes) == 1:
        return []
    frames = frame_weights(
        scan.path, scan.metadata, n_frames, settings.preprocessing.pet_window_min
    )
    return np.bincount(frames.used, frames.weights, n_frames).tolist()


class _Experiment:
    """The nodes of one contrast, by the name of their step."""

    def __init__(self, workflow: Workflow, comparison: Comparison, settings: Settings) -> None:
        self._workflow, self._comparison, self._settings = workflow, comparison, settings
        self._name = comparison.stem.removeprefix("group/")
        self._nodes: dict[str, Node] = {}
        self._scan = comparison.members[0].scan
        fwhm_mm = settings.analysis.fwhm_mm
        self._fwhm_mm = DEFAULT_FWHM_MM if fwhm_mm is None else fwhm_mm
        self._mem_gb = regions_gb(comparison, settings)

    def add_matrix(self, read: Node, positions: dict[Scan, int]) -> None:
        comparison, options = self._comparison, self._settings.regions
        is_pet = comparison.modality == "pet"
        files = {
            "mask_file": options.analysis_mask,
            "reference_region": is_pet and options.reference_region,
        }
        builder = BuildMatrix(
            people=[_person(member, positions[member.scan]) for member in comparison.members],
            patients=comparison.patients,
            reference=comparison.reference,
            modality=comparison.modality,
            space=self._scan.space,
            tracer=tracer_of(self._scan) if is_pet else "",
            fwhm_mm=self._fwhm_mm,
            **{name: str(path) for name, path in files.items() if path},
        )
        self._nodes["read"] = read
        self._add("matrix", builder, in_files="read.out_files")
        self._add(
            "residuals", Residualise(), in_file="matrix.out_file", design_file="matrix.design_file"
        )

    def job(self, key: str) -> Job:
        self._add_analysis(
            "stability",
            StabilitySelection(alpha=self._settings.regions.alpha),
            mask_file="matrix.mask_file",
        )
        self._add_analysis("held_out", CrossValidate())
        self._add_analysis(
            "classifier",
            FitClassifier(),
            mask_file="matrix.mask_file",
            model_file="matrix.model_file",
            coefficients_file="residuals.coefficients_file",
        )
        self._add_clusters()
        self._add_summary(key)
        stem, outputs, sidecars = self._comparison.stem, {}, {}
        for ending, (step, output, text) in _IMAGES.items():
            outputs[f"{stem}_{ending}.nii.gz"] = self._nodes[step], output
            sidecars[f"{stem}_{ending}.json"] = {
                "Description": f"{text}.",
                "Space": self._scan.space,
            }
        for ending, (step, output) in _OTHER_FILES.items():
            outputs[f"{stem}_{ending}"] = self._nodes[step], output
        return Job(self._name, self._workflow, outputs, sidecars)

    def shard_job(self, key: str, index: int, n_shards: int) -> Job:
        numbers = range(index, self._settings.regions.permutations + 1, n_shards)
        self._add_permutations(key, numbers, {})
        name = f"{self._name}_shard-{index}of{n_shards}"
        output = self._nodes["permutations"], "out_file"
        return Job(name, self._workflow, {f"group/permutations/{name}.json": output})

    def _add_clusters(self) -> None:
        interface = TabulateClusters(patients=self._comparison.patients)
        if atlas := self._settings.analysis.atlas:
            interface.inputs.atlas_file = str(atlas)
        self._add(
            "clusters",
            interface,
            stable_file="stability.stable_file",
            effect_file="stability.effect_file",
        )

    def _add_summary(self, key: str) -> None:
        sources = {
            "cohort_file": "matrix.summary_file",
            "stability_file": "stability.summary_file",
            "held_out_file": "held_out.out_file",
            "classifier_file": "classifier.summary_file",
        }
        if numbers := range(1, self._settings.regions.permutations + 1):
            self._add_permutations(key, numbers, self._shard_scores(key))
            sources["permutations_file"] = "permutations.out_file"
        interface = SummariseRegions(
            excluded=self._comparison.excluded, description=self._describe()
        )
        self._add("summary", interface, **sources)

    def _shard_scores(self, key: str) -> dict[str, float]:
        """The permutations that shards of this very analysis left in the output folder."""
        paths = sorted(
            self._settings.output_dir.glob(f"group/permutations/{self._name}_shard-*.json")
        )
        shards = [shard for shard in map(read_json, paths) if shard.get("analysis") == key]
        return {number: score for shard in shards for number, score in shard["scores"].items()}

    def _add_permutations(self, key: str, numbers: range, done: dict[str, float]) -> None:
        known = {str(number): done[str(number)] for number in numbers if str(number) in done}
        self._add("permutations", GatherPermutations(known=known, analysis=key))
        if not (rest := [number for number in numbers if str(number) not in known]):
            return
        size = max(_CHUNK_SIZE, len(rest) // _MAX_CHUNKS)
        chunks: dict[str, str] = {}
        for start in range(0, len(rest), size):
            step = f"permute_{rest[start]:06}"
            self._add_analysis(step, PermuteLabels(numbers=rest[start : start + size]))
            self._nodes[step].interface.label = f"permutations, {start} of {len(rest)} done"
            chunks[f"in{len(chunks) + 1}"] = f"{step}.scores"
        self._add("chunks", Merge(len(chunks)), **chunks)
        self._workflow.connect(self._nodes["chunks"], "out", self._nodes["permutations"], "chunks")

    def _add_analysis(self, step: str, interface: Any, **sources: str) -> None:
        interface.inputs.trait_set(
            procedure=self._settings.regions.procedure,
            seed=self._settings.analysis.seed,
            mem_mb=self._settings.execution.mem_mb or 0,
        )
        sources |= {"in_file": "residuals.out_file", "design_file": "matrix.design_file"}
        self._add(step, interface, self._mem_gb, **sources)

    def _add(self, step: str, interface: Any, mem_gb: float = 0.5, /, **sources: str) -> None:
        """Add a node. Each keyword names one of its inputs, and the "step.output" that feeds it."""
        node = Node(interface, re.sub(r"\W", "_", f"{self._name}_{step}"), mem_gb=mem_gb)
        self._nodes[step] = node
        for name, source in sources.items():
            earlier, output = source.split(".")
            self._workflow.connect(self._nodes[earlier], output, node, name)

    def _describe(self) -> dict[str, Any]:
        comparison, settings, options = self._comparison, self._settings, self._settings.regions
        files = {
            "analysis_mask": options.analysis_mask,
            "reference_region": options.reference_region if comparison.modality == "pet" else None,
            "atlas": settings.analysis.atlas,
        }
        used = {
            "version": __version__,
            "procedure": options.procedure,
            "group_column": settings.study.group_column,
            "covariates": list(comparison.members[0].covariates),
            "cv_groups": settings.study.cv_groups,
            "fwhm_mm": self._fwhm_mm,
            "alpha": options.alpha,
            "random_seed": settings.analysis.seed,
        }
        return {
            "modality": comparison.modality,
            "space": self._scan.space,
            "notes": list(comparison.notes),
            "settings": used | {name: path and path.name for name, path in files.items()},
        }


def _person(member: Member, image: int) -> dict[str, Any]:
    person = {"participant_id": member.participant_id, "group": member.group, "image": image}
    unit = {"cv_group": member.cv_group} if member.cv_group else {}
    return person | unit | {"covariates": member.covariates}
