"""The steps of focus that find, measure and classify components."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, TraitedSpec, isdefined, traits

from neurofoci.errors import InputError
from neurofoci.focus import files
from neurofoci.focus.decomposition import decompose, extend_decomposition
from neurofoci.focus.decomposition.ica import MAX_ITERATIONS
from neurofoci.focus.events.table import Events, read_events
from neurofoci.focus.events.task import task_in
from neurofoci.focus.features.tissues import Tissues
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.model import Model, model_path
from neurofoci.focus.selection.artefacts import label_added_components, label_artefacts
from neurofoci.focus.stages import (
    builtin_artefacts,
    classify_components,
    measure_components,
    measure_task,
)
from neurofoci.focus.verdicts.run import selected_map
from neurofoci.imaging.atlas import atlas_name, load_atlas
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import write_volume
from neurofoci.records import to_json
from neurofoci.tables import read_json, read_own_table, write_json, write_table
from nipype_interfaces.base import Step, StepInputSpec
from nipype_interfaces.focus_preparation import read_prepared
from nipype_interfaces.t1w_peaks import add_t1w_peaks

NOBODY = "nobody"  # as `noise_source`: no component is an artefact


class _IcaInputSpec(StepInputSpec):
    prepared_files = traits.List(File(exists=True), mandatory=True, desc="from PrepareRun")
    order = traits.Union(None, traits.Int, desc="number of components; else estimated")
    seed = traits.Int(0, usedefault=True)
    max_iterations = traits.Int(MAX_ITERATIONS, usedefault=True)


class DecompositionOutputSpec(TraitedSpec):
    """What every back end gives."""

    mixing_file = File(exists=True, desc="table with a time course per column, in any scale")
    method_file = File(exists=True, desc="JSON of how they were found, with `method`")


class Ica(Step):
    """The embedded spatial ICA."""

    label = "finding components"
    input_spec = _IcaInputSpec
    output_spec = DecompositionOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        run = read_prepared(inputs.prepared_files)
        mixing, record = decompose(run, inputs.order or None, inputs.seed, inputs.max_iterations)
        return save_decomposition(folder, mixing, record)


def save_decomposition(folder: Path, mixing: Array, record: dict[str, Any]) -> dict[str, Any]:
    """The outputs of `DecompositionOutputSpec`."""
    files.write_mixing(folder / "mixing.tsv", mixing)
    write_json(folder / "method.json", record)
    return {"mixing_file": folder / "mixing.tsv", "method_file": folder / "method.json"}


class _LocalSearchInputSpec(StepInputSpec):
    prepared_files = traits.List(File(exists=True), mandatory=True, desc="from PrepareRun")
    mixing_file = File(exists=True, mandatory=True, desc="from another program")
    method_file = File(exists=True, mandatory=True, desc="from the same program")


class LocalSearch(Step):
    """Add the sources that another program's decomposition missed, after its own components."""

    label = "searching for local sources"
    input_spec = _LocalSearchInputSpec
    output_spec = DecompositionOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        run = read_prepared(self.inputs.prepared_files)
        mixing, record = extend_decomposition(run, files.read_mixing(self.inputs.mixing_file))
        return save_decomposition(folder, mixing, read_json(self.inputs.method_file) | record)


class _MeasureInputSpec(StepInputSpec):
    prepared_files = traits.List(File(exists=True), mandatory=True, desc="from PrepareRun")
    timeseries_file = File(exists=True, mandatory=True, desc="from PrepareRun")
    mixing_file = File(exists=True, mandatory=True, desc="from any back end")
    method_file = File(exists=True, mandatory=True, desc="from the same back end")
    tissue_files = traits.List(File(exists=True), desc="the person's grey and white matter, or T1w")
    events_file = File(exists=True, desc="the run's events.tsv, for its task")
    task_name = traits.Str(usedefault=True, desc="a run named for rest has no task, but for blocks")
    discharge_types = traits.List(traits.Str, usedefault=True, desc="rows that are no task")


class _MeasureOutputSpec(TraitedSpec):
    components_file = File(exists=True, desc="z maps")
    mixing_file = File(exists=True, desc="time courses, standardised and with the maps' signs")
    decomposition_file = File(exists=True, desc="the records of preparation and method together")
    features_file = File(exists=True, desc="a row per component")
    peaks_file = File(exists=True, desc="the run's signal at each component's peak")


