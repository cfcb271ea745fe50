"""Interfaces that gather the steps of one regions analysis into its tables."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.nifti import read_volume
from neurofoci.regions.stages import summarise
from neurofoci.regions.summaries import cluster_table
from neurofoci.tables import read_json, write_json, write_table
from nipype_interfaces.base import OneFileOutputSpec, Step, StepInputSpec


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
    stable_file = File(exists=True, mandatory=True)
    effect_file = File(exists=True, mandatory=True)
    patients = traits.Str("patients", usedefault=True, desc="the group's name")
    atlas_file = File(exists=True)


class TabulateClusters(Step):
    """The stable mask's clusters, with side, direction and anatomical name."""

    label = "naming clusters"
    input_spec = _TabulateClustersInputSpec
    output_spec = OneFileOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        stable, effect = read_volume(self.inputs.stable_file), read_volume(self.inputs.effect_file)
        atlas = load_atlas(self.inputs.atlas_file or None)
        table = cluster_table(
            stable.data > 0, effect.data, effect.grid, atlas, self.inputs.patients
        )
        write_table(folder / "clusters.tsv", table)
        return {"out_file": folder / "clusters.tsv"}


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
