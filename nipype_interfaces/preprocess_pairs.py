"""Two sessions of one person to the template, by one warp."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.template import template_grid
from neurofoci.preprocess.anat.change_maps import paired_grey, paired_t1w
from neurofoci.preprocess.anat.session_pair import register_pair
from neurofoci.preprocess.raw_images import read_head
from neurofoci.preprocess.registration.head import FINEST_MM
from neurofoci.preprocess.registration.itk import write_transform
from neurofoci.preprocess.registration.regridding import coarsened
from nipype_interfaces.base import Step
from nipype_interfaces.preprocess_base import (
    JudgedInputSpec,
    read_normalised,
    save_images,
    save_quality,
)


class _WarpPairInputSpec(JudgedInputSpec):
    first = traits.Dict(mandatory=True, desc="a raw in_file, and the files of NormalisedInputSpec")
    second = traits.Dict(mandatory=True, desc="the same of the other session")
    grey_matter = traits.Bool(mandatory=True, desc="modulated grey matter, or else the T1w")
    voxel_mm = traits.Float(2.0, usedefault=True, desc="voxel size on the template")


class _WarpPairOutputSpec(TraitedSpec):
    first_file = File(exists=True, desc="the first session's map on the template")
    second_file = File(exists=True, desc="the second's")
    first_transform_file = File(exists=True, desc="ITK transform of its T1w onto the template")
    second_transform_file = File(exists=True)
    mask_file = File(exists=True, desc="the brain that both cover")
    midway_file = File(exists=True, desc="their mean brain on the template, to look at")
    metrics_file = File(exists=True, desc="how well the two match")


class WarpPair(Step):
    """The maps of `ModulatedGrey` or `CoarseT1w`, with one warp for both sessions."""

    label = "registering the two sessions"
    input_spec = _WarpPairInputSpec
    output_spec = _WarpPairOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, grid = self.inputs, template_grid(self.inputs.voxel_mm)
        given = [
            SimpleNamespace(**{"lesion_file": None} | f) for f in (inputs.first, inputs.second)
        ]
        raw = [coarsened(read_head(files.in_file), FINEST_MM) for files in given]
        pair = register_pair([read_normalised(files) for files in given], raw)
        maps = (paired_grey if inputs.grey_matter else paired_t1w)(pair, grid)
        first, second = maps.images
        return {
            "first_transform_file": write_transform(folder / "first.h5", maps.transforms[0]),
            "second_transform_file": write_transform(folder / "second.h5", maps.transforms[1]),
            **save_images(
                folder, grid, first=first, second=second, mask=maps.mask, midway=maps.midway
            ),
            **save_quality(folder, pair.quality, inputs.accept, target="other session"),
        }
