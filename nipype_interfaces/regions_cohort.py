"""Interfaces from a cohort's template-space images to its matrix."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.nifti import write_volume
from neurofoci.kinds import kind_named
from neurofoci.regions.building import (
    BuiltMatrix,
    MatrixOptions,
    Sample,
    build_matrix,
    join_matrices,
)
from neurofoci.regions.images import Image
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.model_file import load_model, save_model
from neurofoci.regions.outcome import Numeric, Outcome, TwoGroups
from neurofoci.regions.packing import ON_DISK_MB, SUFFIX, PackedImage, pack_images
from neurofoci.regions.scales import as_volume
from neurofoci.regions.scaling import SCALINGS, choose_scaling
from neurofoci.tables import read_json, read_own_table, write_json, write_table
from nipype_interfaces.base import Step, StepInputSpec


class _ReadImagesInputSpec(StepInputSpec):
    in_files = traits.List(File(exists=True), mandatory=True, desc="template-space images")
    mask_files = traits.List(traits.Str, desc="each image's brain mask, or an empty string")
    frame_weights = traits.List(traits.List(traits.Float), desc="for each image; empty if 3D")


class _ReadImagesOutputSpec(TraitedSpec):
    out_files = traits.List(File(exists=True), desc="the images, unpacked for BuildMatrix")


class ReadImages(Step):
    """Decompresses each image once, for several contrasts."""

    label = "reading images"
    input_spec = _ReadImagesInputSpec
    output_spec = _ReadImagesOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        return {"out_files": [str(one.values) for one in _read(self.inputs, folder, ON_DISK_MB)]}


def _read(inputs: Any, folder: Path, mem_mb: int) -> list[PackedImage]:
    paths = inputs.in_files
    if paths[0].endswith(SUFFIX):
        return list(map(PackedImage.open, paths))
    masks = inputs.mask_files or [None] * len(paths)
    weights = inputs.frame_weights or [()] * len(paths)
    readers = [partial(Image.read, *own) for own in zip(paths, masks, weights, strict=True)]
    return pack_images(readers, folder, mem_mb, inputs.num_threads)


class _SampleInputSpec(StepInputSpec):
    people = traits.List(
        traits.Dict,
        mandatory=True,
        desc="participant_id; group, or value for a numeric outcome; "
        "image, a position in in_files; "
        "covariates, a dict of numbers and levels; and optionally cv_group. For a change, also "
        "later_image and optionally years",
    )
    patients = traits.Str(desc="the group that positive scores stand for")
    reference = traits.Str(desc="the other group")
    outcome = traits.Str(desc="the name of a numeric outcome, in place of the two groups")
    preprocessing = traits.Dict(usedefault=True, desc="recorded in the model")


class _BuildMatrixInputSpec(_SampleInputSpec, _ReadImagesInputSpec):
    mem_mb = traits.Int(0, usedefault=True, nohash=True, desc="memory to stay within; 0 for any")
    modality = traits.Str("GM", usedefault=True, desc="the kind of map")
    space = traits.Str("", usedefault=True, desc="recorded in the model")
    tracer = traits.Str("", usedefault=True, desc="decides the scaling of PET")
    units = traits.Str("", usedefault=True, desc="SUVR images are not scaled again")
    scaling = traits.Enum(*SCALINGS, usedefault=True)
    fwhm_mm = traits.Union(None, traits.Float, desc="the one smoothing; by default several")
    mask_file = File(exists=True, desc="analyse only these voxels")
    reference_region = traits.Union(
        traits.Str, File, desc="a mask, or a region's name, to scale by"
    )


class _MatrixOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc=".npy matrix: people × voxels of the mask")
    design_file = File(exists=True, desc="TSV with a row for each row of the matrix")
    mask_file = File(exists=True)
    mean_file = File(exists=True, desc="mean of the prepared images")
    people_file = File(exists=True, desc="TSV of everyone's covariates and image quality")
    summary_file = File(exists=True, desc="JSON: who and which voxels were left out")
    model_file = File(exists=True, desc="a model without weights, which knows the voxels")


class _MatrixStep(Step):
    output_spec = _MatrixOutputSpec

    def _sample(self) -> Sample:
        inputs, people = self.inputs, pd.DataFrame(list(self.inputs.people))
        outcome: Outcome
        if inputs.outcome:
            outcome = Numeric(people["value"].to_numpy(float), inputs.outcome)
        else:
            outcome = TwoGroups(
                (people["group"] == inputs.patients).to_numpy(), inputs.patients, inputs.reference
            )
        covariates = pd.DataFrame(list(people["covariates"]), people.index)
        kept = people.filter(["participant_id", "cv_group", "years", "source"])
        return Sample(kept, covariates, outcome, dict(inputs.preprocessing))

    def _save(self, folder: Path, built: BuiltMatrix) -> dict[str, Any]:
        files, spaces = {name: folder / file for name, file in _FILES.items()}, built.model.spaces
        built.design.save(files["design_file"])
        save_model(built.model, files["model_file"])
        write_volume(
            files["mask_file"], as_volume(np.ones(len(built.mean), bool), spaces), spaces[0].grid
        )
        write_volume(
            files["mean_file"],
            as_volume(built.mean[: spaces[0].n_voxels], spaces[:1]),
            spaces[0].grid,
        )
        write_table(files["people_file"], built.people)
        write_json(files["summary_file"], built.summary)
        return files


class BuildMatrix(_MatrixStep):
    """Quality control, the analysis mask, smoothing and scaling.

    `in_files` are template-space images, or the output of `ReadImages`.
    """

    label = "checking and smoothing images"
    input_spec = _BuildMatrixInputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, kind = self.inputs, kind_named(self.inputs.modality)
        scaling = choose_scaling(
            kind, inputs.scaling, inputs.reference_region or None, inputs.tracer, inputs.units
        )
        fwhm_mm = inputs.fwhm_mm if isinstance(inputs.fwhm_mm, float) else None
        options = MatrixOptions(
            kind, scaling, fwhm_mm, inputs.mask_file or None, inputs.space, inputs.tracer
        )
        with TemporaryDirectory(dir=folder) as scratch:
            # Within a mask, the matrix may be far smaller than the images.
            packed = _read(inputs, Path(scratch), ON_DISK_MB if inputs.mask_file else inputs.mem_mb)
            images = [
                [packed[person[key]] for key in ("image", "later_image") if key in person]
                for person in inputs.people
            ]
            path = folder / _FILES["out_file"]
            built = build_matrix(path, self._sample(), images, options, inputs.num_threads)
        return self._save(folder, built)


class _JoinMatricesInputSpec(_SampleInputSpec):
    in_files = traits.List(File(exists=True), mandatory=True, desc="each out_file of BuildMatrix")
    model_files = traits.List(File(exists=True), mandatory=True, desc="each model_file")
    people_files = traits.List(File(exists=True), mandatory=True, desc="each people_file")
    summary_files = traits.List(File(exists=True), mandatory=True, desc="each summary_file")


class JoinMatrices(_MatrixStep):
    """One matrix of several kinds of map, for the people who have them all."""

    label = "joining the modalities"
    input_spec = _JoinMatricesInputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        built = join_matrices(
            folder / _FILES["out_file"],
            self._sample(),
            [Matrix.open(path, mem_mb=1) for path in self.inputs.in_files],
            list(map(load_model, self.inputs.model_files)),
            list(map(read_own_table, self.inputs.people_files)),
            list(map(read_json, self.inputs.summary_files)),
        )
        return self._save(folder, built)


_FILES = {
    "out_file": "matrix.npy",
    "design_file": "design.tsv",
    "mask_file": "mask.nii.gz",
    "mean_file": "mean.nii.gz",
    "people_file": "people.tsv",
    "summary_file": "summary.json",
    "model_file": "blank.npz",
}
