"""The regions analysis: a workflow for each modality, and a job for each contrast in it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.jobs import Job
from bids_app.inputs.scan import Scan
from bids_app.inputs.tracers import tracer_of
from bids_app.options.settings import Settings
from bids_app.regions import files
from bids_app.regions.checks import check_comparison
from bids_app.regions.cohort import static_weights
from bids_app.regions.comparison import Comparison, Participant
from bids_app.regions.experiment import Experiment
from bids_app.regions.permutations import add_permutations, shard_job
from neurofoci import __version__
from neurofoci.regions.preparation import FWHM_MM
from nipype_interfaces.regions import CrossValidate, FitClassifier, Residualise, StabilitySelection
from nipype_interfaces.regions_cohort import BuildMatrix, ReadImages
from nipype_interfaces.regions_results import SummariseRegions, TabulateClusters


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
    experiments = [Experiment(workflow, read, comparison, settings) for comparison in comparisons]
    for experiment in experiments:
        _add_matrix(experiment, {scan: number for number, scan in enumerate(scans)})
    # What the permutations depend on: every input so far, the procedure and the seed.
    inputs = Job("", workflow, {}).fingerprint()
    key = f"{inputs}-{settings.regions.procedure}-{settings.analysis.seed}"
    if shard := settings.regions.permutation_shard:
        return [shard_job(experiment, key, *shard) for experiment in experiments]
    for experiment in experiments:
        _add_analyses(experiment)
        _add_summary(experiment, key)
    return list(map(_job, experiments))


def _add_matrix(experiment: Experiment, positions: dict[Scan, int]) -> None:
    comparison, named = experiment.comparison, _named_files(experiment)
    scan = comparison.members[0].scan
    masks = {"mask_file": named["analysis_mask"], "reference_region": named["reference_region"]}
    builder = BuildMatrix(
        people=[_person(member, positions[member.scan]) for member in comparison.members],
        patients=comparison.patients,
        reference=comparison.reference,
        modality=comparison.modality,
        space=scan.space,
        tracer=tracer_of(scan) if comparison.kind.has_tracer else "",
        fwhm_mm=_fwhm_mm(experiment.settings),
        **{name: str(path) for name, path in masks.items() if path},
    )
    experiment.add("matrix", builder, in_files="read.out_files")
    experiment.add(
        "residuals", Residualise(), in_file="matrix.out_file", design_file="matrix.design_file"
    )


def _add_analyses(experiment: Experiment) -> None:
    selection = StabilitySelection(alpha=experiment.settings.regions.alpha)
    experiment.add_analysis("stability", selection, mask_file="matrix.mask_file")
    experiment.add_analysis("held_out", CrossValidate())
    experiment.add_analysis(
        "classifier",
        FitClassifier(),
        mask_file="matrix.mask_file",
        model_file="matrix.model_file",
        coefficients_file="residuals.coefficients_file",
    )
    table = TabulateClusters(patients=experiment.comparison.patients)
    if atlas := experiment.settings.analysis.atlas:
        table.inputs.atlas_file = str(atlas)
    experiment.add(
        "clusters", table, stable_file="stability.stable_file", effect_file="stability.effect_file"
    )


def _add_summary(experiment: Experiment, key: str) -> None:
    sources = {
        "cohort_file": "matrix.summary_file",
        "stability_file": "stability.summary_file",
        "held_out_file": "held_out.out_file",
        "classifier_file": "classifier.summary_file",
    }
    if experiment.settings.regions.permutations:
        add_permutations(experiment, key)
        sources["permutations_file"] = "permutations.out_file"
    excluded, description = experiment.comparison.excluded, _describe(experiment)
    experiment.add(
        "summary", SummariseRegions(excluded=excluded, description=description), **sources
    )


def _job(experiment: Experiment) -> Job:
    stem, space = experiment.comparison.stem, experiment.comparison.members[0].scan.space
    outputs, sidecars = {}, {}
    for file in files.OUTPUTS:
        step, output = file.source.split(".")
        outputs[file.of(stem)] = experiment.nodes[step], output
        if file.description:
            sidecar = {"Description": f"{file.description}.", "Space": space}
            sidecars[file.of(stem).replace(".nii.gz", ".json")] = sidecar
    return Job(experiment.name, experiment.workflow, outputs, sidecars)


def _describe(experiment: Experiment) -> dict[str, Any]:
    comparison, settings = experiment.comparison, experiment.settings
    used = {
        "version": __version__,
        "procedure": settings.regions.procedure,
        "group_column": settings.study.group_column,
        "covariates": list(comparison.members[0].covariates),
        "cv_groups": settings.study.cv_groups,
        "fwhm_mm": _fwhm_mm(settings),
        "alpha": settings.regions.alpha,
        "random_seed": settings.analysis.seed,
    }
    named = {name: path and path.name for name, path in _named_files(experiment).items()}
    return {
        "modality": comparison.modality,
        "space": comparison.members[0].scan.space,
        "notes": list(comparison.notes),
        "settings": used | named,
    }


def _named_files(experiment: Experiment) -> dict[str, Path | None]:
    options, is_pet = experiment.settings.regions, experiment.comparison.kind.has_tracer
    return {
        "analysis_mask": options.analysis_mask,
        "reference_region": options.reference_region if is_pet else None,
        "atlas": experiment.settings.analysis.atlas,
    }


def _fwhm_mm(settings: Settings) -> float:
    return FWHM_MM if settings.analysis.fwhm_mm is None else settings.analysis.fwhm_mm


def _person(member: Participant, image: int) -> dict[str, Any]:
    person = {"participant_id": member.participant_id, "group": member.group, "image": image}
    unit = {"cv_group": member.cv_group} if member.cv_group else {}
    return person | unit | {"covariates": member.covariates}
