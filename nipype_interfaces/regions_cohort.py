"""Interfaces from a cohort's template-space images to its matrix."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.cohort.cells import as_volume
from neurofoci.cohort.images.packing import pack_images
from neurofoci.cohort.matrix import Matrix, order_for_passes
from neurofoci.cohort.provenance import Provenance
from neurofoci.cohort.records import Cohort, join_cohorts
from neurofoci.imaging.nifti import write_volume
from neurofoci.records import from_json, to_json
from neurofoci.regions.design import design_of
from neurofoci.regions.stages import furthest_from_zero
from neurofoci.regions.summaries import CohortSummary
from neurofoci.tables import write_json, write_table
from nipype_interfaces.base import Step
from nipype_interfaces.cohort import (
    CohortInputSpec,
    ImagesInputSpec,
    SampleInputSpec,
    built_cohort,
    image_sources,
    sample_of,
)

_FILES = {
    "out_file": "matrix.npy",
    "design_file": "design.tsv",
    "mask_file": "mask.nii.gz",
    "mean_file": "mean.nii.gz",
    "people_file": "people.tsv",
    "summary_file": "summary.json",
    "model_file": "cohort.pickle",
}


class _ReadImagesOutputSpec(TraitedSpec):
    out_files = traits.List(File(exists=True), desc="the images, unpacked for BuildMatrix")


class ReadImages(Step):
    """Decompresses each image once, for several contrasts."""

    label = "reading images"
    input_spec = ImagesInputSpec
    output_spec = _ReadImagesOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        packed = pack_images(image_sources(self.inputs), folder, self.inputs.num_threads)
        return {"out_files": [str(image.path) for image in packed]}


class _MatrixOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc=".npy matrix: people × voxels of the mask")
    design_file = File(exists=True, desc="TSV with a row for each row of the matrix")
    mask_file = File(exists=True, desc="the voxels that are analysed")
    mean_file = File(exists=True, desc="mean of the prepared images")
    people_file = File(exists=True, desc="TSV of everyone's covariates and image quality")
    summary_file = File(exists=True, desc="JSON: who and which voxels were left out")
    model_file = File(exists=True, desc="for the later steps only: the voxels and their scaling")


def load_cohort(model_file: str) -> tuple[Cohort, Provenance]:
    """Like Nipype's own results, it is a pickle that lives only as long as the work folder."""
    return pickle.loads(Path(model_file).read_bytes())


def _save(folder: Path, cohort: Cohort, inputs: Any) -> dict[str, Any]:
    files = {name: folder / file for name, file in _FILES.items()}
    design_of(cohort.sample).save(files["design_file"])
    provenance = from_json(Provenance, dict(inputs.preprocessing), "preprocessing")
    files["model_file"].write_bytes(pickle.dumps((cohort, provenance)))
    first = cohort.parts[0]
    grid = first.space.grid
    masks = [
        as_volume(np.ones(part.space.n_voxels, bool), part.space, grid) for part in cohort.parts
    ]
    write_volume(files["mask_file"], furthest_from_zero(masks), grid)
    write_volume(files["mean_file"], as_volume(first.mean, first.space, grid), grid)
    write_table(files["people_file"], cohort.people_table())
    write_json(files["summary_file"], to_json(CohortSummary.of(cohort)))
    return files


class BuildMatrix(Step):
    """Quality control, the analysis mask, smoothing and scaling.

    `in_files` are template-space images, or the output of `ReadImages`.
    """

    label = "checking and smoothing images"
    input_spec = CohortInputSpec
    output_spec = _MatrixOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        cohort = built_cohort(self.inputs, path := folder / _FILES["out_file"])
        order_for_passes(path, self.inputs.mem_mb)
        return _save(folder, cohort, self.inputs)


class _JoinMatricesInputSpec(SampleInputSpec):
    in_files = traits.List(File(exists=True), mandatory=True, desc="each out_file of BuildMatrix")
    model_files = traits.List(File(exists=True), mandatory=True, desc="each model_file")


class JoinMatrices(Step):
    """One matrix of several kinds of map, for the people who have them all."""

    label = "joining the modalities"
    input_spec = _JoinMatricesInputSpec
    output_spec = _MatrixOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        matrices = [Matrix.open(path, mem_mb=1) for path in self.inputs.in_files]
        cohorts = [load_cohort(path)[0] for path in self.inputs.model_files]
        cohort = join_cohorts(
            folder / _FILES["out_file"], sample_of(self.inputs), matrices, cohorts
        )
        return _save(folder, cohort, self.inputs)
