"""The steps that keep a person's anatomy and lesion where their page can read them."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.masks import read_mask
from neurofoci.imaging.nifti import read_header, write_volume
from neurofoci.imaging.own_space import OwnSpace, field_grid
from neurofoci.tables import write_json
from nipype_interfaces.base import Step, StepInputSpec


class _KeepAnatomyInputSpec(StepInputSpec):
    t1w_file = File(exists=True, mandatory=True)
    to_t1w_file = File(exists=True, mandatory=True, desc="ITK transform onto that T1w")
    with_warped = traits.Bool(False, usedefault=True)


class _KeepAnatomyOutputSpec(TraitedSpec):
    underlay_file = File(exists=True, desc="a small copy of the T1w")
    field_file = File(exists=True, desc="an OwnSpace")
    warped_file = File(exists=True, desc="the brain on the template")


class KeepAnatomy(Step):
    """All that is needed to draw a template-space map on the person's T1w."""

    label = "keeping the T1w to draw on"
    input_spec = _KeepAnatomyInputSpec
    output_spec = _KeepAnatomyOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        # Only now, since they load ITK.
        from neurofoci.preprocess.anat.native_space import underlay
        from neurofoci.preprocess.raw_images import read_head

        outputs = {name: folder / f"{name}.nii.gz" for name in ("underlay_file", "field_file")}
        small = underlay(read_head(self.inputs.t1w_file))
        write_volume(outputs["underlay_file"], small.data, small.grid)
        space = _own_space(self.inputs.t1w_file, self.inputs.to_t1w_file)
        space.save(outputs["field_file"])
        if self.inputs.with_warped:
            outputs["warped_file"], warped = (
                folder / "warped.nii.gz",
                space.brain_on_template(small),
            )
            write_volume(outputs["warped_file"], warped.data.astype(np.uint8), warped.grid)
        return outputs


class _KeepLesionInputSpec(StepInputSpec):
    in_file = File(exists=True, mandatory=True, desc="a mask on the T1w, or else on the template")
    t1w_file = File(exists=True, requires=["to_t1w_file"])
    to_t1w_file = File(exists=True, desc="ITK transform onto that T1w")
    sidecar = traits.Dict(usedefault=True)


class _KeepLesionOutputSpec(TraitedSpec):
    mask_file = File(exists=True, desc="on the template")
    sidecar_file = File(exists=True, desc="with the VolumeMm3 of the given mask")


class KeepLesion(Step):
    """A lesion mask in the template space."""

    label = "putting the lesion on the template"
    input_spec = _KeepLesionInputSpec
    output_spec = _KeepLesionOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, mask = self.inputs, read_mask(self.inputs.in_file)
        volume_mm3 = round(float(mask.data.sum() * mask.grid.voxel_volume_mm3), 1)
        if inputs.t1w_file:
            mask = _own_space(inputs.t1w_file, inputs.to_t1w_file).mask_on_template(mask)
        write_volume(folder / "mask.nii.gz", mask.data, mask.grid)
        write_json(folder / "mask.json", dict(inputs.sidecar) | {"VolumeMm3": volume_mm3})
        return {"mask_file": folder / "mask.nii.gz", "sidecar_file": folder / "mask.json"}


def _own_space(t1w_file: str, to_t1w_file: str) -> OwnSpace:
    from neurofoci.preprocess.registration import itk

    grid = field_grid(read_header(t1w_file).grid)
    shifts_mm = itk.mapped_points(itk.read_transform(to_t1w_file), grid) - itk.voxel_centres(grid)
    return OwnSpace(np.moveaxis(shifts_mm, -1, 0), grid)
