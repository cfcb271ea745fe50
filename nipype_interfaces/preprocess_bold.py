"""A raw BOLD run to the template, through the person's T1w where there is one."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits

from neurofoci.imaging.nifti import read_volume, write_frames
from neurofoci.preprocess.bold.raw_run import read_run
from neurofoci.preprocess.bold.registered_run import flattened, realign, register_run
from neurofoci.preprocess.fieldmaps.distortion import Distortion
from neurofoci.preprocess.fieldmaps.field_images import FieldImage, field_map_kind, read_distortion
from neurofoci.preprocess.registration.morphology import naming
from neurofoci.preprocess.registration.realignment import Motion
from neurofoci.tables import read_json, write_json, write_table
from nipype_interfaces.base import Step, StepInputSpec
from nipype_interfaces.preprocess_base import (
    NormalisedInputSpec,
    SeriesOutputSpec,
    read_normalised,
    save_coregistration,
    save_images,
)


class _RunInputSpec(StepInputSpec):
    in_files = InputMultiObject(File(exists=True), mandatory=True, desc="the run, or its echoes")
    echo_times = traits.List(traits.Float, usedefault=True, desc="one for each of several echoes")
    metadata = traits.Dict(usedefault=True, desc="the BIDS sidecar")


class _RealignBoldInputSpec(_RunInputSpec):
    n_dummy = traits.Union(None, traits.Int, usedefault=True, desc="non-steady; None: detect")
    field_map = traits.List(
        traits.Tuple(File(exists=True), traits.Str, traits.Dict),
        usedefault=True,
        desc="each image of a field map, with its BIDS suffix and sidecar",
    )


class _RealignBoldOutputSpec(TraitedSpec):
    mean_file = File(exists=True, desc="the realigned mean without bias, still distorted")
    shift_file = File(exists=True, desc="the distortion in voxels, if there is a field map")
    motion_file = File(exists=True, desc="JSON with a matrix for each volume")


class RealignBold(Step):
    """The head's motion and the distortion of one run. Nothing is resampled yet."""

    label = "realigning the run"
    input_spec = _RealignBoldInputSpec
    output_spec = _RealignBoldOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, path = self.inputs, self.inputs.in_files[0]
        run = read_run(inputs.in_files, inputs.metadata, inputs.echo_times, inputs.n_dummy)
        field_map, distortion = [FieldImage(*image) for image in inputs.field_map], None
        with naming(path):
            motion, mean = realign(run)
            if field_map:
                itself = FieldImage(path, "bold", inputs.metadata)
                distortion = read_distortion(itself, mean, field_map)
            images = {"mean": flattened(mean, distortion).data}
        facts = {
            "n_non_steady": run.n_dummy,
            "field_map": distortion and field_map_kind(field_map),
            "shift_axis": distortion and distortion.axis,
            "rotation_centre_mm": motion.centre_mm,
            "matrices": motion.matrices,
        }
        write_json(folder / "motion.json", facts)
        images |= {"shift": distortion.shift.data} if distortion else {}
        return {"motion_file": folder / "motion.json", **save_images(folder, run.grid, **images)}


class _PreprocessBoldInputSpec(_RunInputSpec, NormalisedInputSpec):
    mean_file = File(exists=True, mandatory=True, desc="from RealignBold")
    shift_file = File(exists=True, desc="from RealignBold")
    motion_file = File(exists=True, mandatory=True, desc="from RealignBold")


class _PreprocessBoldOutputSpec(SeriesOutputSpec):
    reference_file = File(exists=True, desc="the mean volume on the template, with its skull")


class PreprocessBold(Step):
    """Registration of a realigned run, slice timing, and one interpolation onto the template."""

    label = "registering and resampling the run"
    input_spec = _PreprocessBoldInputSpec
    output_spec = _PreprocessBoldOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, known = self.inputs, read_json(self.inputs.motion_file)
        run = read_run(inputs.in_files, inputs.metadata, inputs.echo_times, known["n_non_steady"])
        motion = Motion(
            np.array(known["matrices"]), run.grid, np.array(known["rotation_centre_mm"])
        )
        distortion = None
        if inputs.shift_file:
            distortion = Distortion(read_volume(inputs.shift_file), known["shift_axis"])
        person = read_normalised(inputs) if inputs.t1w_file else None
        with naming(inputs.in_files[0]):
            result = register_run(run, motion, read_volume(inputs.mean_file), distortion, person)
        grid, series = result.reference.grid, folder / "bold.nii.gz"
        frames = result.frames(inputs.num_threads)
        write_frames(series, frames, grid, len(run.frames), run.tr_s, result.peak())
        write_table(folder / "confounds.tsv", result.confounds())
        facts = {key: known[key] for key in ("rotation_centre_mm", "n_non_steady")}
        facts["n_blank"] = len(run.blank)
        return {
            "out_file": series,
            "confounds_file": folder / "confounds.tsv",
            **save_images(folder, grid, mask=result.mask, reference=result.reference.data),
            **save_coregistration(folder, result.coregistration, inputs.accept, facts),
        }
