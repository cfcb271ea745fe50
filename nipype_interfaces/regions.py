"""Interfaces over a people × voxels matrix: covariates, selection and classification."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, unmask
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.progress import track
from neurofoci.regions import stages
from neurofoci.regions.covariates import residualise_file
from neurofoci.regions.design import Design
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.model import RegionsModel
from neurofoci.regions.validation import (
    permutation_scores,
)
from neurofoci.tables import write_json
from nipype_interfaces.base import OneFileOutputSpec, Step, StepInputSpec


class _DesignInputSpec(StepInputSpec):
    in_file = File(exists=True, mandatory=True, desc=".npy matrix, people × voxels")
    design_file = File(
        exists=True,
        mandatory=True,
        desc="TSV, a row per person: label (1 for patients, else 0), optionally unit (kept "
        "within one fold), and any numeric covariates",
    )


class _ResidualiseOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc=".npy matrix of residuals, in Fortran order")
    coefficients_file = File(exists=True, desc=".npy, voxels × (intercept and covariates)")


class Residualise(Step):
    """Regresses an intercept and the covariates out of every voxel. It never reads the labels.

    Later steps fit the covariates again within each training fold, which gives the residuals
    of fitting the original matrix on that fold alone.
    """

    label = "removing covariates"
    input_spec = _DesignInputSpec
    output_spec = _ResidualiseOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        files = {"out_file": folder / "residuals.npy", "coefficients_file": folder / "fit.npy"}
        covariates = Design.load(self.inputs.design_file).covariates
        fit = residualise_file(
            self.inputs.in_file, files["out_file"], covariates, self.inputs.num_threads
        )
        np.save(files["coefficients_file"], fit)
        return files


class _AnalysisInputSpec(_DesignInputSpec):
    procedure = traits.Enum("ensemble", "paper", usedefault=True, desc="see docs/regions.md")
    seed = traits.Int(0, usedefault=True)
    mem_mb = traits.Int(0, usedefault=True, nohash=True, desc="memory to stay within; 0 for any")


class _MapsInputSpec(_AnalysisInputSpec):
    mask_file = File(exists=True, mandatory=True, desc="where the matrix's voxels are")


class _Analysis(Step):
    """A step on the output of Residualise."""

    def _load(self) -> tuple[Matrix, Design]:
        matrix = Matrix.open(self.inputs.in_file, self.inputs.mem_mb)
        design = Design.load(self.inputs.design_file)
        if len(design.labels) != matrix.n_people:
            raise InputError(
                f"{self.inputs.design_file}: it has {len(design.labels)} rows, but the matrix has "
                f"{matrix.n_people}. Give a row for each."
            )
        return matrix, design

    @property
    def _how(self) -> tuple[Any, int, int]:
        return self.inputs.procedure, self.inputs.seed, self.inputs.num_threads

    def _write_maps(self, folder: Path, **maps: Array) -> dict[str, Any]:
        mask = read_volume(self.inputs.mask_file)
        for name, values in maps.items():
            write_volume(folder / f"{name}.nii.gz", unmask(values, mask.data > 0), mask.grid)
        return {f"{name}_file": folder / f"{name}.nii.gz" for name in maps}


class _StabilitySelectionInputSpec(_MapsInputSpec):
    alpha = traits.Float(0.05, usedefault=True, desc="chance of any false voxel in the mask")


class _StabilitySelectionOutputSpec(TraitedSpec):
    stable_file = File(exists=True, desc="the stable mask")
    selection_file = File(exists=True, desc="selection probabilities at the mask's λ")
    importance_file = File(exists=True, desc="selection probabilities averaged over λ")
    effect_file = File(exists=True, desc="correlation with the group, covariates removed")
    summary_file = File(exists=True, desc="JSON: λ, π and the mask's size")


class StabilitySelection(_Analysis):
    """Selection probabilities, and the stable mask at a family-wise error rate."""

    label = "selecting stable voxels"
    input_spec = _StabilitySelectionInputSpec
    output_spec = _StabilitySelectionOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        matrix, design = self._load()
        maps, summary = stages.select_stable(matrix, design, self.inputs.alpha, *self._how)
        write_json(folder / "summary.json", summary)
        return {"summary_file": folder / "summary.json"} | self._write_maps(folder, **maps)


class CrossValidate(_Analysis):
    """Held-out scores of the classifier, of each of its grid points, and of the covariates."""

    label = "cross-validating"
    input_spec = _AnalysisInputSpec
    output_spec = OneFileOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        matrix, design = self._load()
        write_json(folder / "held_out.json", stages.validate(matrix, design, *self._how))
        return {"out_file": folder / "held_out.json"}


class _PermuteLabelsInputSpec(_AnalysisInputSpec):
    numbers = traits.List(traits.Int, mandatory=True, desc="which permutations; each has its seed")


class _PermuteLabelsOutputSpec(TraitedSpec):
    scores = traits.Dict(desc="balanced accuracy by permutation number, as text")


class PermuteLabels(_Analysis):
    """Repeats the whole cross-validation under some permutations of the labels."""

    label = "permutation test"
    input_spec = _PermuteLabelsInputSpec
    output_spec = _PermuteLabelsOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        (matrix, design), numbers = self._load(), self.inputs.numbers
        scores = permutation_scores(matrix, design, track(numbers, self.label), *self._how)
        return {"scores": dict(zip(map(str, numbers), scores, strict=True))}


class _FitClassifierInputSpec(_MapsInputSpec):
    coefficients_file = File(exists=True, mandatory=True, desc="from Residualise")
    model_file = File(exists=True, mandatory=True, desc="from BuildMatrix")


class _FitClassifierOutputSpec(TraitedSpec):
    model_file = File(exists=True, desc="the model, for neurofoci-tools predict")
    selected_file = File(exists=True, desc="the voxels that it uses")
    weights_file = File(exists=True, desc="their weights")
    summary_file = File(exists=True, desc="JSON: its grid points, and people in two dimensions")


class FitClassifier(_Analysis):
    """Trains the classifier on everyone."""

    label = "training the classifier"
    input_spec = _FitClassifierInputSpec
    output_spec = _FitClassifierOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        blank = RegionsModel.load(self.inputs.model_file)
        removed = np.load(self.inputs.coefficients_file)
        matrix, design = self._load()
        model, maps, summary = stages.fit_model(blank, removed, matrix, design, *self._how)
        files = {"model_file": folder / "model.npz", "summary_file": folder / "summary.json"}
        model.save(files["model_file"])
        write_json(files["summary_file"], summary)
        return files | self._write_maps(folder, **maps)
