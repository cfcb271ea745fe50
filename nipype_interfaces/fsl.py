"""MELODIC, FIX and existing MELODIC folders as back ends of focus.

Nipype's own FIX interfaces cannot be constructed, and its MELODIC takes no seed.
"""

import shutil
from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, TraitedSpec, traits

from neurofoci.errors import InputError
from neurofoci.focus import files
from neurofoci.focus.decomposition import n_own_components
from neurofoci.focus.decomposition.matching import belongs_to
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.fsl import fix, melodic
from neurofoci.fsl.labels import write_labels
from neurofoci.imaging.grid import Volume, unmask
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import template_grid, template_mask, template_on
from neurofoci.tables import read_json, write_json
from nipype_interfaces.base import Step, StepInputSpec
from nipype_interfaces.focus_components import DecompositionOutputSpec, save_decomposition
from nipype_interfaces.focus_preparation import read_prepared


class _MelodicInputSpec(StepInputSpec):
    prepared_files = traits.List(File(exists=True), mandatory=True, desc="from PrepareRun")
    order = traits.Union(None, traits.Int, desc="number of components; else MELODIC's estimate")
    seed = traits.Int(0, usedefault=True)


class Melodic(Step):
    """FSL's MELODIC. Success is judged by its files, since it exits with 0 on failure."""

    label = "finding components with MELODIC"
    input_spec = _MelodicInputSpec
    output_spec = DecompositionOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, run = self.inputs, read_prepared(self.inputs.prepared_files)
        shutil.rmtree(folder / melodic.ICA, ignore_errors=True)
        mixing, done = melodic.run_melodic(run, folder, inputs.seed, inputs.order or None)
        method = {
            "method": "melodic",
            "version": melodic.melodic_version(),
            "seeds": [inputs.seed],
            "commands": [done.command_line],
            "order": mixing.shape[1],
            "requested_order": inputs.order or None,
            "restarts": melodic.restarts(folder / melodic.ICA, done),
        }
        return save_decomposition(folder, mixing, method)


class _ImportInputSpec(StepInputSpec):
    prepared_files = traits.List(File(exists=True), mandatory=True, desc="from PrepareRun")
    ica_dir = Directory(exists=True, mandatory=True, desc="with melodic_mix, in any space")


class ImportMelodic(Step):
    """Take the time courses of an existing MELODIC folder, if they are this run's. Needs no FSL."""

    label = "reading the MELODIC folder"
    input_spec = _ImportInputSpec
    output_spec = DecompositionOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        source, run = Path(self.inputs.ica_dir), read_prepared(self.inputs.prepared_files)
        mixing, n_kept = melodic.read_mix(source), len(run.series)
        n_volumes = n_kept + read_json(self.inputs.prepared_files[0])["n_dummy"]
        if len(mixing) not in (n_kept, n_volumes):
            raise InputError(
                f"{source}: its time courses have {len(mixing)} volumes, and the run has "
                f"{n_volumes}, of which {n_kept} are analysed. Give this run's own folder; if "
                "volumes were dropped before MELODIC, say how many with --dummy-scans."
            )
        if not belongs_to(mixing[-n_kept:], run):
            raise InputError(
                f"{source}: its time courses do not explain this run, so it is the decomposition "
                "of another. Give this run's own folder."
            )
        method = {"method": "imported", "folder": melodic.outer_folder(source).name}
        return save_decomposition(folder, mixing[-n_kept:], method | {"order": mixing.shape[1]})


class _FixFeaturesInputSpec(StepInputSpec):
    prepared_files = traits.List(File(exists=True), mandatory=True, desc="from PrepareRun")
    timeseries_file = File(exists=True, mandatory=True, desc="from PrepareRun, with motion")
    mixing_file = File(exists=True, mandatory=True, desc="desc-ica_mixing")
    decomposition_file = File(exists=True, mandatory=True, desc="desc-ica_decomposition")
    t1w_file = File(exists=True, desc="the T1w in the run's space; else the template is used")


class _FixFeaturesOutputSpec(TraitedSpec):
    fix_dir = Directory(exists=True, desc="the folder that FIX expects, with its features")


