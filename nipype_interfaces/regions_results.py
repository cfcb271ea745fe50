"""Interfaces that gather the steps of one regions analysis into its tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.cohort.outcome import Numeric, TwoGroups
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.nifti import (
    read_frames,
    read_header,
    read_volume,
    write_frames,
    write_volume,
)
from neurofoci.records import Record, from_json
from neurofoci.regions.design import Design
from neurofoci.regions.evaluation.clusters import cluster_numbers, cluster_table, stable_clusters
from neurofoci.regions.evaluation.place_values import region_statistics
from neurofoci.regions.stages import Maps, tabulate_values
from neurofoci.regions.summaries import (
    CohortSummary,
    FitSummary,
    RegionsResult,
    StableSummary,
    Validation,
)
from neurofoci.tables import read_json, read_own_table, write_json, write_table
from nipype_interfaces.base import OneFileOutputSpec, Step, StepInputSpec
from nipype_interfaces.regions import AnalysisInputSpec, AnalysisStep, DesignInputSpec

_CLUSTER_MAPS = ("stable", "core", "effect", "evidence", "logp", "scale_mm")


class _GatherPermutationsInputSpec(StepInputSpec):
    chunks = traits.List(traits.Dict, usedefault=True, desc="scores from PermuteLabels")
    known = traits.Dict(usedefault=True, desc="scores from earlier runs of this analysis")
    analysis = traits.Str("", usedefault=True, desc="tells this analysis from any other")


class GatherPermutations(Step):
    """Joins chunks of permutations into one JSON file."""

    label = "gathering permutations"
    input_spec = _GatherPermutationsInputSpec
    output_spec = OneFileOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        chunks = [self.inputs.known, *self.inputs.chunks]
        scores = sorted((int(key), score) for chunk in chunks for key, score in chunk.items())
        content = {"analysis": self.inputs.analysis, "scores": dict(scores)}
        write_json(folder / "permutations.json", content)
        return {"out_file": folder / "permutations.json"}


class _TabulateClustersInputSpec(StepInputSpec):
    stable_file = File(exists=True, mandatory=True, desc="from StabilitySelection")
    effect_file = File(exists=True, mandatory=True, desc="from the same")
    evidence_file = File(exists=True, desc="from the same, for each cluster's peak and direction")
    logp_file = File(exists=True, desc="from the same, for its corrected p-value")
    scale_mm_file = File(exists=True, desc="from the same, for its smoothing")
    core_file = File(exists=True, desc="from the same, for the size of its core")
    kinds_file = File(exists=True, desc="from the same, if it had several kinds of map")
    modality = traits.Str("", usedefault=True, desc="or else the name of the one kind")
    patients = traits.Str("patients", usedefault=True, desc="the group's name")
    outcome = traits.Str(desc="or else the name of a numeric outcome")
    atlas_file = File(exists=True)


class _TabulateClustersOutputSpec(OneFileOutputSpec):
    numbers_file = File(exists=True, desc="each voxel's cluster; where two overlap, the smaller")
    layers_file = File(exists=True, desc="the same with a volume for each kind of map")
    stable_by_kind_file = File(desc="of several kinds: each one's evidence in its stable voxels")
    core_by_kind_file = File(desc="of several kinds: each one's core mask")


class TabulateClusters(Step):
    """The stable mask's clusters, with side, direction and anatomical name."""

    label = "naming clusters"
    input_spec = _TabulateClustersInputSpec
    output_spec = _TabulateClustersOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, by_kind = self.inputs, self._maps()
        grid, nobody = read_header(inputs.stable_file).grid, np.empty(0)
        outcome = (
            Numeric(nobody, inputs.outcome)
            if inputs.outcome
            else TwoGroups(nobody, inputs.patients)
        )
        clusters = stable_clusters(by_kind, grid, load_atlas(inputs.atlas_file or None))
        layers = cluster_numbers(clusters, list(by_kind), grid)
        files = {
            "out_file": folder / "clusters.tsv",
            "numbers_file": folder / "numbers.nii.gz",
            "layers_file": folder / "layers.nii.gz",
        }
        write_table(files["out_file"], cluster_table(clusters, outcome.directions))
        write_volume(files["numbers_file"], layers.max(axis=0), grid)
        write_frames(files["layers_file"], layers, grid, len(layers))
        if len(by_kind) > 1:
            frames = {
                "stable_by_kind": [maps["evidence"] * maps["stable"] for maps in by_kind.values()],
                "core_by_kind": [maps["core"] for maps in by_kind.values()],
            }
            for name, volumes in frames.items():
                files[f"{name}_file"] = folder / f"{name}.nii.gz"
                write_frames(files[f"{name}_file"], volumes, grid, len(volumes))
        return files

    def _maps(self) -> dict[str, Maps]:
        inputs = self.inputs
        if not inputs.kinds_file:
            paths = {name: getattr(inputs, f"{name}_file") for name in _CLUSTER_MAPS}
            return {
                inputs.modality: {n: read_volume(path).data for n, path in paths.items() if path}
            }
        with np.load(inputs.kinds_file) as stored:
            kinds = dict.fromkeys(key.split("/")[0] for key in stored)
            return {
                kind: {name: stored[f"{kind}/{name}"] for name in _CLUSTER_MAPS} for kind in kinds
            }


