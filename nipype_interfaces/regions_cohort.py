"""Interfaces from a cohort's template-space images to its matrix."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.grid import unmask
from neurofoci.imaging.nifti import write_volume
from neurofoci.kinds import kind_named
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions.images import Image
from neurofoci.regions.outcome import TwoGroups
from neurofoci.regions.preparation import FWHM_MM
from neurofoci.regions.stages import MatrixOptions, build_matrix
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
    modality = traits.Str("GM", usedefault=True, desc="the kind of map")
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
        inputs, files = self.inputs, {name: folder / file for name, file in _FILES.items()}
        people = pd.DataFrame(list(inputs.people))
        paths = [inputs.in_files[position] for position in people.pop("image")]
        covariates = pd.DataFrame(list(people.pop("covariates")), people.index)
        labels = (people["group"] == inputs.patients).to_numpy()
        options = MatrixOptions(
            kind_named(inputs.modality),
            inputs.fwhm_mm,
            inputs.mask_file or None,
            inputs.reference_region or None,
            inputs.space,
            inputs.tracer,
        )
        built = build_matrix(
            files["out_file"],
            [partial(Image.load, path) for path in paths],
            [Image.load_grid(path) for path in paths],
            people,
            covariates,
            TwoGroups(labels, inputs.patients, inputs.reference),
            options,
            inputs.num_threads,
        )
        mask, grid = built.model.preparation.mask, built.model.preparation.grid
        built.design.save(files["design_file"])
        built.model.save(files["model_file"])
        write_volume(files["mask_file"], mask, grid)
        write_volume(files["mean_file"], unmask(built.mean, mask), grid)
        write_table(files["people_file"], built.people)
        write_json(files["summary_file"], built.summary)
        return files


_FILES = {
    "out_file": "matrix.npy",
    "design_file": "design.tsv",
    "mask_file": "mask.nii.gz",
    "mean_file": "mean.nii.gz",
    "people_file": "people.tsv",
    "summary_file": "summary.json",
    "model_file": "blank.npz",
}
