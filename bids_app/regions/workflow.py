"""The workflow of regions: a job for each question and modality. Each image is read once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nipype.interfaces.utility import Merge
from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.jobs import Job
from bids_app.engine.runner import movable_folders
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.regions import files
from bids_app.regions.checks import check_comparison, scaling_inputs
from bids_app.regions.cohort import is_modulated, static_weights
from bids_app.regions.comparison import Comparison, Participant, by_question, joint_of
from bids_app.regions.experiment import Experiment
from bids_app.regions.making import with_head_size
from bids_app.regions.permutations import add_permutations, shard_job
from neurofoci import __version__
from neurofoci.imaging.atlas import atlas_name
from neurofoci.regions.nuisance import nuisance_record, role_of
from neurofoci.regions.scales import FWHM_MM
from neurofoci.regions.stages import smoothing_of
from nipype_interfaces.regions import CrossValidate, FitClassifier, StabilitySelection
from nipype_interfaces.regions_cohort import BuildMatrix, JoinMatrices, ReadImages
from nipype_interfaces.regions_results import SummariseRegions, TabulateClusters, TabulateValues


def regions_jobs(comparisons: Sequence[Comparison], settings: Settings) -> list[Job]:
    """For comparisons whose scans are in the template space. The modalities each have their own
    workflow, unless a joint model needs them in one."""
    comparisons = [with_head_size(comparison, settings) for comparison in comparisons]
    modalities = dict.fromkeys(comparison.modality for comparison in comparisons)
    sets = [[one for one in comparisons if one.modality == name] for name in modalities]
    return [
        job
        for own in ([sets] if settings.regions.joint else [[s] for s in sets])
        for job in _jobs(own, settings)
    ]


def _jobs(by_modality: list[list[Comparison]], settings: Settings) -> list[Job]:
    workflow = Workflow("regions")
    experiments = [one for own in by_modality for one in _with_matrices(workflow, own, settings)]
    for parts in (
        by_question([one.comparison for one in experiments]) if settings.regions.joint else ()
    ):
        own = [one for one in experiments if one.comparison.question == parts[0].question]
        experiments.append(_joined(Experiment(workflow, joint_of(parts), settings, own)))
    # What the permutations depend on: every input so far, the procedure and the seed.
    inputs = Job("", workflow, {}).fingerprint(movable_folders(settings))
    key = f"{inputs}-{settings.regions.procedure}-{settings.analysis.seed}"
    if shard := settings.regions.permutation_shard:
        return [shard_job(experiment, key, *shard) for experiment in experiments]
    for experiment in experiments:
        _add_analyses(experiment)
        _add_summary(experiment, key)
    return list(map(_job, experiments))


def _with_matrices(
    workflow: Workflow, comparisons: list[Comparison], settings: Settings
) -> list[Experiment]:
    scans = list(dict.fromkeys(scan for comparison in comparisons for scan in comparison.scans))
    positions = {scan: number for number, scan in enumerate(scans)}
    images = {
        "in_files": [str(scan.path) for scan in scans],
        "mask_files": [str(scan.mask or "") for scan in scans],
        "frame_weights": [static_weights(scan, settings) for scan in scans],
    }
    # Several contrasts share one unpacked copy on disk. A single one needs no such copy.
    name, experiments = f"read_{comparisons[0].modality}", []
    read = Node(ReadImages(**images), name, mem_gb=0.5) if len(comparisons) > 1 else None
    for comparison in comparisons:
        check_comparison(comparison, settings)
        builder = BuildMatrix(
            modality=comparison.modality,
            space=comparison.scans[0].space,
            fwhm_mm=smoothing_of(settings.regions.procedure, settings.analysis.fwhm_mm),
            mem_mb=settings.execution.mem_mb or 0,
            **({} if read else images),
            **scaling_inputs(comparison, settings),
            **_sample_inputs(comparison, settings, positions),
            **_given(mask_file=settings.regions.analysis_mask),
        )
        experiments.append(experiment := Experiment(workflow, comparison, settings))
        if read:
            experiment.nodes["read"] = read
            experiment.add("matrix", builder, in_files="read.out_files")
        else:
            experiment.add("matrix", builder, experiment.mem_gb)
    return experiments


def _joined(experiment: Experiment) -> Experiment:
    check_comparison(experiment.comparison, experiment.settings)
    outputs = {"in_files": "out_file"} | {
        f"{name}_files": f"{name}_file" for name in ("model", "people", "summary")
    }
    experiment.nodes |= {
        f"part{n}": part.nodes["matrix"] for n, part in enumerate(experiment.parts, 1)
    }
    for name, output in outputs.items():
        sources = {f"in{n}": f"part{n}.{output}" for n in range(1, len(experiment.parts) + 1)}
        experiment.add(name, Merge(len(sources)), **sources)
    joiner = JoinMatrices(**_sample_inputs(experiment.comparison, experiment.settings, {}))
    experiment.add("matrix", joiner, **{name: f"{name}.out" for name in outputs})
    return experiment


def _sample_inputs(
    comparison: Comparison, settings: Settings, positions: dict[Scan, int]
) -> dict[str, Any]:
    preprocessing = {
        "voxel_mm": settings.preprocessing.voxel_mm,
        "pet_window_min": settings.preprocessing.pet_window_min,
        "change": settings.study.change,
        "group_column": settings.study.group_column,
        "scanner_fields": comparison.scanner_fields,
        "pvc": sorted({scan.entities.get("pvc", "none") for scan in comparison.scans}),
    }
    people = [_person(member, positions) for member in comparison.members]
    names = _given(
        patients=comparison.patients,
        reference=comparison.reference,
        outcome=comparison.outcome_column,
    )
    return {"people": people, "preprocessing": preprocessing} | names


def _person(member: Participant, positions: dict[Scan, int]) -> dict[str, Any]:
    images = dict(zip(("image", "later_image"), map(positions.get, member.scans), strict=False))
    known = {name: value for name, value in vars(member).items() if name != "scans"} | images
    return {name: value for name, value in known.items() if value is not None}


def _given(**values: str | Path | None) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value}


def _add_analyses(experiment: Experiment) -> None:
    comparison, settings = experiment.comparison, experiment.settings
    experiment.add_analysis("stability", StabilitySelection(alpha=settings.regions.alpha))
    experiment.add_analysis("held_out", CrossValidate())
    experiment.add_analysis("classifier", FitClassifier(), held_out_file="held_out.out_file")
    atlas = _given(atlas_file=settings.analysis.atlas)
    names = _given(patients=comparison.patients, outcome=comparison.outcome_column)
    maps = {
        f"{name}_file": f"stability.{name}_file"
        for name in ("stable", "effect", "evidence", "logp", "scale_mm")
    }
    experiment.add("clusters", TabulateClusters(**names, **atlas), **maps)
    experiment.add_analysis(
        "values",
        TabulateValues(**atlas),
        cohort_file="matrix.summary_file",
        clusters_file="clusters.out_file",
        numbers_file="clusters.numbers_file",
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
        step, output = file.source.split(".")
        outputs[file.of(stem)] = experiment.nodes[step], output
        if file.description:
            sidecar = {"Description": f"{file.description}.", "Space": space}
            sidecars[file.of(stem).replace(".nii.gz", ".json")] = sidecar
    return Job(experiment.name, experiment.workflow, outputs, sidecars)


def _describe(experiment: Experiment) -> dict[str, Any]:
    comparison, settings, options = (
        experiment.comparison,
        experiment.settings,
        experiment.settings.regions,
    )
    covariates, scans = (
        list(comparison.covariates),
        [part.comparison.scans[0] for part in experiment.parts],
    )
    has_pet, modulated = any(scan.kind.has_tracer for scan in scans), any(map(is_modulated, scans))
    used = {
        "version": __version__,
        "procedure": options.procedure,
        "group_column": settings.study.group_column,
        "covariates": covariates,
        "cv_groups": settings.study.cv_groups,
        "fwhm_mm": FWHM_MM if settings.analysis.fwhm_mm is None else settings.analysis.fwhm_mm,
        "alpha": options.alpha,
        "random_seed": settings.analysis.seed,
        "analysis_mask": options.analysis_mask and options.analysis_mask.name,
        "reference_region": Path(options.reference_region).name
        if has_pet and options.reference_region
        else None,
        "scaling": options.scaling,
        "atlas": atlas_name(settings.analysis.atlas),
        "change": settings.study.change,
        "per_year": bool(comparison.members[0].years),
        "label": comparison.label,
    }
    nuisance = nuisance_record(
        covariates, modulated, comparison.outcome_column or settings.study.group_column
    )
    known = [role_of(name.split(" (")[0]) for name in comparison.not_removed]
    nuisance |= {
        "missing": [role for role in nuisance["missing"] if role not in known],
        "not_removed": list(comparison.not_removed),
    }
    return {
        "modality": comparison.modality,
        "space": scans[0].space,
        "modulated": modulated,
        "notes": list(comparison.notes),
        "nuisance": nuisance,
        "other_columns": list(comparison.other_columns),
        "settings": used,
    }
