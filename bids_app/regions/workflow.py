"""The workflow of regions: a job for each question and modality. Each image is read once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nipype.interfaces.utility import Merge
from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.jobs import Job
from bids_app.engine.runner import movable_folders
from bids_app.options.settings import Settings
from bids_app.regions import files
from bids_app.regions.checks import check_comparison
from bids_app.regions.experiment import Experiment
from bids_app.regions.permutations import add_permutations, shard_job
from bids_app.study.comparison import Comparison, by_question, joint_of
from bids_app.study.node_inputs import cohort_inputs, given, image_inputs, people_inputs
from bids_app.study.planning import choices_of
from neurofoci import __version__
from neurofoci.cohort.acquisition.head_size import with_head_size
from neurofoci.cohort.acquisition.steps import is_modulated
from neurofoci.cohort.cells import FWHM_MM
from neurofoci.imaging.atlas import atlas_name
from neurofoci.records import to_json
from neurofoci.regions.summaries import SampleSummary
from nipype_interfaces.regions import CrossValidate, FitClassifier, Residualise, StabilitySelection
from nipype_interfaces.regions_cohort import BuildMatrix, JoinMatrices, ReadImages
from nipype_interfaces.regions_results import (
    CompareRegions,
    SummariseRegions,
    TabulateClusters,
    TabulateValues,
)


def regions_jobs(comparisons: Sequence[Comparison], settings: Settings) -> list[Job]:
    """For comparisons whose scans are in the template space.

    The modalities each have their own workflow, unless a joint model needs them in one.
    """
    by_modality: dict[str, list[Comparison]] = {}
    for comparison in comparisons:
        with comparison.naming_faults():
            measured = with_head_size(comparison, choices_of(settings))
        by_modality.setdefault(comparison.modality, []).append(measured)
    if settings.regions.joint:
        return _jobs(list(by_modality.values()), settings)
    return [job for alike in by_modality.values() for job in _jobs([alike], settings)]


def _jobs(by_modality: list[list[Comparison]], settings: Settings) -> list[Job]:
    workflow, experiments = Workflow("regions"), []
    for comparisons in by_modality:
        experiments += _with_matrices(workflow, comparisons, settings)
    if settings.regions.joint:
        of_stem = {experiment.comparison.stem: experiment for experiment in experiments}
        for comparisons in by_question([experiment.comparison for experiment in experiments]):
            parts = [of_stem[comparison.stem] for comparison in comparisons]
            experiments.append(
                _joined(Experiment(workflow, joint_of(comparisons), settings, parts))
            )
    # What the permutations depend on: every input so far, the procedure and the seed.
    inputs = Job("", workflow, {}).fingerprint(movable_folders(settings))
    key = f"{inputs}-{settings.regions.procedure}-{settings.analysis.seed}"
    if shard := settings.regions.permutation_shard:
        return [shard_job(experiment, key, *shard) for experiment in experiments]
    for experiment in experiments:
        _add_analyses(experiment)
        _add_tables(experiment)
        _add_summary(experiment, key)
    return list(map(_job, experiments))


def _with_matrices(
    workflow: Workflow, comparisons: list[Comparison], settings: Settings
) -> list[Experiment]:
    scans = list(dict.fromkeys(scan for comparison in comparisons for scan in comparison.scans))
    images = image_inputs(scans, settings)
    # Several contrasts share one unpacked copy on disk. A single one needs no such copy.
    read = None
    if len(comparisons) > 1:
        read = Node(ReadImages(**images), f"read_{comparisons[0].modality}", mem_gb=0.5)
    experiments = []
    for comparison in comparisons:
        check_comparison(comparison, settings)
        experiment = Experiment(workflow, comparison, settings)
        inputs = cohort_inputs(comparison, scans, settings)
        if read:
            experiment.nodes["read"] = read
            experiment.add("matrix", BuildMatrix(**inputs), in_files="read.out_files")
        else:
            experiment.add("matrix", BuildMatrix(**inputs, **images))
        experiments.append(experiment)
    return experiments


def _joined(experiment: Experiment) -> Experiment:
    check_comparison(experiment.comparison, experiment.settings)
    numbered = dict(enumerate(experiment.parts, 1))
    experiment.nodes |= {f"part{number}": part.nodes["matrix"] for number, part in numbered.items()}
    outputs = {"in_files": "out_file", "model_files": "model_file"}
    for name, output in outputs.items():
        sources = {f"in{number}": f"part{number}.{output}" for number in numbered}
        experiment.add(name, Merge(len(sources)), **sources)
    parts = [part.comparison for part in experiment.parts]
    joiner = JoinMatrices(**people_inputs(experiment.comparison, parts, [], experiment.settings))
    experiment.add("matrix", joiner, **{name: f"{name}.out" for name in outputs})
    return experiment


def _add_analyses(experiment: Experiment) -> None:
    experiment.add_analysis(
        "stability", StabilitySelection(alpha=experiment.settings.regions.alpha)
    )
    experiment.add_analysis("held_out", CrossValidate())
    experiment.add_analysis("classifier", FitClassifier(), held_out_file="held_out.out_file")


def _add_tables(experiment: Experiment) -> None:
    comparison, settings = experiment.comparison, experiment.settings
    atlas = given(atlas_file=settings.analysis.atlas)
    names = given(patients=comparison.patients, outcome=comparison.outcome_column)
    maps = ["stable", "core", "effect", "evidence", "logp", "scale_mm"]
    if len(experiment.parts) > 1:
        maps.append("kinds")
    sources = {f"{name}_file": f"stability.{name}_file" for name in maps}
    tabulate = TabulateClusters(modality=comparison.modality, **names, **atlas)
    experiment.add("clusters", tabulate, **sources)
    experiment.add_analysis(
        "values",
        TabulateValues(**atlas),
        stability_file="stability.summary_file",
        clusters_file="clusters.out_file",
        numbers_file="clusters.layers_file",
    )
    design = {"design_file": "matrix.design_file"}
    experiment.add("residuals", Residualise(), in_file="values.means_file", **design)
    compare = CompareRegions(
        alpha=settings.regions.alpha,
        seed=settings.analysis.seed,
        **given(outcome=comparison.outcome_column),
    )
    experiment.add(
        "regions",
        compare,
        in_file="residuals.out_file",
        regions_file="values.regions_file",
        **design,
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
    stem, space = experiment.comparison.stem, experiment.comparison.scans[0].space
    outputs, sidecars = {}, {}
    for file in files.OUTPUTS:
        if file.is_only_joint and len(experiment.parts) == 1:
            continue
        step, output = file.source.split(".")
        outputs[file.of(stem)] = experiment.nodes[step], output
        if file.description:
            sidecar = {"Description": f"{file.description}.", "Space": space}
            sidecars[file.of(stem).replace(".nii.gz", ".json")] = sidecar
    return Job(experiment.name, experiment.workflow, outputs, sidecars)


def _describe(experiment: Experiment) -> dict[str, Any]:
    """The entries of metrics.json that only the command knows."""
    comparison, settings = experiment.comparison, experiment.settings
    options = settings.regions
    scans = [part.comparison.scans[0] for part in experiment.parts]
    asked_about = comparison.outcome_column or settings.study.group_column
    sample = SampleSummary.of(comparison, scans, asked_about)
    region = options.reference_region if any(scan.kind.has_tracer for scan in scans) else None
    used = {
        "version": __version__,
        "procedure": options.procedure,
        "group_column": settings.study.group_column,
        "covariates": sample.nuisance.removed,
        "cv_groups": settings.study.cv_groups,
        "fwhm_mm": FWHM_MM if settings.analysis.fwhm_mm is None else settings.analysis.fwhm_mm,
        "alpha": options.alpha,
        "random_seed": settings.analysis.seed,
        "analysis_mask": options.analysis_mask and options.analysis_mask.name,
        "reference_region": Path(region).name if region else None,
        "scaling": options.scaling,
        "atlas": atlas_name(settings.analysis.atlas),
        "change": settings.study.change,
        "per_year": comparison.is_per_year,
        "label": comparison.label,
    }
    return to_json(sample) | {
        "modality": comparison.modality,
        "space": scans[0].space,
        "modulated": any(map(is_modulated, scans)),
        "settings": used,
    }
