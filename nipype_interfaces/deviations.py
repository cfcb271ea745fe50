"""Learning norms from controls, and assessing one image against them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.cohort.images.reading import ImageFile
from neurofoci.cohort.provenance import Provenance
from neurofoci.deviations.assessing.assessment import Assessment
from neurofoci.deviations.assessing.assessor import Assessor, Person
from neurofoci.deviations.expectations import Asked
from neurofoci.deviations.norms.learning import NormsOptions, learn_norms
from neurofoci.deviations.norms.record import Norms, save_norms, shared_norms
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_header, write_volume
from neurofoci.records import from_json
from neurofoci.tables import write_json, write_table
from nipype_interfaces.base import Step, StepInputSpec
from nipype_interfaces.cohort import CohortInputSpec, image_sources, matrix_options, sample_of
from nipype_interfaces.t1w_peaks import add_t1w_peaks

_DIRECTIONS = "lower", "higher", "both"


class _LearnNormsInputSpec(CohortInputSpec):
    origins = traits.Dict(usedefault=True, desc="by person: their site, scanner and processing")
    excluded = traits.Dict(usedefault=True, desc="the reason for each control left out so far")
    direction = traits.Enum(*_DIRECTIONS, desc="by default, the kind of map decides")
    alpha = traits.Float(0.05, usedefault=True, desc="the share of healthy people called abnormal")
    atlas_file = File(exists=True, desc="the regions to search")


class _LearnNormsOutputSpec(TraitedSpec):
    norms_file = File(exists=True, desc="it names no control, and holds no one's image")
    sidecar_file = File(exists=True, desc="the controls who are left out, with the reasons")


class LearnNorms(Step):
    """`people` are the controls, and `reference` is the name of their group."""

    label = "learning the norms"
    input_spec = _LearnNormsInputSpec
    output_spec = _LearnNormsOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, sources = self.inputs, image_sources(self.inputs)
        options = NormsOptions(
            matrix_options(inputs),
            inputs.direction or None,
            inputs.alpha,
            inputs.atlas_file or None,
            inputs.reference or "controls",
        )
        norms, sample = learn_norms(
            replace(sample_of(inputs), excluded=dict(inputs.excluded)),
            {person["participant_id"]: sources[person["image"]] for person in inputs.people},
            inputs.origins,
            options,
            from_json(Provenance, dict(inputs.preprocessing), "preprocessing"),
            folder,
            inputs.num_threads,
        )
        save_norms(norms, folder / "norms.npz")
        write_json(folder / "norms.json", {"left_out": sample.excluded})
        return {"norms_file": folder / "norms.npz", "sidecar_file": folder / "norms.json"}


class _AssessImageInputSpec(StepInputSpec):
    norms_file = File(exists=True, mandatory=True)
    participant_id = traits.Str(mandatory=True)
    in_file = File(exists=True, mandatory=True, xor=["fault"], desc="a template-space image")
    fault = traits.Str(mandatory=True, xor=["in_file"], desc="why the person has no such image")
    brain_mask_file = File(exists=True)
    frame_weights = traits.List(traits.Float, usedefault=True, desc="of a dynamic PET image")
    covariates = traits.Dict(usedefault=True, desc="numbers and levels, by the norms' names")
    origin = traits.Dict(usedefault=True, desc="the site, scanner and processing")
    notes = traits.List(traits.Str, usedefault=True, desc="added to the verdict's")
    direction = traits.Enum(*_DIRECTIONS, desc="by default that of the norms")
    alpha = traits.Float(desc="by default that of the norms")
    atlas_file = File(exists=True, desc="names the findings")
    mask_name = traits.Str(desc="what the findings give as their map")
    t1w_file = File(exists=True, requires=["to_t1w_file"], desc="gives the grid of the own maps")
    to_t1w_file = File(exists=True, desc="ITK transform onto that T1w")
    with_underlay = traits.Bool(False, usedefault=True)


class _AssessImageOutputSpec(TraitedSpec):
    metrics_file = File(exists=True, desc="the verdict")
    regions_file = File(exists=True, desc="each atlas region's value, centile and asymmetry")
    statmap_file = File(exists=True, desc="the z map")
    mask_file = File(exists=True, desc="the findings")
    t1w_statmap_file = File(exists=True)
    t1w_mask_file = File(exists=True)
    underlay_file = File(exists=True, desc="a small copy of the T1w, to draw the maps over")


class AssessImage(Step):
    """One person against the norms. An unusable image gives a verdict, and no other file."""

    label = "comparing with the norms"
    input_spec = _AssessImageInputSpec
    output_spec = _AssessImageOutputSpec

    def _compute(self, folder: Path) -> dict[str, Any]:
        inputs, assessment = self.inputs, self._assessed()
        metrics = assessment.as_json()
        metrics["notes"] += inputs.notes
        for finding in metrics["findings"]:
            finding["map"] = inputs.mask_name or None
        add_t1w_peaks(metrics, inputs.to_t1w_file or None)
        outputs = {"metrics_file": folder / "metrics.json"}
        write_json(outputs["metrics_file"], metrics)
        if assessment.p_value is None:
            return outputs
        outputs["regions_file"] = folder / "regions.tsv"
        write_table(outputs["regions_file"], assessment.regions)
        maps = {"statmap": assessment.maps.z_map(), "mask": assessment.maps.mask()}
        if inputs.t1w_file:
            maps |= self._on_t1w(maps["statmap"], maps["mask"])
        for name, volume in maps.items():
            outputs[f"{name}_file"] = folder / f"{name}.nii.gz"
            write_volume(outputs[f"{name}_file"], volume.data, volume.grid)
        return outputs

    def _assessed(self) -> Assessment:
        inputs = self.inputs
        norms = shared_norms(Path(inputs.norms_file))
        assessor = _assessor(norms, inputs.direction or None, inputs.alpha or None)
        if inputs.fault:
            return assessor.without_image(inputs.participant_id, inputs.fault)
        image = ImageFile(inputs.in_file, inputs.brain_mask_file or None, inputs.frame_weights)
        person = Person(inputs.participant_id, image, inputs.covariates, inputs.origin)
        return assessor(person, load_atlas(inputs.atlas_file) if inputs.atlas_file else None)

    def _on_t1w(self, statmap: Volume, mask: Volume) -> dict[str, Volume]:
        # Only now, since they load ITK.
        from neurofoci.preprocess.anat.native_space import onto_anatomy, underlay
        from neurofoci.preprocess.raw_images import read_head
        from neurofoci.preprocess.registration.itk import read_transform

        transform = read_transform(self.inputs.to_t1w_file)
        grid = read_header(self.inputs.t1w_file).grid
        z = onto_anatomy(statmap, transform, grid, 1)
        found = (
            onto_anatomy(mask, transform, grid, 0) > 0
            if mask.data.any()
            else np.zeros_like(z, bool)
        )
        maps = {"t1w_statmap": Volume(z, grid), "t1w_mask": Volume(found, grid)}
        if self.inputs.with_underlay:
            maps["underlay"] = underlay(read_head(self.inputs.t1w_file))
        return maps


@lru_cache(maxsize=2)
def _assessor(norms: Norms, direction: Asked | None, alpha: float | None) -> Assessor:
    """A cohort's people share one."""
    return Assessor(norms, direction, alpha)
