"""Interfaces over a people × voxels matrix: covariates, selection and prediction."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.covariates.regression import with_intercept
from neurofoci.cohort.covariates.residual_file import residualise_file
from neurofoci.cohort.matrix import Matrix
from neurofoci.cohort.memory import threads_within
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.progress import track
from neurofoci.records import to_json
from neurofoci.regions import stages
from neurofoci.regions.design import Design
from neurofoci.regions.prediction.model_file import save_model
from neurofoci.tables import read_json, write_json
from nipype_interfaces.base import OneFileOutputSpec, Step, StepInputSpec
from nipype_interfaces.regions_cohort import load_cohort


class DesignInputSpec(StepInputSpec):
    in_file = File(exists=True, mandatory=True, desc=".npy matrix, people × voxels")
    design_file = File(
        exists=True,
        mandatory=True,
        desc="TSV, a row per person: label (1 for patients, else 0; or a number), optionally unit "
        "and family (each kept within one fold), and any numeric covariates",
    )


class _ResidualiseOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc=".npy matrix of residuals, in Fortran order")
    coefficients_file = File(exists=True, desc=".npy, voxels × (intercept and covariates)")


class Residualise(Step):
    """Regresses an intercept and the covariates out of every voxel. It never reads the labels.

    The later steps remove the covariates themselves, within each training fold, so they take
    the original matrix as well as these residuals.
    """

    label = "removing covariates"
    input_spec = DesignInputSpec
    output_spec = _ResidualiseOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        files = {"out_file": folder / "residuals.npy", "coefficients_file": folder / "fit.npy"}
        covariates = Design.load(self.inputs.design_file).covariates
        fit = residualise_file(
            self.inputs.in_file, files["out_file"], covariates, self.inputs.num_threads
        )
        np.save(files["coefficients_file"], fit)
        return files


class AnalysisInputSpec(DesignInputSpec):
    model_file = File(
        exists=True, desc="from BuildMatrix: where the voxels are, and their smoothing"
    )
    mask_file = File(exists=True, desc="or else where the voxels are, smoothed by 4 mm")
    coefficients_file = File(exists=True, desc="from Residualise, if in_file holds its residuals")
    procedure = traits.Enum("ensemble", "paper", usedefault=True, desc="see docs/regions.md")
    seed = traits.Int(0, usedefault=True)
    mem_mb = traits.Int(0, usedefault=True, nohash=True, desc="memory to stay within; 0 for any")


class AnalysisStep(Step):
    """A step on a matrix and its design."""

    def _load(self) -> stages.Analysis:
        inputs = self.inputs
        matrix, design = Matrix.open(inputs.in_file, inputs.mem_mb), Design.load(inputs.design_file)
        if len(design.labels) != matrix.n_people:
            raise InputError(
                f"{inputs.design_file}: it has {len(design.labels)} rows, but the matrix has "
                f"{matrix.n_people}. Give a row for each."
            )
        if inputs.coefficients_file:
            removed = with_intercept(design.covariates) @ np.load(inputs.coefficients_file).T
            matrix = Matrix(
                np.add(np.load(inputs.in_file, mmap_mode="r"), removed, dtype=np.float32)
            )
        n_jobs = threads_within(inputs.mem_mb, matrix.n_people, matrix.n_voxels, inputs.num_threads)
        how = inputs.procedure, inputs.seed, n_jobs
        if inputs.model_file:
            cohort, self._provenance = load_cohort(inputs.model_file)
            if isinstance(named := cohort.sample.outcome, type(design.outcome)):
                design = replace(design, outcome=replace(named, values=design.labels))
            spaces = [part.space for part in cohort.parts]
            return stages.Analysis(matrix, design, spaces, *how, cohort)
        if inputs.mask_file:
            mask = read_volume(inputs.mask_file)
            return stages.Analysis(matrix, design, [VoxelSpace(mask.data > 0, mask.grid)], *how)
        return stages.Analysis(matrix, design, (), *how)


def _write_maps(folder: Path, maps: dict[str, Array], grid: Grid) -> dict[str, Any]:
    for name, values in maps.items():
        write_volume(folder / f"{name}.nii.gz", values, grid)
    return {f"{name}_file": folder / f"{name}.nii.gz" for name in maps}


class _StabilitySelectionInputSpec(AnalysisInputSpec):
    alpha = traits.Float(0.05, usedefault=True, desc="chance of any finding where nothing differs")


class _StabilitySelectionOutputSpec(TraitedSpec):
    stable_file = File(exists=True, desc="the stable mask")
    core_file = File(exists=True, desc="its voxels that differ on their own")
    selection_file = File(exists=True, desc="selection probabilities around what was found")
    importance_file = File(exists=True, desc="from 0 to 1, to rank every voxel")
    evidence_file = File(exists=True, desc="the signed statistic of each voxel's best search")
    logp_file = File(exists=True, desc="−log10 of its corrected p-value")
    scale_mm_file = File(exists=True, desc="its smoothing")
    effect_file = File(exists=True, desc="correlation with the outcome, covariates removed")
    t_file = File(exists=True, desc="the t value of that correlation")
    kinds_file = File(desc="of several kinds of map: .npz with these maps of each, as kind/map")
    summary_file = File(exists=True, desc="JSON: λ, π and the mask's size")


class StabilitySelection(AnalysisStep):
    """Selection probabilities, and the stable mask at a family-wise error rate."""

    label = "selecting stable voxels"
    input_spec = _StabilitySelectionInputSpec
    output_spec = _StabilitySelectionOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        if not (analysis := self._load()).spaces:
            raise InputError("StabilitySelection needs a mask_file or a model_file.")
        by_kind, summary = stages.select_stable(analysis, self.inputs.alpha)
        write_json(folder / "summary.json", to_json(summary))
        files = _write_maps(folder, stages.merged_maps(list(by_kind.values())), analysis.grid)
        if len(by_kind) > 1:
            files["kinds_file"] = folder / "kinds.npz"
            named = {f"{kind}/{n}": v for kind, maps in by_kind.items() for n, v in maps.items()}
            np.savez(files["kinds_file"], allow_pickle=False, **named)
        return files | {"summary_file": folder / "summary.json"}


class CrossValidate(AnalysisStep):
    """Held-out scores of the predictor, of each of its sets of voxels, and of the covariates."""

    label = "cross-validating"
    input_spec = AnalysisInputSpec
    output_spec = OneFileOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        write_json(folder / "held_out.json", to_json(stages.validate(self._load())))
        return {"out_file": folder / "held_out.json"}


class _PermuteLabelsInputSpec(AnalysisInputSpec):
    numbers = traits.List(traits.Int, mandatory=True, desc="which permutations; each has its seed")


class _PermuteLabelsOutputSpec(TraitedSpec):
    scores = traits.Dict(desc="balanced accuracy, or r, by permutation number as text")


class PermuteLabels(AnalysisStep):
    """Repeats the whole cross-validation under some permutations of the outcome."""

    label = "permutation test"
    input_spec = _PermuteLabelsInputSpec
    output_spec = _PermuteLabelsOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        scores = stages.permute(self._load(), track(self.inputs.numbers, self.label))
        return {"scores": dict(zip(map(str, self.inputs.numbers), scores, strict=True))}


class _FitClassifierInputSpec(AnalysisInputSpec):
    model_file = File(exists=True, mandatory=True, desc="from BuildMatrix")
    held_out_file = File(exists=True, desc="from CrossValidate, for the model's probabilities")


class _FitClassifierOutputSpec(TraitedSpec):
    model_file = File(exists=True, desc="the model, for neurofoci-tools predict")
    selected_file = File(exists=True, desc="the voxels that it uses")
    weights_file = File(exists=True, desc="their weights")
    summary_file = File(exists=True, desc="JSON: its grid points, and people in two dimensions")


class FitClassifier(AnalysisStep):
    """Trains the classifier on everyone."""

    label = "training the classifier"
    input_spec = _FitClassifierInputSpec
    output_spec = _FitClassifierOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        analysis, held_out = self._load(), self.inputs.held_out_file
        scores = np.array(read_json(held_out)["scores"]) if held_out else None
        model, maps, summary = stages.fit_model(analysis, self._provenance, scores)
        files = {"model_file": folder / "model.npz", "summary_file": folder / "summary.json"}
        save_model(model, files["model_file"])
        write_json(files["summary_file"], to_json(summary))
        return files | _write_maps(folder, maps, analysis.grid)