class _TabulateValuesInputSpec(AnalysisInputSpec):
    model_file = File(exists=True, mandatory=True, desc="from BuildMatrix")
    clusters_file = File(exists=True, mandatory=True, desc="from TabulateClusters")
    numbers_file = File(exists=True, mandatory=True, desc="its numbers_file, or its layers_file")
    stability_file = File(exists=True, desc="from StabilitySelection, for the reference of FDG")
    atlas_file = File(exists=True)


class _TabulateValuesOutputSpec(TraitedSpec):
    clusters_file = File(exists=True, desc="with effect sizes")
    cluster_values_file = File(exists=True)
    region_values_file = File(exists=True)
    means_file = File(exists=True, desc=".npy matrix, people × regions")
    regions_file = File(exists=True, desc="TSV that names its columns")


class TabulateValues(AnalysisStep):
    """Each person's mean in each stable cluster and in each region of the atlas."""

    label = "measuring clusters and regions"
    input_spec = _TabulateValuesInputSpec
    output_spec = _TabulateValuesOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        tables = tabulate_values(
            self._load(),
            read_own_table(inputs.clusters_file, ["modality"]),
            np.array(list(read_frames(inputs.numbers_file)), np.int32),
            load_atlas(inputs.atlas_file or None),
            _read(StableSummary, inputs.stability_file).spared if inputs.stability_file else (),
        )
        files = {"means_file": folder / "means.npy"}
        np.save(files["means_file"], tables.region_means)
        for name in ("clusters", "cluster_values", "region_values", "regions"):
            files[f"{name}_file"] = folder / f"{name}.tsv"
            write_table(files[f"{name}_file"], getattr(tables, name))
        return files


def _read(kind: type[Record], path: str) -> Record:
    return from_json(kind, read_json(path), path)


class _CompareRegionsInputSpec(DesignInputSpec):
    in_file = File(exists=True, mandatory=True, desc="Residualise's out_file for a means_file")
    regions_file = File(exists=True, mandatory=True, desc="from TabulateValues")
    outcome = traits.Str(desc="the name of a numeric outcome")
    alpha = traits.Float(0.05, usedefault=True, desc="a small one needs more permutations")
    seed = traits.Int(0, usedefault=True)


class CompareRegions(Step):
    """Each atlas region's effect, with its interval and a corrected p-value."""

    label = "comparing regions"
    input_spec = _CompareRegionsInputSpec
    output_spec = OneFileOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, design = self.inputs, Design.load(self.inputs.design_file)
        if inputs.outcome:
            design = replace(design, outcome=Numeric(design.labels, inputs.outcome))
        regions = read_own_table(inputs.regions_file, ["region", "modality"])
        table = region_statistics(
            np.load(inputs.in_file), regions, design, inputs.alpha, inputs.seed
        )
        write_table(folder / "region_statistics.tsv", table)
        return {"out_file": folder / "region_statistics.tsv"}


class _SummariseRegionsInputSpec(StepInputSpec):
    cohort_file = File(exists=True, mandatory=True, desc="from BuildMatrix")
    stability_file = File(exists=True, mandatory=True, desc="from StabilitySelection")
    held_out_file = File(exists=True, mandatory=True, desc="from CrossValidate")
    classifier_file = File(exists=True, mandatory=True, desc="from FitClassifier")
    permutations_file = File(exists=True, desc="from GatherPermutations")
    excluded = traits.Dict(usedefault=True, desc="who was left out before BuildMatrix, and why")
    description = traits.Dict(usedefault=True, desc="more entries for the metrics")


class _SummariseRegionsOutputSpec(TraitedSpec):
    metrics_file = File(exists=True)
    predictions_file = File(exists=True)


class SummariseRegions(Step):
    """Writes the metrics, and each person's held-out prediction."""

    label = "summarising"
    input_spec = _SummariseRegionsInputSpec
    output_spec = _SummariseRegionsOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        permuted = read_json(inputs.permutations_file)["scores"] if inputs.permutations_file else {}
        cohort = _read(CohortSummary, inputs.cohort_file)
        result = RegionsResult(
            replace(cohort, excluded=inputs.excluded | cohort.excluded),
            _read(StableSummary, inputs.stability_file),
            _read(Validation, inputs.held_out_file),
            _read(FitSummary, inputs.classifier_file),
            list(permuted.values()),
        )
        files = {"metrics_file": folder / "metrics.json", "predictions_file": folder / "people.tsv"}
        write_json(files["metrics_file"], result.as_json() | inputs.description)
        write_table(files["predictions_file"], result.predictions())
        return files
