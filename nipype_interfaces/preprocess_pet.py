"""A raw PET scan to the template, through the person's T1w where there is one."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, traits

from neurofoci.imaging.nifti import read_header
from neurofoci.imaging.template import template_grid
from neurofoci.preprocess.pet.frame_weights import frame_weights
from neurofoci.preprocess.pet.static_image import read_pet_frames, register_pet
from neurofoci.preprocess.registration.morphology import naming
from neurofoci.tables import write_table
from nipype_interfaces.base import Step
from nipype_interfaces.preprocess_base import (
    NormalisedInputSpec,
    SeriesOutputSpec,
    read_normalised,
    save_coregistration,
    save_images,
)


class _PreprocessPetInputSpec(NormalisedInputSpec):
    metadata = traits.Dict(usedefault=True, desc="the BIDS sidecar")
    in_file = File(exists=True, mandatory=True, desc="static or dynamic PET")
    window_min = traits.Union(
        None, traits.Tuple(traits.Float, traits.Float), usedefault=True, desc="after the injection"
    )
    voxel_mm = traits.Float(2.0, usedefault=True, desc="voxel size on the template")


class PreprocessPet(Step):
    """One static image on the template, from the realigned frames of a window."""

    label = "realigning and registering the PET"
    input_spec = _PreprocessPetInputSpec
    output_spec = SeriesOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        header, grid = read_header(inputs.in_file), template_grid(inputs.voxel_mm)
        chosen = frame_weights(inputs.in_file, inputs.metadata, header.n_volumes, inputs.window_min)
        frames = read_pet_frames(inputs.in_file, chosen)
        person = read_normalised(inputs) if inputs.t1w_file else None
        with naming(inputs.in_file):
            result = register_pet(frames, chosen.weights, header.grid, person, grid)
        table = result.motion.table().assign(frame=chosen.used + 1, weight=chosen.weights)
        write_table(folder / "confounds.tsv", table)
        facts = {"rotation_centre_mm": result.motion.centre_mm}
        return {
            "confounds_file": folder / "confounds.tsv",
            **save_images(folder, grid, out=result.static.data, mask=result.mask),
            **save_coregistration(folder, result.coregistration, inputs.accept, facts),
        }