class MeasureComponents(Step):
    """Make z maps from any back end's time courses, and measure every feature."""

    label = "measuring components"
    input_spec = _MeasureInputSpec
    output_spec = _MeasureOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, n_jobs = self.inputs, self.inputs.num_threads
        run = read_prepared(inputs.prepared_files)
        record = read_json(inputs.method_file) | read_json(inputs.prepared_files[0])
        tissues = self._tissues(run.grid)
        components, features = measure_components(
            run,
            files.read_mixing(inputs.mixing_file),
            files.read_motion(inputs.timeseries_file),
            n_jobs,
            record.get("local_copies", ()),
            tissues,
        )
        task = self._task(record["n_dummy"] + len(run.series), run.tr_s)
        features, record = measure_task(features, components.mixing, record, task)
        record["n_components"] = len(features)
        record["tissues"] = [Path(path).name for path in inputs.tissue_files] if tissues else []
        outputs = {
            "components_file": folder / "components.nii.gz",
            "mixing_file": folder / "mixing.tsv",
            "decomposition_file": folder / "decomposition.json",
            "features_file": folder / "features.tsv",
            "peaks_file": folder / "peaks.tsv",
        }
        files.write_rows(outputs["components_file"], components.maps, run.mask, run.grid)
        files.write_mixing(outputs["mixing_file"], components.mixing)
        write_json(outputs["decomposition_file"], record)
        write_table(outputs["features_file"], features)
        write_table(outputs["peaks_file"], components.peak_signals)
        return outputs

    def _tissues(self, grid: Grid) -> Tissues | None:
        """These files were found, not given, so the template stands in for any that do not fit."""
        try:
            return (
                Tissues.read(self.inputs.tissue_files, grid) if self.inputs.tissue_files else None
            )
        except InputError:
            return None

    def _task(self, n_volumes: int, tr_s: float) -> dict[str, Events]:
        inputs = self.inputs
        table = read_events(inputs.events_file, needs_types=False) if inputs.events_file else None
        return task_in(table, inputs.task_name, inputs.discharge_types, n_volumes, tr_s)


class _ClassifyInputSpec(StepInputSpec):
    features_file = File(exists=True, mandatory=True, desc="or an earlier desc-ica_metrics")
    components_file = File(exists=True, mandatory=True, desc="desc-ica_components")
    mixing_file = File(exists=True, mandatory=True, desc="desc-ica_mixing")
    mask_file = File(exists=True, mandatory=True, desc="desc-ica_mask")
    decomposition_file = File(exists=True, mandatory=True, desc="desc-ica_decomposition")
    peaks_file = File(exists=True, desc="desc-peaks_timeseries, for the responses and the spread")
    run_name = traits.Str(usedefault=True, desc="for the verdict")
    to_t1w_file = File(exists=True, desc="ITK transform onto the person's T1w, for the peaks")
    space = traits.Str(mandatory=True, desc="name of the template space")
    model_file = File(str(model_path("default")), exists=True, usedefault=True, desc="focus model")
    atlas_file = File(exists=True, desc="for the region's name")
    noise = traits.List(traits.Int, desc="artefacts by number from 1, in place of the filter")
    noise_source = traits.Str("the given labels", usedefault=True, desc="who says so")
    overrides = traits.Dict(traits.Int, traits.Str, usedefault=True, desc="a reader's classes")
    confirmations = traits.Dict(traits.Int, traits.Str, usedefault=True, desc="used if needed")


class _ClassifyOutputSpec(TraitedSpec):
    metrics_file = File(exists=True, desc="the features with each component's verdict")
    statmap_file = File(exists=True, desc="the selected z map, or zeros")
    mask_file = File(exists=True, desc="where it is above 5")
    summary_file = File(exists=True, desc="desc-focus_metrics")


class ClassifyComponents(Step):
    """Reject artefacts, then select at most one component. It needs no run, only its components.

    A table that already has artefact verdicts keeps them, unless `noise` is given.
    """

    label = "classifying components"
    input_spec = _ClassifyInputSpec
    output_spec = _ClassifyOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        record = files.read_decomposition(inputs.decomposition_file)
        model = Model.load(inputs.model_file)
        components = files.read_components(
            inputs.components_file, inputs.mixing_file, inputs.mask_file, record["tr_s"]
        )
        if inputs.peaks_file:
            components = replace(components, peak_signals=read_own_table(inputs.peaks_file))
        table = files.read_component_table(inputs.features_file)
        atlas = load_atlas(inputs.atlas_file or None)
        if isdefined(inputs.noise):
            labelled = label_artefacts(table, inputs.noise, inputs.noise_source)
            copies = record.get("local_copies", ()) if inputs.noise_source != NOBODY else ()
            table = label_added_components(labelled, builtin_artefacts(table), copies)
        run, verdict = classify_components(
            table,
            components,
            record,
            model,
            atlas,
            inputs.overrides,
            inputs.run_name,
            inputs.confirmations,
        )
        outputs = {
            "metrics_file": folder / "metrics.tsv",
            "statmap_file": folder / "statmap.nii.gz",
            "mask_file": folder / "mask.nii.gz",
            "summary_file": folder / "summary.json",
        }
        z = selected_map(run, components)
        write_table(outputs["metrics_file"], run.table)
        write_volume(outputs["statmap_file"], z, components.grid)
        write_volume(outputs["mask_file"], z > Z_THRESHOLD, components.grid)
        verdict = replace(verdict, space=inputs.space, atlas=atlas_name(inputs.atlas_file or None))
        content = to_json(verdict)
        add_t1w_peaks(content, inputs.to_t1w_file or None)
        write_json(outputs["summary_file"], content)
        return outputs
