"""A raw T1w to the template, the maps made from it, and the way back."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.masks import read_mask
from neurofoci.imaging.nifti import read_header, read_volume
from neurofoci.imaging.template import template_grid
from neurofoci.preprocess.anat.grey_matter import modulated_grey
from neurofoci.preprocess.anat.head_size import measure_head
from neurofoci.preprocess.anat.native_space import onto_anatomy, underlay
from neurofoci.preprocess.anat.normalisation import normalise
from neurofoci.preprocess.anat.template_maps import imaged_brain, matched_t1w
from neurofoci.preprocess.anat.template_warp import coarse_warp
from neurofoci.preprocess.raw_images import read_head
from neurofoci.preprocess.registration import itk
from neurofoci.preprocess.registration.morphology import naming
from neurofoci.preprocess.registration.quality_control import (
    COARSE_MINIMUM,
    template_quality,
)
from nipype_interfaces.base import Step, StepInputSpec
from nipype_interfaces.preprocess_base import (
    JudgedInputSpec,
    NormalisedInputSpec,
    TemplateImageOutputSpec,
    read_normalised,
    save_images,
    save_quality,
)


class _NormaliseAnatomyInputSpec(JudgedInputSpec):
    in_file = File(exists=True, mandatory=True, desc="raw T1w")
    lesion_file = File(exists=True, desc="mask of what must not steer the warp")


class _NormaliseAnatomyOutputSpec(TraitedSpec):
    t1w_file = File(exists=True, desc="bias-corrected T1w in its own space")
    t1w_mask_file = File(exists=True, desc="its brain mask")
    found_lesion_file = File(exists=True, desc="any lesion that was found, if no mask was given")
    to_template_file = File(exists=True, desc="ITK transform of the T1w onto the template")
    to_t1w_file = File(exists=True, desc="ITK transform of the template onto the T1w")
    registered_file = File(exists=True, desc="the brain on the template, to look at")
    metrics_file = File(exists=True, desc="registration quality")


class NormaliseAnatomy(Step):
    """Bias correction, brain extraction and the fine warp to the template."""

    label = "registering the T1w"
    input_spec = _NormaliseAnatomyInputSpec
    output_spec = _NormaliseAnatomyOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        lesion = read_mask(self.inputs.lesion_file) if self.inputs.lesion_file else None
        with naming(self.inputs.in_file):
            result = normalise(read_head(self.inputs.in_file), lesion)
        anatomy, warp = result.anatomy, result.warp
        grid = anatomy.t1w.grid
        head = measure_head(result.person)
        sizes = {
            "brain_ml": round(anatomy.mask.sum() * grid.voxel_volume_mm3 / 1000, 1),
            "head_size_ml": head.volume_ml,
            "head_size_source": "skull" if head.at_skull else "brain mask",
        }
        images = {"t1w": anatomy.t1w.data, "t1w_mask": anatomy.mask}
        if anatomy.lesion and not lesion:
            images["found_lesion"] = anatomy.lesion.data
            found_ml = anatomy.lesion.data.sum() * grid.voxel_volume_mm3 / 1000
            sizes["found_lesion_ml"] = round(found_ml, 1)
        return {
            "to_template_file": itk.write_transform(folder / "forward.h5", warp.forward()),
            "to_t1w_file": itk.write_transform(folder / "inverse.h5", warp.inverse()),
            **save_images(folder, grid, **images),
            **save_images(folder, result.registered.grid, registered=result.registered.data),
            **save_quality(folder, result.quality, self.inputs.accept, target="template", **sizes),
        }


class _MapInputSpec(NormalisedInputSpec):
    voxel_mm = traits.Float(2.0, usedefault=True, desc="voxel size on the template")


class _CoarseT1wOutputSpec(TemplateImageOutputSpec):
    transform_file = File(exists=True, desc="ITK transform of the T1w onto the template")
    metrics_file = File(exists=True, desc="registration quality")


class CoarseT1w(Step):
    """The T1w warped so coarsely that atrophy stays visible, in the template's intensities."""

    label = "warping the T1w coarsely"
    input_spec = _MapInputSpec
    output_spec = _CoarseT1wOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        person, grid = read_normalised(self.inputs), template_grid(self.inputs.voxel_mm)
        warp = coarse_warp(person.anatomy, itk.linear_part(person.transform))
        mask = imaged_brain(person.anatomy, warp.forward(), grid)
        image = matched_t1w(person.anatomy, warp.forward(), grid, mask)
        judged = template_quality(image, person.anatomy, warp, COARSE_MINIMUM)
        return {
            "transform_file": itk.write_transform(folder / "coarse.h5", warp.forward()),
            **save_images(folder, grid, out=image.data, mask=mask),
            **save_quality(folder, judged, self.inputs.accept, target="template"),
        }


class _ModulatedGreyInputSpec(_MapInputSpec):
    to_t1w_file = File(exists=True, mandatory=True, desc="the inverse of to_template_file")


class ModulatedGrey(Step):
    """Grey matter on the template, scaled by the local change of volume."""

    label = "measuring grey matter"
    input_spec = _ModulatedGreyInputSpec
    output_spec = TemplateImageOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        person, grid = read_normalised(self.inputs), template_grid(self.inputs.voxel_mm)
        inverse = itk.read_transform(self.inputs.to_t1w_file)
        grey = modulated_grey(person.anatomy, person.transform, inverse, grid)
        mask = imaged_brain(person.anatomy, person.transform, grid)
        return save_images(folder, grid, out=grey.data, mask=mask)


class _OntoAnatomyInputSpec(StepInputSpec):
    statmap_file = File(exists=True, mandatory=True, desc="a map on the template")
    mask_file = File(exists=True, desc="a mask on the template")
    t1w_file = File(exists=True, mandatory=True, desc="gives the grid")
    to_t1w_file = File(exists=True, mandatory=True, desc="ITK transform onto that T1w")
    with_underlay = traits.Bool(False, usedefault=True)


class _OntoAnatomyOutputSpec(TraitedSpec):
    statmap_file = File(exists=True)
    mask_file = File(exists=True)
    underlay_file = File(exists=True, desc="a small copy of the T1w, to draw the map over")


class OntoAnatomy(Step):
    """A map and its mask on the grid of the person's T1w."""

    label = "putting the map on the T1w"
    input_spec = _OntoAnatomyInputSpec
    output_spec = _OntoAnatomyOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs = self.inputs
        transform, grid = itk.read_transform(inputs.to_t1w_file), read_header(inputs.t1w_file).grid
        statmap = onto_anatomy(read_volume(inputs.statmap_file), transform, grid, 1)
        outputs = save_images(folder, grid, statmap=statmap)
        if inputs.mask_file:
            mask = onto_anatomy(read_mask(inputs.mask_file), transform, grid, 0) > 0
            outputs |= save_images(folder, grid, mask=mask)
        if inputs.with_underlay:
            small = underlay(read_head(inputs.t1w_file))
            outputs |= save_images(folder, small.grid, underlay=small.data)
        return outputs
