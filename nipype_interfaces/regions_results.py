"""Interfaces that gather the steps of one regions analysis into its tables."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.nifti import read_header, read_volume, write_volume
from neurofoci.regions.outcome import Numeric, TwoGroups
from neurofoci.regions.stages import summarise, tabulate_values
from neurofoci.regions.summaries import cluster_table
from neurofoci.tables import read_json, read_own_table, write_json, write_table
from nipype_interfaces.base import OneFileOutputSpec, Step, StepInputSpec
from nipype_interfaces.regions import AnalysisInputSpec, AnalysisStep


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
    patients = traits.Str("patients", usedefault=True, desc="the group's name")
    outcome = traits.Str(desc="or else the name of a numeric outcome")
    atlas_file = File(exists=True)


class _TabulateClustersOutputSpec(OneFileOutputSpec):
    numbers_file = File(exists=True, desc="each voxel's cluster")


class TabulateClusters(Step):
    """The stable mask's clusters, with side, direction and anatomical name."""

    label = "naming clusters"
    input_spec = _TabulateClustersInputSpec
    output_spec = _TabulateClustersOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, names = self.inputs, ("stable", "effect", "evidence", "logp", "scale_mm")
        paths = {name: getattr(inputs, f"{name}_file") for name in names}
        maps = {name: read_volume(path).data for name, path in paths.items() if path}
        grid, nobody = read_header(inputs.stable_file).grid, np.empty(0)
        outcome = (
            Numeric(nobody, inputs.outcome)
            if inputs.outcome
            else TwoGroups(nobody, inputs.patients)
        )
        table, numbers = cluster_table(
            maps, grid, load_atlas(inputs.atlas_file or None), outcome.directions
        )
        write_table(folder / "clusters.tsv", table)
        write_volume(folder / "numbers.nii.gz", numbers, grid)
        return {"out_file": folder / "clusters.tsv", "numbers_file": folder / "numbers.nii.gz"}


class _TabulateValuesInputSpec(AnalysisInputSpec):
    model_file = File(exists=True, mandatory=True, desc="from BuildMatrix")
    cohort_file = File(exists=True, mandatory=True, desc="its summary_file")
    clusters_file = File(exists=True, mandatory=True, desc="from TabulateClusters")
    numbers_file = File(exists=True, mandatory=True, desc="from the same")
    atlas_file = File(exists=True)


class _TabulateValuesOutputSpec(TraitedSpec):
    clusters_file = File(exists=True, desc="with effect sizes")
    cluster_values_file = File(exists=True)
    region_values_file = File(exists=True)


class TabulateValues(AnalysisStep):
    """Each person's mean in each stable cluster and in each region of the atlas."""

    label = "measuring clusters and regions"
    input_spec = _TabulateValuesInputSpec
    output_spec = _TabulateValuesOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, names = self.inputs, ("clusters", "cluster_values", "region_values")
        tables = tabulate_values(
            self._load(),
            read_json(inputs.cohort_file),
            read_own_table(inputs.clusters_file),
            read_volume(inputs.numbers_file).data,
            load_atlas(inputs.atlas_file or None),
        )
        for name, table in zip(names, tables, strict=True):
            write_table(folder / f"{name}.tsv", table)
        return {f"{name}_file": folder / f"{name}.tsv" for name in names}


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
        paths = inputs.cohort_file, inputs.stability_file, inputs.held_out_file
        cohort, stable, held_out, fitted = map(read_json, [*paths, inputs.classifier_file])
        permuted = read_json(inputs.permutations_file)["scores"] if inputs.permutations_file else {}
        metrics, predictions = summarise(cohort, stable, held_out, fitted, list(permuted.values()))
        metrics["excluded"] = dict(sorted((inputs.excluded | metrics["excluded"]).items()))
        files = {"metrics_file": folder / "metrics.json", "predictions_file": folder / "people.tsv"}
        write_json(files["metrics_file"], metrics | inputs.description)
        write_table(files["predictions_file"], predictions)
        return files
