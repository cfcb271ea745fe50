"""Interfaces from a cohort's template-space images to its matrix."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.errors import InputError
from neurofoci.imaging.grid import unmask
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import write_volume
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions.cohort import Cohort, assemble_cohort
from neurofoci.regions.covariates import Encoding, check_covariates
from neurofoci.regions.design import Design
from neurofoci.regions.images import Image, check_resampling, common_grid
from neurofoci.regions.model import Model, Training
from neurofoci.regions.preparation import FWHM_MM
from neurofoci.regions.validation import check_group_sizes
from neurofoci.tables import write_json, write_table
from nipype_interfaces.base import Step, StepInputSpec


class _ReadImagesInputSpec(StepInputSpec):
    in_files = traits.List(File(exists=True), mandatory=True, desc="template-space images")
    mask_files = traits.List(traits.Str, desc="each image's brain mask, or an empty string")
    frame_weights = traits.List(traits.List(traits.Float), desc="for each image; empty if 3D")


class _ReadImagesOutputSpec(TraitedSpec):
    out_files = traits.List(File(exists=True), desc="the images, unpacked for BuildMatrix")


class ReadImages(Step):
    """Decompresses each image once, however many contrasts and passes use it."""

    label = "reading images"
    input_spec = _ReadImagesInputSpec
    output_spec = _ReadImagesOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        paths, masks, weights = (
            self.inputs.in_files,
            self.inputs.mask_files,
            self.inputs.frame_weights,
        )

        def unpack(number: int) -> str:
            image = Image.read(
                paths[number], masks[number] if masks else None, weights[number] if weights else ()
            )
            image.save(target := folder / f"{number}.arrays")
            return str(target)

        numbers = track(range(len(paths)), self.label)
        return {"out_files": list(thread_map(unpack, numbers, self.inputs.num_threads))}


class _BuildMatrixInputSpec(StepInputSpec):
    in_files = traits.List(File(exists=True), mandatory=True, desc="from ReadImages")
    people = traits.List(
        traits.Dict,
        mandatory=True,
        desc="participant_id, group, image (a position in in_files), covariates (a dict of "
        "numbers and levels) and, optionally, cv_group",
    )
    patients = traits.Str(mandatory=True, desc="the group that positive scores stand for")
    reference = traits.Str(mandatory=True, desc="the other group")
    modality = traits.Enum("GM", "T1w", "pet", usedefault=True)
    space = traits.Str("", usedefault=True, desc="recorded in the model")
    tracer = traits.Str("", usedefault=True, desc="recorded in the model")
    fwhm_mm = traits.Float(FWHM_MM, usedefault=True)
    mask_file = File(exists=True, desc="analyse only these voxels")
    reference_region = File(exists=True, desc="scale each image by its mean in this mask")


class _BuildMatrixOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc=".npy matrix: people × voxels of the mask")
    design_file = File(exists=True, desc="TSV with a row for each row of the matrix")
    mask_file = File(exists=True)
    mean_file = File(exists=True, desc="mean of the prepared images")
    people_file = File(exists=True, desc="TSV of everyone's covariates and image quality")
    summary_file = File(exists=True, desc="JSON: who and which voxels were left out")
    model_file = File(exists=True, desc="a model without weights, for FitClassifier")


class BuildMatrix(Step):
    """Quality control, the analysis mask, smoothing and scaling, all blind to the groups."""

    label = "checking and smoothing images"
    input_spec = _BuildMatrixInputSpec
    output_spec = _BuildMatrixOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        cohort = self._assemble()
        people = pd.DataFrame(list(self.inputs.people))
        covariates = pd.DataFrame(list(people["covariates"]), people.index)
        kept = people.iloc[cohort.kept]
        rejected = {people["participant_id"][row]: why for row, why in cohort.rejected.items()}
        labels = (kept["group"] == self.inputs.patients).to_numpy()
        sizes = {self.inputs.patients: labels.sum(), self.inputs.reference: (~labels).sum()}
        try:
            check_group_sizes(sizes)
            check_covariates(covariates.iloc[cohort.kept], labels)
        except InputError as error:
            left_out = "".join(f" {who} was left out ({why})." for who, why in rejected.items())
            raise type(error)(f"{error}{left_out}") from error
        encoding = Encoding.of(covariates.iloc[cohort.kept])
        units = kept["cv_group"].to_numpy(str) if "cv_group" in kept else None
        files = {name: folder / file for name, file in _FILES.items()}
        Design.of(labels, encoding.columns(covariates.iloc[cohort.kept]), units).save(
            files["design_file"]
        )
        mask, grid = cohort.preparation.mask, cohort.preparation.grid
        mean = cohort.write(files["out_file"], self.inputs.num_threads)
        write_volume(files["mask_file"], mask, grid)
        write_volume(files["mean_file"], unmask(mean, mask), grid)
        write_table(files["people_file"], _people_table(people, covariates, cohort))
        self._blank_model(cohort, encoding).save(files["model_file"])
        summary = {"participants": list(kept["participant_id"]), "excluded": rejected}
        write_json(files["summary_file"], summary | {"group_sizes": sizes} | _describe(cohort))
        return files

    def _assemble(self) -> Cohort:
        inputs = self.inputs
        paths = [inputs.in_files[person["image"]] for person in inputs.people]
        grids = [Image.load_grid(path) for path in paths]
        labels = np.array([person["group"] == inputs.patients for person in inputs.people])
        check_resampling([person["participant_id"] for person in inputs.people], grids, labels)
        grid = common_grid(grids)
        within, reference = (
            read_mask_on(path, grid) if path else None
            for path in (inputs.mask_file, inputs.reference_region)
        )
        loaders = [partial(Image.load, path) for path in paths]
        return assemble_cohort(
            loaders, grid, inputs.modality, inputs.fwhm_mm, within, reference, inputs.num_threads
        )

    def _blank_model(self, cohort: Cohort, encoding: Encoding) -> Model:
        inputs, survey = self.inputs, cohort.survey
        training = Training(
            inputs.patients,
            inputs.reference,
            inputs.modality,
            inputs.space,
            inputs.tracer,
            dict(encoding.terms),
            survey.min_likeness,
            survey.zero_is_missing,
            float(np.median(survey.levels)),
        )
        return Model(
            training, cohort.preparation, 0 * survey.typical, np.zeros(1 + encoding.n_columns)
        )


_FILES = {
    "out_file": "matrix.npy",
    "design_file": "design.tsv",
    "mask_file": "mask.nii.gz",
    "mean_file": "mean.nii.gz",
    "people_file": "people.tsv",
    "summary_file": "summary.json",
    "model_file": "blank.npz",
}


def _people_table(people: pd.DataFrame, covariates: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    table = people.drop(columns=["covariates", "image"]).assign(
        included=[row not in cohort.rejected for row in people.index],
        registration_quality=cohort.first_look.likeness.round(4),
        coverage=cohort.first_look.coverage.round(4),
    )
    return table.join(covariates.rename(columns={name: f"{name}_covariate" for name in table}))


def _describe(cohort: Cohort) -> dict[str, Any]:
    survey = cohort.survey
    return {
        "mask": {
            "n_voxels": survey.mask.sum(),
            "n_constant": survey.n_constant,
            "n_missing": survey.n_missing,
            "voxel_mm": cohort.preparation.grid.voxel_sizes_mm.round(3),
        },
        "intensity_scaling": cohort.preparation.scaling,
        "min_registration_quality": cohort.first_look.min_likeness,
    }