class FixFeatures(Step):
    """Build FIX's folder for any decomposition, and run `fix -f`.

    Training and classifying both come through here, so FIX sees one kind of map in both.
    """

    label = "extracting FIX's features"
    input_spec = _FixFeaturesInputSpec
    output_spec = _FixFeaturesOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, run = self.inputs, read_prepared(self.inputs.prepared_files)
        if (motion := files.read_motion(inputs.timeseries_file)) is None:
            raise InputError("FIX needs the run's motion. Give a confounds table with it.")
        fix.write_run_folder(target := folder / "run.ica", run, motion, self._brain())
        n_own = n_own_components(files.read_decomposition(inputs.decomposition_file))
        mixing = files.read_mixing(inputs.mixing_file)[:, :n_own]
        components = melodic.on_melodics_scale(run, mixing)
        melodic.write_folder(target / melodic.ICA, components, unmask(run.mean, run.mask))
        fix.extract_features(target)
        return {"fix_dir": target}

    def _brain(self) -> Volume:
        if not self.inputs.t1w_file:
            return Volume(1000 * template_on(template_grid(), "t1"), template_grid())
        t1w = read_volume(self.inputs.t1w_file)
        return Volume(t1w.data * template_mask(t1w.grid), t1w.grid)


def _own_copy(fix_dir: str, target: Path) -> Path:
    """FIX writes into its folder, which belongs to an earlier node that may be reused."""
    return shutil.copytree(fix_dir, target)


class _FixInputSpec(StepInputSpec):
    fix_dir = Directory(exists=True, mandatory=True, desc="from FixFeatures")
    decomposition_file = File(exists=True, mandatory=True, desc="desc-ica_decomposition")
    model = traits.Str(mandatory=True, desc="a model's absolute path, or a name that pyfix knows")
    threshold = traits.Range(0, 100, 20, usedefault=True, desc="higher rejects more")


class _FixOutputSpec(TraitedSpec):
    noise = traits.List(traits.Int, desc="the artefacts, numbered from 1")
    noise_source = traits.Str(desc="the model and threshold")
    decomposition_file = File(exists=True, desc="the given record, with FIX's version and commands")
    cleaned_file = File(exists=True, desc="FIX's cleaned run, unless it found no noise")
    sidecar_file = File(exists=True, desc="its BIDS sidecar")


class Fix(Step):
    """Classify the components with FIX, and let it clean the run."""

    label = "classifying and cleaning with FIX"
    input_spec = _FixInputSpec
    output_spec = _FixOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, record = self.inputs, read_json(self.inputs.decomposition_file)
        target = _own_copy(inputs.fix_dir, folder / "run.ica")
        labels, classified = fix.classify(target, inputs.model, inputs.threshold)
        labels.require_count(n_own_components(record))
        calls = [classified, fix.clean(target, labels)] if labels.noise else [classified]
        used = {"model": Path(inputs.model).name, "threshold": inputs.threshold}
        record["fix"] = used | {
            "version": fix.Installation.find().name,
            "commands": [f"fix -f {target.name}", *(done.command_line for done in calls)],
        }
        write_json(folder / "decomposition.json", record)
        start_s = round(Timeline.of(record, 1).times_s[0], 6)
        sidecar = {"RepetitionTime": record["tr_s"], "StartTime": start_s, "SkullStripped": True}
        write_json(folder / "cleaned.json", sidecar)
        cleaned = {"cleaned_file": target / fix.CLEANED, "sidecar_file": folder / "cleaned.json"}
        return {
            "noise": list(labels.noise),
            "noise_source": "FIX (model {model}, threshold {threshold})".format(**used),
            "decomposition_file": folder / "decomposition.json",
        } | (cleaned if labels.noise else {})


class _TrainFixInputSpec(StepInputSpec):
    fix_dirs = traits.List(Directory(exists=True), mandatory=True, desc="from FixFeatures")
    classes = traits.List(traits.List(traits.Str), mandatory=True, desc="of each run's components")
    leave_one_out = traits.Bool(False, usedefault=True)


class _TrainFixOutputSpec(TraitedSpec):
    model_file = File(exists=True)
    log_file = File(exists=True, desc="the command and what it printed")


class TrainFix(Step):
    """Train a FIX model on runs whose components a reader has classed."""

    label = "training FIX"
    input_spec = _TrainFixInputSpec
    output_spec = _TrainFixOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        installed = fix.Installation.find()
        targets: list[Path] = []
        for source, classes in zip(inputs.fix_dirs, inputs.classes, strict=True):
            target = _own_copy(source, folder / f"run{len(targets) + 1}.ica")
            write_labels(target / fix.HAND_LABELS, melodic.ICA, classes)
            targets.append(target)
        model, done = fix.train(targets, installed.model_extension, inputs.leave_one_out)
        reports = [path.read_text() for path in sorted(folder.glob("model*LOO*")) if path.is_file()]
        log = [installed.name, done.command_line, done.output, *reports]
        (folder / "training.txt").write_text("\n".join(log), "utf-8")
        return {"model_file": model, "log_file": folder / "training.txt"}
